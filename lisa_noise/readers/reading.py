"""Read a time range of a file: whole, segment by segment, or on demand."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace

import numpy as np

from lisa_noise.constants import DAY
from lisa_noise.errors import InputError
from lisa_noise.files import PathLike
from lisa_noise.readers.contents import SAME_STEP
from lisa_noise.readers.formats import blaming, existing_file, open_contents
from lisa_noise.readers.record import Record, kept_samples
from lisa_noise.series import TimeSeries, sample_range, segment_bounds

log = logging.getLogger(__name__)


def read(
    path: PathLike,
    *,
    start: float | None = None,
    stop: float | None = None,
    fmax: float | None = None,
    dt: float | None = None,
    channels: Sequence[str] | None = None,
) -> TimeSeries:
    """Read a time series from a file.

    Parameters
    ----------
    path : path-like
        Mojito L1, MojitoProcessor's output, netCDF, plain HDF5, .npy, .npz or a text table.
    start, stop : float, optional
        Days from the file's first sample. The defaults are the two ends.
    fmax : float, optional
        The top of the band that is needed [Hz]. Data sampled much faster are filtered and
        decimated as they are read. So is a LISA record too large to hold, for 0.1 Hz.
    dt : float, optional
        Time between samples [s], for a file that holds no times.
    channels : sequence of str, optional
        Picks and orders channels by name. The default is X/Y/Z, else A/E/T, else all.

    Returns
    -------
    TimeSeries
        With NaN in the gaps, and with the file's light travel times if it has any.
    """
    with open_record(path, fmax, dt, channels, start, stop) as record:
        return record.between()


def open_record(
    path: PathLike,
    fmax: float | None = None,
    dt: float | None = None,
    channels: Sequence[str] | None = None,
    start: float | None = None,
    stop: float | None = None,
) -> Record:
    """Open a file without reading its samples, for a record too long to hold in memory.

    Parameters
    ----------
    path, fmax, dt, channels, start, stop
        As for `read`.

    Returns
    -------
    Record
        Its `between(start, stop)` reads one part. `fit` takes it in place of a `TimeSeries`.
    """
    for name, value in (("fmax", fmax), ("dt", dt)):
        if value is not None and not 0 < value < np.inf:
            raise InputError(f"{name} is {value}, but it must be a positive number.")
    path = existing_file(path)
    with blaming(path), ExitStack() as handles:
        contents = open_contents(path, dt, channels, handles)
        if not 0 < contents.dt < np.inf:
            raise InputError(
                f"its samples are {contents.dt:g} s apart, but that must be a positive number."
            )
        if dt is not None and abs(contents.dt / dt - 1) > SAME_STEP:
            raise InputError(
                f"its samples are {contents.dt:g} s apart, but dt is given as {dt:g} s. "
                "Leave dt out."
            )
        samples = kept_samples(contents, start, stop, fmax)
        record = Record(path, contents, samples, handles.pop_all())
    if samples.step > 1:
        log.info("Filtering and decimating from %g Hz to %g Hz", 1 / contents.dt, 1 / record.dt)
    return record


def read_segments(
    path: PathLike,
    days: float = 7.0,
    *,
    start: float | None = None,
    stop: float | None = None,
    fmax: float | None = None,
    dt: float | None = None,
    channels: Sequence[str] | None = None,
) -> Iterator[TimeSeries]:
    """Read a file in consecutive segments, each only when its turn comes.

    Parameters
    ----------
    path, start, stop, fmax, dt, channels
        As for `read`.
    days : float
        The length of a segment. A leftover of less than half of it joins the last segment.

    Yields
    ------
    TimeSeries
    """
    with open_record(path, fmax, dt, channels) as record:
        contents = record.contents
        first, last = sample_range(contents.size, contents.dt, start, stop)
        for bounds in segment_bounds(first * contents.dt / DAY, last * contents.dt / DAY, days):
            yield replace(record, samples=kept_samples(contents, *bounds, fmax)).between()


def record_days(
    path: PathLike, dt: float | None = None, channels: Sequence[str] | None = None
) -> float:
    """The length of the record in a file, in days. The arguments are those of `read`."""
    with open_record(path, dt=dt, channels=channels) as record:
        return record.contents.size * record.contents.dt / DAY
