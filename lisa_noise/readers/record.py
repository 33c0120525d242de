"""A record on disk, read piece by piece at no more samples than the band needs."""

from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from lisa_noise.conditioning.decimation import PASSBAND, decimate, decimation_factor, lowpass
from lisa_noise.limits import MAX_VALUES, check_size
from lisa_noise.readers.contents import Contents
from lisa_noise.readers.formats import blaming
from lisa_noise.series import LightTravelTimes, TimeSeries, sample_range

LISA_FMAX = 0.1  # [Hz]: the band kept of a record too large to hold, if the caller named none
LISA_RATE = 20.0  # [Hz]: faster data are not LISA's, so their band must be named
FEWEST_KEPT = 1000  # samples: decimating to fewer saves nothing, and the filter would eat the ends


@dataclass(frozen=True, eq=False)
class Record:
    """A time series that stays in its file until a part is asked for. `open_record` makes one.

    The file stays open until `close` is called, a `with` block ends, or the record is dropped.

    Attributes
    ----------
    t0, dt, size, duration, channels, passband, light_travel_times
        As those of the `TimeSeries` that `between()` would return, so after any decimation.
    path : Path
        The file.
    samples : range
        The file's samples that are kept.
    """

    path: Path
    contents: Contents = field(repr=False)
    samples: range
    handles: ExitStack = field(repr=False, default_factory=ExitStack)

    @property
    def t0(self) -> float:
        """Time of the first sample [s]."""
        return self.contents.t0 + self.samples.start * self.contents.dt

    @property
    def dt(self) -> float:
        """Time between samples [s]."""
        return self.samples.step * self.contents.dt

    @property
    def size(self) -> int:
        """Samples per channel."""
        return len(self.samples)

    @property
    def duration(self) -> float:
        """The length of the record, size x dt [s]."""
        return self.size * self.dt

    @property
    def channels(self) -> tuple[str, ...]:
        """The names of the channels."""
        return self.contents.channels

    @property
    def light_travel_times(self) -> LightTravelTimes | None:
        """A function from times [s] to (len(t), 6) [s], if the file holds them."""
        return self.contents.light_travel_times

    @property
    def passband(self) -> tuple[float, float]:
        """The band [Hz] that the file's filters and our own decimation leave unchanged."""
        low, high = self.contents.passband
        return (low, high) if self.samples.step == 1 else (low, min(high, PASSBAND / self.dt))

    def between(self, start: float | None = None, stop: float | None = None) -> TimeSeries:
        """Read a part, and nothing else.

        Parameters
        ----------
        start, stop : float, optional
            Days from the record's first sample. The defaults are the two ends.

        Returns
        -------
        TimeSeries
            With NaN in the gaps.
        """
        first, last = sample_range(self.size, self.dt, start, stop)
        wanted, contents = self.samples[first:last], self.contents
        check_size(len(self.channels), len(wanted))
        with blaming(self.path):
            values = decimate(contents.load, contents.size, wanted)
            window = None if contents.window is None else contents.window(wanted.start, wanted.stop)
        t0 = contents.t0 + wanted.start * contents.dt
        return TimeSeries(
            values, self.dt, t0, self.channels, window, self.passband, self.light_travel_times
        )

    def close(self) -> None:
        """Close the file."""
        self.handles.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def kept_samples(
    contents: Contents, start: float | None, stop: float | None, fmax: float | None
) -> range:
    """The samples from day `start` to day `stop`, as far apart as `fmax` [Hz] allows."""
    first, last = sample_range(contents.size, contents.dt, start, stop)
    too_large = len(contents.channels) * (last - first) > MAX_VALUES
    if fmax is None and too_large and contents.dt >= 1 / LISA_RATE:
        fmax = LISA_FMAX
    if fmax is None or contents.window is not None:
        return range(first, last)
    factor = min(decimation_factor(contents.dt, fmax), (last - first) // FEWEST_KEPT)
    if factor <= 1:
        return range(first, last)
    half = len(lowpass(factor)) // 2
    margin = -(-half // factor) * factor  # what the filter needs on either side, in whole steps
    return range(max(first, margin), min(last, contents.size - margin), factor)
