"""The tapered Fourier transform inside a band: all that a fit sees of the data."""

from dataclasses import dataclass, field, replace

import numpy as np
import scipy.fft
from numpy.typing import ArrayLike

from lisa_noise.errors import InputError
from lisa_noise.series import TimeSeries

CONVENTION = (
    "one-sided, S_ij = E[d_i conj(d_j)] with d the forward Fourier transform (numpy.fft.rfft)"
)
TAPER = 0.1  # share of the record in the Tukey window's two ramps
WINDOW_SAMPLES = 1024
EDGE_TOLERANCE = (
    1e-9  # relative: a band edge that falls on a Fourier bin keeps that bin despite rounding
)


@dataclass(frozen=True, eq=False)
class Periodogram:
    """d = rfft(w x) sqrt(2 dt / sum w^2), so that E[d_i conj(d_j)] is the one-sided S_ij."""

    f: np.ndarray  # (frequency,) [Hz], evenly spaced
    d: np.ndarray  # (channel, frequency), complex [unit / sqrt(Hz)]
    channels: tuple[str, ...]
    df: float  # [Hz]
    inflation: float = 1.0  # Fourier bins per independent one
    kernel_width: float = 0.0  # rms width of the taper's spectral kernel [Hz]
    t0: float = 0.0  # time of the first sample [s]
    window: np.ndarray = field(
        default_factory=lambda: np.ones(WINDOW_SAMPLES)
    )  # the taper, coarsely sampled

    @property
    def span(self) -> tuple[float, float]:
        """When the record starts and stops [s]."""
        return self.t0, self.t0 + 1 / self.df

    def select(self, indices: list[int]) -> "Periodogram":
        """Only the channels at `indices`."""
        return replace(self, d=self.d[indices], channels=tuple(self.channels[i] for i in indices))


def in_band(f: ArrayLike, fmin: float, fmax: float, what: str) -> np.ndarray:
    """`f` [Hz] as a flat array. Refuses frequencies outside the band that the estimate `what` covers."""
    f = np.atleast_1d(np.asarray(f, float))
    if f.ndim != 1 or not f.size:
        raise InputError(f"f has shape {f.shape}, but a list of at least one frequency is needed.")
    outside = ~((f >= fmin * (1 - EDGE_TOLERANCE)) & (f <= fmax * (1 + EDGE_TOLERANCE)))
    if outside.any():
        raise InputError(
            f"{f[outside][0]:g} Hz was asked for, but the {what} covers {fmin:g} to {fmax:g} Hz and does not "
            "extrapolate. Keep to that band, or fit a wider one."
        )
    return f


def check_nyquist(fmax: float, dt: float) -> None:
    if fmax > 0.5 / dt * (1 + EDGE_TOLERANCE):
        raise InputError(
            f"fmax is {fmax:g} Hz, but samples {dt:g} s apart stop at {0.5 / dt:g} Hz (Nyquist). "
            "Lower fmax or resample."
        )


def tukey(size: int) -> np.ndarray:
    """The default taper; equal to scipy's, whose module takes a second to import."""
    ramp = np.sin(np.pi * np.arange(int(TAPER * (size - 1) / 2) + 1) / (TAPER * (size - 1))) ** 2
    return np.concatenate([ramp, np.ones(size - 2 * len(ramp)), ramp[::-1]])


def inflation(window: np.ndarray) -> float:
    """v = N sum(w^4) / sum(w^2)^2: the taper makes v bins worth one."""
    return float(len(window) * np.sum((window**2) ** 2) / np.sum(window**2) ** 2)


def periodogram(series: TimeSeries, fmin: float = 1e-4, fmax: float = 0.1) -> Periodogram:
    """Taper `series`, unless it has a window already, and keep the Fourier bins from `fmin` to `fmax` [Hz]."""
    check_nyquist(fmax, series.dt)
    window = tukey(series.size) if series.window is None else series.window
    tapered = series.values * window if series.window is None else series.values
    power = np.sum(window**2)
    first = max(int(np.ceil(fmin * series.duration * (1 - EDGE_TOLERANCE))), 1)
    last = min(int(np.floor(fmax * series.duration * (1 + EDGE_TOLERANCE))), series.size // 2)
    return Periodogram(
        f=np.arange(first, last + 1) / series.duration,
        d=scipy.fft.rfft(tapered)[:, first : last + 1] * np.sqrt(2 * series.dt / power),
        channels=series.channels,
        df=1 / series.duration,
        inflation=inflation(window),
        kernel_width=float(np.sqrt(np.sum(np.diff(window) ** 2) / power) / (2 * np.pi * series.dt)),
        t0=series.t0,
        window=np.interp(
            (np.arange(WINDOW_SAMPLES) + 0.5) * series.size / WINDOW_SAMPLES - 0.5,
            np.arange(series.size),
            window,
        ),
    )
