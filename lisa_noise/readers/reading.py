"""Read a time range of a file, whole or segment by segment, at no more samples than the band needs."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from lisa_noise.conditioning.decimation import PASSBAND, decimate, decimation_factor, lowpass
from lisa_noise.constants import DAY
from lisa_noise.errors import InputError
from lisa_noise.files import PathLike
from lisa_noise.limits import MAX_VALUES, check_size
from lisa_noise.readers.formats import blaming, open_record
from lisa_noise.readers.record import Record
from lisa_noise.series import TimeSeries, sample_range, segment_bounds

LISA_FMAX = (
    0.1  # [Hz]: the band kept of a record that is too large to hold, if the caller named none
)
LISA_RATE = 20.0  # [Hz]: faster data are not LISA's, so their band must be named
FEWEST_KEPT = (
    1000  # samples: decimating to fewer saves nothing, and the filter would eat the record's ends
)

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
    """Read days `start` to `stop` of a file, counted from its first sample. Gaps come back as NaN.

    With `fmax` [Hz], data sampled much faster than that band needs are filtered and decimated as they are read. So is
    a LISA record too large to hold, for 0.1 Hz. `dt` [s] is for files that hold no times. `channels` picks and orders
    channels by name; the default is X/Y/Z, else A/E/T, else all.
    """
    with _opened(path, fmax, dt, channels) as record:
        return _extract(record, start, stop, fmax)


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
    """As `read`, in consecutive segments of `days`, each read only when its turn comes."""
    with _opened(path, fmax, dt, channels) as record:
        first, last = sample_range(record.size, record.dt, start, stop)
        for bounds in segment_bounds(first * record.dt / DAY, last * record.dt / DAY, days):
            yield _extract(record, *bounds, fmax)


def record_days(path: PathLike, dt: float | None = None) -> float:
    """The length of the record in a file, in days."""
    with _opened(path, None, dt, None) as record:
        return record.size * record.dt / DAY


@contextmanager
def _opened(
    path: PathLike, fmax: float | None, dt: float | None, channels: Sequence[str] | None
) -> Iterator[Record]:
    for name, value in (("fmax", fmax), ("dt", dt)):
        if value is not None and not 0 < value < np.inf:
            raise InputError(f"{name} is {value}, but it must be a positive number.")
    with blaming(path) as file, open_record(file, dt, channels) as record:
        if not 0 < record.dt < np.inf:
            raise InputError(
                f"its samples are {record.dt:g} s apart, but that must be a positive number."
            )
        if dt is not None and abs(record.dt / dt - 1) > 1e-6:
            raise InputError(
                f"its samples are {record.dt:g} s apart, but dt is given as {dt:g} s. Leave dt out."
            )
        yield record


def _extract(
    record: Record, start: float | None, stop: float | None, fmax: float | None
) -> TimeSeries:
    first, last = sample_range(record.size, record.dt, start, stop)
    if (
        fmax is None
        and len(record.channels) * (last - first) > MAX_VALUES
        and record.dt >= 1 / LISA_RATE
    ):
        fmax = LISA_FMAX
    factor = 1
    if fmax is not None and record.window is None:
        factor = max(min(decimation_factor(record.dt, fmax), (last - first) // FEWEST_KEPT), 1)
    check_size(len(record.channels), (last - first) // factor)
    passband = record.passband
    if factor > 1:
        reach = (
            -(-(len(lowpass(factor)) // 2) // factor) * factor
        )  # the filter needs this much on either side
        first, last = max(first, reach), min(last, record.size - reach)
        passband = (passband[0], min(passband[1], PASSBAND / (factor * record.dt)))
        log.info(
            "Filtering and decimating from %g Hz to %g Hz", 1 / record.dt, 1 / (factor * record.dt)
        )
    values = decimate(record.load, record.size, range(first, last, factor))
    window = None if record.window is None else record.window(first, last)
    return TimeSeries(
        values, factor * record.dt, record.t0 + first * record.dt, record.channels, window, passband
    )
