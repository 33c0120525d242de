"""Averages of the periodogram over bins, which is all that the likelihood needs of it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lisa_noise.algebra import Split
from lisa_noise.periodogram import Periodogram


class Bins(NamedTuple):
    """Bins that hold no data have no weight: they keep array shapes, and so compiled code, fixed."""

    f: np.ndarray  # (bin,): mean frequency [Hz]
    weight: np.ndarray  # (bin,): independent Fourier bins' worth, n_b / v
    power: Split  # (p, p, bin): mean of d d^H


def average(data: Periodogram, edges: np.ndarray, trust: np.ndarray | None = None) -> Bins:
    """Average d d^H between `edges` [Hz]. `trust` (frequency,) weighs each Fourier bin, from 0 to 1."""
    trust = np.ones(len(data.f)) if trust is None else trust
    size = len(edges) - 1
    index = np.clip(np.searchsorted(edges, data.f, side="right") - 1, 0, size - 1)
    count = np.bincount(index, trust, size)
    share = trust / np.where(count > 0, count, 1)[index]
    power = np.zeros((2, len(data.d), len(data.d), size))
    for i, j in zip(*np.tril_indices(len(data.d)), strict=True):
        product = data.d[i] * data.d[j].conj() * share
        re, im = np.bincount(index, product.real, size), np.bincount(index, product.imag, size) * (i != j)
        power[:, i, j], power[:, j, i] = (re, im), (re, -im)
    middle = np.clip((edges[:-1] + edges[1:]) / 2, data.f[0], data.f[-1])
    f = np.where(count > 0, np.bincount(index, data.f * share, size), middle)
    return Bins(f, count / data.inflation, Split(*power))


def unbinned(data: Periodogram) -> Bins:
    """One bin per Fourier bin: the reference that binned likelihoods are tested against."""
    return average(data, np.append(data.f, data.f[-1] + data.df) - data.df / 2)


def edges_around(data: Periodogram, count: int, points: ArrayLike = (), cores: ArrayLike = 0.0) -> np.ndarray:
    """Edges of `count` bins whose widths follow the distance to zero or to the nearest of `points` [Hz].

    Within `cores` [Hz] of a point the bins stop narrowing. Bins narrower than a Fourier bin are not wasted: the
    density is capped there.
    """
    distance = data.f
    for point, core in zip(*np.broadcast_arrays(np.atleast_1d(points), cores), strict=True):
        distance = np.minimum(distance, np.hypot(data.f - point, core))
    return edges_of_density(data, count, 1 / np.maximum(distance, data.df))


def edges_of_density(data: Periodogram, count: int, density: np.ndarray) -> np.ndarray:
    """Edges of `count` bins whose number per Fourier bin is proportional to `density`, but at most one."""
    for _ in range(4):
        density = np.minimum(density * count / density.sum(), 1.0)
    total = np.concatenate([[0.0], np.cumsum(density)])
    boundaries = np.append(data.f, data.f[-1] + data.df) - data.df / 2
    return np.interp(np.linspace(0, total[-1], count + 1), total, boundaries)
