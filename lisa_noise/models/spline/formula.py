"""The spline model's spectrum, step by step as in docs/method.md.

Each step keeps the matrix positive definite. Matrices are nested lists of real and imaginary
arrays over frequency (`linalg/algebra.py`), which XLA compiles into a few fast loops.
"""

from typing import NamedTuple

import numpy as np

from lisa_noise.linalg import wide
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
    sandwich,
    stacked,
    unstacked,
)
from lisa_noise.linalg.runtime import jnp
from lisa_noise.models.spline.parameters import (
    SHIFT_UNIT,
    ChannelNull,
    CoupledNull,
    Floor,
    Layout,
    Parameters,
)
from lisa_noise.models.spline.triangle import with_triangle_null


class ChannelGrid(NamedTuple):
    """A channel factor at each frequency. Every array is (frequency,)."""

    sine: Array
    cosine: Array
    dphase_dlnf: Array
    drift_gain: Array  # dphase_dlnf, faded out towards zero frequency
    leakage: Array  # the floor that the window's kernel puts under the squared sine


class CoupledGrid(NamedTuple):
    """A coupled factor at each frequency."""

    sine: Array  # (frequency,)
    slope: Array  # (zero, frequency): the sine's derivative by ln f, faded out away from the zero
    in_core: Array  # (zero, frequency): 1 at the zero, and 0 far from it


class Grid(NamedTuple):
    """All that the formula needs to know of the frequencies."""

    basis: Array  # (knot, frequency)
    ramp: Array  # (frequency,): f / fmax
    frame: Array  # (p, p)
    coupled_factors: list[CoupledGrid]
    channel_factors: list[ChannelGrid]
    triangle: Array | None  # (coefficient, frequency): it stands for both kinds of factor
    floor_scale: Array | None  # (p,): the unit of the floor's amplitudes, if there is a floor
    projection: Array | None  # (observed channel, p)

    @property
    def layout(self) -> Layout:
        """The shapes of the parameters that go with this grid."""
        zeros = [len(factor.slope) for factor in self.coupled_factors]
        floors = int(self.floor_scale is not None)
        channel_factors = len(self.channel_factors) if self.triangle is None else 1
        return Layout(len(self.frame), len(self.basis), zeros, channel_factors, floors)


def formula(theta: Array, grid: Grid) -> RealImag:
    """Return S, (p, p, frequency), for the parameters `theta` (parameter,)."""
    parameters = grid.layout.unpack(theta)
    is_smooth = not (parameters.coupled_nulls or parameters.channel_nulls or parameters.floors)
    if wide.serves(parameters.coefficients) and is_smooth and grid.projection is None:
        return _wide_formula(parameters.coefficients, parameters.delay, grid)
    root = smooth_root(parameters.coefficients, grid)
    if grid.triangle is None:
        spectrum = with_separate_nulls(root, parameters, grid)
    else:
        (null,) = parameters.channel_nulls
        drift_root = covariance_root(null.log_width, null.drift_correlation)
        smooth, shift = materialise(gram(root, root)), SHIFT_UNIT * null.shift
        spectrum = with_triangle_null(smooth, shift, drift_root, grid.triangle)
    spectrum = with_delays(spectrum, parameters.delay, grid.ramp)
    for floor in parameters.floors:
        spectrum = with_floor(spectrum, floor, grid)
    if grid.projection is not None:
        rows = [list(map(real, row)) for row in unstacked(grid.projection)]
        spectrum = sandwich(rows, materialise(spectrum))
    return stacked(materialise(spectrum))


def with_separate_nulls(root: Entries, parameters: Parameters, grid: Grid) -> Entries:
    """Apply the coupled factors and then the channel factors to G G^H, where G is `root`."""
    p = len(root)
    blur: list[Array] = [ZERO] * p
    offsets: list[Array] = [ZERO] * p
    for coupled, factor in zip(parameters.coupled_nulls, grid.coupled_factors, strict=True):
        root, blur = with_coupled_null(root, blur, coupled, factor)
        here = jnp.unstack(coupled.offset.T @ factor.in_core)
        offsets = [before + added for before, added in zip(offsets, here, strict=True)]
    spectrum = gram(root, root)
    for i in range(p):
        spectrum[i][i] = spectrum[i][i].plus(real(blur[i]))

    for null, sines in zip(parameters.channel_nulls, grid.channel_factors, strict=True):
        spectrum = with_channel_null(spectrum, null, sines, offsets)
    return spectrum


def _wide_formula(coefficients: Array, delay: Array, grid: Grid) -> RealImag:
    """Return G G^H with its delays, on whole matrices: `formula` for many channels and no nulls."""
    p = len(coefficients)
    curves = materialise((coefficients.reshape(p * p, -1) @ grid.basis).reshape(p, p, -1))
    below = RealImag(curves, curves.swapaxes(0, 1)).scaled(np.tri(p, k=-1)[..., None])
    root_d = materialise(jnp.exp(wide.diagonal(curves) / 2))
    root = wide.unit_lower_inverse(materialise(below)).scaled(root_d)
    root = RealImag(*(jnp.tensordot(grid.frame, part, 1) for part in root))
    top_phases = jnp.append(0.0, delay)[:, None, None]
    root = materialise(root.times(_phasor(top_phases, grid.ramp)))
    return wide.product(root, materialise(root.adjoint()))


