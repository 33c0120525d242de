"""From a periodogram to the matrix model at its mode: fit, see what is left, add what that asks for, fit again."""

import logging
from dataclasses import replace
from functools import partial

import numpy as np

from lisa_noise.bins import Bins, flattened, rebin, unbinned
from lisa_noise.errors import InputError
from lisa_noise.inference.likelihood import whittle
from lisa_noise.inference.mode import TOLERANCE, Mode, find_mode
from lisa_noise.inference.solution import Solution
from lisa_noise.models.interface import Model
from lisa_noise.models.lines import search as line_search
from lisa_noise.models.lines.profiles import Lines
from lisa_noise.models.nulls import Dip, find_nulls
from lisa_noise.models.prior import Prior
from lisa_noise.models.spline import grids, knot_search
from lisa_noise.models.spline.factors import Factor, choose_factors
from lisa_noise.models.spline.knot_search import Misfit
from lisa_noise.models.spline.model import SplineModel
from lisa_noise.models.spline.penalties import prior_of
from lisa_noise.models.spline.start import first_guess
from lisa_noise.periodogram import Periodogram
from lisa_noise.settings import FitSettings

MAX_ROUNDS = 14
ROUGH = 2.0  # nats from the mode: near enough to see what the model lacks
FROM_AFAR = (10 * ROUGH, ROUGH)  # the bins are flattened again on the way
MIXING_GAIN = (
    20.0  # nats that a null must gain by mixing the channels: twice its further parameters
)

log = logging.getLogger(__name__)


def build(data: Periodogram, settings: FitSettings) -> Solution:
    if (size := len(data.d) ** 2 * settings.matrix.knots) > knot_search.MAX_PARAMETERS:
        raise InputError(
            f"{len(data.d)} channels with {settings.matrix.knots} knots make {size} parameters, but the limit is "
            f"{knot_search.MAX_PARAMETERS}. Use fewer knots or channels."
        )
    search = _Search(data, settings)
    for turn in range(MAX_ROUNDS if settings.matrix.adapt else 0):
        if search.lines_moved() and turn < MAX_ROUNDS // 2:
            search.refit()
            continue
        misfits = search.misfits()
        if not (search.mixes(misfits) or search.adds_knots(misfits)):
            break
    return Solution(
        *search.climbed(search.shape, search.mode.model.prior, search.mode.theta, TOLERANCE),
        search.lines,
    )


def rebuild(
    data: Periodogram, shape: SplineModel, theta: np.ndarray, prior: Prior | None, lines: Lines
) -> Solution:
    """The mode for new data, with the structure of an earlier fit and from its parameters `theta`."""
    edges, raw = grids.fine_edges(data, shape.factors(False) + shape.factors(True)), unbinned(data)
    fine = rebin(
        line_search.without(lines, shape.evaluate(theta, data.f), raw) if len(lines) else raw, edges
    )
    return Solution(
        *_climb(fine, edges, shape, prior or prior_of(shape, theta, fine), theta, ROUGH, TOLERANCE),
        lines,
    )


