"""The paper's spectra: a spline and inverse Lorentzians for each PSD, two splines for a coherency.

Parameters run channel by channel (ln S at the knots, then f0, q, f_low and f_high of each null),
then pair by pair (Re r at the knots, then Im r). Those that are sampled are unit normals, which the
normal CDF makes uniform.
"""

from dataclasses import dataclass
from itertools import combinations
from typing import ClassVar, NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from lisa_noise.akima import spline
from lisa_noise.linalg.algebra import Array, RealImag, materialise, stacked
from lisa_noise.linalg.runtime import jax, jnp
from lisa_noise.models.cores import Cores
from lisa_noise.models.interface import Formula, Model, NullDraws, SpectralModel
from lisa_noise.models.prior import Prior
from lisa_noise.stretch import Stretch


class Grid(NamedTuple):
    """What the formula needs to know of the frequencies and of the `AkimaModel`."""

    f: Array  # (frequency,) [Hz]
    basis: Array  # (2 knot, frequency)
    knots: Array
    orders: Array
    low: Array
    high: Array

    def physical(self, theta: Array) -> Array:
        """The paper's parameters, from the sampled ones."""
        return self.low + (self.high - self.low) * (1 + jax.lax.erf(theta * 0.5**0.5)) / 2

    def coefficients(self, values: Array) -> Array:
        """What `basis` is multiplied by, for a spline through `values` at the knots."""
        return spline.coefficients(self.knots, values)


