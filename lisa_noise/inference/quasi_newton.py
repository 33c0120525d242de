"""The optimiser's steps for a model whose spectrum has kinks as a function of its parameters.

Fisher scoring stops at a kink. BFGS does not, if its line search asks only for the weak Wolfe
conditions (Lewis and Overton 2013). scipy's asks for the strong ones, which a kink cannot meet.
"""

from typing import NamedTuple

import numpy as np
import scipy.linalg

from lisa_noise.inference.likelihood import Binned, Likelihood
from lisa_noise.inference.posterior import Posterior
from lisa_noise.linalg.algebra import Array
from lisa_noise.linalg.runtime import jax, jit
from lisa_noise.models.interface import Model

FIRST_RUNS = (2, 2, 5, 20)  # steps in each, while the Fisher matrix still changes fast
LONG_RUN = 200  # steps in each later run
MAX_RUNS = 16
SETTLED = 0.2  # a long run has converged if it gains less than this share of the spread of ln L
LONGEST_STEP = 0.5  # in any parameter [prior sigma]
MIN_SLOPE = 1e-4  # nats along a full step, under which a run ends
SUFFICIENT_GAIN, SUFFICIENT_TURN = 1e-4, 0.9  # Wolfe's constants, as in Nocedal and Wright
MAX_TRIALS = 30  # of a line search
ROUNDING = 1e-14  # keeps a Fisher matrix definite that spans all the digits of a float


class Peak(NamedTuple):
    """The fields of a `Mode`, with the parameters in place of the model."""

    theta: np.ndarray
    precision: np.ndarray
    log_likelihood: float
    converged: bool
    runs: int


@jit
def log_posterior(posterior: Posterior, theta: Array) -> tuple[Array, Array]:
    """Its value at `theta`, and its gradient."""
    return jax.value_and_grad(lambda at: posterior.log_likelihood(at) + posterior.log_prior(at))(
        theta
    )


def maximise(model: Model, data: Binned, tolerance: float, max_runs: int) -> Peak:
    """Runs of BFGS, each from the Fisher matrix, until one gains under `tolerance` [nats]."""
    likelihood, posterior = Likelihood(model.spectral, data), Posterior.of(model, data)
    prior_precision = model.prior.precision()

    def precision(theta: np.ndarray) -> np.ndarray:
        fisher = likelihood.expansion(theta).fisher
        return fisher + ROUNDING * np.diag(np.diag(fisher)) + prior_precision

    theta, value, converged, runs = model.start, -np.inf, False, 0
    while not converged and runs < min(max_runs, MAX_RUNS):
        steps = FIRST_RUNS[runs] if runs < len(FIRST_RUNS) else LONG_RUN
        factor = scipy.linalg.cho_factor(precision(theta))
        covariance = scipy.linalg.cho_solve(factor, np.eye(len(theta)))
        before = value
        theta, value = _run(posterior, theta, covariance, steps, LONGEST_STEP * model.prior.sigma)
        runs += 1
        settled = SETTLED * np.sqrt(len(theta) / 2) if steps == LONG_RUN else 0.0
        converged = runs >= len(FIRST_RUNS) and bool(value - before < max(tolerance, settled))
    return Peak(theta, precision(theta), value - posterior.log_prior(theta), converged, runs)


def _run(
    posterior: Posterior, theta: np.ndarray, covariance: np.ndarray, steps: int, longest: np.ndarray
) -> tuple[np.ndarray, float]:
    value, gradient = log_posterior(posterior, theta)
    for _ in range(steps):
        direction = covariance @ gradient
        if not direction @ gradient > MIN_SLOPE:
            break
        direction /= max(np.abs(direction / longest).max(), 1)
        found = _line_search(posterior, theta, direction, value, direction @ gradient)
        if found is None:
            break
        step, value, new_gradient = found
        change = gradient - new_gradient
        pulled, overlap = covariance @ change, step @ change
        half = np.outer(step, (1 + change @ pulled / overlap) * step / 2 - pulled) / overlap
        theta, gradient, covariance = theta + step, new_gradient, covariance + half + half.T
    return theta, float(value)


def _line_search(
    posterior: Posterior, theta: np.ndarray, direction: np.ndarray, value: float, slope: float
) -> tuple[np.ndarray, float, np.ndarray] | None:
    """A step that meets the weak Wolfe conditions, with the value and the gradient after it."""
    too_short, too_long, length = 0.0, np.inf, 1.0
    for _ in range(MAX_TRIALS):
        trial, gradient = log_posterior(posterior, theta + length * direction)
        if not trial > value + SUFFICIENT_GAIN * length * slope:
            too_long = length
        elif direction @ gradient > SUFFICIENT_TURN * slope:
            too_short = length
        else:
            return length * direction, trial, gradient
        length = min(2 * length, (too_short + too_long) / 2 if too_short else too_long / 4)
    return None
