"""Rank-normalised split R-hat and bulk ESS (Vehtari et al. 2021), for all parameters at once.

The values are ArviZ's, which the tests confirm. ArviZ itself is too slow for a fit that takes a
second: benchmarks/libraries.py times it.
"""

import numpy as np
import scipy.fft
import scipy.special


def _normal_scores(x: np.ndarray) -> np.ndarray:
    """The normal quantiles of the ranks of `x` (quantity, chain, draw). Ties share a rank."""
    flat = x.reshape(len(x), -1)
    size, order = flat.shape[1], np.argsort(flat, axis=1)
    rising = np.take_along_axis(flat, order, axis=1).ravel()
    new = np.concatenate([[True], rising[1:] != rising[:-1]])
    new[::size] = True
    first = np.flatnonzero(new)
    length = np.diff(first, append=rising.size)
    half_ranks = np.arange(2 * size - 1) / 2 + 1
    quantiles = scipy.special.ndtri((half_ranks - 3 / 8) / (size + 1 / 4))  # Blom's offsets
    tied = np.repeat(quantiles[2 * (first % size) + length - 1], length)
    scores = np.empty(flat.shape)
    np.put_along_axis(scores, order, tied.reshape(flat.shape), axis=1)
    return scores.reshape(x.shape)


def _variances(z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Within the chains, and of all of them together."""
    within = z.var(axis=2, ddof=1).mean(axis=1)
    return within, within * (1 - 1 / z.shape[2]) + z.mean(axis=2).var(axis=1, ddof=1)


def _ess(z: np.ndarray) -> np.ndarray:
    draws, total = z.shape[2], z[0].size
    padded = scipy.fft.next_fast_len(2 * draws, real=True)
    modes = scipy.fft.rfft(z - z.mean(axis=2, keepdims=True), padded)
    power = (modes.real**2 + modes.imag**2).mean(axis=1)
    covariance = scipy.fft.irfft(power, padded)[:, :draws] / draws
    within, pooled = _variances(z)
    rho = 1 - (within[:, None] - covariance) / pooled[:, None]
    rho[:, 0] = 1
    # Geyer's rule: sum pairs of lags while they are positive, and let none exceed the one before.
    pairs = (rho[:, 0:-1:2] + rho[:, 1::2])[:, : (draws - 1) // 2]
    last = np.minimum(np.cumprod(pairs > 0, axis=1).sum(axis=1), pairs.shape[1] - 1)
    counted = np.arange(pairs.shape[1]) < last[:, None]
    summed = np.sum(np.minimum.accumulate(pairs, axis=1) * counted, axis=1)
    time = 2 * summed - 1 + np.maximum(rho[np.arange(len(z)), 2 * last], 0)
    return total / np.maximum(time, 1 / np.log10(total))


def rhat_and_ess(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each (quantity,), from `values` (chain, draw, quantity). NaN for one that never moved."""
    half = values.shape[1] // 2
    split = np.concatenate([values[:, :half], values[:, -half:]])
    x = np.ascontiguousarray(split.transpose(2, 0, 1))
    bulk = _normal_scores(x)
    tail = _normal_scores(np.abs(x - np.median(x, axis=(1, 2), keepdims=True)))
    broken = np.where(np.ptp(x, axis=(1, 2)) > 0, 0, np.nan)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = [pooled / within for within, pooled in map(_variances, (bulk, tail))]
        return np.sqrt(np.maximum(*ratios)) + broken, _ess(bulk) + broken