@dataclass(frozen=True, eq=False)
class AkimaModel(SpectralModel):
    """Each pair of channels is positive definite, but three together need not be."""

    definite: ClassVar[bool] = False
    kinked: ClassVar[bool] = True
    own_sampler: ClassVar[str | None] = "lisa_noise.akima.sampling"

    channels: int
    knots: np.ndarray  # (knot,): ln(f / Hz), ghosts included
    orders: np.ndarray  # (null,)
    low: np.ndarray  # (parameter,): the bounds of the uniform priors
    high: np.ndarray
    ghosts: int = 3  # on each side
    null_cores: tuple = ()  # the fields of `Cores`, as the data show them

    @property
    def formula(self) -> Formula:
        """The whole matrix."""
        return _MatrixFormula(int(self.channels))

    @property
    def psd_size(self) -> int:
        """The number of parameters of one PSD."""
        return len(self.knots) + 4 * len(self.orders)

    def precompute(self, f: np.ndarray, stretch: Stretch | None = None) -> Grid:
        """The splines' basis at `f` [Hz]. The model is stationary and has no window in it."""
        basis = spline.basis(self.knots, np.log(f))
        return Grid(f, basis, self.knots, self.orders, self.low, self.high)

    def cores(self, theta: np.ndarray, stretch: Stretch) -> Cores:
        """Those that the data show. The paper's bound on q makes the model's own far wider."""
        return Cores(*self.null_cores) if self.null_cores else Cores.none()

    def prior(self) -> Prior:
        """Unit normals, which are uniform between `low` and `high`."""
        return Prior.normal(np.zeros_like(self.low), 1.0)

    def physical(self, theta: np.ndarray) -> np.ndarray:
        """The paper's parameters (..., parameter), from the sampled ones."""
        return self.low + (self.high - self.low) * ndtr(theta)

    def sampled(self, values: np.ndarray) -> np.ndarray:
        """The inverse of `physical`. Values at or past a bound are brought just inside it."""
        return ndtri(np.clip((values - self.low) / (self.high - self.low), 1e-4, 1 - 1e-4))

    def knot_indices(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Which parameters are the knots of the PSDs, of Re r and of Im r: each (spline, knot)."""
        index, size = np.arange(len(self.low)), len(self.knots)
        psds, pairs = np.split(index, [self.channels * self.psd_size])
        pairs = pairs.reshape(-1, 2, size)
        return psds.reshape(-1, self.psd_size)[:, :size], pairs[:, 0], pairs[:, 1]

    def funnels(self) -> np.ndarray:
        """At each end of each spline, the last two knots and the first two ghosts.

        The slope at the end follows the ghosts only where they lie in line with the last knot.
        """
        splines = np.concatenate(self.knot_indices())
        return np.concatenate([splines, splines[:, ::-1]])[:, -self.ghosts - 2 :][:, :4]

    def null_parameters(self, theta: np.ndarray) -> np.ndarray:
        """(..., channel, null, 4): f0 [Hz], q, f_low [Hz] and f_high [Hz]."""
        lead = (*theta.shape[:-1], self.channels)
        psds = self.physical(theta)[..., : self.channels * self.psd_size].reshape(
            *lead, self.psd_size
        )
        return psds[..., len(self.knots) :].reshape(*lead, len(self.orders), 4)

    def parameters(self, theta: np.ndarray) -> dict[str, np.ndarray]:
        """The paper's parameters. Channels, knots and nulls are numbered from 0."""
        knots, names = range(len(self.knots)), []
        for i in range(self.channels):
            names += [f"ln_psd_{i}[{k}]" for k in knots]
            for null in range(len(self.orders)):
                names += [f"{name}_{i}[{null}]" for name in ("f0", "q", "f_low", "f_high")]
        for i, j in combinations(range(self.channels), 2):
            names += [f"{part}_r_{i}_{j}[{k}]" for part in ("re", "im") for k in knots]
        return dict(zip(names, self.physical(theta).T, strict=True))

    def nulls(self, theta: np.ndarray, stretch: Stretch | None = None) -> list[NullDraws]:
        """Each channel's f0 of each null."""
        centres = self.null_parameters(theta)[..., 0]
        return [
            NullDraws(i, int(self.orders[k]), centres[:, i, k])
            for i, k in np.ndindex(centres.shape[1:])
        ]


@dataclass(frozen=True, eq=False)
class CoherencyModel(AkimaModel):
    """One pair's parameters alone, for data that have been divided by their fixed PSDs."""

    @property
    def formula(self) -> Formula:
        """The pair's matrix, with ones on its diagonal."""
        return _coherency_formula

    def knot_indices(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """As for the whole matrix, with no PSDs."""
        real, imaginary = np.arange(len(self.low)).reshape(2, 1, -1)
        return real[:0], real, imaginary


def akima_of(model: Model | None) -> AkimaModel:
    """The family of spectra of an Akima `model`."""
    assert model is not None and isinstance(model.spectral, AkimaModel)
    return model.spectral


def psd_parts(values: Array, grid: Grid) -> tuple[Array, list[tuple[Array, Array]]]:
    """From one channel's parameters: the spline g, and each null's ln L and taper (frequency,)."""
    size, f = len(grid.knots), grid.f
    g, nulls = grid.coefficients(values[:size]), values[size:].reshape(-1, 4)
    centre, quality, low, high = nulls.T
    ends = jnp.stack([low, high])
    at_ends = (g @ spline.basis(grid.knots, jnp.log(ends.ravel()))).reshape(ends.shape)
    floor = jnp.mean(at_ends - _rise(ends, centre, quality, grid.orders), axis=0)  # ln S_min
    parts = []
    for k, order in enumerate(grid.orders):
        rising = (f - low[k]) * (1 / (centre - low))[k]
        falling = (high[k] - f) * (1 / (high - centre))[k]
        taper = _sine_squared(jnp.maximum(jnp.minimum(rising, falling), 0))
        parts.append((floor[k] + _rise(f, centre[k], quality[k], order), taper))
    return g @ grid.basis, parts


def _rise(f: Array, centre: Array, quality: Array, order: Array) -> Array:
    """ln(L / S_min) of an inverse Lorentzian of order 2 or 4."""
    square = (2 * quality / centre * (f - centre)) ** 2
    return jnp.log(1 + square * jnp.where(order > 2, square, 1))


def _sine_squared(u: Array) -> Array:
    """sin^2(pi u / 2) for u from 0 to 1, to 1e-13. XLA does not vectorise its own sine."""
    x, series = jnp.pi * (u - 0.5), 1.0
    for n in range(16, 0, -2):
        series = 1 - series * x**2 * (1 / (n * (n + 1)))
    return 0.5 + 0.5 * x * series


def log_psd(values: Array, grid: Grid) -> Array:
    """ln S (frequency,), from one channel's parameters."""
    g, nulls = materialise(psd_parts(values, grid))
    return materialise(g + sum(taper * (lorentzian - g) for lorentzian, taper in nulls))


def coherency(values: Array, grid: Grid) -> RealImag:
    """r tanh|r| / |r|, from one pair's parameters."""
    re, im = (grid.coefficients(part) @ grid.basis for part in values.reshape(2, -1))
    modulus = jnp.sqrt(re**2 + im**2 + 1e-300)
    return RealImag(re, im).scaled(jnp.tanh(modulus) / modulus)


def _assembled(roots: list[Array], coherencies: list[RealImag]) -> RealImag:
    """S from the square root of each PSD, and the coherency of each pair."""
    size = len(roots)
    cells = {(i, i): RealImag(roots[i] ** 2, jnp.zeros_like(roots[i])) for i in range(size)}
    for (i, j), rho in zip(combinations(range(size), 2), coherencies, strict=True):
        cells[i, j] = rho.scaled(roots[i] * roots[j])
        cells[j, i] = cells[i, j].conj()
    return stacked([[cells[i, j] for j in range(size)] for i in range(size)])


@dataclass(frozen=True)
class _MatrixFormula:
    channels: int

    def __call__(self, theta: Array, grid: Grid) -> RealImag:
        knots = len(grid.knots)
        psd_size = knots + 4 * len(grid.orders)
        psds, pairs = jnp.split(grid.physical(theta), [self.channels * psd_size])
        roots = jnp.exp(jax.vmap(log_psd, (0, None))(psds.reshape(-1, psd_size), grid) / 2)
        rho = jax.vmap(coherency, (0, None))(pairs.reshape(-1, 2 * knots), grid)
        roots, rho = materialise((roots, rho))
        return _assembled(list(roots), [rho.at(k) for k in range(len(rho.re))])


def _coherency_formula(theta: Array, grid: Grid) -> RealImag:
    return _assembled([jnp.ones_like(grid.f)] * 2, [coherency(grid.physical(theta), grid)])
