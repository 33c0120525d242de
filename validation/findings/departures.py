"""Where the spectrum departs from test-mass and OMS noise of the textbook's shapes.

The instrument model gives the levels of those two. It has terms for whatever else is there, so the
levels do not absorb it. The data are whitened by the two alone, and scanned in windows of every
width.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

import lisa_noise
from lisa_noise.conditioning import Conditioned
from lisa_noise.constants import XYZ
from lisa_noise.linalg import scan
from lisa_noise.linalg.algebra import RealImag
from lisa_noise.linalg.matrices import cholesky, psds
from lisa_noise.models.instrument.model import InstrumentModel
from lisa_noise.models.instrument.terms import NOISES
from lisa_noise.records import Line
from validation.checks.significance import chi_squared_sigmas
from validation.checks.whitened import Whitened, whiten
from validation.findings.records import FALSE_ALARMS, Departure, exponential_sigmas, p_value

CELL_WIDTH = 0.01  # of its frequency: the narrowest window
CELL_BINS = 16  # and its least number of Fourier bins
NARROWING = 0.88  # of a window's significance, that a narrower one inside it must keep
SMALLEST = 0.02  # a departure that is too small to list: other people's filters ripple that much
CHANNEL_SIGMAS = 3.5  # for naming a channel in a departure that is already established
MAIN_SHARE = 0.25  # for naming a channel by its part in the combination that departs
BEND_SIGMAS = 5.0  # a curve that leaves the textbook's by less is kept as it was fitted
CURVE_POINTS = 64
# The taper's kernel falls as 270 / bins^6. A line is left out as far as a tenth of the noise.
LINE_SKIRT = 2700.0


class _Cells(NamedTuple):
    """Weighted sums over narrow stretches of frequency, along the last axis."""

    low: np.ndarray  # the first frequency of each [Hz]
    high: np.ndarray  # and the last
    bins: np.ndarray  # independent Fourier bins
    joint: np.ndarray  # (3, 3, cell): z z^H, of the jointly whitened data
    single: np.ndarray  # (3, cell): each channel's power over its PSD
    colour: np.ndarray  # (3, 3, cell): from z to the channels, each over its ASD


class _Found(NamedTuple):
    departure: Departure
    first: int  # cell
    last: int  # the cell after its last


def departures(data: Conditioned, fit: lisa_noise.Fit, lines: Sequence[Line]) -> list[Departure]:
    """List the `lines`, and the bands in which X, Y and Z depart from the known part of `fit`."""
    f, df = data.periodogram.f, data.periodogram.df
    known = _known_noise(fit, f)
    white = whiten(data, known, fit.nulls)
    weight = white[None].kept / white[None].inflation
    for line in lines:
        reach = max(CELL_BINS, (LINE_SKIRT * max(line.significance, 0)) ** (1 / 6)) * df
        weight[np.abs(f - line.frequency) < reach] = 0.0
    found = _search(_cells(white, known, weight))
    return [_line(line, white) for line in lines] + [one.departure for one in found]


def _known_noise(fit: lisa_noise.Fit, f: np.ndarray) -> np.ndarray:
    """Test-mass and OMS noise at the fitted levels, (frequency, 3, 3), with no clear bend left."""
    assert fit.model is not None and isinstance(fit.model.spectral, InstrumentModel)
    spectral = fit.model.spectral
    curves = spectral.curves(fit.theta, np.geomspace(f[0], f[-1], CURVE_POINTS))
    bent = [
        noise
        for noise in NOISES
        if np.any(np.abs(curves[noise].mean(axis=0) - 1) > BEND_SIGMAS * curves[noise].std(axis=0))
    ]
    values = spectral.values(spectral.straightened(fit.model.start, bent))
    known = replace(spectral, terms=spectral.terms[: len(NOISES)])
    return known.evaluate(known.theta(values), f, fit.stretch).joined()


def _cells(white: dict[str | None, Whitened], known: np.ndarray, weight: np.ndarray) -> _Cells:
    f, df = white[None].f, white[None].df
    starts = [0]
    while starts[-1] < len(f):
        starts.append(starts[-1] + max(CELL_BINS, round(CELL_WIDTH * f[starts[-1]] / df)))
    first = np.array(starts[: max(len(starts) - 2, 1)])

    def summed(values: np.ndarray | float) -> np.ndarray:
        return np.add.reduceat(values * weight, first, axis=-1)

    z = white[None].z.T
    single = np.array([white[channel].power for channel in XYZ])
    colour = (cholesky(known) / np.sqrt(psds(known))[..., None]).transpose(1, 2, 0)
    high = f[np.append(first[1:], len(f)) - 1]
    return _Cells(f[first], high, *map(summed, (1.0, z[:, None] * z.conj(), single, colour)))


def _search(cells: _Cells) -> list[_Found]:
    """Take windows from the most significant down, and join those of one sign that touch."""
    mean = cells.joint / np.maximum(cells.bins, np.finfo(float).tiny)
    scanned = scan.scan(RealImag(mean.real, mean.imag), cells.bins, scan.windows(len(cells.bins)))
    low, high = scanned.spans.T
    sigma = chi_squared_sigmas(scanned.deviance, len(XYZ) ** 2)
    eigenvalues, vectors = np.linalg.eigh(scanned.power.joined())
    worst = np.argmax(eigenvalues - np.log(np.maximum(eigenvalues, np.finfo(float).tiny)), axis=1)
    extreme = eigenvalues[np.arange(len(worst)), worst]
    chance = np.minimum(scanned.p_values * len(sigma), 1)
    left = (chance <= FALSE_ALARMS) & (np.abs(extreme - 1) >= SMALLEST)
    found: list[_Found] = []
    while left.any():
        best = np.argmax(np.where(left, sigma, 0))
        # A loud departure is as significant in any window around it: take the narrowest of those.
        inside = left & (low >= low[best]) & (high <= high[best])
        candidates = np.flatnonzero(inside & (sigma >= NARROWING * sigma[best]))
        k = max(candidates, key=lambda j: (low[j] - high[j], sigma[j]))
        left &= (high <= low[k]) | (low >= high[k])
        names, ratio = _channels(cells, slice(low[k], high[k]), extreme[k], vectors[k, :, worst[k]])
        band = float(cells.low[low[k]]), float(cells.high[high[k] - 1])
        departure = Departure(
            kind="excess" if extreme[k] > 1 else "deficit",
            frequency=float(np.sqrt(band[0] * band[1])),
            band=band,
            channels=names,
            size=ratio,
            joint_size=float(extreme[k]),
            sigma=float(sigma[best]),
            p_value=float(chance[best]),
        )
        found = _joined(found, _Found(departure, low[k], high[k]))
    return found


def _channels(
    cells: _Cells, window: slice, extreme: float, direction: np.ndarray
) -> tuple[tuple[str, ...], float]:
    """The channels of a departure in the whitened `direction`, and their worst ratio of PSDs."""
    count = cells.bins[window].sum()
    ratios = cells.single[:, window].sum(axis=1) / count
    shown = np.sign(extreme - 1) * (ratios - 1) > max(CHANNEL_SIGMAS / np.sqrt(count), SMALLEST)
    if not shown.any():  # only the channels' correlations show it; they still tell where it enters
        share = np.abs(cells.colour[..., window].sum(axis=-1) @ direction) ** 2
        shown = share >= MAIN_SHARE * share.max()
    return tuple(compress(XYZ, shown)), float(max(ratios[shown], key=lambda ratio: abs(ratio - 1)))


def _joined(found: list[_Found], new: _Found) -> list[_Found]:
    """Add `new`, as one with those of its kind that it nearly touches."""
    reach = 1 + (new.last - new.first) // 2
    near = [
        one
        for one in (*found, new)
        if one.departure.kind == new.departure.kind
        and new.first - reach <= one.last
        and one.first <= new.last + reach
    ]
    strongest = max((one.departure for one in near), key=lambda departure: departure.sigma)
    ends = [end for one in near for end in one.departure.band]
    whole = _Found(
        replace(strongest, band=(min(ends), max(ends))),
        min(one.first for one in near),
        max(one.last for one in near),
    )
    return [*(one for one in found if one not in near), whole]


def _line(line: Line, white: dict[str | None, Whitened]) -> Departure:
    """Its size is the height that it would have if all its power fell into one Fourier bin."""
    joint, frequency = white[None], float(line.frequency)
    nearby = np.abs(joint.f - frequency) <= 2 * joint.df
    ratios = np.array([np.sum(white[channel].power[nearby] - 1) for channel in XYZ])
    shown = ratios >= min(CHANNEL_SIGMAS**2, ratios.max())
    sigma = exponential_sigmas(line.significance)
    return Departure(
        kind="line",
        frequency=frequency,
        band=(frequency, frequency),
        channels=tuple(compress(XYZ, shown)),
        size=float(1 + ratios.max()),
        joint_size=float(1 + joint.p * np.sum(joint.power[nearby] - 1)),
        sigma=sigma,
        p_value=p_value(sigma, len(joint.f)),
    )
