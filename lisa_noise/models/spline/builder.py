"""How the spline model starts, and how it grows: nulls that couple the channels, and more knots."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from lisa_noise.bins import TimeSlice, fine_edges
from lisa_noise.errors import InputError
from lisa_noise.models.builder import ModelBuilder, Refinement
from lisa_noise.models.interface import Model
from lisa_noise.models.nulls import Dip, find_nulls
from lisa_noise.models.spline import knot_search
from lisa_noise.models.spline.factors import NullFactor, choose_factors
from lisa_noise.models.spline.knot_search import Misfit
from lisa_noise.models.spline.model import SplineModel
from lisa_noise.models.spline.prior import prior_of
from lisa_noise.models.spline.start import first_guess
from lisa_noise.periodogram import Periodogram
from lisa_noise.settings import FitSettings

COUPLING_GAIN = 20.0  # nats that a null must gain by coupling channels: twice its new parameters
AT_A_NULL = 0.03  # a misfit this near, relative to the null's frequency, is put down to the null

log = logging.getLogger(__name__)


class SplineBuilder(ModelBuilder):
    """Builds the default model for one time slice."""

    def __init__(self, data: Periodogram, settings: FitSettings) -> None:
        size = len(data.d) ** 2 * settings.matrix.knots
        if size > knot_search.MAX_PARAMETERS:
            raise InputError(
                f"{len(data.d)} channels with {settings.matrix.knots} knots make {size} "
                f"parameters, but the limit is {knot_search.MAX_PARAMETERS}. Use fewer knots or "
                "channels."
            )
        self.settings = settings.matrix
        self.band = settings.fmin, settings.fmax
        self.factors = choose_factors(data, find_nulls(data))
        self.tried_coupling = False
        centres = ", ".join(f"{factor.centre:.4g} Hz" for factor, _ in self.factors)
        log.info("Null factors: %s", centres or "none")

    def fine_edges(self, data: Periodogram) -> np.ndarray:
        """Return fine edges that narrow towards the zeros of the null factors."""
        zeros = [zero for factor, _ in self.factors for zero in factor.zeros_near(*self.band)]
        return fine_edges(data, zeros)

    def start(self, fine: TimeSlice) -> Model:
        """Return a first guess from band averages of the slice."""
        return self._guess(fine, self.factors)

    def restart(self, model: Model, fine: TimeSlice) -> Model:
        """Guess afresh until the model has grown: even the frame may change with the data."""
        spline = spline_of(model)
        first_kinds = [factor.coupled for factor, _ in self.factors]
        coupled_since = spline.factor_table[:, 2].tolist() != first_kinds
        grown = len(spline.centres) > spline.knots
        return model if grown or coupled_since else self.start(fine)

    def refinements(
        self, model: Model, fine: Sequence[TimeSlice], coarse: Sequence[TimeSlice]
    ) -> Iterator[Refinement]:
        """Where the data are not white, couple the channels at a null once, and else add knots."""
        if not self.settings.adapt:
            return
        (one_slice,) = fine
        spline, theta = spline_of(model), model.start
        independent = spline.cores(theta, one_slice.stretch).reweighted(one_slice.bins)
        misfits = knot_search.misfits(spline, theta, independent)

        factors = [
            (replace(factor, coupled=True) if _fails(spline, factor, misfits) else factor, dip)
            for factor, dip in self.factors
        ]
        if factors != self.factors and not self.tried_coupling:
            self.tried_coupling = True
            yield Refinement(self._guess(one_slice, factors), COUPLING_GAIN)

        grown, start = knot_search.with_knots(spline, theta, misfits)
        if grown.size > spline.size:
            log.info("Adding knots near %.4g Hz", misfits[0].frequency)
            prior = prior_of(grown, start, one_slice.bins, model.prior)
            yield Refinement(Model(grown, prior, start, model.edges))

    def _guess(self, fine: TimeSlice, factors: list[tuple[NullFactor, Dip]]) -> Model:
        kernel_width = fine.stretch.kernel_width
        spline, theta = first_guess(
            fine.bins, factors, self.band, kernel_width, self.settings.knots
        )
        return Model(spline, prior_of(spline, theta, fine.bins), theta, fine.edges)


def spline_of(model: Model) -> SplineModel:
    """Return the spline model that `model` holds."""
    assert isinstance(model.spectral, SplineModel)
    return model.spectral


def _fails(spline: SplineModel, factor: NullFactor, misfits: list[Misfit]) -> bool:
    """Whether `factor` stands alone at a null where the model fails."""
    zeros = spline.zeros(factor)
    alone = not any(spline.vanishes_at(spline.coupled_factors, zero) for zero in zeros)
    fails = any(np.abs(misfit.frequency / zeros - 1).min() < AT_A_NULL for misfit in misfits)
    return alone and fails and len(spline.frame) > 1
