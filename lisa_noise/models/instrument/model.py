"""The instrument model: a sum of terms, on arms that are known or fitted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Literal

import numpy as np
import scipy.linalg
import scipy.sparse

from lisa_noise.bins import TimeSlice
from lisa_noise.constants import LINKS
from lisa_noise.instrument import foreground, tdi
from lisa_noise.linalg.algebra import RealImag
from lisa_noise.linalg.packing import unpacked
from lisa_noise.linalg.runtime import jax
from lisa_noise.models.cores import Cores
from lisa_noise.models.evolving.time_basis import TimeBasis
from lisa_noise.models.instrument.arms import WEEK, Arms
from lisa_noise.models.instrument.effects import Effect, time_functions
from lisa_noise.models.instrument.excess import Excess
from lisa_noise.models.instrument.formula import (
    ARM_PARAMETERS,
    Budget,
    Part,
    Tables,
    TermTable,
    with_arm_slopes,
)
from lisa_noise.models.instrument.resolution import Resolution, interpolated
from lisa_noise.models.instrument.terms import (
    CURVE_KNOTS,
    NOISES,
    Freedom,
    Term,
    weights_of,
)
from lisa_noise.models.interface import CHUNK, TIME_NODES, NullDraws, Sparsity, SpectralModel
from lisa_noise.stretch import Stretch, Window

COMPONENTS = ("testmass", "oms", "foreground", "background", "excess")
ARMS = ("12", "23", "31")

# Priors of fitted arms about their first guess. LISA's differ by up to 1%, and change by up to
# 12 m/s. Without a null in the band, the guess of their common length is only the nominal one.
LENGTH_SIGMA, DIFFERENCE_SIGMA, RATE_SIGMA = 0.5, 0.1, 0.02  # [s], [s], [s/week]


@dataclass(frozen=True, eq=False)
class InstrumentModel(SpectralModel):
    """Test-mass noise, OMS noise, and whichever other terms the data or the user have asked for."""

    places_its_bins: ClassVar[bool] = True

    band: tuple[float, float]  # [Hz]
    arms: Arms
    terms: tuple[Term, ...]
    times: TimeBasis
    per_link: bool
    curve_sigma: float  # the prior's rms bend of the noise curves, as a share of the PSD
    # Fitted arms are "free" until they are found. S is then "linear" in what is left of them.
    arm_fit: Literal["known", "free", "linear"]
    drifting: bool = False
    only: str | None = None  # the one component that this stands for
    # Whether a noise curve may be negative. It then trades against a background along a straight
    # line, however wide its prior is, and the posterior stays nearly Gaussian.
    signed_curves: bool = False

    @property
    def formula(self) -> Budget:
        """The sum of the terms."""
        return Budget(self.kinds, self.arms.generation, self.signed_curves)

    @property
    def time_dependent(self) -> bool:
        """True, since the arms move."""
        return True

    @property
    def kinds(self) -> tuple[str, ...]:
        """The component that each term belongs to."""
        return tuple(term.kind for term in self.terms)

    def components(self) -> dict[str, SpectralModel]:
        """Return all of `COMPONENTS`. One that the model has no term for is zero."""
        return {} if self.only else {kind: replace(self, only=kind) for kind in COMPONENTS}

    # The parameters.

    @cached_property
    def labels(self) -> list[str]:
        """A name for each term, which it keeps as others come and go."""
        return [f"{kind} {self.kinds[:k].count(kind)}" for k, kind in enumerate(self.kinds)]

    @cached_property
    def effects(self) -> dict[str, Effect]:
        """The groups of parameters in the order of theta, as "label: name"."""
        return {name: effect for name, (effect, _) in self._placed_effects.items()}

    @cached_property
    def sizes(self) -> list[int]:
        """The number of parameters of each of the `effects`."""
        return [one.pattern.shape[1] * self._count(one) for one in self.effects.values()]

    def values(self, theta: np.ndarray) -> dict[str, np.ndarray]:
        """Split `theta` (parameter,) among the `effects`."""
        return dict(zip(self.effects, np.split(theta, np.cumsum(self.sizes)[:-1]), strict=True))

    def theta(self, values: Mapping[str, np.ndarray]) -> np.ndarray:
        """Join the `values` of the effects. Those that it lacks are zero."""
        pairs = zip(self.effects, self.sizes, strict=True)
        return np.concatenate([values.get(name, np.zeros(size)) for name, size in pairs])

    def local_map(self, stretch: Stretch | None) -> scipy.sparse.csr_array:
        """Return the matrix that averages each effect's history over the `stretch`."""
        assert stretch is not None
        t, weights = stretch.time_rule(TIME_NODES)
        lag = (t - weights @ t) / WEEK
        slope = weights * lag / (weights @ lag**2) if stretch.duration else np.zeros(len(t))
        histories = {effect.history for effect in self.effects.values()}
        functions = {history: time_functions(history, self.times, t) for history in histories}
        matrix, column = np.zeros((self._local_starts[-1], sum(self.sizes))), 0
        for effect, row in self._placed_effects.values():
            rules = (weights, slope) if effect.target == "arms" else (weights,)
            history = functions[effect.history]
            block = np.vstack([np.kron(effect.pattern, history @ rule) for rule in rules])
            matrix[row : row + len(block), column : column + block.shape[1]] = block
            column += block.shape[1]
        return scipy.sparse.csr_array(matrix)

    def weights(self, theta: np.ndarray, stretch: Stretch) -> list[np.ndarray]:
        """Return each term's weights at its pivot, with its scale and gain in them.

        They are (draw, response), for the draws `theta`, during a `stretch` of at most a slice.
        """
        local = theta @ self.local_map(stretch).T
        weights = []
        for term, start in zip(self.terms, self._local_starts, strict=False):
            gain, mix, offset, _ = np.split(local[..., start:], np.cumsum([1, term.size, 1]), -1)
            factor = term.scale * np.exp(gain) * self.formula.curve(term.kind, offset)
            weights.append(factor * weights_of(term.kind, mix, self.kinds))
        return weights

    def parameters(self, theta: np.ndarray) -> dict[str, np.ndarray]:
        """Return the levels, as averages over the record. docs/budget.md defines them."""
        record = Stretch(self.times.start, self.times.stop - self.times.start, Window(np.ones(2)))
        weeks = np.arange(record.t0, record.stop, WEEK)
        t, shares = record.time_rule(2, np.concatenate([weeks, self.times.steps]))
        instants = [Stretch.instant(one) for one in t]
        by_term = zip(*(self.weights(theta, instant) for instant in instants), strict=True)
        named: dict[str, np.ndarray] = {}
        for term, history in zip(self.terms, by_term, strict=True):
            mean = np.tensordot(shares, history, 1)
            if term.kind in NOISES:
                named |= named_levels(term.kind, mean)
            elif term.kind == "foreground":
                named["foreground"] = mean[:, 0] * foreground.foreground_strain(term.pivot)
            elif term.kind == "background":
                named["background"] = mean[:, 0]
        if self.arm_fit != "known":
            lengths = np.tensordot(shares, [self._arms_of(theta, one) for one in instants], 1)
            named |= {f"arm_{arm}": draws for arm, draws in zip(ARMS, lengths.T, strict=False)}
        return {kind: named[kind] for kind in COMPONENTS if kind in named} | named

    def curves(self, theta: np.ndarray, f: np.ndarray) -> dict[str, np.ndarray]:
        """Return the two noises' curves over the textbook's at `f` [Hz], each (draw, frequency)."""
        curves = {}
        for k, term in enumerate(self.terms[: len(NOISES)]):
            spline = self.splines(theta, np.append(term.pivot, f))[k]
            curve = self.formula.curve(term.kind, spline)
            curves[term.kind] = curve[:, 1:] / curve[:, :1]
        return curves

    def splines(self, theta: np.ndarray, f: np.ndarray) -> list[np.ndarray]:
        """Return the spline in each term's curve at `f` [Hz], each (..., frequency)."""
        local = theta @ self.local_map(Stretch.instant(self.times.start)).T
        bases = [self._basis(term, f) for term in self.terms]
        pairs = zip(bases, self._local_starts[1:], strict=False)
        return [local[..., stop - len(basis) : stop] @ basis for basis, stop in pairs]

    def straightened(self, theta: np.ndarray, noises: Sequence[str] = NOISES) -> np.ndarray:
        """Return `theta` (parameter,) with the textbook's curves for these `noises`."""
        bends = {f"{noise} 0: {name}" for noise in noises for name in ("curve", "detail")}
        return self.theta({name: x for name, x in self.values(theta).items() if name not in bends})

    @property
    def background_prior(self) -> str:
        """The assumption that a limit on a background rests on, in a sentence."""
        curves = "have exactly the textbook's shapes, which is not safe"
        if self.curve_sigma:
            curves = (
                f"follow the textbook's to {self.curve_sigma:.0%} rms in the PSD, independently "
                f"at {CURVE_KNOTS} knots a decade"
            )
        return f"Omega rests on the prior that the test-mass and OMS curves {curves}."

    def arm_changes(self, theta: np.ndarray) -> np.ndarray:
        """Return what `theta` (parameter,) adds to the table of arms, (row, arm) [s]."""
        values, change = self.values(theta), np.zeros((len(self.arms.t), len(ARMS)))
        for name, effect in self.effects.items():
            if effect.target == "arms":
                history = time_functions(effect.history, self.times, self.arms.t)
                change += (effect.pattern @ values[name].reshape(-1, len(history)) @ history).T
        return change

    # The spectrum.

    def precompute(self, f: np.ndarray, stretch: Stretch | None = None) -> Tables:
        """Tabulate each term's responses, averaged over the `stretch` and under its window."""
        assert stretch is not None
        nodes = self.arms.nodes(f, stretch)
        transfer = nodes.transfer(self.arms.generation)
        terms = [
            TermTable(
                np.float64(term.scale), term.responses(nodes, transfer), self._basis(term, f), None
            )
            for term in self.terms
        ]
        tables = Tables(terms, nodes if self.arm_fit == "free" else None)
        if self.arm_fit == "linear":
            return with_arm_slopes(self.kinds, tables, nodes, self.arms.generation)
        return tables

    def sparsity(self, f: np.ndarray) -> Sparsity:
        """Return one direction for all of a curve's coefficients: that of its constant."""
        leaders, weight = [], []
        for term, start in zip(self.terms, self._local_starts, strict=False):
            basis, first = self._basis(term, f), start + 1 + term.size
            leaders += [*range(start, first), *[first] * len(basis)]
            weight += [np.ones((1 + term.size, len(f))), basis]
        arms = range(*self._local_starts[-2:])
        seeds, group = np.unique([*leaders, *arms], return_inverse=True)
        weight.append(np.ones((len(arms), len(f))))
        return Sparsity(np.eye(len(group))[seeds], group, np.vstack(weight))

    def evaluate(
        self, theta: np.ndarray, f: np.ndarray, stretch: Stretch | None = None
    ) -> RealImag:
        """Return the expected periodogram. Responses are dear, so it is tabulated first."""
        assert stretch is not None
        local = theta @ self.local_map(stretch).T
        if self.only or not stretch.duration:  # no table follows their exact zeros
            chunks = np.array_split(f, -(-len(f) // CHUNK))
            spectra = [self._directly(local, chunk, stretch) for chunk in chunks]
            return RealImag(*np.concatenate(spectra, axis=-1))
        grid, parts = self._tabulated(theta, local, stretch)
        # Curves are applied afterwards: however steep they are, each term then stays positive.
        parts = interpolated(parts, grid, f)
        for k, term in enumerate(self.terms):
            # This needs no table. It may tower over a null, and so would a table's ripples.
            if isinstance(term, Excess) and term.enters == "channels":
                covariance = np.tensordot(self.weights(theta, stretch)[k], term.patterns, 1)
                profile = term.profile(self.arms.nodes(f, stretch)).sum(axis=(0, 1))
                parts[k] = parts[k]._replace(matrix=covariance[..., None] * profile)
        return self.formula.total(parts)

    def cores(self, theta: np.ndarray, stretch: Stretch) -> Cores:
        """Return where the arms put the nulls during the `stretch`."""
        arms = self.arms
        if self.arm_fit == "free":
            arms = arms.lengthened(self.arm_changes(theta))
        return arms.cores(*self.band, stretch)

    def nulls(self, theta: np.ndarray, stretch: Stretch | None = None) -> list[NullDraws]:
        """Return the nulls of those channels that are X, Y or Z."""
        assert stretch is not None
        circuits = tdi.circuit_times(self._arms_of(theta, stretch))
        michelsons = np.argwhere(self.arms.channels == 1).tolist()
        return [
            NullDraws(channel, tdi.null_order(k, self.arms.generation), k / circuits[:, michelson])
            for k in self.arms.null_numbers(*self.band)
            for channel, michelson in michelsons
            if self.band[0] <= k / circuits[:, michelson].mean() <= self.band[1]
        ]

    def bin_edges(self, theta: np.ndarray, fine: TimeSlice) -> np.ndarray:
        """Return edges that resolve the curves, the cores and the bumps."""
        return self._resolution.edges(fine, self.cores(theta, fine.stretch))

    def _directly(self, local: np.ndarray, f: np.ndarray, stretch: Stretch) -> RealImag:
        """Return S, or the one component, for the formula's parameters `local`."""
        p = len(self.arms.channels)
        if self.only not in (None, *self.kinds):
            return unpacked(np.zeros((*local.shape[:-1], p, p, len(f))))
        # An instant's nulls have no floor, so no expansion in the arms follows them.
        exact = self.arm_fit == "linear" and not stretch.duration
        spectral = replace(self, arm_fit="free") if exact else self
        parts = spectral._parts(local, spectral.precompute(f, stretch))
        # A component may be singular, so it follows the arms to first order only.
        pairs = zip(self.kinds, parts, strict=True)
        return self.formula.total(
            [_first_order(part, self.only in (None, kind)) for kind, part in pairs]
        )

    def _parts(self, local: np.ndarray, tables: Tables) -> list[Part]:
        if tables.nodes is None or local.ndim == 1:
            return self.formula.parts(local, tables)
        each = [self._parts(one, tables) for one in local]  # every draw has its own responses
        return jax.tree.map(lambda *arrays: np.stack(arrays), *each)

    def _tabulated(
        self, theta: np.ndarray, local: np.ndarray, stretch: Stretch
    ) -> tuple[np.ndarray, list[Part]]:
        """Return a grid [Hz] and the terms on it. Its tables are kept until other nulls come."""
        centre = np.reshape(theta, (-1, np.shape(theta)[-1])).mean(axis=0)
        key = stretch, self.arm_changes(centre).tobytes() if self.arm_fit == "free" else None
        found = self._last_tables.get(key)
        if found is None:
            grid = self._resolution.grid(self.cores(centre, stretch))
            found = grid, self.precompute(grid, stretch)
            self._last_tables.clear()
            self._last_tables[key] = found
        return found[0], self._parts(local, found[1])

    @cached_property
    def _last_tables(self) -> dict[tuple[Stretch, bytes | None], tuple[np.ndarray, Tables]]:
        return {}

    @cached_property
    def _resolution(self) -> Resolution:
        excess = [term for term in self.terms if isinstance(term, Excess)]
        return Resolution(self.band, self.arms.null_numbers(*self.band), excess)

    def _basis(self, term: Term, f: np.ndarray) -> np.ndarray:
        return np.vstack([np.ones(len(f)), term.basis(f, self.band)])

    def _arms_of(self, theta: np.ndarray, stretch: Stretch) -> np.ndarray:
        """Return each draw's light travel times in the middle of the `stretch`, (draw, link)."""
        t, weights = stretch.time_rule(TIME_NODES)
        table = np.tile(weights @ self.arms.at(t), (len(theta), 1))
        if self.arm_fit == "known":
            return table
        change = theta @ self.local_map(stretch)[-ARM_PARAMETERS : -len(ARMS)].T
        return table + np.hstack([change, change[:, ::-1]])

    @cached_property
    def _local_starts(self) -> list[int]:
        """Where the formula's parameters start for each term and for the arms, and their end."""
        pivot = np.array([self.band[0]])
        sizes = [1 + term.size + len(self._basis(term, pivot)) for term in self.terms]
        return np.cumsum([0, *sizes, 0 if self.arm_fit == "known" else ARM_PARAMETERS]).tolist()

    @cached_property
    def _placed_effects(self) -> dict[str, tuple[Effect, int]]:
        """Each effect, and the first of the formula's parameters that it moves."""
        evolving = self.times.drift_count > 0
        # Curves that the evidence had shrunk to the textbook's would make a background of a bend.
        tuned = "background" not in self.kinds
        freedom = Freedom(self.per_link, self.curve_sigma, tuned, evolving, self.drifting)
        placed = {}
        for term, label, start in zip(self.terms, self.labels, self._local_starts, strict=False):
            offset = start + 1 + term.size
            rows = {"gain": start, "weights": start + 1, "offset": offset, "curve": offset + 1}
            for name, effect in term.effects(freedom, self.band).items():
                placed[f"{label}: {name}"] = effect, rows[effect.target]
        if self.arm_fit != "known":
            for name, effect in _arm_effects(evolving).items():
                placed[f"arms: {name}"] = effect, self._local_starts[-2]
        return {name: pair for name, pair in placed.items() if self._count(pair[0])}

    def _count(self, effect: Effect) -> int:
        return len(time_functions(effect.history, self.times, np.array([self.times.start])))


def _arm_effects(evolving: bool) -> dict[str, Effect]:
    common, differences = np.ones((len(ARMS), 1)), scipy.linalg.helmert(len(ARMS)).T
    effects = {
        "length": Effect("arms", common, LENGTH_SIGMA),
        "differences": Effect("arms", differences, DIFFERENCE_SIGMA),
    }
    if evolving:
        return effects | {"motion": Effect("arms", np.eye(len(ARMS)), RATE_SIGMA, "splines")}
    return effects | {"rates": Effect("arms", np.eye(len(ARMS)), RATE_SIGMA, "slope")}


def named_levels(kind: str, power: np.ndarray) -> dict[str, np.ndarray]:
    """Return the rms amplitude of all links, of each arm's two, and each link's own."""
    of_arms = (power + power[:, ::-1])[:, : len(ARMS)] / 2
    names = [kind, *(f"{kind}_arm_{arm}" for arm in ARMS), *(f"{kind}_{link}" for link in LINKS)]
    amplitudes = np.sqrt(np.column_stack([power.mean(axis=1), of_arms, power]).clip(min=0))
    return dict(zip(names, amplitudes.T, strict=True))


def _first_order(part: Part, counted: bool) -> Part:
    """Return `part` with the change of its arms added, or zero if it is not `counted`."""
    matrix = part.matrix if part.change is None else part.matrix + part.change
    return Part(counted * matrix, counted * part.spline, None)
