"""Small complex matrices at many frequencies, in real arithmetic with frequency as the last axis.

XLA, JAX's compiler, vectorises arithmetic on one matrix entry at a time, but not complex numbers
or batched LAPACK calls. Everything here works on numpy and JAX arrays alike. `matrices` offers the
same operations on ordinary complex arrays.
"""

import sys
from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

type Array = Any  # numpy or JAX


class RealImag(NamedTuple):
    """A complex array as two real ones; spectral matrices have the shape (p, p, frequency)."""

    re: Array
    im: Array

    @classmethod
    def of(cls, matrices: Array) -> "RealImag":
        """From complex (frequency, p, p)."""
        moved = matrices.transpose(1, 2, 0)
        return cls(moved.real, moved.imag)

    def joined(self) -> np.ndarray:
        """To complex (..., frequency, p, p)."""
        return np.moveaxis(self.complex(), -1, -3)

    def complex(self) -> np.ndarray:
        """To one complex array of the same shape."""
        both = np.empty(np.shape(self.re), np.complex128)
        both.real, both.imag = self
        return both

    def at(self, *index: Any) -> "RealImag":
        """Both parts at `index`."""
        return RealImag(self.re[index], self.im[index])

    def plus(self, other: "RealImag") -> "RealImag":
        """The sum."""
        return RealImag(self.re + other.re, self.im + other.im)

    def minus(self, other: "RealImag") -> "RealImag":
        """The difference."""
        return RealImag(self.re - other.re, self.im - other.im)

    def scaled(self, factor: Array) -> "RealImag":
        """Times a real `factor`."""
        return RealImag(self.re * factor, self.im * factor)

    def times(self, other: "RealImag") -> "RealImag":
        """Element by element."""
        return RealImag(
            self.re * other.re - self.im * other.im, self.re * other.im + self.im * other.re
        )

    def conj(self) -> "RealImag":
        """The complex conjugate."""
        return RealImag(self.re, -self.im)

    def adjoint(self) -> "RealImag":
        """The conjugate transpose at each frequency."""
        return RealImag(self.re.swapaxes(0, 1), -self.im.swapaxes(0, 1))

    def dot(self, other: "RealImag") -> "RealImag":
        """The matrix product at each frequency."""
        return stacked(product(entries(self), entries(other)))

    def congruence(self, middle: "RealImag") -> "RealImag":
        """A B A^H, with A this matrix and B the Hermitian `middle`."""
        return stacked(sandwich(entries(self), entries(middle)))


type Entries = list[list[RealImag]]  # a matrix as rows of (frequency,) arrays


class _Zero:
    """A zero that is known in advance, and drops out of the arithmetic before any is done."""

    __array_ufunc__ = None  # so that numpy leaves these operations to us

    def __mul__(self, other: Array) -> "_Zero":
        return self

    def __add__(self, other: Array) -> Array:
        return other

    def __sub__(self, other: Array) -> Array:
        return -other

    def __neg__(self) -> "_Zero":
        return self

    __rmul__, __radd__, __rsub__ = __mul__, __add__, __add__


ZERO = _Zero()


def real(value: Array) -> RealImag:
    """`value` with an imaginary part that costs no arithmetic."""
    return RealImag(value, ZERO)


def materialise[T](values: T) -> T:
    """Have XLA store `values`. It would recompute them in each later loop, at 5 times the cost."""
    jax = sys.modules.get("jax")
    if jax is None:
        return values
    leaves, tree = jax.tree.flatten(values)
    traced = {k: leaf for k, leaf in enumerate(leaves) if isinstance(leaf, jax.core.Tracer)}
    stored = jax.lax.optimization_barrier(traced) if traced else {}
    return jax.tree.unflatten(tree, [stored.get(k, leaf) for k, leaf in enumerate(leaves)])


def unstacked(matrix: Array) -> list[list[Array]]:
    """The entries of an array (row, column, ...)."""
    rows, columns, *rest = matrix.shape
    flat = matrix.__array_namespace__().unstack(matrix.reshape(rows * columns, *rest))
    return [list(flat[row * columns : (row + 1) * columns]) for row in range(rows)]


def entries(matrix: RealImag) -> Entries:
    """The matrix as nested lists, so that each entry is computed in a loop of its own."""
    return [
        list(map(RealImag, re, im))
        for re, im in zip(unstacked(matrix.re), unstacked(matrix.im), strict=True)
    ]


