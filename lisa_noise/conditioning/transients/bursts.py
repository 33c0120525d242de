"""The search for bursts: short times at which whitened data are far louder than around them.

The whitened Fourier bins up to some frequency are turned back into a complex time series, whose
samples are called cells. That is done for the whole band, for its lower half, and so on, and the
power is summed over 1, 4, 16, ... cells, so that one of these searches roughly matches any burst.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.fft
from scipy.special import gammainccinv, gammaincinv

from lisa_noise.conditioning.smoothing import block_medians

FALSE_ALARMS = 2e-4  # expected in each of the 30 or so searches of a record of Gaussian noise
FEWEST = 24  # sums in a search: fewer give no noise level
WIDE = 192  # Fourier bins in a search that can follow the noise's level in time
MEDIAN_WORTH = 0.3  # independent cells per cell, in a median of the band as it is shaped here
LEAST_EXCESS = 2.0  # times the level around it: a lesser rise is a drift of the noise, however sure
NEIGHBOURHOOD = 128  # sums whose median is the noise level, which then scatters by 13%
ROLL_OFF = 0.25  # of a band, at its top: a sharp edge would make a burst ring
SHARPNESS = 0.5  # a search that is four times sharper in time is preferred if it sees half as much
HARMLESS = 15.0  # chi-squared that may stay, also beside a burst: it is not found again
RAISED, SKIRT = 0.05, 1e-3  # a burst lasts while it is this rare, and above this share of its peak
MOST_PEAKS = 10_000  # loud sums that one search looks at: the rest wait for the next pass
# `FALSE_ALARMS` and `LEAST_EXCESS` for a first look, with room for a level that is a little off.
SUSPICIOUS, LEAST_SUSPICIOUS = 10 * FALSE_ALARMS, 0.8 * LEAST_EXCESS
RARE = 1e-3  # the share of Gaussian cells that count as its tail


class Burst(NamedTuple):
    """Times are in samples."""

    peak: int
    start: int
    stop: int
    excess: float  # chi-squared above the noise's, from start to stop
    share: float  # that excess over the noise's power in the search's band, in the whole record
    bins: int  # how many of the band's Fourier bins the search used
    step: float  # the search's resolution in time


class Search(NamedTuple):
    """What the search for bursts found."""

    bursts: list[Burst]  # apart from each other, the clearest first
    outliers: float  # the most cells of any band, beyond what Gaussian noise has, in its tail


class _View(NamedTuple):
    """One search."""

    channels: int
    summed: int  # cells in each sum
    bins: int  # of the band, from its bottom
    step: float  # samples per sum


def find_bursts(white: np.ndarray, window: np.ndarray) -> Search:
    """Search the whitened Fourier bins `white` (channel, bin) of a record tapered by `window`."""
    found, outliers, bins = list[Burst](), 0.0, white.shape[1]
    profile = np.ones(1)  # how the noise's level changes with time, in the last wide search
    while bins >= FEWEST:
        power = cell_power(white[:, :bins])
        weight = _resampled(window, power.shape[1]) ** 2
        summed = 1
        while power.shape[1] >= FEWEST:
            if bins >= WIDE:
                level = _local_level(power, weight, summed)
            else:
                level = _scaled_level(power, weight, summed, _resampled(profile, len(weight)))
            total = np.sum(power / level, axis=0)
            if summed == 1 and bins >= WIDE:
                outliers = max(outliers, _outliers(total, len(white)))
                profile = np.mean(level / level.min(axis=1, keepdims=True), axis=0)
            view = _View(len(white), summed, bins, summed * len(window) / _cells(bins))
            found += _bursts(total, 2 * np.sum(power - summed * level, axis=0), view)
            power, weight, summed = _in_fours(power), _in_fours(weight) / 4, 4 * summed
        bins //= 2
    return Search(_apart(found), outliers)


def has_bursts(white: np.ndarray, window: np.ndarray) -> bool:
    """Whether `find_bursts` finds any, in Fourier bins that a fitted spectrum has whitened.

    Most of that search goes into the noise's level, which is known here. So it is only made if
    some sum comes near its threshold on the known level.
    """
    level = window.max() ** 2 * len(window) / (window @ window)  # at the top of the taper
    rough, bins = white.astype(np.complex64), white.shape[1]
    while bins >= FEWEST:
        total, mean = cell_power(rough[:, :bins]).sum(axis=0), len(white)
        while len(total) >= FEWEST:
            threshold = gammainccinv(mean, SUSPICIOUS / len(total))
            if not total.max() < level * max(threshold, LEAST_SUSPICIOUS * mean):
                return bool(find_bursts(white, window).bursts)
            total, mean = _in_fours(total), 4 * mean
        bins //= 2
    return False


def cell_power(white: np.ndarray) -> np.ndarray:
    """|z|^2 (channel, cell) of the complex time series z of `white`; noise has the mean 1."""
    bins = white.shape[1]
    shape, top = np.ones(bins), np.arange(int(ROLL_OFF * bins), 0, -1)
    shape[bins - len(top) :] = np.sin(np.pi / 2 * top / (ROLL_OFF * bins))
    shape = (shape / np.linalg.norm(shape)).astype(white.real.dtype)
    cells = scipy.fft.ifft(white * shape, _cells(bins), norm="forward", overwrite_x=True)
    return cells.real**2 + cells.imag**2


def _cells(bins: int) -> int:
    return scipy.fft.next_fast_len(bins)


def _in_fours(values: np.ndarray) -> np.ndarray:
    """Sums of four neighbours along the last axis."""
    count = values.shape[-1] // 4 * 4
    return sum(values[..., first:count:4] for first in range(1, 4)) + values[..., :count:4]


def _resampled(values: np.ndarray, count: int) -> np.ndarray:
    return values[np.arange(count) * len(values) // count]


def _scaled_level(
    power: np.ndarray, weight: np.ndarray, summed: int, profile: np.ndarray
) -> np.ndarray:
    """Like `_local_level`, in a search so narrow that the level's `profile` must be given."""
    live = weight > weight.max() / 4
    medians = np.median(power[:, live] / (weight * profile)[live], axis=1, keepdims=True)
    return medians * profile * (weight.max() / gammaincinv(summed, 0.5))


