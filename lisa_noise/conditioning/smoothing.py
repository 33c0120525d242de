"""Rough spectra that need no model: enough to look for transients, and to start on the gaps.

Spectra here are those of the orthonormal Fourier transform, for which white noise of unit variance
has the spectrum 1. Frequencies are counted in Fourier bins.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy.fft

from lisa_noise.conditioning.missing import runs
from lisa_noise.linalg.matrices import interpolated, psds, whitener

WIDTH = 64  # Fourier bins per node in the band: a PSD then scatters by 8%
GROWTH = 0.25  # of its frequency: the widest that a node may be, since spectra are steep near zero
ABOVE_BAND = 16  # times wider nodes above the band, where a narrow feature would only cost time
FLOOR = 1e-16  # of the loud level: keeps the precision matrix of a gap within reach of float64
FLOOR_ABOVE_BAND = 1e-7  # the same above the band, where a filter may have left nothing
SEGMENTS = 32  # that Welch's estimate averages, for each of up to three channels


class RoughSpectrum(NamedTuple):
    """A spectral matrix at a few frequencies."""

    nodes: np.ndarray  # (node,) [Fourier bins]
    power: np.ndarray  # (node, p, p)

    def whitener(self, bins: slice) -> np.ndarray:
        """L^-1 for S = L L^H at the Fourier `bins`, (p, p, bin), interpolated between the nodes."""
        roots, at = whitener(self.power), np.arange(bins.start, bins.stop, dtype=float)
        result = np.zeros((*roots.shape[1:], len(at)), complex)
        for i, j in zip(*np.tril_indices(len(result)), strict=True):
            result[i, j] = np.interp(at, self.nodes, roots[:, i, j])
        return result

    def whiten(self, d: np.ndarray, bins: slice) -> np.ndarray:
        """L^-1 d, for `d` (channel, bin) at the Fourier `bins`."""
        return np.einsum("ijf,jf->if", self.whitener(bins), d)

    def amplitudes(self, bins: np.ndarray) -> np.ndarray:
        """The root of each channel's PSD at the Fourier `bins`, (channel, bin)."""
        return np.sqrt([np.interp(bins, self.nodes, psd) for psd in psds(self.power).T])

    def lowered(self, other: "RoughSpectrum") -> "RoughSpectrum":
        """At each frequency, whichever of this spectrum and `other` is the lower."""
        nodes = np.union1d(self.nodes, other.nodes)
        ours, theirs = (interpolated(nodes, *one) for one in (self, other))
        lower = np.linalg.slogdet(theirs)[1] < np.linalg.slogdet(ours)[1]
        return RoughSpectrum(nodes, np.where(lower[:, None, None], theirs, ours))

    def log_determinant(self) -> np.ndarray:
        """ln det S, (node,)."""
        return np.linalg.slogdet(self.power)[1]


def running_mean(d: np.ndarray, band: slice, width: int = WIDTH) -> RoughSpectrum:
    """The running mean of the periodogram of `d` (channel, bin), over about 2 `width` bins."""
    p, count = d.shape
    starts = _node_starts(count, band, width, min(max(width // 4, 3 * p), count))
    widths = np.diff(starts, append=count)
    power = np.empty((len(starts), p, p), complex)
    for i, j in zip(*np.tril_indices(p), strict=True):
        power[:, i, j] = np.add.reduceat(d[i] * d[j].conj(), starts) / widths
        power[:, j, i] = power[:, i, j].conj()
    padded = np.concatenate([power[:1], power, power[-1:]])
    smooth = (padded[:-2] + 2 * power + padded[2:]) / 4
    return _floored(starts + (widths - 1) / 2, smooth, band)


@lru_cache(maxsize=8)
def _node_starts(count: int, band: slice, width: int, narrowest: int) -> np.ndarray:
    """The first of the `count` Fourier bins that each node averages."""
    starts = [0]
    while starts[-1] + narrowest <= count:
        if starts[-1] < band.stop + 2 * width:
            step = min(int(GROWTH * starts[-1]), width)
        else:
            step = min(ABOVE_BAND * width, max(count // WIDTH, width))
        starts.append(starts[-1] + max(step, narrowest))
    return np.array(starts[:-1])


def welch(values: np.ndarray, usable: np.ndarray, band: slice) -> RoughSpectrum | None:
    """Welch's estimate from the longest segments that fit into the `usable` samples, if any do.

    It is coarse, but no gap leaks into it.
    """
    p, size = values.shape
    starts, stops = runs(usable)
    wanted = SEGMENTS * max(p // 3, 1)
    length = 2 ** int(np.log2(size))
    while np.sum((stops - starts) // length) < wanted:
        length //= 2
        if length < 32:
            return None
    firsts = np.concatenate(
        [np.arange(a, b - length + 1, length) for a, b in zip(starts, stops, strict=True)]
    )
    firsts = firsts[:: len(firsts) // wanted]
    taper = np.sin(np.pi * np.arange(length) / length) ** 8  # its leakage falls as f^-18
    d = scipy.fft.rfft(values[:, firsts[:, None] + np.arange(length)] * taper)
    power = np.einsum("isf,jsf->fij", d, d.conj()) / (len(firsts) * np.sum(taper**2))
    power[1:-1] = (power[:-2] + power[1:-1] + power[2:]) / 3
    return _floored(np.arange(len(power)) * size / length, power, band)


def running_median(power: np.ndarray, width: int) -> np.ndarray:
    """The medians of blocks of `width` values of `power` (bin,), interpolated in the logarithm."""
    medians, centres = block_medians(power, width)
    logarithms = np.log(medians + np.finfo(float).tiny)
    return np.exp(np.interp(np.arange(len(power)), centres, logarithms))


def block_medians(values: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """The medians (..., block) of blocks of `width` that cover the last axis, and their centres."""
    size = values.shape[-1]
    width = min(width, size)
    starts = np.linspace(0, size - width, -(-size // width)).round().astype(int)
    blocks = np.lib.stride_tricks.sliding_window_view(values, width, axis=-1)[..., starts, :]
    blocks.sort()
    return (blocks[..., (width - 1) // 2] + blocks[..., width // 2]) / 2, starts + (width - 1) / 2


def _floored(nodes: np.ndarray, power: np.ndarray, band: slice) -> RoughSpectrum:
    """Add a trace of white noise, so that the matrices stay definite despite rounding."""
    diagonal = psds(power)
    loud = np.quantile(diagonal[nodes < 1.25 * band.stop + nodes[0]], 0.9, axis=0)
    share = np.where(nodes > 1.1 * band.stop, FLOOR_ABOVE_BAND, FLOOR)
    floor = share[:, None] * loud + 1e-11 * diagonal
    return RoughSpectrum(nodes, power + floor[..., None] * np.eye(len(loud)))
