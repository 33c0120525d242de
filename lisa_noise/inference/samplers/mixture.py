"""A mixture of Student-t distributions, fitted to earlier draws, and a proposal that leaves it invariant."""

from typing import NamedTuple

import numpy as np

FREEDOM = 5.0  # tails heavier than the posterior's, so that no walker is stranded in one
SHRINKAGE = (
    0.2  # draws' worth of the overall covariance in each component: more would blur a thin ridge
)
ROUNDS = 15  # of expectation-maximisation: a rough fit is as good a proposal


class Mixture(NamedTuple):
    log_weight: np.ndarray  # (component,)
    log_height: np.ndarray  # (component,): the weight over the volume
    mean: np.ndarray  # (component, parameter)
    root: np.ndarray  # (component, parameter, parameter): x = mean + z root
    inverse: np.ndarray  # of each root

    @classmethod
    def of(cls, weight: np.ndarray, mean: np.ndarray, root: np.ndarray) -> "Mixture":
        return cls(
            np.log(weight),
            np.log(weight) - np.linalg.slogdet(root)[1],
            mean,
            root,
            np.linalg.inv(root),
        )

    def terms(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(component, point) each: the log density up to one constant, and the squared distance from the mean."""
        z = (x - self.mean[:, None]) @ self.inverse
        distance = np.einsum("kpi,kpi->kp", z, z)
        return self.log_height[:, None] - (FREEDOM + x.shape[1]) / 2 * np.log1p(
            distance / FREEDOM
        ), distance

    def propose(
        self, x: np.ndarray, step: np.ndarray, random: np.random.RandomState
    ) -> tuple[np.ndarray, np.ndarray]:
        """Move each of `x` (point, parameter), and give the log of the Hastings factor.

        A `step` below 1 is a Crank-Nicolson step within a component that is drawn given x, as is its scale. A step
        of 1 is an independent draw from the whole mixture.
        """
        terms, distance = self.terms(x)
        near, points = step < 1, np.arange(len(x))
        odds = np.where(near, terms, self.log_weight[:, None])
        k = np.argmax(odds + random.gumbel(size=odds.shape), axis=0)
        scale = (FREEDOM + near * distance[k, points]) / random.chisquare(
            FREEDOM + near * x.shape[1]
        )
        noise = (random.standard_normal(x.shape) @ self.root)[k, points] * (step * np.sqrt(scale))[
            :, None
        ]
        moved = self.mean[k] + np.sqrt(1 - step**2)[:, None] * (x - self.mean[k]) + noise
        return moved, np.logaddexp.reduce(terms) - np.logaddexp.reduce(self.terms(moved)[0])


def fit_mixture(
    x: np.ndarray, floor: np.ndarray, components: int, rng: np.random.Generator
) -> Mixture:
    """Fit draws `x` (point, parameter). Every component's covariance includes `floor`, which keeps it regular."""
    size = x.shape[1]
    overall = np.cov(x.T).reshape(size, size) + floor
    covariance = np.tile(overall, (components, 1, 1))
    weight, mean = np.ones(components), x[rng.choice(len(x), components, replace=False)]
    for _ in range(ROUNDS):
        terms, _ = Mixture.of(weight, mean, np.linalg.cholesky(covariance).mT).terms(x)
        share = np.exp(terms - np.logaddexp.reduce(terms)) + 1e-12
        weight = share.sum(axis=1)
        mean = share @ x / weight[:, None]
        offset = (x - mean[:, None]) * np.sqrt(share)[..., None]
        covariance = (offset.mT @ offset + SHRINKAGE * overall) / (weight + SHRINKAGE)[
            :, None, None
        ] + floor
    return Mixture.of(weight + 0.01 * len(x), mean, np.linalg.cholesky(covariance).mT)
