"""A first guess at the matrix model, from band averages of the periodogram."""

import numpy as np
import scipy.linalg

from lisa_noise.algebra import Split
from lisa_noise.bins import Bins, merge
from lisa_noise.matrix import splines
from lisa_noise.matrix.factors import Factor
from lisa_noise.matrix.shape import SHIFT, MatrixShape
from lisa_noise.nulls import Dip

BAND = 30  # Fourier bins, at least, in a band: enough for its matrix to be well conditioned


def first_guess(
    fine: Bins, factors: list[tuple[Factor, Dip]], band: tuple[float, float], kernel_width: float, knots: int
) -> tuple[MatrixShape, np.ndarray]:
    """The shape, and parameters near the mode."""
    bands = _band_averages(fine, [factor for factor, _ in factors], band, 2 * knots)
    table = np.array([(factor.centre, factor.comb, factor.mixing) for factor, _ in factors], float).reshape(-1, 3)
    shape = MatrixShape(*band, kernel_width, _frame(bands), knots, *splines.even_knots(knots), table)
    theta = np.zeros(shape.size)
    parameters = shape.unpack(theta)
    parameters.coefficients[:] = _coefficients(shape, bands)
    for own, (_, dip) in zip(parameters.own, (pair for pair in factors if not pair[0].mixing), strict=True):
        own.shift[:] = (1 - dip.centre / dip.frequencies) / SHIFT
        own.log_width[:] = np.log(dip.widths / dip.centre)
    for mixing, (_, dip) in zip(parameters.mixing, (pair for pair in factors if pair[0].mixing), strict=True):
        shift = 1 - dip.centre / dip.frequencies
        mixing.matrix[:] = np.diag(shift) / SHIFT
        mixing.log_width[:] = np.log(np.hypot(2 * shift.std(), dip.widths.max() / dip.centre))
    return shape, theta


def _band_averages(fine: Bins, factors: list[Factor], band: tuple[float, float], count: int) -> Bins:
    """Averages away from the nulls' cores, with the null factors divided out."""
    envelope, weight = np.ones(len(fine.f)), fine.weight.copy()
    for factor in factors:
        phase, lever = factor.phase(fine.f)
        envelope *= np.sin(phase) ** 2 + (1e-4 * lever) ** 2
        weight *= np.abs(np.sin(phase)) > np.minimum(0.03 * lever, 0.7)
    total, u = np.cumsum(weight), splines.coordinate(fine.f, *band)
    least = min(max(BAND, 4 * len(fine.power.re)), total[-1] / 2)
    index, first = np.zeros(len(u), int), 0
    while True:
        before = total[first] - weight[first]
        first = max(np.searchsorted(total, before + least) + 1, np.searchsorted(u, u[first] + 1 / count))
        if first >= len(u) or total[-1] - total[first] < least:
            return merge(Bins(fine.f, weight, fine.power.scaled(1 / envelope)), index, index[-1] + 1)
        index[first:] += 1


def _frame(bands: Bins) -> np.ndarray:
    """The channels, or their principal components if those are much nearer to independent across the band.

    Channels that are alike then leave most splines flat or equal, and the penalties switch those off.
    """
    power = bands.power.joined()
    psd = np.einsum("nii->ni", power).real
    scale = np.exp(np.average(np.log(psd), axis=0, weights=bands.weight) / 2)
    scaled = power / np.outer(scale, scale)
    scaled /= np.einsum("nii->n", scaled).real[:, None, None]
    # The mean of the inverses is ruled by the most singular bands, where the frame matters most.
    _, vectors = np.linalg.eigh(np.linalg.inv(scaled).real.mean(axis=0))
    vectors *= np.sign(vectors[0] + 1e-30)

    def dependence(frame: np.ndarray) -> float:
        variances = np.einsum("ia,nij,ja->na", frame, scaled, frame).real
        return float(np.mean(np.log(variances).sum(axis=1) - np.linalg.slogdet(scaled)[1]))

    unit = np.eye(len(scale))
    return scale[:, None] * (vectors if dependence(vectors) < dependence(unit) / 3 else unit)


def _coefficients(shape: MatrixShape, bands: Bins) -> np.ndarray:
    """Each band's Cholesky factors, smoothed by weighted least squares."""
    inverse = np.linalg.inv(shape.frame)
    lower = np.linalg.cholesky(inverse @ bands.power.joined() @ inverse.T)
    root = np.einsum("nii->ni", lower).real
    t = Split.of(np.linalg.inv(lower / root[:, None, :]))
    p, basis = len(inverse), shape.basis(bands.f)
    rough = np.diff(np.eye(shape.knots), 2, axis=0)
    coefficients = np.zeros((p, p, shape.knots))
    for i, j in np.ndindex(p, p):
        curve = 2 * np.log(root[:, i]) if i == j else t.re[i, j] if i > j else t.im[j, i]
        weight = bands.weight * (root[:, min(i, j)] / root[:, max(i, j)]) ** 2
        stiffness = 3.0 if i == j else np.median(weight)
        normal = (basis * weight) @ basis.T + stiffness * (rough.T @ rough + 1e-9 * np.eye(shape.knots))
        coefficients[i, j] = scipy.linalg.solve(normal, basis @ (weight * curve), assume_a="pos")
    return coefficients
