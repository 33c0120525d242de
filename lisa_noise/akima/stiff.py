"""NUTS for the Akima model under the full likelihood.

At low frequency the three coherencies must combine to one part in a million, so the posterior is a thin, curved sheet
that no fixed metric flattens. The force that holds a trajectory on it comes from the lowest bins, which are cheap. So
each leapfrog step on the whole posterior encloses many small ones on those bins alone (Sexton and Weingarten 1992).
"""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import blackjax
import numpy as np

from lisa_noise.akima.blocks import Block
from lisa_noise.akima.fisher import fisher
from lisa_noise.akima.gaussian import pulled_in
from lisa_noise.akima.model import AkimaModel
from lisa_noise.bins import Bins
from lisa_noise.inference.mode import Mode
from lisa_noise.inference.posterior import Posterior
from lisa_noise.inference.samplers.chains import Chains, diagnose, joined, run_chains
from lisa_noise.linalg.algebra import Array, whitener
from lisa_noise.linalg.runtime import jax, jit, jnp
from lisa_noise.settings import FitSettings

LOW_BINS = 64
ROUND = 10  # draws per compiled call
WARM_UP = 30  # rounds, each followed by an update of the metric and of the step
ROUNDS_TO_JUDGE = 15
FIRST_STEP = 0.03  # of the outer leapfrog, in posterior widths
INNER_PHASE = 0.2  # [rad] of the fastest oscillation, to an inner step
INNER_STEPS = (6, 32)
BENT = 3.0  # a ratio of variances
DOUBLINGS = 5
ACCEPTANCE = 0.7
JUDGED_FREQUENCIES = 32

log = logging.getLogger(__name__)


class Tuning(NamedTuple):
    origin: Array  # theta = origin + root z
    root: Array
    step: Array  # of the outer leapfrog
    inner: Array  # inner steps to an outer one


class Draws(NamedTuple):
    """Each with the leading axes (chain, draw)."""

    theta: Array
    log_likelihood: Array
    acceptance: Array
    divergent: Array


@jit
def _round(
    whole: Posterior, low: Posterior, splines: Array, tuning: Tuning, theta: Array, seed: Array
) -> tuple[Array, Draws]:
    origin, root, step, inner = tuning
    low_origin, low_root = origin[splines], root[splines]
    stiff_force = jax.grad(lambda z: low.log_likelihood(low_origin + low_root @ z))

    def log_density(z: Array) -> Array:
        return whole.log_likelihood(origin + root @ z) + whole.log_prior(origin + root @ z)

    def integrator(*_: Any) -> Callable:
        def outer_step(state: Any, size: Array) -> Any:
            def inner_step(i: Array, carried: tuple[Array, Array]) -> tuple[Array, Array]:
                z, momentum = carried
                # At both ends: half a kick of the stiff force, less its part in the half kick of the whole force.
                kick = jnp.where((i == 0) | (i == inner), (size / inner - size) / 2, size / inner)
                momentum = momentum + kick * stiff_force(z)
                return z + (i < inner) * size / inner * momentum, momentum

            kicked = state.momentum + size / 2 * state.logdensity_grad
            z, momentum = jax.lax.fori_loop(0, inner + 1, inner_step, (state.position, kicked))
            value, force = jax.value_and_grad(log_density)(z)
            return type(state)(z, momentum + size / 2 * force, value, force)

        return outer_step

    def nuts(size: Array) -> Any:
        return blackjax.nuts(
            log_density,
            size,
            jnp.ones(len(root)),
            max_num_doublings=DOUBLINGS,
            integrator=integrator,
        )

    def draw(state: Any, keys: Array) -> tuple[Any, Draws]:
        jitter = jax.random.uniform(
            keys[0], minval=0.4, maxval=1.5
        )  # short steps get out of the narrowest places
        state, info = nuts(jitter * step).step(keys[1], state)
        at = origin + root @ state.position
        return state, Draws(
            at, state.logdensity - whole.log_prior(at), info.acceptance_rate, info.is_divergent
        )

    keys = jax.random.split(jax.random.key(seed), (ROUND, 2))
    draws = jax.lax.scan(draw, nuts(step).init(jnp.linalg.solve(root, theta - origin)), keys)[1]
    return draws.theta[-1], draws


def _low_posterior(block: Block) -> tuple[Posterior, np.ndarray]:
    """The splines alone on the lowest bins, and which parameters they have. Any force leaves the sampler exact."""
    shape, bins = block.shape, block.bins
    splines = np.sort(np.concatenate(shape.knot_indices()), axis=None)
    bare = replace(shape, orders=shape.orders[:0], low=shape.low[splines], high=shape.high[splines])
    first_taper = shape.null_parameters(block.model.start)[..., 2].min(initial=np.inf)
    weight = bins.weight * (bins.f < first_taper)
    lowest = Bins(bins.f[:LOW_BINS], weight[:LOW_BINS], bins.power.at(..., slice(LOW_BINS)))
    return Posterior.of(replace(block.model, spectral=bare), lowest), splines


def _metric(
    fishers: list[np.ndarray], history: np.ndarray, stretch: float
) -> tuple[np.ndarray, float]:
    """The root of a metric, and the highest frequency of oscillation across the sheet in it.

    The mean of recent Fisher matrices fits the directions in which the sheet is flat. It is far too narrow in those in
    which the sheet bends, where the mean of their inverses is much wider. There the metric is the spread of the draws
    in `history`, times `stretch`.
    """
    lower = np.linalg.cholesky(np.mean(fishers, axis=0))
    narrow = np.linalg.inv(lower).T
    room, turn = np.linalg.eigh(
        np.mean([np.linalg.inv(narrow.T @ each @ narrow) for each in fishers], axis=0)
    )
    bent = room > BENT
    draws = history.reshape(-1, len(lower)) @ lower @ turn[:, bent]
    draws = draws - draws.mean(axis=0)
    spread, within = np.linalg.eigh(draws.T @ draws / len(draws))
    widths = np.sqrt(np.maximum(spread, 1))
    widths *= np.minimum(widths, stretch)
    turn[:, bent] = turn[:, bent] @ within * widths
    return narrow @ turn, float(widths.max(initial=1))


