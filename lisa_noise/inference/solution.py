"""From data to a model at its mode: fit, see what is left, add what that asks for, and fit again.

This loop serves every model. A `ModelBuilder` supplies the steps that differ between them.
"""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import copy
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lisa_noise.bins import TimeSlice, rebin_whitened
from lisa_noise.errors import InputError
from lisa_noise.inference.likelihood import whittle
from lisa_noise.inference.mode import MAX_ITERATIONS, TOLERANCE, Mode, find_mode
from lisa_noise.inference.observation import Observation
from lisa_noise.linalg.algebra import RealImag
from lisa_noise.models.builder import Contest, ModelBuilder
from lisa_noise.models.interface import Model
from lisa_noise.models.lines import bumps

MAX_ROUNDS = 14  # a band that holds the null at one over an arm takes about ten
MAX_REVISIONS = 7  # of those rounds may go to lines and gaps
# Tolerances [nats]. Within `ROUGH` of the mode one sees what a model lacks. From a first guess the
# optimiser stops once on the way, so that the data can be binned again under a better spectrum. A
# fit of many slices starts from their own fits, and has no need of that.
ROUGH = (2.0,)
FROM_A_GUESS = (20.0, 2.0)
FINAL = (TOLERANCE,)
# Rivals are first fitted to this tolerance, and those within the margin of the best go on [nats].
HEAT_TOLERANCE, HEAT_MARGIN = 10.0, 20.0
RIVAL_STEPS = 20  # one that suits the data needs up to 15, and one that does not may need hundreds
BUMP_TURNS = 3  # in which a bump and the continuum are each fitted once
BUMP_GAIN = 15.0  # of log evidence [nats]: noise reached 13.5 at most, in 120 clean weeks

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Solution:
    """A model at its mode: all that a sampler starts from."""

    mode: Mode
    slices: list[TimeSlice]  # the bins that the mode was found on


def solve(observation: Observation, model: Model, builder: ModelBuilder | None = None) -> Model:
    """Fit one slice roughly, until its lines, its gaps and the model's structure have settled.

    Parameters
    ----------
    observation : Observation
        The slice. Its bins and lines are revised in place.
    model : Model
        Where to start.
    builder : ModelBuilder, optional
        Without one, the model keeps its structure.
    """
    solution = optimise(model, [observation.fine], FROM_A_GUESS)
    is_flexible = builder is not None and not builder.rigid and model.prior.penalty is not None
    may_hide_a_bump = is_flexible and observation.find_lines
    for turn in range(MAX_ROUNDS):
        model, line_count = solution.mode.model, len(observation.lines)
        if observation.revise(model) and turn < MAX_REVISIONS:
            log.debug("Fitting again, with %d lines", len(observation.lines))
            start = model
            if builder is not None and observation.lines_moved:
                start = builder.restart(model, observation.fine)
                if builder.rigid and len(observation.lines) < line_count:
                    start = solve_jointly([observation.fine], start, builder)
            tolerances = ROUGH if start is model else FROM_A_GUESS
            solution = optimise(start, [observation.fine], tolerances)
            continue
        if builder is None:
            break
        richer = _with_bump(observation, solution) if may_hide_a_bump else None
        may_hide_a_bump = False
        richer = richer or _refined(solution, [observation.fine], builder)
        if richer is None:
            break
        solution = richer
    return solution.mode.model


def _with_bump(observation: Observation, solution: Solution) -> Solution | None:
    """Try a wide line, with the continuum fitted again. If it wins, `observation` keeps it."""
    data, others = observation.periodogram, observation.lines

    def background(model: Model) -> RealImag:
        return observation.expected(others.added_to(observation.continuum(model), data.f))

    line = bumps.suspect(data, background(solution.mode.model))
    if line is None:
        return None
    solution = optimise(solution.mode.model, [observation.fine], FINAL)
    to_beat = _log_evidence(solution.mode, observation.log_likelihood(solution.mode.model))
    trial = copy(observation)
    for _ in range(BUMP_TURNS):
        model = solution.mode.model
        line = bumps.fitted(line, data, background(model), others)
        if line is None:
            return None
        trial.take_out(bumps.joined(others, line), observation.continuum(model))
        solution = optimise(model, [trial.fine], ROUGH)
    # The bins under the line have no weight there, which the evidence must not count as simplicity.
    mode = find_mode(solution.mode.model, [coarse_slice(model, observation.fine)], np.inf)
    gain = _log_evidence(mode, trial.log_likelihood(solution.mode.model)) - to_beat
    log.debug("A bump at %.4g Hz gains %.1f nats of evidence", line.frequency, gain)
    if gain < BUMP_GAIN:
        return None
    observation.take_out(trial.lines, trial.continuum(solution.mode.model))
    return solution


