"""Terms for whatever the physical ones leave over, and the search that proposes them.

An excess has one free spectrum, and enters either the links or the channels, with any covariance.
It is linear in that covariance, and may be negative. What it has in common with the known noises
is then shared between them by the posterior, which widens the errors of their levels to match.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import permutations
from typing import Literal, NamedTuple, Self

import numpy as np
import scipy.linalg

from lisa_noise.bins import Bins, TimeSlice, rebin
from lisa_noise.constants import LINKS
from lisa_noise.instrument.links import EMITTER, RECEIVER
from lisa_noise.linalg import scan
from lisa_noise.linalg.algebra import RealImag, whitened
from lisa_noise.models.instrument.arms import Nodes
from lisa_noise.models.instrument.effects import Effect
from lisa_noise.models.instrument.terms import (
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
LOUDEST_CELL = 20.0  # whitened power is clipped here, so that the quietest place does not decide
NULL_REACH = 0.03  # relative: nearer to a null, the noise is under a hundredth of that beside it
LOW_FREQUENCIES = 1e-2  # the foreground and test-mass noise show most below this [Hz]
WINDOW_OVER_SIGMA = 2.8  # the flat window that best matches a Gaussian
WIDEST_BUMP = 1.0  # its standard deviation in ln f
BUMP_REACH = 5  # standard deviations, within which its shape is free
BROAD_KNOTS = 4  # in a decade
INDEPENDENT = 1e-6  # what is left of a pattern that the others span is rounding, far below this
LEVEL_OVER_GUESS = 100.0  # how much larger than its first guess the covariance may turn out


@cache
def _inputs() -> np.ndarray:
    """Return the combinations of the links' inputs that TDI does not cancel, (12, 9)."""
    lasers = np.vstack([-np.eye(3)[RECEIVER], np.eye(3)[EMITTER]])
    return scipy.linalg.qr(lasers)[0][:, 3:]


@cache
def _link_patterns(alike: bool) -> np.ndarray:
    """Return an orthonormal basis of the covariances of the `_inputs`, (pattern, 9, 9).

    With `alike`, only those covariances are kept that are the same at all three spacecraft.
    """
    rows, columns = np.tril_indices(9)
    pairs = np.eye(9)[rows, :, None] * np.eye(9)[columns, None, :]
    patterns = pairs + pairs.mT
    if not alike:
        return patterns / np.linalg.norm(patterns, axis=(1, 2), keepdims=True)
    turns = [_inputs().T @ _renumbering(order) @ _inputs() for order in permutations("123")]
    averaged = np.sum([turn @ patterns @ turn.T for turn in turns], axis=0).reshape(-1, 9 * 9)
    # Gram and Schmidt give the same basis on every machine, as stored fits need; an SVD would not.
    independent: list[np.ndarray] = []
    for pattern in averaged:
        new = pattern - sum((pattern @ one) * one for one in independent)
        if np.linalg.norm(new) > INDEPENDENT:
            independent.append(new / np.linalg.norm(new))
    return np.reshape(independent, (-1, 9, 9))


def _padded(rows: np.ndarray, count: int) -> np.ndarray:
    return np.concatenate([rows, np.zeros((count - len(rows), *rows.shape[1:]))])


def _renumbering(order: tuple[str, ...]) -> np.ndarray:
    """Return the permutation of the twelve inputs when the spacecraft take these numbers."""
    renamed = [link.translate(str.maketrans("123", "".join(order))) for link in LINKS]
    return np.kron(np.eye(2), np.eye(6)[[LINKS.index(link) for link in renamed]])


