"""Steps and drifts: the factor on the amplitude of a noise, through time."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lisa_noise.constants import DAY
from simulate.injections import ALL, Drift, Step

STEP_RISE = 1e-3  # a step is a drift that takes this long, far less than a sample [s]


@dataclass(frozen=True, eq=False)
class Levels:
    """Factors on the amplitudes of k noises, whose logarithms are straight between the breaks."""

    breaks: np.ndarray  # (break,) [s], rising
    logarithms: np.ndarray  # (k, break)

    def __call__(self, t: np.ndarray) -> np.ndarray:
        """The factors (k, len(t)) at the times `t` [s]."""
        return np.exp([np.interp(t, self.breaks, row) for row in self.logarithms])


def levels_of(
    changes: Sequence[Step | Drift], noise: str, links: Sequence[str], t0: float, days: float
) -> Levels | None:
    """What the `changes` do to `noise` on each of `links`; None if they leave it alone.

    The record starts at `t0` [s] and lasts `days`. A noise that belongs to no single link has
    `links` = ["all"], and only follows the changes of all links.
    """
    own = [change for change in changes if change.noise in (ALL, noise)]
    own = [change for change in own if change.link in (ALL, *links)]
    if not own:
        return None
    spans = t0 + np.array([_span(change, days) for change in own])
    breaks = np.unique(spans)
    logarithms = np.zeros((len(links), len(breaks)))
    for change, span in zip(own, spans, strict=True):
        rows = [change.link in (ALL, link) for link in links]
        logarithms[rows] += np.interp(breaks, span, [0, np.log(change.factor)])
    return Levels(breaks, logarithms)


def _span(change: Step | Drift, days: float) -> tuple[float, float]:
    """When a change begins and ends, after the first sample [s]."""
    if isinstance(change, Step):
        start, stop = change.day, change.day
    else:
        start, stop = change.start, days if change.stop is None else change.stop
    return min(start * DAY, stop * DAY - STEP_RISE), stop * DAY
