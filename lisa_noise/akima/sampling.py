"""The shared samplers on the Akima model: block by block as the paper does, or all at once."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lisa_noise.akima.blocks import Block, coherency_blocks, psd_blocks
from lisa_noise.akima.model import AkimaModel, akima_of
from lisa_noise.akima.modes import log_posterior, stiff_knots
from lisa_noise.bins import Bins, TimeSlice
from lisa_noise.inference.likelihood import Likelihood
from lisa_noise.inference.mode import Mode, find_mode
from lisa_noise.inference.samplers import laplace, nuts
from lisa_noise.inference.samplers.chains import Chains, thinned
from lisa_noise.inference.samplers.gaussian import one_by_one, pulled_in
from lisa_noise.linalg.matrices import coherency, psds, whitening
from lisa_noise.linalg.runtime import in_threads
from lisa_noise.models.interface import Model
from lisa_noise.records import Diagnostics
from lisa_noise.settings import FitSettings

LAPLACE_DRAWS = 200  # each is tested against the posterior
JUDGED_FREQUENCIES = 32
AT_ONCE = 100  # draws whose spectra are evaluated together

log = logging.getLogger(__name__)


def sample(mode: Mode, slices: Sequence[TimeSlice], settings: FitSettings) -> Chains:
    """Draw all the parameters of `mode.model`, which has one time slice."""
    ((_, _, bins),), spectral = slices, akima_of(mode.model)
    if settings.likelihood == "blocked" or spectral.channels == 1:
        return _in_stages(mode.model, bins, settings)
    if settings.sampler == "eryn":
        from lisa_noise.inference.samplers import eryn

        return eryn.sample(mode, bins, settings)
    if settings.sampler == "nuts":
        return _full_nuts(mode, bins, settings)
    stiff = stiff_knots(spectral.knots, bins)
    if stiff:
        top = np.exp(spectral.knots[stiff - 1])
        log.info("No Gaussian fits below %.2g Hz: the laplace draws have no spread there", top)
    return _gaussian_draws(mode, bins, settings, stiff)


def _in_stages(model: Model, bins: Bins, settings: FitSettings) -> Chains:
    """Sample each PSD, and then each coherency with the PSDs fixed at their best values."""
    blocks = psd_blocks(model, bins)
    if settings.sampler == "eryn":
        from lisa_noise.inference.samplers import eryn

        pairs = coherency_blocks(model, bins, np.ones_like(bins.power.re[0]))  # for a timing
        eryn.announce([(block.model, block.bins) for block in blocks + pairs], settings)
    modes, chains = _sample_blocks(blocks, settings, 0)
    if len(blocks) > 1:
        log.info("Akima model: the coherencies, with the PSDs fixed")
        best = zip(blocks, map(_best, modes, chains), strict=True)
        fixed = [block.model.spectral.evaluate(theta, bins.f).re[0, 0] for block, theta in best]
        pairs = coherency_blocks(model, bins, np.array(fixed))
        chains += _sample_blocks(pairs, settings, len(blocks))[1]
        blocks += pairs
    return _side_by_side(chains, [block.name for block in blocks])


def _sample_blocks(
    blocks: list[Block], settings: FitSettings, first: int
) -> tuple[list[Mode], list[Chains]]:
    """Find each block's mode, and sample it with a seed of its own. They count from `first`."""
    modes = in_threads(lambda block: find_mode(block.model, block.bins), blocks)
    seeds = np.random.SeedSequence(settings.seed).generate_state(first + len(blocks))[first:]
    jobs = [
        (mode, block.bins, replace(settings, seed=int(seed)))
        for mode, block, seed in zip(modes, blocks, seeds, strict=True)
    ]
    if settings.sampler == "eryn":
        from lisa_noise.inference.samplers import eryn

        return modes, eryn.run_in_processes(jobs)
    draw = nuts.sample if settings.sampler == "nuts" else _gaussian_draws
    return modes, [draw(*job) for job in jobs]


