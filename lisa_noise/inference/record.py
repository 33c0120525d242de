"""A whole record at its mode: each time slice on its own, and then all of them together.

Only a slice's fine bins outlive its turn, so a year takes little more memory than a week.
"""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from lisa_noise.bins import TimeSlice
from lisa_noise.conditioning import Conditioned
from lisa_noise.constants import DAY
from lisa_noise.errors import InputError
from lisa_noise.inference.observation import Observation, fine_edges_for
from lisa_noise.inference.precedent import Precedent
from lisa_noise.inference.slicing import Bounds, FittedSlice
from lisa_noise.inference.solution import (
    FINAL,
    Solution,
    optimise,
    solve,
    solve_jointly,
)
from lisa_noise.inference.steps import Levels, find_steps, levels_of, with_cuts
from lisa_noise.models.builder import ModelBuilder
from lisa_noise.models.interface import Model

type Reader = Callable[[Bounds], Conditioned | None]  # None for a slice that is lost to gaps

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class _Alone:
    """One slice, fitted on its own."""

    fine: TimeSlice
    model: Model
    fitted: FittedSlice
    levels: Levels | None


def solve_record(
    read: Reader,
    bounds: Sequence[Bounds],
    make_builder: Callable[[Conditioned], ModelBuilder],
    find_lines: bool,
) -> tuple[Solution, list[FittedSlice]]:
    """Find the mode of one model for a record.

    Parameters
    ----------
    read : callable
        Reads and conditions one slice.
    bounds : sequence of tuple
        The slices. If there are several, they are cut again where the level steps.
    make_builder : callable
        Makes the model's builder from the first slice.
    find_lines : bool
        Whether to look for narrow lines.
    """
    fitter = _SliceFitter(read, make_builder, find_lines, follows_levels=len(bounds) > 1)
    slices = fitter.fit_all(bounds)
    levels = [one.levels for one in slices if one.levels is not None]
    steps = find_steps(levels) if levels else []
    if steps:
        days = ", ".join(f"{(step - bounds[0][0]) / DAY:.2f}" for step in steps)
        log.info("The level steps on day %s", days)
        slices = fitter.fit_all(with_cuts(bounds, steps))
    fine, model = [one.fine for one in slices], slices[0].model
    if len(slices) > 1:
        assert fitter.builder is not None
        log.info("Fitting the %d slices together", len(slices))
        start = fitter.builder.in_time([one.model for one in slices], fine, steps)
        model = solve_jointly(fine, start, fitter.builder)
    return optimise(model, fine, FINAL), [one.fitted for one in slices]


class _SliceFitter:
    """Fits slices one at a time, each from the one before it, and remembers them."""

    def __init__(
        self,
        read: Reader,
        make_builder: Callable[[Conditioned], ModelBuilder],
        find_lines: bool,
        follows_levels: bool,
    ) -> None:
        self.read, self.make_builder = read, make_builder
        self.find_lines, self.follows_levels = find_lines, follows_levels
        self.builder: ModelBuilder | None = None
        self.done: dict[Bounds, _Alone | None] = {}

    def fit_all(self, bounds: Sequence[Bounds]) -> list[_Alone]:
        """Return the slices between `bounds`, less those that are lost to gaps."""
        slices: list[_Alone] = []
        for number, one in enumerate(bounds, 1):
            if one not in self.done:
                if len(bounds) > 1:
                    log.info("Slice %d of %d", number, len(bounds))
                data = self.read(one)
                neighbour = slices[-1] if slices else next(filter(None, self.done.values()), None)
                self.done[one] = None if data is None else self._fit(data, neighbour)
            slices += filter(None, [self.done[one]])
        if not slices:
            raise InputError(
                f"Too little is left between the gaps in each of the record's {len(bounds)} time "
                "slices. Pick a time range with fewer gaps."
            )
        return slices

    def _fit(self, data: Conditioned, neighbour: _Alone | None) -> _Alone:
        if self.builder is None or neighbour is None:
            self.builder = self.make_builder(data)
            edges = self.builder.fine_edges(data.periodogram)
            observation = Observation(data, edges, self.find_lines)
            model = solve(observation, self.builder.start(observation.fine), self.builder)
        else:
            start = self.builder.following(neighbour.model, data.periodogram)
            observation = Observation(data, fine_edges_for(start, data), self.find_lines)
            model = solve(observation, start)
        levels = levels_of(observation, model) if self.follows_levels else None
        precedent = None if self.follows_levels else Precedent.of(observation, model)
        return _Alone(observation.fine, model, FittedSlice.of(observation, precedent), levels)
