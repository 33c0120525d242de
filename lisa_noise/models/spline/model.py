"""The matrix model's spectrum: smooth Cholesky factors, times null factors. Positive definite by construction."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from lisa_noise.bins import TimeSlice, edges_of_density
from lisa_noise.linalg.algebra import (
    ZERO,
    Array,
    Entries,
    RealImag,
    entries,
    gram,
    hermitian,
    materialise,
    product,
    real,
    stacked,
    unstacked,
)
from lisa_noise.linalg.runtime import jnp
from lisa_noise.models.cores import Cores
from lisa_noise.models.interface import Formula, NullDraws, Sparsity, SpectralModel
from lisa_noise.models.spline import splines
from lisa_noise.models.spline.factors import Factor
from lisa_noise.stretch import Stretch

SHIFT = 1e-3  # unit of the parameters that shift or mix a null, relative to its frequency
MARGIN = 0.25  # of a comb's spacing: a mixing null this far outside the band still has parameters
BINS_PER_KNOT, BINS_PER_CORE = 3, 16
BIN_MULTIPLE = 32  # the count of bins is rounded up to this


class ChannelNull(NamedTuple):
    """Parameters of a factor whose zero each channel has to itself."""

    shift: Array  # (p,) [SHIFT]
    log_width: Array  # (p,): ln of the zero's rms drift, relative to its frequency
    drift_correlation: Array  # (p (p - 1) / 2,): sets the correlation of the channels' drifts


class CoupledNull(NamedTuple):
    """Parameters of a factor that mixes the channels; one set for each of its zeros."""

    matrix: Array  # (zero, p, p) [SHIFT]
    phase: Array  # (zero, p - 1) [rad]
    log_width: Array  # (zero, p)
    offset: Array  # (zero, p) [SHIFT]: drifting together with this zero, a channel's own seems moved by so much


class Parameters(NamedTuple):
    coefficients: Array  # (p, p, knot): ln D on the diagonal, Re T below it and Im T above it
    delay: Array  # (p - 1,): each later channel's phase against the first, at the top of the band [rad]
    mixing: list[CoupledNull]
    own: list[ChannelNull]


class Grid(NamedTuple):
    """A factor at each frequency."""

    sine: Array
    cosine: Array
    dphase_dlnf: (
        Array  # the fall of the phase per relative shift; for a mixing factor (zero, frequency)
    )
    reach: Array  # the dphase_dlnf of drifts, which fades at zero frequency; for a mixing factor, 1 in each zero's core
    leakage: Array  # the floor that the taper's kernel puts under the squared sine


class Design(NamedTuple):
    basis: Array  # (knot, frequency)
    ramp: Array  # (frequency,): over the top of the band
    frame: Array  # (p, p)
    mixing: list[Grid]
    own: list[Grid]


def unpack(theta: Array, design: Design) -> Parameters:
    """Views of `theta` (..., parameter), with its leading axes kept."""
    p, used = len(design.frame), 0

    def take(*shape: int) -> Array:
        nonlocal used
        used += (size := int(np.prod(shape)))
        return theta[..., used - size : used].reshape(*theta.shape[:-1], *shape)

    return Parameters(
        take(p, p, len(design.basis)),
        take(p - 1),
        [
            CoupledNull(take(n, p, p), take(n, p - 1), take(n, p), take(n, p))
            for n in (len(grid.dphase_dlnf) for grid in design.mixing)
        ],
        [ChannelNull(take(p), take(p), take(p * (p - 1) // 2)) for _ in design.own],
    )


def smooth_root(coefficients: Array, design: Design) -> Entries:
    """G = U T^-1 sqrt(D), with T unit lower triangular and U the frame. The smooth part of S is G G^H."""
    p = len(coefficients)
    curves = unstacked((coefficients.reshape(p * p, -1) @ design.basis).reshape(p, p, -1))
    rows = [list(map(real, row)) for row in unstacked(design.frame)]
    for row in rows:
        for k in reversed(range(p)):  # back substitution
            for i in range(k + 1, p):
                row[k] = row[k].minus(row[i].times(RealImag(curves[i][k], curves[k][i])))
    roots = [coefficients.__array_namespace__().exp(curves[k][k] / 2) for k in range(p)]
    return materialise([list(map(RealImag.scaled, row, roots)) for row in rows])


def mixing_matrix(parameters: CoupledNull) -> RealImag:
    """F (..., zero, p, p): a real matrix conjugated by diagonal phases."""
    xp = parameters.phase.__array_namespace__()
    phase = xp.concat([xp.zeros((*parameters.phase.shape[:-1], 1)), parameters.phase], axis=-1)
    turn = phase[..., :, None] - phase[..., None, :]
    return RealImag(xp.cos(turn), xp.sin(turn)).scaled(SHIFT * parameters.matrix)


def mixed(
    root: Entries, floor: list[Array], parameters: CoupledNull, grid: Grid
) -> tuple[Entries, list[Array]]:
    """S = G G^H + diag(floor) after a mixing factor: G becomes (sine - dphase_dlnf cosine F) G, and drift adds a floor."""
    result = [[entry.scaled(grid.sine) for entry in row] for row in root]
    power = [
        sum(entry.times(entry.conj()).re for entry in row) + low
        for row, low in zip(root, floor, strict=True)
    ]
    floor = [low * grid.sine**2 for low in floor]
    matrices, variances = materialise(
        (mixing_matrix(parameters), jnp.exp(2 * parameters.log_width))
    )
    for k, variance in enumerate(unstacked(variances)):
        dphase_dlnf = grid.dphase_dlnf[k] * grid.cosine
        change = product(entries(matrices.at(k)), root)
        result = [
            [a.minus(b.scaled(dphase_dlnf)) for a, b in zip(*rows, strict=True)]
            for rows in zip(result, change, strict=True)
        ]
        floor = [
            low + w2 * dphase_dlnf**2 * level
            for low, w2, level in zip(floor, variance, power, strict=True)
        ]
    return materialise((result, floor))


def nulled(spectrum: Entries, parameters: ChannelNull, grid: Grid, offsets: list[Array]) -> Entries:
    """S_ij times s_i s_j plus the covariance of the drifts. The sign flips between two channels' nulls."""
    p, values, slopes = len(spectrum), [], []
    for shift, offset in zip(jnp.unstack(parameters.shift), offsets, strict=True):
        turn = SHIFT * (shift + offset) * grid.dphase_dlnf
        sine, cosine = (
            turn - turn**3 / 6,
            1 - turn**2 / 2,
        )  # the turn is a few hundredths of a radian
        values.append(grid.sine * cosine - grid.cosine * sine)
        slopes.append((grid.cosine * cosine + grid.sine * sine) * grid.reach)
    root = jnp.eye(p).at[np.tril_indices(p, -1)].set(parameters.drift_correlation)
    root *= (jnp.exp(parameters.log_width) / jnp.linalg.norm(root, axis=1))[:, None]
    s, ds, drift = materialise((values, slopes, unstacked(root @ root.T)))
    return hermitian(
        p,
        lambda i, j: materialise(
            spectrum[i][j].scaled(s[i] * s[j] + drift[i][j] * ds[i] * ds[j] + grid.leakage)
        ),
    )


