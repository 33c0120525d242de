"""A record, cut into consecutive pieces that are read one at a time."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from lisa_noise.constants import DAY
from lisa_noise.errors import InputError
from lisa_noise.readers import Record, open_record, record_days
from lisa_noise.series import TimeSeries, segment_bounds
from validation.settings import DataSettings

type Days = tuple[float, float]  # from the first sample of the file or the simulation

log = logging.getLogger(__name__)


def cut(span: Days, segment_days: float | None) -> list[Days]:
    """`span` in segments of `segment_days`, or whole if that is None."""
    return [span] if segment_days is None else segment_bounds(*span, segment_days)


def file_bounds(settings: DataSettings) -> list[Days]:
    """The segments of the file that `settings` name."""
    assert settings.data is not None
    days = record_days(settings.data, settings.dt, settings.channels)
    start, stop = settings.start or 0.0, days if settings.stop is None else settings.stop
    if not 0 <= start < stop <= days * (1 + 1e-7):  # as days are printed, to eight digits
        raise InputError(
            f"Days {start:g} to {stop:g} were asked for, but {settings.data} runs from day 0 to "
            f"day {days:.8g}, counted from its first sample."
        )
    return cut((start, stop), settings.segment_days)


def file_record(settings: DataSettings, fmax: float) -> Record:
    """The days that `settings` pick from their file, at no more samples than `fmax` [Hz] needs."""
    assert settings.data is not None
    log.info("Reading %s", settings.data)
    return open_record(
        settings.data, fmax, settings.dt, settings.channels, settings.start, settings.stop
    )


def pieces(record: Record | TimeSeries, bounds: Sequence[Days]) -> Iterator[TimeSeries]:
    """The parts of `record`, which spans the adjoining `bounds`. One is in memory at a time."""
    # Decimation takes a few samples off a file's ends, so those are left open.
    cuts = [None, *(start - bounds[0][0] for start, _ in bounds[1:]), None]
    for number, days in enumerate(bounds):
        if len(bounds) > 1:
            log.info("Segment %d of %d: days %.4g to %.4g", number + 1, len(bounds), *days)
        yield record.between(cuts[number], cuts[number + 1])


def file_segments(settings: DataSettings, fmax: float) -> Iterator[TimeSeries]:
    """The `pieces` of the file that `settings` name."""
    return pieces(file_record(settings, fmax), file_bounds(settings))


def masked(record: Record, kept: Sequence[Days]) -> Record:
    """`record` with gaps everywhere but in the rising `kept`, which count from its first sample."""
    contents = record.contents
    edges = (record.t0 - contents.t0 + np.ravel(kept) * DAY) / contents.dt

    def load(first: int, last: int) -> np.ndarray:
        inside = np.searchsorted(edges, np.arange(first, last), side="right") % 2 == 1
        return np.where(inside, contents.load(first, last), np.nan)

    return replace(record, contents=replace(contents, load=load))
