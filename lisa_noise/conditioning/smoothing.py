"""A rough spectral matrix from a running mean of the periodogram: enough to fill gaps with."""

import numpy as np

from lisa_noise.linalg.matrices import psds, whitener

FLOOR = 1e-17  # of the loud level: keeps the precision matrix within reach of float64
OUTSIDE_FLOOR = 1e-8  # the same above the band, where a filter may have left nothing
FLANK = range(3, 9)  # nodes, counted from a dip, that make up either of its sides
DIP = 0.3  # of the sides' power: the scatter of a running mean seldom goes lower


def whitening_filter(
    d: np.ndarray, f: np.ndarray, fmax: float, block: int
) -> tuple[np.ndarray, np.ndarray]:
    """Nodes [Hz], one per `block` bins of `d` (channel, frequency), and L^-1 of the spectrum at them, (p, p, node)."""
    channels = len(d)
    width = max(block, 2 * channels)
    count = len(f) // width
    blocks = d[:, : count * width].reshape(channels, count, width)
    power = np.einsum("inb,jnb->nij", blocks, blocks.conj()) / width
    padded = np.concatenate([power[:1], power, power[-1:]])
    power = (padded[:-2] + 2 * power + padded[2:]) / 4
    nodes = f[: count * width].reshape(count, width).mean(axis=1)
    diagonal = psds(power)
    loud = np.quantile(diagonal, 0.9, axis=0)
    floor = np.where(nodes[:, None] > 1.25 * fmax, OUTSIDE_FLOOR, FLOOR) * loud + 1e-11 * diagonal
    power += floor[..., None] * np.eye(channels)
    _deepen(power)
    return nodes, whitener(power).transpose(1, 2, 0)


def _deepen(power: np.ndarray) -> None:
    """A running mean makes a narrow null too shallow, and the draws would fill it in. So sharp dips are deepened.

    A dip is a combination of the channels that is far quieter at a node than on both sides of it.
    """
    reach = FLANK[-1]
    count = len(power) - 2 * reach
    if count <= 0:
        return
    inner = power[reach:-reach]
    sides = [
        np.mean([power[reach + sign * i :][:count] for i in FLANK], axis=0) for sign in (-1, 1)
    ]
    lower = np.linalg.cholesky(inner)
    relative = np.concatenate([whitener(side) @ lower for side in sides], axis=1)
    relative = relative.conj().mT @ relative / 2
    dips = np.flatnonzero(np.linalg.det(relative).real < DIP)
    ratio, directions = np.linalg.eigh(relative[dips])
    root = lower[dips] @ directions * np.sqrt(np.clip(ratio / DIP, 0.01, 1))[:, None]
    inner[dips] = root @ root.conj().mT
