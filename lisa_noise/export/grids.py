"""Frequencies on which to export, and the check that every exported matrix passes."""

from typing import TYPE_CHECKING

import numpy as np

from lisa_noise.linalg.matrices import whitener
from lisa_noise.periodogram import bin_numbers

if TYPE_CHECKING:
    from lisa_noise.fitting import Fit


def fourier_bins(fit: "Fit") -> np.ndarray:
    """Those of the fitted data that lie in the band [Hz]."""
    duration = fit.stop - fit.start
    return np.array(bin_numbers(duration, fit.fmin, fit.fmax)) / duration


def valid_spectrum(fit: "Fit", f: np.ndarray) -> np.ndarray:
    """The spectrum, if it is positive definite. No reader checks that for itself."""
    spectrum = fit.spectrum(f)
    whitener(spectrum, f)
    return spectrum


def whitened_error(matrices: np.ndarray, exact: np.ndarray, f: np.ndarray) -> np.ndarray:
    """The size of each matrix's error relative to the `exact` one, in every direction at once.

    Half its square is the log-likelihood that the error costs one Fourier bin.
    """
    white = whitener(exact, f)
    return np.linalg.norm(white @ (matrices - exact) @ white.conj().mT, axis=(1, 2))
