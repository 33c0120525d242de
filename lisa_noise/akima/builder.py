"""The Akima model's knots, priors, bins and start."""

import logging
from dataclasses import replace
from math import comb

import numpy as np

from lisa_noise.akima.blocks import psd_blocks
from lisa_noise.akima.model import AkimaModel
from lisa_noise.akima.modes import full_start, psd_mode
from lisa_noise.bins import Bins, TimeSlice, edges_around, edges_of_density, fine_edges, rebin
from lisa_noise.errors import InputError
from lisa_noise.linalg.runtime import in_threads
from lisa_noise.models.builder import ModelBuilder, cores_of
from lisa_noise.models.cores import Cores
from lisa_noise.models.interface import Model
from lisa_noise.models.nulls import Dip, find_nulls, log_power
from lisa_noise.models.prior import Prior
from lisa_noise.periodogram import Periodogram
from lisa_noise.settings import FitSettings
from lisa_noise.settings.paper import PAPER_AMPLITUDE, PAPER_QUALITY, AkimaSettings

NAMED_CORE = 2e-3  # a first guess at the width of a null in the settings, over its frequency
AMPLITUDE_MARGIN = 1e3  # how far the default prior on a PSD's knots reaches past the data
LEVEL_BINS = 32  # that give a PSD's knots their start
BIN_POWER = 0.8  # bins widen as this power of the distance to a zero: the least cost in ln L
HELD = 1e-8  # the prior's sigma of a parameter that is not to move; a week's data allow 1e-3

log = logging.getLogger(__name__)


class AkimaBuilder(ModelBuilder):
    """Starts the paper's model, whose structure is fixed.

    Under the blocked likelihood the model is that of the paper's first stage, with its coherencies
    held at zero. The sampler fits them once it has drawn the PSDs.
    """

    def __init__(self, data: Periodogram, settings: FitSettings) -> None:
        self.data, self.settings, self.likelihood = data, settings.akima, settings.likelihood
        self.knots = place_knots((settings.fmin, settings.fmax), settings.akima)
        self.dips = locate_nulls(data, settings.akima)
        self.cores = _cores_in(data)
        # Each bin holds more Fourier bins than channels, or ln L would have no maximum.
        least = len(data.channels) + 1
        f = data.f[::least] + (least - 1) * data.df / 2
        dips = cores_of(self.dips, 0.0)
        to_nulls = np.hypot(f - dips.frequency[:, None], dips.width[:, None])
        density = np.vstack([f / 3, to_nulls]).min(axis=0) ** -BIN_POWER
        self.edges = edges_of_density(f, least * data.df, min(self.settings.bins, len(f)), density)

    def fine_edges(self, data: Periodogram) -> np.ndarray:
        """Return the usual fine edges, and the model's own among them."""
        return np.union1d(fine_edges(data, self.cores.frequency), self.edges)

    def start(self, fine: TimeSlice) -> Model:
        """Fit each PSD alone. Under the full likelihood, go on to the coherencies."""
        log.info("Akima model: each PSD alone, with %d nulls", len(self.dips))
        model = self.first_guess(fine.bins)
        bins = rebin(self.cores.reweighted(fine.bins), self.edges).guarded(fine.bins)
        psds = np.hstack([mode.theta for mode in in_threads(psd_mode, psd_blocks(model, bins))])
        theta = np.append(psds, model.start[len(psds) :])
        if self.likelihood == "full" and len(theta) > len(psds):
            log.info("Akima model: all %d parameters at once", len(theta))
            return full_start(replace(model, start=theta), bins)
        is_psd = np.arange(len(theta)) < len(psds)
        prior = Prior(np.where(is_psd, 0.0, theta), np.where(is_psd, 1.0, HELD))
        return replace(model, start=theta, prior=prior)

    def first_guess(self, bins: Bins) -> Model:
        """Return the model with its knots at the level of the fine `bins`, and no coherence."""
        coarse, size = rebin(bins, edges_around(self.data, LEVEL_BINS)), len(self.data.channels)
        filled = coarse.weight > 0
        rows = []  # each parameter's lower bound, upper bound and start
        for channel in range(size):
            level = np.log(coarse.power.re[channel, channel, filled])
            at_knots = np.interp(self.knots, np.log(coarse.f[filled]), level)
            rows += [[*self._amplitudes(level), value] for value in at_knots]
            for dip, gap in zip(self.dips, _gaps(self.dips), strict=True):
                rows += self._null_rows(dip, gap, channel)
        rows += [[*self.settings.coherency, 0.0]] * (comb(size, 2) * 2 * len(self.knots))
        low, high, start = np.array(rows).T
        orders, ghosts = np.array([dip.order for dip in self.dips], int), self.settings.ghosts
        spectral = AkimaModel(size, self.knots, orders, low, high, ghosts, tuple(self.cores))
        return Model(spectral, spectral.prior(), spectral.sampled(start), self.edges)

    def _null_rows(self, dip: Dip, gap: float, channel: int) -> list[list[float]]:
        """The bounds and the start of f0, q, f_low and f_high. The next null is `gap` [Hz] away."""
        settings, centre = self.settings, dip.centre
        given = settings.quality_2 if dip.order == 2 else settings.quality_4
        free = 2.0, max(centre / self.data.df, 30.0)  # down to a core of half a Fourier bin
        quality = given or (PAPER_QUALITY[dip.order] if settings.preset == "paper" else free)
        leeway, (near, far) = gap * settings.centre, gap * np.array(settings.reach)
        return [
            [centre - leeway, centre + leeway, dip.frequencies[channel]],
            [*quality, centre / (2 * dip.widths[channel])],
            [centre - far, centre - near, centre - (near + far) / 2],
            [centre + near, centre + far, centre + (near + far) / 2],
        ]

    def _amplitudes(self, level: np.ndarray) -> np.ndarray:
        """The bounds on ln S at a knot, given the data's ln S in coarse bins."""
        settings, margin = self.settings, np.log(AMPLITUDE_MARGIN)
        bounds = settings.amplitude or (PAPER_AMPLITUDE if settings.preset == "paper" else None)
        if bounds is None:
            return np.array([level.min() - margin, level.max() + margin])
        typical = np.exp(np.median(level))
        if not bounds[0] < typical < bounds[1]:
            raise InputError(
                f"The data's PSD is near {typical:.1e}, but the prior allows {bounds[0]:g} to "
                f"{bounds[1]:g}. Set akima.amplitude in the data's units, or use the default "
                "preset."
            )
        return np.log(bounds)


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


