"""A first guess at the smooth part, from band averages of the periodogram."""

from typing import NamedTuple

import numpy as np

from lisa_noise.bins import Bins, merge
from lisa_noise.linalg.algebra import RealImag
from lisa_noise.linalg.matrices import psds
from lisa_noise.models.spline import basis
from lisa_noise.models.spline.factors import SPREAD, NullFactor

# Fourier bins in a band, at least: enough for its matrix to be well conditioned.
MIN_BAND_BINS, MIN_BINS_PER_CHANNEL = 30, 4
CORE_REACH = 2 * SPREAD  # of a null's frequency: nearer bins are left out of the averages,
MAX_CORE_SINE = 0.7  # but never more than half of those between two zeros of a comb
# The principal components replace the channels if they leave under this share of the dependence.
MAX_DEPENDENCE_LEFT = 1 / 3
TRIAL_STIFFNESSES = np.logspace(0, 8, 9)  # from a free spline to a rigid one
LEVEL_STIFFNESS = 3.0  # the guess at ln D may bend by about 0.6 from knot to knot
RIDGE = 1e-3  # the precision of a coefficient that no band sees


class Curves(NamedTuple):
    """Each band's own ln D and T, laid out like the spline model's coefficients."""

    values: np.ndarray  # (p, p, band)
    precision: np.ndarray  # (p, p, band): their inverse variances


def band_averages(
    fine: Bins, factors: list[NullFactor], band: tuple[float, float], count: int
) -> Bins:
    """Return up to `count` averages away from the nulls' cores, with the factors divided out."""
    envelope, weight = np.ones(len(fine.f)), fine.weight.copy()
    for factor in factors:
        phase, dphase_dlnf = factor.phase(fine.f)
        outside = np.abs(np.sin(phase)) > np.minimum(CORE_REACH * dphase_dlnf, MAX_CORE_SINE)
        envelope *= np.where(outside, np.sin(phase) ** 2, 1.0)
        weight *= outside
    least = max(MIN_BAND_BINS, MIN_BINS_PER_CHANNEL * len(fine.power.re))
    index = _band_index(basis.coordinate(fine.f, *band), weight, 1 / count, least)
    return merge(Bins(fine.f, weight, fine.power.scaled(1 / envelope)), index, index[-1] + 1)


def _band_index(u: np.ndarray, weight: np.ndarray, width: float, least: float) -> np.ndarray:
    """Return each bin's band, for bands at least `width` wide in `u` and of the weight `least`."""
    total = np.cumsum(weight)
    least = min(least, total[-1] / 2)
    index, first = np.zeros(len(u), int), 0
    while True:
        heavy_enough = np.searchsorted(total, total[first] - weight[first] + least) + 1
        wide_enough = np.searchsorted(u, u[first] + width)
        first = int(max(heavy_enough, wide_enough))
        if first >= len(u) or total[-1] - total[first] < least:
            return index
        index[first:] += 1


def choose_frame(bands: Bins) -> np.ndarray:
    """Return the channels, or their principal components if those are much nearer to independent.

    Channels that are alike then leave most splines flat or equal, which the prior rewards.
    """
    power = bands.power.joined()
    scale = np.exp(np.average(np.log(psds(power)), axis=0, weights=bands.weight) / 2)
    scaled = power / np.outer(scale, scale)
    scaled /= np.einsum("nii->n", scaled).real[:, None, None]
    # The mean of the inverses is ruled by the most singular bands, where the frame matters most.
    _, components = np.linalg.eigh(np.linalg.inv(scaled).real.mean(axis=0))
    components *= np.copysign(1, components[0])

    def dependence(frame: np.ndarray) -> float:
        """Return the mutual information of the frame's combinations, for a typical band [nats]."""
        variances = np.einsum("ia,nij,ja->na", frame, scaled, frame).real
        return float(np.mean(np.log(variances).sum(axis=1) - np.linalg.slogdet(scaled)[1]))

    channels = np.eye(len(scale))
    worth_it = dependence(components) < MAX_DEPENDENCE_LEFT * dependence(channels)
    return scale[:, None] * (components if worth_it else channels)


def cholesky_curves(frame: np.ndarray, bands: Bins) -> Curves:
    """Factorise each band's matrix as U T^-1 D T^-H U^T, where U is the `frame`."""
    inverse = np.linalg.inv(frame)
    lower = np.linalg.cholesky(inverse @ bands.power.joined() @ inverse.T)
    root_d = psds(lower)
    t = RealImag.of(np.linalg.inv(lower / root_d[:, None, :]))
    values, precision = np.zeros((2, *t.re.shape))
    for i, d in enumerate(root_d.T**2):
        values[i, i], precision[i, i] = np.log(d), bands.weight
        for j in range(i):  # T_ij is a coefficient in the regression of combination i on j
            values[i, j], values[j, i] = t.re[i, j], t.im[i, j]
            precision[i, j] = precision[j, i] = 2 * bands.weight * root_d[:, j] ** 2 / d
    return Curves(values, precision)


def description_length(splines: np.ndarray, curves: Curves, error: float) -> float:
    """Return -2 ln evidence of each ln D in the basis `splines` at its best stiffness, summed.

    Each band's ln D is taken to have the rms `error` beside its statistical one.
    """
    rough = basis.differences(len(splines), 3)
    penalties = TRIAL_STIFFNESSES[:, None, None, None] * (rough.T @ rough)
    levels = Curves(curves.values.diagonal().T, 1 / (1 / curves.precision.diagonal().T + error**2))
    return float(_penalised_fit(splines, levels, penalties)[1].min(axis=0).sum())


def smoothed(splines: np.ndarray, curves: Curves) -> np.ndarray:
    """Return coefficients, (p, p, knot), of the basis `splines` that follow the `curves`."""
    rough = basis.differences(len(splines), 2)
    is_level = np.eye(len(curves.values), dtype=bool)
    stiffness = np.where(is_level, LEVEL_STIFFNESS, np.median(curves.precision, axis=-1))
    return _penalised_fit(splines, curves, stiffness[..., None, None] * (rough.T @ rough))[0]


def _penalised_fit(
    splines: np.ndarray, curves: Curves, penalty: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the penalised least-squares fit, and -2 ln of its evidence. Leading axes broadcast."""
    penalty = penalty + RIDGE * np.eye(len(splines))
    normal = (splines * curves.precision[..., None, :]) @ splines.T + penalty
    target = (curves.precision * curves.values) @ splines.T
    best = np.linalg.solve(normal, target[..., None])[..., 0]
    chi2 = np.sum(curves.precision * curves.values**2, axis=-1) - np.sum(best * target, axis=-1)
    return best, chi2 + np.linalg.slogdet(normal)[1] - np.linalg.slogdet(penalty)[1]
