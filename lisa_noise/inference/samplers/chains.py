"""Posterior draws, and how well they have mixed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from lisa_noise.inference.samplers.diagnostics import rhat_and_ess
from lisa_noise.linalg.runtime import in_threads, jax
from lisa_noise.records import Diagnostics


@dataclass(frozen=True, eq=False)
class Chains:
    theta: np.ndarray  # (chain, draw, parameter)
    log_likelihood: np.ndarray  # (chain, draw)
    diagnostics: Diagnostics

    @property
    def pooled(self) -> np.ndarray:
        """The draws of all chains, (draw, parameter)."""
        return self.theta.reshape(-1, self.theta.shape[-1])


def thinned(draws: np.ndarray, n: int, axis: int = 0) -> np.ndarray:
    """`n` of `draws`, evenly spaced."""
    return draws.take(np.arange(n) * draws.shape[axis] // n, axis)


def diagnose(
    values: np.ndarray, max_rhat: float, min_ess: float, divergences: int = 0
) -> Diagnostics:
    """Judge `values` (chain, draw, quantity) by rank-normalised split R-hat and bulk ESS (Vehtari et al. 2021)."""
    parts = in_threads(rhat_and_ess, np.array_split(values, -(-values.shape[-1] // 32), axis=-1))
    rhats, sizes = map(np.concatenate, zip(*parts, strict=True))
    rhat, ess = float(rhats.max()), float(sizes.min())
    converged = rhat <= max_rhat and ess >= min_ess
    message = (
        f"After {values.shape[1]} draws in each of {len(values)} chains, R-hat is {rhat:.3f} (at most {max_rhat:g} is "
        f"needed) and ESS {ess:.0f} (at least {min_ess:g})."
    )
    return Diagnostics(rhat, ess, converged, divergences, "" if converged else message)


def joined[D](parts: Sequence[D], axis: int) -> D:
    """Records of draws, field by field along `axis`."""
    return jax.tree.map(lambda *fields: np.concatenate(fields, axis), *parts)


def run_chains[S, D](block: Callable[[S, int], tuple[S, D]], starts: S, seeds: np.ndarray) -> D:
    """The draws of all chains, with the leading axes (chain, draw). Each chain has a thread.

    `block(state, seed)` gives the next state and some draws. `starts` has a leading axis (chain,), and `seeds` is
    (chain, block).
    """

    def chain(index: int) -> D:
        state, parts = jax.tree.map(lambda field: field[index], starts), []
        for seed in seeds[index]:
            state, draws = jax.tree.map(np.asarray, block(state, seed))
            parts.append(draws)
        return joined(parts, axis=0)

    return jax.tree.map(lambda *chains: np.stack(chains), *in_threads(chain, range(len(seeds))))
