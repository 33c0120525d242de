"""The matrix model's prior: what counts as simple, with the evidence deciding how much each kind counts."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.linalg
import scipy.sparse

from lisa_noise.matrix.shape import MatrixShape, Parameters
from lisa_noise.matrix.splines import LINEARITIES
from lisa_noise.prior import Penalty, Prior

# A zone's weight rests on few degrees of freedom, and taking its best value as known makes the bands too narrow.
# Counting the roughness of ln D 1.5 times brings their coverage near 90% on simulated weeks, for about a nat of KL.
ZONE_SLACK = 1.5


class Term(NamedTuple):
    rows: np.ndarray  # (row, parameter): combinations that should be small
    zones: int  # stretches of the rows, and so of the band, that each have their own weight
    weight: float  # where the search for those starts
    slack: float = 1.0


def prior_of(shape: MatrixShape, start: np.ndarray, earlier: Prior | None = None) -> Prior:
    """Wide normals, times the penalties. `earlier` is the prior of the same model before knots were added."""
    mean, sigma = np.zeros(shape.size), np.zeros(shape.size)
    centre, spread, guess = shape.unpack(mean), shape.unpack(sigma), shape.unpack(start)
    spread.coefficients[:], spread.delay[:] = 20.0, 0.3
    for at, wide, first in zip(centre.own, spread.own, guess.own, strict=True):
        wide.shift[:], wide.log_width[:], wide.agreement[:] = 30.0, 1.0, 1.5
        at.log_width[:] = first.log_width.mean()
    for near, loose, begun in zip(centre.mixing, spread.mixing, guess.mixing, strict=True):
        loose.matrix[:], loose.phase[:], loose.log_width[:], loose.offset[:] = 20.0, 0.1, 1.5, 0.1
        near.log_width[:] = begun.log_width.mean() - 1.5
    picks = shape.unpack(np.eye(shape.size))  # picks.x[:, i] @ theta is theta's x[i]
    terms = [*_smoothness(shape, picks), *_likeness(shape, picks), *_detail(shape, picks)]
    penalty = Penalty(
        scipy.sparse.csr_array(np.vstack([term.rows for term in terms])),
        scipy.linalg.block_diag(*(_zones(len(term.rows), term.zones) for term in terms)),
        np.concatenate([np.full(term.zones, term.weight) for term in terms]),
        np.concatenate([np.full(term.zones, term.slack) for term in terms]),
    )
    if earlier is not None and earlier.penalty is not None:
        penalty.weights[: len(earlier.penalty.weights)] = earlier.penalty.weights
        others = shape.size - centre.coefficients.size
        mean[shape.size - others :] = earlier.mean[len(earlier.mean) - others :]
    return Prior(mean, sigma, penalty)


def _smoothness(shape: MatrixShape, picks: Parameters) -> Iterator[Term]:
    """Every curve is smooth. Those of T may also be flat, and neighbours in ln D parallel."""
    curves = np.moveaxis(picks.coefficients[..., : shape.knots], 0, -1)
    # Where the coordinate is linear, every stretch holds as much data, and one weight serves better than several.
    most = min(4, shape.knots - 3) if shape.linearity == LINEARITIES[0] else 1
    for i, j in np.ndindex(curves.shape[:2]):
        if i != j:
            yield Term(np.diff(curves[i, j], 3, axis=0), min(3, most), 1e4)
            yield Term(np.diff(curves[i, j], axis=0), min(2, most), 1.0)
            continue
        yield Term(np.diff(curves[i, i], 3, axis=0), most, 100.0, ZONE_SLACK if most > 1 else 1.0)
        if i > 0:
            ratio = curves[i, i] - curves[i - 1, i - 1]
            yield Term(np.diff(ratio, 3, axis=0), min(3, most), 1.0)
            yield Term(np.diff(ratio, axis=0), 1, 0.1)


def _likeness(shape: MatrixShape, picks: Parameters) -> Iterator[Term]:
    """Where a null mixes the channels, their floors and phases may be alike, and it may lie on their own nulls."""
    for factor, mixing in zip(shape.factors(True), picks.mixing, strict=True):
        for k, zero in enumerate(shape.zeros(factor)):
            if len(shape.frame) > 1:
                yield Term((mixing.log_width[:, k] - mixing.log_width[:, k].mean(axis=1, keepdims=True)).T, 1, 4.0)
                yield Term(mixing.phase[:, k].T, 1, 100.0)
            for other, own in zip(shape.factors(False), picks.own, strict=True):
                if shape.vanishes_at(other, zero):
                    yield Term((np.einsum("nii->ni", mixing.matrix[:, k]) - own.shift).T, 1, 1.0)


def _detail(shape: MatrixShape, picks: Parameters) -> Iterator[Term]:
    """Added B-splines may not be needed: each curve has a weight for each of their spacings."""
    for spacing in dict.fromkeys(shape.spacings[shape.knots :]):
        for i, j in np.ndindex(picks.coefficients.shape[1:3]):
            yield Term(picks.coefficients[:, i, j, shape.spacings == spacing].T, 1, 10.0)


def _zones(rows: int, zones: int) -> np.ndarray:
    """(row, zone): overlapping ramps that sum to one."""
    return np.maximum(1 - np.abs(np.linspace(0, zones - 1, rows)[:, None] - np.arange(zones)), 0)
