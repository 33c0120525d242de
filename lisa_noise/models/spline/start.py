"""A first guess at the matrix model, from band averages of the periodogram."""

import numpy as np

from lisa_noise.bins import Bins, merge
from lisa_noise.linalg.algebra import RealImag
from lisa_noise.linalg.matrices import psds
from lisa_noise.models.nulls import Dip
from lisa_noise.models.spline import basis as splines
from lisa_noise.models.spline.factors import NullFactor
from lisa_noise.models.spline.model import SplineModel
from lisa_noise.models.spline.parameters import SHIFT_UNIT

BAND = 30  # Fourier bins, at least, in a band: enough for its matrix to be well conditioned
STEEP = 2.0  # e-folds; a band's average scatters by 0.2


def first_guess(
    fine: Bins,
    factors: list[tuple[NullFactor, Dip]],
    band: tuple[float, float],
    kernel_width: float,
    knots: int,
) -> tuple[SplineModel, np.ndarray]:
    """The shape, and parameters near the mode."""
    bands = _band_averages(fine, [factor for factor, _ in factors], band, 2 * knots)
    table = np.array(
        [(factor.centre, factor.comb, factor.coupled) for factor, _ in factors], float
    ).reshape(-1, 3)
    frame = _frame(bands)
    curves = _cholesky_curves(frame, bands)
    shapes = [
        SplineModel(*band, value, kernel_width, frame, knots, *splines.even_knots(knots), table)
        for value in (splines.LOGARITHMIC, splines.LINEAR)
    ]
    shape = min(
        shapes[:1] if _starts_steeply(shapes[1], bands.f, curves[0]) else shapes,
        key=lambda shape: _description_length(shape.basis(bands.f), *curves),
    )
    theta = np.zeros(shape.size)
    parameters = shape.unpack(theta)
    parameters.coefficients[:] = _smoothed(shape.basis(bands.f), *curves)
    for own, (_, dip) in zip(
        parameters.channel_nulls, (pair for pair in factors if not pair[0].coupled), strict=True
    ):
        own.shift[:] = (1 - dip.centre / dip.frequencies) / SHIFT_UNIT
        own.log_width[:] = np.log(dip.widths / dip.centre)
    for mixing, (_, dip) in zip(
        parameters.coupled_nulls, (pair for pair in factors if pair[0].coupled), strict=True
    ):
        shift = 1 - dip.centre / dip.frequencies
        mixing.matrix[:] = np.diag(shift) / SHIFT_UNIT
        mixing.log_width[:] = np.log(np.hypot(2 * shift.std(), dip.widths.max() / dip.centre))
    return shape, theta


def _band_averages(
    fine: Bins, factors: list[NullFactor], band: tuple[float, float], count: int
) -> Bins:
    """Averages away from the nulls' cores, with the null factors divided out."""
    envelope, weight = np.ones(len(fine.f)), fine.weight.copy()
    for factor in factors:
        phase, dphase_dlnf = factor.phase(fine.f)
        envelope *= np.sin(phase) ** 2 + (1e-4 * dphase_dlnf) ** 2
        weight *= np.abs(np.sin(phase)) > np.minimum(0.03 * dphase_dlnf, 0.7)
    total, u = np.cumsum(weight), splines.coordinate(fine.f, *band)
    least = min(max(BAND, 4 * len(fine.power.re)), total[-1] / 2)
    index, first = np.zeros(len(u), int), 0
    while True:
        before = total[first] - weight[first]
        first = max(
            np.searchsorted(total, before + least) + 1, np.searchsorted(u, u[first] + 1 / count)
        )
        if first >= len(u) or total[-1] - total[first] < least:
            return merge(
                Bins(fine.f, weight, fine.power.scaled(1 / envelope)), index, index[-1] + 1
            )
        index[first:] += 1


def _frame(bands: Bins) -> np.ndarray:
    """The channels, or their principal components if those are much nearer to independent across the band.

    Channels that are alike then leave most splines flat or equal, and the penalties switch those off.
    """
    power = bands.power.joined()
    psd = psds(power)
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


def _cholesky_curves(frame: np.ndarray, bands: Bins) -> tuple[np.ndarray, np.ndarray]:
    """Each band's ln D and T, laid out like the coefficients (p, p, band), and their inverse variances."""
    inverse = np.linalg.inv(frame)
    lower = np.linalg.cholesky(inverse @ bands.power.joined() @ inverse.T)
    root = psds(lower)
    t = RealImag.of(np.linalg.inv(lower / root[:, None, :]))
    curves, weights = np.zeros((2, *t.re.shape))
    for i, j in np.ndindex(frame.shape):
        curves[i, j] = 2 * np.log(root[:, i]) if i == j else t.re[i, j] if i > j else t.im[j, i]
        weights[i, j] = (
            bands.weight * (1 if i == j else 2) * (root[:, min(i, j)] / root[:, max(i, j)]) ** 2
        )
    return curves, weights


def _starts_steeply(shape: SplineModel, f: np.ndarray, curves: np.ndarray) -> bool:
    """Whether some ln D changes much between the first two knots of `shape`.

    Those knots can pass through the few band averages there, so the evidence does not see how badly they fit inside.
    """
    first = np.einsum("iin->in", curves)[:, shape.coordinate(f) < shape.spacings[0]]
    return bool(first.size and np.ptp(first, axis=1).max() > STEEP)


def _penalised(
    basis: np.ndarray, curves: np.ndarray, weights: np.ndarray, penalty: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Coefficients of penalised least squares, and -2 ln of its evidence. Leading axes broadcast."""
    penalty = penalty + 1e-3 * np.eye(len(basis))
    normal, target = (
        (basis * weights[..., None, :]) @ basis.T + penalty,
        (weights * curves) @ basis.T,
    )
    best = np.linalg.solve(normal, target[..., None])[..., 0]
    misfit = np.sum(weights * curves**2, axis=-1) - np.sum(best * target, axis=-1)
    return best, misfit + np.linalg.slogdet(normal)[1] - np.linalg.slogdet(penalty)[1]


def _description_length(basis: np.ndarray, curves: np.ndarray, weights: np.ndarray) -> float:
    """-2 ln evidence of the curves in this basis, each at its best stiffness."""
    rough = np.diff(np.eye(len(basis)), 3, axis=0)
    penalties = np.logspace(0, 8, 9)[:, None, None, None, None] * (rough.T @ rough)
    return float(_penalised(basis, curves, weights, penalties)[1].min(axis=0).sum())


def _smoothed(basis: np.ndarray, curves: np.ndarray, weights: np.ndarray) -> np.ndarray:
    rough = np.diff(np.eye(len(basis)), 2, axis=0)
    stiffness = np.where(np.eye(len(curves)), 3.0, np.median(weights, axis=-1))
    return _penalised(basis, curves, weights, stiffness[..., None, None] * (rough.T @ rough))[0]