@dataclass(frozen=True, eq=False)
class Excess(Term):
    """An unknown noise: a template spectrum, times a free curve, with a free covariance."""

    enters: Literal["all links alike", "links", "channels"]
    template: Literal["testmass", "oms", "flat"]
    width: float  # of a bump around the pivot, in ln f; infinite for a broad spectrum
    channels: int  # how many there are
    only: int | None = None  # the one channel that it is in, if it is confined to one
    centre: np.ndarray | None = None  # of the covariance's prior, once a first fit has sized it

    @property
    def size(self) -> int:
        """The number of entries of its covariance."""
        return len(self.patterns)

    def responses(self, nodes: Nodes, transfer: np.ndarray) -> np.ndarray:
        """Return the template with each of a basis of covariances."""
        f = np.abs(nodes.f)
        template = np.exp(-(self._distance(f) ** 2) / 2)
        if self.template != "flat":
            template = template * TEXTBOOK_PSD[self.template](f)
        weights = nodes.weights * template
        if self.enters == "channels":
            return self.patterns[..., None] * weights.sum(axis=(0, 1))
        return correlated_responses(transfer, _inputs(), weights, self.patterns)

    def shapes(self, f: np.ndarray, band: tuple[float, float]) -> np.ndarray:
        """Return a tilt, a change of width, and B-splines."""
        broad = np.vstack([np.log(f), np.zeros(len(f)), log_splines(f, band, BROAD_KNOTS)])
        u = np.clip(self._distance(f), -BUMP_REACH, BUMP_REACH)
        centres = np.arange(1.0 - BUMP_REACH, BUMP_REACH)
        bump = np.vstack([u, u**2 / BUMP_REACH, b_splines(u, centres, np.ones(len(centres)))])
        return _padded(broad if np.isinf(self.width) else bump, max(len(broad), len(bump)))

    def effects(self, freedom: Freedom, band: tuple[float, float]) -> dict[str, Effect]:
        """Return the covariance, the curve, and the changes of its level in time."""
        functions = np.eye(len(self.shapes(np.array([self.pivot]), band)))
        trend, detail = np.hsplit(functions, [2])
        entries = np.eye(self.size)
        known_shape = self.template != "flat" and np.isinf(self.width)
        covariance = Effect("weights", entries, LEVEL_OVER_GUESS, first_sigma=1.0)
        size = {"covariance": covariance}
        if self.centre is not None:
            size = {"covariance": Effect("weights", entries, 1.0, mean=self.centre)}
        elif self.only is not None:
            # Where a bump's tail fills a null, its logarithm trades against its shape along a
            # straight line, which the optimiser follows in a few steps.
            held = Effect("weights", entries, SMALL, mean=1.0)
            size = {"covariance": held, "gain": Effect("gain", entries, np.log(LEVEL_OVER_GUESS))}
        return {
            **size,
            "trend": Effect("curve", trend, WIDE, first_sigma=SMALL if known_shape else 1.0),
            "detail": Effect("curve", detail, WIDE, first_sigma=SMALL),
            **changes_of_gain(freedom),
        }

    def rescaled(
        self, values: dict[str, np.ndarray], effects: dict[str, Effect]
    ) -> tuple[Self, dict[str, np.ndarray]]:
        """Set the prior of its covariance from the first fit's `values`, once.

        The data say nothing of the part that a known noise can hide. That part may be as large as
        the largest entry seen, and is centred where the whole is a positive covariance.
        """
        if self.centre is not None:
            return self, values
        fitted = values["covariance"] * np.exp(values.get("gain", 0.0))
        centre = np.zeros(len(self.patterns))
        factor = float(np.abs(fitted).max())
        if self.enters != "channels":
            variances, axes = np.linalg.eigh(np.tensordot(fitted, self.patterns, 1))
            centre = np.tensordot(self.patterns, axes * np.abs(variances) @ axes.T, 2)
            factor = max(factor, float(np.abs(variances).max()) / 2)
        sized = replace(self, scale=self.scale * factor, centre=centre / factor)
        return sized, values | {"covariance": fitted / factor}

    def resolving(self, f: np.ndarray) -> np.ndarray:
        """Return a density of points [1/Hz] at `f` [Hz]: one for each width, around a bump."""
        return 1 / (f * self.width * np.hypot(1, self._distance(f) / 2))

    @property
    def patterns(self) -> np.ndarray:
        """A basis of its covariances: those of the links' inputs, or the channels', packed."""
        if self.enters != "channels":
            return _link_patterns(alike=self.enters == "all links alike")
        p = self.channels
        entries = np.eye(p * p).reshape(p * p, p, p)
        return entries if self.only is None else entries[[self.only * (p + 1)]]

    def _distance(self, f: np.ndarray) -> np.ndarray:
        return np.log(f / self.pivot) / self.width


