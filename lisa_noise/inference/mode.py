"""The posterior's mode, by Fisher scoring with Levenberg and Marquardt's damping."""

import logging
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import scipy.linalg

from lisa_noise.errors import InputError
from lisa_noise.inference import quasi_newton
from lisa_noise.inference.evidence import WeightTuner, covariance_root
from lisa_noise.inference.likelihood import Binned, Expansion, Likelihood
from lisa_noise.models.interface import Model
from lisa_noise.models.prior import Prior

# The optimiser stops when a full step would gain less than this [nats], or this much for each
# parameter if that is more. A typical draw lies half a nat for each parameter below the mode.
TOLERANCE = 0.05
TOLERANCE_PER_PARAMETER = 2.5e-4
# Along a curved ridge the Fisher matrix predicts more than any step delivers. A prediction within
# this factor of the tolerance then counts as converged, once the last few steps gained nothing.
RIDGE_ALLOWANCE = 100.0
RIDGE_STEPS = 3
MAX_ITERATIONS = 200
MAX_LOG_CHANGE = 4.0  # of S in one step: scoring overshoots wildly where S is far too low
# Penalty weights are tuned once ln L is nearly quadratic: within this many nats for each parameter
# of the mode, and after a step that needed no cap. Any earlier, a misfit would pass for roughness.
# They are held once they gain less evidence than the tolerance, or after some steps.
QUADRATIC_RANGE = 100.0
TUNING_STEPS = 30
# The usual rule (Nocedal and Wright, Numerical Optimization, algorithm 4.1): more damping after a
# step that gains under a quarter of the prediction, less after one that gains over half.
DAMPING_RISE, DAMPING_FALL, MIN_DAMPING = 4.0, 8.0, 1e-7
STALE_CHANGE = 1.0  # of ln S in the worst bin, after which a Fisher matrix is computed again
MAX_TRIALS = 30  # by then the damping has shrunk the step to nothing

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Mode:
    """The posterior's peak, and the Gaussian that approximates the posterior there."""

    model: Model  # starts at the mode, and has the penalty weights that maximise the evidence
    precision: np.ndarray  # (parameter, parameter): Fisher matrix plus prior precision
    log_likelihood: float
    converged: bool
    iterations: int

    @property
    def theta(self) -> np.ndarray:
        """The parameters at the mode, (parameter,)."""
        return self.model.start

    def root(self) -> np.ndarray:
        """Return U with U U^T the covariance: theta = mode + U z for unit normal z."""
        return covariance_root(np.asarray_chkfinite(self.precision))


class _Quadratic(NamedTuple):
    """The log posterior around `theta`."""

    theta: np.ndarray
    prior_precision: np.ndarray
    prior_gradient: np.ndarray
    gradient: np.ndarray
    curvature: np.ndarray
    newton_step: np.ndarray

    @classmethod
    def of(cls, theta: np.ndarray, expansion: Expansion, prior: Prior) -> "_Quadratic":
        precision = prior.precision()
        prior_gradient = precision @ (prior.mean - theta)
        gradient, curvature = expansion.score + prior_gradient, expansion.fisher + precision
        step = _solve(curvature, gradient)
        return cls(theta, precision, prior_gradient, gradient, curvature, step)

    def step(self, damping: float) -> np.ndarray:
        if not damping:
            return self.newton_step
        return _solve(self.curvature + damping * np.diag(np.diag(self.curvature)), self.gradient)

    def predicted_gain(self, step: np.ndarray) -> float:
        return float(step @ (self.gradient - self.curvature @ step / 2))

    def prior_gain(self, step: np.ndarray) -> float:
        return float(step @ (self.prior_gradient - self.prior_precision @ step / 2))


class _Step(NamedTuple):
    theta: np.ndarray
    log_likelihood: float
    gain: float  # in the log posterior [nats]
    damping: float  # for the next step
    change: float = 0.0  # the largest of ln S in any bin
    as_predicted: bool = True  # whether the first try gained half the prediction or more


