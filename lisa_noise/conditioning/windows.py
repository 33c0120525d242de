"""The taper of a record with gaps: it ramps down around the long ones, and spans the short ones."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from lisa_noise.conditioning.missing import extent, runs
from lisa_noise.conditioning.precision import SMALL_GROUP
from lisa_noise.series import TimeSeries
from lisa_noise.stretch import TAPER, tukey

FAINT = 1e-6  # of a window's peak: samples under less weight than this cannot be recovered
GENTLE_TAPER = 0.4  # share of the record in its two ramps: error bars grow by 10%
LONGEST_HOLE = 1800  # unknowns (samples x channels): 20 minutes of three channels at 0.5 Hz
HOLE_MEMORY = 64  # entries of the gaps' matrices per value in the record; the longest gaps yield


def undo_window(series: TimeSeries, always: bool = False) -> TimeSeries:
    """Divide out a window that leaks more than our taper: a steep one, or one that was cut off."""
    if series.window is None:
        return series
    window = series.window / series.window.max()
    steepest = 1.01 * np.pi / (TAPER * series.size)  # the slope of our taper, and a margin
    gentle = np.abs(np.diff(window)).max() <= steepest and window[[0, -1]].max() < 1e-4
    if gentle and not always and not np.isnan(series.values).any():
        return series
    values = series.values / np.where(window > FAINT, series.window, np.nan)
    return replace(series, values=values, window=None)


def gap_window(
    missing: np.ndarray, channels: int, period: float, gentle: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Return the taper (sample,), and the holes: the `missing` samples at which it is not zero.

    `period` is that of the lowest frequency of interest, in samples: a shorter ramp would leak into
    it. The leakage of the usual taper falls as f^-6, and that of a `gentle` one as f^-10.
    """
    first, last = extent(missing)
    share = GENTLE_TAPER if gentle else TAPER
    window = np.zeros(len(missing))
    window[first:last] = 1.0 if gentle else tukey(last - first)
    starts, stops = (edges + first for edges in runs(missing[first:last]))
    long = _too_long(channels * (stops - starts), channels * len(missing))
    longest = share / 2 * (last - first)
    if gentle:
        _ramp_down(window, [0, last], [first, len(window)], _ramp(longest, gentle))
    if long.any():
        stretch = (last - first) / (long.sum() + 1)
        ramp = _ramp(min(longest, max(period, share * stretch)), gentle)
        _ramp_down(window, starts[long], stops[long], ramp)
    return window, np.flatnonzero(missing & (window > 0))


def _ramp(length: float, gentle: bool) -> np.ndarray:
    """Rise from zero to one in about `length` samples."""
    ramp = np.sin(np.pi / 2 * np.linspace(0, 1, int(length) + 2)[1:]) ** 2
    return np.sin(np.pi / 2 * ramp) ** 2 if gentle else ramp


def _ramp_down(
    window: np.ndarray, starts: Iterable[int], stops: Iterable[int], ramp: np.ndarray
) -> None:
    """Take `window` down to zero in the gaps from `starts` to `stops`, in place."""
    for start, stop in zip(starts, stops, strict=True):
        window[start:stop] = 0.0
        for side in (window[:start][::-1][: len(ramp)], window[stop : stop + len(ramp)]):
            side *= ramp[: len(side)]


def _too_long(unknowns: np.ndarray, values: int) -> np.ndarray:
    """(gap,): which gaps of so many `unknowns` cannot be integrated out of a record of `values`."""
    order = np.argsort(unknowns, kind="stable")
    memory = np.cumsum((unknowns * np.maximum(unknowns, SMALL_GROUP))[order])
    long = unknowns > LONGEST_HOLE
    long[order[memory > max(HOLE_MEMORY * values, 4 * LONGEST_HOLE**2)]] = True
    return long