def _best(mode: Mode, chains: Chains) -> np.ndarray:
    """The mode, unless the sampler has found a better point."""
    values = chains.log_likelihood.ravel() - np.sum(chains.pooled**2, axis=1) / 2
    return chains.pooled[values.argmax()] if values.max() > log_posterior(mode) else mode.theta


def _side_by_side(blocks: list[Chains], names: list[str]) -> Chains:
    """The blocks' draws as those of one model. Their ln L is the blocked one at the fixed PSDs."""
    count = min(block.theta.shape[1] for block in blocks)
    found = [block.diagnostics for block in blocks]
    named = zip(names, found, strict=True)
    diagnostics = Diagnostics(
        float(np.max([each.max_rhat for each in found])),
        float(np.min([each.min_ess for each in found])),
        all(each.converged for each in found),
        sum(each.divergences for each in found),
        " ".join(f"Block {name}: {each.message}" for name, each in named if each.message),
    )
    return Chains(
        np.dstack([thinned(block.theta, count, axis=1) for block in blocks]),
        np.sum([thinned(block.log_likelihood, count, axis=1) for block in blocks], axis=0),
        diagnostics,
    )


def _full_nuts(mode: Mode, bins: Bins, settings: FitSettings) -> Chains:
    """NUTS is judged on ln L, the nulls and the spectra, and not on the ghost knots."""
    spectral, akima = akima_of(mode.model), settings.akima
    f = judged_frequencies(bins.f[0], bins.f[-1])

    def judged(theta: np.ndarray, log_likelihood: np.ndarray) -> np.ndarray:
        nulls = spectral.null_parameters(theta)[..., 0]
        parts = log_likelihood, nulls, judged_spectra(spectral, theta, f)
        return np.dstack([part.reshape(*log_likelihood.shape, -1) for part in parts])

    targets = {name: getattr(akima, name) for name in ("max_draws", "max_rhat", "min_ess")}
    limits = replace(settings.nuts, draws=min(settings.nuts.draws, akima.max_draws), **targets)
    return nuts.sample(mode, bins, replace(settings, nuts=limits), judged)


def judged_frequencies(fmin: float, fmax: float) -> np.ndarray:
    """Where the spectra must converge [Hz]."""
    return np.geomspace(fmin, fmax, JUDGED_FREQUENCIES)


def judged_spectra(spectral: AkimaModel, theta: np.ndarray, f: np.ndarray) -> np.ndarray:
    """(chain, draw, quantity, frequency): the PSDs, the coherencies and ln det of their matrix."""
    draws, parts = theta.reshape(-1, theta.shape[-1]), []
    i, j = np.triu_indices(spectral.channels, 1)
    for first in range(0, len(draws), AT_ONCE):
        spectra = spectral.evaluate(draws[first : first + AT_ONCE], f).joined()
        rho = coherency(spectra)
        _, log_det = whitening(rho.reshape(-1, *rho.shape[2:]))
        log_det = np.nan_to_num(log_det, nan=-np.inf).reshape(len(rho), -1)
        parts.append(np.dstack([psds(spectra), rho[..., i, j].real, rho[..., i, j].imag, log_det]))
    return np.concatenate(parts).mT.reshape(*theta.shape[:2], -1, len(f))


def _gaussian_draws(mode: Mode, bins: Bins, settings: FitSettings, stiff: int = 0) -> Chains:
    """Draws given the ghost knots and the lowest `stiff` knots, which stay at the mode."""
    spectral = akima_of(mode.model)
    ghosts, knots = settings.akima.ghosts, np.concatenate(spectral.knot_indices())
    held = np.hstack([knots[:, : max(ghosts, stiff)], knots[:, -ghosts:]])
    free = np.setdiff1d(np.arange(len(mode.theta)), held)
    root = np.zeros((len(mode.theta), len(free)))
    root[free] = np.linalg.inv(np.linalg.cholesky(mode.precision[np.ix_(free, free)])).T
    chains = laplace.gaussian_draws(mode, root, settings.seed, LAPLACE_DRAWS)
    log_likelihood = one_by_one(Likelihood(spectral, bins))
    return replace(chains, theta=pulled_in(mode, chains.pooled - mode.theta, log_likelihood)[None])
