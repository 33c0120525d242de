"""Where a run's data come from: a file or a simulation, in segments."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

import simulate
from lisa_noise.basis import BASES, is_tdi, rotate_series
from lisa_noise.conditioning import check_band
from lisa_noise.constants import DAY
from lisa_noise.errors import InputError
from lisa_noise.series import TimeSeries, sample_range, segment_bounds
from lisa_noise.settings import FitSettings
from validation import wording
from validation.data import dataset as evidence
from validation.data.dataset import Dataset
from validation.data.reading import file_bounds, file_segments
from validation.settings import DataSettings


@dataclass(frozen=True, eq=False)
class Source:
    """Data that are known to exist, and are not yet read or simulated."""

    settings: DataSettings
    band: FitSettings
    bounds: list[tuple[float, float]]  # of the segments [days from the first sample]
    truth: simulate.Truth | None
    response: simulate.Response | None
    notices: tuple[str, ...] = ()

    def segments(self) -> Iterator[TimeSeries]:
        """One in memory at a time, if they come from a file."""
        given = self.settings
        if given.data is None:
            assert self.truth is not None
            series = simulate.run(self.truth.scenario).series
            return (series.between(*bounds) for bounds in self.bounds)
        return file_segments(given, self.band.fmax)

    def evidence(self, series: TimeSeries, stored: bool) -> Dataset:
        """For one of the `segments`. `stored` says that the estimate exists already."""
        if self.band.basis:
            series = rotate_series(series, BASES[self.band.basis])
        band = self.band.fmin, self.band.fmax
        truth, response = (self.truth, self.response) if is_tdi(series.channels) else (None, None)
        if stored:
            return evidence.against_stored(series, truth, response, *band)
        return (
            evidence.with_truth(series, truth, *band)
            if truth
            else evidence.held_out(series, response, *band)
        )

    def __str__(self) -> str:
        start, stop = self.bounds[0][0], self.bounds[-1][1]
        whole = f"{stop:.3g} days" if stop > 1.5 else f"{stop * DAY:,.0f} s"
        text = whole if start == 0 else f"Days {start:.4g} to {stop:.4g}"
        if len(self.bounds) > 1:
            text += f", in {len(self.bounds)} segments,"
        text += " of " + ", ".join(
            filter(
                None, [self.settings.data, _described(self.truth.scenario) if self.truth else None]
            )
        )
        return f"{text}; {wording.band_name((self.band.fmin, self.band.fmax))}"


def _described(scenario: simulate.Scenario) -> str:
    extras = ", with injections" if scenario.inject != simulate.Injections() else ""
    return (
        f"TDI {scenario.tdi} noise from day {scenario.start_day:g} of the {scenario.orbits} orbits "
        f"({scenario.fidelity} fidelity, seed {scenario.seed}{extras})"
    )


def _bounds(settings: DataSettings, size: int, dt: float) -> list[tuple[float, float]]:
    first, last = sample_range(size, dt, settings.start, settings.stop)
    return segment_bounds(first * dt / DAY, last * dt / DAY, settings.segment_days)


def simulated(scenario: simulate.Scenario, settings: DataSettings, band: FitSettings) -> Source:
    """Refuses, before anything is simulated, a scenario that could not be fitted."""
    if settings.channels is not None:
        raise InputError(
            "channels picks from a file, but none was given. Simulate one first, or leave it out."
        )
    scenario = scenario.for_band(band.fmax)
    bounds = _bounds(settings, scenario.size, scenario.dt)
    blank = TimeSeries(np.broadcast_to(0.0, (3, scenario.size)), scenario.dt)
    for segment in (bounds[0], bounds[-1]):
        check_band(blank.between(*segment), band.fmin, band.fmax)
    plan = simulate.check(scenario)
    return Source(settings, band, bounds, plan.truth, plan.truth.response, plan.notices)


def from_file(settings: DataSettings, band: FitSettings) -> Source:
    """With the file's truth and arms, if it has them."""
    assert settings.data is not None
    bounds, truth = file_bounds(settings), simulate.read_truth(settings.data)
    return Source(
        settings,
        band,
        bounds,
        truth,
        truth.response if truth else simulate.read_response(settings.data),
    )
