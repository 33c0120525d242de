"""Adding knots where the whitened data are far from white."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy.special

from lisa_noise.algebra import whitened, whitener
from lisa_noise.bins import Bins, merge
from lisa_noise.matrix.shape import MatrixShape

FALSE_ALARM = 1e-9  # per window. Low, since a misfit that only just shows costs about as much as the knots that mend it
MAX_PARAMETERS = 1500
FINEST = 9  # halvings of the knot spacing


class Misfit(NamedTuple):
    gain: float  # in ln L, if S were free in this window [nats]
    centre: float  # in the splines' coordinate
    spacing: float  # half the window's width
    frequency: float  # [Hz]


def misfits(shape: MatrixShape, theta: np.ndarray, fine: Bins) -> list[Misfit]:
    """Windows of every width where the model fails, worst first, none overlapping a worse one."""
    white = fine._replace(power=whitened(shape.evaluate(theta, fine.f), fine.power))
    u, p = shape.coordinate(fine.f), len(shape.frame)
    limit, found = scipy.special.gammainccinv(p * p / 2, FALSE_ALARM), []
    for level in range(1, FINEST + 1):
        spacing = shape.spacings[0] / 2**level
        for offset in (0, 1):
            index = ((u / spacing + offset) // 2).astype(int).clip(0)
            windows = merge(white, index, index[-1] + 1)
            full = np.flatnonzero(windows.weight >= 4 * p)
            power = windows.power.at(..., full)
            with np.errstate(invalid="ignore"):
                gain = (windows.weight[full] - p) * (np.einsum("iin->n", power.re) - whitener(power)[1] - p)
            found += [
                Misfit(value, (2 * cell + 1 - offset) * spacing, spacing, windows.f[cell])
                for value, cell in zip(gain[gain > limit], full[gain > limit], strict=True)
            ]
    chosen: list[Misfit] = []
    for one in sorted(found, reverse=True):
        if all(abs(one.centre - other.centre) > one.spacing + other.spacing for other in chosen):
            chosen.append(one)
    return chosen


def with_knots(shape: MatrixShape, theta: np.ndarray, found: list[Misfit]) -> tuple[MatrixShape, np.ndarray]:
    """The same spectrum, with finer B-splines across the misfits as far as the limit on parameters allows."""
    knots = dict.fromkeys(zip(np.round(shape.centres / shape.spacings).tolist(), shape.spacings.tolist(), strict=True))
    room = len(knots) + (MAX_PARAMETERS - shape.size) // len(shape.frame) ** 2
    for misfit in found:
        if misfit.gain < found[0].gain / 10:  # perhaps only an echo of the worst
            break
        for spacing in misfit.spacing / 2.0 ** np.arange(4):  # finer, where this spacing is there already
            patch = [(round(misfit.centre / spacing) + float(k), float(spacing)) for k in range(-2, 3)]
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
