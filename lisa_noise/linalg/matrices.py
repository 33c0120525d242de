"""Spectral matrices as users see them: complex arrays (..., p, p).

`algebra` does the work, in the layout that is fast. An indefinite matrix gives NaN, where LAPACK
would raise without saying which one it was.
"""

import numpy as np

from lisa_noise.errors import InputError
from lisa_noise.linalg import algebra

PIECE = 4096  # matrices factorised at once, in the processor's cache


def split(matrices: np.ndarray) -> algebra.RealImag:
    """In the library's layout, with the leading axes as one."""
    flat = algebra.RealImag.of(matrices.reshape(-1, *matrices.shape[-2:]))
    return algebra.RealImag(*(np.ascontiguousarray(part, float) for part in flat))


def cholesky(matrices: np.ndarray) -> np.ndarray:
    """Lower factors (..., p, p), which hold NaN where a matrix is not positive definite."""
    with np.errstate(all="ignore"):
        return algebra.lower_factor(split(matrices)).joined().reshape(matrices.shape)


def whitening(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """L^-1 for S = L L^H, (frequency, p, p), and ln det S."""
    count, size = matrices.shape[:2]
    root, log_det = np.empty((size, size, count), dtype=complex), np.empty(count)
    for start in range(0, count, PIECE):
        part = slice(start, start + PIECE)
        with np.errstate(all="ignore"):
            white, log_det[part] = algebra.inverse_factor(split(matrices[part]))
        root.real[..., part], root.imag[..., part] = white
    return root.transpose(2, 0, 1), log_det


def require_definite(log_det: np.ndarray, f: np.ndarray | None = None) -> None:
    """Refuse matrices whose ln det is not finite. `f` [Hz] only serves the message."""
    bad = ~np.isfinite(log_det)
    if bad.any():
        where = "" if f is None else f", between {np.min(f[bad]):.4g} and {np.max(f[bad]):.4g} Hz"
        raise InputError(
            f"The spectral matrix is not positive definite at {bad.sum():,} of {len(bad):,} "
            f"frequencies{where}, so it is no covariance there. Use a band without them, or fit "
            "the matrix model with the full likelihood."
        )


def whitener(matrices: np.ndarray, f: np.ndarray | None = None) -> np.ndarray:
    """L^-1, (frequency, p, p), of matrices that must be positive definite."""
    root, log_det = whitening(matrices)
    require_definite(log_det, f)
    return root


def definite(matrices: np.ndarray) -> np.ndarray:
    """(...) bool: which of `matrices` are finite and positive definite."""
    _, log_det = whitening(matrices.reshape(-1, *matrices.shape[-2:]))
    return np.isfinite(log_det).reshape(matrices.shape[:-2])


def log_density(root: np.ndarray, log_det: np.ndarray, d: np.ndarray) -> float:
    """Whittle's ln L of the Fourier bins `d` (channel, frequency), from the `whitening` of S."""
    white = np.einsum("fij,jf->if", root, d)
    return float(-np.sum(np.abs(white) ** 2) - np.sum(log_det) - white.size * np.log(np.pi))


def interpolated(f: np.ndarray, grid: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    """`matrices` (grid, p, p) at `f`: linear, which keeps them definite, and flat past the ends."""
    position = np.interp(f, grid, np.arange(len(grid)))
    left = np.minimum(position.astype(int), len(grid) - 2)
    share = (position - left)[:, None, None]
    return matrices[left] * (1 - share) + matrices[left + 1] * share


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
