"""Mean and draws of the spectrum at any frequency: from a shape and its chains, or from a table of them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lisa_noise.inference.samplers.chains import thinned
from lisa_noise.linalg.algebra import RealImag, cholesky, whitener
from lisa_noise.models.interface import CHUNK, NullDraws, SpectralModel

MEAN_DRAWS = 200
TABLE_DRAWS = 100
TABLE_REFINEMENT = 8  # frequencies of a tabulated mean for each of a tabulated draw


def resolving_grid(edges: np.ndarray, fmin: float, fmax: float, size: int = CHUNK) -> np.ndarray:
    """`size` frequencies from `fmin` to `fmax`, dense where `edges` are."""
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
    shape: SpectralModel
    theta: np.ndarray  # (draw, parameter)
    grid: np.ndarray  # frequencies that resolve the posterior's spread [Hz]

    def mean(self, f: np.ndarray) -> RealImag:
        """The spectrum of the mean parameters, plus a small, smooth correction that is interpolated."""
        spectrum = self.shape.evaluate(self.theta.mean(axis=0), f)
        return spectrum.plus(
            self._frame(spectrum).congruence(_interpolated(self._correction, self.grid, f))
        )

    def draws(self, f: np.ndarray, n: int) -> RealImag:
        return self.shape.evaluate(thinned(self.theta, n), f)

    def nulls(self) -> list[NullDraws]:
        return self.shape.nulls(self.theta)

    def _frame(self, spectrum: RealImag) -> RealImag:
        """R such that R^-1 S R^-H is smooth across nulls for every S near `spectrum`."""
        unit = np.eye(len(spectrum.re))[..., None]
        return cholesky(spectrum if self.shape.definite else spectrum.scaled(unit))

    @cached_property
    def _correction(self) -> RealImag:
        centre, some = self.theta.mean(axis=0), thinned(self.theta, MEAN_DRAWS)
        if (
            self.shape.definite
        ):  # moved to the mean of all the draws, a few of them add almost no noise
            some = some - some.mean(axis=0) + centre
        spectrum = self.shape.evaluate(centre, self.grid)
        mean = RealImag(*(part.mean(axis=0) for part in self.shape.evaluate(some, self.grid)))
        frame = self._frame(spectrum)
        return whitener(frame.dot(frame.adjoint()))[0].congruence(mean.minus(spectrum))


@dataclass(frozen=True, eq=False)
class Table:
    """What is stored of a user's model, whose code a file cannot hold."""

    grid: np.ndarray  # [Hz]
    spectrum: np.ndarray  # (2, p, p, grid): real and imaginary part of the mean
    whitened: (
        np.ndarray
    )  # (2, draw, p, p, coarser grid): draws, in the frame where the mean is the identity

    @classmethod
    def of(cls, exact: Exact) -> "Table":
        grid = resolving_grid(
            exact.grid, exact.grid[0], exact.grid[-1], TABLE_REFINEMENT * (CHUNK - 1) + 1
        )
        coarse = grid[::TABLE_REFINEMENT]
        white = whitener(exact.mean(coarse))[0]
        draws = [
            white.congruence(RealImag(*draw))
            for draw in zip(*exact.draws(coarse, TABLE_DRAWS), strict=True)
        ]
        return cls(grid, np.array(exact.mean(grid)), np.array(draws, np.float32).swapaxes(0, 1))

    def mean(self, f: np.ndarray) -> RealImag:
        return _interpolated(RealImag(*self.spectrum), self.grid, f)

    def draws(self, f: np.ndarray, n: int) -> RealImag:
        colour, coarse = cholesky(self.mean(f)), self.grid[::TABLE_REFINEMENT]
        some = thinned(self.whitened.swapaxes(0, 1), n)
        return RealImag(
            *np.array(
                [colour.congruence(_interpolated(RealImag(*one), coarse, f)) for one in some]
            ).swapaxes(0, 1)
        )

    def nulls(self) -> list[NullDraws]:
        return []
