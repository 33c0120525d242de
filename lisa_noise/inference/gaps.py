"""The Fourier bins of a record with gaps, with the missing samples integrated out under a model.

`conditioning.filling` gives, in the frame where S = I, the residual r of each bin, the share K of
its power that is left, and the share J of its information. Take the power to be
I + J^(-1/2) (r r^H - K) J^(-1/2), and add the floor J^(-1/2) - I to both it and the model.
Whittle's likelihood then has the gradient r r^H - K of the exact one, and J times the information
of a whole bin. Where all is lost, it only limits S from above.
"""

from dataclasses import dataclass, replace

import numpy as np

from lisa_noise.bins import Bins, unbinned
from lisa_noise.conditioning import Conditioned
from lisa_noise.conditioning.filling import Remainder, Tapered, times
from lisa_noise.conditioning.precision import Precision
from lisa_noise.linalg import algebra
from lisa_noise.linalg.algebra import RealImag
from lisa_noise.linalg.matrices import whitener
from lisa_noise.periodogram import Periodogram, band_bins, inflation, one_sided_scale

SETTLED = 3.0  # nats by which a new spectrum may differ in the part of the data that is lost


@dataclass(frozen=True, eq=False)
class Gapless:
    """A record's Fourier bins, with its holes integrated out under one spectrum."""

    periodogram: Periodogram  # it expects that spectrum plus `excess`, if that is the true one
    lost: np.ndarray  # (frequency,): tr(I - K)
    log_determinant: np.ndarray  # (frequency,): of that spectrum
    floor: RealImag  # (p, p, frequency)
    excess: RealImag  # (p, p, frequency): zero unless most of a bin is lost
    precision: Precision  # of the holes
    steps: tuple[np.ndarray, ...]  # L^-1, J^(-1/2) and L, each (p, p, frequency)

    @property
    def bins(self) -> Bins:
        """One for each Fourier bin."""
        f, weight, power, _ = unbinned(self.periodogram)
        return Bins(f, weight, power.minus(self.excess), self.floor)

    def serves(self, spectrum: RealImag) -> bool:
        """Return whether integrating out under `spectrum` would give much the same."""
        change = algebra.inverse_factor(spectrum)[1] - self.log_determinant
        return bool(self.lost**2 @ change**2 / (2 * len(spectrum.re)) < SETTLED)

    def of_filled(self, data: Conditioned) -> "Gapless":
        """Return the same for new `data`, whose holes were filled under this `precision`."""
        d = data.transform[:, band_bins(data, *data.band)]
        for step in self.steps:
            d = times(step, d)
        return replace(self, periodogram=replace(self.periodogram, d=d, t0=data.t0))


def without_gaps(data: Conditioned, spectrum: RealImag) -> Gapless:
    """Integrate the holes of `data` out under `spectrum`, (p, p, frequency) in its band."""
    scale = one_sided_scale(data.window, data.dt)
    white, log_determinant = algebra.inverse_factor(spectrum)
    root, lower = scale * white.complex(), algebra.lower_factor(spectrum).complex()
    left = _remainder(data, root)
    d = times(lower, times(left.gain, left.residual))
    return Gapless(
        replace(data.periodogram, d=d, inflation=inflation(data.window)),
        np.sum(1 - left.kept, axis=0),
        log_determinant,
        RealImag(left.floor.real, left.floor.imag).scaled(scale**2),
        RealImag(left.excess.real, left.excess.imag).scaled(scale**2),
        left.precision,
        (root, left.gain, lower),
    )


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
        white = times(root, data.periodogram.d)
        return white, np.ones(white.shape)
    remainder = _remainder(data, root * one_sided_scale(data.window, data.dt))
    return remainder.white, remainder.kept


def _remainder(data: Conditioned, root: np.ndarray) -> Remainder:
    """Integrate out, if `root` (p, p, frequency) whitens the orthonormal transform in the band."""
    tapered = Tapered(data.values, data.window, data.holes, band_bins(data, *data.band))
    return tapered.remainder(data.transform.copy(), root)
