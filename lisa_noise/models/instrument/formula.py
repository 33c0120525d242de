"""The instrument model's spectrum in one time slice, as a JAX function."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lisa_noise.linalg.algebra import Array, RealImag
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

    def parts(self, theta: Array, tables: Tables) -> list[tuple[Array, Array]]:
        """Return each term's packed matrix (p, p, frequency), and its curve's spline."""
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
            matrix = jnp.tensordot(weights, responses, 1)
            if table.slopes is not None:
                matrix += jnp.tensordot(jnp.outer(arms, weights), table.slopes, 2)
            parts.append((matrix, coefficients @ table.basis))
        return parts

    def total(self, parts: Sequence[tuple[Array, Array]]) -> RealImag:
        """Return the sum of the `parts`, which may have leading axes, each times its curve."""
        total: Array = sum(
            curve_of(kind, spline)[..., None, None, :] * matrix
            for kind, (matrix, spline) in zip(self.kinds, parts, strict=True)
        )
        transposed = total.swapaxes(-2, -3)
        return RealImag((total + transposed) / 2, (total - transposed) / 2)
