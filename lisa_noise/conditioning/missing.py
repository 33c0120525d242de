"""Finding the samples that hold no data: NaN, or a gap that someone has papered over."""

import numpy as np

from lisa_noise.records import Gap
from lisa_noise.series import TimeSeries

STRAIGHT = 1e-3  # of the usual curvature: above the rounding of float32 and of six digits in text
SHORTEST_BRIDGE = 16  # samples on a straight line: noise does that less than once in 1e16 samples
COARSE = 10  # the usual curvature in steps of the digitiser, below which it is often zero by chance
CHANCE_RUNS = 25  # times the mean run of coarse data: one run in e^25 is longer
SUBSAMPLE = 20_000  # values that are enough to tell what is usual


def runs(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each run of True starts, and where it has ended."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return edges[::2], edges[1::2]


def find_missing(series: TimeSeries) -> np.ndarray:
    """(sample,): True where any channel is NaN, constant, or on a straight line."""
    missing = np.isnan(series.values).any(axis=0)
    if series.window is None:
        for values in series.values:
            for start, stop in _straight_stretches(values):
                missing[start:stop] = True
    return missing


def gaps_of(series: TimeSeries, missing: np.ndarray) -> tuple[Gap, ...]:
    """The runs of the samples `missing` (sample,) from `series`, on its clock."""
    times = series.t0 + series.dt * np.transpose(runs(missing))
    return tuple(Gap(start, stop) for start, stop in times.tolist())


def extent(missing: np.ndarray) -> tuple[int, int]:
    """From the first sample that is there to just past the last."""
    return int(np.argmin(missing)), len(missing) - int(np.argmin(missing[::-1]))


def _straight_stretches(values: np.ndarray) -> list[tuple[int, int]]:
    """The stretches of one channel that are straighter than its noise can be for so long."""
    every = slice(None, None, max(len(values) - 2, 0) // SUBSAMPLE + 1)
    some = _curvature(values, every)
    some = some[some > 0]
    if not len(some):
        return []
    usual = np.quantile(some, 0.9)
    if not _may_be_bridged(values, STRAIGHT * usual):
        return []
    starts, stops = runs(_curvature(values, slice(None)) <= STRAIGHT * usual)
    lengths, shortest = stops + 2 - starts, SHORTEST_BRIDGE
    bent = some[some > STRAIGHT * usual]
    if len(lengths) and usual < COARSE * bent.min():
        shortest = max(shortest, int(CHANCE_RUNS * np.median(lengths) / np.log(2)))
    long = lengths >= shortest
    return list(zip(starts[long], stops[long] + 2, strict=True))


def _may_be_bridged(values: np.ndarray, straight: float) -> bool:
    """Whether the curvature is under `straight` at three places in a row, as on any bridge."""
    stride = SHORTEST_BRIDGE - 4  # a bridge has 14 curvatures, so 12 of them start such a row
    first = stride * np.flatnonzero(_curvature(values[:-2], slice(None, None, stride)) <= straight)
    return bool(np.any(np.maximum(*(_curvature(values, first + k) for k in (1, 2))) <= straight))


def _curvature(values: np.ndarray, where: slice | np.ndarray) -> np.ndarray:
    """The size of the second differences of `values` that start at the samples `where`."""
    before, middle, after = values[:-2][where], values[1:-1][where], values[2:][where]
    return np.abs((after - middle) - (middle - before))
