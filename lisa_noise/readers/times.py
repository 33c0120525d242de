"""From a time column to an even grid. Rounding jitter is ignored, and missing rows become gaps."""

import re
from dataclasses import dataclass

import numpy as np

from lisa_noise.constants import DAY
from lisa_noise.errors import InputError
from lisa_noise.limits import MAX_VALUES
from lisa_noise.readers.contents import Loader, Rows

JITTER = 0.25  # of a step: a time further from the grid could as well belong to another sample
STEP_MISMATCH = 1e-3  # relative, between a stated step and that of times saved with few digits
SLOPE_ROUNDING = 1e-12  # relative error of a step that is fitted to millions of exact times
PIECE = MAX_VALUES // 25  # times held at once, unless rows are missing: 32 MB

SPELLINGS = {
    1e-9: "ns nanosecond nanoseconds",
    1e-6: "us µs μs microsecond microseconds",
    1e-3: "ms msec millisecond milliseconds",
    1.0: "s sec secs second seconds",
    60.0: "min mins minute minutes",
    3600.0: "h hr hrs hour hours",
    DAY: "d day days mjd jd",
    7 * DAY: "week weeks",
}
SECONDS = {name: seconds for seconds, names in SPELLINGS.items() for name in names.split()}
TIME_SCALES = {"gps", "tcb", "utc", "unix"}  # counted in seconds, unless a unit is named too
UNEVEN_UNITS = {"yr", "yrs", "year", "years", "month", "months"}  # of no agreed length
TIME_WORDS = {"t", "time", "times", "timestamp", "timestamps", "datetime", "date"}
TIME_WORDS |= {"seconds", "days", "gps", "mjd"}  # a unit can stand for the word


@dataclass(frozen=True)
class Grid:
    """Evenly spaced times, of which a file may have left some out."""

    size: int
    dt: float  # [s]
    t0: float  # [s]
    index: np.ndarray | None = None  # the sample number of each row, if some are missing

    def spread(self, load: Loader) -> Loader:
        """Put the rows that `load` gives in their places, with NaN between."""
        index = self.index
        if index is None:
            return load

        def load_evenly(first: int, last: int) -> np.ndarray:
            low, high = np.searchsorted(index, [first, last])
            rows = load(low, high)
            values = np.full((len(rows), last - first), np.nan)
            values[:, index[low:high] - first] = rows
            return values

        return load_evenly

    def equals(self, other: "Grid") -> bool:
        """Whether the two put every row at the same time, to a thousandth of a step."""
        drift = abs(self.t0 - other.t0) + abs(self.dt - other.dt) * self.size
        same_rows = self.size == other.size and np.array_equal(self.index, other.index)  # type: ignore[arg-type]
        return same_rows and drift < STEP_MISMATCH * self.dt


def words(label: str) -> list[str]:
    """The words of a label, in lower case."""
    return re.findall(r"[^\W_]+", label.lower())


def names_time(label: str) -> bool:
    """Whether `label` can name a time column, as "t", "Time [days]" or "time_ms" do."""
    found = words(label)
    is_channel_t = found in (["tdi", "t"], ["t", "2"], ["t", "hz"])
    return not TIME_WORDS.isdisjoint(found) and not is_channel_t


def seconds_per(unit: str) -> float:
    """The length of a unit of time, such as "ms" or "GPS seconds" [s]."""
    found = words(unit)
    lengths = [SECONDS[word] for word in found if word in SECONDS]
    if lengths:
        return lengths[0]
    if TIME_SCALES.isdisjoint(found) or not UNEVEN_UNITS.isdisjoint(found):
        raise InputError(
            f"its times are in {unit!r}, which is no unit known here. Use s, ms, min, h or days."
        )
    return 1.0


