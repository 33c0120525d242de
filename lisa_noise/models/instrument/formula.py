"""The instrument model's spectrum in one time slice, and its derivatives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from lisa_noise.instrument.links import namespace
from lisa_noise.linalg.algebra import (
    Array,
    Entries,
    RealImag,
    entries,
    gram,
    inverse_factor_entries,
    materialise,
    product,
    stacked,
)
from lisa_noise.linalg.packing import packed_congruence, unpacked
from lisa_noise.models.instrument.arms import Nodes
from lisa_noise.models.instrument.terms import (
    NOISES,
    curve_of,
    link_responses,
    link_responses_by_time,
    weights_of,
)
from lisa_noise.models.interface import ExplicitFormula

ARM_PARAMETERS = 6  # three lengths [s], then their rates [s/week]
ARM_STEP = 1e-7  # for finite differences: under 0.1% of what moves a null by its width [s]
COMPLEX_STEP = 1e-20  # Im F(x + ih) / h is F'(x) to rounding (Squire and Trapp 1998)


class TermTable(NamedTuple):
    """What the formula needs of one term. Its parameters: a gain, the weights, and the curve's."""

    scale: Array
    responses: Array  # (response, p, p, frequency), packed
    basis: Array  # (function, frequency); the first function is 1
    slopes: Array | None  # (arm parameter, response, p, p, frequency): derivatives of `responses`


class Tables(NamedTuple):
    """What the formula needs of one stretch of time."""

    terms: list[TermTable]
    nodes: Nodes | None  # only while the arms may move far, which no sampler sees


class Part(NamedTuple):
    """One term before its curve is applied. Each array may have leading axes of draws."""

    matrix: Array  # (p, p, frequency), packed
    spline: Array  # (frequency,): of its curve
    change: Array | None  # of `matrix` with the arms, to first order


@dataclass(frozen=True)
class Budget(ExplicitFormula):
    """The sum of terms of these `kinds`. The parameters of fitted arms come after theirs.

    Fitted arms move the test-mass and OMS noises only. Other terms are faint at the nulls, and
    follow when the fitted change is added to the table of arms.
    """

    kinds: tuple[str, ...]
    generation: str
    signed_curves: bool

    def __call__(self, theta: Array, tables: Tables) -> RealImag:
        """Return S, (p, p, frequency)."""
        return self.total(self.parts(theta, tables))

    def curve(self, kind: str, spline: Array) -> Array:
        """Return the curve of a term of this `kind`, from the values of its `spline`."""
        return curve_of(kind, spline, self.signed_curves)

    def parts(self, theta: Array, tables: Tables) -> list[Part]:
        """Return each term apart. On known or linear arms, `theta` may have an axis of draws."""
        xp = namespace(theta, tables.terms[0].responses)
        of_terms, arms = _split(theta, tables)
        if tables.nodes is not None:
            nodes = tables.nodes.moved(arms)
            transfer = nodes.transfer(self.generation)
        parts = []
        for kind, table, own in zip(self.kinds, tables.terms, of_terms, strict=True):
            gain, mix, coefficients = own
            weights = table.scale * xp.exp(gain) * weights_of(kind, mix, self.kinds)
            responses = table.responses
            if tables.nodes is not None and kind in NOISES:
                responses = link_responses(kind, nodes, transfer)
            change = None
            if table.slopes is not None:
                change = xp.tensordot(arms[..., None] * weights[..., None, :], table.slopes, 2)
            matrix = xp.tensordot(weights, responses, 1)
            parts.append(Part(matrix, coefficients @ table.basis, change))
        return parts

    def total(self, parts: Sequence[Part]) -> RealImag:
        """Return the sum of the `parts`, each times its curve."""
        spectrum, change = self._sums(parts)
        if change is None:
            return spectrum
        return spectrum.plus(change).plus(_completing_square(spectrum, change))

    def slopes(self, theta: np.ndarray, tables: Tables) -> tuple[RealImag, np.ndarray]:
        """Return S and its derivatives, (direction, p, p, frequency), packed.

        The directions are each term's gain, weights and curve's constant, and then the arms.
        """
        of_terms, arms = _split(theta, tables)
        if tables.nodes is not None:  # free arms are linear ones that have not moved yet
            tables = with_arm_slopes(self.kinds, tables, tables.nodes.moved(arms), self.generation)
            theta, arms = np.append(theta[: -len(arms)], 0 * arms), 0 * arms
        parts = self.parts(theta, tables)
        of_spectrum, of_change, by_arms = [], [], 0.0
        for kind, table, own, part in zip(self.kinds, tables.terms, of_terms, parts, strict=True):
            factor = table.scale * np.exp(own[0])
            weights, by_mix = _with_slope(partial(weights_of, kind, kinds=self.kinds), own[1])
            curve, by_spline = _with_slope(partial(self.curve, kind), part.spline)
            chain_rule = partial(_by_own_parameters, factor * by_mix, curve, by_spline)
            of_spectrum.append(chain_rule(part.matrix, table.responses))
            if table.slopes is None:
                of_change.append(np.zeros_like(of_spectrum[-1]))
                continue
            of_change.append(chain_rule(part.change, np.tensordot(arms, table.slopes, 1)))
            by_arms = by_arms + curve * np.tensordot(factor * weights, table.slopes, (0, 1))
        spectrum, change = self._sums(parts)
        if change is None:
            return spectrum, np.concatenate(of_spectrum)
        if not arms.any():
            return spectrum, np.concatenate([*of_spectrum, by_arms])
        return _square_with_slopes(
            spectrum,
            change,
            np.concatenate([*of_spectrum, np.zeros_like(by_arms)]),
            np.concatenate([*of_change, by_arms]),
        )

    def _sums(self, parts: Sequence[Part]) -> tuple[RealImag, RealImag | None]:
        """Return S on the table's arms, and its first-order change if they are fitted."""
        terms = [
            (self.curve(kind, part.spline)[..., None, None, :], part)
            for kind, part in zip(self.kinds, parts, strict=True)
        ]
        spectrum = unpacked(sum(curve * part.matrix for curve, part in terms))
        changes = [curve * part.change for curve, part in terms if part.change is not None]
        return spectrum, unpacked(sum(changes)) if changes else None


