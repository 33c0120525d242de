"""Spectral matrices as estimates give them, (..., p, p). An indefinite one gives NaN, where LAPACK would raise."""

import numpy as np

from lisa_noise import algebra


def split(matrices: np.ndarray) -> algebra.Split:
    """In the library's layout, with the leading axes as one."""
    flat = algebra.Split.of(matrices.reshape(-1, *matrices.shape[-2:]))
    return algebra.Split(*map(np.ascontiguousarray, flat))


def cholesky(matrices: np.ndarray) -> np.ndarray:
    """Lower factors (..., p, p), which hold NaN where a matrix is not positive definite."""
    with np.errstate(all="ignore"):
        return algebra.cholesky(split(matrices)).joined().reshape(matrices.shape)


def definite(matrices: np.ndarray) -> np.ndarray:
    """(...) bool: which of `matrices` are finite and positive definite."""
    with np.errstate(all="ignore"):
        return np.isfinite(algebra.whitening(algebra.entries(split(matrices)))[1]).reshape(matrices.shape[:-2])


def solve_lower(lower: np.ndarray, right: np.ndarray) -> np.ndarray:
    """lower^-1 right, for Cholesky factors (..., p, p) and `right` (..., p, m)."""
    columns = np.moveaxis(right, -1, 0)
    rows: list[np.ndarray] = []
    with np.errstate(invalid="ignore"):
        for i in range(lower.shape[-1]):
            rest = columns[..., i] - sum(lower[..., i, k] * rows[k] for k in range(i))
            rows.append(rest * (1 / lower[..., i, i].real))
    return np.moveaxis(np.array(rows), (0, 1), (-2, -1))


def psds(spectrum: np.ndarray) -> np.ndarray:
    """(..., p): the diagonal of `spectrum` (..., p, p)."""
    return np.diagonal(spectrum, axis1=-2, axis2=-1).real


def coherency(spectrum: np.ndarray) -> np.ndarray:
    """(..., p, p): S_ij / sqrt(S_ii S_jj)."""
    scale = psds(spectrum) ** -0.5
    return spectrum * scale[..., :, None] * scale[..., None, :]


def smallest_eigenvalue(spectrum: np.ndarray) -> np.ndarray:
    """(...): the power in the quietest combination of channels, which for LISA is T."""
    return np.linalg.eigvalsh(spectrum)[..., 0]
