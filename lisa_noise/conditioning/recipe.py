"""What conditioning chose for a record. New residuals of that record can be treated the same."""

from dataclasses import dataclass

import numpy as np

from lisa_noise.conditioning.transients.cuts import Cut


@dataclass(frozen=True, eq=False)
class Recipe:
    """The choices that took a search to find. Samples are counted after any decimation."""

    dt: float  # [s]
    gaps: np.ndarray  # (sample,): True where the data came without a sample
    missing: np.ndarray  # (sample,): the gaps and the cuts
    cuts: tuple[Cut, ...]  # all so short that they have become holes
    snrs: tuple[float, ...]  # of what each cut held
    window: np.ndarray  # (sample,)
    is_own_window: bool  # the data came tapered with it
    holes: np.ndarray  # (hole,): sample numbers
    fill: np.ndarray  # (channel, hole): the guesses that they were given
    degree: int  # of the trend
    leaks: bool  # something loud was left below the band
