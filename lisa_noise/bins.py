"""Averages of the periodogram over bins, which is all that the likelihood needs of it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lisa_noise.linalg.algebra import RealImag, cholesky, whitened
from lisa_noise.periodogram import Periodogram


class Bins(NamedTuple):
    """Bins that hold no data have no weight: they keep array shapes, and so compiled code, fixed."""

    f: np.ndarray  # (bin,): mean frequency [Hz]
    weight: np.ndarray  # (bin,): independent Fourier bins' worth, n_b / v
    power: RealImag  # (p, p, bin): mean of d d^H


def merge(bins: Bins, index: np.ndarray, size: int) -> Bins:
    """Average `bins` into `size` wider ones; `index` (bin,) says which each goes to."""
    weight = np.bincount(index, bins.weight, size)
    share = bins.weight / np.where(weight > 0, weight, 1)[index]
    p = len(bins.power.re)
    power = np.zeros((2, p, p, size))
    for i, j in zip(*np.tril_indices(p), strict=True):
        re, im = (np.bincount(index, part[i, j] * share, size) for part in bins.power)
        power[:, j, i], power[:, i, j] = (re, -im), (re, im)
    f, full = np.bincount(index, bins.f * share, size), np.flatnonzero(weight > 0)
    return Bins(np.interp(np.arange(size), full, f[full]), weight, RealImag(*power))


def rebin(bins: Bins, edges: np.ndarray) -> Bins:
    """Average `bins` between `edges` [Hz]; the outermost bins take whatever lies beyond."""
    return merge(bins, np.searchsorted(edges[1:-1], bins.f, side="right"), len(edges) - 1)


def unbinned(data: Periodogram) -> Bins:
    """One bin per Fourier bin: the reference that binned likelihoods are tested against."""
    d = RealImag(data.d.real.copy(), data.d.imag.copy())
    return Bins(
        data.f,
        np.full(len(data.f), 1 / data.inflation),
        d.at(slice(None), None).times(d.at(None).conj()),
    )


def average(data: Periodogram, edges: np.ndarray) -> Bins:
    """Average d d^H between `edges` [Hz]."""
    return rebin(unbinned(data), edges)


def flattened(bins: Bins, edges: np.ndarray, guess: Callable[[np.ndarray], RealImag]) -> Bins:
    """Like `rebin`, but whiten by `guess(f)` first and colour again after: S may then vary steeply across a bin."""
    white = rebin(bins._replace(power=whitened(guess(bins.f), bins.power)), edges)
    return white._replace(power=cholesky(guess(white.f)).congruence(white.power))


def edges_around(
    data: Periodogram, count: int, points: ArrayLike = (), cores: ArrayLike = 0.0
) -> np.ndarray:
    """Edges of `count` bins whose widths follow the distance to zero or to the nearest of `points` [Hz].

    Within `cores` [Hz] of a point the bins stop narrowing.
    """
    distance = data.f
    for point, core in zip(*np.broadcast_arrays(np.atleast_1d(points), cores), strict=True):
        distance = np.minimum(distance, np.hypot(data.f - point, core))
    return edges_of_density(data.f, data.df, count, 1 / np.maximum(distance, data.df))


def edges_of_density(
    f: np.ndarray, width: float | np.ndarray, count: int, density: np.ndarray
) -> np.ndarray:
    """Edges of `count` bins that cover the cells at `f` of `width` [Hz], `density` (at most one) to a cell."""
    for _ in range(4):
        density = np.minimum(density * count / density.sum(), 1.0)
    total = np.concatenate([[0.0], np.cumsum(density)])
    return np.interp(
        np.linspace(0, total[-1], count + 1), total, np.append(f - width / 2, (f + width / 2)[-1])
    )
