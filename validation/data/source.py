"""Where a run's data come from: a file or a simulation, in pieces."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

import simulate
from lisa_noise.basis import is_tdi
from lisa_noise.conditioning import check_band
from lisa_noise.constants import DAY
from lisa_noise.errors import InputError
from lisa_noise.files import scratch_folder
from lisa_noise.inference.slicing import slice_days
from lisa_noise.readers import Record, open_record
from lisa_noise.series import TimeSeries, sample_range
from lisa_noise.settings import FitSettings
from validation import wording
from validation.data import dataset, reading
from validation.data.dataset import Dataset
from validation.data.reading import Days
from validation.data.spool import Spool
from validation.settings import DataSettings


@dataclass(frozen=True, eq=False)
class Source:
    """Data that are known to exist, and are read or simulated when they are first needed."""

    settings: DataSettings
    band: FitSettings
    bounds: list[Days]  # of the segments, each of which gets an estimate of its own
    truth: simulate.Truth | None
    response: simulate.Response | None
    notices: tuple[str, ...] = ()

    @property
    def span(self) -> Days:
        """The first and the last day."""
        return self.bounds[0][0], self.bounds[-1][1]

    @property
    def tiles(self) -> list[Days]:
        """The pieces that are judged one by one: the segments, or a long record's weeks."""
        return reading.cut(self.span, _tile_days(self.settings, self.band))

    @property
    def has_truth(self) -> bool:
        """Whether there is a truth, and the channels that were picked are the ones it describes."""
        return self.truth is not None and is_tdi(self.record.channels)

    @cached_property
    def record(self) -> Record | TimeSeries:
        """The days of `span`. Only a simulation of a single tile is held in memory."""
        if self.settings.data is not None:
            return reading.file_record(self.settings, self.band.fmax)
        assert self.truth is not None
        if len(self.tiles) == 1:
            return simulate.run(self.truth.scenario).series.between(*self.span)
        # The open file outlives its name, so that nothing is left behind however the run ends.
        with scratch_folder(Path(tempfile.gettempdir())) as folder:
            simulate.write(self.truth.scenario, folder / "simulation.h5")
            return open_record(folder / "simulation.h5", start=self.span[0], stop=self.span[1])

    @cached_property
    def spool(self) -> Spool:
        """Where our own fit of a long record leaves the weeks that it has conditioned."""
        return Spool(self.record, self.band, self.tiles)

    @cached_property
    def training(self) -> Spool:
        """The same for the record with gaps in place of the held-out ends of every tile."""
        assert isinstance(self.record, Record)
        kept = [
            start - self.span[0] + np.array(dataset.kept_days(stop - start))
            for start, stop in self.tiles
        ]
        return Spool(reading.masked(self.record, kept), self.band, self.tiles)

    def pieces(self) -> Iterator[tuple[Days, TimeSeries]]:
        """Each of the `tiles` with its data."""
        return zip(self.tiles, reading.pieces(self.record, self.tiles), strict=True)

    def dataset(self, series: TimeSeries, stored: bool) -> Dataset:
        """Condition one of the `pieces`. `stored` says that the estimate exists already."""
        series = self.spool.in_basis(series)
        conditioning = self.band.fmin, self.band.fmax, self.band.transients, self.spool.take(series)
        truth, response = (self.truth, self.response) if is_tdi(series.channels) else (None, None)
        if truth is not None:
            return replace(dataset.with_truth(series, truth, *conditioning), fitted=not stored)
        if stored:
            return replace(dataset.without_truth(series, response, *conditioning), fitted=False)
        middle = self.training.take(series) if len(self.tiles) > len(self.bounds) else None
        return dataset.held_out(series, response, *conditioning, middle)

    def __str__(self) -> str:
        start, stop = self.span
        text = f"{stop:.3g} days" if stop > 1.5 else f"{stop * DAY:,.0f} s"
        if start:
            text = wording.days_name(self.span)
        if len(self.bounds) > 1:
            text += f", in {len(self.bounds)} segments,"
        names = [self.settings.data, _described(self.truth.scenario) if self.truth else None]
        band = wording.band_name((self.band.fmin, self.band.fmax))
        return f"{text} of {', '.join(filter(None, names))}; {band}"


def _tile_days(settings: DataSettings, band: FitSettings) -> float:
    """By default those of the fit's own slices: a week, or more if `fmin` needs it."""
    return settings.segment_days or slice_days(band)


def _described(scenario: simulate.Scenario) -> str:
    extras = ", with injections" if scenario.inject != simulate.Injections() else ""
    return (
        f"TDI {scenario.tdi} noise from day {scenario.start_day:g} of the {scenario.orbits} orbits "
        f"({scenario.fidelity} fidelity, seed {scenario.seed}{extras})"
    )


def simulated(scenario: simulate.Scenario, settings: DataSettings, band: FitSettings) -> Source:
    """Refuse, before anything is simulated, a scenario that could not be fitted."""
    if settings.channels is not None:
        raise InputError(
            "channels picks from a file, but none was given. Simulate one first, or leave it out."
        )
    scenario = scenario.for_band(band.fmax)
    first, last = sample_range(scenario.size, scenario.dt, settings.start, settings.stop)
    span = first * scenario.dt / DAY, last * scenario.dt / DAY
    tiles = reading.cut(span, _tile_days(settings, band))
    blank = TimeSeries(np.broadcast_to(0.0, (3, scenario.size)), scenario.dt)
    for tile in (tiles[0], tiles[-1]):
        check_band(blank.between(*tile), band.fmin, band.fmax)
    plan = simulate.check(scenario)
    bounds = reading.cut(span, settings.segment_days)
    return Source(settings, band, bounds, plan.truth, plan.truth.response, plan.notices)


def from_file(settings: DataSettings, band: FitSettings) -> Source:
    """With the file's truth and arms, if it has them."""
    assert settings.data is not None
    bounds, truth = reading.file_bounds(settings), simulate.read_truth(settings.data)
    if truth is not None:
        return Source(settings, band, bounds, truth, truth.response)
    response = reading.named_response(settings) or simulate.read_response(settings.data)
    return Source(settings, band, bounds, truth, response)
