"""The instrument's noises, as sources."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from lisa_noise.constants import LASER_FREQUENCY, LINKS, XYZ
from lisa_noise.instrument.noises import coupling
from lisa_noise.instrument.tdi import CHANNEL_LINKS
from simulate.injections import Bump, CommonNoise
from simulate.sources.curves import Curves
from simulate.sources.source import Source

LASER_ASD = 30.0  # lisainstrument's default [Hz/sqrt(Hz)]

type LightTravelTimes = Callable[[np.ndarray], np.ndarray]  # t -> (len(t), link) [s]


def on_benches(name: str, amplitudes: float | Sequence[float], curves: Curves) -> Source:
    """One of the noises of the six benches: "testmass", "oms", "backlink" and so on."""
    local, remote = (matrix * np.asarray(amplitudes) for matrix in coupling(name))
    psd = curves.acceleration if name == "testmass" else curves.displacement
    return Source(name, psd, local, remote, np.zeros((3, 6)))


def common(name: str, settings: CommonNoise, amplitude: float, curves: Curves) -> Source:
    """One noise on two benches, whose own noise of that kind has the `amplitude`."""
    each = on_benches(settings.noise, settings.factor * amplitude, curves)
    shared = np.array([[link in settings.links] for link in LINKS], float)
    return Source(name, each.psd, each.local @ shared, each.remote @ shared, np.zeros((3, 1)))


def bump(name: str, settings: Bump, clean_psd: float) -> Source:
    """A bump on a channel whose own PSD at its centre is `clean_psd`."""
    direct = np.eye(3)[:, [XYZ.index(settings.channel)]] * np.sqrt(settings.height * clean_psd)
    shape = (settings.frequency, settings.sigma)
    return replace(_on_channels(name, partial(_gaussian, *shape), direct), feature=shape)


def laser_residual(light_travel_times: LightTravelTimes, generation: str) -> Source:
    """What TDI leaves of white laser noise: its derivative, times the mismatch of the paths."""
    direct = np.eye(3) * 2 * np.pi * LASER_ASD / LASER_FREQUENCY
    mixing = partial(_mismatch, light_travel_times, generation)
    return replace(_on_channels("laser", np.square, direct), mixing=mixing)


def _on_channels(name: str, psd: Callable[[np.ndarray], np.ndarray], direct: np.ndarray) -> Source:
    no_link = np.zeros((6, direct.shape[1]))
    return Source(name, psd, no_link, no_link, direct)


def _gaussian(centre: float, sigma: float, f: np.ndarray) -> np.ndarray:
    return np.exp(-0.5 * ((f - centre) / sigma) ** 2)


def _mismatch(
    light_travel_times: LightTravelTimes, generation: str, f: np.ndarray, t: float
) -> np.ndarray:
    """By how much moving arms make each channel's two light paths differ [s]: (1, 3, 3)."""

    def flight(path: list[int]) -> float:
        total = 0.0
        for link in path:
            total += light_travel_times(np.array([t - total]))[0, link]
        return total

    differences = []
    for a, b in CHANNEL_LINKS:
        one, other = [a, 5 - a, b, 5 - b], [b, 5 - b, a, 5 - a]
        if generation == "2":
            one, other = one + other, other + one
        differences.append(flight(one) - flight(other))
    return np.diag(differences)[None]
