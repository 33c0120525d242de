"""Stretching single coordinates, so that a lopsided posterior becomes nearly Gaussian in them.

The data may give a parameter only an upper bound, as they do the logarithm of a null's width. Its
posterior is then as broad as the prior on one side, and ends at a wall on the other. Steps must be
short enough for that wall, however Gaussian the other parameters are.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.special

from lisa_noise.linalg.algebra import Array

CORNERS = np.arange(-2.5, 3)  # [sigma]: where a warp's slope changes
ROUNDING = 0.3  # [sigma]: of those corners
# [sigma of the Gaussian at the mode], on either side of it: where the posterior is evaluated
PROFILE = np.array([0.5, 1.0, 1.6, 2.4, 3.5, 6.0, 12.0])
DEEPEST = 200.0  # [nats]: stands for any lower density, and for none at all
QUADRATURE = 2001  # points across that range


type LogDensity = Callable[[np.ndarray], np.ndarray]  # of one variable, at several values


class Warps(NamedTuple):
    """Rising functions x(u) of one variable each: straight pieces, with rounded corners."""

    shift: Array  # (warp,)
    slopes: Array  # (warp, corner + 1), all positive

    @classmethod
    def none(cls, count: int) -> "Warps":
        """`count` times x = u."""
        return cls(np.zeros(count), np.ones((count, len(CORNERS) + 1)))

    def at(self, u: Array) -> tuple[Array, Array]:
        """x and dx/du, at `u` (..., warp)."""
        xp = u.__array_namespace__()
        beyond = (u[..., None] - CORNERS) / ROUNDING
        ramps, changes = xp.logaddexp(0.0, beyond), self.slopes[:, 1:] - self.slopes[:, :-1]
        x = self.shift + self.slopes[:, 0] * u + ROUNDING * (changes * ramps).sum(axis=-1)
        return x, self.slopes[:, 0] + (changes * xp.exp(beyond - ramps)).sum(axis=-1)

    def inverse(self, x: np.ndarray) -> np.ndarray:
        """Roughly the u, (point, warp), at which the warps have the values `x`."""
        u = np.linspace(-PROFILE[-1], PROFILE[-1], QUADRATURE)
        table = self.at(np.repeat(u[:, None], len(self.shift), axis=1))[0]
        return np.transpose([np.interp(*pair, u) for pair in zip(x.T, table.T, strict=True)])


def gaussianising(log_densities: list[LogDensity], count: int) -> Warps:
    """`count` warps. The first ones turn a unit Gaussian u into x with the `log_densities`."""
    warps = Warps.none(count)
    ends = np.concatenate([[CORNERS[0] - 1], CORNERS, [CORNERS[-1] + 1], [0.0]])
    medians = np.zeros(count)
    for k, log_density in enumerate(log_densities):
        *quantiles, medians[k] = _quantiles(log_density, scipy.special.ndtr(ends))
        warps.slopes[k] = np.diff(quantiles) / np.diff(ends[:-1])
    return warps._replace(shift=medians - warps.at(np.zeros(count))[0])


def _quantiles(log_density: LogDensity, chances: np.ndarray) -> np.ndarray:
    """Those of a density with its peak near zero. The root of its depth is interpolated."""
    coarse = np.concatenate([-PROFILE[::-1], [0.0], PROFILE])
    heights = log_density(coarse)
    depths = np.fmin(np.nanmax(heights) - heights, DEEPEST)
    x = np.linspace(coarse[0], coarse[-1], QUADRATURE)
    cumulative = np.cumsum(np.exp(-(np.interp(x, coarse, np.sqrt(depths)) ** 2)))
    return np.interp(chances * cumulative[-1], cumulative, x)
