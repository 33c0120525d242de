"""What a global fit needs from a noise estimate, on the caller's own frequencies."""

from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from lisa_noise.errors import InputError
from lisa_noise.linalg import matrices


class Estimate(Protocol):
    """A fit, or anything else that knows a spectral matrix."""

    def spectrum(self, f: np.ndarray, /) -> np.ndarray:
        """One-sided S, (len(f), p, p)."""


def whiten(estimate: Estimate | np.ndarray, f: ArrayLike, d: ArrayLike) -> np.ndarray:
    """Return L^-1 d, where S = L L^H.

    Parameters
    ----------
    estimate : Fit or ndarray
        Anything with `spectrum(f)`, or the one-sided matrices themselves, (frequency, p, p).
    f : array_like, shape (frequency,)
        Frequencies [Hz].
    d : array_like, shape (channel, frequency)
        Fourier data [unit / sqrt(Hz)], scaled as in `Periodogram`.

    Returns
    -------
    ndarray, shape (channel, frequency)
        Independent complex normal numbers with E|z|^2 = 1, if the estimate is right.
    """
    root = _evaluate(estimate, f)[0]
    return np.einsum("fij,jf->if", root, _checked(d, root))


def inverse_covariance(estimate: Estimate | np.ndarray, f: ArrayLike) -> np.ndarray:
    """Return the inverse of the spectral matrix.

    Parameters
    ----------
    estimate : Fit or ndarray
        Anything with `spectrum(f)`, or the one-sided matrices themselves, (frequency, p, p).
    f : array_like, shape (frequency,)
        Frequencies [Hz].

    Returns
    -------
    ndarray, shape (frequency, p, p)
        S^-1 [Hz / unit^2].
    """
    root = _evaluate(estimate, f)[0]
    return np.einsum("fki,fkj->fij", root.conj(), root)


def log_determinant(estimate: Estimate | np.ndarray, f: ArrayLike) -> np.ndarray:
    """Return ln det S. The determinant itself can underflow.

    Parameters
    ----------
    estimate : Fit or ndarray
        Anything with `spectrum(f)`, or the one-sided matrices themselves, (frequency, p, p).
    f : array_like, shape (frequency,)
        Frequencies [Hz].

    Returns
    -------
    ndarray, shape (frequency,)
    """
    return _evaluate(estimate, f)[1]


def log_likelihood(estimate: Estimate | np.ndarray, f: ArrayLike, d: ArrayLike) -> float:
    """Return Whittle's log-likelihood, -sum(d^H S^-1 d + ln det(pi S)).

    Parameters
    ----------
    estimate : Fit or ndarray
        Anything with `spectrum(f)`, or the one-sided matrices themselves, (frequency, p, p).
    f : array_like, shape (frequency,)
        Frequencies [Hz].
    d : array_like, shape (channel, frequency)
        Fourier data [unit / sqrt(Hz)], scaled as in `Periodogram`.

    Returns
    -------
    float
        For tapered data, divide it by the periodogram's `inflation`.
    """
    root, log_det = _evaluate(estimate, f)
    return matrices.log_density(root, log_det, _checked(d, root))


def snr(estimate: Estimate | np.ndarray, f: ArrayLike, d: ArrayLike) -> float:
    """Return the optimal signal-to-noise ratio of a signal, sqrt(2 sum(d^H S^-1 d)).

    Parameters
    ----------
    estimate : Fit or ndarray
        Anything with `spectrum(f)`, or the one-sided matrices themselves, (frequency, p, p).
    f : array_like, shape (frequency,)
        Frequencies [Hz].
    d : array_like, shape (channel, frequency)
        The signal on the Fourier bins `f` of the record [unit / sqrt(Hz)],
        scaled as in `Periodogram`.

    Returns
    -------
    float
    """
    return float(np.sqrt(2) * np.linalg.norm(whiten(estimate, f, d)))


def _evaluate(estimate: Estimate | np.ndarray, f: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    f = np.atleast_1d(np.asarray(f, dtype=float))
    spectrum = estimate if isinstance(estimate, np.ndarray) else np.asarray(estimate.spectrum(f))
    if spectrum.shape != (len(f), spectrum.shape[-1], spectrum.shape[-1]):
        raise InputError(
            f"The spectrum has shape {spectrum.shape}, but ({len(f)}, p, p) is needed."
        )
    root, log_det = matrices.whitening(spectrum)
    matrices.require_definite(log_det, f)
    return root, log_det


def _checked(d: ArrayLike, root: np.ndarray) -> np.ndarray:
    d, shape = np.atleast_2d(d), (root.shape[1], len(root))
    if d.shape != shape:
        raise InputError(f"d has shape {d.shape}, but (channel, frequency) = {shape} is needed.")
    return d
