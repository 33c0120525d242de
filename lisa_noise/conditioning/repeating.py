"""Conditioning new residuals of a record by the recipe that served before.

New residuals seldom ask for another taper, other cuts or another degree of the trend. Any sign
that they do gives None here, and the caller then conditions them afresh.
"""

from dataclasses import replace

import numpy as np

from lisa_noise.conditioning import refusals, trend
from lisa_noise.conditioning.cleaning import Cleaned, detrended
from lisa_noise.conditioning.conditioned import Conditioned
from lisa_noise.conditioning.missing import find_missing, gaps_of
from lisa_noise.conditioning.precision import Precision
from lisa_noise.conditioning.preparing import decimated
from lisa_noise.conditioning.recipe import Recipe
from lisa_noise.conditioning.transients.listing import describe
from lisa_noise.conditioning.windows import undo_window
from lisa_noise.series import TimeSeries

FADED = 0.7  # of a transient's earlier SNR: below this, a search must say whether it is still there


def condition_like(
    series: TimeSeries, band: tuple[float, float], recipe: Recipe, precision: Precision | None
) -> Conditioned | None:
    """Condition `series` by `recipe`, if that suits it. New transients are not looked for.

    Parameters
    ----------
    series : TimeSeries
        The samples, (channel, sample).
    band : tuple of float
        The band that the recipe was made for [Hz].
    recipe : Recipe
        Of earlier samples of the same record.
    precision : Precision or None
        Of the recipe's holes, if it has any, under a spectrum that has been fitted.
    """
    refusals.check_band(series, *band)
    refusals.check_samples(series)
    series = undo_window(series)
    missing = find_missing(series)
    gaps = gaps_of(series, missing)
    if series.dt < recipe.dt:
        series, missing = decimated(series, missing, band[1])
    if not (series.dt == recipe.dt and np.array_equal(missing, recipe.gaps)):
        return None
    if recipe.is_own_window != (series.window is not None):
        return None
    if series.window is not None and not np.array_equal(series.window, recipe.window):
        return None
    cleaned = _clean_like(series, band, recipe, precision)
    if trend.leaks(cleaned.d, cleaned.tapered.band) and not recipe.leaks:
        return None
    transients = describe(list(recipe.cuts), cleaned, series)
    if not all(one.snr > FADED * snr for one, snr in zip(transients, recipe.snrs, strict=True)):
        return None
    refusals.check_independent(series.channels, cleaned.in_band)
    return Conditioned.of(
        replace(series, values=cleaned.tapered.values, window=recipe.window),
        band=band,
        holes=recipe.holes,
        gaps=gaps,
        transients=transients,
        trend_degree=recipe.degree,
        transform=cleaned.d,
    )


def _clean_like(
    series: TimeSeries, band: tuple[float, float], recipe: Recipe, precision: Precision | None
) -> Cleaned:
    """Clean `series` for the `band` [Hz] by `recipe`, given the `precision` of its holes."""
    missing, degree = recipe.missing, recipe.degree
    tapered, removed = detrended(series, missing, recipe.window, recipe.holes, band, degree)
    if precision is None:
        return Cleaned(tapered, missing, degree, tapered.transform(), removed, None)
    d, filled = tapered.refill(degree, recipe.fill, precision)
    return Cleaned(tapered, missing, degree, d, removed - filled, precision)
