"""The blocks of the paper's fit: each PSD alone, and each coherency with the PSDs fixed."""

from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from lisa_noise.akima.model import CoherencyModel, akima_of
from lisa_noise.bins import Bins, edges_of_density, rebin
from lisa_noise.models.interface import Model

# A coherency has no nulls, so this share of the model's bins resolves it. They widen as a power
# of f, as the model's own do at low frequency.
COHERENCY_BINS, COHERENCY_BIN_POWER = 0.25, 0.8


class Block(NamedTuple):
    """What one optimiser or sampler works on."""

    name: str
    model: Model
    bins: Bins


def psd_blocks(model: Model, bins: Bins) -> list[Block]:
    """One block for each channel of an Akima `model` and its `bins`."""
    whole, blocks = akima_of(model), []
    for channel in range(whole.channels):
        own = slice(channel * whole.psd_size, (channel + 1) * whole.psd_size)
        spectral = replace(whole, channels=1, low=whole.low[own], high=whole.high[own])
        alone = Model(spectral, spectral.prior(), model.start[own], model.edges)
        blocks.append(Block(f"PSD {channel}", alone, bins.of_channels([channel])))
    return blocks


def coherency_blocks(model: Model, bins: Bins, psds: np.ndarray) -> list[Block]:
    """One block for each pair of channels, whose PSDs are fixed at `psds` (channel, bin)."""
    whole, scale = akima_of(model), psds**-0.5
    last = slice(-2 * len(whole.knots), None)  # all pairs have the same prior
    bounds = whole.low[last], whole.high[last]
    spectral = CoherencyModel(2, whole.knots, whole.orders[:0], *bounds, whole.ghosts)
    widths = np.diff(model.edges)
    count = round(COHERENCY_BINS * len(widths))
    f = model.edges[:-1] + widths / 2
    edges = edges_of_density(f, widths, count, widths * f**-COHERENCY_BIN_POWER)
    divided = rebin(bins.transformed(lambda matrix: matrix.scaled(scale[:, None] * scale)), edges)
    incoherent = spectral.sampled(np.zeros_like(spectral.low))
    alone = replace(model, spectral=spectral, prior=spectral.prior(), start=incoherent, edges=edges)
    return [
        Block(f"coherency {i}-{j}", alone, divided.of_channels([i, j]))
        for i, j in combinations(range(whole.channels), 2)
    ]
