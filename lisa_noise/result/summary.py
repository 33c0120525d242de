"""The posterior of the spectrum's smooth part: from a model and its draws, or from a table.

Both give the mean and draws for a stretch that is no longer than a time slice, or for an instant.
`folding.py` makes any other stretch from those.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lisa_noise.inference.samplers.chains import thinned
from lisa_noise.linalg.algebra import RealImag, inverse_factor, lower_factor
from lisa_noise.models.interface import CHUNK, NullDraws, SpectralModel
from lisa_noise.stretch import Stretch

MEAN_DRAWS = 200  # they give the mean's small correction to a tenth of itself
TABLE_DRAWS = 100  # shared among a table's time slices
MIN_TABLE_DRAWS = 20  # in each of them
TABLE_REFINEMENT = 8  # frequencies of a tabulated mean for each of a tabulated draw


def resolving_grid(edges: np.ndarray, fmin: float, fmax: float, size: int = CHUNK) -> np.ndarray:
    """Return `size` frequencies from `fmin` to `fmax`, dense where `edges` are [Hz]."""
    edges = np.unique(np.clip(np.concatenate([[fmin], edges, [fmax]]), fmin, fmax))
    return np.interp(np.linspace(0, len(edges) - 1, size), np.arange(len(edges)), edges)


def _interpolated(values: RealImag, grid: np.ndarray, f: np.ndarray) -> RealImag:
    cell = np.clip(np.searchsorted(grid, f) - 1, 0, len(grid) - 2)
    share = (f - grid[cell]) / np.diff(grid)[cell]
    return RealImag(
        *(part.take(cell, -1) + np.diff(part).take(cell, -1) * share for part in values)
    )


@dataclass(frozen=True, eq=False)
class Exact:
    """A model, and the draws of its parameters."""

    spectral: SpectralModel
    theta: np.ndarray  # (draw, parameter)
    grid: np.ndarray  # frequencies that resolve the spectrum [Hz]
    whole: SpectralModel | None = None  # the sum that `spectral` is a component of

    @property
    def shape(self) -> SpectralModel:
        """The name under which release 0.2.0 documented `spectral`."""
        return self.spectral

    def component(self, term: SpectralModel) -> "Exact":
        """Return the posterior of one `term` of the model, which may be singular or zero."""
        return replace(self, spectral=term, whole=self.spectral)

    @property
    def time_dependent(self) -> bool:
        """Whether the spectrum changes with time."""
        return self.spectral.time_dependent

    def central(self, f: np.ndarray, stretch: Stretch) -> RealImag:
        """Return the spectrum of the mean parameters, (p, p, frequency)."""
        return self.spectral.evaluate(self._centre, f, stretch)

    def at(self, t: np.ndarray, f: np.ndarray) -> RealImag:
        """Return the spectrum of the mean parameters at the times `t`, (time, p, p, frequency)."""
        return self.spectral.spectrum(self._centre, t, f)

    def mean(self, f: np.ndarray, stretch: Stretch) -> RealImag:
        """Return the posterior mean: `central`, plus a small and smooth correction."""
        spectrum = self.central(f, stretch)
        correction = _interpolated(self._correction(stretch), self.grid, f)
        return spectrum.plus(self._frame(spectrum, f, stretch).congruence(correction))

    def draws(self, picks: np.ndarray, f: np.ndarray, stretch: Stretch) -> RealImag:
        """Return the draws at `picks`, shares of the way through them, (draw, p, p, frequency)."""
        return self.spectral.evaluate(self.theta[(picks * len(self.theta)).astype(int)], f, stretch)

    def average(self, count: int, f: np.ndarray, stretch: Stretch) -> RealImag:
        """Return the mean of `count` draws, (p, p, frequency)."""
        some = thinned(self.theta, count)
        if self.spectral.definite:  # centred on the mean of all draws, a few add almost no noise
            some = some - some.mean(axis=0) + self._centre
        return RealImag(*(part.mean(axis=0) for part in self.spectral.evaluate(some, f, stretch)))

    def nulls(self, stretch: Stretch) -> list[NullDraws]:
        """Return where the draws put each null during the `stretch`."""
        return self.spectral.nulls(self.theta, stretch)

    def narrow_features(self, stretch: Stretch) -> np.ndarray:
        """Return the frequencies of the nulls' cores during the `stretch` [Hz]."""
        return self.spectral.cores(self._centre, stretch).frequency

    @cached_property
    def _centre(self) -> np.ndarray:
        return self.theta.mean(axis=0)

    @cached_property
    def _corrections(self) -> dict[Stretch, RealImag]:
        return {}

    def _correction(self, stretch: Stretch) -> RealImag:
        """Return the mean less `central` on the grid, in the frame where that is smooth."""
        if stretch not in self._corrections:
            central = self.central(self.grid, stretch)
            difference = self.average(MEAN_DRAWS, self.grid, stretch).minus(central)
            frame = self._frame(central, self.grid, stretch)
            inverse, _ = inverse_factor(frame.dot(frame.adjoint()))
            self._corrections[stretch] = inverse.congruence(difference)
        return self._corrections[stretch]

    def _frame(self, spectrum: RealImag, f: np.ndarray, stretch: Stretch) -> RealImag:
        """Return R such that R^-1 S R^-H is smooth across nulls, for every S near `spectrum`."""
        if self.whole is not None:
            return lower_factor(self.whole.evaluate(self._centre, f, stretch))
        identity = np.eye(len(spectrum.re))[..., None]
        return lower_factor(spectrum if self.spectral.definite else spectrum.scaled(identity))


