"""A mixture of Student-t distributions fitted to earlier draws, and a proposal that keeps it."""

from typing import NamedTuple

import numpy as np

FREEDOM = 5.0  # tails heavier than the posterior's, so that no walker is stranded in one
SHRINKAGE = 0.2  # draws' worth of the overall covariance in a component: more blurs a thin ridge
LEAST_WEIGHT = 0.01  # added to each component's share, so that a rare mode is still proposed
ROUNDS = 15  # of expectation-maximisation: a rough fit is as good a proposal


class Mixture(NamedTuple):
    """The components, with what a proposal needs of each."""

    log_weight: np.ndarray  # (component,)
    log_height: np.ndarray  # (component,): the weight over the volume
    mean: np.ndarray  # (component, parameter)
    root: np.ndarray  # (component, parameter, parameter): x = mean + z root
    inverse: np.ndarray  # of each root

    @classmethod
    def of(cls, weight: np.ndarray, mean: np.ndarray, root: np.ndarray) -> "Mixture":
        """From the components' weights, means and covariance roots."""
        log_weight, log_volume = np.log(weight), np.linalg.slogdet(root)[1]
        return cls(log_weight, log_weight - log_volume, mean, root, np.linalg.inv(root))

    def terms(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(component, point) each: ln density up to one constant, and the squared distance."""
        z = (x - self.mean[:, None]) @ self.inverse
        distance = np.einsum("kpi,kpi->kp", z, z)
        fall = (FREEDOM + x.shape[1]) / 2 * np.log1p(distance / FREEDOM)
        return self.log_height[:, None] - fall, distance

    def propose(
        self, x: np.ndarray, step: np.ndarray, random: np.random.RandomState
    ) -> tuple[np.ndarray, np.ndarray]:
        """Move each of `x` (point, parameter), and give the log of the Hastings factor.

        A `step` below 1 is a Crank-Nicolson step within a component that is drawn given x, as is
        its scale. A step of 1 is an independent draw from the whole mixture.
        """
        terms, distance = self.terms(x)
        near, points = step < 1, np.arange(len(x))
        odds = np.where(near, terms, self.log_weight[:, None])
        k = np.argmax(odds + random.gumbel(size=odds.shape), axis=0)
        chi_squared = random.chisquare(FREEDOM + near * x.shape[1])
        size = step * np.sqrt((FREEDOM + near * distance[k, points]) / chi_squared)
        noise = size[:, None] * (random.standard_normal(x.shape) @ self.root)[k, points]
        moved = self.mean[k] + np.sqrt(1 - step**2)[:, None] * (x - self.mean[k]) + noise
        return moved, _log_sum(terms) - _log_sum(self.terms(moved)[0])


def fit_mixture(
    x: np.ndarray, floor: np.ndarray, components: int, rng: np.random.Generator
) -> Mixture:
    """Fit draws `x` (point, parameter). `floor` is added to each covariance to keep it regular."""
    size = x.shape[1]
    overall = np.cov(x.T).reshape(size, size) + floor
    covariance = np.tile(overall, (components, 1, 1))
    weight, mean = np.ones(components), x[rng.choice(len(x), components, replace=False)]
    for _ in range(ROUNDS):
        terms, _ = Mixture.of(weight, mean, np.linalg.cholesky(covariance).mT).terms(x)
        share = np.exp(terms - _log_sum(terms)) + 1e-12
        weight = share.sum(axis=1)
        mean = share @ x / weight[:, None]
        offset = (x - mean[:, None]) * np.sqrt(share)[..., None]
        scatter = offset.mT @ offset + SHRINKAGE * overall
        covariance = scatter / (weight + SHRINKAGE)[:, None, None] + floor
    return Mixture.of(weight + LEAST_WEIGHT * len(x), mean, np.linalg.cholesky(covariance).mT)


def _log_sum(terms: np.ndarray) -> np.ndarray:
    """ln sum exp over the components, in a third of the time of numpy's or scipy's."""
    largest = terms.max(axis=0)
    return largest + np.log(np.exp(terms - largest).sum(axis=0))
