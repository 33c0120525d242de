"""Terms for whatever the physical ones leave over.

An excess has one free spectrum, and enters either the links or the channels, with any covariance.
It is linear in that covariance, and may be negative. What it has in common with the known noises
is then shared between them by the posterior, which widens the errors of their levels to match.
"""

from dataclasses import dataclass, replace
from functools import cache
from itertools import permutations
from typing import Literal, Self

import numpy as np
import scipy.linalg

from lisa_noise.constants import LINKS
from lisa_noise.instrument.links import EMITTER, RECEIVER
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
from lisa_noise.models.spline.basis import b_splines

BUMP_REACH = 5  # standard deviations, within which its shape is free
BUMP_SIGMA = 2.0  # moves a bump by two widths, or changes its width by a third or more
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
    # Whether it has exactly its template's shape. A free curve would fit some of the data's
    # scatter, and seem to tell it from a known noise of the same shape.
    rigid: bool = False

    @property
    def size(self) -> int:
        """The number of entries of its covariance."""
        return len(self.patterns)

    def responses(self, nodes: Nodes, transfer: np.ndarray) -> np.ndarray:
        """Return the template with each of a basis of covariances."""
        if self.enters == "channels":
            return self.patterns[..., None] * self.profile(nodes).sum(axis=(0, 1))
        return correlated_responses(transfer, _inputs(), self.profile(nodes), self.patterns)

    def profile(self, nodes: Nodes) -> np.ndarray:
        """Return its template times the weights of the `nodes`, (time, offset, frequency)."""
        f = np.abs(nodes.f)
        template = np.exp(self.log_envelope(f))
        if self.template != "flat":
            template = template * TEXTBOOK_PSD[self.template](f)
        return nodes.weights * template

    def shapes(self, f: np.ndarray, band: tuple[float, float]) -> np.ndarray:
        """Return a tilt, a change of width, and B-splines."""
        if self.rigid:
            return super().shapes(f, band)
        broad = np.vstack([np.log(f), np.zeros(len(f)), log_splines(f, band, BROAD_KNOTS)])
        u = np.clip(self._distance(f), -BUMP_REACH, BUMP_REACH)
        centres = np.arange(1.0 - BUMP_REACH, BUMP_REACH)
        bump = np.vstack([u, u**2 / BUMP_REACH, b_splines(u, centres, np.ones(len(centres)))])
        return _padded(broad if np.isinf(self.width) else bump, max(len(broad), len(bump)))

    def effects(self, freedom: Freedom, band: tuple[float, float]) -> dict[str, Effect]:
        """Return the covariance, the curve, and the changes of its level in time."""
        curve = {} if self.rigid else self._curve_effects(band)
        return self._size_effects() | curve | changes_of_gain(freedom)

    def _size_effects(self) -> dict[str, Effect]:
        entries = np.eye(self.size)
        if self.centre is not None:
            return {"covariance": Effect("weights", entries, 1.0, mean=self.centre)}
        if self.only is None:
            return {"covariance": Effect("weights", entries, LEVEL_OVER_GUESS, first_sigma=1.0)}
        # Where a bump's tail fills a null, its logarithm trades against its shape along a straight
        # line, which the optimiser follows in a few steps.
        return {
            "covariance": Effect("weights", entries, SMALL, mean=1.0),
            "gain": Effect("gain", entries, np.log(LEVEL_OVER_GUESS)),
        }

    def _curve_effects(self, band: tuple[float, float]) -> dict[str, Effect]:
        functions = np.eye(len(self.shapes(np.array([self.pivot]), band)))
        trend, detail = np.hsplit(functions, [2])
        tilt = Effect("curve", trend, WIDE, first_sigma=1.0 if self.template == "flat" else SMALL)
        if np.isfinite(self.width):  # its place and width came from the same data, and may be off
            tilt = Effect("curve", trend, BUMP_SIGMA)
        return {"trend": tilt, "detail": Effect("curve", detail, WIDE, first_sigma=SMALL)}

    def rescaled(
        self, values: dict[str, np.ndarray], effects: dict[str, Effect]
    ) -> tuple[Self, dict[str, np.ndarray]]:
        """Set the prior of its covariance from the first fit's `values`, once.

        The data say nothing of the part that a known noise can hide. That part may be as large as
        the largest variance seen, and is centred where the whole is a positive covariance.
        """
        if self.centre is not None:
            return self, values
        fitted = values["covariance"] * np.exp(values.get("gain", 0.0))
        centre = np.zeros(len(self.patterns))
        factor = float(np.abs(fitted).max())
        if self.enters != "channels":
            variances, axes = np.linalg.eigh(np.tensordot(fitted, self.patterns, 1))
            centre = np.tensordot(self.patterns, axes * np.abs(variances) @ axes.T, 2)
            factor = max(factor, float(np.abs(variances).max()))
        sized = replace(self, scale=self.scale * factor, centre=centre / factor)
        return sized, values | {"covariance": fitted / factor}

    def log_envelope(self, f: np.ndarray) -> np.ndarray:
        """Return the logarithm of its Gaussian at `f` [Hz], which is zero for a broad spectrum."""
        return -(self._distance(f) ** 2) / 2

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