def locate_nulls(data: Periodogram, settings: AkimaSettings) -> list[Dip]:
    """The nulls in `settings`, or else those that the data show, by rising frequency."""
    if settings.nulls is None:
        dips = find_nulls(data)
        pairs = zip(dips, _gaps(dips), strict=True)
        return [replace(dip, order=_order(data, dip, gap)) for dip, gap in pairs]
    for f, _ in settings.nulls:
        if not data.f[0] / 2 < f < 2 * data.f[-1]:
            raise InputError(
                f"akima.nulls has one at {f:g} Hz, far outside the band of {data.f[0]:g} to "
                f"{data.f[-1]:g} Hz. Give frequencies in hertz."
            )
    each = np.ones(len(data.channels))
    return [Dip(f, order, f * each, NAMED_CORE * f * each) for f, order in sorted(settings.nulls)]


def _cores_in(data: Periodogram) -> Cores:
    """The cores that `data` show.

    A channel's nulls drift in proportion to their frequencies. Its narrowest dip tells how much,
    since unequal arms widen those of fourth order.
    """
    cores = cores_of(find_nulls(data), data.kernel_width)
    frequency, drift = (part.reshape(-1, len(data.channels)) for part in cores[:2])
    return cores._replace(drift=np.ravel(frequency * (drift / frequency).min(axis=0, initial=1)))


def _gaps(dips: list[Dip]) -> np.ndarray:
    """From each null to the nearest other, or to zero [Hz]."""
    gaps = np.diff([dip.centre for dip in dips], prepend=0, append=np.inf)
    return np.minimum(gaps[:-1], gaps[1:])


def _order(data: Periodogram, dip: Dip, gap: float) -> int:
    """From the rise of the flanks over a factor of 4 in distance, which the model has to fit."""
    distance, level = np.abs(data.f - dip.centre) / gap, log_power(data).mean(axis=0)
    near, far = (level[(low < distance) & (distance < 2 * low)] for low in (1 / 32, 1 / 8))
    if not (len(near) and len(far)):
        return dip.order
    slope = (far.mean() - near.mean()) / np.log(4)
    return 4 if slope > 3 else 2
