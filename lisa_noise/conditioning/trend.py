"""Removing an offset or a slow trend."""

from collections.abc import Iterator

import numpy as np

from lisa_noise.periodogram import Periodogram

PIECE = 8192  # samples whose polynomials are held at once, in the processor's cache
LOUD = (
    1e4  # a bin under the band with this much more power than the band's first bins leaks into them
)


def trend_degree(cycles: float, stubborn: bool = False) -> int:
    """The polynomial's degree, for a band that starts at `cycles` periods per record. It takes under 1% there.

    A `stubborn` trend gets as high a degree as the band allows, which follows waves up to about an eighth of fmin.
    """
    return int(
        np.clip(0.8 * cycles, 1, 256) if stubborn and cycles > 20 else np.clip(cycles / 3, 1, 8)
    )


def leaks(whole: Periodogram, fmin: float) -> bool:
    """Whether some combination of the channels is so loud under `fmin` that it reaches the band through the taper."""
    first = int(np.searchsorted(whole.f, fmin))
    inside = whole.d[:, first : first + max(first // 2, 8 * len(whole.d))]
    scale = np.linalg.norm(inside, axis=1, keepdims=True)
    covariance = (inside / scale) @ (inside / scale).conj().T + 1e-14 * np.eye(len(scale))
    below = np.linalg.solve(
        np.linalg.cholesky(covariance / inside.shape[1]), whole.d[:, : first // 2] / scale
    )
    return bool(np.any(np.abs(below) ** 2 > LOUD))


def remove_trend(tapered: np.ndarray, window: np.ndarray, degree: int) -> None:
    """Subtract from `tapered` (channel, sample), in place, its least-squares fit by window x polynomial.

    Fitting under the taper matters: an unweighted fit picks up the loud high frequencies at the record's ends, and
    subtracting it would put them into the quiet low ones.
    """
    with_first, with_last, moments = (
        np.zeros(degree + 1),
        np.zeros(degree + 1),
        np.zeros((degree + 1, len(tapered))),
    )
    for part, basis in _bases(window, degree):
        with_first += basis @ basis[0]
        with_last += basis @ basis[-1]
        moments += basis @ tapered[:, part].T
    # 2 T_i T_j = T_(i+j) + T_|i-j| gives the normal equations from two of their rows.
    sums = np.concatenate([with_first[:-1], 2 * with_last - with_first[::-1]])
    i, j = np.indices((degree + 1, degree + 1))
    coefficients = np.linalg.lstsq((sums[i + j] + sums[abs(i - j)]) / 2, moments)[0].T
    for part, basis in _bases(window, degree):
        tapered[:, part] -= coefficients @ basis


def _bases(window: np.ndarray, degree: int) -> Iterator[tuple[slice, np.ndarray]]:
    """Pieces of the window's support, each with window x Chebyshev polynomials, (degree + 1, sample)."""
    first, last = int(np.argmax(window != 0)), len(window) - int(np.argmax(window[::-1] != 0))
    buffer = np.empty((degree + 1, PIECE))
    for start in range(first, last, PIECE):
        part = slice(start, min(start + PIECE, last))
        twice_x = (
            np.arange(part.start - first, part.stop - first, dtype=float) * (4 / (last - first)) - 2
        )
        basis = buffer[:, : len(twice_x)]
        basis[0], basis[1] = window[part], window[part] * twice_x / 2
        for k in range(1, degree):
            np.multiply(basis[k], twice_x, out=basis[k + 1])
            basis[k + 1] -= basis[k - 1]
        yield part, basis
