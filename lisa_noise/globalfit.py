"""What a global fit needs from a noise estimate, on the caller's own frequencies.

`estimate` is anything with `spectrum(f)`, or the matrices (frequency, p, p) themselves. Fourier data `d` are
(channel, frequency), scaled as in `Periodogram`.
"""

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
    """L^-1 d, (channel, frequency): independent complex normals with E|z|^2 = 1 if the estimate is right."""
    root = _evaluate(estimate, f)[0]
    return np.einsum("fij,jf->if", root, _checked(d, root))


def inverse_covariance(estimate: Estimate | np.ndarray, f: ArrayLike) -> np.ndarray:
    """S^-1, (frequency, p, p)."""
    root = _evaluate(estimate, f)[0]
    return np.einsum("fki,fkj->fij", root.conj(), root)


def log_determinant(estimate: Estimate | np.ndarray, f: ArrayLike) -> np.ndarray:
    """ln det S, (frequency,). The determinant itself can underflow."""
    return _evaluate(estimate, f)[1]


def log_likelihood(estimate: Estimate | np.ndarray, f: ArrayLike, d: ArrayLike) -> float:
    """Whittle's -sum(d^H S^-1 d + ln det(pi S)). For tapered data, divide it by the periodogram's `inflation`."""
    root, log_det = _evaluate(estimate, f)
    return matrices.log_density(root, log_det, _checked(d, root))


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
