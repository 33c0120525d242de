"""Small Hermitian matrices at many frequencies. An indefinite one gives NaN there, where LAPACK would raise."""

import numpy as np


def cholesky(matrices: np.ndarray) -> np.ndarray:
    """Lower factors (..., p, p) of `matrices` (..., p, p); rows are NaN from where one is not positive definite."""
    lower = np.zeros(matrices.shape[-2:] + matrices.shape[:-2], dtype=complex)  # frequency last is faster
    with np.errstate(invalid="ignore"):
        for i in range(len(lower)):
            for j in range(i + 1):
                rest = matrices[..., i, j] - sum(lower[i, k] * lower[j, k].conj() for k in range(j))
                if i == j:
                    lower[i, i] = np.sqrt(np.where(rest.real > 0, rest.real, np.nan))
                else:
                    lower[i, j] = rest * (1 / lower[j, j].real)
    return np.moveaxis(lower, (0, 1), (-2, -1))


def definite(matrices: np.ndarray) -> np.ndarray:
    """(...) bool: which of `matrices` (..., p, p) are finite and positive definite."""
    return np.isfinite(cholesky(matrices)[..., -1, -1])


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
