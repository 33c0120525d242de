"""From a time column to an even grid. Rounding jitter is ignored, and missing rows become gaps."""

import re

import numpy as np

from lisa_noise.errors import InputError
from lisa_noise.readers.contents import Loader

JITTER = (
    0.25  # of a step: a time further than this from the grid could as well belong to another sample
)
UNITS = {
    1e-9: "ns", 1e-6: "us µs", 1e-3: "ms", 1.0: "s sec secs second seconds gps tcb utc", 60.0: "min minute minutes",
    3600.0: "h hr hour hours", 86400.0: "d day days mjd",
}  # fmt: skip
SECONDS = {name: seconds for seconds, names in UNITS.items() for name in names.split()}
TIME_WORDS = {
    "t",
    "time",
    "times",
    "timestamp",
    "timestamps",
    "datetime",
    "date",
    "seconds",
    "days",
    "gps",
    "mjd",
}


def time_unit(label: str) -> float | None:
    """Seconds per unit if `label` names a time column, as "t", "Time [days]" or "time_ms" do; else None."""
    words = re.findall(r"[^\W_]+", label.lower())
    if not TIME_WORDS.intersection(words) or words in (["tdi", "t"], ["t", "2"], ["t", "hz"]):
        return None
    units = [SECONDS[word] for word in words if word in SECONDS]
    if not units and (bracket := re.search(r"[(\[](.+)[)\]]", label)) and words[0] != "t":
        raise InputError(
            f"its time column is in {bracket[1]!r}, which is no unit known here. Use s, ms, min, h or days."
        )
    return units[0] if units else 1.0


def even_grid(times: np.ndarray, hint: float | None = None) -> tuple[np.ndarray, float, float]:
    """The sample number of each of `times` [s], then dt and t0. `hint` is dt, if known."""
    if len(times) < 2:
        raise InputError(f"it has {len(times)} row(s) of data, too few for a time series.")
    if not np.isfinite(times).all():
        raise InputError(
            f"data row {np.argmin(np.isfinite(times)) + 1} has no time. Give it one, or delete it."
        )
    steps = np.diff(times)
    if np.any(steps <= 0):
        row = int(np.argmax(steps <= 0)) + 1
        raise InputError(
            f"its time goes from {times[row - 1]:.15g} s to {times[row]:.15g} s at data row {row + 1}, but it must "
            "rise. Sort the rows and drop repeated ones, or save the times with more digits."
        )
    typical = np.quantile(steps, 0.5, method="lower")
    dt = hint or np.mean(steps[np.abs(steps / typical - 1) < 0.5])
    index = np.concatenate([[0], np.cumsum(np.maximum(np.rint(steps / dt), 1))])
    elapsed = times - times[0]
    centred = index - index.mean()
    dt = hint or centred @ elapsed / (centred @ centred)
    offsets = elapsed - index * dt
    error = np.abs(offsets - offsets.mean())
    if error.max() > JITTER * dt:
        row = int(np.argmax(np.abs(np.diff(offsets)))) + 1
        raise InputError(
            f"its times are not evenly spaced: data row {row + 1} comes {steps[row - 1]:.6g} s after the one before, "
            f"and the rows do not keep to multiples of {dt:.6g} s. Resample the data evenly."
        )
    dt = hint or _roundest(dt, (error.max() + np.spacing(np.abs(times).max())) / index[-1])
    return index.astype(np.int64), float(dt), float(times[0])


def spread(load: Loader, index: np.ndarray) -> Loader:
    """Put the rows that `load` gives at the sample numbers `index`, with NaN between."""

    def load_evenly(first: int, last: int) -> np.ndarray:
        low, high = np.searchsorted(index, [first, last])
        rows = load(low, high)
        values = np.full((len(rows), last - first), np.nan)
        values[:, index[low:high] - first] = rows
        return values

    return load_evenly


def _roundest(dt: float, tolerance: float) -> float:
    """The step or rate with fewest digits that the times allow, so that jitter does not move the Fourier bins."""
    for digits in range(12):
        for candidate in (float(f"{dt:.{digits}e}"), 1 / float(f"{1 / dt:.{digits}e}")):
            if abs(candidate - dt) <= tolerance:
                return candidate
    return dt
