"""The spline model's prior: kinds of simplicity, with the evidence deciding how much each counts.

The prior is Gaussian. Wide, independent normals make it proper, and penalties do the rest.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.linalg
import scipy.sparse

from lisa_noise.bins import Bins
from lisa_noise.models.prior import Penalty, Prior
from lisa_noise.models.spline.basis import LOGARITHMIC, differences
from lisa_noise.models.spline.model import SplineModel
from lisa_noise.models.spline.parameters import Parameters, embedded

# Standard deviations of the independent normals, in the units of `parameters.py`.
COEFFICIENT_SIGMA = 20.0  # S may span 17 decades either way
DELAY_SIGMA, PHASE_SIGMA = 0.3, 0.1  # [rad]: anything larger is left to the splines
SHIFT_SIGMA, COUPLING_SIGMA = 30.0, 20.0  # further off, a null would not be the dip that was found
OFFSET_SIGMA = 0.1  # an offset is a width squared over a shift
LOG_WIDTH_SIGMA = 1.0  # around the dips' own widths, which are known to a factor of two or three
CORRELATION_SIGMA = 1.5  # makes a correlation about uniform from -1 to 1
# A coupled null starts as wide as its zeros lie apart, which bounds its width from above.
COUPLED_WIDTH_DROP = COUPLED_LOG_WIDTH_SIGMA = 1.5
FLOOR_SIGMA = 2.0  # of its level and slope, around a white floor at the bottom of the deepest null
# A combination that is not observed stays near its first guess, wherever the nulls do not show it.
HIDDEN_LEVEL_SIGMA, HIDDEN_T_SIGMA = 1.0, 0.1

# Where the evidence's search starts, as one over the square of a typical value of the rows.
LOOSE, MODERATE, STIFF = 1.0, 100.0, 1e4
DETAIL_WEIGHT = 10.0

LEVEL_ZONES, CONTRAST_ZONES = 4, 3  # stretches of the band with their own weights: about a decade
# The evidence alone often peaks at an infinite weight, which claims to know that a faint wiggle is
# absent. A flat prior on the rms roughness, in place of one on its logarithm, keeps one degree of
# freedom spare. A contrast has two penalties, so the zones of its curvature get half of one: on
# simulated weeks, a whole one costs 5 nats or more for a few points of coverage.
SPARE, CURVATURE_SPARE = 1.0, 0.5
# A flat prior is improper where data are few. So the spare fades out below this many Fourier bins
# to a knot, at which one knot's level is known to 10%.
BINS_FOR_SPARE = 100.0
# Curves that are turned to their principal components. Among more, the first would be noise.
MAX_SHARED_CURVES = 3


class Term(NamedTuple):
    """One penalty."""

    rows: np.ndarray  # (row, parameter): combinations that should be small
    weight: float  # where the evidence's search starts
    zones: int = 1  # stretches of the rows, and so of the band, that each have their own weight
    spare: np.ndarray | float = 0.0  # degrees of freedom that each zone leaves free


def prior_of(
    spline: SplineModel, start: np.ndarray, bins: Bins, earlier: Prior | None = None
) -> Prior:
    """Return the prior of a spline model.

    Parameters
    ----------
    spline : SplineModel
        The model's structure.
    start : ndarray, shape (parameter,)
        A first guess, on which the priors of the nulls' widths are centred.
    bins : Bins
        The data, of which only the frequencies and the weights matter.
    earlier : Prior, optional
        That of the same model before knots were added. Its centre and its weights are kept.
    """
    mean, sigma = _normals(spline, spline.unpack(start))
    rows = spline.unpack(np.eye(spline.size))  # rows.x[:, i] @ theta is theta's x[i]
    terms = [
        *_smoothness(spline, rows, spline.unpack(start), bins),
        *_null_likeness(spline, rows),
        *_detail(spline, rows),
    ]
    penalty = Penalty(
        scipy.sparse.csr_array(np.vstack([term.rows for term in terms])),
        scipy.linalg.block_diag(*(zone_shares(len(term.rows), term.zones) for term in terms)),
        np.concatenate([np.full(term.zones, term.weight) for term in terms]),
        np.concatenate([np.full(term.zones, term.spare) for term in terms]),
    )
    if earlier is not None and earlier.penalty is not None:
        penalty.weights[: len(earlier.penalty.weights)] = earlier.penalty.weights
        added = (spline.size - len(earlier.mean)) // len(spline.frame) ** 2
        before = spline.layout._replace(splines=len(spline.centres) - added)
        mean = embedded(earlier.mean, before, spline.layout)
    return Prior(mean, sigma, penalty)


def zone_shares(rows: int, zones: int) -> np.ndarray:
    """Return how much of each zone's weight falls on each row, (row, zone): ramps that sum to 1.

    The outer zones are flat from their centres outwards. Otherwise the last row alone could be set
    free, and a curve would spend its spare freedom on a kink at the band's edge.
    """
    place = np.clip(np.linspace(-0.5, zones - 0.5, rows), 0, zones - 1)
    return np.maximum(1 - np.abs(place[:, None] - np.arange(zones)), 0)


def _normals(spline: SplineModel, guess: Parameters) -> tuple[np.ndarray, np.ndarray]:
    """Return the means and the standard deviations of the independent normals."""
    means, sigmas = np.zeros((2, spline.size))
    mean, sigma = spline.unpack(means), spline.unpack(sigmas)
    sigma.coefficients[:] = COEFFICIENT_SIGMA
    sigma.delay[:] = DELAY_SIGMA
    for k in range(spline.observed, len(spline.frame)):
        sigma.coefficients[k] = sigma.coefficients[:, k] = HIDDEN_T_SIGMA
        sigma.coefficients[k, k] = HIDDEN_LEVEL_SIGMA
        mean.coefficients[k, k] = guess.coefficients[k, k]
    for k, null in enumerate(sigma.channel_nulls):
        null.shift[:] = SHIFT_SIGMA
        null.log_width[:] = LOG_WIDTH_SIGMA
        null.drift_correlation[:] = CORRELATION_SIGMA
        mean.channel_nulls[k].log_width[:] = guess.channel_nulls[k].log_width.mean()
    for k, coupled in enumerate(sigma.coupled_nulls):
        coupled.matrix[:] = COUPLING_SIGMA
        coupled.phase[:] = PHASE_SIGMA
        coupled.log_width[:] = COUPLED_LOG_WIDTH_SIGMA
        coupled.offset[:] = OFFSET_SIGMA
        widest = guess.coupled_nulls[k].log_width.mean()
        mean.coupled_nulls[k].log_width[:] = widest - COUPLED_WIDTH_DROP
    for k, floor in enumerate(sigma.floors):
        floor.log_level[:] = floor.slope[:] = FLOOR_SIGMA
        floor.correlation[:] = CORRELATION_SIGMA
        mean.floors[k].log_level[:] = guess.floors[k].log_level
    return means, sigmas


def _smoothness(
    spline: SplineModel, rows: Parameters, guess: Parameters, bins: Bins
) -> Iterator[Term]:
    """Each level, ln D, is smooth. The contrasts between channels are too, and may be constant."""
    p, knots = spline.observed, spline.knots
    curves = np.moveaxis(rows.coefficients[..., :knots], 0, -1)  # (p, p, knot, parameter)
    counts = spline.basis(bins.f)[:knots] @ bins.weight  # Fourier bins to each knot
    levels = [curves[i, i] for i in range(len(spline.frame))]
    below, above = np.tril_indices(p, -1), np.triu_indices(p, 1)
    imaginary = _principal(curves[above], guess.coefficients[above][:, :knots], counts)
    contrasts = [(levels[i] - levels[i - 1], LOOSE) for i in range(1, p)]
    contrasts += [(curve, STIFF) for curve in (*curves[below], *imaginary)]

    def difference(curve: np.ndarray, order: int, weight: float, zones: int, spare: float) -> Term:
        zones = min(zones, knots - order)
        inner = counts[2:-2]  # the outer two B-splines lie mostly outside the band
        in_zone = np.interp(np.linspace(1, 0, zones), np.linspace(0, 1, len(inner)), inner)[::-1]
        faded = spare * np.minimum(in_zone / BINS_FOR_SPARE, 1)
        return Term(differences(knots, order) @ curve, weight, zones, faded)

    if spline.linearity != LOGARITHMIC:
        # Every stretch of a linear coordinate holds as much data. One weight then serves the whole
        # band, and rests on enough degrees of freedom to need none spare.
        for level in levels:
            yield difference(level, 3, MODERATE, zones=1, spare=0)
        for curve, weight in contrasts:
            yield difference(curve, 3, weight, zones=1, spare=0)
            yield difference(curve, 1, LOOSE, zones=1, spare=0)
        return

    for level in levels:
        yield difference(level, 4, MODERATE, LEVEL_ZONES, SPARE)
    for curve, weight in contrasts:
        yield difference(curve, 2, weight, CONTRAST_ZONES, CURVATURE_SPARE)
        yield difference(curve, 1, weight / MODERATE, 1, SPARE)
    for curve in imaginary:  # real data have a real matrix at zero frequency, which may be near
        yield Term(curve[:1], STIFF)


def _principal(curves: np.ndarray, guess: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Turn `curves` (curve, knot, parameter) to the principal components of their `guess`.

    Curves that share one shape then cost little more than one: the evidence flattens the others.
    """
    if not 1 < len(curves) <= MAX_SHARED_CURVES:
        return curves
    varying = guess - np.average(guess, axis=1, weights=counts, keepdims=True)
    directions = np.linalg.svd(varying * np.sqrt(counts))[0]
    return np.tensordot(directions.T, curves, 1)