def _local_level(power: np.ndarray, weight: np.ndarray, summed: int) -> np.ndarray:
    """The mean power (channel, sum) that the noise has in one cell, at the top of the taper.

    The level is the median of the sums around, with the taper's `weight` divided out. A burst dies
    down on both sides, unlike a step in level, so the louder side counts.
    """
    live = np.flatnonzero(weight > weight.max() / 4)
    width = int(np.clip(len(live) // 12, 3, NEIGHBOURHOOD))
    medians, centres = block_medians(power[:, live] / weight[live], width)
    padded = np.pad(medians, ((0, 0), (1, 1)), mode="edge")
    medians = np.maximum(np.maximum(padded[:, :-2], padded[:, 2:]), medians)
    medians = np.maximum(medians, np.median(medians, axis=1, keepdims=True))
    levels = medians * (weight.max() / gammaincinv(summed, 0.5))
    places = np.interp(centres, np.arange(len(live)), live)
    lengths = np.diff(np.ceil((places[1:] + places[:-1]) / 2), prepend=0, append=len(weight))
    return np.repeat(levels, lengths.astype(int), axis=1)


def _bursts(total: np.ndarray, excess: np.ndarray, view: _View) -> Iterator[Burst]:
    """Yield the bursts of one search.

    `total` (sum,) is the power over its level, and `excess` (sum,) the chi-squared above the level.
    Both are added up over the channels.
    """
    mean = view.channels * view.summed  # of `total`, which has a gamma distribution
    threshold = gammainccinv(mean, FALSE_ALARMS / len(total))
    cells = MEDIAN_WORTH * view.summed * len(total)  # that the level rests on: an F test's freedom
    threshold = mean - 1 + cells * np.expm1((threshold - mean + 1) / cells)
    threshold = max(threshold, LEAST_EXCESS * mean)
    raised = gammainccinv(mean, RAISED)
    middle = (view.summed - 1) / (2 * view.summed)  # of a sum, counted from its first cell
    loud, taken = np.flatnonzero(total > threshold), np.zeros(len(total), bool)
    for peak in loud[np.argsort(-total[loud])][:MOST_PEAKS]:
        if taken[peak]:
            continue
        quiet = (total < max(raised, SKIRT * total[peak])) | taken
        first = peak + 1 - _first_true(quiet[peak::-1])
        last = peak + _first_true(quiet[peak:])
        taken[first:last] = True
        so_far = 2 * np.cumsum(total[first:last] - mean)
        start, stop = first + np.searchsorted(so_far, [HARMLESS, so_far[-1] - HARMLESS])
        times = np.array([peak, min(start, peak) - 0.5, max(stop, peak) + 0.5]) + middle
        centre, start, stop = np.maximum(times * view.step, 0).astype(int).tolist()
        size, share = excess[first:last].sum(), so_far[-1] / (2 * mean * len(total))
        if size > HARMLESS:
            yield Burst(centre, start, stop + 1, float(size), float(share), view.bins, view.step)


def _first_true(mask: np.ndarray) -> int:
    return int(np.argmax(mask)) if mask.any() else len(mask)


def _apart(bursts: list[Burst]) -> list[Burst]:
    """Bursts that overlap are views of one event. Keep the sharpest that holds most of it."""
    ranked = sorted(bursts, key=lambda burst: -burst.excess / burst.step**SHARPNESS)
    starts = np.array([burst.start for burst in ranked])
    stops = np.array([burst.stop for burst in ranked])
    return [
        burst
        for rank, burst in enumerate(ranked)
        if not np.any((starts[:rank] <= burst.stop) & (stops[:rank] >= burst.start))
    ]


def _outliers(total: np.ndarray, channels: int) -> float:
    """Count the cells whose `total` lies in the tail, less four standard deviations of chance."""
    expected = RARE * len(total)
    count = np.count_nonzero(total > gammainccinv(channels, RARE))
    return float(count - (np.sqrt(expected) + 2) ** 2)
