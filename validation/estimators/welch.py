"""Welch's estimate of the spectral matrix: what users have without a model."""

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

from lisa_noise.constants import DAY
from lisa_noise.errors import InputError
from lisa_noise.readers.estimate import NoiseEstimate
from lisa_noise.series import TimeSeries

SEGMENTS = 30  # side by side in the record, by default: near the best KL on a week of LISA data


def welch(series: TimeSeries, segment_days: float | None = None) -> NoiseEstimate:
    """Hann segments that overlap by half, each less its mean, and none that touches a gap.

    The estimate is flat beyond the frequencies that the segments resolve.
    """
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
    f = np.r_[0, np.fft.rfftfreq(size, series.dt)[1:], 1 / series.dt]
    matrices = np.pad(d @ d.conj().mT * scale, [(1, 1), (0, 0), (0, 0)], "edge")
    return NoiseEstimate(f, matrices, series.channels)
