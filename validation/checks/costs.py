"""What an error in the spectral matrix costs an analysis of a few reference sources.

An analysis fits the amplitude of a signal h, and takes the estimate E for the true noise S. It
believes that its information is I = sum of h^H E^-1 h over Fourier bins, so it claims an SNR of
sqrt(I) and an error bar of 1 / sqrt(I). The amplitude really scatters by sqrt(V) / I, where V is
the sum of h^H E^-1 S E^-1 h. Every parameter that the signal is linear in behaves likewise.

Each source is averaged over the sky and over polarisations.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.interpolate import make_interp_spline

from lisa_noise.basis import rotate_spectrum
from lisa_noise.constants import XYZ
from lisa_noise.instrument import tdi
from lisa_noise.instrument.background import isotropic_link_response
from lisa_noise.linalg.matrices import definite
from simulate.response import Response
from validation.data.dataset import Dataset

BINARIES = (1e-3, 3e-3, 1e-2)  # [Hz]
BESIDE_NULL = 1.005  # times the first null of X: outside its core, where S changes fastest
MERGERS = {"Light": 1e5, "Heavy": 1e7}  # redshifted total masses of two equal black holes [Sun]
SOLAR_MASS = 4.925e-6  # G M / c^3 [s]
CHIRP_MASS = 0.25**0.6  # over the total mass, for equal masses
RINGDOWN = 0.088  # f M of the remnant of two equal black holes without spin
MERGER_BINS = 8000  # evenly in ln f: a merger's sum takes one in 50 of a week's bins at most
RESPONSE_NODES = 24  # per period of an arm; the links' response is smooth


@dataclass(frozen=True)
class Cost:
    """What taking the estimate for the truth does to one source."""

    source: str
    snr_error: float  # the SNR that the analysis claims, over the true one, less 1
    error_bar_factor: float  # the true scatter over the error bar; above 1, the bar is too small


class ReferenceSource(NamedTuple):
    """A signal, by the strain power that it puts into each Fourier bin."""

    name: str
    bins: np.ndarray  # (bin,): indices
    power: np.ndarray  # (bin,): on any scale


def cost(name: str, signal: np.ndarray, estimate: np.ndarray, truth: np.ndarray) -> Cost:
    """For a signal whose mean h h^H is `signal`. All three are (bin, p, p)."""
    if not definite(estimate).all():
        return Cost(name, np.nan, np.nan)
    weighted = np.linalg.solve(estimate, signal)
    claimed = _trace(weighted)
    variance = _trace(np.linalg.solve(estimate, truth) @ weighted)
    true = _trace(np.linalg.solve(truth, signal))
    return Cost(name, float(np.sqrt(claimed / true) - 1), float(np.sqrt(variance / claimed)))


def _trace(matrices: np.ndarray) -> float:
    return float(np.einsum("fii->", matrices).real)


def reference_sources(f: np.ndarray, first_null: float | None) -> list[ReferenceSource]:
    """Those that reach into the band of the Fourier bins `f` [Hz]."""
    binaries = {f"Galactic binary at {1e3 * one:g} mHz": one for one in BINARIES}
    if first_null is not None:
        beside = BESIDE_NULL * first_null
        binaries[f"Galactic binary beside a null, at {1e3 * beside:.2f} mHz"] = beside
    sources = [
        ReferenceSource(name, np.searchsorted(f, [frequency]), np.ones(1))
        for name, frequency in binaries.items()
        if f[0] <= frequency <= f[-1]
    ]
    duration = 1 / (f[1] - f[0])
    thinned = np.unique(
        np.searchsorted(f, np.geomspace(f[0], f[-1], MERGER_BINS)).clip(max=len(f) - 1)
    )
    for weight, suns in MERGERS.items():
        # A Newtonian inspiral, from where it is when the record starts up to the ringdown.
        chirp = CHIRP_MASS * suns * SOLAR_MASS
        lowest = (5 * chirp / (256 * duration)) ** (3 / 8) / (np.pi * chirp)
        inside = (f[thinned] >= lowest) & (f[thinned] <= RINGDOWN / (suns * SOLAR_MASS))
        power = f[thinned] ** (-7 / 3) * np.gradient(thinned)
        if inside.any():
            name = f"{weight} black-hole merger, {suns:,.0f} solar masses"
            sources.append(ReferenceSource(name, thinned[inside], power[inside]))
    return sources


def sky_averaged(f: np.ndarray, response: Response) -> np.ndarray:
    """(len(f), 3, 3): the mean h h^H of X, Y and Z for unit strain power, in mid-record."""
    arms = response.light_travel_times(np.array([response.t0 + response.duration / 2]))[0]
    nodes = np.linspace(0, f.max(), RESPONSE_NODES * int(1 + f.max() * arms.max()))[1:]
    # The response of a link rises as f^2, which is taken out while it is interpolated.
    links = isotropic_link_response(nodes, arms, arms.max()) / nodes[:, None, None] ** 2
    matrix = tdi.tdi_matrix(f, arms, response.tdi) * f[:, None, None]
    return matrix @ make_interp_spline(nodes, links)(f) @ matrix.conj().mT


def reference_costs(dataset: Dataset, estimate: np.ndarray) -> list[Cost]:
    """The cost of `estimate` (frequency, p, p) for each reference source. It needs a truth."""
    f, truth, response = dataset.data.f, dataset.true_spectrum, dataset.response
    assert truth is not None and response is not None
    first_null = min((x.frequency for x in dataset.nulls or () if x.channel == "X"), default=None)
    sources = reference_sources(f, first_null)
    if not sources:
        return []
    used = np.unique(np.concatenate([source.bins for source in sources]))
    unit = rotate_spectrum(sky_averaged(f[used], response), XYZ, dataset.data.channels)
    return [
        cost(name, unit[np.searchsorted(used, i)] * power[:, None, None], estimate[i], truth[i])
        for name, i, power in sources
    ]
