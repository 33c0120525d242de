"""Filling short gaps with draws from the noise, given the samples around them.

Zeros or an interpolation would spread the loud high frequencies over the quiet low ones and the nulls. A draw from the
conditional Gaussian does not, but it needs the spectrum, which needs the filled data. So the two are updated in turn
(stochastic expectation-maximisation), with a running mean of the periodogram as the spectrum.
"""

import logging
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import scipy.fft
from scipy.linalg import cho_factor, cho_solve

from lisa_noise.conditioning.trend import remove_trend
from lisa_noise.conditioning.windows import GROUP
from lisa_noise.errors import InputError
from lisa_noise.globalfit import whitener
from lisa_noise.series import TimeSeries

BLOCK = 8  # Fourier bins per node of the spectrum; each node also takes in half of either neighbour
FLOOR = 1e-17  # of the loudest level: keeps the precision matrix within reach of float64
OUTSIDE_FLOOR = 1e-8  # the same above the band, where a filter may have left nothing
SETTLED = 0.7  # no node's ln det S falls by more than this in a round
MAX_ROUNDS = 25
DRAWS = 3  # rounds with draws, after those with the conditional mean have settled
MAX_STEPS = 60  # of conjugate gradients, per round
TOLERANCE = 0.5  # chi-squared that a solution may be short of the exact one

log = logging.getLogger(__name__)


def fill(tapered: TimeSeries, holes: np.ndarray, band: tuple[float, float], degree: int, seed: int) -> TimeSeries:
    """`tapered`, with its samples `holes` drawn and its trend of `degree` removed again."""
    assert tapered.window is not None
    log.info("Filling %d samples in short gaps", len(holes))
    size, window = tapered.size, tapered.window
    scale = tapered.values.std(axis=1, keepdims=True)
    values = tapered.values / scale
    f = scipy.fft.rfftfreq(size, tapered.dt)
    groups = _groups(holes, len(values), size)
    rng = np.random.default_rng(seed)
    previous, draws = None, 0
    for _ in range(MAX_ROUNDS):
        d = scipy.fft.rfft(values, norm="ortho")
        nodes, roots = _whitening_filter(d, f, band)
        level = -2 * np.log(np.diagonal(roots).real).sum(axis=-1)
        fall = (
            np.inf if previous is None else (previous - level)[(nodes >= band[0]) & (nodes <= band[1])].max(initial=0)
        )
        previous = level
        draws += bool(draws or fall < SETTLED)
        root = np.array([[np.interp(f, nodes, entry) for entry in row] for row in roots])
        white = -np.einsum("ijf,jf->if", root, d)
        if draws:
            noise = rng.standard_normal(values.shape) * (window / np.sqrt(np.mean(window**2)))
            white += scipy.fft.rfft(noise, norm="ortho")
        pull = scipy.fft.irfft(np.einsum("jif,jf->if", root.conj(), white), size, norm="ortho")[:, holes]
        step, solved = _solve(np.einsum("kif,kjf->ijf", root.conj(), root), pull, holes, groups, size)
        values[:, holes] += step
        remove_trend(values, window, degree)
        log.debug("fall %.3g draws %d solved %s", fall, draws, solved)
        if draws >= DRAWS and solved:
            return replace(tapered, values=values * scale)
    raise InputError(
        f"Too little is left between the gaps: {len(holes):,} missing samples in {1 + np.sum(np.diff(holes) > 1):,} "
        "short gaps hide the quietest part of the spectrum. Pick a time range with fewer gaps."
    )


def _whitening_filter(d: np.ndarray, f: np.ndarray, band: tuple[float, float]) -> tuple[np.ndarray, np.ndarray]:
    """Nodes [Hz], and L^-1 of the smoothed periodogram at them, (p, p, node)."""
    channels = len(d)
    width = max(BLOCK, 2 * channels)
    count = len(f) // width
    blocks = d[:, : count * width].reshape(channels, count, width)
    power = np.einsum("inb,jnb->nij", blocks, blocks.conj()) / width
    padded = np.concatenate([power[:1], power, power[-1:]])
    power = (padded[:-2] + 2 * power + padded[2:]) / 4
    nodes = f[: count * width].reshape(count, width).mean(axis=1)
    diagonal = np.einsum("nii->ni", power).real
    typical = np.quantile(diagonal, 0.9, axis=0)
    floor = np.where(nodes[:, None] > 1.25 * band[1], OUTSIDE_FLOOR, FLOOR) * typical + 1e-13 * diagonal
    return nodes, whitener(power + floor[..., None] * np.eye(channels)).transpose(1, 2, 0)


def _groups(holes: np.ndarray, channels: int, size: int) -> list[slice]:
    """Cut `holes` at their widest spacings, into groups that are small enough to solve for directly."""
    groups, pending = [], [(0, len(holes))]
    while pending:
        first, last = pending.pop()
        spacing = np.diff(holes[first:last])
        widest = spacing.max(initial=1)
        if widest == 1 or (channels * (last - first) <= GROUP and widest < size / (2 * BLOCK)):
            groups.append(slice(first, last))
        else:
            cuts = np.flatnonzero(spacing == widest)
            cut = first + 1 + int(cuts[len(cuts) // 2])
            pending += [(first, cut), (cut, last)]
    return groups


def _solve(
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
    for count in range(MAX_STEPS):
        if error < TOLERANCE:
            log.debug("%d steps", count)
            return solution, True
        spread[:, holes] = direction
        image = scipy.fft.irfft(np.einsum("ijf,jf->if", precision, scipy.fft.rfft(spread)), size)[:, holes]
        length = error / np.vdot(direction, image)
        solution += length * direction
        residual -= length * image
        smoothed = precondition(residual)
        error, before = np.vdot(residual, smoothed), error
        direction = smoothed + error / before * direction
    return solution, False


def _block_inverse(kernel: np.ndarray, holes: np.ndarray, groups: list[slice]) -> Callable[[np.ndarray], np.ndarray]:
    """The inverse of Q within each group, from its kernel (p, p, lag). Groups of one pattern share a factor."""
    factors = {}
    patterns = [(holes[group] - holes[group.start]).tobytes() for group in groups]
    for group, pattern in zip(groups, patterns, strict=True):
        if pattern not in factors:
            lags = np.subtract.outer(holes[group], holes[group])
            matrix = np.block([[entry[lags] for entry in row] for row in kernel])
            matrix[np.diag_indices_from(matrix)] *= 1 + 1e-15 * len(matrix)  # rounding must not make it indefinite
            factors[pattern] = cho_factor(matrix, overwrite_a=True, check_finite=False)

    def apply(residual: np.ndarray) -> np.ndarray:
        result = np.empty_like(residual)
        for group, pattern in zip(groups, patterns, strict=True):
            solved = cho_solve(factors[pattern], residual[:, group].ravel(), check_finite=False)
            result[:, group] = solved.reshape(len(residual), -1)
        return result

    return apply
