"""BlackJAX's NUTS, in coordinates that make the Gaussian at the mode a unit sphere."""

import logging
from typing import NamedTuple

import blackjax
import numpy as np

from lisa_noise.inference.likelihood import Binned, Likelihood
from lisa_noise.inference.mode import Mode
from lisa_noise.inference.posterior import Posterior, log_likelihood
from lisa_noise.inference.samplers.chains import Chains, diagnose, joined, run_chains
from lisa_noise.linalg.algebra import Array
from lisa_noise.linalg.runtime import device_put, jax, jit
from lisa_noise.settings import FitSettings

BLOCK = 25  # draws per compiled call; the step size is tuned between calls
REJECTION = 0.15
# On a unit Gaussian, a quarter turn forgets the start, and a half turn only mirrors it. Trees of three steps of this
# length make about a quarter turn. Deep trees are for posteriors that those do not mix.
LONGEST_STEP = 0.8
SHALLOW, DEEP = 2, 7  # doublings

log = logging.getLogger(__name__)


class State(NamedTuple):
    """Of each chain: the leading axes are (chain,), or (chain, draw)."""

    z: Array
    log_density: Array
    gradient: Array


class Draws(NamedTuple):
    """Each with the leading axes (chain, draw)."""

    states: State
    acceptance: Array
    divergent: Array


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
        return cls(
            mode.theta, root, stiffness, root.T @ (precision @ (mode.model.prior.mean - mode.theta))
        )

    def log_prior(self, z: Array) -> Array:
        return ((self.pull - self.stiffness * z / 2) * z).sum(axis=-1)


class Walk(NamedTuple):
    """Where the chains are, and how they move."""

    frame: Frame
    state: State
    step: float = LONGEST_STEP
    depth: int = SHALLOW


@jit(static_argnums=0)
def run_block(
    depth: int, posterior: Posterior, frame: Frame, state: State, step: Array, seed: Array
) -> tuple[State, Draws]:
    """`BLOCK` draws of one chain. Everything but `depth` can be mapped over, which runs many fits at once."""

    @jax.jit  # traced once, though the integrator calls it twice
    def log_density(z: Array) -> Array:
        return posterior.log_likelihood(frame.origin + frame.root @ z) + frame.log_prior(z)

    integrator = blackjax.mcmc.integrators.mclachlan
    nuts = blackjax.nuts(
        log_density,
        step,
        jax.numpy.ones(len(state.z)),
        max_num_doublings=depth,
        integrator=integrator,
    )

    def draw(state: State, key: Array) -> tuple[State, Draws]:
        new, info = nuts.step(key, blackjax.mcmc.hmc.HMCState(*state))
        return State(*new), Draws(State(*new), info.acceptance_rate, info.is_divergent)

    return jax.lax.scan(draw, state, jax.random.split(jax.random.key(seed), BLOCK))


def _advance(
    posterior: Posterior, walk: Walk, blocks: int, rng: np.random.Generator
) -> tuple[Draws, Walk]:
    frame, seeds = device_put(walk.frame), rng.integers(2**62, size=(len(walk.state.z), blocks))
    draws = run_chains(
        lambda state, seed: run_block(
            walk.depth, posterior, frame, state, np.float64(walk.step), seed
        ),
        walk.state,
        seeds,
    )
    return draws, walk._replace(state=State(*(field[:, -1] for field in draws.states)))


def _tuned(
    posterior: Posterior, walk: Walk, blocks: int, rng: np.random.Generator
) -> tuple[Draws, Walk]:
    parts = []
    for _ in range(blocks):
        draws, walk = _advance(posterior, walk, 1, rng)
        rejection = max(
            1 - draws.acceptance.mean(), 0.01
        )  # grows as the step squared, until nearly all is rejected
        step = walk.step * (0.3 if rejection > 0.9 else min(np.sqrt(REJECTION / rejection), 2.0))
        walk = walk._replace(step=min(step, LONGEST_STEP))
        parts.append(draws)
    return joined(parts, axis=1), walk


