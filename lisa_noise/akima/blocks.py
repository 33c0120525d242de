"""The Akima model's priors, starting points and bins, for one PSD, for one coherency, and for all of them at once."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lisa_noise.akima.model import AkimaModel, CoherencyShape
from lisa_noise.bins import Bins, average, edges_around, edges_of_density
from lisa_noise.errors import InputError
from lisa_noise.models.interface import Model
from lisa_noise.models.nulls import Dip, find_nulls, log_power
from lisa_noise.models.prior import Prior
from lisa_noise.periodogram import Periodogram
from lisa_noise.settings.paper import PAPER_AMPLITUDE, PAPER_QUALITY, AkimaSettings

NAMED_CORE = 2e-3  # a first guess at the width of a null that the settings name, over its frequency
AMPLITUDE_MARGIN = 1e3  # how far the default prior on a PSD's knots reaches past the data


class Nulls(NamedTuple):
    """Roughly where the nulls are: the middle of their priors, and where the bins narrow."""

    centre: np.ndarray  # (null,) [Hz], rising
    order: np.ndarray  # (null,)
    frequency: np.ndarray  # (channel, null) [Hz]
    width: np.ndarray  # (channel, null) [Hz], of the core

    def of(self, channel: int) -> "Nulls":
        return self._replace(frequency=self.frequency[[channel]], width=self.width[[channel]])


class Block(NamedTuple):
    """What one optimiser or sampler works on."""

    name: str
    model: Model
    bins: Bins

    @property
    def shape(self) -> AkimaModel:
        assert isinstance(self.model.spectral, AkimaModel)
        return self.model.spectral


def locate_nulls(data: Periodogram, settings: AkimaSettings) -> Nulls:
    """The nulls in `settings`, or else those that the data show."""
    size = len(data.channels)
    if settings.nulls is None:
        dips = find_nulls(data)
        gaps = _gaps(np.array([dip.centre for dip in dips]))
        dips = [
            replace(dip, order=_order(data, dip, gap)) for dip, gap in zip(dips, gaps, strict=True)
        ]
    else:
        dips = [
            Dip(f, order, np.full(size, f), np.full(size, NAMED_CORE * f))
            for f, order in sorted(settings.nulls)
        ]
    if outside := [dip.centre for dip in dips if not data.f[0] / 2 < dip.centre < 2 * data.f[-1]]:
        raise InputError(
            f"akima.nulls has one at {outside[0]:g} Hz, far outside the band of {data.f[0]:g} to {data.f[-1]:g} Hz. "
            "Give frequencies in hertz."
        )
    return Nulls(
        np.array([dip.centre for dip in dips]),
        np.array([dip.order for dip in dips], int),
        np.array([dip.frequencies for dip in dips]).reshape(-1, size).T,
        np.array([dip.widths for dip in dips]).reshape(-1, size).T,
    )


def _gaps(centres: np.ndarray) -> np.ndarray:
    """From each null to the nearest other, or to zero [Hz]."""
    gaps = np.diff(centres, prepend=0, append=np.inf)
    return np.minimum(gaps[:-1], gaps[1:])


def _order(data: Periodogram, dip: Dip, gap: float) -> int:
    """From the rise of the flanks over a factor of 4 in distance, where the inverse Lorentzian has to fit them."""
    distance, level = np.abs(data.f - dip.centre) / gap, log_power(data).mean(axis=0)
    near, far = (level[(low < distance) & (distance < 2 * low)] for low in (1 / 32, 1 / 8))
    return (
        dip.order
        if not (len(near) and len(far))
        else 4
        if far.mean() - near.mean() > 3 * np.log(4)
        else 2
    )


def place_knots(band: tuple[float, float], settings: AkimaSettings) -> np.ndarray:
    """(knot,) ln(f / Hz), ghosts included."""
    low, high = settings.window or (band[0] / 2, band[1])
    lowest, highest = settings.ghost_window or (low / 50, high * 10)
    if not lowest < low <= band[0] < band[1] <= high < highest:
        raise InputError(
            f"The band is {band[0]:g} to {band[1]:g} Hz, akima.window {low:g} to {high:g} Hz and akima.ghost_window "
            f"{lowest:g} to {highest:g} Hz, but each must lie inside the next. Widen them, or leave them unset."
        )
    below, above = (
        np.geomspace(lowest, low, settings.ghosts + 1),
        np.geomspace(high, highest, settings.ghosts + 1),
    )
    return np.log(np.concatenate([below[:-1], np.geomspace(low, high, settings.knots), above[1:]]))


def psd_block(data: Periodogram, knots: np.ndarray, nulls: Nulls, settings: AkimaSettings) -> Block:
    """The PSD of the one channel in `data`."""
    coarse = average(data, edges_around(data, 32))
    f, level = coarse.f[coarse.weight > 0], np.log(coarse.power.re[0, 0, coarse.weight > 0])
    rows = [[*_amplitudes(level, settings), value] for value in np.interp(knots, np.log(f), level)]
    for k, (centre, gap) in enumerate(zip(nulls.centre, _gaps(nulls.centre), strict=True)):
        near, far = gap * np.array(settings.reach)
        rows += [
            [centre - settings.centre * gap, centre + settings.centre * gap, nulls.frequency[0, k]],
            [
                *_qualities(nulls.order[k], centre / data.df, settings),
                centre / (2 * nulls.width[0, k]),
            ],
            [centre - far, centre - near, centre - (near + far) / 2],
            [centre + near, centre + far, centre + (near + far) / 2],
        ]
    low, high, start = np.array(rows).T
    shape = AkimaModel(1, knots, nulls.order, low, high)
    return _block(
        data.channels[0], shape, shape.sampled(start), data, _edges(data, nulls, settings.bins)
    )


def _amplitudes(level: np.ndarray, settings: AkimaSettings) -> np.ndarray:
    """The bounds on ln S at a knot, given the data's ln S in coarse bins."""
    bounds = settings.amplitude or (PAPER_AMPLITUDE if settings.preset == "paper" else None)
    if bounds is None:
        return np.array([level.min(), level.max()]) + np.log(AMPLITUDE_MARGIN) * np.array([-1, 1])
    if not bounds[0] < (typical := np.exp(np.median(level))) < bounds[1]:
        raise InputError(
            f"The data's PSD is near {typical:.1e}, but the prior allows {bounds[0]:g} to {bounds[1]:g}. "
            "Set akima.amplitude in the data's units, or use the default preset."
        )
    return np.log(bounds)


