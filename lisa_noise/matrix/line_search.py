"""Finding and fitting narrow lines, and keeping them out of the continuum's fit."""

import numpy as np
import scipy.special

from lisa_noise.algebra import Split, whitener
from lisa_noise.lines import Lines
from lisa_noise.periodogram import Periodogram

FALSE_ALARM = 1e-4  # of any line, in a fit to data that have none
WIDTHS = (1, 3, 9, 27)  # Fourier bins; wider features are the splines' job
MAX_LINES = 400
MIN_GAIN = 12.0  # nats that a line must keep earning as the continuum and its neighbours are refitted
WIDEST = 40.0  # Fourier bins


def _local_level(power: np.ndarray, block: int) -> np.ndarray:
    """A running median of `power`, interpolated between blocks."""
    block = min(block, len(power))
    starts = np.append(np.arange(0, len(power) - block, block), len(power) - block)
    median = np.median(power[starts[:, None] + np.arange(block)], axis=1)
    return np.exp(np.interp(np.arange(len(power)), starts + (block - 1) / 2, np.log(median + np.finfo(float).tiny)))


def quiet(data: Periodogram) -> np.ndarray:
    """(frequency,): False around bins so far above their neighbours that they would wreck a first fit."""
    power = data.d.real**2 + data.d.imag**2
    ratio = np.max([channel / _local_level(channel, 49) for channel in power], axis=0)
    keep = np.ones(len(data.f), bool)
    for index in np.flatnonzero(ratio > 100):
        radius = int(4 * ratio[index] ** (1 / 6))  # a taper's sidelobes fall as the sixth power
        keep[max(index - radius, 0) : index + radius + 1] = False
    return keep if keep.mean() > 0.3 else ratio <= 100


def excess(lines: Lines, continuum: Split, f: np.ndarray) -> np.ndarray:
    """(frequency,): the lines' power over the continuum's, in the combination of channels where they show most."""
    white = whitener(continuum)[0]
    return np.einsum("iin->n", white.around(lines.added_to(continuum.scaled(0), f)).re)


def search(data: Periodogram, continuum: Split, lines: Lines, searchable: np.ndarray) -> Lines:
    """Refit `lines` against `continuum`, then add any that stand out where `searchable` (frequency,) is true."""
    for _ in range(len(lines)):
        others = lines.take(np.arange(1, len(lines)))
        lines = _with_line(data, continuum, others, lines.frequency[0], lines.width[0])
    for _ in range(3):  # a line of full rank takes one pass for each channel
        before = len(lines)
        for index, width in _candidates(data, lines.added_to(continuum, data.f), searchable)[: MAX_LINES - len(lines)]:
            lines = _with_line(data, continuum, lines, data.f[index], (width - 0.99) * data.df / 3)
        if len(lines) == before:
            break
    return lines


def _candidates(data: Periodogram, spectrum: Split, searchable: np.ndarray) -> list[tuple[int, int]]:
    """(index, width) of the runs of bins that hold too much whitened power, loudest first."""
    z = whitener(spectrum)[0].dot(Split(data.d.real[:, None], data.d.imag[:, None]))
    power, p = (z.re**2 + z.im**2).sum(axis=(0, 1)), len(data.d)
    level = _local_level(power, 9 * WIDTHS[-1]) / scipy.special.gammaincinv(p, 0.5)
    power = power / np.maximum(level, 1) * searchable  # a continuum that is too low for now makes no lines
    found = []
    for width in (width for width in WIDTHS if 8 * width < len(power)):
        shape = p * max(width / data.inflation, 1)
        limit = scipy.special.gammainccinv(shape, FALSE_ALARM / len(WIDTHS) / len(power)) / shape
        mean = np.convolve(power, np.ones(width) / (width * p), "same")
        found += [((mean[i] - 1 - np.log(mean[i])) * shape, i, width) for i in np.flatnonzero(mean > limit)]
    taken, chosen = np.zeros(len(power), bool), []
    for _, index, width in sorted(found, reverse=True):
        if not taken[max(index - width, 0) : index + width + 1].any():
            chosen.append((int(index), width))
        taken[max(index - width, 0) : index + width + 1] = True
    return chosen


def _with_line(data: Periodogram, continuum: Split, lines: Lines, frequency: float, width: float) -> Lines:
    """`lines` and the best further line near `frequency`, if that earns its place."""
    from scipy.optimize import minimize

    near = np.flatnonzero(np.abs(data.f - frequency) < lines.reach(width))
    f = data.f[near]
    white = whitener(lines.added_to(continuum.at(..., near), f))[0].joined()
    d, central = data.d[:, near].T, white[np.argmin(np.abs(f - frequency))]
    z, local = np.einsum("nij,nj->ni", white, d), d @ central.T
    weight = 1.0 * (np.abs(f - frequency) < data.df + 2 * width)
    x = np.array([0.0, np.log(max(width / data.df, 0.01)), 0.0])  # shift [bins], ln width [bins], ln power

    def shaped(x: np.ndarray) -> tuple[float, float, np.ndarray]:
        centre, half = frequency + x[0] * data.df, np.exp(np.clip(x[1], -30, np.log(WIDEST))) * data.df
        return centre, half, np.exp(np.clip(x[2], -50, 100)) * data.df * lines.profile(f - centre, half)

    def loss(x: np.ndarray, norm: np.ndarray, along: np.ndarray) -> float:
        profile = shaped(x)[2]
        return float(np.sum(np.log1p(profile * norm) - profile * along / (1 + profile * norm)))

    for _ in range(2):  # the line's direction and its profile, in turn
        values, vectors = np.linalg.eigh((local.T * weight) @ local.conj())
        direction = np.linalg.solve(central, vectors[:, -1])
        seen = white @ direction
        terms = np.sum(np.abs(seen) ** 2, axis=1), np.abs(np.sum(seen.conj() * z, axis=1)) ** 2
        x[2] = x[2] or np.log(values[-1])
        simplex = x + np.vstack([np.zeros(3), np.diag([0.3, -2.0, 0.5])])
        best = minimize(loss, x, terms, "Nelder-Mead", options={"initial_simplex": simplex, "xatol": 9, "fatol": 0.05})
        x = best.x
        centre, half, profile = shaped(x)
        weight = profile * terms[0] / (1 + profile * terms[0])
    gain = -best.fun / data.inflation
    return lines.plus(centre, half, direction * np.sqrt(np.exp(x[2]) * data.df), gain) if gain > MIN_GAIN else lines
