"""From a periodogram to the matrix model at its mode: fit, see what is left, add what that asks for, fit again."""

import logging
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lisa_noise.bins import Bins, flattened, rebin, unbinned
from lisa_noise.errors import InputError
from lisa_noise.likelihood import whittle
from lisa_noise.lines import Lines
from lisa_noise.matrix import grids, knot_search, line_search
from lisa_noise.matrix.factors import Factor, choose_factors
from lisa_noise.matrix.penalties import prior_of
from lisa_noise.matrix.shape import MatrixShape
from lisa_noise.matrix.start import first_guess
from lisa_noise.mode import TOLERANCE, Mode, find_mode
from lisa_noise.model import Model
from lisa_noise.nulls import Dip, find_nulls
from lisa_noise.periodogram import Periodogram
from lisa_noise.prior import Prior
from lisa_noise.settings import FitSettings

MAX_ROUNDS = 14
ROUGH = 2.0  # nats from the mode: near enough to see what the model lacks
MIXING_GAIN = 20.0  # nats that a null must gain by mixing the channels: twice its further parameters

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Solution:
    mode: Mode
    bins: Bins  # the few, flattened bins that the mode was found on
    lines: Lines


def build(data: Periodogram, settings: FitSettings) -> Solution:
    if (size := len(data.d) ** 2 * settings.matrix.knots) > knot_search.MAX_PARAMETERS:
        raise InputError(
            f"{len(data.d)} channels with {settings.matrix.knots} knots make {size} parameters, but the limit is "
            f"{knot_search.MAX_PARAMETERS}. Use fewer knots or channels."
        )
    factors = choose_factors(data, find_nulls(data))
    log.info("Null factors: %s", ", ".join(f"{factor.centre:.4g} Hz" for factor, _ in factors) or "none")
    edges, raw = grids.fine_edges(data, [factor for factor, _ in factors]), unbinned(data)
    lines = Lines.none(data)
    fine = rebin(raw._replace(weight=raw.weight * line_search.quiet(data)) if settings.matrix.adapt else raw, edges)

    def afresh(factors: list[tuple[Factor, Dip]]) -> Mode:
        band = settings.fmin, settings.fmax
        shape, theta = first_guess(fine, factors, band, data.kernel_width, settings.matrix.knots)
        return _climb(shape, prior_of(shape, theta, fine), theta, fine, edges, (10 * ROUGH, ROUGH))[0]

    mode, tried_mixing = afresh(factors), False
    for turn in range(MAX_ROUNDS if settings.matrix.adapt else 0):
        shape, theta, known = _shape(mode), mode.theta, lines
        continuum = shape.evaluate(theta, data.f)
        lines = line_search.search(data, continuum, lines, grids.outside_cores(shape, theta, data.f))
        if len(known) or len(lines) or turn == 0:
            fine = rebin(line_search.without(lines, continuum, raw), edges)
        # Lines that were in the data have pulled the continuum up, and their gain grows as it comes back down.
        if abs(lines.gain.sum() - known.gain.sum()) > 10 + 0.02 * lines.gain.sum() and turn < MAX_ROUNDS // 2:
            log.info("Narrow lines: %d", len(lines))
            plain = len(shape.centres) == shape.knots
            mode = afresh(factors) if plain else _climb(shape, mode.model.prior, theta, fine, edges, (ROUGH,))[0]
            continue
        found = knot_search.misfits(shape, theta, grids.discounted(shape, theta, fine))
        if not tried_mixing and (mixed := _mixed(factors, found, shape)) != factors:
            trial, tried_mixing = afresh(mixed), True
            if _fine_likelihood(trial, fine) > _fine_likelihood(mode, fine) + MIXING_GAIN:
                mode, factors = trial, mixed
                continue
        grown, start = knot_search.with_knots(shape, theta, found)
        if grown.size == shape.size:
            break
        log.info("Adding knots near %.4g Hz", found[0].frequency)
        mode = _climb(grown, prior_of(grown, start, fine, mode.model.prior), start, fine, edges, (10 * ROUGH, ROUGH))[0]
    return Solution(*_climb(_shape(mode), mode.model.prior, mode.theta, fine, edges, (TOLERANCE,)), lines)


def rebuild(data: Periodogram, shape: MatrixShape, theta: np.ndarray, prior: Prior | None, lines: Lines) -> Solution:
    """The mode for new data, with the structure of an earlier fit and from its parameters `theta`."""
    edges = grids.fine_edges(data, shape.factors(False) + shape.factors(True))
    fine = rebin(
        line_search.without(lines, shape.evaluate(theta, data.f), unbinned(data)) if len(lines) else unbinned(data),
        edges,
    )
    return Solution(*_climb(shape, prior or prior_of(shape, theta, fine), theta, fine, edges, (ROUGH, TOLERANCE)), lines)


def _climb(
    shape: MatrixShape, prior: Prior, theta: np.ndarray, fine: Bins, edges: np.ndarray, tolerances: tuple[float, ...]
) -> tuple[Mode, Bins]:
    """Find the mode to each tolerance in turn, each time on bins flattened by the spectrum so far."""
    for tolerance in tolerances:
        coarse = grids.coarse_edges(shape, theta, (edges[1:] + edges[:-1]) / 2, np.diff(edges))
        bins = flattened(grids.discounted(shape, theta, fine), coarse, partial(shape.evaluate, theta))
        mode = find_mode(Model(shape, prior, theta, coarse), bins, tolerance)
        prior, theta = mode.model.prior, mode.theta
    return mode, bins


def _shape(mode: Mode) -> MatrixShape:
    assert isinstance(mode.model.shape, MatrixShape)
    return mode.model.shape


def _mixed(factors: list[tuple[Factor, Dip]], found: list[knot_search.Misfit], shape: MatrixShape) -> list:
    """`factors`, with those made mixing that stand alone at a null where the model fails."""

    def fails(factor: Factor) -> bool:
        zeros = shape.zeros(factor)
        alone = not any(shape.vanishes_at(other, zero) for other in shape.factors(True) for zero in zeros)
        return alone and len(shape.frame) > 1 and any(np.abs(one.frequency / zeros - 1).min() < 0.03 for one in found)

    return [(replace(factor, mixing=True) if fails(factor) else factor, dip) for factor, dip in factors]


def _fine_likelihood(mode: Mode, fine: Bins) -> float:
    return float(whittle(mode.model.shape.evaluate(mode.theta, fine.f), fine))
