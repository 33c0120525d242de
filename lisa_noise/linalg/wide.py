"""The costly steps of `algebra` for matrices of many channels, inside compiled code.

`algebra` writes out every product of two entries, which is fastest for three channels. For eight,
that program takes minutes to compile. Here each step works on whole matrices, (p, p, frequency).
"""

from functools import reduce

import jax
import jax.numpy as jnp
import numpy as np

from lisa_noise.linalg.algebra import Array, RealImag, materialise

MIN_CHANNELS = 5


def serves(matrix: Array) -> bool:
    """Whether `matrix` (p, ...) has many channels, and is part of a program that JAX compiles."""
    return len(matrix) >= MIN_CHANNELS and isinstance(matrix, jax.core.Tracer)


def product(left: RealImag, right: RealImag) -> RealImag:
    """A B."""
    terms = (_column_times_row(left, right, k) for k in range(len(right.re)))
    return materialise(reduce(RealImag.plus, terms))


def sandwich(outer: RealImag, middle: RealImag) -> RealImag:
    """A B A^H."""
    return product(product(outer, middle), materialise(outer.adjoint()))


@jax.custom_jvp
def unit_lower_inverse(below: RealImag) -> RealImag:
    """(I + N)^-1, where N is `below` and has entries only under its diagonal."""
    inverse = _identity_like(below)
    for k in range(len(below.re) - 1):  # forward substitution
        inverse = materialise(inverse.minus(_column_times_row(below, inverse, k)))
    return inverse


@unit_lower_inverse.defjvp
def _inverse_and_change(below: tuple[RealImag], change: tuple[RealImag]) -> tuple:
    """d(A^-1) = -A^-1 dA A^-1."""
    inverse = unit_lower_inverse(*below)
    return inverse, product(product(inverse, *change), inverse).scaled(-1.0)


def inverse_factor(spectrum: RealImag) -> tuple[RealImag, Array]:
    """The lower triangular W with W S W^H = I, and ln det S, by Gaussian elimination."""
    size, triangle, rest = len(spectrum.re), _identity_like(spectrum), spectrum
    for k in range(size - 1):
        ratios = rest.scaled((np.arange(size) > k)[:, None, None] / rest.re[k, k])
        triangle = materialise(triangle.minus(_column_times_row(ratios, triangle, k)))
        rest = materialise(rest.minus(_column_times_row(ratios, rest, k)))
    pivots = diagonal(rest.re)
    return materialise(triangle.scaled(1 / jnp.sqrt(pivots)[:, None])), jnp.log(pivots).sum(axis=0)


@jax.custom_jvp
def misfit(spectrum: RealImag, power: RealImag) -> Array:
    """ln det S + tr(S^-1 P), (frequency,). The `power` P is data, and has no derivative."""
    white, log_det = inverse_factor(spectrum)
    return log_det + _inner(product(white, power), white)


@misfit.defjvp
def _misfit_and_change(matrices: tuple[RealImag, RealImag], changes: tuple) -> tuple[Array, Array]:
    """The gradient by S is S^-1 (S - P) S^-1."""
    spectrum, power = matrices
    white, log_det = inverse_factor(spectrum)
    residual = sandwich(white, spectrum.minus(power))
    gradient = sandwich(materialise(white.adjoint()), residual)
    return log_det + (1 - diagonal(residual.re)).sum(axis=0), _inner(gradient, changes[0])


def diagonal(matrix: Array) -> Array:
    """(p, frequency), of a real `matrix`."""
    return (matrix * np.eye(len(matrix))[..., None]).sum(axis=0)


def _inner(one: RealImag, other: RealImag) -> Array:
    """Re tr(A B^H)."""
    return (one.re * other.re + one.im * other.im).sum(axis=(0, 1))


def _column_times_row(left: RealImag, right: RealImag, k: int) -> RealImag:
    """The outer product of column `k` of `left` and row `k` of `right`."""
    return left.at(slice(None), slice(k, k + 1)).times(right.at(slice(k, k + 1)))


def _identity_like(matrix: RealImag) -> RealImag:
    zeros = jnp.zeros_like(matrix.re)
    return RealImag(zeros + np.eye(len(zeros))[..., None], zeros)