def delayed(spectrum: Entries, delay: Array, ramp: Array) -> Entries:
    """Each channel turned by a phase that grows with frequency, which spares the splines of Im T that shape."""
    turns = [real(1.0)]
    for half in (
        one * ramp / 2 for one in jnp.unstack(delay)
    ):  # (1 + i t / 2) / (1 - i t / 2) is nearly exp(i t)
        turns.append(materialise(RealImag(1 - half**2, 2 * half).scaled(1 / (1 + half**2))))
    return hermitian(
        len(turns),
        lambda i, j: spectrum[i][j].times(turns[i].times(turns[j].conj()) if i > j else real(1.0)),
    )


def formula(theta: Array, design: Design) -> RealImag:
    parameters, p = unpack(theta, design), len(design.frame)
    root, floor = smooth_root(parameters.coefficients, design), [ZERO] * p
    offsets: list[Array] = [ZERO] * p
    for mixing, grid in zip(parameters.mixing, design.mixing, strict=True):
        root, floor = mixed(root, floor, mixing, grid)
        offsets = [
            a + b for a, b in zip(offsets, jnp.unstack(mixing.offset.T @ grid.reach), strict=True)
        ]
    spectrum = gram(root, root)
    for i in range(p):
        spectrum[i][i] = spectrum[i][i].plus(real(floor[i]))
    for own, grid in zip(parameters.own, design.own, strict=True):
        spectrum = nulled(spectrum, own, grid, offsets)
    return stacked(materialise(delayed(spectrum, parameters.delay, design.ramp)))


