"""What the searches return. Every p-value allows for all the places that its search looked in."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import special

from validation.check import Band

FALSE_ALARMS = 1e-3  # each search's chance of listing anything in clean data, at most


@dataclass(frozen=True)
class Departure:
    """A part of the spectrum that test-mass and OMS noise do not explain."""

    kind: Literal["line", "excess", "deficit"]
    frequency: float  # where it is strongest [Hz]
    band: Band  # all that it covers
    channels: tuple[str, ...]
    size: float  # the PSD over the model's where it is strongest: in the worst of `channels`
    joint_size: float  # the same in the worst combination of channels, which can be far quieter than any one
    sigma: float  # local significance
    p_value: float


@dataclass(frozen=True)
class Episode:
    """A time when the noise is not what it is elsewhere, or is not Gaussian ("burst", "tails").

    A "transient" is an end of the record so much louder than its middle that a fit leaves it out.
    """

    kind: Literal["level", "transient", "burst", "tails"]
    start: float  # [days from the first sample]
    stop: float
    band: Band  # where it is most significant
    channels: tuple[str, ...]
    size: float  # the power over that at other times; burst: the peak's SNR; tails: the kurtosis over Gauss's
    sigma: float  # local significance
    p_value: float


@dataclass(frozen=True)
class Findings:
    """Most significant first. None stands for a search that could not run."""

    departures: tuple[Departure, ...] | None
    episodes: tuple[Episode, ...] | None
    testmass: tuple[float, ...] = ()  # the model's amplitudes, link by link [m/s^2/sqrt(Hz)]
    oms: tuple[float, ...] = ()  # [m/sqrt(Hz)]
    why_not: str = ""  # the reason, if there are no `departures`


def p_value(sigma: float, trials: float) -> float:
    """The chance that any of `trials` normal scores is further from zero than `sigma`, by Bonferroni's bound."""
    return float(min(1.0, trials * special.erfc(sigma / np.sqrt(2))))


def exponential_sigmas(nats: float) -> float:
    """The normal score whose two-sided p-value is exp(-nats)."""
    return float(-special.ndtri_exp(-max(nats, 0) - np.log(2)))