def _null_likeness(spline: SplineModel, rows: Parameters) -> Iterator[Term]:
    """Yield what may hold at a null that couples the channels."""
    for factor, coupled in zip(spline.coupled_factors, rows.coupled_nulls, strict=True):
        for k, zero in enumerate(spline.zeros(factor)):
            diagonal = np.einsum("nii->ni", coupled.matrix[:, k])
            if len(spline.frame) > 1:
                # The channels' widths are alike, and so are their phases.
                log_width = coupled.log_width[:, k]
                yield Term((log_width - log_width.mean(axis=1, keepdims=True)).T, LOOSE)
                yield Term(coupled.phase[:, k].T, MODERATE)
                # Each channel takes in only differences of the others.
                yield Term((coupled.matrix[:, k].sum(axis=-1) - diagonal).T, LOOSE)
            # The zero lies on each channel's own zero there, and drifts too little to move it.
            for other, null in zip(spline.channel_factors, rows.channel_nulls, strict=True):
                if spline.vanishes_at([other], zero):
                    yield Term((diagonal - null.shift).T, LOOSE)
                    yield Term(coupled.offset[:, k].T, MODERATE)


def _detail(spline: SplineModel, rows: Parameters) -> Iterator[Term]:
    """Added B-splines may not be needed: each curve has a weight for each of their spacings."""
    for spacing in dict.fromkeys(spline.spacings[spline.knots :]):
        for i, j in np.ndindex(rows.coefficients.shape[1:3]):
            yield Term(rows.coefficients[:, i, j, spline.spacings == spacing].T, DETAIL_WEIGHT)
