"""The Fourier bins of a record with gaps, with the missing samples integrated out."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from lisa_noise.bins import Bins, unbinned
from lisa_noise.conditioning import Conditioned
from lisa_noise.linalg.algebra import RealImag


def fourier_bins(data: Conditioned, spectrum: Callable[[np.ndarray], RealImag] | None) -> Bins:
    """One bin per Fourier bin of `data`, given the `spectrum` so far, or None before any fit."""
    filled = np.sum(data.window[data.holes] ** 2) / np.sum(data.window**2)
    inflation = data.periodogram.inflation / (1 - filled)
    return unbinned(replace(data.periodogram, inflation=inflation))
