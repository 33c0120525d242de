"""Averages of the periodogram in time and frequency, which is all that the likelihood needs."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike

from lisa_noise.linalg.algebra import RealImag, lower_factor, whitened
from lisa_noise.periodogram import Periodogram
from lisa_noise.stretch import Stretch

# Fine bins are what a fit keeps of its data. S is as good as linear across each, whatever the
# model turns out to be: for LISA they are 0.7% wide at 1 mHz and 0.003% wide in a null.
FINE_BINS = 4096
LINEAR_SHARE = 10.0  # of the bins lie evenly in f, for each e-fold's worth that lie evenly in ln f
NULL_SHARE = 0.7  # the same for each e-fold of distance from a null
NULL_CORE = 0.003  # of a null's frequency: LISA's channels have their nulls about this far apart
GUARDS = 16  # Fourier bins: above them, a day's bins are under a fifth of their frequency wide
GUARD_WEIGHT = 0.02  # Fourier bins: too little to move a fit that is definite anyway
SATURATION_ROUNDS = 4  # in which density is moved from cells that have more than one bin already


class Bins(NamedTuple):
    """The periodogram, averaged over bins of frequency.

    Bins that hold no data have no weight. They keep array shapes, and so compiled code, fixed.

    Gaps take information from some combinations of the channels and not from others, which one
    weight cannot express. So the likelihood adds a known `floor` to both the model and the power.
    """

    f: np.ndarray  # (bin,): mean frequency [Hz]
    weight: np.ndarray  # (bin,): the number of independent Fourier bins in each
    power: RealImag  # (p, p, bin): mean of d d^H [unit^2/Hz]
    floor: RealImag | None = None  # (p, p, bin) [unit^2/Hz]

    def on_floor(self, matrix: RealImag) -> RealImag:
        """Return `matrix` (p, p, bin) plus the floor."""
        return matrix if self.floor is None else matrix.plus(self.floor)

    def transformed(self, function: Callable[[RealImag], RealImag]) -> "Bins":
        """Apply the linear `function` to the power and to the floor."""
        floor = None if self.floor is None else function(self.floor)
        return self._replace(power=function(self.power), floor=floor)

    def guarded(self, fine: "Bins") -> "Bins":
        """Add light copies of the lowest bins at the lowest `fine` frequencies.

        S must then be definite there too, and not only at the centres of these wide bins. The
        copies get no floor, under which it could still turn indefinite.
        """
        f = fine.f[:GUARDS]
        index = np.append(np.abs(f[:, None] - self.f).argmin(axis=1), np.arange(len(self.f)))
        weight = np.append(GUARD_WEIGHT * np.sign(self.weight[index[: len(f)]]), self.weight)
        copied = self.transformed(lambda matrix: matrix.at(..., index))
        if copied.floor is not None:
            is_copy = np.arange(len(index)) < len(f)
            power = copied.power.plus(copied.floor.scaled(is_copy))
            copied = copied._replace(power=power, floor=copied.floor.scaled(~is_copy))
        return copied._replace(f=np.append(f, self.f), weight=weight)

    def of_channels(self, channels: Sequence[int]) -> "Bins":
        """Return the bins as if only `channels` had been recorded."""
        return self.transformed(lambda matrix: matrix.at(*np.ix_(channels, channels)))


class TimeSlice(NamedTuple):
    """The bins of one stretch of time. A stationary fit has one slice, and a long fit has many."""

    stretch: Stretch
    edges: np.ndarray  # (bin + 1,) [Hz]
    bins: Bins


def merge(bins: Bins, index: np.ndarray, size: int) -> Bins:
    """Average `bins` into `size` wider ones; `index` (bin,) says which each goes to."""
    weight = np.bincount(index, bins.weight, size)
    share = bins.weight / np.where(weight > 0, weight, 1)[index]
    columns = np.arange(len(index) + 1)  # each has one entry
    averaging = scipy.sparse.csc_array((share, index, columns), (size, len(index)))

    def averaged(matrix: RealImag) -> RealImag:
        re, im = np.zeros((2, *matrix.re.shape[:2], size))
        for i, j in zip(*np.tril_indices(len(re)), strict=True):
            re[i, j] = re[j, i] = averaging @ matrix.re[i, j]
            if j < i:
                im[i, j] = averaging @ matrix.im[i, j]
                im[j, i] = -im[i, j]
        return RealImag(re, im)

    f = averaging @ bins.f
    filled = np.flatnonzero(weight > 0)
    f = np.interp(np.arange(size), filled, f[filled])
    return bins.transformed(averaged)._replace(f=f, weight=weight)


def rebin(bins: Bins, edges: np.ndarray) -> Bins:
    """Average `bins` between `edges` [Hz]; the outermost bins take whatever lies beyond."""
    return merge(bins, np.searchsorted(edges[1:-1], bins.f, side="right"), len(edges) - 1)


def unbinned(data: Periodogram) -> Bins:
    """Return one bin for each Fourier bin of `data`."""
    re, im = np.empty((2, len(data.d), *data.d.shape))
    for i, j in zip(*np.tril_indices(len(re)), strict=True):
        product = data.d[i] * data.d[j].conj()
        re[i, j] = re[j, i] = product.real
        im[i, j] = product.imag if j < i else 0.0
        np.negative(im[i, j], out=im[j, i])
    return Bins(data.f, np.full(len(data.f), 1 / data.inflation), RealImag(re, im))


def average(data: Periodogram, edges: np.ndarray) -> Bins:
    """Average d d^H over bins of frequency.

    Parameters
    ----------
    data : Periodogram
        The Fourier data.
    edges : ndarray, shape (bin + 1,)
        Rising frequencies [Hz]. The outermost bins take whatever lies beyond them.

    Returns
    -------
    Bins
        With `f` [Hz], `weight` and `power`. ``power.joined()`` is complex, (bin, p, p) [unit^2/Hz].
    """
    return rebin(unbinned(data), edges)


def rebin_whitened(bins: Bins, edges: np.ndarray, guess: Callable[[np.ndarray], RealImag]) -> Bins:
    """Whiten `bins` by the spectrum `guess(f)`, average them between `edges`, and colour them.

    Only the ratio of the true spectrum to the guess must then be nearly linear across a bin.
    """
    white = rebin(bins.transformed(partial(whitened, guess(bins.f))), edges)
    return white.transformed(lower_factor(guess(white.f)).congruence)


def fine_edges(data: Periodogram, nulls: ArrayLike) -> np.ndarray:
    """Return the edges [Hz] of the fine bins, which narrow towards zero and the `nulls` [Hz]."""
    distance = np.full(len(data.f), np.inf)
    for null in np.atleast_1d(nulls):
        distance = np.minimum(distance, np.hypot(data.f - null, NULL_CORE * null))
    density = 1 / data.f + LINEAR_SHARE / np.ptp(data.f) + NULL_SHARE / distance
    return edges_of_density(data.f, data.df, FINE_BINS, density)


def edges_around(
    data: Periodogram, count: int, points: ArrayLike = (), cores: ArrayLike = 0.0
) -> np.ndarray:
    """Return edges of `count` bins as wide as their distance to zero or the nearest of `points`.

    Within `cores` of a point the bins stop narrowing. All three are in hertz.
    """
    distance = data.f
    for point, core in zip(*np.broadcast_arrays(np.atleast_1d(points), cores), strict=True):
        distance = np.minimum(distance, np.hypot(data.f - point, core))
    return edges_of_density(data.f, data.df, count, 1 / np.maximum(distance, data.df))


def edges_of_density(
    f: np.ndarray, width: float | np.ndarray, count: int, density: np.ndarray
) -> np.ndarray:
    """Return the edges [Hz] of `count` bins that cover some cells, with at most one bin to a cell.

    Parameters
    ----------
    f, width : ndarray, shape (cell,)
        The cells' centres and widths [Hz].
    count : int
        The number of bins.
    density : ndarray, shape (cell,)
        Bins per cell, up to a common factor.
    """
    for _ in range(SATURATION_ROUNDS):
        density = np.minimum(density * count / density.sum(), 1.0)
    bins_below = np.cumulative_sum(density, include_initial=True)
    cell_edges = np.append(f - width / 2, (f + width / 2)[-1])
    return np.interp(np.linspace(0, bins_below[-1], count + 1), bins_below, cell_edges)
