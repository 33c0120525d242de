"""The matrix model's prior: what counts as simple, with the evidence deciding how much each kind counts."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.linalg
import scipy.sparse

from lisa_noise.bins import Bins
from lisa_noise.models.prior import Penalty, Prior
from lisa_noise.models.spline.basis import LOGARITHMIC
from lisa_noise.models.spline.model import SplineModel
from lisa_noise.models.spline.parameters import Parameters

# The evidence alone often peaks at an infinite weight, which claims to know that a faint wiggle is absent, and the
# bands then cover too little. So each zone keeps some degrees of freedom spare. One would be a flat prior on its rms
# roughness, with the peak taken in the logarithm. On simulated weeks 0.5 to 1 all cover well, at 8 nats of KL for one.
SPARE = 0.75
HIDDEN_WIDTH = 3.0  # kernel widths: a null that gaps hide drifts from 1 to 8, give or take a sigma
PLENTY = 100.0  # Fourier bins to a knot. A zone with fewer gets less spare: it would leave S uncertain by e-folds


class Term(NamedTuple):
    rows: np.ndarray  # (row, parameter): combinations that should be small
    zones: int  # stretches of the rows, and so of the band, that each have their own weight
    weight: float  # where the search for those starts
    spare: np.ndarray | float = 0.0  # degrees of freedom that each zone leaves free


def prior_of(
    shape: SplineModel, start: np.ndarray, bins: Bins, earlier: Prior | None = None
) -> Prior:
    """Wide normals, times the penalties. `earlier` is the prior of the same model before knots were added."""
    mean, sigma = np.zeros(shape.size), np.zeros(shape.size)
    centre, spread, guess = shape.unpack(mean), shape.unpack(sigma), shape.unpack(start)
    spread.coefficients[:], spread.delay[:] = 20.0, 0.3
    for factor, at, wide, first in zip(
        shape.channel_factors,
        centre.channel_nulls,
        spread.channel_nulls,
        guess.channel_nulls,
        strict=True,
    ):
        wide.shift[:], wide.log_width[:], wide.drift_correlation[:] = 30.0, 1.0, 1.5
        at.log_width[:] = first.log_width.mean()
        if bins.floor is not None:  # gaps blur a null, so the first guess is only an upper limit
            hidden = np.log(HIDDEN_WIDTH * shape.kernel_width / factor.centre)
            at.log_width[:] = np.minimum(at.log_width, hidden)
    for near, loose, begun in zip(
        centre.coupled_nulls, spread.coupled_nulls, guess.coupled_nulls, strict=True
    ):
        loose.matrix[:], loose.phase[:], loose.log_width[:], loose.offset[:] = 20.0, 0.1, 1.5, 0.1
        near.log_width[:] = begun.log_width.mean() - 1.5
    picks = shape.unpack(np.eye(shape.size))  # picks.x[:, i] @ theta is theta's x[i]
    terms = [*_smoothness(shape, picks, bins), *_likeness(shape, picks), *_detail(shape, picks)]
    penalty = Penalty(
        scipy.sparse.csr_array(np.vstack([term.rows for term in terms])),
        scipy.linalg.block_diag(*(_zones(len(term.rows), term.zones) for term in terms)),
        np.concatenate([np.full(term.zones, term.weight) for term in terms]),
        np.concatenate([np.full(term.zones, term.spare) for term in terms]),
    )
    if earlier is not None and earlier.penalty is not None:
        penalty.weights[: len(earlier.penalty.weights)] = earlier.penalty.weights
        others = shape.size - centre.coefficients.size
        mean[shape.size - others :] = earlier.mean[len(earlier.mean) - others :]
    return Prior(mean, sigma, penalty)


def _smoothness(shape: SplineModel, picks: Parameters, bins: Bins) -> Iterator[Term]:
    """Each ln D is smooth. The curves of T, and the differences of neighbours in ln D, may be nearly flat as well."""
    curves = np.moveaxis(picks.coefficients[..., : shape.knots], 0, -1)
    counts = shape.basis(bins.f)[2 : shape.knots - 2] @ bins.weight

    def terms(curve: np.ndarray, weight: float, order: int, zones: int, flat: bool) -> list[Term]:
        if shape.linearity != LOGARITHMIC:
            # In a linear coordinate every stretch holds as much data. One weight for the whole band then serves
            # better than several, and rests on enough degrees of freedom to need none spare.
            return [Term(np.diff(curve, 3, axis=0), 1, weight)] + [
                Term(np.diff(curve, axis=0), 1, 1.0)
            ] * flat
        zones = min(zones, shape.knots - 3)
        plenty = (
            np.interp(np.linspace(0, 1, zones), np.linspace(0, 1, len(counts)), counts) / PLENTY
        )
        return [Term(np.diff(curve, order, axis=0), zones, weight, SPARE * np.minimum(plenty, 1))]

    for i, j in np.ndindex(curves.shape[:2]):
        if (
            i != j
        ):  # with second differences on Im T too, the coherencies' bands are too wide where data are few
            yield from terms(curves[i, j], 1e4, order=2 if i > j else 3, zones=3, flat=True)
            continue
        yield from terms(curves[i, i], 100.0, order=3, zones=4, flat=False)
        if i > 0:
            yield from terms(curves[i, i] - curves[i - 1, i - 1], 1.0, order=2, zones=3, flat=True)


def _likeness(shape: SplineModel, picks: Parameters) -> Iterator[Term]:
    """What may hold where a null mixes the channels.

    Their floors and phases may be alike, each may take in only differences of the others, and the null may lie on
    their own nulls.
    """
    for factor, mixing in zip(shape.coupled_factors, picks.coupled_nulls, strict=True):
        for k, zero in enumerate(shape.zeros(factor)):
            diagonal = np.einsum("nii->ni", mixing.matrix[:, k])
            if len(shape.frame) > 1:
                yield Term(
                    (mixing.log_width[:, k] - mixing.log_width[:, k].mean(axis=1, keepdims=True)).T,
                    1,
                    4.0,
                )
                yield Term(mixing.phase[:, k].T, 1, 100.0)
                yield Term((mixing.matrix[:, k].sum(axis=-1) - diagonal).T, 1, 1.0)
            for other, own in zip(shape.channel_factors, picks.channel_nulls, strict=True):
                if shape.vanishes_at([other], zero):
                    yield Term((diagonal - own.shift).T, 1, 1.0)


def _detail(shape: SplineModel, picks: Parameters) -> Iterator[Term]:
    """Added B-splines may not be needed: each curve has a weight for each of their spacings."""
    for spacing in dict.fromkeys(shape.spacings[shape.knots :]):
        for i, j in np.ndindex(picks.coefficients.shape[1:3]):
            yield Term(picks.coefficients[:, i, j, shape.spacings == spacing].T, 1, 10.0)


def _zones(rows: int, zones: int) -> np.ndarray:
    """(row, zone): overlapping ramps that sum to one."""
    return np.maximum(1 - np.abs(np.linspace(0, zones - 1, rows)[:, None] - np.arange(zones)), 0)
