"""The covariance between the channels in each tile of a time-frequency transform.

It is the instantaneous spectrum, averaged over the tile in time and folded with its window in
frequency. The spectrum at the tile's centre would be far too low in a null.
"""

from dataclasses import dataclass
from functools import cached_property
from inspect import signature
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import h5py
import numpy as np

from lisa_noise.constants import DAY
from lisa_noise.errors import InputError, require_known, require_one_of
from lisa_noise.export.grids import whitened_error
from lisa_noise.export.tilings import Tiling, stft_tiling, wdm_tiling
from lisa_noise.files import replacing_hdf5
from lisa_noise.linalg.matrices import whitener
from lisa_noise.periodogram import CONVENTION

if TYPE_CHECKING:
    from lisa_noise.fitting import Fit

FORMAT_VERSION = 1
TILINGS = {"wdm": wdm_tiling, "stft": stft_tiling}
MAX_BYTES = 8e9  # that one call returns, as for `Fit.spectrum`

# All frequencies are computed at least this often. Between, those that change fast are computed at
# every tile, and the others are interpolated.
LONGEST_STRIDE = 6 * DAY  # [s]: less than a time slice, whose lines are its own
MOST_TILES = 64  # in one stride, to bound the memory
TOLERANCE = 0.005  # error of a straight line across three intervals; within each, a ninth of it

LINE_NODES = 2  # per Fourier bin of a time slice, which is how narrow a line can be
LINE_MARGIN = 8  # tiles on either side of a line that are computed so finely


@dataclass(frozen=True, eq=False)
class TileCovariance:
    """The covariance between the channels in every tile that lies in the fitted band.

    Attributes
    ----------
    covariance : ndarray, shape (time, frequency, p, p)
        In the transform's own normalisation. It is real for wavelets.
    time : ndarray, shape (time,)
        The centres of the tiles, on the data's clock [s].
    frequency : ndarray, shape (frequency,)
        The centres of the tiles [Hz].
    index : ndarray of int, shape (frequency,)
        Their places on the transform's frequency axis.
    channels : tuple of str
        The names of the p channels.
    """

    covariance: np.ndarray
    time: np.ndarray
    frequency: np.ndarray
    index: np.ndarray
    channels: tuple[str, ...]


def tile_covariance(fit: "Fit", transform: str, **options: Any) -> TileCovariance:
    """Return the noise covariance of wavelet pixels, or of short-time Fourier tiles.

    Parameters
    ----------
    fit : Fit
        The fit, or a part of it from `Fit.between`. The transform starts at `fit.start`.
    transform : {"wdm", "stft"}
        Wilson-Daubechies-Meyer wavelets, or ``rfft(window * x[k * hop : k * hop + length])``.
    **options
        For both, `dt` [s] between the samples that you transform; by default the fitted data's.
        For "wdm", the `package` that transforms ("wdm-transform" or "pywavelet"), its number of
        frequency `layers` (by default a power of two, for pixels of about 7,680 s) and of time
        `steps` (the largest even number that fits). For "stft", the `window` ("hann", "tukey" or
        its samples), its `length` (a day) and the `hop` (the length), both in samples.

    Returns
    -------
    TileCovariance
    """
    tiles = _Tiles(fit, _tiling(fit, transform, options))
    if tiles.bytes > MAX_BYTES:
        raise InputError(
            f"The tiles would take {tiles.bytes / 1e9:.3g} GB, but the limit is "
            f"{MAX_BYTES / 1e9:g}. Ask for a part with between, or export them to a file."
        )
    covariance: np.ndarray = np.empty(tiles.shape, tiles.tiling.dtype)
    tiles.fill(covariance)
    return TileCovariance(
        covariance, tiles.tiling.time, tiles.frequency, tiles.tiling.index, fit.channels
    )


def write_tiles(fit: "Fit", transform: str, path: Path, **options: Any) -> None:
    """Write the fields of `TileCovariance` to HDF5, a few days of tiles at a time."""
    tiling = _tiling(fit, transform, options)
    tiles = _Tiles(fit, tiling)
    with replacing_hdf5(path, tiles.bytes) as stream, h5py.File(stream, "w") as file:
        file.attrs.update(
            format=f"lisa-noise-harness {transform} covariance",
            format_version=FORMAT_VERSION,
            convention=CONVENTION,
            channels=fit.channels,
            scale=tiling.scale,
        )
        file.update(tiling.description, time=tiling.time, index=tiling.index)
        file["frequency"] = tiles.frequency
        tiles.fill(file.create_dataset("covariance", tiles.shape, tiling.dtype))


def _tiling(fit: "Fit", transform: str, options: dict[str, Any]) -> Tiling:
    require_one_of("transform", transform, TILINGS)
    make: Any = TILINGS[transform]
    require_known(options, list(signature(make).parameters)[1:])
    return make(fit, **options)


