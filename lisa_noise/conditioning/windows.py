"""The taper of a record with gaps: it ramps down around the long ones, and leaves the short ones to be filled."""

from dataclasses import replace

import numpy as np

from lisa_noise.series import TimeSeries
from lisa_noise.stretch import TAPER, tukey

STUCK = 32  # equal samples in a row: noise does not do that, so someone filled a gap with zeros or the last value
FAINT = 1e-6  # of a window's peak: samples under less weight than this cannot be recovered
LONGEST_FILL = (
    1800  # unknowns (samples x channels) in one gap: 20 minutes of three channels at 0.5 Hz
)
GROUP = 600  # unknowns of neighbouring gaps that are solved for together
MOST_MISSING = 0.1  # share of the samples that may be filled; the longest gaps beyond it get ramps
FILL_MEMORY = 32  # entries of the gaps' matrices per value in the record


def runs(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each run of True starts, and where it has ended."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return edges[::2], edges[1::2]


def find_missing(series: TimeSeries) -> np.ndarray:
    """(sample,): True where any channel is NaN or stuck."""
    missing = np.isnan(series.values).any(axis=0)
    if series.window is None:
        for values in series.values:
            starts, stops = runs(values[1:] == values[:-1])
            long = stops - starts + 1 >= STUCK
            for start, stop in zip(starts[long], stops[long], strict=True):
                missing[start : stop + 1] = True
    return missing


def undo_window(series: TimeSeries, always: bool = False) -> TimeSeries:
    """Divide out a window that would leak more than our own taper: a steep one, or one that a time range has cut."""
    if series.window is None:
        return series
    peak = series.window.max()
    window = series.window / peak
    gentle = (
        np.abs(np.diff(window)).max() <= 1.01 * np.pi / (TAPER * series.size)
        and window[[0, -1]].max() < 1e-4
    )
    if gentle and not always and not np.isnan(series.values).any():
        return series
    return replace(
        series, values=series.values / np.where(window > FAINT, series.window, np.nan), window=None
    )


def gap_window(
    missing: np.ndarray, first: int, last: int, channels: int, period: float
) -> tuple[np.ndarray, np.ndarray]:
    """The taper over samples `first` to `last`, and the missing samples under it that must be filled.

    `period` is that of the lowest frequency of interest, in samples. A ramp shorter than that would leak into it.
    """
    window = np.zeros(len(missing))
    window[first:last] = tukey(last - first)
    starts, stops = (edges + first for edges in runs(missing[first:last]))
    unknowns = channels * (stops - starts)
    order = np.argsort(unknowns, kind="stable")
    memory = np.cumsum((unknowns * np.maximum(unknowns, GROUP))[order])
    long = unknowns > LONGEST_FILL
    long[order[memory > max(FILL_MEMORY * channels * len(missing), 4 * LONGEST_FILL**2)]] = True
    long[order[np.cumsum((stops - starts)[order]) > MOST_MISSING * (last - first)]] = True
    if long.any():
        stretch = (last - first) / (long.sum() + 1)
        length = int(min(TAPER / 2 * (last - first), max(period, stretch / 10))) + 1
        ramp = np.sin(np.pi / 2 * np.arange(1, length + 1) / length) ** 2
        for start, stop in zip(starts[long], stops[long], strict=True):
            window[start:stop] = 0.0
            for side in (window[:start][::-1][:length], window[stop : stop + length]):
                side *= ramp[: len(side)]
    return window, np.flatnonzero(missing & (window > 0))
