"""Fitting the Akima model: block by block as the paper does, or all at once."""

import logging
from dataclasses import replace
from itertools import combinations

import numpy as np

from lisa_noise.akima import gaussian
from lisa_noise.akima.blocks import (
    Block,
    coherency_block,
    full_block,
    joined,
    locate_nulls,
    place_knots,
    psd_block,
)
from lisa_noise.akima.climb import climb, climb_full, climb_psd, height, stiff_knots
from lisa_noise.akima.model import AkimaModel
from lisa_noise.inference import samplers
from lisa_noise.inference.mode import Mode
from lisa_noise.inference.samplers.chains import Chains, thinned
from lisa_noise.linalg.runtime import in_threads
from lisa_noise.periodogram import Periodogram
from lisa_noise.records import Diagnostics
from lisa_noise.settings import FitSettings

log = logging.getLogger(__name__)


def infer(data: Periodogram, settings: FitSettings) -> tuple[AkimaModel, Chains]:
    """The whole matrix's shape, and draws of all its parameters."""
    akima, size = settings.akima, len(data.channels)
    knots, nulls = place_knots((settings.fmin, settings.fmax), akima), locate_nulls(data, akima)
    psds = [psd_block(data.select([i]), knots, nulls.of(i), akima) for i in range(size)]
    log.info(
        "Akima model: the PSDs of %s, with %d nulls each",
        ", ".join(data.channels),
        len(nulls.order),
    )
    modes = in_threads(climb_psd, psds)

    def coherencies(best: list[np.ndarray]) -> list[Block]:
        fixed = np.array(
            [
                block.shape.evaluate(at, data.f).re[0, 0]
                for block, at in zip(psds, best, strict=True)
            ]
        )
        pairs = map(list, combinations(range(size), 2))
        return [coherency_block(data.select(pair), fixed[pair], knots, akima) for pair in pairs]

    pairs = coherencies([mode.theta for mode in modes])
    shape = joined(psds + pairs, size)
    if settings.likelihood == "full" and pairs:
        start = np.concatenate(
            [mode.theta for mode in modes] + [pair.model.start for pair in pairs]
        )
        return shape, _full(full_block(data, shape, start, nulls, akima), settings)
    if settings.sampler == "eryn":
        from lisa_noise.inference.samplers import eryn

        cost = sum(
            eryn.expected_seconds(block.model, block.bins, settings.eryn.schedule)
            for block in psds + pairs
        )
        eryn.announce(cost, settings)
    chains = _sample_blocks(psds, modes, settings, 0)
    pairs = coherencies([_best(mode, drawn) for mode, drawn in zip(modes, chains, strict=True)])
    log.info("Akima model: the coherencies, with the PSDs fixed")
    chains += _sample_blocks(
        pairs, in_threads(lambda pair: climb(pair, pair.model.start), pairs), settings, size
    )
    return shape, _side_by_side(chains, [block.name for block in psds + pairs])


def _full(block: Block, settings: FitSettings) -> Chains:
    log.info("Akima model: all %d parameters at once", len(block.model.start))
    mode = climb_full(block)
    if settings.sampler == "eryn":
        return samplers.sample(mode, block.bins, settings)
    if settings.sampler == "nuts":
        from lisa_noise.akima import stiff

        return stiff.sample(block, mode, settings)
    if count := stiff_knots(block):
        top = np.exp(block.shape.knots[count - 1])
        log.info(
            "No Gaussian fits this posterior below %.2g Hz: the laplace draws have no spread there",
            top,
        )
    return gaussian.sample(block, mode, settings, count)


def _sample_blocks(
    blocks: list[Block], modes: list[Mode], settings: FitSettings, first: int
) -> list[Chains]:
    """In parallel, and each with a seed of its own, numbered from `first`."""
    seeds = np.random.SeedSequence(settings.seed).generate_state(first + len(blocks))[first:]
    jobs = list(
        zip(blocks, modes, [replace(settings, seed=int(seed)) for seed in seeds], strict=True)
    )
    if settings.sampler == "laplace":
        chains = [gaussian.sample(*job) for job in jobs]
    elif settings.sampler == "nuts":  # its chains already fill the cores
        chains = [samplers.sample(mode, block.bins, own) for block, mode, own in jobs]
    else:
        from lisa_noise.inference.samplers import eryn

        chains = eryn.run_in_processes([(mode, block.bins, own) for block, mode, own in jobs])
    for block, drawn in zip(blocks, chains, strict=True):
        if settings.sampler != "laplace":
            log.info(
                "Block %s: R-hat %.3f, ESS %.0f",
                block.name,
                drawn.diagnostics.max_rhat,
                drawn.diagnostics.min_ess,
            )
    return chains


def _best(mode: Mode, chains: Chains) -> np.ndarray:
    """The mode, unless the sampler has found a better point."""
    heights = chains.log_likelihood.ravel() - np.sum(chains.pooled**2, axis=1) / 2
    return chains.pooled[heights.argmax()] if heights.max() > height(mode) else mode.theta


def _side_by_side(blocks: list[Chains], names: list[str]) -> Chains:
    """The blocks' draws as those of one model, whose ln L is the blocked one at the fixed PSDs, up to a constant."""
    count = min(block.theta.shape[1] for block in blocks)
    found = [block.diagnostics for block in blocks]
    diagnostics = Diagnostics(
        float(np.max([each.max_rhat for each in found])),
        float(np.min([each.min_ess for each in found])),
        all(each.converged for each in found),
        sum(each.divergences for each in found),
        " ".join(
            f"Block {name}: {each.message}"
            for name, each in zip(names, found, strict=True)
            if each.message
        ),
    )
    return Chains(
        np.concatenate([thinned(block.theta, count, axis=1) for block in blocks], axis=-1),
        np.sum([thinned(block.log_likelihood, count, axis=1) for block in blocks], axis=0),
        diagnostics,
    )
