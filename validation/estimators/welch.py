"""Welch's estimate of the spectral matrix: what users have without a model."""

from dataclasses import dataclass

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

from lisa_noise.constants import DAY
from lisa_noise.errors import InputError
from lisa_noise.linalg.matrices import interpolated
from lisa_noise.series import TimeSeries

SEGMENTS = 30  # side by side in the record, by default: near the best KL on a week of LISA data


@dataclass(frozen=True, eq=False)
class Welch:
    """Averaged periodograms."""

    f: np.ndarray  # (frequency,) [Hz]
    matrices: np.ndarray  # (frequency, p, p)

    def spectrum(self, f: np.ndarray) -> np.ndarray:
        """(len(f), p, p). Below the first frequency that the segments resolve, the value there."""
        return interpolated(f, self.f, self.matrices)


def welch(series: TimeSeries, segment_days: float | None = None) -> Welch:
    """Hann segments that overlap by half, each less its mean, and none that touches a gap."""
    size = (
        series.size // SEGMENTS if segment_days is None else round(segment_days * DAY / series.dt)
    )
    if not 8 <= size <= series.size:
        raise InputError(
            f"Welch segments of {size} samples do not suit a record of {series.size}. Use 8 or "
            "more."
        )

    def cut(values: np.ndarray) -> np.ndarray:
        return sliding_window_view(values, size, axis=-1)[..., :: size // 2, :]

    segments = cut(series.values)  # (channel, segment, sample)
    whole = np.isfinite(segments).all(axis=(0, 2))
    if whole.sum() <= len(segments):
        raise InputError(
            f"Only {whole.sum()} Welch segments of {size} samples are free of gaps. Use shorter "
            "ones."
        )
    hann = np.sin(np.pi * np.arange(size) / size) ** 2
    windows = np.ones((whole.sum(), 1)) if series.window is None else cut(series.window)[whole]
    segments = segments[:, whole] - segments[:, whole].mean(axis=-1, keepdims=True)
    d = scipy.fft.rfft(segments * hann)[..., 1:].transpose(2, 0, 1)  # (frequency, channel, segment)
    scale = 2 * series.dt / np.sum((windows * hann) ** 2)
    return Welch(np.fft.rfftfreq(size, series.dt)[1:], d @ d.conj().swapaxes(1, 2) * scale)
