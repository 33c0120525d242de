"""One attempt at cleaning a record: taper it around what is missing, detrend it, and fill it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lisa_noise.conditioning import refusals, trend
from lisa_noise.conditioning.filling import Tapered
from lisa_noise.conditioning.missing import extent
from lisa_noise.conditioning.precision import Precision
from lisa_noise.conditioning.smoothing import RoughSpectrum
from lisa_noise.conditioning.windows import gap_window, undo_window
from lisa_noise.periodogram import band_bins
from lisa_noise.series import TimeSeries

FAR_ABOVE = 100  # times the noise: a trend so large is removed twice, for what rounding left


@dataclass(frozen=True, eq=False)
class Cleaned:
    """A record that has been tapered, detrended and filled."""

    tapered: Tapered
    missing: np.ndarray  # (sample,): the gaps and the cuts
    degree: int  # of the trend
    d: np.ndarray  # (channel, bin): the orthonormal Fourier transform, from zero to Nyquist
    removed: np.ndarray  # (channel, hole): what the holes held, or NaN, less what they hold now
    precision: Precision | None  # of the holes

    @property
    def in_band(self) -> np.ndarray:
        """The Fourier bins in the band, (channel, bin)."""
        return self.d[:, self.tapered.band]

    def is_quieter(self, other: "Cleaned", clearly: bool) -> bool:
        """Whether this holds less power in the band than `other`, `clearly` or at all."""
        ours, theirs = (one.in_band / np.linalg.norm(one.tapered.window) for one in (self, other))
        return trend.is_quieter(ours, theirs, clearly)

    @cached_property
    def spectrum(self) -> RoughSpectrum:
        """The running mean of the periodogram."""
        return self.tapered.running_mean(self.d)


def clean(series: TimeSeries, missing: np.ndarray, band: tuple[float, float]) -> Cleaned:
    """Clean `series` without the samples `missing`, for the `band` [Hz].

    If something loud is left below the band, the trend gets a higher degree, and then the taper
    becomes gentler. Each is kept only if it takes power out of the band.
    """
    if series.window is not None and missing.any():
        series = undo_window(series, always=True)
        missing = missing | np.isnan(series.values).any(axis=0)
    first, last = extent(missing)
    usual, highest = trend.trend_degrees(band[0] * (last - first) * series.dt)
    best = _cleaned(series, missing, band, usual, gentle=False)
    if not trend.leaks(best.d, best.tapered.band):
        return best
    if highest > usual:
        higher = _cleaned(series, missing, band, highest, gentle=False)
        best = higher if higher.is_quieter(best, clearly=False) else best
    if series.window is None:
        gentler = _cleaned(series, missing, band, highest, gentle=True)
        best = gentler if gentler.is_quieter(best, clearly=True) else best
    return best


def _cleaned(
    series: TimeSeries, missing: np.ndarray, band: tuple[float, float], degree: int, gentle: bool
) -> Cleaned:
    if series.window is None:
        period = 1 / (band[0] * series.dt)
        window, holes = gap_window(missing, len(series.channels), period, gentle)
    else:
        window, holes = series.window, np.empty(0, int)
    if missing.any():
        refusals.check_remainder(series, missing, window, *band)
    tapered, removed = detrended(series, missing, window, holes, band, degree)
    if not len(holes):
        return Cleaned(tapered, missing, degree, tapered.transform(), removed, None)
    d, filled, precision = tapered.fill(degree)
    return Cleaned(tapered, missing, degree, d, removed - filled, precision)


def detrended(
    series: TimeSeries,
    missing: np.ndarray,
    window: np.ndarray,
    holes: np.ndarray,
    band: tuple[float, float],
    degree: int,
) -> tuple[Tapered, np.ndarray]:
    """The tapered record less its trend, with empty holes; and what they held, (channel, hole)."""
    values = series.values * window if series.window is None else series.values.copy()
    removed = values[:, holes]
    values[:, np.flatnonzero(missing)] = 0.0
    before = np.sqrt(np.vecdot(values, values))
    for _ in range(2):
        trend.remove_trend(values, window, degree, ~missing if len(holes) else None)
        removed += values[:, holes]
        values[:, holes] = 0.0
        after = np.sqrt(np.vecdot(values, values))
        if np.all(before < FAR_ABOVE * after):
            break
    refusals.check_alive(series.channels, before, after)
    return Tapered(values, window, holes, band_bins(series, *band)), removed
