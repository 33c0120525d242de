"""The paper's blocked likelihood: 2 x 2 blocks in place of the whole matrix.

It equals the full likelihood when at most one pair of channels is coherent, and stays
finite for an indefinite matrix.
"""

from itertools import combinations

import numpy as np

from lisa_noise.bins import Bins
from lisa_noise.inference.likelihood import whittle_terms
from lisa_noise.linalg.algebra import Array, RealImag


def block_terms(spectrum: RealImag, bins: Bins, channels: tuple[int, ...]) -> Array:
    """ln L of each bin, as if only `channels` had been recorded."""
    return whittle_terms(spectrum.at(*np.ix_(channels, channels)), bins.of_channels(channels))


def blocked_terms(spectrum: RealImag, bins: Bins) -> Array:
    """ln L of each bin: the sum over pairs, less the p - 2 extra counts of each channel."""
    size = len(spectrum.re)
    pairs = sum(block_terms(spectrum, bins, pair) for pair in combinations(range(size), 2))
    return pairs - (size - 2) * sum(
        block_terms(spectrum, bins, (channel,)) for channel in range(size)
    )