class _Search:
    """The model so far, at its rough mode, and the ways in which it can grow."""

    def __init__(self, data: Periodogram, settings: FitSettings) -> None:
        self.data, self.settings, self.raw, self.lines = (
            data,
            settings,
            unbinned(data),
            Lines.none(data),
        )
        self.factors, self.tried_mixing = choose_factors(data, find_nulls(data)), False
        log.info(
            "Null factors: %s",
            ", ".join(f"{factor.centre:.4g} Hz" for factor, _ in self.factors) or "none",
        )
        self.edges = grids.fine_edges(data, [factor for factor, _ in self.factors])
        quiet = line_search.quiet(data) if settings.matrix.adapt else True
        self.fine = rebin(self.raw._replace(weight=self.raw.weight * quiet), self.edges)
        self.whole = bool(np.all(quiet))  # nothing is left out of `fine`
        self.mode = self.afresh(self.factors)

    @property
    def shape(self) -> SplineModel:
        assert isinstance(self.mode.model.spectral, SplineModel)
        return self.mode.model.spectral

    def climbed(
        self, shape: SplineModel, prior: Prior, theta: np.ndarray, *tolerances: float
    ) -> tuple[Mode, Bins]:
        return _climb(self.fine, self.edges, shape, prior, theta, *tolerances)

    def afresh(self, factors: list[tuple[Factor, Dip]]) -> Mode:
        band = self.settings.fmin, self.settings.fmax
        shape, theta = first_guess(
            self.fine, factors, band, self.data.kernel_width, self.settings.matrix.knots
        )
        return self.climbed(shape, prior_of(shape, theta, self.fine), theta, *FROM_AFAR)[0]

    def lines_moved(self) -> bool:
        """Search for lines, and take them out of the fine bins. Says whether the continuum should follow.

        Lines that were in the data have pulled the continuum up, and their gain grows as it comes back down.
        """
        shape, theta, f, before = self.shape, self.mode.theta, self.data.f, self.lines.gain.sum()
        continuum = shape.evaluate(theta, f)
        self.lines = line_search.search(
            self.data, continuum, self.lines, grids.outside_cores(shape, theta, f)
        )
        if len(self.lines) or not self.whole:
            self.fine = rebin(line_search.without(self.lines, continuum, self.raw), self.edges)
            self.whole = not len(self.lines)
        return bool(abs(self.lines.gain.sum() - before) > 10 + 0.02 * self.lines.gain.sum())

    def refit(self) -> None:
        """After the lines have moved. Until knots are added, even the frame and the coordinate may change."""
        log.info("Narrow lines: %d", len(self.lines))
        if len(self.shape.centres) == self.shape.knots:
            self.mode = self.afresh(self.factors)
        else:
            self.mode = self.climbed(self.shape, self.mode.model.prior, self.mode.theta, ROUGH)[0]

    def misfits(self) -> list[Misfit]:
        theta = self.mode.theta
        return knot_search.misfits(
            self.shape, theta, grids.discounted(self.shape, theta, self.fine)
        )

    def mixes(self, misfits: list[Misfit]) -> bool:
        """Try once to let the nulls at `misfits` mix the channels. Says whether that was kept."""
        factors = [
            (replace(one, mixing=True) if self._fails(one, misfits) else one, dip)
            for one, dip in self.factors
        ]
        if self.tried_mixing or factors == self.factors:
            return False
        trial, self.tried_mixing = self.afresh(factors), True
        if better := self._likelihood(trial) > self._likelihood(self.mode) + MIXING_GAIN:
            self.mode, self.factors = trial, factors
        return better

    def adds_knots(self, misfits: list[Misfit]) -> bool:
        grown, start = knot_search.with_knots(self.shape, self.mode.theta, misfits)
        if grown.size == self.shape.size:
            return False
        log.info("Adding knots near %.4g Hz", misfits[0].frequency)
        self.mode = self.climbed(
            grown, prior_of(grown, start, self.fine, self.mode.model.prior), start, *FROM_AFAR
        )[0]
        return True

    def _fails(self, factor: Factor, misfits: list[Misfit]) -> bool:
        """Whether `factor` stands alone at a null where the model fails."""
        shape, zeros = self.shape, self.shape.zeros(factor)
        alone = not any(shape.has_null(zero, mixing=True) for zero in zeros)
        return (
            alone
            and len(shape.frame) > 1
            and any(np.abs(one.frequency / zeros - 1).min() < 0.03 for one in misfits)
        )

    def _likelihood(self, mode: Mode) -> float:
        return float(whittle(mode.model.spectral.evaluate(mode.theta, self.fine.f), self.fine))


def _climb(
    fine: Bins,
    edges: np.ndarray,
    shape: SplineModel,
    prior: Prior,
    theta: np.ndarray,
    *tolerances: float,
) -> tuple[Mode, Bins]:
    """Find the mode to each tolerance in turn, each time on bins flattened by the spectrum so far."""
    for tolerance in tolerances:
        coarse = grids.coarse_edges(shape, theta, (edges[1:] + edges[:-1]) / 2, np.diff(edges))
        bins = flattened(
            grids.discounted(shape, theta, fine), coarse, partial(shape.evaluate, theta)
        )
        mode = find_mode(Model(shape, prior, theta, coarse), bins, tolerance)
        prior, theta = mode.model.prior, mode.theta
    return mode, bins
