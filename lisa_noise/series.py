"""Evenly sampled channels: what every estimator starts from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from lisa_noise.constants import DAY, LINKS, XYZ
from lisa_noise.errors import InputError
from lisa_noise.limits import MAX_SEGMENTS

UNFILTERED = (0.0, np.inf)

type LightTravelTimes = np.ndarray | Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False, init=False)
class TimeSeries:
    """Channels sampled together, evenly in time.

    Parameters
    ----------
    values : array_like, shape (channel, sample) or (sample,)
        Real samples, in any unit. NaN or a mask marks a gap. They are held as float64.
    dt : float
        Time between samples [s].
    t0 : float
        Time of the first sample [s].
    channels : sequence of str, optional
        One name per channel. Three channels are X, Y and Z by default, others "1", "2" and so on.
    window : array_like, shape (sample,), optional
        A taper that `values` were already multiplied by.
    passband : (float, float)
        The band [Hz] outside which a known filter has changed the spectrum.
    light_travel_times : array_like of shape (6,), or callable, optional
        Light travel times [s] of the links 12, 23, 31, 13, 32 and 21: six numbers, or a function
        from times [s] to shape (len(t), 6). The default model never looks at them.
    """

    values: np.ndarray
    dt: float
    t0: float
    channels: tuple[str, ...]
    window: np.ndarray | None
    passband: tuple[float, float]
    light_travel_times: LightTravelTimes | None

    def __init__(
        self,
        values: ArrayLike,
        dt: float,
        t0: float = 0.0,
        channels: Sequence[str] | None = None,
        window: ArrayLike | None = None,
        passband: tuple[float, float] = UNFILTERED,
        light_travel_times: ArrayLike | LightTravelTimes | None = None,
    ) -> None:
        values = np.atleast_2d(_real(values, "values"))
        if values.ndim != 2 or values.shape[0] > values.shape[1]:
            raise InputError(
                f"values has shape {values.shape}, but (channel, sample) is needed. Transpose it?"
            )
        if not (np.isfinite(dt) and dt > 0):
            raise InputError(
                f"dt is {dt}, but the time between samples must be a positive number of seconds."
            )
        if not np.isfinite(t0):
            raise InputError(f"t0 is {t0}, but the time of the first sample must be finite.")
        if channels is None:
            channels = default_channels(len(values))
        if len(set(channels)) != len(values) or len(channels) != len(values):
            raise InputError(
                f"There are {len(values)} channels, but their names are {list(channels)}."
            )
        if window is not None:
            window = _real(window, "window")
            if window.shape != values.shape[1:]:
                raise InputError(
                    f"window has shape {window.shape}, but one weight per sample, "
                    f"{values.shape[1:]}, is needed."
                )
        if light_travel_times is not None and not callable(light_travel_times):
            light_travel_times = _checked_travel_times(light_travel_times, (len(LINKS),))
        fields = {
            "values": values,
            "dt": float(dt),
            "t0": float(t0),
            "channels": tuple(channels),
            "window": window,
            "passband": passband,
            "light_travel_times": light_travel_times,
        }
        for name, value in fields.items():
            object.__setattr__(self, name, value)

    @property
    def size(self) -> int:
        """Samples per channel."""
        return self.values.shape[1]

    @property
    def duration(self) -> float:
        """The length of the record, size x dt [s]."""
        return self.size * self.dt

    def between(self, start: float | None = None, stop: float | None = None) -> "TimeSeries":
        """Cut out a part.

        Parameters
        ----------
        start, stop : float, optional
            Days from the first sample. The defaults are the two ends.

        Returns
        -------
        TimeSeries
            A view of the same samples, with its own `t0`.
        """
        first, last = sample_range(self.size, self.dt, start, stop)
        window = None if self.window is None else self.window[first:last]
        return replace(
            self, values=self.values[:, first:last], t0=self.t0 + first * self.dt, window=window
        )


def light_travel_times_at(light_travel_times: LightTravelTimes, t: ArrayLike) -> np.ndarray:
    """Either form of `TimeSeries.light_travel_times` at the times `t` [s], as (len(t), 6) [s]."""
    t = np.atleast_1d(np.asarray(t, dtype=float))
    shape = (len(t), len(LINKS))
    if callable(light_travel_times):
        return _checked_travel_times(light_travel_times(t), shape)
    return np.broadcast_to(light_travel_times, shape)


def default_channels(count: int) -> tuple[str, ...]:
    """Names for unnamed channels."""
    return XYZ if count == 3 else tuple(str(i + 1) for i in range(count))


def sample_range(size: int, dt: float, start: float | None, stop: float | None) -> tuple[int, int]:
    """The slice of a record from day `start` to day `stop`, both counted from its first sample."""
    days = size * dt / DAY
    start = 0.0 if start is None else start
    stop = days if stop is None else stop
    first, last = np.rint(np.array([start, stop]) * DAY / dt)
    if not 0 <= first < last <= size:
        raise InputError(
            f"Days {start:g} to {stop:g} were asked for, but the record runs from day 0 to day "
            f"{days:.8g}, counted from its first sample."
        )
    return int(first), int(last)


def segment_bounds(start: float, stop: float, days: float) -> list[tuple[float, float]]:
    """Cut days `start` to `stop` into segments. Less than half a segment joins the last one."""
    if not days > 0 or (stop - start) / days > MAX_SEGMENTS:
        raise InputError(
            f"Segments of {days:g} days were asked for, but their length must be positive and cut "
            f"the {stop - start:g} days into at most {MAX_SEGMENTS:,} pieces."
        )
    count = max(int((stop - start) / days + 0.5), 1)
    return list(pairwise([start, *(start + i * days for i in range(1, count)), stop]))


def _real(array: ArrayLike, name: str) -> np.ndarray:
    """As float64, with masked entries as NaN."""
    if np.iscomplexobj(array):
        raise InputError(f"{name} is complex, but real samples in time are needed.")
    if np.ma.isMaskedArray(array):
        return np.ma.asarray(array, dtype=np.float64).filled(np.nan)
    return np.asarray(array, dtype=np.float64)


def _checked_travel_times(times: ArrayLike, shape: tuple[int, ...]) -> np.ndarray:
    times = np.asarray(times, dtype=float)
    if times.shape != shape:
        raise InputError(
            f"The light travel times have shape {times.shape}, but {shape} is needed: "
            f"one for each of the links {', '.join(LINKS)}."
        )
    if not np.all(np.isfinite(times) & (times > 0)):
        raise InputError(
            f"The light travel times run from {times.min():g} to {times.max():g}, but positive "
            "numbers of seconds are needed: about 8.3 for LISA."
        )
    return times
