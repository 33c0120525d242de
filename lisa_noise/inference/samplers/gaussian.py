"""The Gaussian at the mode, which every sampler starts from, and how far it can be trusted."""

from collections.abc import Callable

import numpy as np

from lisa_noise.inference.mode import Mode

REFUTED = 20.0  # nats below the Gaussian's prediction: the posterior has 2e-9 of its density there
# A chain may start this many nats lower still for each parameter, so that starts stay spread out.
START_ALLOWANCE = 1.5
MAX_HALVINGS = 50  # by then an offset is lost to rounding

type BatchLikelihood = Callable[[np.ndarray], np.ndarray]  # (point, parameter) to ln L (point,)


def shortfall(mode: Mode, offsets: np.ndarray, log_likelihood: BatchLikelihood) -> np.ndarray:
    """How far the posterior lies below the Gaussian at `offsets` (point, parameter) [nats]."""
    prior = mode.model.prior
    prior_precision = prior.precision()
    slope = prior_precision @ (mode.theta - prior.mean)  # of ln L, which the prior's cancels
    predicted = np.vecdot(offsets, slope - offsets @ (mode.precision - prior_precision) / 2)
    return mode.log_likelihood + predicted - log_likelihood(mode.theta + offsets)


def pulled_in(
    mode: Mode, offsets: np.ndarray, log_likelihood: BatchLikelihood, allowance: float = 0.0
) -> np.ndarray:
    """The mode plus `offsets`, halved while their `shortfall` is over `REFUTED` + `allowance`."""
    offsets, doubtful = offsets.copy(), np.arange(len(offsets))
    for _ in range(MAX_HALVINGS):
        accepted = shortfall(mode, offsets[doubtful], log_likelihood) < REFUTED + allowance
        doubtful = doubtful[~accepted]
        if not len(doubtful):
            break
        offsets[doubtful] /= 2
    return mode.theta + offsets


def starting_points(
    mode: Mode, count: int, log_likelihood: BatchLikelihood, rng: np.random.Generator
) -> np.ndarray:
    """(count, parameter): draws of the Gaussian, pulled in where the posterior is far below it."""
    size = len(mode.theta)
    offsets = rng.standard_normal((count, size)) @ mode.root().T
    return pulled_in(mode, offsets, log_likelihood, START_ALLOWANCE * size)


def one_by_one(log_likelihood: Callable[[np.ndarray], float]) -> BatchLikelihood:
    """Apply `log_likelihood` to each point, which needs no further compiled code."""
    return lambda points: np.array([log_likelihood(theta) for theta in points])
