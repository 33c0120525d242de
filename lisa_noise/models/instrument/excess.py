"""Terms for whatever the physical ones leave over, and the search that proposes them.

An excess has one free spectrum, and enters either the links or the channels, with any covariance.
It is linear in that covariance, and may be negative. What it has in common with the known noises
is then shared between them by the posterior, which widens the errors of their levels to match.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal, NamedTuple, Self

import numpy as np
import scipy.linalg

from lisa_noise.bins import Bins, TimeSlice, rebin
from lisa_noise.instrument.links import EMITTER, RECEIVER
from lisa_noise.linalg import scan
from lisa_noise.linalg.algebra import RealImag, whitened
from lisa_noise.models.instrument.arms import Nodes
from lisa_noise.models.instrument.effects import Effect
from lisa_noise.models.instrument.terms import (
    NOISES,
    SMALL,
    TEXTBOOK_PSD,
    WIDE,
    Freedom,
    Term,
    changes_of_gain,
    correlated_responses,
    log_splines,
)
from lisa_noise.models.interface import Model
from lisa_noise.models.spline.basis import b_splines

FALSE_ALARM = 1e-7  # per window. Clean data then cost a search in about one fit in a thousand.
FINE_BINS_PER_CELL = 4  # the search's cells are this much wider than the fine bins
WINDOW_OVER_SIGMA = 2.8  # the flat window that best matches a Gaussian
WIDEST_BUMP = 1.0  # its standard deviation in ln f
BUMP_REACH = 5  # standard deviations, within which its shape is free
BROAD_KNOTS = 4  # in a decade
LEVEL_OVER_GUESS = 100.0  # how much larger than its first guess the covariance may turn out


@cache
def _link_patterns() -> tuple[np.ndarray, np.ndarray]:
    """Return the inputs that TDI does not cancel as lasers, (12, 9), and a basis of covariances."""
    lasers = np.vstack([-np.eye(3)[RECEIVER], np.eye(3)[EMITTER]])
    orthonormal, _ = scipy.linalg.qr(lasers)
    inputs = orthonormal[:, 3:]
    rows, columns = np.tril_indices(9)
    pairs = np.eye(9)[rows, :, None] * np.eye(9)[columns, None, :]
    symmetric = pairs + pairs.mT
    return inputs, symmetric / np.linalg.norm(symmetric, axis=(1, 2), keepdims=True)


@dataclass(frozen=True, eq=False)
class Excess(Term):
    """An unknown noise: a template spectrum, times a free curve, with a free covariance."""

    enters: Literal["links", "channels"]
    template: Literal["testmass", "oms", "flat"]
    width: float  # of a bump around the pivot, in ln f; infinite for a broad spectrum
    channels: int  # how many there are
    sized: bool = False  # whether the scale is that of a fitted covariance, and no longer a guess

    @property
    def size(self) -> int:
        """The number of free entries in its covariance."""
        return len(_link_patterns()[1]) if self.enters == "links" else self.channels**2

    def responses(self, nodes: Nodes, transfer: np.ndarray) -> np.ndarray:
        """Return the template with each of a basis of covariances."""
        f = np.abs(nodes.f)
        template = np.exp(-(self._distance(f) ** 2) / 2)
        if self.template != "flat":
            template = template * TEXTBOOK_PSD[self.template](f)
        weights = nodes.weights * template
        if self.enters == "channels":
            patterns = np.eye(self.size).reshape(self.size, self.channels, self.channels, 1)
            return patterns * weights.sum(axis=(0, 1))
        inputs, patterns = _link_patterns()
        return correlated_responses(transfer @ inputs, weights, patterns)

    def shapes(self, f: np.ndarray, band: tuple[float, float]) -> np.ndarray:
        """Return a tilt, a change of width, and B-splines."""
        if np.isinf(self.width):
            return np.vstack([np.log(f), np.zeros(len(f)), log_splines(f, band, BROAD_KNOTS)])
        u = np.clip(self._distance(f), -BUMP_REACH, BUMP_REACH)
        centres = np.arange(1.0 - BUMP_REACH, BUMP_REACH)
        return np.vstack([u, u**2 / BUMP_REACH, b_splines(u, centres, np.ones(len(centres)))])

    def effects(self, freedom: Freedom, band: tuple[float, float]) -> dict[str, Effect]:
        """Return the covariance, the curve, and the changes of its level in time."""
        functions = np.eye(len(self.shapes(np.array([self.pivot]), band)))
        trend, detail = np.hsplit(functions, [2])
        # Once sized, every entry may be as large as the largest: the evidence would take the
        # entries that the known noises hide to be as small as the many that are zero.
        covariance = Effect("weights", np.eye(self.size), 1.0)
        if not self.sized:
            covariance = replace(covariance, sigma=LEVEL_OVER_GUESS, first_sigma=1.0)
        return {
            "covariance": covariance,
            "trend": Effect("curve", trend, 1.0),
            "detail": Effect("curve", detail, WIDE, first_sigma=10 * SMALL),
            **changes_of_gain(freedom),
        }

    def rescaled(self, values: dict[str, np.ndarray]) -> tuple[Self, dict[str, np.ndarray]]:
        """Move the size of its covariance from the `values` into its scale, once."""
        if self.sized:
            return self, values
        factor = float(np.abs(values["covariance"]).max())
        sized = replace(self, scale=self.scale * factor, sized=True)
        return sized, values | {"covariance": values["covariance"] / factor}

    def resolving(self, f: np.ndarray) -> np.ndarray:
        """Return a density of points [1/Hz] at `f` [Hz]: one for each width, around a bump."""
        return 1 / (f * self.width * np.hypot(1, self._distance(f) / 2))

    def _distance(self, f: np.ndarray) -> np.ndarray:
        return np.log(f / self.pivot) / self.width


class Misfit(NamedTuple):
    """A band in which the data, whitened by the model, are not white."""

    low: float  # [Hz]
    high: float  # [Hz]
    size: float  # the norm of their mean covariance less the identity


def worst_misfit(model: Model, fine: Sequence[TimeSlice]) -> Misfit | None:
    """Return the band in which `model` fails most clearly on the slices `fine`, if there is one."""
    edges = fine[0].edges[::FINE_BINS_PER_CELL]
    slices = [rebin(_white(model, one), edges) for one in fine]
    weight = np.sum([bins.weight for bins in slices], axis=0)
    total = np.sum([np.array(bins.power) * bins.weight for bins in slices], axis=0)
    power = RealImag(*total / np.where(weight > 0, weight, 1))
    found = scan.scan(power, weight, scan.windows(len(weight)))
    significant = found.p_values < FALSE_ALARM
    if not significant.any():
        return None
    # A loud bump has the same deviance in every window around it, but this score finds its width.
    identity = np.eye(len(power.re))[..., None]
    size = np.sqrt(np.sum((found.power.re - identity) ** 2 + found.power.im**2, axis=(0, 1)))
    best = np.argmax(significant * found.count * size**2)
    low, high = edges[found.spans[best]]
    return Misfit(low, high, size[best])


def _white(model: Model, fine: TimeSlice) -> Bins:
    bins = model.spectral.cores(model.start, fine.stretch).reweighted(fine.bins)
    spectrum = model.spectral.evaluate(model.start, bins.f, fine.stretch)
    return Bins(bins.f, bins.weight, whitened(spectrum, bins.power))


def proposals(misfit: Misfit, channels: int) -> Iterator[Excess]:
    """Yield the kinds of excess that might explain `misfit`, each with a scale of one."""
    pivot = float(np.sqrt(misfit.low * misfit.high))
    width = float(np.log(misfit.high / misfit.low) / WINDOW_OVER_SIGMA)
    for template in NOISES:
        yield Excess("excess", 1.0, pivot, "links", template, np.inf, channels)
    yield Excess("excess", 1.0, pivot, "channels", "flat", np.inf, channels)
    if width < WIDEST_BUMP:
        yield Excess("excess", 1.0, pivot, "links", "oms", width, channels)
        yield Excess("excess", 1.0, pivot, "channels", "flat", width, channels)