def smooth_root(coefficients: Array, grid: Grid) -> Entries:
    """Return G = U T^-1 sqrt(D), with U the frame. The smooth part of S is G G^H."""
    p, xp = len(coefficients), coefficients.__array_namespace__()
    curves = unstacked((coefficients.reshape(p * p, -1) @ grid.basis).reshape(p, p, -1))
    rows = [list(map(real, row)) for row in unstacked(grid.frame)]
    for row in rows:
        for k in reversed(range(p)):  # back substitution
            for i in range(k + 1, p):
                t_ik = RealImag(curves[i][k], curves[k][i])
                row[k] = row[k].minus(row[i].times(t_ik))
    root_d = [xp.exp(curves[k][k] / 2) for k in range(p)]
    return materialise([list(map(RealImag.scaled, row, root_d)) for row in rows])


def coupling_matrix(null: CoupledNull) -> RealImag:
    """Return F, (..., zero, p, p): a real matrix conjugated by diagonal phases."""
    xp = null.phase.__array_namespace__()
    phase = xp.concat([xp.zeros((*null.phase.shape[:-1], 1)), null.phase], axis=-1)
    difference = phase[..., :, None] - phase[..., None, :]
    return RealImag(xp.cos(difference), xp.sin(difference)).scaled(SHIFT_UNIT * null.matrix)


def with_coupled_null(
    root: Entries, blur: list[Array], null: CoupledNull, factor: CoupledGrid
) -> tuple[Entries, list[Array]]:
    """Apply a coupled factor to S = G G^H + diag(blur), and return the new G and blur.

    G becomes (sine - slope F) G. The drift adds (slope width)^2 times each PSD to the blur.
    """
    psds = [
        sum(entry.times(entry.conj()).re for entry in row) + low
        for row, low in zip(root, blur, strict=True)
    ]
    result = [[entry.scaled(factor.sine) for entry in row] for row in root]
    blur = [low * factor.sine**2 for low in blur]
    couplings, variances = materialise((coupling_matrix(null), jnp.exp(2 * null.log_width)))
    for zero, variance in enumerate(unstacked(variances)):
        slope = factor.slope[zero]
        mixed = product(entries(couplings.at(zero)), root)
        for i, psd in enumerate(psds):
            result[i] = [a.minus(b.scaled(slope)) for a, b in zip(result[i], mixed[i], strict=True)]
            blur[i] = blur[i] + variance[i] * slope**2 * psd
    return materialise((result, blur))


def with_channel_null(
    spectrum: Entries, null: ChannelNull, factor: ChannelGrid, offsets: list[Array]
) -> Entries:
    """Multiply S_ij by the mean of s_i s_j, where s_i is the drifting sine of channel i.

    A cross-spectrum therefore changes sign between the zeros of its two channels.
    """
    sines, slopes = [], []
    for shift, offset in zip(jnp.unstack(null.shift), offsets, strict=True):
        # The lag is a few hundredths of a radian, so short series do for its sine and cosine.
        lag = SHIFT_UNIT * (shift + offset) * factor.dphase_dlnf
        sin_lag, cos_lag = lag - lag**3 / 6, 1 - lag**2 / 2
        sines.append(factor.sine * cos_lag - factor.cosine * sin_lag)
        slopes.append((factor.cosine * cos_lag + factor.sine * sin_lag) * factor.drift_gain)
    drift = unstacked(covariance(null.log_width, null.drift_correlation))
    sines, slopes, drift = materialise((sines, slopes, drift))

    def entry(i: int, j: int) -> RealImag:
        mean_product = sines[i] * sines[j] + drift[i][j] * slopes[i] * slopes[j] + factor.leakage
        return materialise(spectrum[i][j].scaled(mean_product))

    return hermitian(len(spectrum), entry)


def covariance_root(log_sigma: Array, correlation: Array) -> Array:
    """Return a covariance's Cholesky factor, (p, p), from ln sigma and a unit triangle."""
    p, xp = len(log_sigma), log_sigma.__array_namespace__()
    below = np.eye(p * p)[np.ravel_multi_index(np.tril_indices(p, -1), (p, p))]
    lower = np.eye(p) + (correlation @ below).reshape(p, p)
    return lower * (xp.exp(log_sigma) / xp.linalg.norm(lower, axis=1))[:, None]


def covariance(log_sigma: Array, correlation: Array) -> Array:
    """Return the covariance itself, (p, p)."""
    root = covariance_root(log_sigma, correlation)
    return root @ root.T


def with_delays(spectrum: Entries, delay: Array, ramp: Array) -> Entries:
    """Turn each channel by a phase that grows with frequency, which spares Im T that shape."""
    phasors = [real(1.0), *(_phasor(top_phase, ramp) for top_phase in jnp.unstack(delay))]

    def entry(i: int, j: int) -> RealImag:
        if i == j:
            return real(spectrum[i][i].re)
        return spectrum[i][j].times(phasors[i].times(phasors[j].conj()))

    return hermitian(len(spectrum), entry)


def _phasor(top_phase: Array, ramp: Array) -> RealImag:
    half = top_phase * ramp / 2  # (1 + i half) / (1 - i half) is nearly exp(2 i half)
    return materialise(RealImag(1 - half**2, 2 * half).scaled(1 / (1 + half**2)))


def with_floor(spectrum: Entries, floor: Floor, grid: Grid) -> Entries:
    """Add noise with a constant real covariance, and a level that is exponential in f."""
    assert grid.floor_scale is not None
    scaled = covariance(floor.log_level, floor.correlation)
    scaled *= jnp.outer(grid.floor_scale, grid.floor_scale)
    matrix, tilt = materialise((unstacked(scaled), jnp.exp(floor.slope[0] * grid.ramp)))
    return hermitian(len(spectrum), lambda i, j: spectrum[i][j].plus(real(matrix[i][j] * tilt)))
