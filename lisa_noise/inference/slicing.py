"""Cutting a record into time slices, reading them in turn, and what a fit remembers of each."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from lisa_noise.basis import rotate_series, rotation
from lisa_noise.conditioning import Conditioned, TooLittleLeft, condition
from lisa_noise.conditioning.fourier import Transformed, checked_band
from lisa_noise.constants import DAY
from lisa_noise.errors import InputError
from lisa_noise.inference.observation import Observation
from lisa_noise.inference.precedent import Precedent
from lisa_noise.models.lines.profiles import Lines
from lisa_noise.periodogram import Periodogram
from lisa_noise.records import Gap, Transient
from lisa_noise.series import TimeSeries, sample_range, segment_bounds
from lisa_noise.settings import FitSettings
from lisa_noise.stretch import Stretch

if TYPE_CHECKING:
    from lisa_noise.readers import Record

type Data = "TimeSeries | Record | Periodogram"
type Bounds = tuple[float, float]  # a slice's start and stop, on the data's clock [s]

SLICE_DAYS = 7.0  # LISA's nulls move almost evenly for this long
# A slice also holds at least this many periods of fmin, as a week does of 0.1 mHz. In a shorter
# one the window would leak into the lowest frequencies.
SLICE_PERIODS = 60

log = logging.getLogger(__name__)


def span_of(data: Data, start: float | None = None, stop: float | None = None) -> Bounds:
    """Return the times [s] of the days `start` and `stop` of `data`, by default its two ends."""
    if isinstance(data, Periodogram):
        if start is not None or stop is not None:
            raise InputError("Fourier data cannot be cut in time. Leave start and stop unset.")
        return data.t0, data.t0 + 1 / data.df
    if not all(hasattr(data, name) for name in ("between", "size", "dt", "t0", "channels")):
        raise InputError(
            f"Got a {type(data).__name__}, but need a TimeSeries: use read(path) or "
            "TimeSeries(values, dt)."
        )
    first, last = sample_range(data.size, data.dt, start, stop)
    return data.t0 + first * data.dt, data.t0 + last * data.dt


def slice_days(settings: FitSettings) -> float:
    """Return the length of a time slice [days]."""
    return settings.slice_days or max(SLICE_DAYS, SLICE_PERIODS / settings.fmin / DAY)


def slice_bounds(span: Bounds, settings: FitSettings) -> list[Bounds]:
    """Cut `span` [s] into time slices. A remainder under half a slice joins the last one."""
    in_days = segment_bounds(0.0, (span[1] - span[0]) / DAY, slice_days(settings))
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
        try:
            return self.conditioned(bounds)
        except TooLittleLeft as refusal:
            if not self.may_skip:
                raise
            first, last = (np.array(bounds) - self.t0) / DAY
            log.warning("Days %.4g to %.4g are bridged as a gap. %s", first, last, refusal)
            return None

    def conditioned(self, bounds: Bounds) -> Conditioned:
        """Return the slice between `bounds` [s], or refuse it."""
        series, settings = self.unconditioned(bounds), self.settings
        if isinstance(series, Transformed):
            return series
        return condition(series, settings.fmin, settings.fmax, transients=settings.transients)

    def unconditioned(self, bounds: Bounds) -> TimeSeries:
        """Return the slice between `bounds` [s] as the data have it, in the model's channels."""
        data, settings = self.data, self.settings
        convention = settings.aet_convention or "orthonormal"  # the same for every slice
        if isinstance(data, Periodogram):
            band = checked_band(data, settings.fmin, settings.fmax)
            d = rotation(band.channels, self.channels, convention) @ band.d
            return Transformed(replace(band, d=d, channels=self.channels, t0=self.t0))
        start, stop = np.clip(np.array(bounds) - self.t0, 0, data.duration)
        whole = stop - start > data.duration - data.dt / 2
        series = data.between() if whole else data.between(start / DAY, stop / DAY)
        if self.t0 != data.t0:
            series = replace(series, t0=series.t0 + self.t0 - data.t0)
        return rotate_series(series, self.channels, convention)


@dataclass(frozen=True, eq=False)
class FittedSlice:
    """One time slice of a fit. Lines are found and described slice by slice."""

    stretch: Stretch
    lines: Lines
    transients: tuple[Transient, ...] = ()
    gaps: tuple[Gap, ...] = ()
    precedent: Precedent | None = field(default=None, repr=False, metadata={"stored": False})

    @classmethod
    def of(cls, observation: Observation, precedent: Precedent | None = None) -> "FittedSlice":
        """Return what is worth keeping of `observation`, with the `precedent` for an update."""
        data = observation.data
        return cls(observation.stretch, observation.lines, data.transients, data.gaps, precedent)

    def delayed(self, seconds: float) -> "FittedSlice":
        """Return the same slice and lines, `seconds` later."""
        stretch = replace(self.stretch, t0=self.stretch.t0 + seconds)
        return FittedSlice(stretch, self.lines, precedent=self.precedent)

    def __getstate__(self) -> dict:
        """Leave the precedent, which is large and only saves time, out of a pickle."""
        return self.__dict__ | {"precedent": None}


def without_precedents(slices: Sequence[FittedSlice]) -> tuple[FittedSlice, ...]:
    """Return `slices` without what speeds up their next update, for fits that are kept in bulk."""
    return tuple(replace(one, precedent=None) for one in slices)
