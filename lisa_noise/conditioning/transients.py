"""Finding the start-up transients of TDI and of filters at the ends of a record.

A transient far below the data's rms can still swamp the quietest combination of the channels at low frequency. So each
octave is turned back into a time series, and its ends are compared with its middle in all channels jointly.
"""

import numpy as np
import scipy.fft

from lisa_noise.periodogram import TAPER, Periodogram

FALSE_ALARM = 25.0  # -ln of the chance that Gaussian noise passes the threshold in one cell
NARROWEST = 96  # Fourier bins in a band: fewer cannot give the covariance of its middle
MIDDLE = 0.2  # the middle starts this share of the record from either end


def transient_ends(band: Periodogram, window: np.ndarray, first: int, last: int) -> tuple[int, int]:
    """Samples to drop at the start and at the end of `window[first:last]`, going by the highest octave that has any."""
    top = len(band.f)
    narrowest = max(NARROWEST, 32 * len(band.channels))
    while top >= narrowest:
        count = scipy.fft.prev_fast_len(min(top, max(top * 2 // 3, narrowest)))
        bottom = top - count if top >= 1.5 * narrowest else 0
        found = _outliers(band.d[:, bottom : bottom + count], window, first, last)
        if any(found):
            return found
        top = max(top // 2, narrowest) if bottom else 0
    return 0, 0


def _outliers(d: np.ndarray, window: np.ndarray, first: int, last: int) -> tuple[int, int]:
    channels, count = d.shape
    cells = scipy.fft.ifft(d * np.sin(np.pi * (np.arange(count) + 0.5) / count) ** 2)
    sample = np.arange(count) * len(window) // count
    position = (sample - first) / (last - first)
    middle = (position > MIDDLE) & (position < 1 - MIDDLE)
    weight = np.sum((window[sample[middle]] / window.max()) ** 2)
    freedom = weight / 2 - channels  # the band's shape ties cells together in twos
    if freedom < 2 * channels:
        return 0, 0
    scale = np.linalg.norm(cells[:, middle], axis=1, keepdims=True)
    inner = cells[:, middle] / scale
    covariance = (inner @ inner.conj().T + 1e-14 * np.eye(channels)) / weight
    outer = ~middle
    distance = np.zeros(count)
    distance[outer] = np.sum(np.abs(np.linalg.inv(np.linalg.cholesky(covariance)) @ (cells[:, outer] / scale)) ** 2, 0)
    threshold = weight / 2 * np.expm1((FALSE_ALARM + 3 * channels) / freedom)  # the tail of Hotelling's statistic
    peak = int(np.argmax(np.where(np.minimum(position, 1 - position) < TAPER, distance, 0)))
    if distance[peak] < threshold or TAPER <= position[peak] <= 1 - TAPER:
        return 0, 0
    # Drop up to where the peak has died down, and half as much again. What is left gets its turn in the next pass.
    loud = distance > max(threshold, 1e-4 * distance[peak])
    at_start = position[peak] < 0.5
    depth = (position if at_start else 1 - position)[loud & ((position < 0.5) == at_start)].max()
    drop = int(1.5 * (max(depth, 0) * (last - first) + len(window) / count)) + 1
    return (drop, 0) if at_start else (0, drop)
