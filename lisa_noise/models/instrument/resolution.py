"""The frequencies that resolve the instrument model: its bins, and the table of its spectrum."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.interpolate import make_interp_spline

from lisa_noise.bins import TimeSlice, edges_of_density
from lisa_noise.linalg.runtime import jax
from lisa_noise.models.cores import Cores
from lisa_noise.models.instrument.arms import DEGREE
from lisa_noise.models.instrument.excess import Excess
from lisa_noise.models.instrument.formula import Part

BINS_PER_DECADE = 24  # three for each of the finest knots
BINS_PER_CORE, BINS_PER_EXCESS = 8, 32
POINTS_PER_BIN = 2  # in the table that a stretch's spectrum is interpolated from
BIN_MULTIPLE = 32  # the count of bins is rounded up to this, so that like fits share compiled code
DENSITY_CELLS = 8192  # on which the table's points are placed


class Resolution(NamedTuple):
    """What decides where a model needs its frequencies."""

    band: tuple[float, float]  # [Hz]
    null_numbers: Sequence[int]  # as `Arms` counts them
    excess: Sequence[Excess]

    @property
    def bin_count(self) -> int:
        """The number of bins, which is the same in every time slice."""
        cores = sum(3 if k % 2 else 6 for k in self.null_numbers)
        decades = np.log10(self.band[1] / self.band[0])
        count = BINS_PER_DECADE * decades + BINS_PER_CORE * cores
        count += BINS_PER_EXCESS * len(self.excess)
        return BIN_MULTIPLE * (1 + int(count / BIN_MULTIPLE))

    def edges(self, fine: TimeSlice, cores: Cores) -> np.ndarray:
        """Return the edges [Hz] of the bins for the slice `fine`, which has these `cores`."""
        f, width = (fine.edges[1:] + fine.edges[:-1]) / 2, np.diff(fine.edges)
        return edges_of_density(f, width, self.bin_count, self._density(f, cores) * width)

    def grid(self, cores: Cores) -> np.ndarray:
        """Return frequencies [Hz] between which quintic splines follow every eigenvalue of S."""
        near = np.sinh(np.linspace(-8, 8, 64)) * cores.width[:, None] + cores.frequency[:, None]
        f = np.union1d(np.geomspace(*self.band, DENSITY_CELLS), np.clip(near, *self.band))
        below = np.cumulative_sum(self._density(f[1:], cores) * np.diff(f), include_initial=True)
        return np.interp(np.linspace(0, below[-1], POINTS_PER_BIN * self.bin_count), below, f)

    def _density(self, f: np.ndarray, cores: Cores) -> np.ndarray:
        """Return bins per hertz at `f` [Hz]."""
        bumps = sum(term.resolving(f) for term in self.excess if np.isfinite(term.width))
        return BINS_PER_DECADE / np.log(10) / f + cores.bins_per_hertz(f) + 2 * bumps


def interpolated(parts: list[Part], grid: np.ndarray, f: np.ndarray) -> list[Part]:
    """Return `parts`, which are given on the `grid`, at the frequencies `f` [Hz]."""
    arrays, tree = jax.tree.flatten(parts)
    rows = [array.reshape(-1, len(grid)) for array in arrays]
    values = make_interp_spline(grid, np.vstack(rows).T, DEGREE, check_finite=False)(f).T.copy()
    pieces = np.split(values, np.cumsum([len(row) for row in rows[:-1]]))
    pairs = zip(pieces, arrays, strict=True)
    shaped = [piece.reshape(*array.shape[:-1], -1) for piece, array in pairs]
    return jax.tree.unflatten(tree, shaped)
