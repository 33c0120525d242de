"""The X/Y/Z and A/E/T bases, and the change between them.

Two conventions for A, E and T are in use, and files do not say which they follow:

- orthonormal: A = (Z - X)/sqrt 2, E = (X - 2Y + Z)/sqrt 6, T = (X + Y + Z)/sqrt 3
  (Prince et al. 2002), as in Mojito and the LISA Data Challenges;
- thirds: A = (2X - Y - Z)/3, E = (Z - Y)/sqrt 3, T = (X + Y + Z)/3 (Vallisneri et al. 2008).
"""

import logging
from dataclasses import replace
from itertools import pairwise
from typing import Protocol

import numpy as np

from lisa_noise.constants import AET, DAY, XYZ
from lisa_noise.errors import InputError
from lisa_noise.instrument.links import NOMINAL_ARM
from lisa_noise.series import TimeSeries
from lisa_noise.settings import ConventionName

BASES = {"xyz": XYZ, "aet": AET}
XYZ_TO_AET = np.array([[-1, 0, 1], [1, -2, 1], [1, 1, 1]]) / np.sqrt([[2], [6], [3]])
CONVENTIONS: dict[ConventionName, np.ndarray] = {
    "orthonormal": XYZ_TO_AET,
    "thirds": np.array([[2, -1, -1], [0, -1, 1], [1, 1, 1]]) / np.sqrt([[9], [3], [9]]),
}

LOOK_DAYS = 7.0  # looked at in one go: longer, and the nulls' drift blurs them
LOOK_SAMPLES = 2**20  # at most, for data sampled far faster than LISA's band needs
LOOKS = 4  # spread over a long record, in case the first is lost to gaps
BLOCK = 8  # Fourier values averaged: a null 0.1% from its neighbours is still resolved in a week
NEIGHBOURHOOD = 1.3  # ratio of the frequencies among which a dip must stand out
FEWEST_BLOCKS = 16  # in such a neighbourhood, for its median to be a baseline
DEEP = np.log(20.0)  # a dip in a channel's share of the power; noise alone reaches a factor of 10
INDEPENDENT = 0.05  # determinant of the coherencies: about 0.4 at a null of X, Y or Z
DECISIVE = 10.0  # the summed depth of one convention's dips, beyond twice the other's
SHOT_NOISE_BAND = (0.012, 0.05)  # [Hz]: above test-mass noise and the Galaxy, below the 60 mHz null
LISA_NULL = (0.058, 0.062)  # [Hz]: 1 / (2 L), for arms within 3% of the nominal one
LEVEL_TOLERANCE = np.log(1.2)  # half way to the other convention would be 1.41

log = logging.getLogger(__name__)


class Samples(Protocol):
    """A `TimeSeries`, or a `Record` on disk."""

    @property
    def channels(self) -> tuple[str, ...]:
        """Their names."""

    @property
    def dt(self) -> float:
        """Time between samples [s]."""

    @property
    def duration(self) -> float:
        """Length [s]."""

    def between(self, start: float | None = None, stop: float | None = None) -> TimeSeries:
        """The part between two days."""


def is_tdi(channels: tuple[str, ...]) -> bool:
    """Whether these are X, Y and Z, or A, E and T, in any order."""
    return set(channels) in (set(XYZ), set(AET))


def rotation(
    source: tuple[str, ...], target: tuple[str, ...], convention: ConventionName | None = None
) -> np.ndarray:
    """The real matrix R with target = R source. Either side may list its channels in any order.

    A, E and T are in the given `convention`. By default that is the orthonormal one, and only then
    is R orthogonal.
    """
    if source == target:
        return np.eye(len(source))
    if set(source) == set(target):
        return np.eye(len(source))[[source.index(name) for name in target]]
    if not (is_tdi(source) and set(target) <= {*XYZ, *AET}):
        raise InputError(
            f"Channels {', '.join(source)} cannot be turned into {', '.join(target)}: "
            "only X, Y, Z and A, E, T are related. Leave the basis unset."
        )
    from_xyz = np.vstack([np.eye(3), CONVENTIONS[convention or "orthonormal"]])
    rows = dict(zip(XYZ + AET, from_xyz, strict=True))
    to_xyz = np.linalg.inv([rows[name] for name in source])
    return np.array([rows[name] for name in target]) @ to_xyz


def rotate_series(
    series: TimeSeries, target: tuple[str, ...], convention: ConventionName | None = None
) -> TimeSeries:
    """The same data in the channels `target`. By default, A/E/T data tell their convention."""
    if series.channels == target:
        return series
    matrix = rotation(series.channels, target, convention or find_convention(series))
    return replace(series, values=matrix @ series.values, channels=target)


def rotate_spectrum(
    spectrum: np.ndarray,
    source: tuple[str, ...],
    target: tuple[str, ...],
    convention: ConventionName | None = None,
) -> np.ndarray:
    """Spectral matrices (..., p, p) of the channels `source`, as those of `target`."""
    if source == target:
        return spectrum
    matrix = rotation(source, target, convention)
    return np.einsum("ia,...ab,jb->...ij", matrix, spectrum, matrix, optimize=True)


def find_convention(data: Samples) -> ConventionName | None:
    """Tell from the samples which convention their A, E and T follow.

    There are two signs. For LISA's arms, the level of T differs by a factor of two between the
    conventions. In second-generation TDI with any unequal arms, only the right inverse gives an X,
    a Y and a Z that each vanish at nulls of their own.

    Returns
    -------
    str or None
        A key of `CONVENTIONS`; None for other channels, or if the data show neither sign.
    """
    if set(data.channels) != set(AET):
        return None
    days = data.duration / DAY
    look = min(LOOK_DAYS, LOOK_SAMPLES * data.dt / DAY, days)
    for start in np.linspace(0, days - look, min(LOOKS, int(days / look))):
        series = rotate_series(data.between(start, start + look), AET, "orthonormal")
        f, d = _transform(series)
        if _has_lisa_s_arms(f, d):
            found = _convention_by_level(f, d) or _convention_by_nulls(d)
        elif len(f) and f[-1] < LISA_NULL[1]:  # the arms cannot be seen
            found = _convention_by_nulls(d) or _convention_by_level(f, d)
        else:
            found = _convention_by_nulls(d)
        if found:
            log.debug("A, E and T follow the %s convention", found)
            return found
    return None


