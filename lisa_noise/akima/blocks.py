"""The Akima model's priors, starts and bins: for one PSD, for one coherency, and for all."""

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

NAMED_CORE = 2e-3  # a first guess at the width of a null in the settings, over its frequency
AMPLITUDE_MARGIN = 1e3  # how far the default prior on a PSD's knots reaches past the data
LEVEL_BINS = 32  # that give a PSD's knots their start
BIN_POWER = 0.8  # bins widen as this power of the distance to a zero: the least cost in ln L
GUARD_WEIGHT = 0.1  # of the bin at the band's very start: too little to matter otherwise


class Nulls(NamedTuple):
    """Roughly where the nulls are: the middle of their priors, and where the bins narrow."""

    centre: np.ndarray  # (null,) [Hz], rising
    order: np.ndarray  # (null,)
    frequency: np.ndarray  # (channel, null) [Hz]
    width: np.ndarray  # (channel, null) [Hz], of the core

    @classmethod
    def of_model(cls, model: Model) -> "Nulls":
        """Those of an Akima fit."""
        shape = model.spectral
        assert isinstance(shape, AkimaModel)
        centre = shape.null_parameters(np.zeros_like(model.start))[0, :, 0]
        frequency, quality, _, _ = np.moveaxis(shape.null_parameters(model.start), -1, 0)
        return cls(centre, shape.orders, frequency, frequency / (2 * quality))

    def of(self, channel: int) -> "Nulls":
        """Those of one channel."""
        return self._replace(frequency=self.frequency[[channel]], width=self.width[[channel]])


class Block(NamedTuple):
    """What one optimiser or sampler works on."""

    name: str
    model: Model
    bins: Bins

    @property
    def shape(self) -> AkimaModel:
        """The block's family of spectra."""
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
    for dip in dips:
        if not data.f[0] / 2 < dip.centre < 2 * data.f[-1]:
            raise InputError(
                f"akima.nulls has one at {dip.centre:g} Hz, far outside the band of {data.f[0]:g} "
                f"to {data.f[-1]:g} Hz. Give frequencies in hertz."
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
    """From the rise of the flanks over a factor of 4 in distance, which the model has to fit."""
    distance, level = np.abs(data.f - dip.centre) / gap, log_power(data).mean(axis=0)
    near, far = (level[(low < distance) & (distance < 2 * low)] for low in (1 / 32, 1 / 8))
    if not (len(near) and len(far)):
        return dip.order
    slope = (far.mean() - near.mean()) / np.log(4)
    return 4 if slope > 3 else 2


def place_knots(band: tuple[float, float], settings: AkimaSettings) -> np.ndarray:
    """(knot,) ln(f / Hz), ghosts included."""
    low, high = settings.window or (band[0] / 2, band[1])
    lowest, highest = settings.ghost_window or (low / 50, high * 10)
    if not lowest < low <= band[0] < band[1] <= high < highest:
        raise InputError(
            f"The band is {band[0]:g} to {band[1]:g} Hz, akima.window {low:g} to {high:g} Hz and "
            f"akima.ghost_window {lowest:g} to {highest:g} Hz, but each must lie inside the next. "
            "Widen them, or leave them unset."
        )
    below = np.geomspace(lowest, low, settings.ghosts + 1)
    above = np.geomspace(high, highest, settings.ghosts + 1)
    return np.log(np.concatenate([below[:-1], np.geomspace(low, high, settings.knots), above[1:]]))


def psd_block(data: Periodogram, knots: np.ndarray, nulls: Nulls, settings: AkimaSettings) -> Block:
    """The PSD of the one channel in `data`."""
    coarse = average(data, edges_around(data, LEVEL_BINS))
    f, level = coarse.f[coarse.weight > 0], np.log(coarse.power.re[0, 0, coarse.weight > 0])
    # A row is a parameter's lower bound, upper bound and start.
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
    typical = np.exp(np.median(level))
    if not bounds[0] < typical < bounds[1]:
        raise InputError(
            f"The data's PSD is near {typical:.1e}, but the prior allows {bounds[0]:g} to "
            f"{bounds[1]:g}. Set akima.amplitude in the data's units, or use the default preset."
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

    Each Fourier bin is divided by its PSDs before averaging, so the nulls need no bins.
    """
    size = 2 * len(knots)
    shape = CoherencyShape(2, knots, np.zeros(0, int), *np.outer(settings.coherency, np.ones(size)))
    divided = replace(pair, d=pair.d / np.sqrt(psds))
    edges = edges_of_density(pair.f, pair.df, settings.bins // 4, pair.f**-BIN_POWER)
    return _block("".join(pair.channels), shape, shape.sampled(np.zeros(size)), divided, edges)


def joined(blocks: list[Block], channels: int) -> AkimaModel:
    """The whole matrix, with the parameters of `blocks` in turn: PSDs, then coherencies."""
    low, high = (
        np.concatenate([getattr(block.shape, name) for block in blocks]) for name in ("low", "high")
    )
    return replace(blocks[0].shape, channels=channels, low=low, high=high)


def full_block(
    data: Periodogram, shape: AkimaModel, start: np.ndarray, nulls: Nulls, settings: AkimaSettings
) -> Block:
    """All parameters at once, on finer bins, between which S has less room to turn indefinite.

    A light bin guards the band's very start. Each bin still holds more Fourier bins than there are
    channels, since ln L has no maximum where the data are singular.
    """
    edges = _edges(data, nulls, settings.bins * 4 // 3 - 1, least=len(data.channels) + 1)
    block = _block("".join(data.channels), shape, start, data, edges)
    f, weight, power, _ = block.bins
    guarded = Bins(
        np.append(data.f[0], f),
        np.append(GUARD_WEIGHT, weight),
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
    """`count` bins of `least` Fourier bins or more, which narrow towards the nulls and zero."""
    f = data.f[::least] + (least - 1) * data.df / 2
    distance = np.hypot(f - nulls.frequency.reshape(-1, 1), nulls.width.reshape(-1, 1))
    density = np.vstack([f / 3, distance]).min(axis=0) ** -BIN_POWER
    return edges_of_density(f, least * data.df, min(count, len(f)), density)
