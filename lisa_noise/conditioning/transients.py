"""Finding the start-up transients of TDI and of filters at the ends of a record.

A transient far below the data's rms can still swamp the quietest combination of the channels at low frequency. So each
octave is turned back into a time series, and its ends are compared with its middle in all channels jointly.
"""

import numpy as np
import scipy.fft

from lisa_noise.periodogram import Periodogram
from lisa_noise.series import TimeSeries
from lisa_noise.stretch import TAPER

FALSE_ALARM = 25.0  # -ln of the chance that Gaussian noise passes the threshold in one cell
ALERT = 8.0  # the same once a transient has been found, since its tail is then to be expected
HARMLESS = 0.02  # a cell with less than this share of a band's power per channel does not matter, however rare
NARROWEST = 96  # Fourier bins in a band: fewer cannot give the covariance of its middle
MIDDLE = 0.2  # the middle starts this share of the record from either end


def transient_ends(
    band: Periodogram, tapered: TimeSeries, first: int, last: int, alert: bool
) -> tuple[int, int]:
    """Samples to drop at the start and at the end of samples `first` to `last`, by the highest octave that has any."""
    window = tapered.window
    assert window is not None
    top = len(band.f)
    narrowest = max(NARROWEST, 32 * len(band.channels))
    while top >= narrowest:
        count = scipy.fft.prev_fast_len(min(top, max(top * 2 // 3, narrowest)))
        bottom = top - count if top >= 1.5 * narrowest else 0
        found = _outliers(
            band.d[:, bottom : bottom + count], window, first, last, ALERT if alert else FALSE_ALARM
        )
        if any(found):
            return found
        top = max(top // 2, narrowest) if bottom else 0
    return 0, 0


def _outliers(
    d: np.ndarray, window: np.ndarray, first: int, last: int, rarity: float
) -> tuple[int, int]:
    channels, count = d.shape
    cells = scipy.fft.ifft(d * (1 - np.linspace(-1, 1, count) ** 2) ** 2)
    sample = np.arange(count) * len(window) // count
    # Time is circular here, so a cell outside the span belongs to whichever end is nearer.
    position = ((sample - (first + last - len(window)) // 2) % len(window) - len(window) / 2) / (
        last - first
    ) + 0.5
    middle = (position > MIDDLE) & (position < 1 - MIDDLE)
    weight = np.sum((window[sample[middle]] / window[sample].max()) ** 2)
    freedom = weight / 2 - channels  # the band's shape ties cells together in twos
    if freedom < 2 * channels:
        return 0, 0
    inner = cells.compress(middle, axis=1)
    covariance = inner @ inner.conj().T / weight * (1 + 1e-14 * np.eye(channels))
    white = np.linalg.inv(np.linalg.cholesky(covariance)) @ cells
    distance = np.where(middle, 0, np.sum(white.real**2 + white.imag**2, axis=0))
    threshold = (
        weight / 2 * np.expm1((rarity + 3 * channels) / freedom)
    )  # the tail of Hotelling's statistic
    threshold = max(threshold, HARMLESS * count)
    inward = np.minimum(position, 1 - position)
    peak = int(np.argmax(np.where(inward < TAPER, distance, 0)))
    if distance[peak] < threshold or inward[peak] >= TAPER:
        return 0, 0
    at_start = position[peak] < 0.5
    side = ((position < 0.5) == at_start) & ~middle
    # A transient dies down. A step in level, or the drift of the arms, is still there further in.
    shoulder = max(float(np.median(distance[side & (inward >= TAPER)])) / channels, 1.0)
    if distance[peak] < threshold * shoulder * min(shoulder, 4):
        return 0, 0
    # Drop up to where the peak has died down. What is left gets its turn in the next pass.
    depth = inward[side & (distance >= max(threshold, 1e-2 * distance[peak]))].max()
    drop = int(max(depth, 0) * (last - first) + 2 * len(window) / count) + 1
    return (drop, 0) if at_start else (0, drop)


def is_quieter(one: Periodogram, other: Periodogram, margin: float) -> bool:
    """Whether ln det S of `one` lies under that of `other` by `margin` in some octave, and by more than over it."""
    width = min(4 * len(one.channels), len(one.f))
    count = len(one.f) // width

    def levels(data: Periodogram) -> np.ndarray:
        blocks = data.d[:, : count * width].reshape(-1, count, width).swapaxes(0, 1)
        return 2 * np.log(np.linalg.svdvals(blocks) + 1e-300).sum(axis=-1)

    edges = 4 * (2 ** np.arange(32) - 1)
    edges = edges[edges <= count // 2]
    fall = np.add.reduceat(levels(other) - levels(one), edges) / np.diff(edges, append=count)
    return bool(fall.max() > max(margin, -fall.min()))
