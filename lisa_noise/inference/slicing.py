"""Cutting a record into time slices, reading them in turn, and what a fit remembers of each."""

import logging
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from lisa_noise.basis import rotate_series
from lisa_noise.conditioning import Conditioned, TooLittleLeft, check_band, condition
from lisa_noise.constants import DAY
from lisa_noise.inference.observation import Observation
from lisa_noise.models.lines.profiles import Lines
from lisa_noise.records import Gap, Transient
from lisa_noise.series import TimeSeries, segment_bounds
from lisa_noise.settings import FitSettings
from lisa_noise.stretch import Stretch

if TYPE_CHECKING:
    from lisa_noise.readers import Record

type Data = "TimeSeries | Record"
type Bounds = tuple[float, float]  # a slice's start and stop, on the data's clock [s]

SLICE_DAYS = 7.0  # LISA's nulls move almost evenly for this long
# A slice also holds at least this many periods of fmin, as a week does of 0.1 mHz. In a shorter
# one the window would leak into the lowest frequencies.
SLICE_PERIODS = 60

log = logging.getLogger(__name__)


def slice_bounds(span: Bounds, settings: FitSettings) -> list[Bounds]:
    """Cut `span` [s] into time slices. A remainder under half a slice joins the last one."""
    days = settings.slice_days or max(SLICE_DAYS, SLICE_PERIODS / settings.fmin / DAY)
    in_days = segment_bounds(0.0, (span[1] - span[0]) / DAY, days)
    return [(span[0] + first * DAY, span[0] + last * DAY) for first, last in in_days]


@dataclass(frozen=True, eq=False)
class SliceReader:
    """Reads one time slice, turns it into the model's channels, and conditions it."""

    data: Data
    t0: float  # the time of the data's first sample, on the fit's clock [s]
    channels: tuple[str, ...]
    settings: FitSettings = field(repr=False)
    may_skip: bool  # whether there are other slices to bridge one that is lost to gaps

    def __call__(self, bounds: Bounds) -> Conditioned | None:
        """Return the slice between `bounds` [s], or None if it is lost to gaps."""
        series = self._series(bounds)
        check_band(series, self.settings.fmin, self.settings.fmax)
        try:
            return self._conditioned(series)
        except TooLittleLeft as refusal:
            if not self.may_skip:
                raise
            first, last = (np.array(bounds) - self.t0) / DAY
            log.warning("Days %.4g to %.4g are bridged as a gap. %s", first, last, refusal)
            return None

    def conditioned(self, bounds: Bounds) -> Conditioned:
        """Return the slice between `bounds` [s], or refuse it."""
        return self._conditioned(self._series(bounds))

    def _series(self, bounds: Bounds) -> TimeSeries:
        start, stop = np.clip(np.array(bounds) - self.t0, 0, self.data.duration)
        whole = stop - start > self.data.duration - self.data.dt / 2
        series = self.data.between() if whole else self.data.between(start / DAY, stop / DAY)
        if self.t0 != self.data.t0:
            series = replace(series, t0=series.t0 + self.t0 - self.data.t0)
        convention = self.settings.aet_convention or "orthonormal"  # the same for every slice
        return rotate_series(series, self.channels, convention)

    def _conditioned(self, series: TimeSeries) -> Conditioned:
        return condition(series, self.settings.fmin, self.settings.fmax, self.settings.transients)


@dataclass(frozen=True, eq=False)
class FittedSlice:
    """One time slice of a fit. Lines are found and described slice by slice."""

    stretch: Stretch
    lines: Lines
    transients: tuple[Transient, ...] = ()
    gaps: tuple[Gap, ...] = ()

    @classmethod
    def of(cls, observation: Observation) -> "FittedSlice":
        """Return what is worth keeping of `observation`."""
        data = observation.data
        return cls(observation.stretch, observation.lines, data.transients, data.gaps)

    def delayed(self, seconds: float) -> "FittedSlice":
        """Return the same slice and lines, `seconds` later."""
        return FittedSlice(replace(self.stretch, t0=self.stretch.t0 + seconds), self.lines)
