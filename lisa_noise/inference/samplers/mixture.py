"""Mixtures of Student-t distributions fitted to earlier draws, and a proposal that keeps them.

Each temperature has a mixture of its own. They share arrays, since numpy's overhead for each call
is most of the cost.
"""

from typing import NamedTuple

import numpy as np

FREEDOM = 5.0  # tails heavier than the posterior's, so that no walker is stranded in one
SHRINKAGE = 0.2  # draws' worth of the overall covariance in a component: more blurs a thin ridge
LEAST_WEIGHT = 0.01  # added to each component's share, so that a rare mode is still proposed
ROUNDS = 15  # of expectation-maximisation: a rough fit is as good a proposal


class Mixture(NamedTuple):
    """The components, with what a proposal needs. The leading axes are (temperature, component)."""

    log_weight: np.ndarray  # (..., 1)
    log_height: np.ndarray  # (..., 1): the weight over the volume
    mean: np.ndarray  # (..., parameter)
    root: np.ndarray  # (..., parameter, parameter): x = mean + root z
    inverse: np.ndarray  # of each root
    whitened_mean: np.ndarray  # (..., parameter, 1)

    @classmethod
    def of(cls, weight: np.ndarray, mean: np.ndarray, root: np.ndarray) -> "Mixture":
        """From the components' weights, means and covariance roots."""
        log_weight, inverse = np.log(weight)[..., None], np.linalg.inv(root)
        log_height = log_weight - np.linalg.slogdet(root)[1][..., None]
        return cls(log_weight, log_height, mean, root, inverse, inverse @ mean[..., None])

    def terms(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(temperature, component, point) each: ln density, and the squared distance."""
        temperatures, points, size = x.shape
        z = self.inverse.reshape(temperatures, -1, size) @ x.mT
        z = z.reshape(temperatures, -1, size, points)
        z -= self.whitened_mean
        distance = np.einsum("tkip,tkip->tkp", z, z)
        return self.log_height - (FREEDOM + size) / 2 * np.log(FREEDOM + distance), distance

    def propose(
        self, x: np.ndarray, step: np.ndarray, random: np.random.RandomState
    ) -> tuple[np.ndarray, np.ndarray]:
        """Move each of `x` (temperature, point, parameter), and give the log Hastings factor.

        A `step` below 1 is a Crank-Nicolson step within a component that is drawn given x, as is
        its scale. A step of 1 is an independent draw from the whole mixture.
        """
        terms, distance = self.terms(x)
        near, (t, point) = step < 1, np.indices(step.shape, sparse=True)
        odds = np.where(near[:, None], terms, self.log_weight)
        k = np.argmax(odds + random.gumbel(size=odds.shape), axis=1)
        chi_squared = random.chisquare(FREEDOM + near * x.shape[-1])
        size = step * np.sqrt((FREEDOM + near * distance[t, k, point]) / chi_squared)
        noise = np.einsum("tpij,tpj->tpi", self.root[t, k], random.standard_normal(x.shape))
        mean = self.mean[t, k]
        moved = mean + np.sqrt(1 - step**2)[..., None] * (x - mean) + size[..., None] * noise
        return moved, _log_sum(terms) - _log_sum(self.terms(moved)[0])


def fit_mixture(
    x: np.ndarray, floor: np.ndarray, components: int, rng: np.random.Generator
) -> Mixture:
    """Fit draws `x` (temperature, point, parameter). `floor` keeps the covariances regular."""
    temperatures, points, _ = x.shape
    centre = x.mean(axis=1, keepdims=True)
    x = x - centre
    overall = (x.mT @ x / points + floor)[:, None]
    weight, covariance = np.ones((temperatures, components)), overall.repeat(components, axis=1)
    if components == 1:
        return Mixture.of(weight, centre, np.linalg.cholesky(covariance))
    mean = x[:, rng.choice(points, components, replace=False)]
    products = (x[..., None] * x[..., None, :]).reshape(temperatures, points, -1)
    for _ in range(ROUNDS):
        terms, _ = Mixture.of(weight, mean, np.linalg.cholesky(covariance)).terms(x)
        share = np.exp(terms - terms.max(axis=1, keepdims=True)) + 1e-12
        share /= share.sum(axis=1, keepdims=True)
        weight = share.sum(axis=-1)
        total, count = share @ x, weight[..., None, None]
        mean = total / weight[..., None]
        scatter = (share @ products).reshape(covariance.shape) - total[..., None] * mean[:, :, None]
        covariance = (scatter + SHRINKAGE * overall) / (count + SHRINKAGE) + floor[:, None]
    return Mixture.of(weight + LEAST_WEIGHT * points, mean + centre, np.linalg.cholesky(covariance))


def _log_sum(terms: np.ndarray) -> np.ndarray:
    """ln sum exp over the components, in a third of the time of numpy's or scipy's."""
    largest = terms.max(axis=1)
    return largest + np.log(np.exp(terms - largest[:, None]).sum(axis=1))
