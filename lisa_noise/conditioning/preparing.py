"""The one path from a time series to its periodogram."""

import logging
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lisa_noise.conditioning import refusals
from lisa_noise.conditioning.conditioned import Conditioned
from lisa_noise.conditioning.decimation import PASSBAND, decimate, decimation_factor
from lisa_noise.conditioning.transients import is_quieter, transient_ends
from lisa_noise.conditioning.trend import leaks, remove_trend, trend_degree
from lisa_noise.conditioning.windows import find_missing, gap_window, runs, undo_window
from lisa_noise.periodogram import EDGE_TOLERANCE, Periodogram, periodogram
from lisa_noise.records import Gap
from lisa_noise.series import TimeSeries

MOST_DROPPED = 0.5  # share of the record that may go as transients
NOTICEABLY = 0.4  # fall of ln det S in some octave that is worth dropping data for
PLAINLY = 10.0  # the same if the ends still stand out afterwards

log = logging.getLogger(__name__)


class Attempt(NamedTuple):
    tapered: TimeSeries
    holes: np.ndarray  # the samples that were filled
    degree: int  # of the trend that was removed
    whole: Periodogram  # up to Nyquist
    band: Periodogram


def prepare(
    series: TimeSeries, fmin: float = 1e-4, fmax: float = 0.1, seed: int = 0
) -> Periodogram:
    """The periodogram of `condition(series, fmin, fmax)`. `seed` has no effect."""
    return condition(series, fmin, fmax).periodogram


def condition(
    series: TimeSeries, fmin: float = 1e-4, fmax: float = 0.1, transients: bool = True
) -> Conditioned:
    """Free `series` of trends, transients and gaps, for a fit from `fmin` to `fmax` [Hz]."""
    if isinstance(series, Conditioned):
        if series.band == (fmin, fmax):
            return series
        series = series.with_gaps()
    refusals.check_band(series, fmin, fmax)
    refusals.check_samples(series)
    series = undo_window(series)
    missing = find_missing(series)
    gaps = tuple(
        Gap(*span) for span in (series.t0 + series.dt * np.transpose(runs(missing))).tolist()
    )
    start, stop = _extent(missing)
    if missing[start:stop].any() and (factor := decimation_factor(series.dt, fmax)) > 1:
        series = _decimated(series, missing, factor)
        missing = find_missing(series)
    tapered, holes, degree, whole, band = _quietest(series, missing, (fmin, fmax), 0)
    refusals.check_independent(band.channels, band.d)
    refusals.check_stopband(whole, fmin, fmax)
    return Conditioned.of(tapered, band=(fmin, fmax), holes=holes, gaps=gaps, trend_degree=degree)


