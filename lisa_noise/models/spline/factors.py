"""Null factors: the sines whose zeros are the nulls, and which of them some data need.

Nulls at all multiples of one frequency, which any echo makes, share one factor, a comb. Any other
null has a factor of its own. A null of fourth order is a zero of two factors.
"""

from dataclasses import dataclass

import numpy as np

from lisa_noise.models.nulls import LOG_SCATTER, Dip, log_power
from lisa_noise.models.spline import basis
from lisa_noise.periodogram import Periodogram

# Channels may have their nulls this far apart, relative to the frequency. Nearer to a null than
# that, their mean does not follow its power law.
SPREAD = 0.015
BLUR = SPREAD / 3  # the rms of such differences
MAX_HARMONIC = 16  # the lowest null in a band is at most this multiple of a comb's spacing
HARMONIC_WIDTHS = 3.0  # by how many of their widths two nulls of a comb may be out of step
# Hypotheses are compared on the log periodogram in so many blocks, less a spline of so many knots.
BLOCKS, KNOTS = 512, 16
# Handicaps in chi-squared, of about twice the number of parameters that each adds.
SEPARATE_COST, SECOND_COMB_COST = 50.0, 25.0
# Noise that the nulls do not remove is as loud as the bottom of the deepest one. It is subtracted
# from the blocks that lie this far above it in ln S, which is three times their scatter or more.
ABOVE_FLOOR = 1.0
MIN_SHARE_ABOVE = 0.75  # of the blocks; with fewer, the dips are too shallow to show a floor
# A zero outside the band still shapes it, if it lies within this fraction of a comb's spacing.
# Stored fits depend on this number.
MARGIN = 0.25


@dataclass(frozen=True)
class NullFactor:
    """A sine, sin(phase(f)), whose zeros are nulls of the spectrum."""

    centre: float  # the zero, or a comb's first [Hz]
    comb: bool  # it vanishes at every multiple of `centre`
    coupled: bool = False  # the channels mix: each of several paths drops out at its own frequency

    def phase(self, f: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the phase [rad] at `f` [Hz], and its derivative by ln f."""
        if self.comb:
            return np.pi * f / self.centre, np.pi * f / self.centre
        x = 2 * (f / self.centre - 1)
        return np.arctan(x), 2 * f / self.centre / (1 + x**2)

    def zeros_near(self, fmin: float, fmax: float) -> np.ndarray:
        """Return the zeros [Hz] in or near the band, or else the first one above it."""
        if not self.comb:
            return np.array([self.centre])
        first = max(np.ceil(fmin / self.centre - MARGIN), 1)
        last = max(np.floor(fmax / self.centre + MARGIN), first)
        return self.centre * np.arange(first, last + 1)


def choose_factors(data: Periodogram, dips: list[Dip]) -> list[tuple[NullFactor, Dip]]:
    """Return the factors that leave the smoothest spectrum, each with the dip to start it from.

    A comb also accounts for nulls on or past the band's edge, which show only one flank.
    """
    if not dips:
        return []
    separate = [(NullFactor(dip.centre, comb=False), dip) for dip in dips]
    separate += [(NullFactor(dip.centre, False, True), dip) for dip in dips if dip.order == 4]
    hypotheses, costs = [separate], [SEPARATE_COST]

    guide = min(dips, key=lambda dip: (dip.order, dip.centre))
    # A comb that is much finer than the guide's distance from the band's edge would show more dips.
    highest = int(guide.centre / max(guide.centre - data.f[0], guide.centre / MAX_HARMONIC))
    for harmonic in range(1, highest + len(dips) + 1):
        spacing = guide.centre / harmonic
        if not all(_is_harmonic(dip, guide, spacing) for dip in dips):
            continue
        comb = (NullFactor(spacing, comb=True), guide)
        hypotheses.append([comb])
        costs.append(0.0)
        for every in (1, 2):  # every null is of fourth order, or every second one
            hypotheses.append([comb, (NullFactor(every * spacing, True, coupled=True), guide)])
            costs.append(SECOND_COMB_COST)
    roughness = _roughness(data, dips, [[factor for factor, _ in one] for one in hypotheses])
    return hypotheses[int(np.argmin(roughness + costs))]


def _is_harmonic(dip: Dip, guide: Dip, spacing: float) -> bool:
    """Whether every channel has `dip` where the comb through `guide` puts one of its zeros."""
    ratio = round(dip.centre / spacing) * spacing / guide.centre
    allowed = HARMONIC_WIDTHS * (dip.widths + ratio * guide.widths)
    if dip.order == 4:  # its two zeros need not coincide
        allowed = SPREAD * dip.centre
    return bool(np.all(np.abs(dip.frequencies - ratio * guide.frequencies) < allowed))


def _roughness(
    data: Periodogram, dips: list[Dip], hypotheses: list[list[NullFactor]]
) -> np.ndarray:
    """Return chi-squared of a spline through the log periodogram over each hypothesis's factors."""
    block = max(len(data.f) // BLOCKS, 1)
    count = len(data.f) // block
    f = data.f[: count * block].reshape(count, block).mean(axis=1)
    levels = log_power(data).mean(axis=0)[: count * block].reshape(count, block)
    level = levels.mean(axis=1)
    # Blocks with lines in them scatter more than noise does, and count for less.
    variance = np.maximum(levels.var(axis=1), LOG_SCATTER**2) / block

    centres = np.array([dip.centre for dip in dips])
    in_core = np.abs(f / centres[:, None] - 1) <= SPREAD
    floor = min((level[core].mean() for core in in_core if core.any()), default=-np.inf)
    keep = ~in_core.any(axis=0)
    above = level > floor + ABOVE_FLOOR
    if above.mean() > MIN_SHARE_ABOVE:
        keep &= above
        level[above] += np.log1p(-np.exp(floor - level[above]))

    smooth = np.array([level - _log_envelope(factors, f) for factors in hypotheses])
    splines = basis.b_splines(basis.coordinate(f, f[0], f[-1]), *basis.even_knots(KNOTS))
    design, targets = ((x / np.sqrt(variance)).T[keep] for x in (splines, smooth))
    chi2 = np.sum((targets - design @ np.linalg.lstsq(design, targets)[0]) ** 2, axis=0)
    # Bumps add scatter that says nothing about the nulls.
    return chi2 / max(chi2.min() / keep.sum(), 1.0)


def _log_envelope(factors: list[NullFactor], f: np.ndarray) -> np.ndarray:
    """Return ln of the product of the squared `factors` at `f` [Hz], with their cores blurred."""
    total = np.zeros(len(f))
    for factor in factors:
        phase, dphase_dlnf = factor.phase(f)
        total += np.log(np.sin(phase) ** 2 + (BLUR * dphase_dlnf) ** 2)
    return total
