"""Posterior draws, and running a sampler until they have converged."""

import logging
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from lisa_noise.inference.samplers.diagnostics import rhat_and_ess
from lisa_noise.linalg.runtime import in_threads
from lisa_noise.records import Diagnostics

AT_ONCE = 16  # quantities whose R-hat and ESS are computed together, in the processor's cache

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Chains:
    """What a sampler returns."""

    theta: np.ndarray  # (chain, draw, parameter)
    log_likelihood: np.ndarray  # (chain, draw)
    diagnostics: Diagnostics
    narrowing: np.ndarray | None = None  # what `laplace` added to the precision; it is not stored

    @property
    def pooled(self) -> np.ndarray:
        """The draws of all chains, (draw, parameter)."""
        return self.theta.reshape(-1, self.theta.shape[-1])


class Kept(NamedTuple):
    """The draws that a sampler has kept so far."""

    theta: np.ndarray  # (chain, draw, parameter)
    log_likelihood: np.ndarray  # (chain, draw)
    judged: np.ndarray  # (chain, draw, quantity): what must converge
    divergences: int = 0


class Run(Protocol):
    """A sampler that has made its first draws, and can go on."""

    def kept(self) -> Kept:
        """The draws so far."""

    def run_on(self, diagnostics: Diagnostics) -> bool:
        """Make more draws, after tuning again if `diagnostics` ask for it. False at the cap."""


def run_until_converged(run: Run, max_rhat: float, min_ess: float) -> Chains:
    """Extend `run` until R-hat and ESS meet their targets, or until it reaches its cap."""
    while True:
        kept = run.kept()
        found = diagnose(kept.judged, max_rhat, min_ess, kept.divergences)
        draws = kept.theta.shape[1]
        log.info("%d draws a chain: R-hat %.3f, ESS %.0f", draws, found.max_rhat, found.min_ess)
        if found.converged or not run.run_on(found):
            return Chains(kept.theta, kept.log_likelihood, found)


def diagnose(
    values: np.ndarray, max_rhat: float, min_ess: float, divergences: int = 0
) -> Diagnostics:
    """Judge `values` (chain, draw, quantity) by their worst R-hat and their smallest ESS."""
    parts = [values[..., k : k + AT_ONCE] for k in range(0, values.shape[-1], AT_ONCE)]
    rhats, sizes = np.hstack(in_threads(rhat_and_ess, parts))
    rhat, ess = float(rhats.max()), float(sizes.min())
    converged = rhat <= max_rhat and ess >= min_ess
    message = (
        f"After {values.shape[1]} draws in each of {len(values)} chains, R-hat is {rhat:.3f} "
        f"(at most {max_rhat:g} is needed) and ESS {ess:.0f} (at least {min_ess:g})."
    )
    return Diagnostics(rhat, ess, converged, divergences, "" if converged else message)


def thinned(draws: np.ndarray, n: int, axis: int = 0) -> np.ndarray:
    """`n` of `draws`, evenly spaced."""
    return draws.take(np.arange(n) * draws.shape[axis] // n, axis)
