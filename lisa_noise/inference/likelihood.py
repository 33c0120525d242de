"""The Whittle likelihood of the full complex spectral matrix, summed over time slices."""

from collections.abc import Callable, Sequence
from itertools import batched
from typing import NamedTuple

import numpy as np
import scipy.sparse

from lisa_noise.bins import Bins, TimeSlice
from lisa_noise.linalg import wide
from lisa_noise.linalg.algebra import Array, RealImag, entries, factorised, sandwich
from lisa_noise.linalg.runtime import device_put, in_threads, jax, jit
from lisa_noise.models.fisher import Linearisation, linearise
from lisa_noise.models.interface import (
    ExplicitFormula,
    Formula,
    Precomputed,
    Sparsity,
    SpectralModel,
)
from lisa_noise.stretch import Stretch

SLICES_AT_ONCE = 8  # whose Fisher matrices are mapped together: 30 MB for 1,000 parameters

type Binned = Bins | Sequence[TimeSlice]  # bare bins serve a stationary model


def whittle_terms(spectrum: RealImag, bins: Bins) -> Array:
    """Return ln L of each bin, -weight [ln det S + tr(S^-1 P)]; NaN where S is indefinite."""
    if wide.serves(spectrum.re):
        return -bins.weight * wide.misfit(bins.on_floor(spectrum), bins.on_floor(bins.power))
    triangle, pivots = factorised(entries(bins.on_floor(spectrum)))  # T S T^H = diag(pivots)
    power = entries(bins.on_floor(bins.power))
    xp = pivots[0].__array_namespace__()
    total = 0.0
    for k, (row, pivot) in enumerate(zip(triangle, pivots, strict=True)):
        leading = [part[: k + 1] for part in power[: k + 1]]
        residual_power = sandwich([row[: k + 1]], leading)[0][0].re
        total = total + xp.log(pivot) + residual_power / pivot
    return -bins.weight * total


def whittle(spectrum: RealImag, bins: Bins) -> Array:
    """Return ln L up to a constant, for numpy or JAX arrays; -inf if S is indefinite in a bin."""
    total = whittle_terms(spectrum, bins).sum()
    xp = total.__array_namespace__()
    return xp.where(xp.isfinite(total), total, -xp.inf)


@jit(static_argnums=0)
def _slice_value(formula: Formula, local: Array, precomputed: Precomputed, bins: Bins) -> Array:
    return whittle(formula(local, precomputed), bins)


@jit(static_argnums=0)
def _slice_score(formula: Formula, local: Array, precomputed: Precomputed, bins: Bins) -> Array:
    return jax.grad(lambda at: whittle(formula(at, precomputed), bins))(local)


class SliceTerm(NamedTuple):
    """What the likelihood holds for one time slice."""

    precomputed: Precomputed
    bins: Bins
    local_map: scipy.sparse.csr_array | None
    sparsity: Sparsity | None

    def local(self, theta: np.ndarray) -> np.ndarray:
        """Return the parameters that the model's formula takes in this slice."""
        return theta if self.local_map is None else self.local_map @ theta


@np.errstate(all="ignore")  # NaN is how the algebra reports an indefinite matrix
def _explicit_value(formula: Formula, local: Array, precomputed: Precomputed, bins: Bins) -> Array:
    return whittle(formula(local, precomputed), bins)


def _explicit_score(formula: Formula, term: SliceTerm, theta: np.ndarray) -> np.ndarray:
    return linearise(formula, term.local(theta), term.precomputed, term.bins, term.sparsity).score()


class Expansion(NamedTuple):
    """ln L around some parameters, to second order."""

    score: np.ndarray  # (parameter,): the gradient
    fisher: np.ndarray  # (parameter, parameter): minus the expected Hessian
    largest_change: Callable[[np.ndarray], float]  # of ln S in any bin, for a step in theta


class Likelihood:
    """ln L of a model's parameters. All time slices share one piece of compiled code."""

    def __init__(self, spectral: SpectralModel, data: Binned) -> None:
        self.formula = spectral.formula
        if isinstance(data, Bins):
            self.terms = [_term(spectral, data, None)]
        else:
            self.terms = [_term(spectral, one.bins, one.stretch) for one in data]

    def __call__(self, theta: np.ndarray) -> float:
        """Return ln L at `theta` (parameter,), up to a constant."""
        value = _explicit_value if isinstance(self.formula, ExplicitFormula) else _slice_value
        return sum(
            float(value(self.formula, term.local(theta), term.precomputed, term.bins))
            for term in self.terms
        )

    def expansion(self, theta: np.ndarray) -> Expansion:
        """Return the score and the Fisher matrix at `theta`, as sums over the time slices."""

        def linearised(term: SliceTerm) -> tuple[Linearisation, np.ndarray, np.ndarray]:
            local = term.local(theta)
            linear = linearise(self.formula, local, term.precomputed, term.bins, term.sparsity)
            return linear, *linear.score_and_fisher()

        several = len(self.terms) > 1
        parts = in_threads(linearised, self.terms) if several else [linearised(self.terms[0])]
        linearisations, scores, fishers = zip(*parts, strict=True)

        def largest_change(step: np.ndarray) -> float:
            pairs = zip(self.terms, linearisations, strict=True)
            return max(linear.largest_change(term.local(step)) for term, linear in pairs)

        return Expansion(self._summed(scores), self._summed_fisher(fishers), largest_change)

    def score(self, theta: np.ndarray) -> np.ndarray:
        """Return the gradient of ln L alone. That takes a thirtieth of the time of `expansion`."""
        if isinstance(self.formula, ExplicitFormula):
            return self._summed([_explicit_score(self.formula, term, theta) for term in self.terms])
        return self._summed(
            [
                _slice_score(self.formula, term.local(theta), term.precomputed, term.bins)
                for term in self.terms
            ]
        )

    def _summed(self, scores: Sequence[np.ndarray]) -> np.ndarray:
        """Return the sum of A^T s over the slices, where A is a slice's local map."""
        pairs = zip(self.terms, scores, strict=True)
        parts = [one if term.local_map is None else one @ term.local_map for term, one in pairs]
        return np.sum(parts, axis=0)

    def _summed_fisher(self, fishers: Sequence[np.ndarray]) -> np.ndarray:
        """Return the sum of A^T F A over the slices."""
        maps = [term.local_map for term in self.terms]
        if maps[0] is None:
            return np.sum(fishers, axis=0)

        def of_batch(batch: tuple[int, ...]) -> np.ndarray:
            right = np.vstack([fishers[k] @ maps[k] for k in batch])
            return scipy.sparse.vstack([maps[k] for k in batch]).T.tocsr() @ right

        return sum(map(of_batch, batched(range(len(maps)), SLICES_AT_ONCE)), np.zeros(()))


def _term(spectral: SpectralModel, bins: Bins, stretch: Stretch | None) -> SliceTerm:
    if bins.floor is None:  # so that slices with and without gaps share compiled code
        bins = bins._replace(floor=bins.power.scaled(0.0))
    arrays = spectral.precompute(bins.f, stretch), bins
    if not isinstance(spectral.formula, ExplicitFormula):
        arrays = device_put(arrays)
    return SliceTerm(*arrays, spectral.local_map(stretch), spectral.sparsity(bins.f))