@dataclass(frozen=True, eq=False)
class Table:
    """What a file holds of a user's model in place of its code: a mean and draws for each slice."""

    grid: np.ndarray  # [Hz]
    starts: np.ndarray  # (slice,) [s]
    spectrum: np.ndarray  # (slice, 2, p, p, grid): real and imaginary part of the mean
    whitened: np.ndarray  # (slice, 2, draw, p, p, coarser grid): draws, whitened by the mean
    names: tuple[str, ...]  # of the parameters

    @classmethod
    def of(cls, exact: Exact, stretches: Sequence[Stretch]) -> "Table":
        """Tabulate `exact` in each of the `stretches`, or in the first if it is stationary."""
        stretches = stretches if exact.time_dependent else stretches[:1]
        size = TABLE_REFINEMENT * (CHUNK - 1) + 1
        grid = resolving_grid(exact.grid, exact.grid[0], exact.grid[-1], size)
        coarse = grid[::TABLE_REFINEMENT]
        count = max(TABLE_DRAWS // len(stretches), MIN_TABLE_DRAWS)
        means, whitened = [], []
        for stretch in stretches:
            whitener, _ = inverse_factor(exact.mean(coarse, stretch))
            draws = zip(*exact.draws(evenly(count), coarse, stretch), strict=True)
            whitened.append([whitener.congruence(RealImag(*draw)) for draw in draws])
            means.append(exact.mean(grid, stretch))
        starts = np.array([stretch.t0 for stretch in stretches])
        draws_in_32_bits = np.array(whitened, np.float32).swapaxes(1, 2)
        names = tuple(exact.spectral.parameters(exact.theta))
        return cls(grid, starts, np.array(means), draws_in_32_bits, names)

    @property
    def time_dependent(self) -> bool:
        """Whether the spectrum changes with time."""
        return len(self.starts) > 1

    def mean(self, f: np.ndarray, stretch: Stretch) -> RealImag:
        """Return the posterior mean in the slice that holds the `stretch`, (p, p, frequency)."""
        return _interpolated(RealImag(*self.spectrum[self._slice(stretch)]), self.grid, f)

    central = mean

    def at(self, t: np.ndarray, f: np.ndarray) -> RealImag:
        """Return the means of the slices that hold the times `t`, (time, p, p, frequency)."""
        return RealImag(*np.stack([self.mean(f, Stretch.instant(one)) for one in t], axis=1))

    def draws(self, picks: np.ndarray, f: np.ndarray, stretch: Stretch) -> RealImag:
        """Return the draws at `picks`, shares of the way through them, (draw, p, p, frequency)."""
        colour, coarse = lower_factor(self.mean(f, stretch)), self.grid[::TABLE_REFINEMENT]
        stored = self.whitened[self._slice(stretch)].swapaxes(0, 1)
        chosen = stored[(picks * len(stored)).astype(int)]
        draws = [colour.congruence(_interpolated(RealImag(*one), coarse, f)) for one in chosen]
        return RealImag(*np.array(draws).swapaxes(0, 1))

    def average(self, count: int, f: np.ndarray, stretch: Stretch) -> RealImag:
        """Return the mean, which the table holds already."""
        return self.mean(f, stretch)

    def nulls(self, stretch: Stretch) -> list[NullDraws]:
        """Return no nulls: a user's model names none."""
        return []

    def narrow_features(self, stretch: Stretch) -> np.ndarray:
        """Return none: the grid resolves them."""
        return np.zeros(0)

    def _slice(self, stretch: Stretch) -> int:
        middle = stretch.t0 + stretch.duration / 2
        return int(np.searchsorted(self.starts[1:], middle, side="right"))


def evenly(count: int) -> np.ndarray:
    """Return `count` picks that are evenly spread over the draws."""
    return (np.arange(count) + 1e-6) / count  # so that rounding never picks the draw before
