"""The taper's two effects on a spectrum, each as a short quadrature rule: weighting in time, leakage in frequency."""

from functools import cache

import numpy as np

from lisa_noise.periodogram import tukey

KERNEL_SAMPLES = 2**16  # the kernel reaches half as many bins; what lies beyond moves no spectrum by 0.1%
KERNEL_GROWTH = 1.2  # each node of its tail stands for offsets within this ratio


@cache
def time_rule(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Gauss nodes in (0, 1), and weights that sum to 1, for an average weighted by the squared taper."""
    x = np.linspace(-1, 1, 4096)
    basis, _ = np.linalg.qr(np.polynomial.legendre.legvander(x, count - 1) * tukey(len(x))[:, None])
    nodes, vectors = np.linalg.eigh(basis.T @ (x[:, None] * basis))
    return (nodes + 1) / 2, vectors[0] ** 2


@cache
def leakage_rule() -> tuple[np.ndarray, np.ndarray]:
    """Offsets [bins], and weights that sum to 1, for a convolution with the taper's kernel.

    Each node has the weight and the rms offset of a stretch of the kernel, so that the floor of a null is kept.
    """
    kernel = np.abs(np.fft.rfft(tukey(KERNEL_SAMPLES), 2 * KERNEL_SAMPLES)) ** 2
    kernel[0] /= 2  # shared between the two sides
    offsets = np.arange(len(kernel)) / 2
    starts = np.unique([0, *(KERNEL_GROWTH ** np.arange(np.log(KERNEL_SAMPLES) / np.log(KERNEL_GROWTH))).astype(int)])
    weights = np.add.reduceat(kernel, starts)
    nodes = np.sqrt(np.add.reduceat(kernel * offsets**2, starts) / weights)
    return np.concatenate([-nodes, nodes]), np.tile(weights, 2) / (2 * weights.sum())
