"""The frequencies and the credible bands that plots and tables share."""

import numpy as np

from lisa_noise.result.result import Result

BAND = (0.05, 0.95)  # the quantiles of a 90% credible band
BAND_DRAWS = 200  # they place the band's edges to a tenth of its half width
HISTORY_DRAWS = 40  # to a fifth; fewer, since each is a whole history
AROUND_A_LINE = np.arange(-8, 8.5, 0.5)  # [Fourier bins]
MOST_LINES = 100  # that are resolved, the most significant first


def display_frequencies(fit: Result) -> np.ndarray:
    """About a thousand frequencies across the band, denser at the nulls and the lines [Hz]."""
    lines = sorted(fit.lines, key=lambda line: -line.significance)[:MOST_LINES]
    first, last = fit.slices[0]
    near_lines = [line.frequency + AROUND_A_LINE / (last - first) for line in lines]
    nulls = [null.frequency for null in fit.nulls]
    f = np.unique(np.concatenate([fit.continuum.grid, nulls, *near_lines]))
    return f[(f >= fit.fmin) & (f <= fit.fmax)]


def band_draws(fit: Result, f: np.ndarray, t: np.ndarray | None = None) -> np.ndarray:
    """Enough posterior draws for a band."""
    return fit.draws(f, HISTORY_DRAWS if fit.continuum.time_dependent else BAND_DRAWS, t)


def credible_band(draws: np.ndarray) -> np.ndarray:
    """The lower and upper edge, (2, ...), of real `draws` (draw, ...)."""
    return np.quantile(draws, BAND, axis=0)