def _reframed(mode: Mode, walk: Walk, draws: Draws) -> Walk:
    """Change to the metric that best turns the draws into their gradients.

    It is the geometric mean of the draws' covariance and the inverse of the gradients'. Their sampling noise cancels
    as far as the posterior is Gaussian, so fewer draws than parameters are of use.
    """
    size = len(mode.theta)
    spread, pull = (
        np.cov(x.reshape(-1, size).T).reshape(size, size) + 0.3 * np.eye(size)
        for x in (draws.states.z, draws.states.gradient)
    )
    lower = np.linalg.cholesky(pull)
    values, vectors = np.linalg.eigh(lower.T @ spread @ lower)
    frame = Frame.of(mode, walk.frame.root @ np.linalg.solve(lower.T, vectors * values**0.25))
    change, old = np.linalg.solve(walk.frame.root, frame.root), walk.state  # old z = change @ new z
    return walk._replace(
        frame=frame,
        state=State(np.linalg.solve(change, old.z.T).T, old.log_density, old.gradient @ change),
    )


def begun(
    posterior: Posterior, mode: Mode, bins: Binned, chains: int, rng: np.random.Generator
) -> Walk:
    """Start from draws of the Gaussian at the mode, pulled in where the posterior is far below it."""
    frame, states = Frame.of(mode, mode.root()), []
    likelihood = Likelihood(mode.model.spectral, bins)
    floor = float(log_likelihood(posterior, mode.theta)) - 2 * len(mode.theta) - 20
    for z in rng.standard_normal((chains, len(mode.theta))):
        while not (value := float(log_likelihood(posterior, mode.theta + frame.root @ z))) > floor:
            z /= 2
        score = likelihood.expansion(mode.theta + frame.root @ z).score
        states.append(
            (z, value + frame.log_prior(z), score @ frame.root + frame.pull - frame.stiffness * z)
        )
    return Walk(frame, State(*map(np.array, zip(*states, strict=True))))


def sample(mode: Mode, bins: Binned, settings: FitSettings) -> Chains:
    """Run until R-hat and ESS meet `settings.nuts`, or its cap is reached."""
    nuts, rng, posterior = (
        settings.nuts,
        np.random.default_rng(settings.seed),
        Posterior.of(mode.model, bins),
    )
    walk = begun(posterior, mode, bins, nuts.chains, rng)
    for _ in range(4):  # warm-up: once is enough where the posterior is nearly Gaussian
        draws, walk = _tuned(posterior, walk, 2, rng)
        easy = walk.step > LONGEST_STEP / 2
        walk = _tuned(posterior, _reframed(mode, walk, draws), 1, rng)[1]
        if easy:
            break
        walk = walk._replace(depth=DEEP if walk.step < LONGEST_STEP / 4 else walk.depth)
    kept: list[Draws] = []
    left, more = nuts.max_draws, nuts.draws
    while True:
        draws, walk = _advance(posterior, walk, -(-more // BLOCK), rng)
        left -= draws.divergent.shape[1]
        draws = joined(kept := [*kept, draws], axis=1)
        theta, count = (
            walk.frame.origin + draws.states.z @ walk.frame.root.T,
            draws.divergent.shape[1],
        )
        diagnostics = diagnose(theta, nuts.max_rhat, nuts.min_ess, int(draws.divergent.sum()))
        log.info(
            "NUTS: %d draws a chain, R-hat %.3f, ESS %.0f",
            count,
            diagnostics.max_rhat,
            diagnostics.min_ess,
        )
        if diagnostics.converged or left <= 0:
            return Chains(
                theta, draws.states.log_density - walk.frame.log_prior(draws.states.z), diagnostics
            )
        more = min(count // 3, left)
        if (
            diagnostics.min_ess < 0.03 * draws.divergent.size and left > 4 * count
        ):  # badly tuned: start afresh
            walk = _tuned(posterior, _reframed(mode, walk, draws)._replace(depth=DEEP), 3, rng)[1]
            kept, more = [], count * 3 // 2
