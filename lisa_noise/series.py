"""Evenly sampled channels: what every estimator starts from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from lisa_noise.constants import DAY, XYZ
from lisa_noise.errors import InputError
from lisa_noise.limits import MAX_SEGMENTS

UNFILTERED = (0.0, np.inf)


@dataclass(frozen=True, eq=False, init=False)
class TimeSeries:
    """Channels sampled together. NaN marks a gap."""

    values: np.ndarray  # (channel, sample), float64
    dt: float  # [s]
    t0: float  # time of the first sample [s]
    channels: tuple[str, ...]
    window: np.ndarray | None  # (sample,): a taper that `values` were already multiplied by
    passband: tuple[float, float]  # [Hz]: outside it, a known filter has changed the spectrum

    def __init__(
        self,
        values: ArrayLike,
        dt: float,
        t0: float = 0.0,
        channels: Sequence[str] | None = None,
        window: ArrayLike | None = None,
        passband: tuple[float, float] = UNFILTERED,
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
                    f"window has shape {window.shape}, but one weight per sample, {values.shape[1:]}, is needed."
                )
        fields = {"values": values, "dt": float(dt), "t0": float(t0), "channels": tuple(channels)}
        for name, value in (fields | {"window": window, "passband": passband}).items():
            object.__setattr__(self, name, value)

    @property
    def size(self) -> int:
        """Samples per channel."""
        return self.values.shape[1]

    @property
    def duration(self) -> float:
        """[s]"""
        return self.size * self.dt

    def between(self, start: float | None = None, stop: float | None = None) -> "TimeSeries":
        """The part from day `start` to day `stop`, both counted from the first sample."""
        first, last = sample_range(self.size, self.dt, start, stop)
        window = None if self.window is None else self.window[first:last]
        return replace(
            self, values=self.values[:, first:last], t0=self.t0 + first * self.dt, window=window
        )


def default_channels(count: int) -> tuple[str, ...]:
    """Names for unnamed channels."""
    return XYZ if count == 3 else tuple(str(i + 1) for i in range(count))


def sample_range(size: int, dt: float, start: float | None, stop: float | None) -> tuple[int, int]:
    """The slice of a record from day `start` to day `stop`, both counted from its first sample."""
    days = size * dt / DAY
    start, stop = 0.0 if start is None else start, days if stop is None else stop
    first, last = np.rint(np.array([start, stop]) * DAY / dt)
    if not 0 <= first < last <= size:
        raise InputError(
            f"Days {start:g} to {stop:g} were asked for, but the record runs from day 0 to day {days:.8g}, "
            "counted from its first sample."
        )
    return int(first), int(last)


def segment_bounds(start: float, stop: float, days: float) -> list[tuple[float, float]]:
    """Cut days `start` to `stop` into segments. A leftover shorter than half a segment joins the last one."""
    if not days > 0 or (stop - start) / days > MAX_SEGMENTS:
        raise InputError(
            f"Segments of {days:g} days were asked for, but their length must be positive and cut the "
            f"{stop - start:g} days into at most {MAX_SEGMENTS:,} pieces."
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
