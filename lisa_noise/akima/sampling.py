"""The shared samplers on the Akima posteriors, which are far from Gaussian in some parameters."""

import logging
from dataclasses import replace

import numpy as np

from lisa_noise.akima.blocks import Block
from lisa_noise.akima.model import AkimaModel
from lisa_noise.akima.modes import stiff_knots
from lisa_noise.inference import samplers
from lisa_noise.inference.likelihood import Likelihood
from lisa_noise.inference.mode import Mode
from lisa_noise.inference.samplers import laplace, nuts
from lisa_noise.inference.samplers.chains import Chains
from lisa_noise.inference.samplers.gaussian import one_by_one, pulled_in
from lisa_noise.linalg.matrices import coherency, psds, whitening
from lisa_noise.settings import FitSettings

LAPLACE_DRAWS = 200  # each is tested against the posterior
JUDGED_FREQUENCIES = 32
AT_ONCE = 100  # draws whose spectra are evaluated together

log = logging.getLogger(__name__)


def sample_blocks(
    blocks: list[Block], modes: list[Mode], settings: FitSettings, first: int
) -> list[Chains]:
    """Sample each block with a seed of its own. The blocks are numbered from `first`."""
    seeds = np.random.SeedSequence(settings.seed).generate_state(first + len(blocks))[first:]
    own = [replace(settings, seed=int(seed)) for seed in seeds]
    if settings.sampler == "laplace":
        return list(map(_gaussian_draws, blocks, modes, own))
    jobs = list(zip(modes, (block.bins for block in blocks), own, strict=True))
    if settings.sampler == "nuts":  # its chains already fill the cores
        chains = [nuts.sample(*job) for job in jobs]
    else:
        from lisa_noise.inference.samplers import eryn

        chains = eryn.run_in_processes(jobs)
    for block, drawn in zip(blocks, chains, strict=True):
        found = drawn.diagnostics
        log.info("Block %s: R-hat %.3f, ESS %.0f", block.name, found.max_rhat, found.min_ess)
    return chains


def sample_full(block: Block, mode: Mode, settings: FitSettings) -> Chains:
    """Sample the full likelihood. NUTS is judged on ln L and the spectra, not on ghost knots."""
    if settings.sampler == "eryn":
        return samplers.sample(mode, block.bins, settings)
    if settings.sampler == "nuts":
        akima, f = settings.akima, judged_frequencies(block.bins.f[0], block.bins.f[-1])

        def judged(theta: np.ndarray, log_likelihood: np.ndarray) -> np.ndarray:
            nulls = block.shape.null_parameters(theta)[..., 0]
            parts = log_likelihood, nulls, judged_spectra(block.shape, theta, f)
            return np.dstack([part.reshape(*log_likelihood.shape, -1) for part in parts])

        targets = {name: getattr(akima, name) for name in ("max_draws", "max_rhat", "min_ess")}
        limits = replace(settings.nuts, draws=min(settings.nuts.draws, akima.max_draws), **targets)
        return nuts.sample(mode, block.bins, replace(settings, nuts=limits), judged)
    stiff = stiff_knots(block)
    if stiff:
        top = np.exp(block.shape.knots[stiff - 1])
        log.info("No Gaussian fits below %.2g Hz: the laplace draws have no spread there", top)
    return _gaussian_draws(block, mode, settings, stiff)


def judged_frequencies(fmin: float, fmax: float) -> np.ndarray:
    """Where the spectra must converge [Hz]."""
    return np.geomspace(fmin, fmax, JUDGED_FREQUENCIES)


def judged_spectra(shape: AkimaModel, theta: np.ndarray, f: np.ndarray) -> np.ndarray:
    """(chain, draw, quantity, frequency): the PSDs, the coherencies and ln det of their matrix."""
    draws, parts = theta.reshape(-1, theta.shape[-1]), []
    i, j = np.triu_indices(shape.channels, 1)
    for first in range(0, len(draws), AT_ONCE):
        spectra = shape.evaluate(draws[first : first + AT_ONCE], f).joined()
        rho = coherency(spectra)
        _, log_det = whitening(rho.reshape(-1, *rho.shape[2:]))
        log_det = np.nan_to_num(log_det, nan=-np.inf).reshape(len(rho), -1)
        parts.append(np.dstack([psds(spectra), rho[..., i, j].real, rho[..., i, j].imag, log_det]))
    return np.concatenate(parts).mT.reshape(*theta.shape[:2], -1, len(f))


def _gaussian_draws(block: Block, mode: Mode, settings: FitSettings, stiff: int = 0) -> Chains:
    """Draws given the ghost knots and the lowest `stiff` knots, which stay at the mode."""
    ghosts, knots = settings.akima.ghosts, np.concatenate(block.shape.knot_indices())
    held = np.hstack([knots[:, : max(ghosts, stiff)], knots[:, -ghosts:]])
    free = np.setdiff1d(np.arange(len(mode.theta)), held)
    root = np.zeros((len(mode.theta), len(free)))
    root[free] = np.linalg.inv(np.linalg.cholesky(mode.precision[np.ix_(free, free)])).T
    chains = laplace.gaussian_draws(mode, root, settings.seed, LAPLACE_DRAWS)
    log_likelihood = one_by_one(Likelihood(block.shape, block.bins))
    return replace(chains, theta=pulled_in(mode, chains.pooled - mode.theta, log_likelihood)[None])
