"""Priors. All are Gaussian; a model maps its parameters to bounded quantities where it must."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike


@dataclass(frozen=True, eq=False)
class Penalty:
    """Combinations of parameters that should be small, such as the roughness of a spline.

    It adds sum_r (shares @ weights)_r (rows @ (theta - mean))_r^2 to -2 ln prior. The optimiser
    sets the weights to maximise the evidence.
    """

    rows: scipy.sparse.csr_array  # (row, parameter)
    # (row, weight), not negative: how much of each weight falls on each row
    shares: np.ndarray | scipy.sparse.csr_array
    weights: np.ndarray  # (weight,)
    spare: np.ndarray | float = 0.0  # (weight,): degrees of freedom kept beyond the evidence's

    def precision(self) -> np.ndarray:
        """Return its part of the prior's precision, (parameter, parameter)."""
        return self._sparse_precision.toarray()

    @cached_property
    def _sparse_precision(self) -> scipy.sparse.sparray:
        rows = self.rows
        by_entry = np.repeat(self.shares @ self.weights, np.diff(rows.indptr))
        weighted = scipy.sparse.csr_array(rows, dtype=float, copy=True)
        weighted.data *= by_entry
        return rows.T @ weighted


@dataclass(frozen=True, eq=False)
class Prior:
    """Independent normal distributions, times an optional penalty."""

    mean: np.ndarray  # (parameter,)
    sigma: np.ndarray  # (parameter,)
    penalty: Penalty | None = None

    @classmethod
    def normal(cls, mean: ArrayLike, sigma: ArrayLike) -> "Prior":
        """Return independent normals. Either argument may be one number for all parameters."""
        mean, sigma = np.broadcast_arrays(np.asarray(mean, float), np.asarray(sigma, float))
        return cls(mean.copy(), sigma.copy())

    def precision(self) -> np.ndarray:
        """Return the inverse of its covariance, (parameter, parameter)."""
        independent = np.diag(self.sigma**-2.0)
        return independent if self.penalty is None else independent + self.penalty.precision()
