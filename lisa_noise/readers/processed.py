"""MojitoProcessor's output: segments that were filtered, resampled and windowed."""

from collections.abc import Mapping, Sequence
from typing import Any

import h5py
import numpy as np

from lisa_noise.constants import LINKS
from lisa_noise.errors import InputError
from lisa_noise.readers.contents import Contents, Loader, pick_channels, stack
from lisa_noise.readers.travel_times import (
    TravelTimeTable,
    coarse_rows,
    plausible_table,
    read_links,
)

USABLE_GAIN = 0.92  # a roll-off to this share of the power moves a fit less than its own scatter, in KL on a week
USABLE_ALIAS = 2e-5  # more than this fills LISA's nulls: at 60 mHz, 1e-4 cost 18,000 nats


def processed_record(file: h5py.File, channels: Sequence[str] | None) -> Contents:
    """All segments on one time axis, with their windows. A segment that was left out is a gap."""
    names = sorted(file["processed"], key=lambda name: (len(name), name))
    if not names:
        raise InputError("it holds no processed segment.")
    groups = [file["processed"][name] for name in names]
    labels = [label for label in groups[0] if label != "t"]
    picked = pick_channels(labels, channels)
    dt, t0, length = float(groups[0].attrs["dt"]), float(groups[0]["t"][0]), len(groups[0]["t"])
    starts = [round((group["t"][0] - t0) / dt) for group in groups]
    if np.any(np.diff(starts) < length) or any(len(group["t"]) != length for group in groups):
        raise InputError(
            "its segments overlap or differ in length, but consecutive ones of one length are needed."
        )
    loaders = [
        stack([group[labels[i]].__getitem__ for i in picked.values()], None) for group in groups
    ]
    settings = {name: dict(group.attrs) for name, group in file.get("pipeline_params", {}).items()}
    taper = _window(settings.get("window", {}), length)
    if (
        taper is None
        and not np.any(loaders[0](0, 1))
        and not np.any(loaders[0](length - 1, length))
    ):
        raise InputError(
            "its segments start and end at zero, so they were windowed, but it does not say how. "
            "Pass window_kwargs to MojitoProcessor's write()."
        )

    def join(parts: Sequence[Loader], shape: tuple[int, ...], blank: float) -> Loader:
        def load(first: int, last: int) -> np.ndarray:
            values = np.full((*shape, last - first), blank)
            for start, part in zip(starts, parts, strict=True):
                low, high = max(first, start), min(last, start + length)
                if low < high:
                    values[..., low - first : high - first] = part(low - start, high - start)
            return values

        return load

    window = (
        None
        if taper is None
        else join([lambda first, last: taper[first:last]] * len(starts), (), 0.0)
    )
    load = join(loaders, (len(picked),), np.nan)
    size, passband = starts[-1] + length, _passband(settings, dt)
    travel_times = _light_travel_times(file, names)
    return Contents(load, size, dt, t0, tuple(picked), window, passband, travel_times)


def _light_travel_times(file: h5py.File, segments: Sequence[str]) -> TravelTimeTable | None:
    """Those kept beside the segments, or None if the file was written without its raw data."""
    groups = [file[f"raw/{name}/ltts"] for name in segments if f"raw/{name}/ltts" in file]
    if not groups or not all(link in group for group in groups for link in LINKS):
        return None
    times, values = [], []
    for group in groups:
        t = group["times"]
        rows = coarse_rows(len(t), t[-1] - t[0])
        if group is not groups[-1] and len(rows) > 1:
            rows = rows[:-1]  # the next segment starts a moment later
        times.append(t[rows])
        values.append(read_links([group[link] for link in LINKS], rows))
    return plausible_table(np.concatenate(times), np.concatenate(values))


def _window(settings: Mapping[str, Any], size: int) -> np.ndarray | None:
    """The taper of one segment, with the processor's defaults."""
    if not settings:
        return None
    name = settings.get("window", "tukey")
    if name == "planck":
        from scipy.special import expit

        ramp = np.clip(settings.get("alpha", 0.05), 1e-9, 0.5) * (size - 1)
        x = np.minimum(np.minimum(np.arange(size), np.arange(size)[::-1]) / ramp, 1)
        with np.errstate(divide="ignore"):
            return expit(1 / (1 - x) - 1 / x)
    from scipy.signal import get_window

    return get_window(
        (name, settings.get("alpha", 0.025)) if name == "tukey" else name, size, fftbins=False
    )


def _passband(settings: Mapping[str, Mapping[str, Any]], dt: float) -> tuple[float, float]:
    """Where the filters keep the power, and let none alias in from above Nyquist."""
    given = {
        key: value
        for group in ("filter", "downsample")
        for key, value in settings.get(group, {}).items()
    }
    given = {
        key: value for key, value in given.items() if not isinstance(value, str)
    }  # None is stored as text
    f = np.geomspace(1e-8, 0.5 / dt, 5000)
    usable = _gain(given, f, dt) >= USABLE_GAIN
    if "target_fs" in given:
        usable &= _gain(given, 1 / dt - f, dt) <= USABLE_ALIAS
    if not usable.any():
        raise InputError(
            "its filters leave no frequency unharmed. Process it again, with a wider band."
        )
    return float(f[usable][0]), float(f[usable][-1])


def _gain(given: Mapping[str, Any], f: np.ndarray, dt: float) -> np.ndarray:
    """The share of the power kept by the Butterworth filter, which runs forwards and backwards, and the resampler."""
    low, high = given.get("highpass_cutoff", 5e-6), given.get("lowpass_cutoff")
    detuning = low / f if high is None else (f**2 - low * high) / (f * (high - low))
    gain = (1 + detuning ** (2 * given.get("order", 2))) ** -2.0
    if "target_fs" in given:
        lag = np.linspace(
            -10, 10, 161
        )  # scipy's resample_poly: a windowed sinc, ten output samples each way
        taps = np.sinc(lag) * np.kaiser(len(lag), given.get("kaiser_window", 31.0))
        gain *= (np.cos(2 * np.pi * dt * np.outer(f, lag)) @ taps / taps.sum()) ** 2
    return gain
