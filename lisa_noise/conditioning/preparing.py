"""The one path from a time series as it comes to one that can be fitted."""

import logging
from dataclasses import replace
from functools import partial

import numpy as np

from lisa_noise.conditioning import refusals, trend
from lisa_noise.conditioning.cleaning import clean
from lisa_noise.conditioning.conditioned import Conditioned
from lisa_noise.conditioning.decimation import PASSBAND, decimate, decimation_factor
from lisa_noise.conditioning.missing import extent, find_missing, gaps_of
from lisa_noise.conditioning.recipe import Recipe
from lisa_noise.conditioning.transients.cuts import search
from lisa_noise.conditioning.transients.listing import as_holes, describe
from lisa_noise.conditioning.transients.removal import Outcome, cut_transients
from lisa_noise.conditioning.windows import undo_window
from lisa_noise.constants import DAY
from lisa_noise.linalg.blas import one_blas_thread
from lisa_noise.periodogram import Periodogram
from lisa_noise.records import Transient
from lisa_noise.series import TimeSeries

log = logging.getLogger(__name__)


def prepare(
    series: TimeSeries, fmin: float = 1e-4, fmax: float = 0.1, seed: int = 0
) -> Periodogram:
    """Condition a series, and return its periodogram.

    Parameters
    ----------
    series : TimeSeries
        The samples, (channel, sample).
    fmin, fmax : float
        The band [Hz].
    seed : int
        Has no effect, since conditioning is deterministic.

    Returns
    -------
    Periodogram
        The same as `condition(series, fmin, fmax).periodogram`.
    """
    return condition(series, fmin, fmax).periodogram


def condition(
    series: TimeSeries, fmin: float = 1e-4, fmax: float = 0.1, *, transients: bool = True
) -> Conditioned:
    """Taper and detrend a series, cut out its transients, and fill its short gaps.

    Parameters
    ----------
    series : TimeSeries
        The samples, (channel, sample). If they were conditioned for this band already, they are
        returned as they are.
    fmin, fmax : float
        The band [Hz].
    transients : bool
        Whether to cut out glitches, bad samples and loud bursts. Start-up transients at the ends
        of the record are dropped in any case.

    Returns
    -------
    Conditioned
        The cleaned series, with its periodogram and a record of what was done.

    Raises
    ------
    InputError
        If no fit of these data in this band could be right.
    """
    band = (fmin, fmax)
    if isinstance(series, Conditioned):
        if series.band == band:
            return series
        series = series.with_gaps()
    refusals.check_band(series, *band)
    refusals.check_samples(series)
    series = undo_window(series)
    missing = find_missing(series)
    gaps = gaps_of(series, missing)
    with one_blas_thread():
        if _must_decimate(series, missing, band):
            series, missing = decimated(series, missing, fmax)
        uncut = clean(series, missing, band)
        outcome = cut_transients(uncut, partial(clean, series, band=band), not transients)
    cleaned, tapered = outcome.cleaned, outcome.cleaned.tapered
    refusals.check_independent(series.channels, cleaned.in_band)
    refusals.check_stopband(cleaned.d, 1 / series.duration, *band)
    early, late = np.abs(np.subtract(extent(cleaned.missing), extent(missing))) * series.dt
    listed = describe(outcome.cuts, cleaned, series)
    result = Conditioned.of(
        replace(series, values=tapered.values, window=tapered.window),
        band=band,
        holes=tapered.holes,
        gaps=gaps,
        transients=listed,
        dropped=(float(early), float(late)),
        trend_degree=cleaned.degree,
        heavy_tailed=outcome.heavy_tailed and transients,
        recipe=_recipe(series, missing, outcome, listed),
        transform=cleaned.d,
    )
    _report(result)
    return result


def _recipe(
    series: TimeSeries, gaps: np.ndarray, outcome: Outcome, transients: tuple[Transient, ...]
) -> Recipe | None:
    """What was chosen for `series`, or None if only a search could confirm it for other samples.

    That is so for heavy tails, and for a cut that the taper hides.
    """
    cleaned, tapered = outcome.cleaned, outcome.cleaned.tapered
    hidden = len(transients) < len(outcome.cuts) or any(
        as_holes(cut, cleaned) is None for cut in outcome.cuts
    )
    if outcome.heavy_tailed or hidden or (series.window is not None and cleaned.missing.any()):
        return None
    return Recipe(
        dt=series.dt,
        gaps=gaps,
        missing=cleaned.missing,
        cuts=tuple(cut._replace(d=np.empty(0)) for cut in outcome.cuts),
        snrs=tuple(one.snr for one in transients),
        window=tapered.window,
        is_own_window=series.window is not None,
        holes=tapered.holes,
        fill=tapered.values[:, tapered.holes],
        degree=cleaned.degree,
        leaks=trend.leaks(cleaned.d, tapered.band),
    )


def _must_decimate(series: TimeSeries, missing: np.ndarray, band: tuple[float, float]) -> bool:
    """Whether there will be holes, and far more samples than the band needs.

    Holes cannot be filled under a laser residual that is a million times the noise.
    """
    if decimation_factor(series.dt, band[1]) == 1:
        return False
    if missing[slice(*extent(missing))].any():
        return True
    return bool(search(clean(series, missing, band)).bursts)


def decimated(
    series: TimeSeries, missing: np.ndarray, fmax: float
) -> tuple[TimeSeries, np.ndarray]:
    """Return `series` with fewer samples, enough for `fmax` [Hz], and which of those are missing.

    The factor divides the number of samples, if such a one is large enough.
    """
    series = undo_window(series, always=True)

    def load(first: int, last: int) -> np.ndarray:
        return np.where(missing[first:last], np.nan, series.values[:, first:last])

    most = decimation_factor(series.dt, fmax)
    least = most // 2 + 1
    factor = next((k for k in range(most, least, -1) if series.size % k == 0), least)
    values = decimate(load, series.size, range(0, series.size, factor))
    passband = (series.passband[0], min(series.passband[1], PASSBAND / (factor * series.dt)))
    fewer = replace(series, values=values, dt=factor * series.dt, passband=passband)
    return fewer, find_missing(fewer)


def _report(data: Conditioned) -> None:
    """Say in the log what was left out, and what was not."""
    if any(data.dropped):
        log.info("Dropped start-up transients: the first %.4g s and the last %.4g s", *data.dropped)
    if data.transients:
        loudest = max(data.transients, key=lambda one: one.snr)
        log.info(
            "Cut out %d transient(s), %.4g s in all. The loudest has an SNR of %.3g, on day %.3f",
            len(data.transients),
            sum(one.stop - one.start for one in data.transients),
            loudest.snr,
            (loudest.start - data.t0) / DAY,
        )
    if data.heavy_tailed:
        log.warning(
            "The data are heavy-tailed: outliers are too common to be transients, so they stay in "
            "and count as noise. The fit assumes Gaussian noise, and its bands may be too narrow."
        )
