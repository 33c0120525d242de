"""Removing an offset or a slow trend."""

from collections.abc import Iterator

import numpy as np

MAX_DEGREE = 8
PIECE = 8192  # samples whose powers are held at once, in the processor's cache


def trend_degree(cycles: float) -> int:
    """The degree that takes under 1% of the power at a frequency with `cycles` periods in the record."""
    return int(np.clip(cycles / 3, 1, MAX_DEGREE))


def remove_trend(tapered: np.ndarray, window: np.ndarray, degree: int) -> None:
    """Subtract from `tapered` (channel, sample), in place, its least-squares fit by window x polynomial.

    Fitting under the taper matters: an unweighted fit picks up the loud high frequencies at the record's ends, and
    subtracting it would put them into the quiet low ones.
    """
    sums, moments = np.zeros(2 * degree + 1), np.zeros((degree + 1, len(tapered)))
    for part, basis in _bases(window, degree):
        sums += np.concatenate([basis[:-1] @ basis[0], basis @ basis[-1]])
        moments += basis @ tapered[:, part].T
    gram = sums[np.add.outer(np.arange(degree + 1), np.arange(degree + 1))]
    coefficients = np.linalg.lstsq(gram, moments)[0].T
    for part, basis in _bases(window, degree):
        tapered[:, part] -= coefficients @ basis


def _bases(window: np.ndarray, degree: int) -> Iterator[tuple[slice, np.ndarray]]:
    """Pieces of the window's support, each with window x powers of the time from -1 to 1, (degree + 1, sample)."""
    first, last = np.argmax(window != 0), len(window) - np.argmax(window[::-1] != 0)
    buffer = np.empty((degree + 1, PIECE))
    for start in range(first, last, PIECE):
        part = slice(start, min(start + PIECE, last))
        x = np.arange(part.start - first, part.stop - first, dtype=float) * (2 / (last - first)) - 1
        basis = buffer[:, : len(x)]
        basis[0] = window[part]
        for k in range(degree):
            np.multiply(basis[k], x, out=basis[k + 1])
        yield part, basis
