"""Penalty weights that maximise the evidence, in Laplace's approximation.

The updates are Fellner and Schall's, as generalised by Wood and Fasiolo (2017, Biometrics 73,
1071): each weight becomes the degrees of freedom that its penalty governs, over its roughness.
"""

from dataclasses import replace

import numpy as np
import scipy.linalg
import scipy.sparse

from lisa_noise.models.prior import Prior

ROUNDS = 2  # updates for each step of the optimiser; more are wasted while the mode still moves
MAX_FACTOR = 100.0  # by which one update may change a weight
# From a spline that is free to one that is rigid, with precision matrices that float64 can factor.
WEIGHT_RANGE = (1e-4, 1e9)


def update_weights(prior: Prior, theta: np.ndarray, score: np.ndarray, fisher: np.ndarray) -> Prior:
    """Return `prior` with better penalty weights.

    Parameters
    ----------
    prior : Prior
        A prior with a penalty.
    theta : ndarray, shape (parameter,)
        Where the likelihood was expanded.
    score, fisher : ndarray
        The gradient of ln L there, and its Fisher matrix.
    """
    pull = score + fisher @ (theta - prior.mean)
    for _ in range(ROUNDS):
        penalty, precision = prior.penalty, prior.precision()
        assert penalty is not None
        prior_variance, _ = _row_variances(precision, penalty.rows)
        posterior_variance, lower = _row_variances(precision + fisher, penalty.rows)
        mode_offset = scipy.linalg.cho_solve((lower, True), pull, check_finite=False)
        freedom = (prior_variance - posterior_variance) @ penalty.shares
        roughness = (penalty.rows @ mode_offset) ** 2 @ penalty.shares
        roughness += penalty.spare / penalty.weights + np.finfo(float).tiny ** 0.5
        factor = np.clip(freedom / roughness, 1 / MAX_FACTOR, MAX_FACTOR)
        weights = np.clip(penalty.weights * factor, *WEIGHT_RANGE)
        prior = replace(prior, penalty=replace(penalty, weights=weights))
    return prior


def _row_variances(
    precision: np.ndarray, rows: scipy.sparse.csr_array
) -> tuple[np.ndarray, np.ndarray]:
    """Return the variances of `rows` @ theta, and the Cholesky factor of `precision`."""
    lower = scipy.linalg.cholesky(precision, lower=True, check_finite=False)
    inverse, _ = scipy.linalg.lapack.dtrtri(lower, lower=True)
    half = rows @ inverse.T
    return np.einsum("ij,ij->i", half, half), lower
