"""A first guess at the whole spline model, for one hypothesis about its nulls."""

from dataclasses import astuple, dataclass, replace

import numpy as np
import scipy.linalg

from lisa_noise.bins import Bins, TimeSlice
from lisa_noise.models.nulls import Dip
from lisa_noise.models.spline import basis, curves
from lisa_noise.models.spline.factors import BLUR, NullFactor
from lisa_noise.models.spline.model import SplineModel
from lisa_noise.models.spline.parameters import SHIFT_UNIT

# Bands for each knot. Where the linear coordinate's knots lie furthest apart, at the bottom of the
# band, this leaves many more averages than coefficients, so that the evidence sees a misfit there.
BANDS_PER_KNOT = 8
# The factors are divided out at their mean zeros. What that leaves on the nulls' flanks, about this
# much in ln S, is no reason to move knots there.
FACTOR_ERROR = 0.1


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """What kind of nulls the spectrum has."""

    factors: tuple[tuple[NullFactor, Dip], ...]  # each with the dip that it starts from
    triangle: bool = False  # the coupled factor's zeros follow from the channels' own
    has_floor: bool = False
    projection: np.ndarray | None = None  # the observed channels as sums of those that have nulls

    def dips(self, coupled: bool) -> list[Dip]:
        """Return the dips of the coupled factors, or of the others."""
        return [dip for factor, dip in self.factors if factor.coupled == coupled]


def first_guess(
    fine: TimeSlice, hypothesis: Hypothesis, band: tuple[float, float], knots: int
) -> tuple[SplineModel, np.ndarray]:
    """Return a model of the slice `fine` in the `band` [Hz], and parameters near its mode."""
    factors = [factor for factor, _ in hypothesis.factors]
    # Where gaps hide the spectrum, the power alone may be negative. The floor is an upper limit.
    bins = fine.bins._replace(power=fine.bins.on_floor(fine.bins.power))
    bands = curves.band_averages(bins, factors, band, BANDS_PER_KNOT * knots)
    frame = curves.choose_frame(bands)
    measured = curves.cholesky_curves(frame, bands)

    table = np.reshape([astuple(factor) for factor in factors], (-1, 3)).astype(float)
    centres, spacings = basis.even_knots(knots)
    logarithmic = SplineModel(
        *band, basis.LOGARITHMIC, fine.stretch.kernel_width, frame, knots, centres, spacings, table
    )
    error = FACTOR_ERROR if factors else 0.0
    spline = min(
        (logarithmic, replace(logarithmic, linearity=basis.LINEAR)),
        key=lambda one: curves.description_length(one.basis(bands.f), measured, error),
    )
    coefficients = curves.smoothed(spline.basis(bands.f), measured)
    spline = replace(spline, triangle=hypothesis.triangle, has_floor=hypothesis.has_floor)
    spline = spline.under(fine.stretch)
    if hypothesis.projection is not None:
        spline, coefficients = _with_hidden_channel(spline, coefficients, hypothesis.projection)

    theta = np.zeros(spline.size)
    spline.unpack(theta).coefficients[:] = coefficients
    _place_nulls(spline, theta, hypothesis)
    for floor in spline.unpack(theta).floors:
        floor.log_level[:] = np.log(np.sqrt(_lowest_psd(spline, bins)) / spline.channel_scale)
    return spline, theta


def _with_hidden_channel(
    spline: SplineModel, coefficients: np.ndarray, projection: np.ndarray
) -> tuple[SplineModel, np.ndarray]:
    """Add the combination that `projection` drops, as an independent copy of the last one."""
    hidden = scipy.linalg.null_space(projection) * np.linalg.norm(spline.frame[:, -1])
    frame = np.hstack([np.linalg.pinv(projection) @ spline.frame, hidden])
    coefficients = np.pad(coefficients, [(0, 1), (0, 1), (0, 0)])
    coefficients[-1, -1] = coefficients[-2, -2]
    return replace(spline, frame=frame, projection=projection), coefficients


def _place_nulls(spline: SplineModel, theta: np.ndarray, hypothesis: Hypothesis) -> None:
    """Set the nulls' shifts and widths in `theta` from the dips."""

    def shift_and_width(dip: Dip) -> tuple[np.ndarray, np.ndarray]:
        shift, width = 1 - dip.centre / dip.frequencies, dip.widths / dip.centre
        if spline.projection is not None:
            shift = np.linalg.pinv(spline.power_shares) @ shift
        if spline.projection is not None or spline.has_floor:
            # The dips are filled by something other than drift, so start from the sharpest null.
            width = np.full(len(shift), spline.kernel_width / dip.centre)
        return shift, width

    parameters = spline.unpack(theta)
    for null, dip in zip(parameters.channel_nulls, hypothesis.dips(coupled=False), strict=True):
        shift, width = shift_and_width(dip)
        null.shift[:] = shift / SHIFT_UNIT
        null.log_width[:] = np.log(width)
    coupled_dips = [] if hypothesis.triangle else hypothesis.dips(coupled=True)
    for coupled, dip in zip(parameters.coupled_nulls, coupled_dips, strict=True):
        shift, width = shift_and_width(dip)
        coupled.matrix[:] = np.diag(shift) / SHIFT_UNIT
        # Until the coupling is known, one wide null stands for all the narrow ones.
        coupled.log_width[:] = np.log(np.hypot(2 * shift.std(), width.max()))


def _lowest_psd(spline: SplineModel, fine: Bins) -> np.ndarray:
    """Return each channel's PSD in the core of the deepest null, (p,) [unit^2/Hz]."""
    zeros = np.concatenate([spline.zeros(factor) for factor in spline.factors])
    weights = fine.weight * (np.abs(fine.f / zeros[:, None] - 1) < BLUR)
    weights = weights[weights.any(axis=1)] if weights.any() else fine.weight[None]
    psds = np.einsum("zn,iin->zi", weights, fine.power.re) / weights.sum(axis=1, keepdims=True)
    lowest = psds.min(axis=0)
    return lowest if spline.projection is None else np.full(len(spline.frame), lowest.mean())
