"""Priors. All are Gaussian in the sampled parameters; a model maps those to bounded quantities where it needs to."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike


@dataclass(frozen=True, eq=False)
class Penalty:
    """Adds sum_r (shares @ weights)_r (rows @ theta)_r^2 to -2 ln prior, with weights that maximise the evidence."""

    rows: scipy.sparse.csr_array  # (row, parameter)
    shares: np.ndarray  # (row, weight), not negative
    weights: np.ndarray  # (weight,)
    spare: np.ndarray | float = (
        0.0  # (weight,): degrees of freedom left free beyond those that the data ask for
    )

    def precision(self) -> np.ndarray:
        return self.rows.T @ (self.rows.toarray() * (self.shares @ self.weights)[:, None])


@dataclass(frozen=True, eq=False)
class Prior:
    """Independent normals, times an optional penalty on the distance from `mean`."""

    mean: np.ndarray  # (parameter,)
    sigma: np.ndarray  # (parameter,)
    penalty: Penalty | None = None

    @classmethod
    def normal(cls, mean: ArrayLike, sigma: ArrayLike) -> "Prior":
        mean, sigma = np.broadcast_arrays(np.asarray(mean, float), np.asarray(sigma, float))
        return cls(mean.copy(), sigma.copy())

    def precision(self) -> np.ndarray:
        """(parameter, parameter)"""
        return np.diag(self.sigma**-2.0) + (0 if self.penalty is None else self.penalty.precision())