def assumed_convention(channels: tuple[str, ...], found: ConventionName | None) -> ConventionName:
    """The convention in which to change the basis of `channels`. A guess gives a warning."""
    if found is None and set(channels) == set(AET):
        log.warning(
            "The data do not show which convention their A, E and T follow, so the orthonormal "
            "one is assumed. If A = (2X - Y - Z)/3, fit with aet_convention='thirds'."
        )
    return found or "orthonormal"


def _transform(series: TimeSeries) -> tuple[np.ndarray, np.ndarray]:
    """Frequencies (block,), and Fourier data (channel, block, member) of pieces between gaps."""
    from scipy.fft import prev_fast_len, rfft

    steps = np.diff(series.values, axis=1)  # differences leak less of the low frequencies
    is_missing = ~np.all(np.isfinite(steps), axis=0) | np.all(steps == 0, axis=0)
    breaks = np.concatenate([[-1], np.flatnonzero(is_missing), [steps.shape[1]]])
    lengths = np.diff(breaks) - 1
    if lengths.max() < 2 * BLOCK:
        return np.zeros(0), np.zeros((3, 0, BLOCK))
    typical = np.quantile(lengths, 0.5, weights=lengths, method="inverted_cdf")
    size = prev_fast_len(max(int(typical), 2 * BLOCK), real=True)
    starts = [
        start
        for before, after in pairwise(breaks)
        for start in range(before + 1, after - size + 1, size)
    ]
    pieces = np.stack([steps[:, start : start + size] for start in starts], axis=-1)
    bins = -(-BLOCK // len(starts))  # neighbours make up for a lack of pieces
    blocks = size // 2 // bins
    kept = np.arange(1, blocks * bins + 1)
    d = rfft(pieces * np.hanning(size)[:, None], axis=1)[:, kept]
    f = kept / (size * series.dt)
    return f.reshape(blocks, bins).mean(axis=1), d.reshape(3, blocks, -1)


def _has_lisa_s_arms(f: np.ndarray, d: np.ndarray) -> bool:
    """Whether all channels dip at one over twice LISA's arm, as in every generation of TDI."""
    power = np.sum(np.abs(d) ** 2, axis=(0, 2))
    at_null = (f > LISA_NULL[0]) & (f < LISA_NULL[1])
    below = (f > SHOT_NOISE_BAND[0]) & (f < SHOT_NOISE_BAND[1])
    return bool(
        at_null.any()
        and below.any()
        and np.median(power[below]) > np.exp(DEEP) * power[at_null].min()
    )


def _convention_by_nulls(d: np.ndarray) -> ConventionName | None:
    depths = {
        name: _depth_of_dips(np.tensordot(np.linalg.inv(matrix), d, 1))
        for name, matrix in CONVENTIONS.items()
    }
    worse, better = sorted(depths, key=lambda name: depths[name])
    return better if depths[better] > 2 * depths[worse] + DECISIVE else None


def _depth_of_dips(d: np.ndarray) -> float:
    """The summed logarithmic depth of the narrow dips in a channel's share of the power.

    X, Y and Z all have nulls, so the channel with the least counts.
    """
    power = np.mean(np.abs(d) ** 2, axis=-1) + np.finfo(float).tiny
    log_share = np.log(power / power.sum(axis=0))
    # Where the channels are nearly dependent, combinations other than X, Y and Z vanish too.
    unit = (d / np.sqrt(power * d.shape[-1])[..., None]).swapaxes(0, 1)
    is_independent = np.linalg.det(unit @ unit.conj().mT).real > INDEPENDENT
    totals, first = np.zeros(len(d)), int(FEWEST_BLOCKS / (NEIGHBOURHOOD - 1))
    while first < log_share.shape[1]:
        last = int(first * NEIGHBOURHOOD)
        part = log_share[:, first:last]
        depth = np.median(part, axis=1, keepdims=True) - part
        totals += np.sum(depth, axis=1, where=(depth > DEEP) & is_independent[first:last])
        first = last
    return float(totals.min())


def _convention_by_level(f: np.ndarray, d: np.ndarray) -> ConventionName | None:
    """Compare T with A and E, where the links' independent readout noises rule.

    Whatever their levels and spectra, S_T / S_A = 2 (1 - cos x) / (2 + cos x) for x = 2 pi f L in
    the orthonormal convention, and half of that in the other. L is LISA's nominal arm.
    """
    inside = (f > SHOT_NOISE_BAND[0]) & (f < SHOT_NOISE_BAND[1])
    if inside.sum() < 2 * FEWEST_BLOCKS:
        return None
    a, e, t = np.mean(np.abs(d[:, inside]) ** 2, axis=-1) + np.finfo(float).tiny
    cosine = np.cos(2 * np.pi * f[inside] * NOMINAL_ARM)
    log_excess = np.log(t / ((a + e) / 2) * (2 + cosine) / (2 - 2 * cosine))
    halves = np.array([np.median(half) for half in np.array_split(log_excess, 2)])
    for name, level in zip(CONVENTIONS, (1.0, 0.5), strict=True):
        if np.all(np.abs(halves - np.log(level)) < LEVEL_TOLERANCE):
            return name
    return None
