"""Fitting the Akima model: block by block as the paper does, or all at once."""

import logging
from itertools import combinations

import numpy as np

from lisa_noise.akima.blocks import (
    Block,
    Nulls,
    coherency_block,
    full_block,
    joined,
    locate_nulls,
    place_knots,
    psd_block,
)
from lisa_noise.akima.model import AkimaModel
from lisa_noise.akima.modes import full_mode, log_posterior, psd_mode
from lisa_noise.akima.sampling import sample_blocks, sample_full
from lisa_noise.inference.mode import Mode, find_mode
from lisa_noise.inference.samplers.chains import Chains, thinned
from lisa_noise.linalg.runtime import in_threads
from lisa_noise.models.interface import Model
from lisa_noise.periodogram import Periodogram
from lisa_noise.records import Diagnostics
from lisa_noise.settings import FitSettings

log = logging.getLogger(__name__)


def infer(
    data: Periodogram, settings: FitSettings, earlier: Model | None = None
) -> tuple[AkimaModel, Chains]:
    """The model of the whole matrix, and draws of all its parameters.

    An `earlier` Akima model of like data lends its nulls, so that they are not searched for again.
    """
    akima, size = settings.akima, len(data.channels)
    knots = place_knots((settings.fmin, settings.fmax), akima)
    nulls = locate_nulls(data, akima) if earlier is None else Nulls.of_model(earlier)
    psds = [psd_block(data.select([i]), knots, nulls.of(i), akima) for i in range(size)]
    names = ", ".join(data.channels)
    log.info("Akima model: the PSDs of %s, with %d nulls each", names, len(nulls.order))
    modes = in_threads(psd_mode, psds)

    def coherencies(best: list[np.ndarray]) -> list[Block]:
        spectra = [block.shape.evaluate(at, data.f) for block, at in zip(psds, best, strict=True)]
        fixed = np.array([spectrum.re[0, 0] for spectrum in spectra])
        pairs = map(list, combinations(range(size), 2))
        return [coherency_block(data.select(pair), fixed[pair], knots, akima) for pair in pairs]

    pairs = coherencies([mode.theta for mode in modes])
    shape = joined(psds + pairs, size)
    if settings.likelihood == "full" and pairs:
        start = np.hstack([mode.theta for mode in modes] + [pair.model.start for pair in pairs])
        log.info("Akima model: all %d parameters at once", len(start))
        block = full_block(data, shape, start, nulls, akima)
        return shape, sample_full(block, full_mode(block), settings)
    if settings.sampler == "eryn":
        from lisa_noise.inference.samplers import eryn

        eryn.announce([(block.model, block.bins) for block in psds + pairs], settings)
    chains = sample_blocks(psds, modes, settings, 0)
    pairs = coherencies(list(map(_best, modes, chains)))
    log.info("Akima model: the coherencies, with the PSDs fixed")
    modes = in_threads(lambda pair: find_mode(pair.model, pair.bins), pairs)
    chains += sample_blocks(pairs, modes, settings, size)
    return shape, _side_by_side(chains, [block.name for block in psds + pairs])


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
