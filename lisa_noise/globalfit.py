"""What a global fit needs from a noise estimate, on the caller's own frequencies.

`estimate` is anything with `spectrum(f)`, or the matrices (frequency, p, p) themselves. Fourier data `d` are
(channel, frequency), scaled as in `Periodogram`.
"""

from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from lisa_noise import algebra
from lisa_noise.errors import InputError

PIECE = 4096  # matrices factorised at once, in the processor's cache


class Estimate(Protocol):
    """A fit, or anything else that knows a spectral matrix."""

    def spectrum(self, f: np.ndarray, /) -> np.ndarray:
        """One-sided S, (len(f), p, p)."""


def indefinite(spectrum: np.ndarray) -> np.ndarray:
    """(frequency,): True where a matrix of (frequency, p, p) is not positive definite, or not finite."""
    return ~np.isfinite(_factorise(spectrum)[1])


def whitener(spectrum: np.ndarray, f: np.ndarray | None = None) -> np.ndarray:
    """L^-1 for S = L L^H, (frequency, p, p). Refuses indefinite matrices; `f` only serves that message."""
    return _definite(spectrum, f)[0].transpose(2, 0, 1)


def whiten(estimate: Estimate | np.ndarray, f: ArrayLike, d: ArrayLike) -> np.ndarray:
    """L^-1 d, (channel, frequency): independent complex normals with E|z|^2 = 1 if the estimate is right."""
    return _apply(_evaluate(estimate, f)[0], d)


def inverse_covariance(estimate: Estimate | np.ndarray, f: ArrayLike) -> np.ndarray:
    """S^-1, (frequency, p, p)."""
    root = _evaluate(estimate, f)[0]
    return np.einsum("kif,kjf->ijf", root.conj(), root).transpose(2, 0, 1)


def log_determinant(estimate: Estimate | np.ndarray, f: ArrayLike) -> np.ndarray:
    """ln det S, (frequency,). The determinant itself can underflow."""
    return _evaluate(estimate, f)[1]


def log_likelihood(estimate: Estimate | np.ndarray, f: ArrayLike, d: ArrayLike) -> float:
    """Whittle's -sum(d^H S^-1 d + ln det(pi S)). For tapered data, divide it by the periodogram's `inflation`."""
    root, log_det = _evaluate(estimate, f)
    white = _apply(root, d)
    return float(-np.sum(np.abs(white) ** 2) - np.sum(log_det) - white.size * np.log(np.pi))


def _evaluate(estimate: Estimate | np.ndarray, f: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    f = np.atleast_1d(np.asarray(f, dtype=float))
    spectrum = estimate if isinstance(estimate, np.ndarray) else np.asarray(estimate.spectrum(f))
    if spectrum.shape != (len(f), spectrum.shape[-1], spectrum.shape[-1]):
        raise InputError(f"The spectrum has shape {spectrum.shape}, but ({len(f)}, p, p) is needed.")
    return _definite(spectrum, f)


def _apply(root: np.ndarray, d: ArrayLike) -> np.ndarray:
    d = np.atleast_2d(d)
    if d.shape != root.shape[1:]:
        raise InputError(f"d has shape {d.shape}, but (channel, frequency) = {root.shape[1:]} is needed.")
    return np.einsum("ijf,jf->if", root, d)


def _definite(spectrum: np.ndarray, f: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    root, log_det = _factorise(spectrum)
    bad = ~np.isfinite(log_det)
    if bad.any():
        where = "" if f is None else f", between {np.min(f[bad]):.4g} and {np.max(f[bad]):.4g} Hz"
        raise InputError(
            f"The spectral matrix is not positive definite at {bad.sum():,} of {len(bad):,} frequencies{where}, so it "
            "is no covariance there. Use a band without them, or fit the matrix model with the full likelihood."
        )
    return root, log_det


def _factorise(spectrum: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """L^-1, (p, p, frequency), and ln det S. LAPACK is slower on small matrices, and does not say which one failed."""
    count, size = spectrum.shape[:2]
    root, log_det = np.empty((size, size, count), dtype=complex), np.empty(count)
    for start in range(0, count, PIECE):
        part = slice(start, start + PIECE)
        parts = (np.ascontiguousarray(half, dtype=float) for half in algebra.Split.of(spectrum[part]))
        with np.errstate(all="ignore"):
            (root.real[..., part], root.imag[..., part]), log_det[part] = algebra.whitener(algebra.Split(*parts))
    return root, log_det
