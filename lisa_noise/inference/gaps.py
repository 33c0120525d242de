"""The Fourier bins of a record with gaps, with the missing samples integrated out under a model.

`conditioning.filling` gives, in the frame where S = I, the residual r of each bin and the share K
of it that is left. A Whittle likelihood of the data K^(-1/2) r, with the floor K^(-1/2) - I added
to both its model and its power, then has the gradient r r^H - K of the exact likelihood, and K
times the information of a whole bin. Where all is lost, it only limits S from above.
"""

from dataclasses import dataclass, replace

import numpy as np

from lisa_noise.bins import Bins, unbinned
from lisa_noise.conditioning import Conditioned
from lisa_noise.conditioning.filling import Remainder, Tapered
from lisa_noise.linalg import algebra
from lisa_noise.linalg.algebra import RealImag
from lisa_noise.linalg.matrices import whitener
from lisa_noise.periodogram import Periodogram, band_bins, inflation

SETTLED = 3.0  # nats by which a new spectrum may differ in the part of the data that is lost


@dataclass(frozen=True, eq=False)
class Gapless:
    """A record's Fourier bins, with its holes integrated out under one spectrum."""

    periodogram: Periodogram  # its expectation is that spectrum, if that is the true one
    bins: Bins  # one for each Fourier bin
    lost: np.ndarray  # (frequency,): tr(I - K)
    log_determinant: np.ndarray  # (frequency,): of that spectrum

    def serves(self, spectrum: RealImag) -> bool:
        """Return whether integrating out under `spectrum` would give much the same."""
        change = algebra.inverse_factor(spectrum)[1] - self.log_determinant
        return bool(self.lost**2 @ change**2 / (2 * len(spectrum.re)) < SETTLED)


def without_gaps(data: Conditioned, spectrum: RealImag) -> Gapless:
    """Integrate the holes of `data` out under `spectrum`, (p, p, frequency) in its band."""
    root, log_determinant = algebra.inverse_factor(spectrum)
    white, kept, floor, shortfall = _remainder(data, root.re + 1j * root.im)
    lower = algebra.lower_factor(spectrum)
    d = np.einsum("ijf,jf->if", lower.re + 1j * lower.im, white)
    periodogram = replace(data.periodogram, d=d, inflation=inflation(data.window))
    f, weight, power, _ = unbinned(periodogram)
    power = power.plus(RealImag(shortfall.real, shortfall.imag))
    bins = Bins(f, weight, power, RealImag(floor.real, floor.imag))
    return Gapless(periodogram, bins, np.sum(1 - kept, axis=0), log_determinant)


def whitened_bins(data: Conditioned, spectrum: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Whiten a record by an estimate, without counting its holes in that estimate's favour.

    Parameters
    ----------
    data : Conditioned
        The record.
    spectrum : ndarray, shape (frequency, p, p)
        The estimate at `data.periodogram.f` [unit^2/Hz]. It must be positive definite.

    Returns
    -------
    white : ndarray, shape (p, frequency)
        Fourier bins that have unit covariance if the estimate is right.
    kept : ndarray, shape (p, frequency)
        The share of each that is data, from 0 to 1. A sum over bins should have these weights.
    """
    root = np.ascontiguousarray(whitener(spectrum, data.periodogram.f).transpose(1, 2, 0))
    if not len(data.holes):
        white = np.einsum("ijf,jf->if", root, data.periodogram.d)
        return white, np.ones(white.shape)
    remainder = _remainder(data, root)
    return remainder.white, remainder.kept


def _remainder(data: Conditioned, root: np.ndarray) -> Remainder:
    """Integrate out under the one-sided spectrum that `root` (p, p, frequency) whitens."""
    scale = np.sqrt(2 * data.dt / np.mean(data.window**2))  # to the periodogram's normalisation
    tapered = Tapered(data.values * scale, data.window, data.holes, band_bins(data, *data.band))
    return tapered.remainder(root)
