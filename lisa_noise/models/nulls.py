"""Finding nulls in a periodogram. No frequency, count or arm length is known beforehand.

A null is a dip whose flanks rise as a power law, on both sides and in every channel. The search
looks at the mean of ln |d|^2 in a ladder of windows on each side of every place, for every scale.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lisa_noise.periodogram import Periodogram

LOG_SCATTER = np.pi / np.sqrt(6)  # standard deviation of the logarithm of one periodogram value
RUNGS = np.array([1, 2, 4, 8])  # a dip's flanks are averaged between these multiples of its scale
SMALLEST_SCALE = 4  # Fourier bins
PLACES_PER_SCALE = 4

# Where S is (f - f0)^2, ln S rises by 2.8 from the core to the first rung and by 1.4 to each next.
# A null must show half of each step, and two thirds of their sum in every channel.
MIN_STEPS = np.array([1.4, 0.7, 0.7])
MIN_DEPTH = 3.5
MIN_DEPTH_SIGMAS = 6.0  # so that noise makes no dip in a million places
MIN_CONTRAST = 1.8  # of the whole ladder's mean over its core's, which is 4.2 for such a null
FOURTH_ORDER_SLOPE = 2.9  # about half way from 2 to 4; a floor lowers both

# Locating a null: a grid search for the best inverse Lorentzian, on ever narrower windows.
ZOOM = 3.0  # the first window reaches this many scales, and each next is this much narrower
BLOCKS = 128  # a window is averaged down to this many values
MEDIAN_FROM = 8  # values in a block: from here on their median is taken, which ignores lines
TRIAL_OFFSETS = np.linspace(-0.3, 0.3, 25)  # of the window's reach
TRIAL_WIDTHS = 8
TRIAL_OUTER_WIDTHS = np.array([0.03, 0.2, 2])  # of the reach, for a fourth-order null's outer half
MIN_REACH_BINS, MIN_REACH_WIDTHS = 24, 12  # the last window still holds both flanks


@dataclass(frozen=True, eq=False)
class Dip:
    """A null that all channels share, each at a slightly different frequency."""

    centre: float  # [Hz]
    order: int  # 2 or 4: the power of |f - centre| that the flanks follow
    frequencies: np.ndarray  # (channel,) [Hz]
    widths: np.ndarray  # (channel,): the distance at which the PSD is twice its floor [Hz]


class _Candidate(NamedTuple):
    place: int  # index of the Fourier bin
    scale: int  # [Fourier bins]
    order: int


def log_power(data: Periodogram) -> np.ndarray:
    """Return ln |d|^2, (channel, frequency). Lines move its averages less than the power's."""
    power = data.d.real**2 + data.d.imag**2
    return np.log(np.maximum(power, np.finfo(float).tiny))


def find_nulls(data: Periodogram) -> list[Dip]:
    """Return the nulls that `data` show, by rising frequency."""
    totals = np.cumulative_sum(log_power(data), axis=1, include_initial=True)
    octaves = int(np.log2(max(len(data.f) / SMALLEST_SCALE, 1)))
    found: list[_Candidate] = []
    for octave in range(octaves, -1, -1):  # the widest view of a dip shows its order best
        for new in _candidates(totals, SMALLEST_SCALE * 2**octave, data.f[0] / data.df):
            if all(abs(new.place - old.place) > RUNGS[-2] * old.scale for old in found):
                found.append(new)
    return [_locate(data, candidate) for candidate in sorted(found)]


def _candidates(totals: np.ndarray, scale: int, first_bin: float) -> list[_Candidate]:
    """Return the dips whose flanks rise along the ladder of this `scale`.

    `totals` (channel, bin + 1) is the running sum of ln |d|^2, from `first_bin` times df upwards.
    """
    reach = RUNGS[-1] * scale
    places = np.arange(reach, totals.shape[1] - reach, scale // PLACES_PER_SCALE)
    places = places[places + first_bin > 2 * reach]  # nearer to zero, any power law has a flank
    # Most places fail at once, on the mean over the channels.
    overall = totals.mean(axis=0)
    core, ladder = ((overall[places + n] - overall[places - n]) / (2 * n) for n in (scale, reach))
    places = places[ladder - core > MIN_CONTRAST]
    if not len(places):
        return []

    marks = np.concatenate([-RUNGS[::-1], RUNGS]) * scale
    level = np.diff(totals[:, places + marks[:, None]], axis=1) / np.diff(marks)[:, None]
    middle = len(RUNGS) - 1  # level is (channel, rung, place), and this rung is the core
    steps = np.diff([level[:, middle:], level[:, middle::-1]], axis=2)
    mean_steps = steps.mean(axis=1)  # (side, step, place)
    rising = (mean_steps > MIN_STEPS[:, None]).all(axis=(0, 1))
    depth = steps.sum(axis=2).min(axis=(0, 1))
    deep = depth > max(MIN_DEPTH, MIN_DEPTH_SIGMAS * LOG_SCATTER / np.sqrt(scale))
    passed = np.flatnonzero(rising & deep)
    if not len(passed):
        return []

    found = []
    for run in np.split(passed, np.flatnonzero(np.diff(places[passed]) > 2 * scale) + 1):
        lowest = run[np.argmin(level[:, middle, run].mean(axis=0))]
        slope = mean_steps[:, 1:, lowest].mean() / np.log(2)
        found.append(_Candidate(int(places[lowest]), scale, 4 if slope > FOURTH_ORDER_SLOPE else 2))
    return found


def _locate(data: Periodogram, candidate: _Candidate) -> Dip:
    places, widths = np.transpose([_zoom(channel, candidate) for channel in data.d])
    frequencies = data.f[0] + places * data.df
    return Dip(float(frequencies.mean()), candidate.order, frequencies, widths * data.df)


def _zoom(d: np.ndarray, candidate: _Candidate) -> tuple[float, float]:
    """Return the place and the width [Fourier bins] of the null in one channel's data `d`."""
    place, reach = float(candidate.place), ZOOM * candidate.scale
    while True:
        place, width = _best_dip(d, place, reach, candidate.order)
        if reach <= max(MIN_REACH_BINS, MIN_REACH_WIDTHS * width):
            return place, width
        reach = max(reach / ZOOM, MIN_REACH_BINS)


def _best_dip(d: np.ndarray, centre: float, reach: float, order: int) -> tuple[float, float]:
    """Return the place and width of the likeliest inverse Lorentzian within `reach` of `centre`."""
    block = max(int(2 * reach / BLOCKS), 1)
    first = max(int(centre - reach), 0)
    count = min(int(2 * reach), len(d) - first) // block
    blocks = np.abs(d[first : first + count * block].reshape(count, block)) ** 2
    power = blocks.mean(axis=1) if block < MEDIAN_FROM else np.median(blocks, axis=1)
    at = first + block * np.arange(count) + (block - 1) / 2

    places = centre + TRIAL_OFFSETS * reach
    widths = np.geomspace(max(block / 2, 1), reach / 2, TRIAL_WIDTHS)
    distance2 = (at - places[:, None, None, None]) ** 2
    shape = distance2 + widths[:, None, None] ** 2  # (place, width, outer width, block)
    if order == 4:  # a second-order null inside a wider one
        shape = shape * (distance2 + (reach * TRIAL_OUTER_WIDTHS[:, None]) ** 2)
    # Whittle's -ln L, with the level that is best for each shape.
    cost = np.log(np.mean(power / shape, axis=-1)) + np.mean(np.log(shape), axis=-1)
    place, width, _ = np.unravel_index(np.argmin(cost), cost.shape)
    return places[place], widths[width]