@dataclass(frozen=True, eq=False)
class _Tiles:
    fit: "Fit"
    tiling: Tiling

    @cached_property
    def frequency(self) -> np.ndarray:
        return self.tiling.index * self.tiling.spacing

    @property
    def shape(self) -> tuple[int, ...]:
        size = len(self.fit.channels)
        return len(self.tiling.time), len(self.tiling.index), size, size

    @property
    def bytes(self) -> int:
        return int(np.prod(self.shape)) * np.dtype(self.tiling.dtype).itemsize

    def fill(self, covariance: np.ndarray | h5py.Dataset) -> None:
        """Compute every tile, into an array of the right `shape`."""
        time, everywhere = self.tiling.time, np.arange(len(self.frequency))
        stride = int(np.clip(np.searchsorted(time, time[0] + LONGEST_STRIDE), 1, MOST_TILES))
        latest = self._exact(time[0], everywhere)
        covariance[0] = latest
        for first, last in pairwise([*range(0, len(time) - 1, stride), len(time) - 1]):
            block = np.empty((last - first + 1, *latest.shape), latest.dtype)
            block[0], block[-1] = latest, self._exact(time[last], everywhere)
            self._subdivide(block, time[first : last + 1], everywhere)
            covariance[first : last + 1], latest = block, block[-1]

    def _subdivide(self, block: np.ndarray, time: np.ndarray, which: np.ndarray) -> None:
        """Fill the frequencies `which` of a `block`, whose first and last rows are known.

        The block is cut in three, since at a single middle a bend could hide a step.
        """
        if len(block) < 3 or not len(which):
            return
        _interpolate(block, which)
        cuts = np.unique(np.linspace(0, len(block) - 1, 4).round().astype(int))
        is_rough = np.zeros(len(which), bool)
        for cut in cuts[1:-1]:
            exact = self._exact(time[cut], which)
            is_rough |= whitened_error(block[cut, which], exact, self.frequency[which]) > TOLERANCE
            block[cut, which] = exact
        for first, last in pairwise(cuts):
            part = slice(first, last + 1)
            _interpolate(block[part], which)
            self._subdivide(block[part], time[part], which[is_rough])

    def _exact(self, time: float, which: np.ndarray) -> np.ndarray:
        """The covariance of the tiles at one `time` [s] and the frequencies `which`."""
        result: np.ndarray = np.empty((len(which), *self.shape[2:]), self.tiling.dtype)
        for nodes, kernel, members in self._quadratures:
            chosen = members[which]
            if chosen.any():
                folded = self._folded(time, self.tiling.index[which[chosen]], nodes, kernel)
                result[chosen] = folded.real if self.tiling.dtype is float else folded
        whitener(result, self.frequency[which])  # refuses what is no covariance
        return result * self.tiling.scale

    def _folded(self, time: float, index: np.ndarray, nodes: int, kernel: np.ndarray) -> np.ndarray:
        from scipy.sparse import csr_array

        fit, tiling, reach = self.fit, self.tiling, len(kernel) // 2
        needed = index[:, None] * nodes + np.arange(-reach, reach + 1)
        is_needed = np.bincount(needed.ravel() - needed.min()) > 0  # neighbours share their nodes
        lattice = needed.min() + np.flatnonzero(is_needed)
        columns = (np.cumsum(is_needed) - 1)[needed.ravel() - needed.min()]
        rows = np.arange(len(index) + 1) * len(kernel)
        folding = csr_array((np.tile(kernel, len(index)), columns, rows))

        # The fit knows nothing outside its band and its record, so it is held constant there.
        f = np.clip(lattice * tiling.spacing / nodes, fit.fmin, fit.fmax)
        offsets, weights = tiling.time_rule
        t = np.clip(time + offsets, fit.start, fit.stop)
        averaged = np.tensordot(weights, fit.spectrum(f, t), 1)
        return (folding @ averaged.reshape(len(f), -1)).reshape(len(index), *averaged.shape[1:])

    @cached_property
    def _quadratures(self) -> list[tuple[int, np.ndarray, np.ndarray]]:
        """Nodes per tile, their weights, and which frequencies they serve: more nodes at lines."""
        tiling = self.tiling
        lines = np.rint([line.frequency / tiling.spacing for line in self.fit.lines])
        near_line = np.isin(tiling.index, lines[:, None] + np.arange(-LINE_MARGIN, LINE_MARGIN + 1))
        groups = [(tiling.nodes, ~near_line)]
        if near_line.any():
            longest = max(stop - start for start, stop in self.fit.slices)
            fine = int(np.ceil(LINE_NODES * tiling.spacing * longest))
            groups.append((max(fine, tiling.nodes), near_line))
        kernels = [tiling.kernel(nodes) for nodes, _ in groups]
        return [
            (nodes, kernel / kernel.sum(), members)
            for (nodes, members), kernel in zip(groups, kernels, strict=True)
        ]


def _interpolate(block: np.ndarray, which: np.ndarray) -> None:
    """Draw a straight line from the first row of `block` to its last."""
    block[:, which] = np.linspace(block[0, which], block[-1, which], len(block))
