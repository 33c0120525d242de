"""Null factors: the sines whose zeros are the nulls.

A factor is sin(phase(f)), with zeros that each channel may shift by a small relative amount. Nulls at all multiples
of one frequency, which any echo makes, share one factor, a comb. Any other null has a factor of its own.
"""

from dataclasses import dataclass

import numpy as np

from lisa_noise.models.nulls import LOG_SCATTER, Dip, log_power
from lisa_noise.models.spline import basis as splines
from lisa_noise.periodogram import Periodogram

BLURRED = (
    0.015  # relative distance from a null within which the channels' differences hide its power law
)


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
    """The factors that leave the smoothest spectrum, each with the dip that shows where it starts.

    A comb also accounts for nulls on or past the band's edge, which show only one flank.
    """
    if not dips:
        return []
    separate = [
        (NullFactor(dip.centre, False, mixing), dip)
        for dip in dips
        for mixing in (False, True)[: dip.order // 2]
    ]
    guide = min(dips, key=lambda dip: (dip.order, dip.centre))
    combs = []
    for harmonic in range(
        1, int(guide.centre / max(guide.centre - data.f[0], guide.centre / 16)) + len(dips) + 1
    ):
        spacing = guide.centre / harmonic
        if all(_is_harmonic(dip, guide, spacing) for dip in dips):
            own = (NullFactor(spacing, True), guide)
            combs += [
                [own],
                *([own, (NullFactor(every * spacing, True, True), guide)] for every in (1, 2)),
            ]
    options = [separate, *combs]
    cost = _roughness(data, [[factor for factor, _ in option] for option in options])
    # In chi-squared. A comb has fewer parameters, so it stays unless it is clearly worse; a second factor must earn
    # its place.
    cost += [50.0] + [25.0 * (len(option) - 1) for option in combs]
    return options[int(np.argmin(cost))]


def _is_harmonic(dip: Dip, guide: Dip, spacing: float) -> bool:
    ratio = round(dip.centre / spacing) * spacing / guide.centre
    allowed = 3 * (dip.widths + ratio * guide.widths) if dip.order == 2 else BLURRED * dip.centre
    return bool(np.all(np.abs(dip.frequencies - ratio * guide.frequencies) < allowed))


def _roughness(data: Periodogram, options: list[list[NullFactor]]) -> np.ndarray:
    """Chi-squared of a smooth curve through the log periodogram once each option's factors are divided out."""
    block = max(len(data.f) // 512, 1)
    count = len(data.f) // block
    f, level = (
        x[: count * block].reshape(count, block).mean(axis=1)
        for x in (data.f, log_power(data).mean(axis=0))
    )
    keep, left = np.ones(count, bool), []
    for factors in options:
        left.append(level.copy())
        for factor in factors:
            phase, dphase_dlnf = factor.phase(f)
            left[-1] -= np.log(np.sin(phase) ** 2 + (BLURRED * dphase_dlnf / 3) ** 2)
            if factors is options[0]:
                keep &= np.abs(f / factor.centre - 1) > BLURRED
    basis = splines.b_splines(splines.coordinate(f[keep], f[0], f[-1]), *splines.even_knots(16)).T
    targets = np.array(left).T[keep]
    residual = targets - basis @ np.linalg.lstsq(basis, targets)[0]
    chi2 = np.sum(residual**2, axis=0) * block / LOG_SCATTER**2
    return chi2 / max(
        chi2.min() / keep.sum(), 1.0
    )  # lines and bumps add scatter that says nothing about nulls
