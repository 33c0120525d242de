"""The mode for new residuals of a record that has been fitted: one sweep of a Gibbs loop.

A slice is observed by its `Precedent` while that serves, and afresh when it does not.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from lisa_noise.bins import TimeSlice
from lisa_noise.errors import InputError
from lisa_noise.inference.likelihood import Likelihood
from lisa_noise.inference.observation import Observation, fine_edges_for
from lisa_noise.inference.precedent import Precedent
from lisa_noise.inference.slicing import FittedSlice, SliceReader, without_precedents
from lisa_noise.inference.solution import FINAL, MAX_REVISIONS, ROUGH, Solution, optimise
from lisa_noise.models.interface import Model

MAX_PASSES = 4  # over the data, while lines or gaps rest on an outdated spectrum
# Entries of spectral matrices that the precedents of a fit may hold. That is a quarter of a year of
# LISA data, for which they take 0.3 GB, or up to 1.8 GB if every week has gaps.
MAX_REMEMBERED = 7.5e6


class Updated(NamedTuple):
    """The new mode, and the slices that it was found on."""

    solution: Solution
    slices: list[FittedSlice]
    is_alike: bool  # precedents served, so the posterior is much like the earlier one


class _Observed(NamedTuple):
    """One slice's new data."""

    fine: TimeSlice
    fitted: FittedSlice
    assumed: Model  # whose spectrum it was observed under
    is_fresh: bool  # it was conditioned and searched afresh
    rests_on_spectrum: bool  # it has lines or holes, or was only screened


def solve_again(read: SliceReader, earlier: Sequence[FittedSlice], model: Model) -> Updated:
    """Find the mode for new data of the slices `earlier`, from `model` and with its structure.

    Lines are dropped, kept or added as the new data ask.
    """
    for _ in range(MAX_PASSES):
        observed = _observed(read, earlier, model)
        slices = [one.fitted for one in observed]
        is_alike = any(not one.is_fresh for one in observed)
        tolerances = FINAL if is_alike else ROUGH + FINAL
        solution = optimise(model, [one.fine for one in observed], tolerances)
        model = solution.mode.model
        if not _has_moved(solution, {one.assumed for one in observed}):
            return Updated(solution, slices, is_alike)
        earlier = without_precedents(slices)
        if not any(one.rests_on_spectrum for one in observed):
            break
    return Updated(solution, list(earlier), False)


def _has_moved(solution: Solution, assumed: set[Model]) -> bool:
    """Return whether the mode is further from any of the models `assumed` than noise takes it."""
    mode = solution.mode
    likelihood = Likelihood(mode.model.spectral, solution.slices)
    gain = mode.log_likelihood - min(likelihood(one.start) for one in assumed)
    return not gain < len(mode.theta)  # new noise alone is worth up to a nat for each parameter


def _observed(read: SliceReader, earlier: Sequence[FittedSlice], model: Model) -> list[_Observed]:
    """Observe each slice. The first ones keep a precedent, for as long as there is room."""
    band = read.settings.fmax - read.settings.fmin
    observed, entries = [], 0.0
    for one in earlier:
        remember = entries < MAX_REMEMBERED
        observed.append(_by_precedent(read, one) or _afresh(read, one, model, remember))
        entries += len(read.channels) ** 2 * band * one.stretch.duration
    return observed


def _by_precedent(read: SliceReader, earlier: FittedSlice) -> _Observed | None:
    precedent = earlier.precedent
    if precedent is None:
        return None
    series = read.unconditioned((earlier.stretch.t0, earlier.stretch.stop))
    seen = precedent.applied_to(series, earlier.lines, read.settings)
    if seen is None:
        return None
    data, fine, lines = seen
    fitted = FittedSlice(fine.stretch, lines, data.transients, data.gaps, precedent)
    return _Observed(fine, fitted, precedent.model, is_fresh=False, rests_on_spectrum=True)


def _afresh(read: SliceReader, earlier: FittedSlice, model: Model, remember: bool) -> _Observed:
    data = read((earlier.stretch.t0, earlier.stretch.stop))
    if data is None:
        raise InputError("The new data have a long gap that the fitted ones had not. Call fit.")
    lines = replace(earlier.lines, window=data.periodogram.window)
    observation = Observation(data, fine_edges_for(model, data), read.settings.finds_lines, lines)
    for _ in range(MAX_REVISIONS):
        if not observation.revise(model):
            break
    fitted = FittedSlice.of(observation, Precedent.of(observation, model) if remember else None)
    depends = len(observation.lines) > 0 or len(data.holes) > 0
    return _Observed(observation.fine, fitted, model, is_fresh=True, rests_on_spectrum=depends)