class _Expansions:
    """Expands ln L. Over many slices it keeps a Fisher matrix for as long as that holds."""

    def __init__(self, likelihood: Likelihood) -> None:
        self.likelihood = likelihood
        self.last: Expansion | None = None
        self.change = 0.0  # of ln S since the last

    def at(self, position: _Step) -> Expansion:
        self.change += position.change
        holds = position.as_predicted and self.change < STALE_CHANGE
        if self.last is not None and holds and len(self.likelihood.terms) > 1:
            return self.last._replace(score=self.likelihood.score(position.theta))
        self.last, self.change = self.likelihood.expansion(position.theta), 0.0
        return self.last


def find_mode(
    model: Model, data: Binned, tolerance: float = TOLERANCE, iterations: int = MAX_ITERATIONS
) -> Mode:
    """Maximise the posterior from `model.start`, and tune the penalty weights on the way.

    Parameters
    ----------
    model : Model
        The spectra, the prior and the start.
    data : Bins or sequence of TimeSlice
        The binned periodogram.
    tolerance : float
        How far below the mode the optimiser may stop [nats].
    iterations : int
        The most steps that it may take.
    """
    likelihood = Likelihood(model.spectral, data)
    prior, size = model.prior, len(model.start)
    position = _Step(model.start, likelihood(model.start), 0.0, 0.0)
    if not np.isfinite(position.log_likelihood):
        raise InputError(
            "The model's spectrum is not finite and positive definite at its starting point."
        )
    if model.spectral.kinked:
        peak = quasi_newton.maximise(model, data, tolerance, iterations)
        return Mode(replace(model, start=peak.theta), *peak[1:])
    tolerance = max(tolerance, TOLERANCE_PER_PARAMETER * size)
    newton_decrement, gains = np.inf, list[float]()
    expansions = _Expansions(likelihood)
    tuner = None if prior.penalty is None else WeightTuner(prior.penalty)
    for iteration in range(1, iterations + 1):
        expansion = expansions.at(position)
        was_capped = position.change >= MAX_LOG_CHANGE
        is_quadratic = newton_decrement < QUADRATIC_RANGE * size and not was_capped
        if is_quadratic and tuner is not None and iteration <= TUNING_STEPS:
            prior, gain = tuner.improved(prior, position.theta, expansion.score, expansion.fisher)
            if gain < tolerance and newton_decrement < RIDGE_ALLOWANCE * tolerance:
                tuner = None
        quadratic = _Quadratic.of(position.theta, expansion, prior)
        newton_decrement = quadratic.predicted_gain(quadratic.newton_step)
        near = newton_decrement < RIDGE_ALLOWANCE * tolerance
        stalled = len(gains) >= RIDGE_STEPS and sum(gains[-RIDGE_STEPS:]) < tolerance
        converged = newton_decrement < tolerance or (near and stalled)
        log.debug("Step %d: %.3g nats below the mode", iteration, newton_decrement)
        if converged:
            break
        step = _uphill(likelihood, expansion, quadratic, position)
        if step is None:
            converged = near
            break
        position = step
        gains.append(step.gain)
    at_mode = replace(model, start=position.theta, prior=prior)
    return Mode(at_mode, quadratic.curvature, position.log_likelihood, converged, iteration)


def _uphill(
    likelihood: Likelihood, expansion: Expansion, quadratic: _Quadratic, position: _Step
) -> _Step | None:
    """Damp the Newton step until it raises the posterior. Return None if no step does."""
    damping = position.damping
    for trial in range(MAX_TRIALS):
        step = quadratic.step(damping)
        change = expansion.largest_change(step)
        step = step / max(change / MAX_LOG_CHANGE, 1)
        value = likelihood(position.theta + step)
        gain = value - position.log_likelihood + quadratic.prior_gain(step)
        predicted = quadratic.predicted_gain(step)
        if gain > predicted / 2:
            damping /= DAMPING_FALL
        elif gain < predicted / 4:
            damping = max(DAMPING_RISE * damping, MIN_DAMPING)
        if gain > 0:
            as_predicted = trial == 0 and gain > predicted / 2
            return _Step(position.theta + step, value, gain, damping, change, as_predicted)
    return None


def _solve(matrix: np.ndarray, vector: np.ndarray) -> np.ndarray:
    factor = scipy.linalg.cho_factor(matrix, check_finite=False)
    return scipy.linalg.cho_solve(factor, vector, check_finite=False)
