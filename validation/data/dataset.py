"""What an estimate is judged against: its own data, data it has not seen, and any truth."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lisa_noise.basis import rotate_series, rotate_spectrum
from lisa_noise.conditioning import Conditioned, condition
from lisa_noise.constants import DAY, XYZ
from lisa_noise.errors import InputError
from lisa_noise.inference.gaps import whitened_bins
from lisa_noise.models.nulls import find_nulls
from lisa_noise.periodogram import EDGE_TOLERANCE, Periodogram
from lisa_noise.records import Null
from lisa_noise.series import TimeSeries
from simulate.response import Response
from simulate.running import Simulation
from simulate.truth import Truth

HELD_OUT = 0.125  # of a stretch, at each end
# Below this Fourier bin a held-out piece is too short for the taper, and the drift of the arms
# shapes the quietest combination of the channels.
HELD_OUT_FIRST_BIN = 32
MOSTLY = 0.5  # the share of a Fourier bin that short gaps must leave for it to count as data
SEEDS_PER_SCENARIO = 2**40  # more than the seconds on any clock, so each stretch has its own draw


@dataclass(frozen=True, eq=False)
class Dataset:
    """One stretch of data, conditioned once for the fit, the checks and the findings."""

    series: TimeSeries  # as it came: what a user's estimator is given
    conditioned: Conditioned
    unseen: tuple[Conditioned, ...] = ()  # an independent realisation, or the held-out pieces
    independent: TimeSeries | None = None  # that realisation, as it came
    training: "Dataset | None" = None  # all but the held-out pieces, for a second estimate
    truth: Truth | None = None
    true_spectrum: np.ndarray | None = None  # (frequency, p, p) on `data.f`
    response: Response | None = None  # the arms, if they are known
    fitted: bool = True  # the estimate is made from `series`; a stored one may not be

    @property
    def data(self) -> Periodogram:
        """The Fourier bins in the band."""
        return self.conditioned.periodogram

    @property
    def held_out(self) -> bool:
        """Whether pieces are to be held out, for want of a truth to draw other data from."""
        return self.fitted and self.truth is None

    @property
    def nulls(self) -> tuple[Null, ...] | None:
        """The orbits' nulls in the band, if the arms are known."""
        if self.response is None:
            return None
        return self.response.nulls(self.data.f[0], self.data.f[-1])

    @cached_property
    def whitened_by_truth(self) -> tuple[np.ndarray, np.ndarray]:
        """The whitened bins (p, frequency), and which frequencies short gaps have mostly spared."""
        assert self.true_spectrum is not None
        white, kept = whitened_bins(self.conditioned, self.true_spectrum)
        return white, kept.min(axis=0) > MOSTLY

    @property
    def twin(self) -> "Dataset":
        """The same, with the independent realisation in place of the data."""
        assert self.independent is not None
        return replace(self, series=self.independent, conditioned=self.unseen[0], unseen=())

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
    """The dataset of a whole simulation."""
    return with_truth(simulation.series, simulation.truth, fmin, fmax)


def without_truth(
    series: TimeSeries,
    response: Response | None,
    fmin: float,
    fmax: float,
    transients: bool = True,
    conditioned: Conditioned | None = None,
) -> Dataset:
    """The dataset of `series` from `fmin` to `fmax` [Hz], with nothing unseen.

    It is conditioned here, unless that has been done and is given as `conditioned`.
    """
    conditioned = conditioned or condition(series, fmin, fmax, transients=transients)
    return Dataset(series, conditioned, response=response and response.over(conditioned))


def with_truth(
    series: TimeSeries,
    truth: Truth,
    fmin: float,
    fmax: float,
    transients: bool = True,
    conditioned: Conditioned | None = None,
) -> Dataset:
    """The dataset of `series`, which is all or part of the simulation that `truth` describes."""
    conditioned = conditioned or condition(series, fmin, fmax, transients=transients)
    if fmax > truth.scenario.fmax * (1 + EDGE_TOLERANCE):
        raise InputError(
            f"fmax is {fmax:g} Hz, but the truth of this simulation holds up to "
            f"{truth.scenario.fmax:g} Hz. Lower fmax, or simulate with this fmax."
        )
    seed = truth.scenario.seed * SEEDS_PER_SCENARIO + round(series.t0) % SEEDS_PER_SCENARIO
    draw = rotate_series(truth.over(series).draw(seed), series.channels)
    values = draw.values * (1 if series.window is None else series.window)
    independent = replace(series, values=_with_same_cuts(values, series, conditioned))
    truth = truth.over(conditioned)
    spectrum = truth.spectrum(conditioned.periodogram.f)
    return Dataset(
        series,
        conditioned,
        unseen=(condition(independent, fmin, fmax, transients=False),),
        independent=independent,
        truth=truth,
        true_spectrum=rotate_spectrum(spectrum, XYZ, series.channels),
        response=truth.response,
    )


def _with_same_cuts(values: np.ndarray, series: TimeSeries, conditioned: Conditioned) -> np.ndarray:
    """`values` on the samples of `series`, with NaN wherever conditioning had or kept no data."""
    early, late = conditioned.dropped
    stop = series.t0 + series.duration
    cuts = [(gap.start, gap.stop) for gap in conditioned.gaps]
    cuts += [(burst.start, burst.stop) for burst in conditioned.transients]
    cuts += [(series.t0, series.t0 + early), (stop - late, stop)]
    for first, last in np.rint((np.array(cuts) - series.t0) / series.dt).astype(int).clip(0):
        values[:, first:last] = np.nan
    return values


def held_out(
    series: TimeSeries,
    response: Response | None,
    fmin: float,
    fmax: float,
    transients: bool = True,
    conditioned: Conditioned | None = None,
    middle: Conditioned | None = None,
) -> Dataset:
    """The dataset of `series`, with its middle for a second estimate and its ends to test that on.

    LISA's spectrum drifts with its arms. The two ends together cancel that drift to first order,
    where one would not. The whole and its `middle` are conditioned here, unless they are given.
    """
    whole = without_truth(series, response, fmin, fmax, transients, conditioned)
    first, last = kept_days(series.duration / DAY)
    try:
        training = without_truth(
            series.between(first, last), response, fmin, fmax, transients, middle
        )
    except InputError:  # too short, or lost to a gap
        return whole
    unseen = []
    for end in (series.between(stop=first), series.between(last)):
        lowest = max(fmin, HELD_OUT_FIRST_BIN / end.duration)
        try:
            unseen.append(condition(end, lowest, fmax, transients=transients))
        except InputError:
            continue
    return replace(whole, unseen=tuple(unseen), training=training if unseen else None)


def kept_days(days: float) -> tuple[float, float]:
    """The part of a stretch of so many `days` that is not held out."""
    return HELD_OUT * days, (1 - HELD_OUT) * days
