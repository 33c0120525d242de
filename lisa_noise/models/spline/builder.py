"""How the spline model starts, and how it grows: other kinds of null first, then more knots."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from lisa_noise.basis import CONVENTIONS
from lisa_noise.bins import TimeSlice, fine_edges
from lisa_noise.conditioning import Conditioned
from lisa_noise.constants import AET, XYZ
from lisa_noise.errors import InputError
from lisa_noise.models.builder import ModelBuilder, Refinement
from lisa_noise.models.interface import Model
from lisa_noise.models.nulls import Dip, find_nulls
from lisa_noise.models.spline import knot_search
from lisa_noise.models.spline.factors import SPREAD, NullFactor, choose_factors
from lisa_noise.models.spline.knot_search import Misfit
from lisa_noise.models.spline.model import SplineModel
from lisa_noise.models.spline.prior import prior_of
from lisa_noise.models.spline.start import Hypothesis, first_guess
from lisa_noise.models.spline.triangle import PATHS
from lisa_noise.periodogram import Periodogram
from lisa_noise.settings import FitSettings

# What another hypothesis must gain [nats]: about twice the number of parameters that it adds.
COUPLING_GAIN, FLOOR_GAIN, CONVENTION_GAIN = 20.0, 10.0, 0.0
AT_A_NULL = 2 * SPREAD  # a misfit this near, relative to the null's frequency, is put down to it
# A null that is wider than this share of its frequency may be filled rather than drifting. In a
# week, LISA's nulls drift by under half of it.
WIDE_NULL = 1e-3
BLUR_PER_GAP = 2.0  # Fourier bins: a gap takes one from a null of second order, or two of fourth

log = logging.getLogger(__name__)


class SplineBuilder(ModelBuilder):
    """Builds the default model for one time slice."""

    def __init__(self, first_slice: Conditioned, settings: FitSettings) -> None:
        data = first_slice.periodogram
        size = len(data.d) ** 2 * settings.matrix.knots
        if size > knot_search.MAX_PARAMETERS:
            raise InputError(
                f"{len(data.d)} channels with {settings.matrix.knots} knots make {size} "
                f"parameters, but the limit is {knot_search.MAX_PARAMETERS}. Use fewer knots or "
                "channels."
            )
        self.settings = settings.matrix
        self.band = settings.fmin, settings.fmax
        found = choose_factors(data, find_nulls(data))
        factors = tuple((factor, _behind_gaps(dip, first_slice)) for factor, dip in found)
        self.projections = _projections(data.channels) if factors else [None]
        with_nulls = len(data.d) if self.projections[0] is None else len(XYZ)
        triangle = with_nulls == len(PATHS) and _may_be_triangle(factors, self.band)
        self.hypothesis = Hypothesis(factors, triangle, projection=self.projections[0])
        self.tried: set[str] = set()
        centres = ", ".join(f"{factor.centre:.4g} Hz" for factor, _ in factors)
        log.info("Null factors: %s", centres or "none")

    def fine_edges(self, data: Periodogram) -> np.ndarray:
        """Return fine edges that narrow towards the zeros of the null factors."""
        zeros = [factor.zeros_near(*self.band) for factor, _ in self.hypothesis.factors]
        return fine_edges(data, np.concatenate([[], *zeros]))

    def start(self, fine: TimeSlice) -> Model:
        """Return a first guess from band averages of the slice."""
        return self._guess(fine, self.hypothesis)

    def restart(self, model: Model, fine: TimeSlice) -> Model:
        """Guess afresh until the model has been refined: even the frame may change."""
        spline = spline_of(model)
        refined = self.tried or len(spline.centres) > spline.knots
        return model if refined else self.start(fine)

    def refinements(
        self, model: Model, fine: Sequence[TimeSlice], coarse: Sequence[TimeSlice]
    ) -> Iterator[Refinement]:
        """Try each other hypothesis about the nulls that the fit suggests once, then add knots."""
        if not self.settings.adapt:
            return
        (one_slice,) = fine
        spline, theta = spline_of(model), model.start
        cores = spline.cores(theta, one_slice.stretch)
        misfits = knot_search.misfits(spline, theta, cores.reweighted(one_slice.bins))
        wide = bool(
            np.any(cores.drift > np.maximum(WIDE_NULL * cores.frequency, cores.kernel_width))
        )

        for name, hypothesis, gain in self._rivals(spline, misfits, wide):
            if name not in self.tried:
                log.debug("Trying nulls with %s", name)
                self.tried.add(name)
                # The loop leaves this generator as soon as it keeps a refinement.
                present, self.hypothesis = self.hypothesis, hypothesis
                yield Refinement(self._guess(one_slice, hypothesis), gain)
                self.hypothesis = present

        grown, start = knot_search.with_knots(spline, theta, misfits)
        if grown.size > spline.size:
            log.info("Adding knots near %.4g Hz", misfits[0].frequency)
            prior = prior_of(grown, start, one_slice.bins, model.prior)
            yield Refinement(Model(grown, prior, start, model.edges))

    def _rivals(
        self, spline: SplineModel, misfits: list[Misfit], wide: bool
    ) -> Iterator[tuple[str, Hypothesis, float]]:
        """Yield the name of each hypothesis worth a trial, itself, and what it must gain [nats]."""
        present = self.hypothesis
        failing = [factor for factor in spline.factors if _fails(spline, factor, misfits)]
        for projection in self.projections[1:]:
            yield "the other convention", replace(present, projection=projection), CONVENTION_GAIN
        alone = [factor for factor in failing if _stands_alone(spline, factor)]
        if alone and len(spline.frame) > 1:
            factors = tuple(
                (replace(factor, coupled=True) if factor in alone else factor, dip)
                for factor, dip in present.factors
            )
            yield "coupled channels", replace(present, factors=factors), COUPLING_GAIN
        if failing or wide:
            yield "a floor", replace(present, has_floor=True), FLOOR_GAIN
        if spline.triangle and spline.triangle_factor in failing:
            yield "any coupling", replace(present, triangle=False), COUPLING_GAIN

    def _guess(self, fine: TimeSlice, hypothesis: Hypothesis) -> Model:
        spline, theta = first_guess(fine, hypothesis, self.band, self.settings.knots)
        return Model(spline, prior_of(spline, theta, fine.bins), theta, fine.edges)


def spline_of(model: Model) -> SplineModel:
    """Return the spline model that `model` holds."""
    assert isinstance(model.spectral, SplineModel)
    return model.spectral


def _projections(channels: tuple[str, ...]) -> list[np.ndarray | None]:
    """Return A and E as sums of X, Y and Z, whose nulls they mix, in each convention."""
    if set(channels) != {"A", "E"}:
        return [None]
    rows = [AET.index(name) for name in channels]
    return [matrix[rows] for matrix in CONVENTIONS.values()]


def _behind_gaps(dip: Dip, data: Conditioned) -> Dip:
    """Return `dip`, as sharp as the window allows if the gaps in `data` can explain its width."""
    gaps = np.count_nonzero(np.diff(data.holes, prepend=-2) > 1)
    if dip.widths.mean() > BLUR_PER_GAP * gaps * data.periodogram.df:
        return dip
    return replace(dip, widths=np.full(len(dip.widths), data.periodogram.kernel_width))


def _may_be_triangle(factors: Sequence[tuple[NullFactor, Dip]], band: tuple[float, float]) -> bool:
    """Whether there is one factor of each kind, and they share one zero in the `band` [Hz]."""
    if [factor.coupled for factor, _ in factors] != [False, True]:
        return False
    return len(factors[1][0].zeros_near(*band)) == 1


def _fails(spline: SplineModel, factor: NullFactor, misfits: list[Misfit]) -> bool:
    """Whether the model fails at a zero of `factor`."""
    zeros = spline.zeros(factor)
    return any(np.abs(misfit.frequency / zeros - 1).min() < AT_A_NULL for misfit in misfits)


def _stands_alone(spline: SplineModel, factor: NullFactor) -> bool:
    """Whether no coupled factor vanishes where `factor` does."""
    coupled = [other for other in spline.factors if other.coupled]
    return not any(spline.vanishes_at(coupled, zero) for zero in spline.zeros(factor))