def solve_jointly(fine: Sequence[TimeSlice], model: Model, builder: ModelBuilder) -> Model:
    """Fit all the slices `fine` roughly, from `model`, until its structure has settled."""
    solution = optimise(model, fine, ROUGH)
    for _ in range(MAX_ROUNDS):
        richer = _refined(solution, fine, builder)
        if richer is None:
            break
        solution = richer
    return solution.mode.model


def _refined(
    solution: Solution, fine: Sequence[TimeSlice], builder: ModelBuilder
) -> Solution | None:
    """Return the first of the builder's refinements that earns its place, at its rough mode."""
    model = solution.mode.model
    for refinement in builder.refinements(model, fine, solution.slices):
        if isinstance(refinement, Contest):
            with _may_fail():  # the shared bins are a rival's
                winner = _winner(refinement, model, fine)
                if winner is not None:
                    return winner
            continue
        trial = optimise(refinement.model, fine, FROM_A_GUESS if len(fine) == 1 else ROUGH)
        if refinement.min_gain is None:
            return trial
        gain = log_likelihood_of(trial.mode.model, fine) - log_likelihood_of(model, fine)
        if gain > refinement.min_gain:
            return trial
    return None


def _winner(contest: Contest, present: Model, fine: Sequence[TimeSlice]) -> Solution | None:
    """Return the winning rival at its rough mode, or None if the `present` model stays."""
    shared = [coarse_slice(contest.rivals[-1][0], one) for one in fine]
    # The present model is fitted again too, since lines or gaps may have changed the bins.
    again = find_mode(present, shared, ROUGH[0], RIVAL_STEPS)
    to_reach = _log_evidence(again, again.log_likelihood)
    to_beat = _log_evidence(again, log_likelihood_of(again.model, fine))
    winner = None
    for score, rival, min_gain in _heat(contest, shared):
        if score < to_reach - HEAT_MARGIN:
            break
        with _may_fail():
            trial = optimise(rival, fine, ROUGH, RIVAL_STEPS)
            evidence = _log_evidence(trial.mode, log_likelihood_of(trial.mode.model, fine))
            log.debug("A rival gains %.1f nats of evidence on the best so far", evidence - to_beat)
            if evidence - min_gain > to_beat:
                winner, to_beat, to_reach = trial, evidence - min_gain, max(to_reach, score)
    return winner


def _heat(contest: Contest, slices: Sequence[TimeSlice]) -> list[tuple[float, Model, float]]:
    """Fit all rivals very roughly to the same `slices`. Return them with scores, the best first."""
    results = []
    for rival, min_gain in contest.rivals:
        with _may_fail():
            mode = find_mode(rival, slices, HEAT_TOLERANCE, RIVAL_STEPS)
            score = _log_evidence(mode, mode.log_likelihood) - min_gain
            results.append((score, mode.model, min_gain))
    return sorted(results, key=lambda result: result[0], reverse=True)


@contextmanager
def _may_fail() -> Iterator[None]:
    """A rival that is far from the data may turn indefinite between its bins. It has then lost."""
    with suppress(InputError, np.linalg.LinAlgError), np.errstate(invalid="ignore"):
        yield


def _log_evidence(mode: Mode, log_likelihood: float) -> float:
    """Return the log marginal likelihood in Laplace's approximation, given ln L at the `mode`."""
    prior = mode.model.prior
    offset, precision = mode.theta - prior.mean, prior.precision()
    shrinkage = np.linalg.slogdet(mode.precision)[1] - np.linalg.slogdet(precision)[1]
    return log_likelihood - (offset @ precision @ offset + shrinkage) / 2


def optimise(
    model: Model,
    fine: Sequence[TimeSlice],
    tolerances: Sequence[float],
    iterations: int = MAX_ITERATIONS,
) -> Solution:
    """Find the mode to each tolerance [nats] in turn, on bins made with the spectrum so far."""
    for tolerance in tolerances:
        slices = [coarse_slice(model, one) for one in fine]
        mode = find_mode(replace(model, edges=slices[0].edges), slices, tolerance, iterations)
        model = mode.model
    return Solution(mode, slices)


def coarse_slice(model: Model, fine: TimeSlice) -> TimeSlice:
    """Average the slice `fine` into the few bins that the optimiser and the samplers work on."""
    spectral, theta = model.spectral, model.start
    edges = spectral.bin_edges(theta, fine) if spectral.places_its_bins else model.edges
    independent = spectral.cores(theta, fine.stretch).reweighted(fine.bins)
    guess = partial(spectral.whitening_spectrum, theta, stretch=fine.stretch)
    bins = rebin_whitened(independent, edges, guess)
    if not spectral.definite:
        bins = bins.guarded(fine.bins)
    return TimeSlice(fine.stretch, edges, bins)


def log_likelihood_of(model: Model, fine: Sequence[TimeSlice]) -> float:
    """Return ln L at the model's start on the slices `fine`, which any two models can share."""
    spectra = (model.spectral.evaluate(model.start, one.bins.f, one.stretch) for one in fine)
    return sum(map(whittle, spectra, (one.bins for one in fine)))
