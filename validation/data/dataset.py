"""What an estimate is judged against: the data it is made from, data it has not seen, and the truth if there is one."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lisa_noise.basis import rotate_series, rotate_spectrum
from lisa_noise.conditioning import condition, prepare
from lisa_noise.constants import DAY, XYZ
from lisa_noise.errors import InputError
from lisa_noise.models.nulls import find_nulls
from lisa_noise.periodogram import Periodogram
from lisa_noise.records import Null
from lisa_noise.series import TimeSeries
from simulate.response import Response
from simulate.running import Simulation
from simulate.truth import Truth

HELD_OUT = 0.125  # of the record, at each end
HELD_OUT_FIRST_BIN = 32  # below it a piece is too short for the taper, and the arms' drift shapes the quietest channel


@dataclass(frozen=True, eq=False)
class Dataset:
    series: TimeSeries  # what an estimator is given
    data: Periodogram  # of `series`
    unseen: tuple[Periodogram, ...] = ()  # an independent realisation, or the held-out pieces
    independent: TimeSeries | None = None  # that realisation
    truth: Truth | None = None
    true_spectrum: np.ndarray | None = None  # (frequency, p, p) on `data.f`
    response: Response | None = None  # the arms, if they are known
    fitted: bool = True  # the estimate is made from `series`; a stored one may not be

    @property
    def held_out(self) -> bool:
        return self.fitted and self.truth is None

    @property
    def nulls(self) -> tuple[Null, ...] | None:
        """The orbits' nulls in the band, if the arms are known."""
        return (
            None if self.response is None else self.response.nulls(self.data.f[0], self.data.f[-1])
        )

    @cached_property
    def dips(self) -> tuple[Null, ...]:
        """The orbits' nulls, or without orbits, those that the data show."""
        if self.nulls is not None:
            return self.nulls
        return tuple(
            Null(channel, float(frequency), 0.0, dip.order)
            for dip in find_nulls(self.data)
            for channel, frequency in zip(self.data.channels, dip.frequencies, strict=True)
        )


def simulated(simulation: Simulation, fmin: float = 1e-4, fmax: float = 0.1) -> Dataset:
    """The evidence of a whole simulation."""
    return with_truth(simulation.series, simulation.truth, fmin, fmax)


def with_truth(series: TimeSeries, truth: Truth, fmin: float, fmax: float) -> Dataset:
    """The evidence of `series`, which is all or part of the simulation that `truth` describes."""
    data = prepare(series, fmin, fmax)
    if fmax > truth.scenario.fmax * (1 + 1e-9):
        raise InputError(
            f"fmax is {fmax:g} Hz, but the truth of this simulation holds up to {truth.scenario.fmax:g} Hz. "
            "Lower fmax, or simulate with this fmax."
        )
    gaps = np.isnan(series.values)
    truth = truth.over(
        condition(series, fmin, fmax) if gaps.any() or series.window is not None else series
    )
    seed = (
        truth.scenario.seed * 2**40 + round(series.t0) % 2**40
    )  # each segment has a draw of its own
    other = rotate_series(truth.draw(seed), series.channels)
    values = np.where(gaps, np.nan, other.values * (1 if series.window is None else series.window))
    other = replace(series, values=values)
    spectrum = rotate_spectrum(truth.spectrum(data.f), XYZ, series.channels)
    return Dataset(
        series, data, (prepare(other, fmin, fmax),), other, truth, spectrum, truth.response
    )


def held_out(series: TimeSeries, response: Response | None, fmin: float, fmax: float) -> Dataset:
    """Give the estimator the middle of the record, and keep both ends back.

    LISA's spectrum drifts with its arms. The two ends together cancel that drift to first order, where one would not.
    """
    prepare(series, fmin, fmax)  # so that a refusal speaks of the whole record
    days, cut = series.duration / DAY, round(HELD_OUT * series.size) * series.dt / DAY
    middle = series.between(cut, days - cut)
    unseen = []
    for end in (series.between(stop=cut), series.between(days - cut)):
        try:
            unseen.append(prepare(end, max(fmin, HELD_OUT_FIRST_BIN / end.duration), fmax))
        except InputError:  # too short, or lost to a gap
            continue
    response = response and response.over(middle)
    return Dataset(middle, prepare(middle, fmin, fmax), tuple(unseen), response=response)


def against_stored(
    series: TimeSeries, truth: Truth | None, response: Response | None, fmin: float, fmax: float
) -> Dataset:
    """For an estimate that exists already: nothing is held out, and it may come from other data."""
    if truth is not None:
        return replace(with_truth(series, truth, fmin, fmax), fitted=False)
    return Dataset(
        series,
        prepare(series, fmin, fmax),
        response=response and response.over(series),
        fitted=False,
    )
