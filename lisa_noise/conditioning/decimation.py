"""Low-pass filtering and decimation, piece by piece, steep enough for the laser residual."""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

OVERSAMPLING = 5  # samples kept per period of fmax, at least: 0.5 Hz for 0.1 Hz
# Of the new sampling rate. The filter is flat up to here, and stops whatever would alias to below.
PASSBAND = 0.25
# [dB]: 120 from the laser residual to the loudest noise in the band, 140 more to the quietest,
# and 20 to spare.
ATTENUATION = 280.0
PIECE = 1 << 20  # samples per channel held at once


def decimation_factor(dt: float, fmax: float) -> int:
    """How many samples may become one if nothing above `fmax` [Hz] is needed."""
    return max(int(1 / (OVERSAMPLING * fmax * dt) + 1e-9), 1)


def lowpass(factor: int) -> np.ndarray:
    """Taps of the symmetric filter, by Kaiser's formulas (Oppenheim and Schafer, section 7.5)."""
    if factor == 1:
        return np.ones(1)
    transition = 2 * np.pi * (1 - 2 * PASSBAND) / factor  # [rad per sample]
    half = int(np.ceil((ATTENUATION - 7.95) / (2.285 * transition) / 2))
    beta = 0.1102 * (ATTENUATION - 8.7)
    taps = np.sinc(np.arange(-half, half + 1) / factor) * np.kaiser(2 * half + 1, beta)
    return taps / taps.sum()


def decimate(load: Callable[[int, int], np.ndarray], size: int, wanted: range) -> np.ndarray:
    """The filtered record at the samples `wanted`, (channel, len(wanted)).

    `load(first, last)` gives part of a record of `size` samples. Where the filter touches a gap,
    or reaches past an end of the record, the result is NaN.
    """
    taps = lowpass(wanted.step)
    half, count = len(taps) // 2, max(PIECE // wanted.step, 1)
    result = np.empty((len(load(0, 1)), len(wanted)))
    for done in range(0, len(wanted), count):
        piece = wanted[done : done + count]
        first, last = piece[0] - half, piece[-1] + half + 1
        values = load(max(first, 0), min(last, size))
        if first < 0 or last > size:
            beyond = max(-first, 0), max(last - size, 0)
            values = np.pad(values, ((0, 0), beyond), constant_values=np.nan)
        spans = sliding_window_view(values, len(taps), axis=1)[:, :: wanted.step]
        result[:, done : done + count] = np.einsum("cnk,k->cn", spans, taps) if half else values
    return result
