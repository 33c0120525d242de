"""The spline model's structure: its knots, its frame and its null factors."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from lisa_noise.bins import TimeSlice, edges_of_density
from lisa_noise.linalg.algebra import gram, stacked
from lisa_noise.models.cores import Cores
from lisa_noise.models.interface import Formula, NullDraws, Sparsity, SpectralModel
from lisa_noise.models.spline import basis
from lisa_noise.models.spline.factors import NullFactor
from lisa_noise.models.spline.formula import (
    ChannelGrid,
    CoupledGrid,
    Grid,
    coupling_matrix,
    covariance_root,
    formula,
    smooth_root,
)
from lisa_noise.models.spline.parameters import SHIFT_UNIT, CoupledNull, Layout, Parameters
from lisa_noise.models.spline.triangle import PATHS, triangle_grid
from lisa_noise.stretch import Stretch

# These two are part of the formula, so stored fits depend on them. Both are fractions of a
# factor's first zero. A drift adds no floor below the first, where the splines set the level. The
# second is how far a coupled null's offsets reach.
DRIFT_ONSET, CORE_WIDTH = 1 / 3, 0.1
# Bins for the likelihood. After whitening by a first fit, three resolve a cubic between two knots.
BINS_PER_KNOT, BINS_PER_CORE = 3, 16
BIN_MULTIPLE = 32  # the count is rounded up to this, so that similar models share compiled code


@dataclass(frozen=True, eq=False)
class SplineModel(SpectralModel):
    """Smooth Cholesky factors times null factors, as docs/method.md writes them out."""

    places_its_bins: ClassVar[bool] = True

    fmin: float  # [Hz]
    fmax: float  # [Hz]
    linearity: float  # of the splines' coordinate
    kernel_width: float  # of the window [Hz]
    frame: np.ndarray  # (p, p): its columns are the combinations that the splines describe
    knots: int  # the first B-splines, which span the band; any others add detail in one place
    centres: np.ndarray  # (knot,), in the splines' coordinate
    spacings: np.ndarray  # (knot,)
    factor_table: np.ndarray  # (factor, 3): the fields of each `NullFactor`
    has_floor: bool = False  # some noise is added after the null factors
    projection: np.ndarray | None = None  # (observed channel, p), if fewer than p are observed
    triangle: bool = False  # the coupled factor's zeros follow from the channels' own
    kernel_kurtosis: float = 3.0  # of the window; only a triangle null depends on it

    @property
    def formula(self) -> Formula:
        """The function from the parameters and a `Grid` to S."""
        return formula

    @cached_property
    def factors(self) -> list[NullFactor]:
        """All the null factors."""
        return [NullFactor(row[0], bool(row[1]), bool(row[2])) for row in self.factor_table]

    @property
    def channel_factors(self) -> list[NullFactor]:
        """The factors that go with `Parameters.channel_nulls`."""
        return [factor for factor in self.factors if not factor.coupled]

    @property
    def coupled_factors(self) -> list[NullFactor]:
        """The factors that go with `Parameters.coupled_nulls`."""
        return [factor for factor in self.factors if factor.coupled and not self.triangle]

    @property
    def triangle_factor(self) -> NullFactor:
        """The coupled factor of a model with a triangle null. It has one zero."""
        return next(factor for factor in self.factors if factor.coupled)

    def under(self, stretch: Stretch) -> "SplineModel":
        """Return the same model under the window of another `stretch`."""
        kurtosis = stretch.window.kernel_kurtosis
        return replace(self, kernel_width=stretch.kernel_width, kernel_kurtosis=kurtosis)

    def zeros(self, factor: NullFactor) -> np.ndarray:
        """Return the zeros [Hz] of `factor` that shape the spectrum in the band; at least one."""
        return factor.zeros_near(self.fmin, self.fmax)

    def vanishes_at(self, factors: list[NullFactor], zero: float) -> bool:
        """Return whether one of `factors` has a zero at `zero` [Hz]."""
        return any(np.isclose(self.zeros(factor), zero, atol=0).any() for factor in factors)

    @cached_property
    def layout(self) -> Layout:
        """The shapes of the parameters."""
        zeros = [len(self.zeros(factor)) for factor in self.coupled_factors]
        counts = len(self.channel_factors), int(self.has_floor)
        return Layout(len(self.frame), len(self.centres), zeros, *counts)

    @property
    def size(self) -> int:
        """The number of parameters."""
        return self.layout.size

    @property
    def observed(self) -> int:
        """The number of channels in the data."""
        return len(self.frame if self.projection is None else self.projection)

    @property
    def power_shares(self) -> np.ndarray:
        """How much of each observed channel's power comes from each of the p, (observed, p)."""
        squares = np.eye(len(self.frame)) if self.projection is None else self.projection**2
        return squares / squares.sum(axis=1, keepdims=True)

    @property
    def channel_scale(self) -> np.ndarray:
        """Each channel's amplitude where ln D and T vanish, (p,) [unit / sqrt(Hz)]."""
        return np.linalg.norm(self.frame, axis=1)

    def unpack(self, theta: np.ndarray) -> Parameters:
        """Return named views of `theta` (..., parameter), with its leading axes kept."""
        return self.layout.unpack(theta)

    def parameters(self, theta: np.ndarray) -> dict[str, np.ndarray]:
        """Return the draws of each parameter, under names such as ``ln_D[0][5]``."""
        return dict(zip(self.layout.names(), theta.T, strict=True))

    def coordinate(self, f: np.ndarray) -> np.ndarray:
        """Return the splines' coordinate, from 0 to 1 across the band, at `f` [Hz]."""
        return basis.coordinate(f, self.fmin, self.fmax, self.linearity)

    def basis(self, f: np.ndarray) -> np.ndarray:
        """Return the B-splines, (knot, frequency), at `f` [Hz]."""
        return basis.b_splines(self.coordinate(f), self.centres, self.spacings)

    def precompute(self, f: np.ndarray, stretch: Stretch | None = None) -> Grid:
        """Return the splines and the null factors at `f` [Hz]. An instant has no window."""
        windowed = stretch is None or stretch.duration > 0
        kernel_width = self.kernel_width if windowed else 0.0
        if self.triangle:
            coupled, channel, triangle = [], [], self._triangle_grid(f, kernel_width)
        else:
            coupled = [_coupled_grid(one, self.zeros(one), f) for one in self.coupled_factors]
            channel = [_channel_grid(one, f, kernel_width) for one in self.channel_factors]
            triangle = None
        floor_scale = self.channel_scale if self.has_floor else None
        nulls = coupled, channel, triangle
        return Grid(self.basis(f), f / self.fmax, self.frame, *nulls, floor_scale, self.projection)

    def _triangle_grid(self, f: np.ndarray, kernel_width: float) -> np.ndarray:
        """Fold with the kernel by the three nodes that have its moments up to the fifth."""
        (channel,), coupled = self.channel_factors, self.triangle_factor
        offsets = np.sqrt(self.kernel_kurtosis) * kernel_width * np.array([-1, 0, 1])
        weights = np.array([0.5, self.kernel_kurtosis - 1, 0.5]) / self.kernel_kurtosis
        nodes = (f + offsets[:, None]).ravel()
        sine, (slope,), _ = _coupled_grid(coupled, self.zeros(coupled), nodes)
        at_nodes = triangle_grid(*channel.phase(nodes), sine, slope)
        return weights @ at_nodes.reshape(-1, len(offsets), len(f))

    def sparsity(self, f: np.ndarray) -> Sparsity:
        """Return one direction for each curve, and one for each of the other parameters.

        The B-splines that span the band sum to one, so raising all their coefficients gives the
        derivative by the curve's value at every frequency at once.
        """
        curves, splines = len(self.frame) ** 2, len(self.centres)
        others = self.size - curves * splines
        group = np.append(np.repeat(np.arange(curves), splines), curves + np.arange(others))
        spans_band = np.tile(np.arange(splines) < self.knots, curves)
        directions = 1.0 * (group == np.arange(curves + others)[:, None])
        directions[:, : curves * splines] *= spans_band
        weight = np.concatenate([np.tile(self.basis(f), (curves, 1)), np.ones((others, len(f)))])
        return Sparsity(directions, group, weight)

    def cores(self, theta: np.ndarray, stretch: Stretch) -> Cores:
        """Return each channel's own zeros, and those that each coupling matrix leaves."""
        parameters = self.unpack(theta)
        found = [np.zeros((2, 0))]  # frequencies and drifts [Hz]
        for factor, null in zip(self.channel_factors, parameters.channel_nulls, strict=True):
            relative = np.array([1 + SHIFT_UNIT * null.shift, np.exp(null.log_width)])
            found += [zero * relative for zero in self.zeros(factor)]
        for factor, coupled in zip(self.coupled_factors, parameters.coupled_nulls, strict=True):
            for k, zero in enumerate(self.zeros(factor)):
                shifts = SHIFT_UNIT * np.sort(np.linalg.eigvals(coupled.matrix[k]))
                width = np.hypot(shifts.imag, np.exp(coupled.log_width[k].mean()))
                found.append(zero * np.array([1 + shifts.real, width]))
        if self.triangle:
            (null,) = parameters.channel_nulls
            drifts = PATHS @ covariance_root(null.log_width, null.drift_correlation)
            paths = np.array([1 + SHIFT_UNIT * PATHS @ null.shift, np.linalg.norm(drifts, axis=1)])
            found.append(self.zeros(self.triangle_factor) * paths)
        frequency, drift = np.hstack(found)
        return Cores(frequency, drift, stretch.kernel_width)

    def bin_edges(self, theta: np.ndarray, fine: TimeSlice) -> np.ndarray:
        """Return edges [Hz] that resolve the splines and the cores."""
        return self.edges_resolving(self.cores(theta, fine.stretch), fine)

    def edges_resolving(self, cores: Cores, fine: TimeSlice) -> np.ndarray:
        """Return edges [Hz] that resolve the splines and `cores`, within the slice `fine`."""
        f, width = (fine.edges[1:] + fine.edges[:-1]) / 2, np.diff(fine.edges)
        u = self.coordinate(f)
        in_support = np.abs(u - self.centres[:, None]) < 2 * self.spacings[:, None]
        bins_per_u = np.max(in_support * BINS_PER_KNOT / self.spacings[:, None], axis=0)
        for_splines = bins_per_u * (self.coordinate(f + width) - u)
        density = np.maximum(for_splines, width * cores.bins_per_hertz(f))
        # The count depends on the structure alone, so that like data share compiled code.
        count = BINS_PER_KNOT * len(self.centres) + BINS_PER_CORE * len(cores.frequency)
        return edges_of_density(f, width, BIN_MULTIPLE * math.ceil(count / BIN_MULTIPLE), density)

    def nulls(self, theta: np.ndarray, stretch: Stretch | None = None) -> list[NullDraws]:
        """Return where the draws `theta` (draw, parameter) put each channel's nulls in the band."""
        parameters = self.unpack(theta)
        found = []  # the factor's zero [Hz], the order, and the frequencies (draw, channel) [Hz]
        for factor, null in zip(self.channel_factors, parameters.channel_nulls, strict=True):
            for zero in self.zeros(factor):
                order = 2 * sum(self.vanishes_at([other], zero) for other in self.factors)
                found.append((zero, order, zero / (1 - SHIFT_UNIT * null.shift)))
        for factor, coupled in zip(self.coupled_factors, parameters.coupled_nulls, strict=True):
            for k, zero in enumerate(self.zeros(factor)):
                if not self.vanishes_at(self.channel_factors, zero):
                    shift = self._shift_of_minima(parameters, coupled, k, zero)
                    found.append((zero, 2, zero * (1 + shift)))
        # A sum of channels has one dip, at the mean of their nulls.
        found = [(zero, order, draws @ self.power_shares.T) for zero, order, draws in found]
        return [
            NullDraws(channel, order, frequencies)
            for _, order, draws in sorted(found, key=lambda null: null[0])
            for channel, frequencies in enumerate(draws.T)
            if self.fmin <= frequencies.mean() <= self.fmax
        ]

    def _shift_of_minima(
        self, parameters: Parameters, coupled: CoupledNull, k: int, zero: float
    ) -> np.ndarray:
        """Return the relative shift, (draw, channel), at which zero `k` leaves each PSD lowest.

        With C the smooth part, it is Re (F C)_ii / C_ii.
        """
        root = smooth_root(parameters.coefficients.mean(axis=0), self.precompute(np.array([zero])))
        smooth = stacked(gram(root, root)).joined()[0]
        re, im = coupling_matrix(coupled)
        return np.einsum("dij,ji->di", (re + 1j * im)[:, k], smooth).real / smooth.diagonal().real


def _channel_grid(factor: NullFactor, f: np.ndarray, kernel_width: float) -> ChannelGrid:
    phase, dphase_dlnf = factor.phase(f)
    drift_gain = dphase_dlnf * -np.expm1(-((f / (DRIFT_ONSET * factor.centre)) ** 2))
    leakage = (kernel_width * dphase_dlnf / f * np.cos(phase)) ** 2
    return ChannelGrid(np.sin(phase), np.cos(phase), dphase_dlnf, drift_gain, leakage)


def _coupled_grid(factor: NullFactor, zeros: np.ndarray, f: np.ndarray) -> CoupledGrid:
    phase, dphase_dlnf = factor.phase(f)
    distance = np.abs(f - zeros[:, None]) / factor.centre
    share = np.cos(np.pi / 2 * np.minimum(distance, 1)) ** 2  # falls to nothing at the next zero
    in_core = np.exp(-((distance / CORE_WIDTH) ** 2))
    return CoupledGrid(np.sin(phase), share * dphase_dlnf * np.cos(phase), in_core)
