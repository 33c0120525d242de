"""Penalty weights that maximise the evidence, in Laplace's approximation.

The updates are Fellner and Schall's, as generalised by Wood and Fasiolo (2017, Biometrics 73,
1071): each weight becomes the degrees of freedom that its penalty governs, over its roughness.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy.linalg
import scipy.sparse
import scipy.sparse.csgraph

from lisa_noise.models.prior import Penalty, Prior

ROUNDS = 2  # updates for each step of the optimiser; more are wasted while the mode still moves
MAX_FACTOR = 100.0  # by which one update may change a weight
# From a spline that is free to one that is rigid, with precision matrices that float64 can factor.
WEIGHT_RANGE = (1e-4, 1e9)


class _Block(NamedTuple):
    """Parameters that no row of the penalty ties to any others, such as those of one curve."""

    parameters: np.ndarray  # their places in theta
    rows: np.ndarray  # the places of the rows that act on them
    matrix: np.ndarray  # (row, parameter): that part of the penalty's rows


class WeightTuner:
    """Improves the weights of one penalty, step by step along with the optimiser."""

    def __init__(self, penalty: Penalty) -> None:
        self.blocks = _independent_blocks(penalty.rows)

    def improved(
        self, prior: Prior, theta: np.ndarray, score: np.ndarray, fisher: np.ndarray
    ) -> tuple[Prior, float]:
        """Return `prior` with better weights, and about how much log evidence they gain [nats].

        Parameters
        ----------
        prior : Prior
            A prior with that penalty.
        theta : ndarray, shape (parameter,)
            Where the likelihood was expanded.
        score, fisher : ndarray
            The gradient of ln L there, and its Fisher matrix.
        """
        penalty = prior.penalty
        assert penalty is not None
        pull = score + fisher @ (theta - prior.mean)
        weights, gain = penalty.weights, 0.0
        for _ in range(ROUNDS):
            precision, prior_variance = self._under(prior.sigma, penalty.shares @ weights)
            root = covariance_root(precision + fisher)
            row_roots = penalty.rows @ root
            freedom = (prior_variance - np.vecdot(row_roots, row_roots)) @ penalty.shares
            roughness = (row_roots @ (pull @ root)) ** 2 @ penalty.shares
            roughness += penalty.spare / weights + np.finfo(float).tiny ** 0.5
            factor = np.clip(freedom / roughness, 1 / MAX_FACTOR, MAX_FACTOR)
            better = np.clip(weights * factor, *WEIGHT_RANGE)
            slope = weights * (freedom - roughness) / 2  # of the log evidence, by ln weight
            gain += slope @ np.log(better / weights) / 2
            weights = better
        return replace(prior, penalty=replace(penalty, weights=weights)), gain

    def _under(self, sigma: np.ndarray, row_weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the prior's precision matrix, and the variances of the penalty's rows."""
        precision, variances = np.diag(sigma**-2.0), np.zeros(len(row_weights))
        for parameters, rows, matrix in self.blocks:
            block = parameters[:, None], parameters
            precision[block] += (matrix.T * row_weights[rows]) @ matrix
            row_roots = matrix @ covariance_root(precision[block])
            variances[rows] = np.vecdot(row_roots, row_roots)
        return precision, variances


def _independent_blocks(rows: scipy.sparse.csr_array) -> list[_Block]:
    acts = abs(rows)
    _, labels = scipy.sparse.csgraph.connected_components(acts.T @ acts)
    dense, blocks = rows.toarray(), []
    for label in np.unique(labels[rows.indices]):
        parameters = np.flatnonzero(labels == label)
        acting = np.flatnonzero(dense[:, parameters].any(axis=1))
        blocks.append(_Block(parameters, acting, dense[acting[:, None], parameters]))
    return blocks


def covariance_root(precision: np.ndarray) -> np.ndarray:
    """Return U, with U U^T the inverse of `precision`."""
    lower = scipy.linalg.cholesky(precision, lower=True, check_finite=False)
    return scipy.linalg.lapack.dtrtri(lower, lower=True, overwrite_c=True)[0].T