def _quietest(
    series: TimeSeries, missing: np.ndarray, band: tuple[float, float], seed: int
) -> Attempt:
    """Taper and detrend. A higher degree, or dropping the ends, is kept only if it takes power out of the band.

    A loud wall just under the band looks like both a trend and a transient, and is neither.
    """
    start, stop = _extent(missing)

    def attempt(early: int, late: int, stubborn: bool) -> Attempt:
        degree = trend_degree(band[0] * (stop - start - early - late) * series.dt, stubborn)
        bare = (
            undo_window(series, always=True) if early or late else series
        )  # a given window lets the ends in
        absent = missing if bare is series else find_missing(bare)
        tapered, holes = _taper(bare, absent, (start + early, stop - late), band, degree, seed)
        whole = periodogram(tapered, 0.0, 0.5 / series.dt)
        return Attempt(tapered, holes, degree, whole, _within(whole, *band))

    uncut, stubborn = attempt(0, 0, False), False
    if leaks(uncut.whole, band[0]) and is_quieter(
        (higher := attempt(0, 0, True)).band, uncut.band, 0.0
    ):
        uncut, stubborn = higher, True
    cut, early, late, slow = uncut, 0, 0, False
    while (
        any(
            more := transient_ends(
                cut.band, cut.tapered, start + early, stop - late, early + late > 0
            )
        )
        or slow
    ):
        if any(more):
            # Cutting into a slow transient only shows where the cut was made, so each further cut adds half or more.
            slow = early + late > 0
            early, late = (
                max(old + new, 3 * old // 2, (stop - start) // 500 * bool(old)) if new else old
                for old, new in zip((early, late), more, strict=True)
            )
        else:  # its tail can pass unseen and still spoil the first few bins
            early, late, slow = int(1.3 * early), int(1.3 * late), False
        if early + late > MOST_DROPPED * (stop - start):
            break
        cut, dropped = attempt(early, late, stubborn), (early * series.dt, late * series.dt)
        hidden = not stubborn and leaks(
            cut.whole, band[0]
        )  # a trend that the transient had covered up
        if hidden and is_quieter((higher := attempt(early, late, True)).band, cut.band, 0.0):
            cut, stubborn = higher, True
    if cut is uncut or not is_quieter(cut.band, uncut.band, PLAINLY if any(more) else NOTICEABLY):
        return uncut
    if any(more):
        log.warning("A transient covers over half of the record. Pick a time range without it")
    log.info("Dropped transients: the first %.4g s and the last %.4g s", *dropped)
    return cut


def _extent(missing: np.ndarray) -> tuple[int, int]:
    """From the first sample that is there to the last."""
    return int(np.argmin(missing)), len(missing) - int(np.argmin(missing[::-1]))


def _taper(
    series: TimeSeries,
    missing: np.ndarray,
    span: tuple[int, int],
    band: tuple[float, float],
    degree: int,
    seed: int,
) -> tuple[TimeSeries, np.ndarray]:
    """Taper, detrend and fill the samples in `span`. Also returns which ones were filled."""
    if series.window is None:
        window, holes = gap_window(
            missing, *span, len(series.channels), period=1 / (band[0] * series.dt)
        )
        values = series.values * window
    else:
        window, holes, values = series.window, np.empty(0, dtype=int), series.values.copy()
    known = window
    if missing.any():
        values[:, missing] = 0.0
        known = np.where(missing, 0.0, window)
        refusals.check_remainder(series, float(known @ known) / series.size, *band)
    before = np.sqrt(np.vecdot(values, values))
    remove_trend(values, known, degree)
    if np.any(before > 100 * np.sqrt(np.vecdot(values, values))):
        remove_trend(values, known, degree)  # what rounding left of a trend far above the noise
        refusals.check_alive(series.channels, before, np.sqrt(np.vecdot(values, values)))
    tapered = replace(series, values=values, window=window)
    if not len(holes):
        return tapered, holes
    from lisa_noise.conditioning.filling import fill  # scipy.linalg is slow to import

    refusals.check_independent(series.channels, periodogram(tapered, *band).d)
    return fill(tapered, holes, band, degree, seed), holes


def _decimated(series: TimeSeries, missing: np.ndarray, factor: int) -> TimeSeries:
    """Gaps cannot be filled under a laser residual a million times the noise, so that goes first."""

    def load(first: int, last: int) -> np.ndarray:
        return np.where(missing[first:last], np.nan, series.values[:, first:last])

    factor = next(k for k in range(factor, 0, -1) if series.size % k == 0 or k == factor // 2 + 1)
    values = decimate(load, series.size, range(0, series.size, factor))
    passband = (series.passband[0], min(series.passband[1], PASSBAND / (factor * series.dt)))
    return replace(series, values=values, dt=factor * series.dt, passband=passband)


def _within(whole: Periodogram, fmin: float, fmax: float) -> Periodogram:
    first, last = np.searchsorted(
        whole.f, [fmin * (1 - EDGE_TOLERANCE), fmax * (1 + EDGE_TOLERANCE)]
    )
    return replace(whole, f=whole.f[first:last].copy(), d=whole.d[:, first:last].copy())
