"""The whitened power of each channel through time, by band. It needs no model of the instrument."""

from dataclasses import dataclass

import numpy as np
import scipy.fft

from lisa_noise.bins import edges_around
from lisa_noise.constants import DAY
from lisa_noise.models.nulls import find_nulls
from lisa_noise.periodogram import Periodogram
from validation.check import Band

BAND_RATIO = 4.0  # between the centres of neighbouring bands
LEAST_BINS = 64  # in a band, and in each median of the periodogram
MEDIANS = 300  # across the band
NULL_CORE = 0.01  # of a null's frequency: where the medians stop narrowing towards it
NULL_NOTCH = 0.03  # the same, per week: further out its drift changes the power by under 20%
LONGEST_NOTCH = 3  # [weeks]
LINE_HEIGHT = 16.0  # over the local level; noise gets there in one bin of ten million
LINE_NOTCH = 16  # [Fourier bins]
LEAST_WEIGHT = 0.25  # of the squared window: where it is lower, the data are not looked at
BOTTOM_RAMP, TOP_RAMP = 0.5, 0.1  # of the frequency at each end of the band


@dataclass(frozen=True, eq=False)
class Envelope:
    """Stationary Gaussian noise gives exponentially distributed power, of constant mean."""

    band: Band
    power: np.ndarray  # (channel, time), evenly over the record; NaN where there are no data
    independent: float  # independent samples per sample

    @property
    def times(self) -> np.ndarray:
        """(time,), as shares of the record."""
        return np.arange(self.power.shape[1]) / self.power.shape[1]


def envelopes(data: Periodogram, window: np.ndarray) -> list[Envelope]:
    """The whole band first, then overlapping parts of it. Empty if the record is too short.

    Channels are whitened one by one: as the arms move, their quietest combination changes by far
    more than noise does. Every edge in frequency is smooth, so that a step does not ring.
    """
    if len(data.f) < 2 * LEAST_BINS:
        return []
    nulls = [dip.centre for dip in find_nulls(data)]
    z = data.d / np.sqrt(_level(data, nulls))
    passed = _passed(data, nulls, lines=data.f[(np.abs(z) ** 2 > LINE_HEIGHT).any(axis=0)])
    position = np.log(data.f[-1] / data.f) / np.log(BAND_RATIO) - 0.5
    parts = [_rise(1 - np.abs(position - i), 1) for i in range(int(position[0]) + 2)]
    gains = [passed, *(passed * part for part in parts)]
    squared = scipy.fft.rfft((window / window.max()) ** 2) / len(window)
    return [_envelope(data.f, z, gain, squared) for gain in gains if np.sum(gain**2) >= LEAST_BINS]


def _rise(x: np.ndarray, width: float) -> np.ndarray:
    """From 0 at x = 0 to 1 at x = `width`."""
    return np.sin(np.pi / 2 * np.clip(x / width, 0, 1)) ** 2


def _passed(data: Periodogram, nulls: list[float], lines: np.ndarray) -> np.ndarray:
    """(frequency,): a filter that stops the ends of the band, the `nulls` and the `lines` [Hz]."""
    gain = _rise(data.f / data.f[0] - 1, BOTTOM_RAMP) * _rise(1 - data.f / data.f[-1], TOP_RAMP)
    weeks = np.clip(1 / (data.df * 7 * DAY), 1, LONGEST_NOTCH)
    for null in nulls:
        width = NULL_NOTCH * null * weeks
        gain *= _rise(np.abs(data.f - null) - width, width)
    if len(lines):
        nearest = lines[np.searchsorted((lines[1:] + lines[:-1]) / 2, data.f)]
        gain *= _rise(np.abs(data.f - nearest) / data.df - LINE_NOTCH / 2, LINE_NOTCH)
    return gain


def _level(data: Periodogram, nulls: list[float]) -> np.ndarray:
    """(channel, frequency): medians of the periodogram, which lines do not move, interpolated."""
    edges = edges_around(data, MEDIANS, nulls, NULL_CORE * np.array(nulls))
    cuts = [0]
    for cut in np.searchsorted(data.f, edges):
        least = min(LEAST_BINS, data.f[cuts[-1]] / data.df / 2 + 8)  # fewer where S is steep
        if cut - cuts[-1] >= least and len(data.f) - cut >= LEAST_BINS:
            cuts.append(cut)
    centres = [np.median(part) for part in np.split(data.f, cuts[1:])]
    parts = np.split(np.abs(data.d) ** 2, cuts[1:], axis=1)
    levels = np.array([np.median(part, axis=1) for part in parts]) / np.log(2)
    return np.exp([np.interp(data.f, centres, np.log(level)) for level in levels.T])


def _envelope(
    f: np.ndarray, z: np.ndarray, gain: np.ndarray, squared_window: np.ndarray
) -> Envelope:
    """`squared_window` is a Fourier series. Smeared by the filter, it is the variance to expect."""
    first, last = np.flatnonzero(gain)[[0, -1]]
    inside = slice(first, last + 1)
    size = scipy.fft.next_fast_len(int(last - first + 1))
    power = np.abs(scipy.fft.ifft(z[:, inside] * gain[inside], size)) ** 2
    smear = scipy.fft.rfft(np.abs(scipy.fft.ifft(gain[inside], size)) ** 2)
    expected = scipy.fft.irfft(squared_window[: len(smear)] * smear / smear[0], size) * size
    power = power / np.where(expected > LEAST_WEIGHT, expected, np.nan)
    low, high = f[np.flatnonzero(gain >= gain.max() / 2)[[0, -1]]]
    independent = np.sum(gain**2) ** 2 / np.sum(gain**4) / size
    return Envelope((float(low), float(high)), power, float(independent))
