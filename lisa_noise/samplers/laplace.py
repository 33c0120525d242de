"""Draws from the Gaussian at the mode."""

import numpy as np

from lisa_noise.bins import Bins
from lisa_noise.mode import Mode
from lisa_noise.records import Diagnostics
from lisa_noise.samplers.chains import Chains
from lisa_noise.settings import FitSettings

DRAWS = 1000


def sample(mode: Mode, bins: Bins, settings: FitSettings) -> Chains:
    """The draws come in mirrored pairs, so their mean is the mode. Their ln L is not computed, and is NaN."""
    unit = np.random.default_rng(settings.seed).standard_normal((DRAWS // 2, len(mode.theta)))
    offsets = unit @ mode.root().T
    theta = mode.theta + np.stack([offsets, -offsets], axis=1).reshape(1, DRAWS, -1)
    message = "" if mode.converged else f"The optimiser stopped short of the mode after {mode.iterations} steps."
    return Chains(theta, np.full((1, DRAWS), np.nan), Diagnostics(np.nan, np.nan, mode.converged, 0, message))
