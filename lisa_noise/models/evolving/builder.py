"""How the default model goes from slice to slice, and how it grows over a whole record."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from lisa_noise.bins import Bins, TimeSlice, rebin
from lisa_noise.linalg.algebra import RealImag, lower_factor, whitened
from lisa_noise.models.builder import Refinement
from lisa_noise.models.evolving.drifts import find_drifts, slice_scores, step_terms
from lisa_noise.models.evolving.model import EvolvingModel
from lisa_noise.models.evolving.motion import first_recipe, with_fitted_tracks
from lisa_noise.models.evolving.terms import Recipe
from lisa_noise.models.evolving.wandering import wandering_terms
from lisa_noise.models.interface import Model
from lisa_noise.models.nulls import Dip, find_nulls
from lisa_noise.models.spline import knot_search
from lisa_noise.models.spline.builder import SplineBuilder, spline_of
from lisa_noise.models.spline.model import SplineModel
from lisa_noise.models.spline.parameters import SHIFT_UNIT
from lisa_noise.models.spline.prior import prior_of
from lisa_noise.periodogram import Periodogram

SAME_NULL = 0.05  # a dip this near to a null, relative to its frequency, is that null
MAX_GROWTH = 6  # rounds of it: each costs a few passes over all slices, and the last gain little

log = logging.getLogger(__name__)


class EvolvingBuilder(SplineBuilder):
    """Builds the default model for a record of any length. One slice gets the stationary one."""

    recipe: Recipe
    first_terms: int  # of the recipe's terms, so many are there in every fit
    rounds_left = MAX_GROWTH

    def following(self, model: Model, data: Periodogram) -> Model:
        """Move the nulls of the slice before to where `data` have their dips."""
        spline = spline_of(model).under(data.stretch)
        theta = model.start.copy()
        dip = min(find_nulls(data), key=lambda dip: dip.order, default=None)  # the sharpest
        if dip is not None:
            _move_to(dip, spline, theta)
        return replace(model, spectral=spline, start=theta)

    def in_time(
        self, models: Sequence[Model], fine: Sequence[TimeSlice], steps: Sequence[float]
    ) -> Model:
        """Return the model with moving nulls and steps, and as yet without drifts."""
        recipe = first_recipe(models, fine, steps)
        self.first_terms = len(recipe.terms)
        jumps = step_terms(recipe.mean, recipe.basis)
        self.recipe = replace(recipe, terms=(*recipe.terms, *jumps))
        return self.recipe.assembled()

    def refinements(
        self, model: Model, fine: Sequence[TimeSlice], coarse: Sequence[TimeSlice]
    ) -> Iterator[Refinement]:
        """Add the drifts and the knots that the whole record asks for, and renew the tracks.

        In the last round, whatever has been seen to change is allowed to wander.
        """
        if not isinstance(model.spectral, EvolvingModel):
            yield from super().refinements(model, fine, coarse)
            return
        if not self.rounds_left:
            return
        self.rounds_left -= 1
        recipe = self.recipe.at(model)
        changes = recipe.terms[self.first_terms :]
        slices = slice_scores(model.spectral, model.start, coarse)
        grown = recipe
        if self.rounds_left:
            drifts = find_drifts(model.spectral, model.start, slices, changes)
            grown = replace(recipe, terms=(*recipe.terms, *drifts))
            if self.settings.adapt:
                grown = _with_knots(grown, _pooled(model, recipe.mean, fine))
        if grown.size == recipe.size:
            self.rounds_left = 0
        if changes and not self.rounds_left:
            fisher = slices.fishers.mean(axis=0)
            wandering = wandering_terms(model.spectral, model.start, slices.centres, fisher)
            grown = replace(recipe, terms=(*recipe.terms, *wandering))
        log.info("The model grows from %d to %d parameters", recipe.size, grown.size)
        self.recipe = with_fitted_tracks(grown)
        yield Refinement(self.recipe.assembled())


def _move_to(dip: Dip, spline: SplineModel, theta: np.ndarray) -> None:
    """Shift all the nulls in `theta`, in place, by as much as brings one of them to the `dip`."""
    nulls = np.array([null.frequency[0] for null in spline.nulls(theta[None])])
    before = nulls[np.abs(nulls / dip.centre - 1) < SAME_NULL]
    if len(before) != len(spline.frame):
        return
    if spline.projection is None:
        moved, widths = dip.frequencies / before - 1, dip.widths / dip.centre
    else:  # the data's channels mix the nulls, and show only where they are on average
        moved = np.full(len(before), dip.centre / before.mean() - 1)
        widths = np.full(len(before), dip.widths.min() / dip.centre)
    parameters = spline.unpack(theta)
    for null in parameters.channel_nulls:
        null.shift[:] += moved / SHIFT_UNIT
        null.log_width[:] = np.log(widths)
    for coupled in parameters.coupled_nulls:
        coupled.matrix[:] += np.diag(moved) / SHIFT_UNIT
        coupled.log_width[:] = np.log(np.hypot(moved.std(), widths.max()))


def _pooled(model: Model, mean: Model, fine: Sequence[TimeSlice]) -> Bins:
    """Return all slices as one: whitened by `model`, averaged, and coloured by the model `mean`."""
    parts = []
    for one in fine:
        spectrum = model.spectral.evaluate(model.start, one.bins.f, one.stretch)
        outside = model.spectral.cores(model.start, one.stretch).outside(one.bins.f)
        weight = one.bins.weight * outside
        if one.bins.floor is not None:  # what gaps have taken makes the power scatter more
            weight /= (1 + np.einsum("iin->n", whitened(spectrum, one.bins.floor).re)) ** 2
        white = Bins(one.bins.f, weight, whitened(spectrum, one.bins.power))
        parts.append(rebin(white, fine[0].edges))
    power = RealImag(*np.concatenate([one.power for one in parts], axis=-1))
    f, weight = np.hstack([(one.f, one.weight) for one in parts])
    white = rebin(Bins(f, weight, power), fine[0].edges)
    colour = lower_factor(mean.spectral.evaluate(mean.start, white.f))
    return white._replace(power=colour.congruence(white.power))


def _with_knots(recipe: Recipe, pooled: Bins) -> Recipe:
    """Return `recipe`, with finer splines in the mean where the `pooled` data are not white."""
    spline, theta = spline_of(recipe.mean), recipe.mean.start
    misfits = knot_search.misfits(spline, theta, pooled)
    grown, start = knot_search.with_knots(spline, theta, misfits)
    if grown.size == spline.size:
        return recipe
    _, numbers = knot_search.with_knots(spline, np.arange(1.0, spline.size + 1), misfits)
    embedding = np.eye(spline.size + 1)[numbers.astype(int), 1:]  # (new parameter, old parameter)
    prior = prior_of(grown, start, pooled, recipe.mean.prior)
    terms = tuple(replace(term, patterns=embedding @ term.patterns) for term in recipe.terms)
    return replace(recipe, mean=Model(grown, prior, start, recipe.mean.edges), terms=terms)