def _qualities(order: int, resolved: float, settings: AkimaSettings) -> tuple[float, float]:
    given = settings.quality_2 if order == 2 else settings.quality_4
    return given or (
        PAPER_QUALITY[order] if settings.preset == "paper" else (2.0, max(resolved, 30.0))
    )


def coherency_block(
    pair: Periodogram, psds: np.ndarray, knots: np.ndarray, settings: AkimaSettings
) -> Block:
    """The coherency of two channels whose PSDs are fixed at `psds` (2, frequency).

    Each Fourier bin is divided by its PSDs before averaging, so the nulls need no bins of their own.
    """
    size = 2 * len(knots)
    shape = CoherencyShape(2, knots, np.zeros(0, int), *np.outer(settings.coherency, np.ones(size)))
    divided = replace(pair, d=pair.d / np.sqrt(psds))
    edges = edges_of_density(pair.f, pair.df, settings.bins // 4, pair.f**-0.8)
    return _block("".join(pair.channels), shape, shape.sampled(np.zeros(size)), divided, edges)


def joined(blocks: list[Block], channels: int) -> AkimaModel:
    """The whole matrix, whose parameters are those of `blocks` in turn: the PSDs, then the coherencies."""
    low, high = (
        np.concatenate([getattr(block.shape, name) for block in blocks]) for name in ("low", "high")
    )
    return replace(blocks[0].shape, channels=channels, low=low, high=high)


def full_block(
    data: Periodogram, shape: AkimaModel, start: np.ndarray, nulls: Nulls, settings: AkimaSettings
) -> Block:
    """With finer bins, between which S has less room to turn indefinite, and a light one at the band's very start.

    Each still holds more Fourier bins than there are channels: ln L has no maximum where the data are singular.
    """
    edges = _edges(data, nulls, settings.bins * 4 // 3 - 1, least=len(data.channels) + 1)
    block = _block("".join(data.channels), shape, start, data, edges)
    f, weight, power = block.bins
    guarded = Bins(
        np.append(data.f[0], f),
        np.append(0.1, weight),
        power.at(..., np.append(0, np.arange(len(f)))),
    )
    return block._replace(bins=guarded)


def _block(
    name: str, shape: AkimaModel, start: np.ndarray, data: Periodogram, edges: np.ndarray
) -> Block:
    return Block(
        name,
        Model(shape, Prior.normal(np.zeros(len(start)), 1.0), start, edges),
        average(data, edges),
    )


def _edges(data: Periodogram, nulls: Nulls, count: int, least: int = 1) -> np.ndarray:
    """Widths that grow as the 4/5 power of the distance to a zero, which costs a power law the least in ln L."""
    f = data.f[::least] + (least - 1) * data.df / 2
    distance = np.hypot(f - nulls.frequency.reshape(-1, 1), nulls.width.reshape(-1, 1))
    density = np.vstack([f / 3, distance]).min(axis=0) ** -0.8
    return edges_of_density(f, least * data.df, min(count, len(f)), density)
