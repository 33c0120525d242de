"""Filling the gaps again, with the matrix model in place of the running mean around the nulls.

The bottom of a null that hardly drifts is a few bins wide, and its quietest combination of channels turns from bin to
bin. A running mean misses that, and the draws then put up to a hundred times too much power there.
"""

import logging

import numpy as np

from lisa_noise.conditioning.filling import COARSE, FINE, Filling
from lisa_noise.matrices import whitener
from lisa_noise.matrix.build import build
from lisa_noise.periodogram import periodogram
from lisa_noise.settings import FitSettings

REACH = 0.03  # of a null's frequency, on either side
ROUNDS = 3  # all with draws: the conditional mean would cancel a null's core, and the model would then keep it too deep
STREAM = 1  # keeps these draws apart from those of the first filling

log = logging.getLogger(__name__)


def refill(filling: Filling, nulls: np.ndarray, seed: int) -> None:
    """Draw the holes of `filling` again, with the model's spectrum around the frequencies `nulls` [Hz]."""
    log.info("Refining the gaps around the nulls")
    fmin, fmax = filling.band
    tapered, f = filling.tapered, filling.f
    assert tapered.window is not None
    near = (np.abs(f[:, None] / nulls - 1) < REACH).any(axis=1) & (f >= fmin) & (f <= fmax)
    units = np.mean(tapered.window**2) / (2 * tapered.dt) / (filling.scale * filling.scale.T)  # to those of `filling`
    # Nulls outside the band have no model, and a fine spectrum would dig them too deep.
    root = np.where(f < (1 - REACH) * nulls.min(), filling.smoothed(FINE), filling.smoothed(COARSE))
    rng = np.random.default_rng([seed, STREAM])
    for _ in range(ROUNDS):
        # Afresh each time: knots that were added for the excess would keep it.
        solution = build(periodogram(filling.series(), fmin, fmax), FitSettings(fmin=fmin, fmax=fmax))
        spectrum = solution.lines.added_to(solution.mode.model.shape.evaluate(solution.mode.theta, f[near]), f[near])
        root[..., near] = whitener(spectrum.joined() * units).transpose(1, 2, 0)
        filling.update(root, rng)
