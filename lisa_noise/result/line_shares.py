"""The lines of a fit's time slices, as they show at an instant or over another stretch."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lisa_noise.inference.slicing import FittedSlice
from lisa_noise.models.lines.profiles import Lines
from lisa_noise.periodogram import coarse_window
from lisa_noise.stretch import Stretch

# A stretch under this many slices long sees a line through its own window. A longer one would
# resolve the line more finely than any slice has measured it, so it keeps the slices' profiles.
OWN_WINDOW = 1.5


def lines_at(slices: Sequence[FittedSlice], t: float) -> Lines:
    """Return the lines of the slice that holds the time `t` [s], or of the last before it."""
    return slices[int(_slice_index(slices, t))].lines


def lines_over(slices: Sequence[FittedSlice], stretch: Stretch) -> list[Lines]:
    """Return the lines of each slice in the `stretch`, scaled by its share of the window."""
    if len(slices) == 1 and slices[0].stretch is stretch:
        return [slices[0].lines]
    times, weights = stretch.time_rule(1, [one.stretch.t0 for one in slices])
    shares = np.bincount(_slice_index(slices, times), weights, len(slices))
    window = coarse_window(stretch.window.samples)
    found = []
    for k in np.flatnonzero(shares):
        lines = slices[k].lines
        lines = replace(lines, amplitude=lines.amplitude * np.sqrt(shares[k]))
        if stretch.duration * lines.df < OWN_WINDOW:
            lines = replace(lines, df=1 / stretch.duration, window=window)
        found.append(lines)
    return found


def _slice_index(slices: Sequence[FittedSlice], t: float | np.ndarray) -> np.ndarray:
    later_starts = [one.stretch.t0 for one in slices[1:]]
    return np.asarray(np.searchsorted(later_starts, t, side="right"))
