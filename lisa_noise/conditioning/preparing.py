"""The one path from a time series to its periodogram."""

import logging
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from lisa_noise.basis import rotate_series, rotation
from lisa_noise.conditioning import refusals
from lisa_noise.conditioning.decimation import PASSBAND, decimate, decimation_factor
from lisa_noise.conditioning.transients import is_quieter, transient_ends
from lisa_noise.conditioning.trend import leaks, remove_trend, trend_degree
from lisa_noise.conditioning.windows import find_missing, gap_window, undo_window
from lisa_noise.constants import AET, XYZ
from lisa_noise.periodogram import EDGE_TOLERANCE, Periodogram, periodogram
from lisa_noise.series import TimeSeries

MOST_DROPPED = 0.5  # share of the record that may go as transients
MOST_REFINED = 150_000  # Fourier bins: in a longer record the nulls drift wide, and three fits would cost minutes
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
    """The periodogram from `fmin` to `fmax` [Hz], free of trends, transients and gaps. Refuses what cannot be fitted.

    `seed` fixes the draws that fill short gaps.
    """
    return _clean(series, fmin, fmax, seed)[1]


def condition(
    series: TimeSeries, fmin: float = 1e-4, fmax: float = 0.1, seed: int = 0
) -> TimeSeries:
    """The tapered series that `prepare` transforms: no NaN, and `window` is the taper that was used."""
    return _clean(series, fmin, fmax, seed)[0]


def _clean(
    series: TimeSeries, fmin: float, fmax: float, seed: int
) -> tuple[TimeSeries, Periodogram]:
    refusals.check_band(series, fmin, fmax)
    refusals.check_samples(series)
    series = undo_window(series)
    missing = find_missing(series)
    start, stop = _extent(missing)
    if missing[start:stop].any() and set(series.channels) == set(
        AET
    ):  # A, E and T each mix three nulls
        unmixed = replace(series, values=np.where(missing, np.nan, series.values))
        tapered, band = _clean(rotate_series(unmixed, XYZ), fmin, fmax, seed)
        mixed = replace(band, d=rotation(XYZ, series.channels) @ band.d, channels=series.channels)
        return rotate_series(tapered, series.channels), mixed
    if missing[start:stop].any() and (factor := decimation_factor(series.dt, fmax)) > 1:
        series = _decimated(series, missing, factor)
        missing = find_missing(series)
    tapered, holes, degree, whole, band = _quietest(series, missing, (fmin, fmax), seed)
    refusals.check_independent(band.channels, band.d)
    refusals.check_stopband(whole, fmin, fmax)
    if not len(holes):
        return tapered, band
    tapered = _refined(tapered, band, holes, (fmin, fmax), degree, seed)
    band, window = periodogram(tapered, fmin, fmax), tapered.window
    assert window is not None
    return tapered, replace(
        band, inflation=band.inflation / (1 - window[holes] @ window[holes] / (window @ window))
    )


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


def _refined(
    tapered: TimeSeries,
    data: Periodogram,
    holes: np.ndarray,
    band: tuple[float, float],
    degree: int,
    seed: int,
) -> TimeSeries:
    """`tapered`, filled again if its periodogram `data` has nulls. JAX is imported only then."""
    from lisa_noise.models.nulls import find_nulls

    if len(data.f) > MOST_REFINED or not (dips := find_nulls(data)):
        return tapered
    from lisa_noise.conditioning.filling import Filling
    from lisa_noise.conditioning.null_filling import refill

    filling = Filling(tapered, holes, band, degree)
    with threadpool_limits(1, "blas"):
        refill(filling, np.concatenate([dip.frequencies for dip in dips]), seed)
    return filling.series()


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
