"""Finding steps in the level of a long record, so that its time slices can be cut there.

The level is ln det S / p, averaged over a band. A slice's own fit gives its mean, and the whitened
data give its changes from hour to hour. A step is a jump that a parabola through the weeks
around it cannot explain.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import scipy.fft

from lisa_noise.inference.observation import Observation
from lisa_noise.linalg.algebra import RealImag, inverse_factor
from lisa_noise.models.interface import Model

CELLS = 168  # in a slice: an hour each in a week
BAND_RATIO = 4.0  # of a band's top to its bottom
MIN_BINS = 4 * CELLS  # Fourier bins in a band, so that a cell's power is nearly Gaussian
FAINT_WINDOW = 0.25  # cells under less than this share of the squared window's peak are left out
REACH = 2.0  # slices on either side of a step that the parabola is drawn through
# Standard errors. A year has 9,000 cells in four bands, which pass this by chance under once in a
# thousand years. It finds a step of 4% in the power of a whole band.
THRESHOLD = 5.7
MIN_STEP = 0.02  # in ln S: the moving arms change the level by up to a third of this in a week
SHORTEST = 0.25  # slices: a shorter piece joins its neighbour


class Levels(NamedTuple):
    """A slice's level in cells of time and bands of frequency. The last band is all the others."""

    t: np.ndarray  # (cell,) [s]
    level: np.ndarray  # (band, cell)
    precision: np.ndarray  # (band, cell): one over the level's variance
    duration: float  # of the slice [s]


def levels_of(observation: Observation, model: Model) -> Levels:
    """Return the levels of a slice that `model` has been fitted to."""
    data, stretch = observation.periodogram, observation.stretch
    smooth = observation.continuum(model)
    whitener, log_det = inverse_factor(smooth)
    if len(observation.lines) or observation.gapless is not None:
        expected = observation.expected(observation.lines.added_to(smooth, data.f))
        whitener, _ = inverse_factor(expected)
    white = whitener.dot(RealImag(data.d.real[:, None], data.d.imag[:, None]))
    white = (white.re + 1j * white.im)[:, 0]
    usable = model.spectral.cores(model.start, stretch).outside(data.f)

    # The window's share of each cell's power is divided out. Faint cells become NaN.
    middles = (np.arange(CELLS) + 0.5) / CELLS
    window = stretch.window.at(middles) ** 2
    window = np.where(window > FAINT_WINDOW * window.max(), window / window.mean(), np.nan)
    level, precision = [], []
    for band in _bands(data.f):
        count = len(white) * np.count_nonzero(usable[band])
        power = _power_by_cell(white[:, band] * usable[band]) / max(count, 1) / window
        fitted_level = np.mean(log_det[band]) / len(white)
        level.append(np.log(power) + fitted_level)
        precision.append(np.full(CELLS, count / CELLS))
    # A last row pools the bands, for a step that is too small to show in any one of them.
    level.append(np.average(level, axis=0, weights=precision))
    precision.append(np.sum(precision, axis=0))
    seen = np.isfinite(level[-1])
    t = stretch.t0 + middles * stretch.duration
    return Levels(t[seen], np.array(level)[:, seen], np.array(precision)[:, seen], stretch.duration)


def _bands(f: np.ndarray) -> list[slice]:
    """Return up to three bands from the top down, which are the same for slices of any length."""
    edges = np.searchsorted(f, f[-1] / BAND_RATIO ** np.arange(4))
    edges[0] = len(f)
    return [slice(bottom, max(top, bottom + 1)) for top, bottom in pairwise(edges)]


def _power_by_cell(white: np.ndarray) -> np.ndarray:
    """Return the power of a band (channel, frequency) by cell. Its mean is the band's power."""
    size = CELLS * scipy.fft.next_fast_len(-(-white.shape[1] // CELLS))
    in_time = scipy.fft.ifft(white, size, norm="forward")
    return np.sum(np.abs(in_time) ** 2, axis=0).reshape(CELLS, -1).mean(axis=1)


def find_steps(slices: Sequence[Levels]) -> list[float]:
    """Return the times [s] at which the level jumps, in order."""
    t = np.concatenate([one.t for one in slices])
    level = np.hstack([one.level for one in slices])
    precision = np.hstack([one.precision for one in slices])
    enough = precision.min(axis=1) * CELLS > MIN_BINS
    level, precision = level[enough], precision[enough]
    duration = float(np.median([one.duration for one in slices]))
    steps: list[float] = []
    pending = [(0, len(t))] if enough.any() else []
    while pending:  # the clearest step cuts a stretch in two, and each part is searched again
        first, last = pending.pop()
        part = slice(first, last)
        cell = _clearest_step(t[part] / duration, level[:, part], precision[:, part])
        if cell is not None:
            steps.append(float(t[first + cell - 1] + t[first + cell]) / 2)
            pending += [(first, first + cell), (first + cell, last)]
    return sorted(steps)


def _clearest_step(t: np.ndarray, level: np.ndarray, precision: np.ndarray) -> int | None:
    """Return the first cell after the most significant step, if any. `t` counts slices."""
    cells = np.flatnonzero((t > t[0] + SHORTEST) & (t < t[-1] - SHORTEST))
    if not len(cells):
        return None
    t, level = t - t.mean(), level - level.mean(axis=1, keepdims=True)
    first, last = np.searchsorted(t, t[cells] - REACH), np.searchsorted(t, t[cells] + REACH)

    # Weighted least squares for a parabola and a step, in each candidate's window.
    powers = np.broadcast_to(np.vander(t, 3, increasing=True), (*level.shape, 3))
    columns = np.concatenate([powers, level[..., None]], axis=-1)  # (band, cell, 4)
    products = precision[..., None, None] * columns[..., None] * columns[..., None, :]
    totals = np.cumulative_sum(products, axis=1, include_initial=True)
    around = totals[:, last] - totals[:, first]
    after = (totals[:, last] - totals[:, cells])[..., 0, :]  # the step times each column
    as_parabola = np.linalg.solve(around[..., :3, :3], after[..., :3, None])[..., 0]
    step_step = after[..., 0] - np.vecdot(as_parabola, after[..., :3])
    size = (after[..., 3] - np.vecdot(as_parabola, around[..., :3, 3])) / step_step
    sigmas = np.abs(size) * np.sqrt(np.abs(step_step)) * (np.abs(size) > MIN_STEP)
    clearest = sigmas.max(axis=0)
    return int(cells[np.argmax(clearest)]) if clearest.max() > THRESHOLD else None


def with_cuts(
    bounds: Sequence[tuple[float, float]], steps: Sequence[float]
) -> list[tuple[float, float]]:
    """Return the slices `bounds` [s], cut at `steps` [s]. A cut replaces a bound that is near."""
    nearest = SHORTEST * (bounds[0][1] - bounds[0][0])
    inner = [start for start, _ in bounds[1:]]
    kept = [cut for cut in inner if min(abs(cut - step) for step in steps) > nearest]
    return list(pairwise([bounds[0][0], *sorted([*kept, *steps]), bounds[-1][1]]))
