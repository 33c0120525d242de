"""From the instantaneous spectrum to what the periodogram of any stretch should be.

The spectrum is tabulated on a grid that narrows towards the nulls, averaged over time under the
squared window, and folded with the window's kernel. Quintic splines interpolate it.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import scipy  # its interpolate module is slow to import, and loads on first use

from lisa_noise.linalg.algebra import RealImag
from lisa_noise.models.interface import CHUNK, NullDraws
from lisa_noise.result.summary import Exact, Table, resolving_grid
from lisa_noise.stretch import Stretch

NODES_PER_SLICE = 4  # exact for a fourth-order null whose drift bends a little within the slice
MEAN_DRAWS = 24  # the mean differs from the central spectrum by far less than its error
DEGREE = 5  # splines of this degree follow a fourth-order null exactly
NULL_CORE = 2e-4  # of a null's frequency: the grid stops narrowing here
NULL_SHARE = 0.4  # of the grid's points follow the nulls
MAX_BATCH = 64  # draws folded at once, to bound the memory


class Folded:
    """The smooth part of a fit over one stretch, which may be shorter or longer than its slices.

    Parameters
    ----------
    continuum : Exact or Table
        The posterior of the smooth part.
    stretch : Stretch
        The time and its window.
    breaks : ndarray
        Where the fit's slices meet [s]. The spectrum may jump there.
    """

    def __init__(self, continuum: Exact | Table, stretch: Stretch, breaks: np.ndarray) -> None:
        self.continuum, self.stretch = continuum, stretch
        if continuum.time_dependent:
            times, self.weights = stretch.time_rule(NODES_PER_SLICE, breaks)
        else:
            times, self.weights = np.array([stretch.t0]), np.ones(1)
        self.instants = [Stretch.instant(t) for t in times]

    def mean(self, f: np.ndarray) -> RealImag:
        """Return the posterior mean, (p, p, frequency)."""
        return RealImag(*self._mean(f))

    def draws(self, picks: np.ndarray, f: np.ndarray) -> RealImag:
        """Return the draws at `picks`, shares of the way through them, (draw, p, p, frequency)."""
        batches = np.array_split(picks, -(-len(picks) // MAX_BATCH))
        return RealImag(*np.concatenate([self._draws(batch)(f) for batch in batches], axis=1))

    def nulls(self) -> list[NullDraws]:
        """Return the nulls that stay in the band, at their mean frequency under the window."""
        tracks = [self.continuum.nulls(instant) for instant in self.instants]
        if len({len(nulls) for nulls in tracks}) > 1:  # one of them crosses the band's edge
            return self.continuum.nulls(self.stretch)
        return [
            track[0]._replace(frequency=self.weights @ [null.frequency for null in track])
            for track in zip(*tracks, strict=True)
        ]

    @cached_property
    def _mean(self) -> "scipy.interpolate.BSpline":
        return self._folded(lambda instant: self.continuum.average(MEAN_DRAWS, self._grid, instant))

    def _draws(self, picks: np.ndarray) -> "scipy.interpolate.BSpline":
        return self._folded(lambda instant: self.continuum.draws(picks, self._grid, instant))

    def _folded(self, spectrum: Callable[[Stretch], RealImag]) -> "scipy.interpolate.BSpline":
        """Average `spectrum` over time and fold it. The spline's last axis is frequency."""
        pairs = zip(self.weights, self.instants, strict=True)
        terms = (weight * np.array(spectrum(instant)) for weight, instant in pairs)
        averaged = sum(terms, np.zeros(()))
        coefficients = self._spline(averaged).c
        folded = self._leakage @ coefficients.reshape(len(coefficients), -1)
        return self._spline(np.moveaxis(folded.reshape(coefficients.shape), 0, -1))

    def _spline(self, values: np.ndarray) -> "scipy.interpolate.BSpline":
        return scipy.interpolate.make_interp_spline(
            self._grid, values, DEGREE, axis=-1, check_finite=False
        )

    @cached_property
    def _leakage(self) -> np.ndarray:
        """The matrix from a spline's coefficients to its folded values on the grid.

        The fit knows nothing outside its band, so the spectrum is held constant there.
        """
        grid = self._grid
        offsets, weights = self.stretch.leakage_rule()
        shifted = np.clip(grid[:, None] + offsets, grid[0], grid[-1])
        knots = self._spline(grid).t
        basis = scipy.interpolate.BSpline.design_matrix(
            shifted.ravel(), knots, DEGREE, extrapolate=True
        ).tocoo()
        row, node = np.divmod(basis.row, len(offsets))
        sums = np.bincount(row * len(grid) + basis.col, basis.data * weights[node], len(grid) ** 2)
        return sums.reshape(len(grid), len(grid))

    @cached_property
    def _grid(self) -> np.ndarray:
        """Frequencies [Hz], as dense as the fit's own grid and denser near the nulls."""
        base = self.continuum.grid
        nulls = np.concatenate([self.continuum.narrow_features(one) for one in self.instants])
        if not len(nulls):
            return resolving_grid(base, base[0], base[-1])
        f = resolving_grid(base, base[0], base[-1], 8 * CHUNK)
        near_nulls = np.zeros(len(f))
        for null in nulls:
            near_nulls += np.arcsinh((f / null - 1) / NULL_CORE)
        near_nulls = (near_nulls - near_nulls[0]) / np.ptp(near_nulls)
        position = (1 - NULL_SHARE) * np.linspace(0, 1, len(f)) + NULL_SHARE * near_nulls
        return np.interp(np.linspace(0, 1, CHUNK), position, f)


class AsFitted:
    """The smooth part of a fit of one slice, over that slice. The model gives it directly."""

    def __init__(self, continuum: Exact | Table, stretch: Stretch) -> None:
        self.continuum, self.stretch = continuum, stretch

    def mean(self, f: np.ndarray) -> RealImag:
        """Return the posterior mean, (p, p, frequency)."""
        return self.continuum.mean(f, self.stretch)

    def draws(self, picks: np.ndarray, f: np.ndarray) -> RealImag:
        """Return the draws at `picks`, shares of the way through them, (draw, p, p, frequency)."""
        return self.continuum.draws(picks, f, self.stretch)

    def nulls(self) -> list[NullDraws]:
        """Return where the draws put each null."""
        return self.continuum.nulls(self.stretch)
