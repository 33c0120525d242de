"""A data file in segments, as `fit` and `validate` read it."""

import logging
from collections.abc import Iterator

from lisa_noise.errors import InputError
from lisa_noise.readers import read_segments, record_days
from lisa_noise.series import TimeSeries, segment_bounds
from validation.settings import DataSettings


def file_bounds(settings: DataSettings) -> list[tuple[float, float]]:
    """The segments, in days from the first sample."""
    assert settings.data is not None
    days = record_days(settings.data, settings.dt)
    start, stop = settings.start or 0.0, days if settings.stop is None else settings.stop
    if not 0 <= start < stop <= days * (1 + 1e-7):
        raise InputError(
            f"Days {start:g} to {stop:g} were asked for, but {settings.data} runs from day 0 to day {days:.8g}, "
            "counted from its first sample."
        )
    return segment_bounds(start, stop, settings.segment_days)


def file_segments(settings: DataSettings, fmax: float) -> Iterator[TimeSeries]:
    """One in memory at a time, and at no more samples than `fmax` [Hz] needs."""
    assert settings.data is not None
    logging.getLogger(__name__).info("Reading %s", settings.data)
    return read_segments(
        settings.data,
        settings.segment_days,
        start=settings.start,
        stop=settings.stop,
        fmax=fmax,
        dt=settings.dt,
        channels=settings.channels,
    )
