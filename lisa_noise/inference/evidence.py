"""Penalty weights that maximise the Laplace evidence, by the updates of Wood and Fasiolo (2017, Fellner-Schall)."""

from dataclasses import replace

import numpy as np
import scipy.linalg
import scipy.sparse

from lisa_noise.models.prior import Prior


def reweigh(
    prior: Prior, offset: np.ndarray, score: np.ndarray, fisher: np.ndarray, rounds: int = 2
) -> Prior:
    """Update the weights on the quadratic likelihood with this `score` and `fisher` at `offset` from the prior mean."""
    for _ in range(rounds):
        penalty, precision = prior.penalty, prior.precision()
        assert penalty is not None
        before, _ = _variances(precision, penalty.rows)
        after, lower = _variances(precision + fisher, penalty.rows)
        best = scipy.linalg.cho_solve((lower, True), score + fisher @ offset, check_finite=False)
        freedom = (before - after) @ penalty.shares
        roughness = (penalty.rows @ best) ** 2 @ penalty.shares
        factor = np.clip(
            freedom / (roughness + penalty.spare / penalty.weights + 1e-300), 1e-2, 1e2
        )
        prior = replace(
            prior, penalty=replace(penalty, weights=np.clip(penalty.weights * factor, 1e-4, 1e9))
        )
    return prior


def _variances(
    precision: np.ndarray, rows: scipy.sparse.csr_array
) -> tuple[np.ndarray, np.ndarray]:
    """Of `rows` @ theta, and the Cholesky factor of `precision`."""
    lower = scipy.linalg.cholesky(precision, lower=True, check_finite=False)
    half = rows @ scipy.linalg.lapack.dtrtri(lower, lower=True)[0].T
    return np.einsum("ij,ij->i", half, half), lower