class Misfit(NamedTuple):
    """A band in which the data, whitened by the model, are not white."""

    low: float  # [Hz]
    high: float  # [Hz]
    width: float  # in ln f, of a bump that would explain it
    size: float  # the norm of their mean covariance less the identity


def worst_misfit(model: Model, fine: Sequence[TimeSlice]) -> Misfit | None:
    """Return the band in which `model` fails most clearly on the slices `fine`, if there is one."""
    edges = fine[0].edges[::FINE_BINS_PER_CELL]
    slices = [rebin(_white(model, one), edges) for one in fine]
    weight = np.sum([bins.weight for bins in slices], axis=0)
    total = np.sum([np.array(bins.power) * bins.weight for bins in slices], axis=0)
    power = RealImag(*total / np.where(weight > 0, weight, 1))
    power = power.scaled(1 / np.maximum(np.trace(power.re) / LOUDEST_CELL, 1))
    if not np.isfinite(power.re).all():  # `model` is indefinite somewhere
        return None
    nulls = model.spectral.cores(model.start, fine[len(fine) // 2].stretch).frequency
    clear = np.all(np.abs(slices[0].f / nulls[:, None] - 1) > NULL_REACH, axis=0)
    # Any noise that is not TDI's is loudest at the nulls, so its shape is first sought elsewhere.
    misfit = _worst_window(power, weight * clear, edges)
    if misfit is not None:
        return misfit
    at_null = _worst_window(power, weight, edges)
    return at_null and at_null._replace(width=max(at_null.width, NULL_REACH))


def _worst_window(power: RealImag, weight: np.ndarray, edges: np.ndarray) -> Misfit | None:
    found = scan.scan(power, weight, scan.windows(len(weight)))
    significant = found.p_values < FALSE_ALARM
    if not significant.any():
        return None
    # A loud bump has the same deviance in every window around it, but this score finds its width.
    identity = np.eye(len(power.re))[..., None]
    size = np.sqrt(np.sum((found.power.re - identity) ** 2 + found.power.im**2, axis=(0, 1)))
    best = np.argmax(significant * found.count * size**2)
    low, high = edges[found.spans[best]]
    return Misfit(low, high, float(np.log(high / low)) / WINDOW_OVER_SIGMA, size[best])


def _white(model: Model, fine: TimeSlice) -> Bins:
    bins = model.spectral.cores(model.start, fine.stretch).reweighted(fine.bins)
    spectrum = model.spectral.evaluate(model.start, bins.f, fine.stretch)
    with np.errstate(invalid="ignore"):
        return Bins(bins.f, bins.weight, whitened(spectrum, bins.power))


def proposals(misfit: Misfit, channels: int, only_alike: bool) -> Iterator[Excess]:
    """Yield the kinds of excess that might explain `misfit`, each with a scale of one.

    With `only_alike`, yield those that a bend of a noise curve can hide.
    """
    pivot = float(np.sqrt(misfit.low * misfit.high))
    excess = partial(Excess, "excess", 1.0, pivot, channels=channels)
    templates = ("oms", "testmass") if misfit.low < LOW_FREQUENCIES else ("oms",)
    yield from (excess("all links alike", template, np.inf) for template in templates)
    if only_alike:
        return
    yield from (excess("links", template, np.inf) for template in (*templates, "flat"))
    yield excess("channels", "flat", np.inf)
    width = misfit.width if misfit.width < WIDEST_BUMP else np.inf
    yield from (excess("channels", "flat", width, only=channel) for channel in range(channels))
    if np.isfinite(width):
        yield from (excess("links", "oms", width), excess("channels", "flat", width))
