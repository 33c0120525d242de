"""A taper's two effects on a spectrum, each as a short quadrature rule: weighting in time, leakage in frequency."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lisa_noise.stretch import tukey

KERNEL_GROWTH = 1.13  # each node of the kernel's tail stands for offsets within this ratio


@dataclass(frozen=True, eq=False)
class Taper:
    """A window's shape, stretched over whatever record it is used on."""

    window: np.ndarray

    def at(self, x: np.ndarray) -> np.ndarray:
        """Its value at the fractions `x` of the record."""
        return np.interp(x * (len(self.window) - 1), np.arange(len(self.window)), self.window)

    def time_rule(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Gauss nodes in (0, 1), and weights that sum to 1, for an average weighted by the squared window."""
        x = np.linspace(0, 1, 4096)
        basis, _ = np.linalg.qr(
            np.polynomial.legendre.legvander(2 * x - 1, count - 1) * self.at(x)[:, None]
        )
        nodes, vectors = np.linalg.eigh(basis.T @ (x[:, None] * basis))
        return nodes, vectors[0] ** 2

    @cached_property
    def leakage_rule(self) -> tuple[np.ndarray, np.ndarray]:
        """Offsets [bins], and weights that sum to 1, for a convolution with the window's kernel.

        Each node has the weight and the rms offset of a stretch of the kernel, so that the floor of a null is kept.
        """
        size = len(self.window)
        kernel = np.abs(np.fft.rfft(self.window, 2 * size)) ** 2 + np.finfo(float).tiny
        kernel[0] /= 2  # shared between the two sides
        offsets = np.arange(len(kernel)) / 2
        starts = np.unique(
            [0, *(KERNEL_GROWTH ** np.arange(np.log(size) / np.log(KERNEL_GROWTH))).astype(int)]
        )
        weights = np.add.reduceat(kernel, starts)
        nodes = np.sqrt(np.add.reduceat(kernel * offsets**2, starts) / weights)
        return np.concatenate([-nodes, nodes]), np.tile(weights, 2) / (2 * weights.sum())


TUKEY = Taper(
    tukey(2**16)
)  # its kernel reaches 32,768 bins; the rest would raise a fourth-order null by 0.01%