@dataclass(frozen=True, eq=False)
class SplineModel(SpectralModel):
    places_its_bins: ClassVar[bool] = True

    fmin: float  # [Hz]
    fmax: float  # [Hz]
    linearity: float  # of the splines' coordinate
    kernel_width: float  # of the taper [Hz]
    frame: (
        np.ndarray
    )  # (p, p): its columns are the combinations of channels that the splines describe
    knots: int  # the first B-splines, which span the band; any others add detail in one place
    centres: np.ndarray  # (knot,), in the splines' coordinate
    spacings: np.ndarray  # (knot,)
    factor_table: np.ndarray  # (factor, 3): the fields of each `Factor`

    @property
    def formula(self) -> Formula:
        return formula

    def factors(self, mixing: bool) -> list[Factor]:
        return [
            Factor(centre, bool(comb), mixing)
            for centre, comb, kind in self.factor_table
            if kind == mixing
        ]

    def zeros(self, factor: Factor) -> np.ndarray:
        """The zeros of `factor` that shape the spectrum in the band [Hz]; never none."""
        zeros = factor.zeros(self.fmin, self.fmax, MARGIN)
        return zeros if len(zeros) else factor.centre * np.ceil([self.fmax / factor.centre])

    def vanishes_at(self, factor: Factor, zero: float) -> bool:
        """Whether `zero` [Hz] is one of the zeros of `factor`."""
        return bool(np.isclose(self.zeros(factor), zero, atol=0).any())

    def has_null(self, zero: float, mixing: bool) -> bool:
        """Whether some factor of this kind vanishes at `zero` [Hz]."""
        return any(self.vanishes_at(factor, zero) for factor in self.factors(mixing))

    def coordinate(self, f: np.ndarray) -> np.ndarray:
        return splines.coordinate(f, self.fmin, self.fmax, self.linearity)

    def basis(self, f: np.ndarray) -> np.ndarray:
        return splines.bumps(self.coordinate(f), self.centres, self.spacings)

    def precompute(self, f: np.ndarray, stretch: Stretch | None = None) -> Design:
        windowed = stretch is None or stretch.duration > 0
        kernel_width = self.kernel_width if windowed else 0.0
        mixing, own = (
            [self._grid(factor, f, kernel_width) for factor in self.factors(kind)]
            for kind in (True, False)
        )
        return Design(self.basis(f), f / self.fmax, self.frame, mixing, own)

    def _grid(self, factor: Factor, f: np.ndarray, kernel_width: float) -> Grid:
        phase, dphase_dlnf = factor.phase(f)
        leakage = (kernel_width * dphase_dlnf / f * np.cos(phase)) ** 2
        if factor.mixing:  # each zero's parameters act as far as the next zero
            distance = np.abs(f - self.zeros(factor)[:, None]) / factor.centre
            dphase_dlnf = dphase_dlnf * np.cos(np.pi / 2 * np.minimum(distance, 1)) ** 2
            reach = np.exp(-((distance / 0.1) ** 2))
        else:
            reach = dphase_dlnf * -np.expm1(-((3 * f / factor.centre) ** 2))
        return Grid(np.sin(phase), np.cos(phase), dphase_dlnf, reach, leakage)

    @cached_property
    def size(self) -> int:
        """The number of parameters."""
        p = len(self.frame)
        zeros = sum(len(self.zeros(factor)) for factor in self.factors(True))
        nulls = zeros * (p * p + 3 * p - 1) + len(self.factors(False)) * p * (p + 3) // 2
        return p * p * len(self.centres) + p - 1 + nulls

    def unpack(self, theta: np.ndarray) -> Parameters:
        return unpack(theta, self.precompute(np.array([self.fmin])))

    def sparsity(self, f: np.ndarray) -> Sparsity:
        """Raising all of a spline's band-wide coefficients raises the curve by one, so one direction serves it."""
        curves, count = len(self.frame) ** 2, len(self.centres)
        others = self.size - curves * count
        group = np.concatenate([np.repeat(np.arange(curves), count), curves + np.arange(others)])
        seeded = np.concatenate(
            [np.tile(np.arange(count) < self.knots, curves), np.ones(others, bool)]
        )
        weight = np.concatenate([np.tile(self.basis(f), (curves, 1)), np.ones((others, len(f)))])
        return Sparsity(
            1.0 * (seeded & (group == np.arange(curves + others)[:, None])), group, weight
        )

    def cores(self, theta: np.ndarray, stretch: Stretch) -> Cores:
        """Return each channel's own zeros, and the zeros of each coupling matrix's eigenvalues."""
        parameters, found = self.unpack(theta), [np.zeros((2, 0))]
        for factor, own in zip(self.factors(False), parameters.own, strict=True):
            relative = np.array([1 + SHIFT * own.shift, np.exp(own.log_width)])
            found += [zero * relative for zero in self.zeros(factor)]
        for factor, mixing in zip(self.factors(True), parameters.mixing, strict=True):
            for k, zero in enumerate(self.zeros(factor)):
                roots = SHIFT * np.sort(np.linalg.eigvals(mixing.matrix[k]))
                width = np.hypot(roots.imag, np.exp(mixing.log_width[k].mean()))
                found.append(zero * np.array([1 + roots.real, width]))
        frequency, drift = np.hstack(found)
        return Cores(frequency, drift, stretch.kernel_width)

    def bin_edges(self, theta: np.ndarray, fine: TimeSlice) -> np.ndarray:
        """Return edges that resolve the splines and the cores."""
        return self.edges_resolving(self.cores(theta, fine.stretch), fine)

    def edges_resolving(self, cores: Cores, fine: TimeSlice) -> np.ndarray:
        """Return edges [Hz] that resolve the splines and `cores`, within the slice `fine`."""
        f, width = (fine.edges[1:] + fine.edges[:-1]) / 2, np.diff(fine.edges)
        u = self.coordinate(f)
        inside = np.abs(u - self.centres[:, None]) < 2 * self.spacings[:, None]
        per_u = np.max(inside * BINS_PER_KNOT / self.spacings[:, None], axis=0)
        for_splines = per_u * (self.coordinate(f + width) - u)
        density = np.maximum(for_splines, width * cores.bins_per_hertz(f))
        # The count depends on the structure alone, so that like data share compiled code.
        count = BINS_PER_KNOT * len(self.centres) + BINS_PER_CORE * len(cores.frequency)
        return edges_of_density(f, width, BIN_MULTIPLE * -(-count // BIN_MULTIPLE), density)

    def nulls(self, theta: np.ndarray, stretch: Stretch | None = None) -> list[NullDraws]:
        parameters = self.unpack(theta)
        found = []  # zero [Hz], order, and (draw, channel) frequencies
        for factor, own in zip(self.factors(False), parameters.own, strict=True):
            for zero in self.zeros(factor):
                found.append(
                    (
                        zero,
                        4 if self.has_null(zero, mixing=True) else 2,
                        zero / (1 - SHIFT * own.shift),
                    )
                )
        for factor, mixing in zip(self.factors(True), parameters.mixing, strict=True):
            for k, zero in enumerate(self.zeros(factor)):
                if not self.has_null(zero, mixing=False):
                    found.append((zero, 2, zero * (1 + self._lowest(parameters, mixing, k, zero))))
        return [
            NullDraws(channel, order, frequencies)
            for _, order, draws in sorted(found, key=lambda null: null[0])
            for channel, frequencies in enumerate(draws.T)
            if self.fmin <= frequencies.mean() <= self.fmax
        ]

    def _lowest(
        self, parameters: Parameters, mixing: CoupledNull, k: int, zero: float
    ) -> np.ndarray:
        """The relative shift (draw, channel) at which a mixing factor alone leaves each PSD lowest."""
        root = smooth_root(parameters.coefficients.mean(axis=0), self.precompute(np.array([zero])))
        smooth = stacked(gram(root, root)).joined()[0]
        re, im = mixing_matrix(mixing)
        return np.einsum("dij,ji->di", (re + 1j * im)[:, k], smooth).real / smooth.diagonal().real
