"""What the searches return. Every p-value allows for all the places that its search looked in."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from scipy import special

from lisa_noise.fitting import Fit
from validation.check import Band

FALSE_ALARMS = 1e-3  # each search's chance of listing anything in clean data, at most


@dataclass(frozen=True)
class Departure:
    """A part of the spectrum that test-mass and OMS noise do not explain.

    Attributes
    ----------
    kind : {"line", "excess", "deficit"}
        A narrow line, or a band with more or less power than the model has.
    frequency : float
        Where it is strongest [Hz].
    band : tuple of float
        All that it covers [Hz].
    channels : tuple of str
        Those that it shows in.
    size, joint_size : float
        The PSD over the model's where it is strongest: in the worst of `channels`, and in the worst
        combination of channels, which can be far quieter than any one.
    sigma, p_value : float
        The local significance, and the chance of one as high anywhere in the search.
    """

    kind: Literal["line", "excess", "deficit"]
    frequency: float
    band: Band
    channels: tuple[str, ...]
    size: float
    joint_size: float
    sigma: float
    p_value: float


@dataclass(frozen=True)
class Episode:
    """A time when the noise is not what it is elsewhere, or is not Gaussian.

    Attributes
    ----------
    kind : {"level", "transient", "burst", "tails"}
        Another level of the noise; a long, loud end of the record that was left out; a glitch or
        short signal that was cut out; or many bursts that are each too faint to list.
    start, stop : float
        Days from the first sample.
    band : tuple of float
        Where it is most significant [Hz].
    channels : tuple of str
        Those that it shows in.
    size : float
        By kind: the power over that at other times; the share of the record; the SNR; or the
        kurtosis over a Gaussian's.
    sigma, p_value : float
        The local significance, and the chance of one as high anywhere in the search. A "transient"
        has NaN for both.
    """

    kind: Literal["level", "transient", "burst", "tails"]
    start: float
    stop: float
    band: Band
    channels: tuple[str, ...]
    size: float
    sigma: float
    p_value: float


class BandLevels(NamedTuple):
    """The level of one stretch in a few wide bands, to compare it with other stretches."""

    bands: tuple[Band, ...]
    channels: tuple[str, ...]
    mean: np.ndarray  # (band, channel): of the periodogram's logarithm
    weight: np.ndarray  # (band,): one over the variance of that mean


@dataclass(frozen=True)
class Findings:
    """All that the searches list, most significant first.

    Attributes
    ----------
    departures : tuple of Departure, or None
        None if that search could not run, for the reason in `why_not`.
    episodes : tuple of Episode, or None
        None if the record is too short to follow through time.
    testmass, oms : tuple of float
        The known model's amplitudes, link by link [m/s^2/sqrt(Hz)] and [m/sqrt(Hz)].
    why_not : str
        Why there are no `departures`.
    levels : BandLevels or None
        What `joined` compares between stretches.
    jumps : tuple of float
        The days on which the level changes abruptly. `joined` sets them.
    """

    departures: tuple[Departure, ...] | None
    episodes: tuple[Episode, ...] | None
    testmass: tuple[float, ...] = ()
    oms: tuple[float, ...] = ()
    why_not: str = ""
    levels: BandLevels | None = field(default=None, repr=False, compare=False)
    fit: Fit | None = field(default=None, repr=False, compare=False)  # of the instrument model
    jumps: tuple[float, ...] = ()


def p_value(sigma: float, trials: float) -> float:
    """The chance that any of `trials` normal scores is beyond `sigma`, by Bonferroni's bound."""
    return float(min(1.0, trials * special.erfc(sigma / np.sqrt(2))))


def exponential_sigmas(nats: float) -> float:
    """The normal score whose two-sided p-value is exp(-nats)."""
    return float(-special.ndtri_exp(-max(nats, 0) - np.log(2)))
