"""The matrix model's prior: what counts as simple, with the evidence deciding how much each kind counts."""

import numpy as np
import scipy.linalg

from lisa_noise.matrix.shape import MatrixShape
from lisa_noise.prior import Penalty, Prior

ZONES = 3  # stretches of the band, each with its own stiffness
X = dict(zones=3, slope_zones=2, order=3, w0=100.0, diag1=False, order_off=3)  # noqa: C408


def prior_of(shape: MatrixShape, start: np.ndarray, earlier: Prior | None = None) -> Prior:
    """Wide normals around the first guess's scale, times the penalties."""
    mean, sigma = np.zeros(shape.size), np.zeros(shape.size)
    centre, spread, guess = shape.unpack(mean), shape.unpack(sigma), shape.unpack(start)
    spread.coefficients[:] = 20.0
    for at, wide, first in zip(centre.own, spread.own, guess.own, strict=True):
        wide.shift[:], wide.log_width[:], wide.agreement[:] = 30.0, 1.0, 1.0
        at.log_width[:] = first.log_width
    for near, loose, begun in zip(centre.mixing, spread.mixing, guess.mixing, strict=True):
        loose.matrix[:], loose.phase[:], loose.log_width[:] = 10.0, 0.1, 1.0
        near.log_width[:] = begun.log_width - 1
    penalty = _penalty(shape)
    if earlier is not None and earlier.penalty is not None:  # the same model before knots were added
        penalty.weights[: len(earlier.penalty.weights)] = earlier.penalty.weights
        others = shape.size - centre.coefficients.size
        mean[shape.size - others :] = earlier.mean[len(earlier.mean) - others :]
    return Prior(mean, sigma, penalty)


def _penalty(shape: MatrixShape) -> Penalty:
    p = len(shape.frame)
    index = shape.unpack(np.arange(shape.size)).coefficients
    unit = np.eye(shape.size)
    terms: list[tuple[np.ndarray, int, float]] = []  # rows, zones, first weight
    for i, j in np.ndindex(p, p):
        wide = unit[index[i, j, : shape.knots]]
        terms.append(
            (
                np.diff(wide, X["order"] if i == j else X["order_off"], axis=0),
                X["zones"],
                X["w0"] if i == j else 100 * X["w0"],
            )
        )
        if i != j:
            terms.append((np.diff(wide, axis=0), X["slope_zones"], 1.0))
        elif i > 0:  # neighbours may share their shape
            ratio = wide - unit[index[i - 1, i - 1, : shape.knots]]
            terms += [(np.diff(ratio, 3, axis=0), X["zones"], 1.0), (np.diff(ratio, axis=0), 1, 0.1)]
    for spacing in dict.fromkeys(shape.spacings[shape.knots :]):
        terms += [(unit[index[i, j, shape.spacings == spacing]], 1, 10.0) for i, j in np.ndindex(p, p)]
    return Penalty(
        np.vstack([rows for rows, _, _ in terms]),
        scipy.linalg.block_diag(*(_zones(len(rows), zones) for rows, zones, _ in terms)),
        np.concatenate([np.full(zones, weight) for _, zones, weight in terms]),
    )


def _zones(rows: int, zones: int) -> np.ndarray:
    """(row, zone): overlapping ramps that sum to one."""
    return np.maximum(1 - np.abs(np.linspace(0, zones - 1, rows)[:, None] - np.arange(zones)), 0)