def stacked(matrix: Entries) -> RealImag:
    """The inverse of `entries`. The first entry's real part must be a full array."""
    like = matrix[0][0].re
    xp = like.__array_namespace__()
    flat = [entry for row in matrix for entry in row]

    def stack(parts: list[Array]) -> Array:
        full = xp.broadcast_arrays(*(xp.zeros_like(like) if x is ZERO else x for x in parts))
        return xp.stack(full).reshape(len(matrix), len(matrix[0]), like.size)

    return RealImag(stack([entry.re for entry in flat]), stack([entry.im for entry in flat]))


def _inner(left: Iterable[RealImag], right: Iterable[RealImag]) -> RealImag:
    return reduce(RealImag.plus, map(RealImag.times, left, right))


def hermitian(size: int, lower: Callable[[int, int], RealImag]) -> Entries:
    """The Hermitian matrix whose entries on and below the diagonal are `lower(i, j)`."""
    half = [[lower(i, j) for j in range(i)] + [real(lower(i, i).re)] for i in range(size)]
    return [[half[i][j] if j <= i else half[j][i].conj() for j in range(size)] for i in range(size)]


def product(left: Entries, right: Entries) -> Entries:
    """A B."""
    return [[_inner(row, column) for column in zip(*right, strict=True)] for row in left]


def gram(left: Entries, right: Entries) -> Entries:
    """A B^H, where that is known to be Hermitian."""
    return hermitian(len(left), lambda i, j: _inner(left[i], map(RealImag.conj, right[j])))


def sandwich(outer: Entries, middle: Entries) -> Entries:
    """A B A^H for Hermitian B."""
    return gram(materialise(product(outer, middle)), outer)


def factorised(spectrum: Entries) -> tuple[Entries, list[Array]]:
    """The unit lower triangular T and the diagonal D of T S T^H = D, by Gaussian elimination."""
    size = len(spectrum)
    s = [[*row[:i], real(row[i].re)] for i, row in enumerate(spectrum)]
    t = [[real(1.0 if i == j else ZERO) for j in range(size)] for i in range(size)]
    for k in range(size):
        inverse = 1 / s[k][k].re
        ratios = materialise({i: s[i][k].scaled(inverse) for i in range(k + 1, size)})
        for i, ratio in ratios.items():
            t[i][:k] = [t[i][j].minus(ratio.times(t[k][j])) for j in range(k)]
            t[i][k] = ratio.scaled(-1.0)
            for j in range(k + 1, i + 1):
                s[i][j] = s[i][j].minus(ratio.times(s[j][k].conj()))
    return materialise((t, [s[k][k].re for k in range(size)]))


def inverse_factor_entries(spectrum: Entries) -> tuple[Entries, Array]:
    """`inverse_factor`, entry by entry."""
    t, pivots = factorised(spectrum)
    xp = pivots[0].__array_namespace__()
    scales = [1 / xp.sqrt(pivot) for pivot in pivots]
    rows = [[entry.scaled(scale) for entry in row] for row, scale in zip(t, scales, strict=True)]
    return rows, sum(map(xp.log, pivots))


def inverse_factor(spectrum: RealImag) -> tuple[RealImag, Array]:
    """The lower triangular W with W S W^H = I, and ln det S.

    Both hold NaN where S is not positive definite.
    """
    white, log_det = inverse_factor_entries(entries(spectrum))
    return stacked(white), log_det


def definite_or_diagonal(spectrum: RealImag) -> RealImag:
    """`spectrum`, without its cross-spectra at the frequencies where it is indefinite."""
    with np.errstate(all="ignore"):
        definite = np.min(factorised(entries(spectrum))[1], axis=0) > 0
    return spectrum.scaled(definite | np.eye(len(spectrum.re), dtype=bool)[..., None])


def whitened(spectrum: RealImag, other: RealImag) -> RealImag:
    """The Hermitian `other` in the frame where `spectrum` is the identity."""
    white, _ = inverse_factor_entries(entries(spectrum))
    return stacked(sandwich(white, entries(other)))


def lower_factor(spectrum: RealImag) -> RealImag:
    """Cholesky's lower triangular L with L L^H = S, computed as S W^H."""
    s = entries(spectrum)
    white, _ = inverse_factor_entries(s)

    def entry(i: int, j: int) -> RealImag:
        return _inner(s[i], map(RealImag.conj, white[j])) if j <= i else real(ZERO)

    return stacked([[entry(i, j) for j in range(len(s))] for i in range(len(s))])
