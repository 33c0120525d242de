"""The instrument model's spectrum in one time slice, as a JAX function."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lisa_noise.instrument.links import namespace
from lisa_noise.linalg.algebra import Array, RealImag, inverse_factor
from lisa_noise.linalg.runtime import jnp
from lisa_noise.models.instrument.arms import Nodes
from lisa_noise.models.instrument.terms import NOISES, curve_of, link_responses, weights_of

ARM_PARAMETERS = 6  # three lengths [s], then their rates [s/week]


class TermTable(NamedTuple):
    """What the formula needs of one term. Its parameters: a gain, the weights, and the curve's."""

    scale: Array
    responses: Array  # (response, p, p, frequency), packed
    basis: Array  # (function, frequency); the first function is 1
    slopes: Array | None  # (arm parameter, response, p, p, frequency): derivatives of `responses`


class Tables(NamedTuple):
    """What the formula needs of one stretch of time."""

    terms: list[TermTable]
    nodes: Nodes | None  # only while the arms may move far


class Part(NamedTuple):
    """One term before its curve is applied. Each array may have leading axes of draws."""

    matrix: Array  # (p, p, frequency), packed
    spline: Array  # (frequency,): of its curve
    change: Array | None  # of `matrix` with the arms, to first order


@dataclass(frozen=True)
class Budget:
    """The sum of terms of these `kinds`. The parameters of fitted arms come after theirs.

    Fitted arms move the test-mass and OMS noises only. Other terms are faint at the nulls, and
    follow when the fitted change is added to the table of arms.
    """

    kinds: tuple[str, ...]
    generation: str

    def __call__(self, theta: Array, tables: Tables) -> RealImag:
        """Return S, (p, p, frequency)."""
        return self.total(self.parts(theta, tables))

    def parts(self, theta: Array, tables: Tables) -> list[Part]:
        """Return each term apart."""
        sizes = [size for one in tables.terms for size in (1, len(one.responses), len(one.basis))]
        *pieces, arms = jnp.split(theta, np.cumsum(sizes))
        if tables.nodes is not None:
            nodes = tables.nodes.moved(arms)
            transfer = nodes.transfer(self.generation)
        parts = []
        for k, (kind, table) in enumerate(zip(self.kinds, tables.terms, strict=True)):
            gain, mix, coefficients = pieces[3 * k : 3 * k + 3]
            weights = table.scale * jnp.exp(gain) * weights_of(kind, mix, self.kinds)
            responses = table.responses
            if tables.nodes is not None and kind in NOISES:
                responses = link_responses(kind, nodes, transfer)
            change = None
            if table.slopes is not None:
                change = jnp.tensordot(jnp.outer(arms, weights), table.slopes, 2)
            matrix = jnp.tensordot(weights, responses, 1)
            parts.append(Part(matrix, coefficients @ table.basis, change))
        return parts

    def total(self, parts: Sequence[Part]) -> RealImag:
        """Return the sum of the `parts`, each times its curve."""
        terms = [
            (curve_of(kind, part.spline)[..., None, None, :], part)
            for kind, part in zip(self.kinds, parts, strict=True)
        ]
        spectrum = _unpacked(sum(curve * part.matrix for curve, part in terms))
        changes = [curve * part.change for curve, part in terms if part.change is not None]
        if not changes:
            return spectrum
        change = _unpacked(sum(changes))
        return spectrum.plus(change).plus(_completing_square(spectrum, change))


def _unpacked(packed: Array) -> RealImag:
    transposed = packed.swapaxes(-2, -3)
    return RealImag((packed + transposed) / 2, (packed - transposed) / 2)


def _completing_square(spectrum: RealImag, change: RealImag) -> RealImag:
    """Return dS S^-1 dS / 4, with which S + dS is a square again, however far a null moves."""
    xp, (*draws, p, _, size) = namespace(spectrum.re), spectrum.re.shape

    def flat(matrix: RealImag) -> RealImag:
        return RealImag(*(xp.moveaxis(x, (-3, -2), (0, 1)).reshape(p, p, -1) for x in matrix))

    half = flat(change).dot(inverse_factor(flat(spectrum))[0].adjoint()).scaled(0.5)
    square = half.dot(half.adjoint())
    return RealImag(*(xp.moveaxis(x.reshape(p, p, *draws, size), (0, 1), (-3, -2)) for x in square))
