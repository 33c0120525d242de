"""Removing an offset, a trend, or whatever else below the band would leak into it."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

PIECE = 8192  # samples whose polynomials are held at once, in the processor's cache
KEPT_PIECES = 40  # whose polynomials are kept for the next call: a week of LISA data, in 24 MB
USUAL_DEGREE = 8  # follows an orbit's drifts over a week to rounding
HIGHEST_DEGREE = 256  # costs a second for a week
DEGREES_PER_CYCLE = 1 / 3, 0.8  # of fmin, usually and at most: both take under 1% of the first bin
# Measured on white noise, for the difference in ln S between our usual and our gentle taper: its
# variance per Fourier bin, and a bound on its bias.
SCATTER, BIAS = 0.25, 0.05
LOUD = 1e4  # times the power of the band's first bins: about what our taper suppresses nearby


def trend_degrees(cycles: float) -> tuple[int, int]:
    """The usual and the highest degree, for a band that starts at `cycles` periods per record."""
    usual, highest = (max(int(share * cycles), 1) for share in DEGREES_PER_CYCLE)
    usual = min(usual, USUAL_DEGREE)
    return usual, min(highest, HIGHEST_DEGREE) if cycles > 20 else usual


def leaks(d: np.ndarray, band: slice) -> bool:
    """Whether a combination of the channels of `d` (channel, bin) is loud below the `band`."""
    inside = d[:, band.start : band.start + max(band.start // 2, 8 * len(d))]
    scale = np.linalg.norm(inside, axis=1, keepdims=True)
    covariance = (inside / scale) @ (inside / scale).conj().T + 1e-14 * np.eye(len(d))
    root = np.linalg.cholesky(covariance / inside.shape[1])
    below = np.linalg.solve(root, d[:, 1 : band.start // 2 + 1] / scale)
    return bool(np.any(np.abs(below) ** 2 > LOUD))


def is_quieter(one: np.ndarray, other: np.ndarray, clearly: bool) -> bool:
    """Whether the Fourier bins `one` (channel, bin) hold less power than `other`.

    In some octave, ln det S must be lower by more than it is higher in any. To be `clearly` lower,
    it must be so by more than two tapers of one record differ by chance.
    """
    width = min(4 * len(one), one.shape[1])
    count = min(one.shape[1] // width, 1024)

    def log_determinants(d: np.ndarray) -> np.ndarray:
        blocks = d[:, : count * width].reshape(-1, count, width).swapaxes(0, 1)
        return 2 * np.log(np.linalg.svdvals(blocks) + 1e-300).sum(axis=-1)

    edges = 4 * (2 ** np.arange(32) - 1)
    edges = edges[edges <= count // 2]
    fall = np.add.reduceat(log_determinants(other) - log_determinants(one), edges)
    blocks = np.diff(edges, append=count)
    fall /= blocks
    chance = 4 * np.sqrt(SCATTER * len(one) / (width * blocks)) + BIAS * len(one)
    margin = chance if clearly else 0.0
    return bool(np.any(fall > np.maximum(margin, np.max(-fall - margin))))


def remove_trend(
    tapered: np.ndarray, window: np.ndarray, degree: int, known: np.ndarray | None = None
) -> None:
    """Subtract from `tapered` (channel, sample), in place, its fit by `window` x polynomial.

    The least-squares fit looks only at the samples that are `known` (sample,), by default all.
    Fitting under the taper matters: an unweighted fit picks up the loud high frequencies at the
    record's ends, and subtracting it would put them into the quiet low ones.
    """
    products = np.zeros((degree + 1, len(tapered) + 2))
    for part, basis in _bases(window, degree):
        weight = window[part] if known is None else window[part] * known[part]
        rows = np.vstack([weight, weight * basis[-1], tapered[:, part]])
        rows *= weight
        products += basis @ rows.T
    with_first, with_last, moments = products[:, 0], products[:, 1], products[:, 2:]
    # 2 T_i T_j = T_(i+j) + T_|i-j| gives the normal equations from two of their rows.
    sums = np.concatenate([with_first[:-1], 2 * with_last - with_first[::-1]])
    i, j = np.indices((degree + 1, degree + 1))
    coefficients = np.linalg.lstsq((sums[i + j] + sums[abs(i - j)]) / 2, moments)[0].T
    for part, basis in _bases(window, degree):
        tapered[:, part] -= coefficients @ basis * window[part]


def _bases(window: np.ndarray, degree: int) -> Iterator[tuple[slice, np.ndarray]]:
    """Pieces of the window's support, each with its Chebyshev polynomials (order, sample)."""
    support = window != 0
    first, last = int(np.argmax(support)), len(window) - int(np.argmax(support[::-1]))
    is_small = degree <= USUAL_DEGREE and last - first <= KEPT_PIECES * PIECE
    for start in range(first, last, PIECE):
        basis = (_kept_chebyshev if is_small else _chebyshev)(start - first, last - first, degree)
        yield slice(start, start + basis.shape[1]), basis


def _chebyshev(start: int, size: int, degree: int) -> np.ndarray:
    """The polynomials over `size` samples, in the piece from `start`: (order, sample)."""
    twice_x = np.arange(start, min(start + PIECE, size), dtype=float) * (4 / size) - 2
    basis = np.empty((degree + 1, len(twice_x)))
    basis[0], basis[1] = 1.0, twice_x / 2
    for k in range(1, degree):
        np.multiply(basis[k], twice_x, out=basis[k + 1])
        basis[k + 1] -= basis[k - 1]
    return basis


_kept_chebyshev = lru_cache(maxsize=KEPT_PIECES)(_chebyshev)
