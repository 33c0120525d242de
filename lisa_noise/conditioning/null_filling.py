"""Filling the gaps again, with the matrix model in place of the running mean around the nulls.

The bottom of a null that hardly drifts is a few bins wide, and its quietest combination of channels turns from bin to
bin. A running mean misses that, and the draws then put far too much power there, or too little.
"""

import logging

import numpy as np
import scipy.ndimage

from lisa_noise.conditioning.filling import COARSE, FINE, Filling
from lisa_noise.linalg.matrices import cholesky, whitener
from lisa_noise.models.spline.build import build
from lisa_noise.periodogram import periodogram
from lisa_noise.settings import FitSettings

REACH = 0.03  # of a null's frequency, on either side
ROUNDS = 3  # the first takes the conditional mean, which sheds an excess faster than draws do
DEEPEST = 0.1  # of the mean around it
AROUND = 29  # Fourier bins in that mean: about a week's gaps
STREAM = 1  # keeps these draws apart from those of the first filling

log = logging.getLogger(__name__)


def refill(filling: Filling, nulls: np.ndarray, seed: int) -> None:
    """Draw the holes of `filling` again, with the model's spectrum around the frequencies `nulls` [Hz]."""
    log.info("Refining the gaps around the nulls")
    fmin, fmax = filling.band
    tapered, f = filling.tapered, filling.f
    assert tapered.window is not None
    near = (np.abs(f[:, None] / nulls - 1) < REACH).any(axis=1) & (f >= fmin) & (f <= fmax)
    units = (
        np.mean(tapered.window**2) / (2 * tapered.dt) / (filling.scale * filling.scale.T)
    )  # to those of `filling`
    # Nulls outside the band have no model, and a fine spectrum would dig them too deep.
    root = np.where(f < (1 - REACH) * nulls.min(), filling.smoothed(FINE), filling.smoothed(COARSE))
    rng = np.random.default_rng([seed, STREAM])
    for turn in range(ROUNDS):
        # Afresh each time: knots that were added for the excess would keep it.
        solution = build(
            periodogram(filling.series(), fmin, fmax), FitSettings(fmin=fmin, fmax=fmax)
        )
        continuum = solution.mode.model.spectral.evaluate(solution.mode.theta, f[near])
        spectrum = solution.lines.added_to(continuum, f[near]).joined()
        root[..., near] = whitener(_lifted(spectrum * units)).transpose(1, 2, 0)
        filling.update(root, rng if turn else None)


def _lifted(spectrum: np.ndarray) -> np.ndarray:
    """`spectrum` (frequency, p, p), nowhere far below its own mean over `AROUND` Fourier bins.

    The filled samples can cancel about as many bins as there are gaps. A core that the model has too deep would then
    stay so, at a cost of thousands of nats.
    """
    mean = scipy.ndimage.convolve1d(spectrum, np.full(AROUND, 1 / AROUND), axis=0)
    white = whitener(mean)
    ratios, directions = np.linalg.eigh(white @ spectrum @ white.conj().mT)
    root = cholesky(mean) @ directions * np.sqrt(np.maximum(ratios, DEEPEST))[:, None]
    return root @ root.conj().mT
