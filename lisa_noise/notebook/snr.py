"""The optimal signal-to-noise ratio of a waveform under a fit."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from lisa_noise.basis import rotate_spectrum
from lisa_noise.errors import InputError
from lisa_noise.globalfit import snr as fourier_snr
from lisa_noise.notebook.realisation import fade_in
from lisa_noise.periodogram import periodogram
from lisa_noise.result.result import Result
from lisa_noise.series import TimeSeries
from lisa_noise.stretch import Stretch

# The share of a piece over which it fades at either end. An abrupt end would leak into the nulls,
# where any power counts for much. The two outer ramps cost a steady signal 0.25% of its SNR.
RAMP = 0.005


def waveform_snr(fit: Result, waveform: TimeSeries | ArrayLike, lines: bool) -> float:
    """See `Fit.snr`."""
    series = _as_series(fit, waveform)
    count = 1
    if fit.continuum.time_dependent:
        count = max(round(series.duration / np.median(np.diff(fit.slices))), 1)
    ramp = fade_in(max(int(RAMP * series.size / count), 1))
    squared = 0.0
    for first, last in pairwise(np.linspace(0, series.size - len(ramp), count + 1).astype(int)):
        window = np.concatenate([ramp, np.ones(last - first - len(ramp)), ramp[::-1]])
        values = series.values[:, first : last + len(ramp)] * window
        piece = replace(series, values=values, t0=series.t0 + first * series.dt, window=window)
        if values.any():
            squared += _squared_snr(_noise_over(fit, piece), piece, lines) * np.mean(window**2)
    return float(np.sqrt(squared))


def _noise_over(fit: Result, piece: TimeSeries) -> Result:
    """A stationary fit holds at any time, and for any length of time."""
    return fit.over(piece) if fit.continuum.time_dependent else replace(fit, view=Stretch.of(piece))


def _squared_snr(noise: Result, piece: TimeSeries, lines: bool) -> float:
    fourier = periodogram(piece, noise.fmin, min(noise.fmax, 0.5 / piece.dt))
    spectrum = noise.spectrum(fourier.f, lines=lines)
    convention = noise.settings.aet_convention
    spectrum = rotate_spectrum(spectrum, noise.channels, piece.channels, convention)
    return fourier_snr(spectrum, fourier.f, fourier.d) ** 2


def _as_series(fit: Result, waveform: TimeSeries | ArrayLike) -> TimeSeries:
    if not isinstance(waveform, TimeSeries):
        if fit.dt is None:
            raise InputError("This fit does not record its dt. Pass a TimeSeries(values, dt).")
        waveform = TimeSeries(waveform, fit.dt, fit.start, fit.channels)
    if not np.isfinite(waveform.values).all():
        raise InputError("The waveform holds NaN or an infinity, but every sample is needed.")
    if waveform.duration * fit.fmax < 1 or waveform.dt * fit.fmin > 0.5:
        raise InputError(
            f"A waveform of {waveform.size} samples, {waveform.dt:g} s apart, has no frequency "
            f"in the band from {fit.fmin:g} to {fit.fmax:g} Hz."
        )
    return waveform
