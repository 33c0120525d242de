"""The posterior's mode, by damped Fisher scoring, and the Gaussian that approximates the posterior there."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import scipy.linalg

from lisa_noise.bins import Bins
from lisa_noise.errors import InputError
from lisa_noise.inference.evidence import reweigh
from lisa_noise.inference.posterior import Posterior, log_likelihood
from lisa_noise.linalg.algebra import Array, RealImag, entries, materialise, sandwich, whitening
from lisa_noise.linalg.runtime import jax, jnp
from lisa_noise.models.interface import Design, Formula, Model, Sparsity

TOLERANCE = 0.05  # nats that a further step promises: far below the posterior's own spread
MAX_ITERATIONS = 200
LONGEST = 4.0  # the most that one step may change any bin's ln S; scoring overshoots wildly where S is far too low
TUNING = 30  # steps
PATIENCE = 3  # steps


@dataclass(frozen=True, eq=False)
class Mode:
    """`model` starts at the mode, and has the penalty weights that maximise the evidence."""

    model: Model
    precision: np.ndarray  # (parameter, parameter): Fisher matrix plus prior precision
    log_likelihood: float
    converged: bool
    iterations: int

    @property
    def theta(self) -> np.ndarray:
        return self.model.start

    def root(self) -> np.ndarray:
        """U with U U^T the covariance: theta = mode + U z for unit normal z."""
        lower = scipy.linalg.cholesky(self.precision, lower=True)
        return scipy.linalg.solve_triangular(lower, np.eye(len(lower)), lower=True).T


@partial(jax.jit, static_argnums=0)
def _linearise(
    formula: Formula, theta: Array, design: Design, bins: Bins, directions: Array
) -> tuple[Array, Array]:
    """In the frame where S = I and each bin has unit weight: dS along each direction, and the residual P - S."""
    spectrum, tangent = jax.linearize(lambda at: formula(at, design), theta)
    white, root = materialise(whitening(entries(spectrum))[0]), jnp.sqrt(bins.weight)

    def seen(change: RealImag) -> Array:
        """The p^2 real numbers of a Hermitian matrix, packed such that tr(A B) is a dot product."""
        return jnp.stack(
            [
                (entry.re + entry.im) * root
                for row in materialise(sandwich(white, entries(change)))
                for entry in row
            ]
        )

    return jax.vmap(lambda direction: seen(tangent(direction)))(directions), seen(
        bins.power.minus(spectrum)
    )


def linearised(
    posterior: Posterior, theta: np.ndarray, sparsity: Sparsity | None
) -> tuple[Array, Array]:
    """The whitened Jacobian J (parameter, p^2 bins) and residual r: the gradient of ln L is J r."""
    directions = np.eye(len(theta)) if sparsity is None else sparsity.directions
    slopes, residual = map(
        np.asarray,
        _linearise(posterior.formula, theta, posterior.design, posterior.bins, directions),
    )
    if sparsity is not None:
        slopes = slopes[sparsity.group]
        slopes *= sparsity.weight[:, None]
    return slopes.reshape(len(theta), -1), residual.ravel()


def score_and_fisher(
    posterior: Posterior, theta: np.ndarray, sparsity: Sparsity | None
) -> tuple[Array, Array]:
    """The gradient of ln L and its expected curvature, sum over bins of (n_b / v) tr(S^-1 dS S^-1 dS)."""
    slopes, residual = linearised(posterior, theta, sparsity)
    return slopes @ residual, slopes @ slopes.T


def find_mode(
    model: Model, bins: Bins, tolerance: float = TOLERANCE, iterations: int = MAX_ITERATIONS
) -> Mode:
    """Climb from `model.start`, tuning the penalty weights on the way."""
    posterior = Posterior.of(model, bins)
    sparsity = model.spectral.sparsity(bins.f)
    theta, prior, precision = model.start, model.prior, model.prior.precision()
    value = float(log_likelihood(posterior, theta))
    if not np.isfinite(value):
        raise InputError(
            "The model's spectrum is not finite and positive definite at its starting point."
        )
    tolerance = max(
        tolerance, len(theta) / 4000
    )  # a typical draw lies len(theta) / 2 below the mode
    root_weight = np.sqrt(np.maximum(bins.weight, 1e-9))
    damping, promise, converged, gains = 0.0, np.inf, False, list[float]()
    for iteration in range(1, iterations + 1):
        slopes, residual = linearised(posterior, theta, sparsity)
        score, fisher, offset = slopes @ residual, slopes @ slopes.T, theta - prior.mean
        # The weights are tuned once the quadratic picture holds, and in the end held, since some drift for ever.
        if prior.penalty is not None and promise < 100 * len(theta) and iteration <= TUNING:
            prior = reweigh(prior, offset, score, fisher)
            precision = prior.precision()
        gradient, curvature = score - precision @ offset, fisher + precision
        promise = gradient @ (step := _solve(curvature, gradient)) / 2
        # Along a curved ridge the Fisher matrix promises more than any step delivers.
        stalled = (
            len(gains) >= PATIENCE
            and sum(gains[-PATIENCE:]) < tolerance
            and promise < 100 * tolerance
        )
        if converged := promise < tolerance or stalled:
            break
        for _ in range(30):
            if damping:
                step = _solve(curvature + damping * np.diag(np.diag(curvature)), gradient)
            step /= max(
                np.max(np.abs((step @ slopes).reshape(-1, len(bins.f))) / root_weight) / LONGEST, 1
            )
            trial = float(log_likelihood(posterior, theta + step))
            gain = trial - value - step @ precision @ (offset + step / 2)
            expected = step @ (gradient - curvature @ step / 2)
            damping = (
                damping / 8
                if gain > expected / 2
                else max(4 * damping, 1e-7)
                if gain < expected / 4
                else damping
            )
            if gain > 0:
                theta, value = theta + step, trial
                gains.append(gain)
                break
        else:
            converged = promise < 100 * tolerance
            break
    return Mode(
        replace(model, start=theta, prior=prior), curvature, value, bool(converged), iteration
    )


def _solve(matrix: np.ndarray, vector: np.ndarray) -> np.ndarray:
    return scipy.linalg.cho_solve(
        scipy.linalg.cho_factor(matrix, check_finite=False), vector, check_finite=False
    )
