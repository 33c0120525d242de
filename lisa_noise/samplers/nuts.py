"""BlackJAX's NUTS, in coordinates that make the Gaussian at the mode a unit sphere."""

import logging
from functools import partial
from typing import NamedTuple

import blackjax
import numpy as np

from lisa_noise.algebra import Array
from lisa_noise.bins import Bins
from lisa_noise.mode import Mode
from lisa_noise.posterior import Posterior, log_likelihood
from lisa_noise.runtime import in_threads, jax
from lisa_noise.samplers.chains import Chains, diagnose
from lisa_noise.settings import FitSettings

BLOCK = 25  # draws per compiled call; the step size is tuned between calls
WARM_UP = (2, 2)  # blocks per chain before each update of the metric
ACCEPTANCE = 0.75
MAX_DOUBLINGS = 8

log = logging.getLogger(__name__)


class Draws(NamedTuple):
    """Each with the leading axes (chain, draw)."""

    z: Array
    gradient: Array
    log_density: Array
    acceptance: Array
    divergent: Array
    steps: Array


class Frame(NamedTuple):
    """theta = origin + root z, turned so that the prior is independent in z: ln prior = (pull - stiffness z / 2) z."""

    origin: Array
    root: Array
    stiffness: Array
    pull: Array

    @classmethod
    def of(cls, mode: Mode, root: np.ndarray) -> "Frame":
        precision = mode.model.prior.precision()
        stiffness, turn = np.linalg.eigh(root.T @ precision @ root)
        root = root @ turn
        return cls(mode.theta, root, stiffness, root.T @ precision @ (mode.model.prior.mean - mode.theta))

    def log_prior(self, z: Array) -> Array:
        return ((self.pull - self.stiffness * z / 2) * z).sum(axis=-1)


@jax.jit
def _block(posterior: Posterior, frame: Frame, z: Array, step: Array, seed: Array) -> Draws:
    def log_density(z: Array) -> Array:
        return posterior.log_likelihood(frame.origin + frame.root @ z) + frame.log_prior(z)

    nuts = blackjax.nuts(log_density, step, jax.numpy.ones(len(z)), max_num_doublings=MAX_DOUBLINGS)

    def draw(state: Array, key: Array) -> tuple[Array, Draws]:
        state, info = nuts.step(key, state)
        return state, Draws(
            state.position,
            state.logdensity_grad,
            state.logdensity,
            info.acceptance_rate,
            info.is_divergent,
            info.num_integration_steps,
        )

    return jax.lax.scan(draw, nuts.init(z), jax.random.split(jax.random.key(seed), BLOCK))[1]


def _advance(
    posterior: Posterior, frame: Frame, z: np.ndarray, step: float, blocks: int, rng: np.random.Generator
) -> Draws:
    """Run every chain on from `z` (chain, parameter)."""
    block = partial(_block, posterior, jax.device_put(frame))

    def chain(job: tuple[np.ndarray, np.ndarray]) -> list[np.ndarray]:
        position, seeds = job
        parts = []
        for seed in seeds:
            parts.append(Draws(*map(np.asarray, block(position, np.float64(step), seed))))
            position = parts[-1].z[-1]
        return [np.concatenate(field) for field in zip(*parts, strict=True)]

    chains = in_threads(chain, zip(z, rng.integers(2**62, size=(len(z), blocks)), strict=True))
    return Draws(*map(np.stack, zip(*chains, strict=True)))


def _joined(parts: list[Draws]) -> Draws:
    return Draws(*(np.concatenate(field, axis=1) for field in zip(*parts, strict=True)))


def _refit_frame(mode: Mode, frame: Frame, draws: Draws) -> tuple[Frame, np.ndarray]:
    """The metric that best turns draws into their gradients, and each chain's last position in the new frame.

    It is the geometric mean of the draws' covariance and the inverse of the gradients'. Their sampling noise cancels
    as far as the posterior is Gaussian, so fewer draws than parameters are of use.
    """
    size = draws.z.shape[-1]
    spread, pull = (np.cov(x.reshape(-1, size).T).reshape(size, size) + 0.2 * np.eye(size) for x in draws[:2])
    lower = np.linalg.cholesky(pull)
    values, vectors = np.linalg.eigh(lower.T @ spread @ lower)
    new = Frame.of(mode, frame.root @ np.linalg.solve(lower.T, vectors * values**0.25))
    return new, np.linalg.solve(new.root, frame.root @ draws.z[:, -1].T).T


def _tune(
    posterior: Posterior, frame: Frame, z: np.ndarray, step: float, blocks: int, rng: np.random.Generator
) -> tuple[Draws, float]:
    parts = []
    for _ in range(blocks):
        parts.append(_advance(posterior, frame, z, step, 1, rng))
        z, rejection = parts[-1].z[:, -1], 1 - parts[-1].acceptance.mean()
        # Rejections grow as the step squared, until nearly all is rejected.
        step *= 0.3 if rejection > 0.9 else min(np.sqrt((1 - ACCEPTANCE) / max(rejection, 1e-3)), 2.0)
    return _joined(parts), step


def _starts(posterior: Posterior, frame: Frame, chains: int, rng: np.random.Generator) -> np.ndarray:
    """Draws from the Gaussian at the mode, pulled in where the posterior is far below it."""
    z = rng.standard_normal((chains, len(frame.origin)))
    floor = float(log_likelihood(posterior, frame.origin)) - 2 * z.shape[1] - 20
    for one in z:
        while not float(log_likelihood(posterior, frame.origin + frame.root @ one)) > floor:
            one /= 2
    return z


def sample(mode: Mode, bins: Bins, settings: FitSettings) -> Chains:
    """Run until R-hat and ESS meet `settings.nuts`, or its cap is reached."""
    nuts, rng = settings.nuts, np.random.default_rng(settings.seed)
    posterior, frame = Posterior.of(mode.model, bins), Frame.of(mode, mode.root())
    z, step = _starts(posterior, frame, nuts.chains, rng), 1.4 * len(mode.theta) ** -0.25
    for blocks in WARM_UP:
        draws, step = _tune(posterior, frame, z, step, blocks, rng)
        frame, z = _refit_frame(mode, frame, draws)
    kept: list[Draws] = []
    spent, more = 0, nuts.draws
    while True:
        if not kept:
            draws, step = _tune(posterior, frame, z, step, 1 + spent // 400, rng)
            z = draws.z[:, -1]
        kept.append(_advance(posterior, frame, z, step, -(-more // BLOCK), rng))
        spent += kept[-1].z.shape[1]
        draws = _joined(kept)
        theta, z = frame.origin + draws.z @ frame.root.T, draws.z[:, -1]
        diagnostics = diagnose(theta, nuts.max_rhat, nuts.min_ess, int(draws.divergent.sum()))
        log.info(
            "NUTS: %d draws a chain, %.1f steps each, R-hat %.3f, ESS %.0f",
            theta.shape[1],
            draws.steps.mean(),
            diagnostics.max_rhat,
            diagnostics.min_ess,
        )
        left = nuts.max_draws - spent
        if diagnostics.converged or left <= 0:
            return Chains(theta, draws.log_density - frame.log_prior(draws.z), diagnostics)
        more = min(max(theta.shape[1] // 2, BLOCK), left)
        if diagnostics.min_ess < 0.03 * draws.steps.size and left > 4 * theta.shape[1]:  # badly tuned: start afresh
            frame, z = _refit_frame(mode, frame, draws)
            kept, more = [], theta.shape[1] * 3 // 2