def labelled_unit(label: str) -> float:
    """The unit that the label of a time column names [s]; a second if it names none."""
    bracket = re.search(r"[(\[](.+)[)\]]", label)
    if bracket:
        return seconds_per(bracket[1])
    units = [word for word in words(label) if word in SECONDS or word in UNEVEN_UNITS]
    return seconds_per(units[-1]) if units else 1.0


def column_grid(rows: Rows, size: int, unit: float, dt: float | None) -> Grid:
    """The grid of `size` times in multiples of `unit` [s]. `dt` [s] is its step, if stated."""

    def seconds(first: int, last: int) -> np.ndarray:
        return np.ravel(rows(slice(first, last))).astype(float) * unit

    if size > PIECE:  # a year of times at 4 Hz is not held whole if no row is missing
        head = even_grid(seconds(0, PIECE), dt)
        spans = ((first, min(first + PIECE, size)) for first in range(0, size, PIECE))
        offsets = ((seconds(*span) - head.t0) / head.dt - np.arange(*span) for span in spans)
        if all(np.all(np.abs(offset) < JITTER) for offset in offsets):
            return Grid(size, head.dt, head.t0)
    grid = even_grid(seconds(0, size))
    if dt is not None and abs(grid.dt / dt - 1) > STEP_MISMATCH:
        raise InputError(
            f"its time column steps by {grid.dt:g} s, but dt is given as {dt:g} s. "
            "Correct one of them."
        )
    return Grid(grid.size, dt or grid.dt, grid.t0, grid.index)


def even_grid(times: np.ndarray, known_dt: float | None = None) -> Grid:
    """The grid on which `times` [s] lie."""
    _check_rising(times)
    steps = np.diff(times)
    typical = np.quantile(steps, 0.5, method="lower")
    single_steps = steps[np.abs(steps / typical - 1) < 0.5]
    dt = known_dt or np.mean(single_steps)
    index = np.concatenate([[0], np.cumsum(np.maximum(np.rint(steps / dt), 1))])

    elapsed = times - times[0]
    centred = index - index.mean()
    dt = known_dt or centred @ elapsed / (centred @ centred)  # the least-squares slope
    offsets = elapsed - index * dt
    jitter = np.abs(offsets - offsets.mean()).max()
    if jitter > JITTER * dt:
        row = int(np.argmax(np.abs(np.diff(offsets)))) + 1
        raise InputError(
            f"its times are not evenly spaced: data row {row + 1} comes {steps[row - 1]:.6g} s "
            f"after the one before, and the rows do not keep to multiples of {dt:.6g} s. "
            "Resample the data evenly."
        )
    rounding = np.spacing(np.abs(times).max()) + SLOPE_ROUNDING * elapsed[-1]
    dt = known_dt or _roundest(dt, (jitter + rounding) / index[-1])
    size = int(index[-1]) + 1
    missing = size > len(times)
    return Grid(size, float(dt), float(times[0]), index.astype(np.int64) if missing else None)


def _check_rising(times: np.ndarray) -> None:
    if len(times) < 2:
        raise InputError(f"it has {len(times)} row(s) of data, too few for a time series.")
    if not np.isfinite(times).all():
        row = int(np.argmin(np.isfinite(times)))
        raise InputError(f"data row {row + 1} has no time. Give it one, or delete it.")
    falls = np.diff(times) <= 0
    if falls.any():
        row = int(np.argmax(falls)) + 1
        raise InputError(
            f"its time goes from {times[row - 1]:.15g} s to {times[row]:.15g} s at data row "
            f"{row + 1}, but it must rise. Sort the rows and drop repeated ones, or save the times "
            "with more digits."
        )


def _roundest(dt: float, tolerance: float) -> float:
    """The step or rate with fewest digits that the times allow, so that jitter moves no bin."""
    for digits in range(12):
        for candidate in (float(f"{dt:.{digits}e}"), 1 / float(f"{1 / dt:.{digits}e}")):
            if abs(candidate - dt) <= tolerance:
                return candidate
    return dt
