"""Evenly sampled channels: what every estimator starts from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from lisa_noise.errors import InputError

DAY = 86400.0  # [s]
XYZ = ("X", "Y", "Z")


@dataclass(frozen=True, eq=False, init=False)
class TimeSeries:
    """Channels sampled together. NaN marks a gap."""

    values: np.ndarray  # (channel, sample), float64
    dt: float  # [s]
    t0: float  # time of the first sample [s]
    channels: tuple[str, ...]
    window: np.ndarray | None  # (sample,): a taper that `values` were already multiplied by

    def __init__(
        self,
        values: ArrayLike,
        dt: float,
        t0: float = 0.0,
        channels: Sequence[str] | None = None,
        window: ArrayLike | None = None,
    ) -> None:
        values = np.atleast_2d(np.asarray(values, dtype=np.float64))
        if values.ndim != 2 or values.shape[0] > values.shape[1]:
            raise InputError(f"values has shape {values.shape}, but (channel, sample) is needed. Transpose it?")
        if not (np.isfinite(dt) and dt > 0):
            raise InputError(f"dt is {dt}, but the time between samples must be a positive number of seconds.")
        if channels is None:
            channels = XYZ if len(values) == 3 else [str(i + 1) for i in range(len(values))]
        if len(set(channels)) != len(values) or len(channels) != len(values):
            raise InputError(f"There are {len(values)} channels, but their names are {list(channels)}.")
        window = None if window is None else np.asarray(window, dtype=np.float64)
        fields = {"values": values, "dt": float(dt), "t0": float(t0), "channels": tuple(channels), "window": window}
        for name, value in fields.items():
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
        first = 0 if start is None else round(start * DAY / self.dt)
        last = self.size if stop is None else round(stop * DAY / self.dt)
        if not 0 <= first < last <= self.size:
            raise InputError(
                f"Days {start or 0:g} to {last * self.dt / DAY:g} were asked for, but the record runs from day 0 "
                f"to day {self.duration / DAY:g}, counted from its first sample."
            )
        window = None if self.window is None else self.window[first:last]
        return TimeSeries(self.values[:, first:last], self.dt, self.t0 + first * self.dt, self.channels, window)
