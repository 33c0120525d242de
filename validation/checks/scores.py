"""How far an estimate E lies from the truth S. Both are (frequency, p, p), on the Fourier bins."""

import math
from itertools import pairwise

import numpy as np

from lisa_noise.linalg.matrices import (
    cholesky,
    coherency,
    log_density,
    psds,
    smallest_eigenvalue,
    solve_lower,
    whitening,
)
from validation.check import Band


def divergence(estimate: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """(frequency,): tr(E^-1 S) - ln det(E^-1 S) - p [nats], or NaN where E is indefinite."""
    ratio = solve_lower(cholesky(estimate), cholesky(truth))
    return (
        np.sum(np.abs(ratio) ** 2, axis=(-2, -1))
        - 2 * np.log(psds(ratio)).sum(axis=-1)
        - truth.shape[-1]
    )


def kl(estimate: np.ndarray, truth: np.ndarray) -> float:
    """The divergence summed over bins [nats]; infinite if the estimate is indefinite anywhere."""
    total = float(divergence(estimate, truth).sum())
    return math.inf if math.isnan(total) else total


def log_likelihood(estimate: np.ndarray, d: np.ndarray) -> float:
    """Whittle's, of the Fourier bins `d` (channel, frequency). NaN for an indefinite estimate."""
    return log_density(*whitening(estimate), d)


def bands(f: np.ndarray, ratio: float = 10.0, least: int = 1) -> list[Band]:
    """Bands [Hz] that cover `f`, each of `least` bins or more, cut at 1 mHz times `ratio`^k."""
    powers = np.arange(
        math.floor(math.log(f[0] / 1e-3, ratio)), math.ceil(math.log(f[-1] / 1e-3, ratio)) + 1
    )
    edges, used = [float(f[0])], 0
    for edge in 1e-3 * ratio ** powers.astype(float):
        below = int(np.searchsorted(f, edge))
        if min(below - used, len(f) - below) >= max(least, 2):
            edges.append(float(edge))
            used = below
    return list(pairwise([*edges, float(f[-1])]))


def band_index(f: np.ndarray, edges: list[Band]) -> np.ndarray:
    """(frequency,) which of the adjoining bands each frequency lies in."""
    return np.searchsorted([low for low, _ in edges[1:]], f, side="right")


def riae(estimate: np.ndarray, truth: np.ndarray) -> float:
    """Relative integrated absolute error, in the Frobenius norm. It sees only the loudest bins."""
    return float(
        np.linalg.norm(estimate - truth, axis=(-2, -1)).sum()
        / np.linalg.norm(truth, axis=(-2, -1)).sum()
    )


def quantities(spectrum: np.ndarray) -> dict[str, np.ndarray]:
    """What bands are drawn for, each (..., frequency, component), from (..., frequency, p, p)."""
    found = {"PSDs": psds(spectrum)}
    rows, columns = np.triu_indices(spectrum.shape[-1], 1)
    if len(rows):
        pairs = coherency(spectrum)[..., rows, columns]
        found["coherencies"] = np.concatenate([pairs.real, pairs.imag], axis=-1)
        found["smallest eigenvalue"] = smallest_eigenvalue(spectrum)[..., None]
    return found


def coverage(draws: np.ndarray, truth: np.ndarray, level: float = 0.9) -> dict[str, np.ndarray]:
    """For each of `quantities`, (frequency,): the share whose central band holds the truth."""
    true = quantities(truth)
    covered = {}
    for name, drawn in quantities(draws).items():
        ends = [(1 - level) / 2, (1 + level) / 2]
        low, high = np.quantile(drawn, ends, axis=0, method="weibull")  # covers without bias
        covered[name] = np.mean((low <= true[name]) & (true[name] <= high), axis=-1)
    return covered
