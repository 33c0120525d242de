"""Solving with the precision matrix of the missing samples, in time and memory that grow with the record."""

from collections.abc import Callable

import numpy as np
import scipy.fft
from scipy.linalg import cho_factor, cho_solve

from lisa_noise.conditioning.windows import GROUP

MAX_STEPS = 60  # of conjugate gradients
TOLERANCE = 0.5  # chi-squared that a solution may be short of the exact one


def group_holes(holes: np.ndarray, channels: int, size: int) -> list[slice]:
    """Cut `holes` at their widest spacings, into groups that are small enough to solve for directly."""
    groups, pending = [], [(0, len(holes))]
    while pending:
        first, last = pending.pop()
        spacing = np.diff(holes[first:last])
        widest = spacing.max(initial=1)
        if widest == 1 or (channels * (last - first) <= GROUP and widest < size / 16):
            groups.append(slice(first, last))
        else:
            cuts = np.flatnonzero(spacing == widest)
            cut = first + 1 + int(cuts[len(cuts) // 2])
            pending += [(first, cut), (cut, last)]
    return groups


def solve(
    precision: np.ndarray, pull: np.ndarray, holes: np.ndarray, groups: list[slice], size: int
) -> tuple[np.ndarray, bool]:
    """Solve Q x = pull, (channel, hole), for the precision matrix Q of the holes. Also says whether that converged.

    Conjugate gradients, stopped on the preconditioned residual: the plain one, which scipy's uses, sees only the
    quietest frequencies.
    """
    precondition = _block_inverse(scipy.fft.irfft(precision, size), holes, groups)
    spread = np.zeros((len(pull), size))
    solution, residual = np.zeros_like(pull), pull.copy()
    direction = precondition(residual)
    error = np.vdot(residual, direction)
    for _ in range(MAX_STEPS):
        if error < TOLERANCE:
            return solution, True
        spread[:, holes] = direction
        image = scipy.fft.irfft(np.einsum("ijf,jf->if", precision, scipy.fft.rfft(spread)), size)[
            :, holes
        ]
        length = error / np.vdot(direction, image)
        solution += length * direction
        residual -= length * image
        smoothed = precondition(residual)
        error, before = np.vdot(residual, smoothed), error
        direction = smoothed + error / before * direction
    return solution, False


def _block_inverse(
    kernel: np.ndarray, holes: np.ndarray, groups: list[slice]
) -> Callable[[np.ndarray], np.ndarray]:
    """The inverse of Q within each group, from its kernel (p, p, lag). Groups of one pattern share a factor."""
    factors = {}
    patterns = [(holes[group] - holes[group.start]).tobytes() for group in groups]
    for group, pattern in zip(groups, patterns, strict=True):
        if pattern not in factors:
            lags = np.subtract.outer(holes[group], holes[group])
            matrix = np.block([[entry[lags] for entry in row] for row in kernel])
            matrix[np.diag_indices_from(matrix)] *= 1 + 1e-15 * len(
                matrix
            )  # rounding must not make it indefinite
            factors[pattern] = cho_factor(matrix, overwrite_a=True, check_finite=False)

    def apply(residual: np.ndarray) -> np.ndarray:
        result = np.empty_like(residual)
        for group, pattern in zip(groups, patterns, strict=True):
            solved = cho_solve(factors[pattern], residual[:, group].ravel(), check_finite=False)
            result[:, group] = solved.reshape(len(residual), -1)
        return result

    return apply
