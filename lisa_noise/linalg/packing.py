"""Hermitian matrices as real ones: the symmetric real part plus the antisymmetric imaginary one."""

import numpy as np

from lisa_noise.linalg.algebra import Array, RealImag


def packed(matrices: Array) -> Array:
    """Pack complex Hermitian `matrices`, whichever two of their axes are rows and columns."""
    return matrices.real + matrices.imag


def unpacked(matrices: Array) -> RealImag:
    """Return the Hermitian matrices that the packed ones, (..., p, p, frequency), stand for."""
    transposed = matrices.swapaxes(-2, -3)
    return RealImag((matrices + transposed) / 2, (matrices - transposed) / 2)


def packed_congruence(left: np.ndarray, right: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    """Return the Hermitian part of A H B^H, packed, for many H at each frequency.

    Parameters
    ----------
    left, right : ndarray, shape (frequency, p, p)
        A and B, which are complex.
    matrices : ndarray, shape (matrix, p, p, frequency)
        Each H, packed.
    """
    count, p, _, size = matrices.shape
    pairs = left[:, :, None, :, None] * right.conj()[:, None, :, None, :]
    if right is not left:
        pairs = (pairs + pairs.conj().transpose(0, 2, 1, 4, 3)) / 2
    linear_map = (pairs.real + pairs.imag.swapaxes(3, 4)).reshape(size, p * p, p * p)
    columns = np.ascontiguousarray(matrices.reshape(count, p * p, size).T)
    return np.ascontiguousarray((linear_map @ columns).T).reshape(matrices.shape)
