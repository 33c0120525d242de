"""The arms that a fit uses, and how noise in the links reaches the periodogram through them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.interpolate import BSpline, make_interp_spline

from lisa_noise.constants import DAY
from lisa_noise.instrument import tdi
from lisa_noise.instrument.links import ARM_OF_LINK
from lisa_noise.models.cores import Cores
from lisa_noise.models.interface import TIME_NODES
from lisa_noise.stretch import Stretch

WEEK = 7 * DAY
ROW_STEP = DAY  # quintic splines through daily rows follow ESA's orbits to a nanosecond
DEGREE = 5
NULL_MARGIN = 1.02  # a null this far outside the band still shapes the spectrum inside it


def table_times(start: float, stop: float) -> np.ndarray:
    """Return the times [s] at which the arms of a record from `start` to `stop` are tabulated."""
    return np.linspace(start, stop, DEGREE + 1 + int((stop - start) / ROW_STEP))


class Nodes(NamedTuple):
    """A quadrature rule for the expected periodogram of a stretch, with the arms at its nodes."""

    f: np.ndarray  # (offset, frequency): each frequency, and where the window leaks in from [Hz]
    weights: np.ndarray  # (time, offset, frequency): they sum to 1 at each frequency
    lag: np.ndarray  # (time,): from the middle of the stretch [weeks]
    light_travel_times: np.ndarray  # (time, link) [s]
    channels: np.ndarray  # (p, 3): the fit's channels, as combinations of X, Y and Z

    def moved(self, change: np.ndarray) -> "Nodes":
        """Return these with longer arms. `change` has three lengths [s], then rates [s/week]."""
        longer = change[:3] + self.lag[:, None] * change[3:]
        return self._replace(light_travel_times=self.light_travel_times + longer[:, ARM_OF_LINK])

    def transfer(self, generation: str) -> np.ndarray:
        """From twelve inputs to the channels: (12, p, time, offset, frequency).

        The first six inputs add to the links' readings at once, and the others after a delay.
        """
        delay = np.moveaxis(tdi.delays(self.f.ravel(), self.light_travel_times), -1, 0).copy()
        michelsons = tdi.michelson(np.eye(6)[..., None, None], delay[:, None], generation)
        prompt = np.tensordot(self.channels, michelsons, 1).swapaxes(0, 1)
        both = np.concatenate([prompt, prompt * delay[:, None]])
        return both.reshape(12, len(self.channels), *self.weights.shape)


@dataclass(frozen=True, eq=False)
class Arms:
    """The light travel times through a record, and the TDI channels that are made with them."""

    t: np.ndarray  # (row,) [s]
    light_travel_times: np.ndarray  # (row, link) [s]
    generation: str  # of TDI: "2" or "1.5"
    channels: np.ndarray  # (p, 3): the fit's channels, as combinations of X, Y and Z

    def at(self, t: np.ndarray) -> np.ndarray:
        """Return the light travel times at the times `t` [s], (time, link) [s]."""
        return self._spline(t)

    def lengthened(self, change: np.ndarray) -> "Arms":
        """Return these with `change` (row, arm) [s] added to the arms 12, 23 and 31."""
        return replace(self, light_travel_times=self.light_travel_times + change[:, ARM_OF_LINK])

    def nodes(self, f: np.ndarray, stretch: Stretch) -> Nodes:
        """Return the rule for the frequencies `f` [Hz] and the `stretch`."""
        count = TIME_NODES + int(stretch.duration / (2 * WEEK)) if stretch.duration else 1
        t, time_weights = stretch.time_rule(count)
        shifted, leakage_weights = _leakage_rule(f, stretch)
        weights = time_weights[:, None, None] * leakage_weights
        return Nodes(shifted, weights, (t - time_weights @ t) / WEEK, self.at(t), self.channels)

    def null_numbers(self, fmin: float, fmax: float) -> list[int]:
        """Return each k for which the channels vanish at k over their circuit time, in the band."""
        circuit = tdi.circuit_times(self.light_travel_times).mean()
        numbers = range(
            int(fmin * circuit / NULL_MARGIN) + 1, int(fmax * circuit * NULL_MARGIN) + 1
        )
        return [k for k in numbers if tdi.null_order(k, self.generation)]

    def cores(self, fmin: float, fmax: float, stretch: Stretch) -> Cores:
        """Return the nulls of the channels, and those of single arms, where S loses a rank."""
        t, weights = stretch.time_rule(TIME_NODES)
        one_way = self.at(t)
        circuits, round_trips = tdi.circuit_times(one_way), (one_way + one_way[:, ::-1])[:, :3]
        numbers = self.null_numbers(fmin, fmax)
        of_channels = [k / circuits for k in numbers]
        of_arms = [k / 2 / round_trips for k in numbers if k % 2 == 0]
        tracks = np.hstack([np.zeros((len(t), 0)), *of_channels, *of_arms])
        frequency = weights @ tracks
        return Cores(frequency, np.sqrt(weights @ (tracks - frequency) ** 2), stretch.kernel_width)

    @cached_property
    def _spline(self) -> BSpline:
        return make_interp_spline(self.t, self.light_travel_times, DEGREE)


def _leakage_rule(f: np.ndarray, stretch: Stretch) -> tuple[np.ndarray, np.ndarray]:
    """Return frequencies and weights, each (offset, frequency), that fold with the window's kernel.

    Three nodes have the kernel's second and fourth moments, which set the floors of TDI's nulls.
    At the bottom of the band they move closer together, to stay above zero frequency.
    """
    if not stretch.duration:
        return f[None], np.ones((1, len(f)))
    offsets, weights = stretch.leakage_rule()
    second, fourth = weights @ offsets**2, weights @ offsets**4
    offset = np.maximum((second / fourth + (2 / f) ** 2) ** -0.5, np.sqrt(second))
    side = second / offset**2 / 2
    return np.array([f - offset, f, f + offset]), np.array([side, 1 - 2 * side, side])
