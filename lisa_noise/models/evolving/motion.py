"""The terms that every long fit has: moving nulls, what moves with them, and a wandering level.

The nulls follow the lengths of the arms, which the model is not told. So the nulls' own tracks
stand for the arms: every other parameter has a part that is linear in them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from lisa_noise.bins import TimeSlice
from lisa_noise.models.evolving.terms import Recipe, Term
from lisa_noise.models.evolving.time_basis import TimeBasis
from lisa_noise.models.interface import Model
from lisa_noise.models.spline.builder import spline_of
from lisa_noise.models.spline.model import SplineModel
from lisa_noise.models.spline.parameters import SHIFT_UNIT
from lisa_noise.models.spline.prior import zone_shares

MAX_TRACKS = 3  # a triangle has three arms
TRACK_SIGMA = 30.0  # [SHIFT_UNIT]: LISA's arms breathe by 1.5%
TRACK_WEIGHT = 300.0  # of a track's third differences, where the evidence's search starts
# A null that moves by some share of its frequency moves a coupled null by about as much, and turns
# phases by that share of a few radians. These priors on the factor are wide for both.
COUPLING_SIGMA, CURVE_SIGMA = 2.0, 10.0
CURVE_WEIGHT = 1.0  # of the roughness of a curve's factor, where the search starts
CURVE_ZONES = 3  # stretches of the band, each with its own weight
START_RIDGE = 0.1  # [SHIFT_UNIT]: tracks that move less than this are given no factor at the start
LEVEL_SIGMA, LEVEL_WEIGHT = 3.0, 1e5  # in ln S: the search starts at 0.3% between knots
LEVEL_SPARE = 1.0  # a flat prior on how far the level wanders, so that it may do so in a gap
# With its movement accounted for, a null has no width but a true floor, such as ranging noise
# leaves. The prior on that is centred below what a week resolves, as a share of the frequency.
FLOOR, FIRST_FLOOR = 1e-5, 5e-5


def first_recipe(
    models: Sequence[Model], fine: Sequence[TimeSlice], steps: Sequence[float]
) -> Recipe:
    """Return the model that passes near each slice's own fit, one of `models`."""
    spline = spline_of(models[0])
    start, stop = fine[0].stretch.t0, fine[-1].stretch.stop
    count = round((stop - start) / np.median([one.stretch.duration for one in fine]))
    basis = TimeBasis.of(start, stop, max(count, len(fine)), np.array(steps))
    centres = np.concatenate([one.stretch.time_rule(1)[0] for one in fine])
    thetas = np.array([model.start for model in models])
    mean = thetas.mean(axis=0)
    changes = thetas - mean

    splines = basis.splines(centres)
    tracks = [_track(spline, basis, k, splines, changes[:, k]) for k in _tracked(spline)]
    coefficients = np.reshape([term.start for term in tracks], (-1, basis.spline_count))
    _, _, directions = np.linalg.svd((coefficients @ splines).T)
    directions = directions[:MAX_TRACKS]
    basis = replace(basis, tracks=directions @ coefficients)

    along = basis.tracks @ splines
    ridge = len(fine) * START_RIDGE**2 * np.eye(len(along))
    factors = np.linalg.solve(along @ along.T + ridge, along @ changes)  # (track, parameter)
    followers = list(_followers(spline, basis, factors)) if len(along) else []
    terms = (*tracks, *followers, _level(spline, basis))
    return Recipe(_with_true_floors(replace(models[-1], start=mean)), basis, terms, directions)


def with_fitted_tracks(recipe: Recipe) -> Recipe:
    """Return `recipe`, with the tracks that stand for the arms moved to the nulls' fitted ones."""
    basis, count = recipe.basis, recipe.track_directions.shape[1]
    fitted = np.reshape([term.start for term in recipe.terms[:count]], (count, basis.spline_count))
    tracks = recipe.track_directions @ fitted
    # The fit may move a constant between a track and the null's mean. The factors must not see it.
    splines = basis.splines(np.linspace(basis.start, basis.stop, 4 * basis.spline_count))
    tracks -= ((tracks - basis.tracks) @ splines).mean(axis=1, keepdims=True)
    return replace(recipe, basis=replace(basis, tracks=tracks))


