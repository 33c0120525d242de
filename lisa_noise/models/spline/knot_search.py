"""Adding knots where the whitened data are far from white."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy.special

from lisa_noise.bins import Bins
from lisa_noise.linalg.algebra import RealImag, whitened, whitener
from lisa_noise.models.spline.model import SplineModel

FALSE_ALARM = 1e-9  # per window. Low, since a misfit that only just shows costs about as much as the knots that mend it
MAX_PARAMETERS = 1500
FINEST = 9  # halvings of the knot spacing


class Misfit(NamedTuple):
    gain: float  # in ln L, if S were free in this window [nats]
    centre: float  # in the splines' coordinate
    spacing: float  # half the window's width
    frequency: float  # [Hz]


def misfits(shape: SplineModel, theta: np.ndarray, fine: Bins) -> list[Misfit]:
    """Windows of every width where the model fails, worst first, none overlapping a worse one."""
    u, p = shape.coordinate(fine.f), len(shape.frame)
    spacings = shape.spacings[0] / 2.0 ** np.arange(1, FINEST + 1)
    spacing = np.concatenate([np.full(round(1 / one) + 1, one) for one in spacings])
    centre = np.concatenate([np.arange(round(1 / one) + 1) * one for one in spacings])
    first, last = np.searchsorted(u, centre - spacing), np.searchsorted(u, centre + spacing)

    def summed(values: np.ndarray) -> np.ndarray:
        total = np.cumulative_sum(values * fine.weight, axis=-1, include_initial=True)
        return total.take(last, -1) - total.take(first, -1)

    enough = summed(np.ones(1)) >= 4 * p
    spacing, centre, first, last = (x[enough] for x in (spacing, centre, first, last))
    weight = summed(np.ones(1))
    power = RealImag(*map(summed, whitened(shape.evaluate(theta, fine.f), fine.power))).scaled(
        1 / weight
    )
    with np.errstate(invalid="ignore", divide="ignore"):
        gain = (weight - p) * (np.einsum("iin->n", power.re) - whitener(power)[1] - p)
    failing = np.isfinite(gain) & (gain > scipy.special.gammainccinv(p * p / 2, FALSE_ALARM))
    found = map(
        Misfit, *(x[failing].tolist() for x in (gain, centre, spacing, fine.f[(first + last) // 2]))
    )
    chosen: list[Misfit] = []
    for one in sorted(found, reverse=True):
        if all(abs(one.centre - other.centre) > one.spacing + other.spacing for other in chosen):
            chosen.append(one)
    return chosen


def with_knots(
    shape: SplineModel, theta: np.ndarray, found: list[Misfit]
) -> tuple[SplineModel, np.ndarray]:
    """The same spectrum, with finer B-splines across the misfits as far as the limit on parameters allows."""
    knots = dict.fromkeys(
        zip(np.round(shape.centres / shape.spacings).tolist(), shape.spacings.tolist(), strict=True)
    )
    room = len(knots) + (MAX_PARAMETERS - shape.size) // len(shape.frame) ** 2
    for misfit in found:
        if misfit.gain < found[0].gain / 10:  # perhaps only an echo of the worst
            break
        for spacing in misfit.spacing / 2.0 ** np.arange(
            4
        ):  # finer, where this spacing is there already
            patch = [
                (round(misfit.centre / spacing) + float(k), float(spacing)) for k in range(-2, 3)
            ]
            new = [knot for knot in patch if knot not in knots and -1 <= knot[0] <= 1 / spacing + 1]
            knots |= dict.fromkeys(new[: max(room - len(knots), 0)])
            if len(new) > 1:
                break
    place, spacings = np.array(list(knots)).T
    grown = replace(shape, centres=place * spacings, spacings=spacings)
    start, old = np.zeros(grown.size), shape.unpack(theta).coefficients
    grown.unpack(start).coefficients[..., : len(shape.centres)] = old
    start[grown.size - shape.size + old.size :] = theta[old.size :]
    return grown, start
