"""What a mission brings at random: glitches, gaps, changes of level, and curves that are bent."""

from collections.abc import Iterator
from dataclasses import replace
from statistics import NormalDist
from zlib import crc32

import numpy as np

from lisa_noise.constants import DAY, LINKS
from simulate.injections import MAIN_NOISES, MAX_DECAY, Bend, Drift, Gap, Injections, Kick, Step
from simulate.sources.curves import BEND_BAND, bend_factor

YEAR = 365.25  # [days]
HOUR = 3600.0  # [s]

# LISA Pathfinder's catalogue (Baghi et al. 2022): the rate, then the 5%, 50% and 95% points.
GLITCHES_PER_DAY = 4.3
KICK_QUANTILES = (2.8e-14, 3.1e-13, 2.2e-12)  # [m/s]
DECAY_QUANTILES = (0.1, 0.45, 850.0)  # [s]

# The schedule in lisa-gap's documentation, as (gaps in a year, the length of each [s]).
PLANNED_GAPS = ((1095, 100.0), (26, 3.3 * HOUR), (2, 24 * HOUR), (4, 48 * HOUR))
UNPLANNED_GAPS = ((3, 60 * HOUR), (4, 66 * HOUR), (30, 24 * HOUR))

# Nobody knows yet how LISA's levels will change. These are our choices: large enough for a week of
# data to show them, and small enough for the instrument to stay near its requirements.
DRIFT_LEG = 120.0  # each amplitude takes a random walk, with legs this long [days]
DRIFT_SCATTER = 0.05  # the rms change of its logarithm over one leg
STEPS_PER_YEAR = 3.0  # among the twelve amplitudes
STEP_FACTORS = (1.1, 1.4)  # up or down

BEND_KNOTS = 8  # about one for each factor of 2.7 in frequency


def drawn(inject: Injections, days: float, seed: int) -> Injections:
    """The same injections, with each setting that draws at random replaced by what it draws.

    Each population has its own random stream, so that switching one on moves no other.
    """

    def stream(name: str) -> np.random.Generator:
        return np.random.default_rng([crc32(name.encode()), seed])

    kicks, gaps, bends = inject.kicks, inject.gaps, inject.bends
    steps, drifts, foreground = inject.steps, inject.drifts, inject.foreground
    if inject.pathfinder_glitches or inject.mission:
        kicks += tuple(_pathfinder_kicks(days, stream("kicks")))
    if inject.scheduled_gaps or inject.mission:
        gaps += tuple(sorted(_scheduled_gaps(days, stream("gaps")), key=lambda gap: gap.day))
    if inject.mission:
        steps += tuple(_mission_steps(days, stream("steps")))
        drifts += tuple(_mission_drifts(days, stream("drifts")))
        foreground = foreground or 1.0
    if inject.random_bend:
        bends += tuple(_bend(noise, inject.random_bend, stream(noise)) for noise in MAIN_NOISES)
    return replace(
        inject,
        kicks=kicks,
        gaps=gaps,
        steps=steps,
        drifts=drifts,
        bends=bends,
        foreground=foreground,
        random_bend=0.0,
        pathfinder_glitches=False,
        scheduled_gaps=False,
        mission=False,
    )


def _poisson_days(rate: float, start: float, stop: float, rng: np.random.Generator) -> list[float]:
    """The days, in order, of events that come independently at `rate` [1/day]."""
    return np.sort(rng.uniform(start, stop, rng.poisson(rate * (stop - start)))).tolist()


def _split_lognormal(quantiles: tuple[float, float, float], rng: np.random.Generator) -> float:
    """A draw that is log-normal on each side of its median, with these 5%, 50% and 95% points."""
    low, median, high = quantiles
    deviate = rng.standard_normal() / NormalDist().inv_cdf(0.95)
    ratio = high / median if deviate > 0 else median / low
    return median * ratio**deviate


def _pathfinder_kicks(days: float, rng: np.random.Generator) -> Iterator[Kick]:
    for day in _poisson_days(GLITCHES_PER_DAY, 0, days, rng):
        velocity = float(rng.choice([-1, 1])) * _split_lognormal(KICK_QUANTILES, rng)
        decay = min(_split_lognormal(DECAY_QUANTILES, rng), MAX_DECAY)
        yield Kick(day, velocity, str(rng.choice(LINKS)), decay)


def _scheduled_gaps(days: float, rng: np.random.Generator) -> Iterator[Gap]:
    """Planned gaps recur evenly, and unplanned ones at random. The record may begin in one."""
    starts = []
    for count, seconds in PLANNED_GAPS:
        period = YEAR / count
        starts += [(day, seconds) for day in np.arange(-rng.uniform(0, period), days, period)]
    for count, seconds in UNPLANNED_GAPS:
        starts += [(day, seconds) for day in _poisson_days(count / YEAR, -seconds / DAY, days, rng)]
    for day, seconds in starts:
        inside = round(seconds + min(day, 0) * DAY)
        if inside > 0:
            yield Gap(max(float(day), 0.0), float(inside))


def _mission_steps(days: float, rng: np.random.Generator) -> Iterator[Step]:
    for day in _poisson_days(STEPS_PER_YEAR / YEAR, 0, days, rng):
        factor = float(rng.uniform(*STEP_FACTORS) ** rng.choice([-1, 1]))
        yield Step(day, factor, str(rng.choice(MAIN_NOISES)), str(rng.choice(LINKS)))


def _mission_drifts(days: float, rng: np.random.Generator) -> Iterator[Drift]:
    for start in np.arange(0, days, DRIFT_LEG).tolist():
        stop = min(start + DRIFT_LEG, days)
        for noise in MAIN_NOISES:
            for link in LINKS:
                change = rng.normal(0, DRIFT_SCATTER) * (stop - start) / DRIFT_LEG
                yield Drift(float(np.exp(change)), start, stop, noise, link)


def _bend(noise: str, share: float, rng: np.random.Generator) -> Bend:
    """A bend that reaches a factor of 1 + `share`, up or down, where it departs most."""
    logarithms = rng.uniform(-1, 1, BEND_KNOTS)
    curve = bend_factor(np.exp(logarithms), np.geomspace(*BEND_BAND, 100 * BEND_KNOTS))
    logarithms *= np.log1p(share) / np.abs(np.log(curve)).max()
    return Bend(noise, tuple(np.exp(logarithms).tolist()))