def _tracked(spline: SplineModel) -> np.ndarray:
    """Return which parameters move freely: the channels' own nulls, or else the coupled ones."""
    index = spline.unpack(np.arange(spline.size))
    own = [null.shift for null in index.channel_nulls]
    coupled = [np.diagonal(null.matrix, axis1=1, axis2=2).ravel() for null in index.coupled_nulls]
    return np.concatenate([np.zeros(0, int), *(own or coupled)])


def _track(
    spline: SplineModel, basis: TimeBasis, parameter: int, splines: np.ndarray, shifts: np.ndarray
) -> Term:
    """Return one null's shift as a spline in time, started through the slices' `shifts`."""
    count = basis.spline_count
    patterns = np.zeros((spline.size, count))
    patterns[parameter] = 1.0
    third, second = (np.diff(np.eye(count), order, axis=0) for order in (3, 2))
    stiffness = 0.3 * third.T @ third + 1e-5 * second.T @ second  # just enough to bridge gaps
    start = np.linalg.solve(splines @ splines.T + stiffness, splines @ shifts)
    shares, weights = np.ones((len(third), 1)), np.array([TRACK_WEIGHT])
    return Term(patterns, basis.spline_indices, start, TRACK_SIGMA, third, shares, weights)


def _followers(spline: SplineModel, basis: TimeBasis, factors: np.ndarray) -> Iterator[Term]:
    """Yield the parts that are linear in the tracks, started at `factors` (track, parameter)."""
    index, identity = spline.unpack(np.arange(spline.size)), np.eye(spline.size)
    tracks = basis.track_indices

    def term(parameters: np.ndarray, unit: float, sigma: float, rows: np.ndarray) -> Term:
        zones = zone_shares(len(rows), CURVE_ZONES) if len(rows) else np.zeros((0, 0))
        return Term(
            patterns=np.tile(unit * identity[:, parameters], len(tracks)),
            functions=np.repeat(tracks, len(parameters)),
            start=factors[:, parameters].ravel() / unit,
            sigma=sigma,
            rows=np.kron(np.eye(len(tracks)), rows),
            shares=np.tile(zones, (len(tracks), 1)),
            weights=np.full(zones.shape[1], CURVE_WEIGHT),
        )

    roughness = np.diff(np.eye(spline.knots), 2, axis=0)
    for curve in index.coefficients.reshape(-1, len(spline.centres)):
        yield term(curve[: spline.knots], SHIFT_UNIT, CURVE_SIGMA, roughness)
    phases = np.concatenate([index.delay, *(null.phase.ravel() for null in index.coupled_nulls)])
    yield term(phases, SHIFT_UNIT, CURVE_SIGMA, np.zeros((0, len(phases))))
    for null in index.coupled_nulls:
        free = np.setdiff1d(null.matrix, _tracked(spline))
        yield term(free, 1.0, COUPLING_SIGMA, np.zeros((0, len(free))))


def _level(spline: SplineModel, basis: TimeBasis) -> Term:
    """Return a factor on the whole matrix that wanders as far as the evidence allows."""
    count = basis.spline_count
    patterns = np.zeros((count, spline.size))
    curves = spline.unpack(patterns).coefficients
    for channel in range(len(spline.frame)):
        curves[:, channel, channel, : spline.knots] = 1.0
    rows = np.diff(np.eye(count), axis=0)
    shares, weights = np.ones((len(rows), 1)), np.array([LEVEL_WEIGHT])
    start = np.zeros(count)
    return Term(
        patterns.T, basis.spline_indices, start, LEVEL_SIGMA, rows, shares, weights, LEVEL_SPARE
    )


def _with_true_floors(model: Model) -> Model:
    """Return `model`, with the widths that its nulls owe to their movement taken out."""
    spline = spline_of(model)
    start, mean = model.start.copy(), model.prior.mean.copy()
    for values, floor in ((start, FIRST_FLOOR), (mean, FLOOR)):
        parameters = spline.unpack(values)
        for null in parameters.channel_nulls:
            null.log_width[:] = np.log(floor)
        for coupled in parameters.coupled_nulls:
            coupled.log_width[:] = np.log(floor)
            coupled.offset[:] = 0.0
    return replace(model, start=start, prior=replace(model.prior, mean=mean))