def judged_frequencies(f: np.ndarray) -> np.ndarray:
    return np.geomspace(f[0], f[-1], JUDGED_FREQUENCIES)


def judged_spectra(shape: AkimaModel, theta: np.ndarray, f: np.ndarray) -> np.ndarray:
    """(chain, draw, quantity, frequency): the ASDs, the coherencies and ln det of their matrix."""
    design = shape.precompute(f)
    parts = [
        _summaries(shape.formula, design, some)
        for some in theta.reshape(-1, ROUND, theta.shape[-1])
    ]
    return np.reshape(parts, (*theta.shape[:2], -1, len(f)))


def rhat_by_frequency(spectra: np.ndarray) -> np.ndarray:
    """(frequency,): the worst R-hat among `judged_spectra`."""
    return np.array([diagnose(part, 1, 0).max_rhat for part in np.moveaxis(spectra, -1, 0)])


@jit(static_argnums=0)
def _summaries(formula: Callable, design: Any, theta: Array) -> Array:
    def one(at: Array) -> Array:
        spectrum = formula(at, design)
        root = jnp.sqrt(jnp.diagonal(spectrum.re).T)
        coherency, upper = (
            spectrum.scaled(1 / (root[:, None] * root)),
            np.triu_indices(len(root), 1),
        )
        return jnp.vstack([root, *coherency.at(*upper), whitener(coherency)[1]])

    return jax.vmap(one)(theta)


def sample(block: Block, mode: Mode, settings: FitSettings) -> Chains:
    """Run until ln L and the spectra meet the targets of `settings.akima`. The ghost knots are not judged."""
    rng, limits, prior = (
        np.random.default_rng(settings.seed),
        settings.akima,
        block.model.prior.precision(),
    )
    whole, (low, splines) = (
        Posterior.of(block.model, block.bins),
        _low_posterior(block._replace(model=mode.model)),
    )

    def advance(tuning: Tuning, starts: np.ndarray, rounds: int) -> Draws:
        seeds = rng.integers(2**62, size=(len(starts), rounds))
        return run_chains(partial(_round, whole, low, splines, tuning), starts, seeds)

    def curvatures(points: np.ndarray) -> list[np.ndarray]:
        return [fisher(block, theta) + prior for theta in points]

    # The sheet bends within a small part of the Gaussian's width: the first metric has to know that.
    fishers = curvatures(
        pulled_in(block, mode, rng.standard_normal((8, len(prior))) @ mode.root().T)
    )
    history, step = np.tile(mode.theta, (settings.nuts.chains, 1, 1)), FIRST_STEP
    for number in range(WARM_UP):
        # At first the draws' spread lags behind the posterior's, so run ahead of it.
        root, frequency = _metric(
            fishers[-24:], history[:, history.shape[1] // 2 :], 1.5 if number < 0.7 * WARM_UP else 1
        )
        inner = int(np.clip(np.ceil(step * frequency / INNER_PHASE), *INNER_STEPS))
        tuning = Tuning(mode.theta, root, np.float64(step), np.int64(inner))
        draws = advance(tuning, history[:, -1], 1)
        history, acceptance = (
            np.concatenate([history, draws.theta], axis=1),
            draws.acceptance.mean(),
        )
        fishers += curvatures(history[:, -1])
        step *= (
            2
            if acceptance > 0.97
            else 0.2
            if acceptance < 0.1
            else np.exp(1.5 * (acceptance - ACCEPTANCE))
        )
        if number % 10 == 9:
            log.info("NUTS: %d of %d warm-up draws a chain", (number + 1) * ROUND, WARM_UP * ROUND)
    parts: list[Draws] = []
    judged, f = [], judged_frequencies(block.bins.f)
    while True:
        left = -(-limits.max_draws // ROUND) - sum(part.theta.shape[1] for part in parts) // ROUND
        parts.append(advance(tuning, draws.theta[:, -1], min(ROUNDS_TO_JUDGE, left)))
        judged.append(judged_spectra(block.shape, parts[-1].theta, f))
        draws, spectra = joined(parts, 1), np.hstack(judged)
        values = draws.log_likelihood, block.shape.null_parameters(draws.theta)[..., 0], spectra
        stacked = np.dstack([part.reshape(*spectra.shape[:2], -1) for part in values])
        found = diagnose(stacked, limits.max_rhat, limits.min_ess, int(draws.divergent.sum()))
        log.info(
            "NUTS: %d draws a chain, R-hat %.3f, ESS %.0f",
            draws.theta.shape[1],
            found.max_rhat,
            found.min_ess,
        )
        if found.converged:
            return Chains(draws.theta, draws.log_likelihood, found)
        if left <= ROUNDS_TO_JUDGE:
            rhat, overall = (
                rhat_by_frequency(spectra),
                diagnose(draws.log_likelihood[..., None], 1, 0).max_rhat,
            )
            where = f" On the spectra it is worst at {f[rhat.argmax()]:.2g} Hz, and {rhat[-1]:.3f} at {f[-1]:.2g} Hz;"
            message = f"{found.message}{where} on ln L it is {overall:.3f}."
            return Chains(draws.theta, draws.log_likelihood, replace(found, message=message))
