"""A record, cut into consecutive pieces that are read one at a time."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

import simulate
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
    record = open_record(
        settings.data, fmax, settings.dt, settings.channels, settings.start, settings.stop
    )
    response = named_response(settings)
    if response is None:
        return record
    arms = response.light_travel_times
    return replace(record, contents=replace(record.contents, light_travel_times=arms))


def named_response(settings: DataSettings) -> "simulate.Response | None":
    """The instrument at the times of the file, if `settings` name its orbits."""
    if settings.data is None or settings.orbits is None:
        return None
    with open_record(settings.data, dt=settings.dt, channels=settings.channels) as record:
        whole = record.contents
    blank = TimeSeries(np.broadcast_to(0.0, (3, whole.size)), whole.dt, whole.t0)
    scenario = simulate.Scenario(
        orbits=settings.orbits, arms=settings.arms, tdi=settings.tdi or "2"
    )
    return simulate.response_for(blank, scenario)


def pieces(record: Record | TimeSeries, bounds: Sequence[Days]) -> Iterator[TimeSeries]:
    """The parts of `record`, which spans the adjoining `bounds`. One is in memory at a time."""
    # Decimation takes a few samples off a file's ends, so those are left open.
    cuts = [None, *(start - bounds[0][0] for start, _ in bounds[1:]), None]
    for number, days in enumerate(bounds):
        if len(bounds) > 1:
            log.info("Segment %d of %d: days %.4g to %.4g", number + 1, len(bounds), *days)
        yield record.between(cuts[number], cuts[number + 1])


def masked(record: Record, kept: Sequence[Days]) -> Record:
    """`record` with gaps everywhere but in the rising `kept`, which count from its first sample."""
    contents = record.contents
    edges = (record.t0 - contents.t0 + np.ravel(kept) * DAY) / contents.dt

    def load(first: int, last: int) -> np.ndarray:
        inside = np.searchsorted(edges, np.arange(first, last), side="right") % 2 == 1
        return np.where(inside, contents.load(first, last), np.nan)

    return replace(record, contents=replace(contents, load=load))
