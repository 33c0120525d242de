"""One chain of BlackJAX's NUTS, on a posterior that is close to a unit Gaussian.

On that Gaussian the exact motion is a rotation of position into momentum, and a quarter turn gives
an independent draw. The integrator makes that rotation exactly, and takes leapfrog kicks only from
the rest of the force (split HMC: Shahbaba, Lan, Johnson and Neal 2014).
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from lisa_noise.inference.posterior import Posterior
from lisa_noise.inference.samplers.coordinates import Coordinates
from lisa_noise.linalg.algebra import Array
from lisa_noise.linalg.runtime import jax, jit, jnp

BLOCK = 25  # draws per compiled call; the step size is tuned between calls
# This share of the draws takes this many times the usual substeps, which frees a chain that has
# wandered into a stiff place.
CAREFUL_SHARE, CAREFUL_FACTOR = 0.1, 3.0


class State(NamedTuple):
    """A point of a chain, with the log posterior and its gradient by z there."""

    z: Array
    log_density: Array
    gradient: Array


class Draws(NamedTuple):
    """States, with the leading axes (draw,) or (chain, draw), and how each was reached."""

    states: State
    acceptance: Array
    divergent: Array


@jit(static_argnums=0)
def run_block(
    depth: int,
    posterior: Posterior,
    coordinates: Coordinates,
    state: State,
    angle: Array,
    substeps: Array,
    seed: Array,
) -> Draws:
    """`BLOCK` draws of one chain. Every argument but `depth` can be mapped over.

    Parameters
    ----------
    depth
        A tree has at most 2^depth - 1 steps.
    posterior, coordinates, state
        What is sampled, and from where.
    angle
        The length of one step of a tree [rad].
    substeps
        The mean number of gradients in such a step.
    seed
        A whole number.
    """
    import blackjax  # slow, and not needed once this function's code is on disk

    def log_density(z: Array) -> Array:
        with jax.default_matmul_precision(None):  # whatever the caller has set
            theta, log_prior = coordinates.at(z)
        return posterior.log_likelihood(theta) + log_prior

    def draw(state: State, key: Array) -> tuple[State, Draws]:
        own_key, tree_key = jax.random.split(key)
        rounding, careful = jax.random.uniform(own_key, (2,))
        count = substeps * jnp.where(careful < CAREFUL_SHARE, CAREFUL_FACTOR, 1) + rounding
        integrator = _split_integrator(log_density, count.astype(int))
        unit_mass = jnp.ones(len(state.z))
        nuts = blackjax.nuts(
            log_density, angle, unit_mass, max_num_doublings=depth, integrator=lambda *_: integrator
        )
        moved, info = nuts.step(tree_key, blackjax.mcmc.hmc.HMCState(*state))
        return State(*moved), Draws(State(*moved), info.acceptance_rate, info.is_divergent)

    with jax.threefry_partitionable(True):  # whatever the caller has set
        keys = jax.random.split(jax.random.key(seed, impl="threefry2x32"), BLOCK)
        return jax.lax.scan(draw, state, keys)[1]


def _split_integrator(log_density: Callable[[Array], Array], substeps: Array) -> Callable:
    """BlackJAX's kind of integrator: `substeps` times a half kick, a rotation and a half kick."""
    # BlackJAX's loops trace a step three times, but the gradient is then traced only once.
    with_gradient = jax.jit(jax.value_and_grad(log_density), inline=True)

    def step(state: Any, angle: Array) -> Any:
        size = angle / substeps
        cos, sin = jnp.cos(size), jnp.sin(size)

        def substep(_: Array, state: Any) -> Any:
            z, momentum, _, gradient = state
            momentum = momentum + size / 2 * (gradient + z)  # the Gaussian's own force is -z
            z, momentum = cos * z + sin * momentum, cos * momentum - sin * z
            value, gradient = with_gradient(z)
            return type(state)(z, momentum + size / 2 * (gradient + z), value, gradient)

        return jax.lax.fori_loop(0, substeps, substep, state)

    return step
