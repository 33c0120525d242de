"""Small complex matrices at many frequencies, in real arithmetic with frequency as the last axis.

XLA vectorises this layout and not complex numbers or batched LAPACK calls. Everything here works on numpy and JAX
arrays alike.
"""

from typing import Any, NamedTuple

import numpy as np

type Array = Any  # numpy or JAX


class Split(NamedTuple):
    """A complex array as two real ones; spectral matrices have the shape (p, p, frequency)."""

    re: Array
    im: Array

    @classmethod
    def of(cls, matrices: Array) -> "Split":
        """From complex (frequency, p, p)."""
        moved = matrices.transpose(1, 2, 0)
        return cls(moved.real, moved.imag)

    def joined(self) -> np.ndarray:
        """To complex (..., frequency, p, p)."""
        return np.moveaxis(np.asarray(self.re) + 1j * np.asarray(self.im), -1, -3)

    def at(self, *index: Any) -> "Split":
        return Split(self.re[index], self.im[index])

    def plus(self, other: "Split") -> "Split":
        return Split(self.re + other.re, self.im + other.im)

    def minus(self, other: "Split") -> "Split":
        return Split(self.re - other.re, self.im - other.im)

    def scaled(self, factor: Array) -> "Split":
        return Split(self.re * factor, self.im * factor)

    def times(self, other: "Split") -> "Split":
        """Element by element."""
        return Split(self.re * other.re - self.im * other.im, self.re * other.im + self.im * other.re)

    def conj(self) -> "Split":
        return Split(self.re, -self.im)

    def adjoint(self) -> "Split":
        return Split(self.re.swapaxes(0, 1), -self.im.swapaxes(0, 1))

    def dot(self, other: "Split") -> "Split":
        """The matrix product at each frequency."""
        total = self.at(slice(None), 0, None).times(other.at(None, 0))
        for k in range(1, len(other.re)):
            total = total.plus(self.at(slice(None), k, None).times(other.at(None, k)))
        return total

    def around(self, middle: "Split") -> "Split":
        """A B A^H, with A this matrix and B `middle`."""
        return self.dot(middle).dot(self.adjoint())


def whitener(spectrum: Split) -> tuple[Split, Array]:
    """The lower triangular W with W S W^H = I, and ln det S. Both are NaN where S is not positive definite."""
    xp = spectrum.re.__array_namespace__()
    size = len(spectrum.re)
    unit = xp.broadcast_to(xp.eye(size)[..., None], spectrum.re.shape)
    # Gaussian elimination on [S | I], one list entry per row.
    both = Split(xp.concat([spectrum.re, unit], axis=1), xp.concat([spectrum.im, 0 * unit], axis=1))
    rows = [both.at(i) for i in range(size)]
    log_det = 0.0
    for k in range(size):
        pivot = rows[k].re[k]
        log_det = log_det + xp.log(pivot)
        for i in range(k + 1, size):
            rows[i] = rows[i].minus(rows[k].times(rows[i].at(k).scaled(1 / pivot)))
        rows[k] = rows[k].at(slice(size, None)).scaled(1 / xp.sqrt(pivot))
    return Split(xp.stack([row.re for row in rows]), xp.stack([row.im for row in rows])), log_det


def cholesky(spectrum: Split) -> Split:
    """The lower triangular L with L L^H = S."""
    return spectrum.dot(whitener(spectrum)[0].adjoint())