def with_arm_slopes(kinds: Sequence[str], tables: Tables, nodes: Nodes, generation: str) -> Tables:
    """Return `tables` with the two noises on the arms of `nodes`, and with their derivatives."""
    steps = np.vstack([np.zeros(ARM_PARAMETERS), ARM_STEP * np.eye(3, ARM_PARAMETERS)])
    transfers = [nodes.moved(step).transfer(generation) for step in steps]
    terms = list(tables.terms)
    for k, kind in enumerate(kinds[: len(NOISES)]):
        here, *longer = (link_responses_by_time(kind, nodes, one) for one in transfers)
        by_length = (np.array(longer) - here) / ARM_STEP  # (arm, time, link, p, p, frequency)
        slopes = np.concatenate([by_length.sum(axis=1), np.tensordot(nodes.lag, by_length, (0, 1))])
        terms[k] = terms[k]._replace(responses=here.sum(axis=0), slopes=slopes)
    return Tables(terms, None)


def _split(theta: Array, tables: Tables) -> tuple[list[tuple[Array, Array, Array]], Array]:
    """Return each term's gain, weights and coefficients of its curve, and then the arms."""
    of_terms, gain = [], 0
    for table in tables.terms:
        mix, curve = gain + 1, gain + 1 + len(table.responses)
        end = curve + len(table.basis)
        of_terms.append((theta[..., gain:mix], theta[..., mix:curve], theta[..., curve:end]))
        gain = end
    return of_terms, theta[..., gain:]


def _with_slope(function: Callable[[Array], Array], x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the values and the derivatives of a `function` that acts on each entry of `x`."""
    values = function(x + 1j * COMPLEX_STEP)
    return values.real, values.imag / COMPLEX_STEP


def _by_own_parameters(
    by_mix: np.ndarray, curve: np.ndarray, by_spline: np.ndarray, matrix: Array, responses: Array
) -> np.ndarray:
    """Return the derivatives of `curve` times `matrix` by the gain, each weight and the spline."""
    by_weights = by_mix[:, None, None, None] * curve * responses
    return np.concatenate([[curve * matrix], by_weights, [by_spline * matrix]])


def _completing_square(spectrum: RealImag, change: RealImag) -> RealImag:
    """Return D S^-1 D / 4, with which S + D is a square again, however far a null moves."""
    xp, (*draws, p, _, size) = namespace(spectrum.re), spectrum.re.shape

    def flat(matrix: RealImag) -> Entries:
        parts = (xp.moveaxis(x, (-3, -2), (0, 1)).reshape(p, p, -1) for x in matrix)
        return entries(RealImag(*parts))

    whitener, _ = inverse_factor_entries(flat(spectrum))
    half = materialise(product(whitener, flat(change.scaled(0.5))))
    adjoint = [[entry.conj() for entry in column] for column in zip(*half, strict=True)]
    square = stacked(gram(adjoint, adjoint))
    return RealImag(*(xp.moveaxis(x.reshape(p, p, *draws, size), (0, 1), (-3, -2)) for x in square))


def _square_with_slopes(
    spectrum: RealImag, change: RealImag, of_spectrum: np.ndarray, of_change: np.ndarray
) -> tuple[RealImag, np.ndarray]:
    """Return S + D + D S^-1 D / 4 and its derivatives, from those of S and of D."""
    s, d = spectrum.joined(), change.joined()
    ratio = np.linalg.solve(s, d).conj().mT / 2  # D S^-1 / 2
    identity = np.broadcast_to(np.eye(s.shape[-1]), s.shape)
    slopes = of_spectrum - packed_congruence(ratio, ratio, of_spectrum)
    slopes += packed_congruence(identity + ratio, identity, of_change)
    return RealImag.of(s + d + ratio @ d / 2), slopes
