"""The tapered Fourier transform inside a band: all that a model sees of the data."""

from dataclasses import dataclass, field

import numpy as np
import scipy.fft
from numpy.typing import ArrayLike

from lisa_noise.errors import InputError
from lisa_noise.series import TimeSeries
from lisa_noise.stretch import Stretch, Window, tukey

CONVENTION = (
    "one-sided, S_ij = E[d_i conj(d_j)] with d the forward Fourier transform (numpy.fft.rfft)"
)
WINDOW_SAMPLES = 1024  # that a periodogram keeps of its window: 51 on each ramp of the default one
EDGE_TOLERANCE = 1e-9  # relative: a band edge on a Fourier bin keeps that bin despite rounding


@dataclass(frozen=True, eq=False)
class Periodogram:
    """Fourier data, scaled so that E[d_i conj(d_j)] is the one-sided spectral matrix S_ij.

    For samples x under the window w, d = rfft(w x) sqrt(2 dt / sum(w^2)).

    Parameters
    ----------
    f : ndarray, shape (frequency,)
        Evenly spaced frequencies [Hz].
    d : ndarray, shape (channel, frequency)
        Complex Fourier data [unit / sqrt(Hz)].
    channels : tuple of str
        The channels' names.
    df : float
        The spacing of `f`, which is one over the record's duration [Hz].
    inflation : float
        Fourier bins per independent one, N sum(w^4) / sum(w^2)^2.
    t0 : float
        Time of the first sample [s].
    window : ndarray
        The window w, at evenly spaced times. A thousand samples are enough.
    """

    f: np.ndarray
    d: np.ndarray
    channels: tuple[str, ...]
    df: float
    inflation: float = 1.0
    t0: float = 0.0
    window: np.ndarray = field(default_factory=lambda: np.ones(WINDOW_SAMPLES))

    @property
    def stretch(self) -> Stretch:
        """The time that these data cover."""
        return Stretch(self.t0, 1 / self.df, Window(self.window))

    @property
    def kernel_width(self) -> float:
        """The rms width of the window's kernel [Hz]."""
        return self.stretch.kernel_width


def periodogram(series: TimeSeries, fmin: float = 1e-4, fmax: float = 0.1) -> Periodogram:
    """Taper a series, unless it has a window already, and transform it.

    Parameters
    ----------
    series : TimeSeries
        Samples without gaps.
    fmin, fmax : float
        The band to keep [Hz].

    Returns
    -------
    Periodogram
        The Fourier bins in that band.
    """
    check_nyquist(fmax, series.dt)
    window = tukey(series.size) if series.window is None else series.window
    tapered = series.values * window if series.window is None else series.values
    return periodogram_of(scipy.fft.rfft(tapered, norm="ortho"), series, window, fmin, fmax)


def periodogram_of(
    transform: np.ndarray, series: TimeSeries, window: np.ndarray, fmin: float, fmax: float
) -> Periodogram:
    """Return the `periodogram` of `series`, given its orthonormal `transform` under `window`."""
    bins = band_bins(series, fmin, fmax)
    return Periodogram(
        f=np.arange(bins.start, bins.stop) / series.duration,
        d=transform[:, bins] * one_sided_scale(window, series.dt),
        channels=series.channels,
        df=1 / series.duration,
        inflation=inflation(window),
        t0=series.t0,
        window=coarse_window(window),
    )


def one_sided_scale(window: np.ndarray, dt: float) -> float:
    """Return the factor [sqrt(s)] from an orthonormal transform under `window` to Fourier data."""
    return float(np.sqrt(2 * dt * len(window) / (window @ window)))


def band_bins(series: TimeSeries, fmin: float, fmax: float) -> slice:
    """Return the Fourier bins of `series` from `fmin` to `fmax` [Hz], counted from zero."""
    numbers = bin_numbers(series.duration, fmin, fmax)
    return slice(numbers.start, min(numbers.stop, series.size // 2 + 1))


def bin_numbers(duration: float, fmin: float, fmax: float) -> range:
    """Return each k for which k / `duration` [s] lies from `fmin` to `fmax` [Hz]."""
    first = max(int(np.ceil(fmin * duration * (1 - EDGE_TOLERANCE))), 1)
    return range(first, int(fmax * duration * (1 + EDGE_TOLERANCE)) + 1)


def coarse_window(window: np.ndarray) -> np.ndarray:
    """Sample `window` at the middles of `WINDOW_SAMPLES` equal parts of the record."""
    middles = (np.arange(WINDOW_SAMPLES) + 0.5) * len(window) / WINDOW_SAMPLES - 0.5
    around = np.unique(np.clip([np.floor(middles), np.ceil(middles)], 0, len(window) - 1))
    return np.interp(middles, around, window[around.astype(int)])


def inflation(window: np.ndarray) -> float:
    """Return v = N sum(w^4) / sum(w^2)^2: under `window`, v Fourier bins are worth one."""
    squared = window**2
    return float(len(window) * (squared @ squared) / np.sum(squared) ** 2)


def in_band(f: ArrayLike, fmin: float, fmax: float, what: str) -> np.ndarray:
    """Return `f` [Hz] as a flat array, and refuse any outside the band that `what` covers."""
    f = np.atleast_1d(np.asarray(f, float))
    if f.ndim != 1 or not f.size:
        raise InputError(f"f has shape {f.shape}, but a list of at least one frequency is needed.")
    outside = ~((f >= fmin * (1 - EDGE_TOLERANCE)) & (f <= fmax * (1 + EDGE_TOLERANCE)))
    if outside.any():
        raise InputError(
            f"{f[outside][0]:g} Hz was asked for, but the {what} covers {fmin:g} to {fmax:g} Hz "
            "and does not extrapolate. Keep to that band, or fit a wider one."
        )
    return f


def check_nyquist(fmax: float, dt: float) -> None:
    """Refuse a band up to `fmax` [Hz] that samples `dt` [s] apart cannot hold."""
    if fmax > 0.5 / dt * (1 + EDGE_TOLERANCE):
        raise InputError(
            f"fmax is {fmax:g} Hz, but samples {dt:g} s apart stop at {0.5 / dt:g} Hz (Nyquist). "
            "Lower fmax or resample."
        )
