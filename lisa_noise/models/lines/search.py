"""Finding and fitting narrow lines, and keeping them out of the continuum's fit."""

import numpy as np
import scipy.special

from lisa_noise.bins import Bins
from lisa_noise.linalg.algebra import RealImag, whitened, whitener
from lisa_noise.models.lines.profiles import Lines
from lisa_noise.periodogram import Periodogram

FALSE_ALARM = 1e-4  # of any line, in a fit to data that have none
WIDTHS = (1, 3, 9, 27)  # Fourier bins; wider features are the splines' job
MAX_LINES = 400
MIN_GAIN = (
    12.0  # nats that a line must keep earning as the continuum and its neighbours are refitted
)
RULING = (
    0.5  # a line's power over the continuum's, in the combination of channels where it shows most
)
WIDEST = 100.0  # Fourier bins of half width
BROADEST = 0.1  # half width over frequency


def _local_level(power: np.ndarray, block: int) -> np.ndarray:
    """A running median of `power`, interpolated between blocks."""
    block = min(block, len(power))
    starts = np.append(np.arange(0, len(power) - block, block), len(power) - block)
    median = np.median(power[starts[:, None] + np.arange(block)], axis=1)
    return np.exp(
        np.interp(
            np.arange(len(power)), starts + (block - 1) / 2, np.log(median + np.finfo(float).tiny)
        )
    )


def quiet(data: Periodogram) -> np.ndarray:
    """(frequency,): False around bins so far above their neighbours that they would wreck a first fit."""
    power = data.d.real**2 + data.d.imag**2
    ratio = np.max([channel / _local_level(channel, 49) for channel in power], axis=0)
    keep = np.ones(len(data.f), bool)
    for index in np.flatnonzero(ratio > 100):
        radius = int(4 * ratio[index] ** (1 / 6))  # a taper's sidelobes fall as the sixth power
        keep[max(index - radius, 0) : index + radius + 1] = False
    return keep if keep.mean() > 0.3 else ratio <= 100


def without(lines: Lines, continuum: RealImag, raw: Bins) -> Bins:
    """The continuum's data. Bins that a line rules are dropped; the others hold the continuum's expected share."""
    if not len(lines):
        return raw
    total = lines.added_to(continuum, raw.f)
    excess = np.einsum("iin->n", whitened(continuum, total).re) - len(total.re)
    white = whitener(total)[0]
    wiener = continuum.dot(white.adjoint()).dot(white)
    return Bins(
        raw.f,
        raw.weight * (excess < RULING),
        continuum.plus(wiener.congruence(raw.power.minus(total))),
    )


def search(data: Periodogram, continuum: RealImag, lines: Lines, searchable: np.ndarray) -> Lines:
    """Refit `lines` against `continuum`, then add any that stand out where `searchable` (frequency,) is true."""
    for _ in range(len(lines)):
        others = lines.take(np.arange(1, len(lines)))
        lines = _with_line(data, continuum, others, lines.frequency[0], lines.width[0])
    for _ in range(3):  # a line of full rank takes one pass for each channel
        before = len(lines)
        for index, width in _candidates(data, lines.added_to(continuum, data.f), searchable)[
            : MAX_LINES - len(lines)
        ]:
            lines = _with_line(
                data, continuum, lines, data.f[index], np.array([0.03, 0.3]) * width * data.df
            )
        if len(lines) == before:
            break
    return lines


def _candidates(
    data: Periodogram, spectrum: RealImag, searchable: np.ndarray
) -> list[tuple[int, int]]:
    """(index, width) of the runs of bins that hold too much whitened power, loudest first."""
    z = whitener(spectrum)[0].dot(RealImag(data.d.real[:, None], data.d.imag[:, None]))
    power, p = (z.re**2 + z.im**2).sum(axis=(0, 1)), len(data.d)
    level = _local_level(power, 9 * WIDTHS[-1]) / scipy.special.gammaincinv(p, 0.5)
    power = (
        power / np.maximum(level, 1) * searchable
    )  # a continuum that is too low for now makes no lines
    found = []
    for width in (width for width in WIDTHS if 8 * width < len(power)):
        shape = p * max(width / data.inflation, 1)
        limit = scipy.special.gammainccinv(shape, FALSE_ALARM / len(WIDTHS) / len(power)) / shape
        mean = np.convolve(power, np.ones(width) / (width * p), "same")
        found += [
            ((mean[i] - 1 - np.log(mean[i])) * shape, i, width)
            for i in np.flatnonzero(mean > limit)
        ]
    taken, chosen = np.zeros(len(power), bool), []
    for _, index, width in sorted(found, reverse=True):
        if not taken[max(index - width, 0) : index + width + 1].any():
            chosen.append((int(index), width))
        taken[max(index - width, 0) : index + width + 1] = True
    return chosen


def _with_line(
    data: Periodogram, continuum: RealImag, lines: Lines, frequency: float, width: np.ndarray
) -> Lines:
    """`lines` and the best further line near `frequency`, if that is narrow and earns its place."""
    from scipy.optimize import minimize

    near = np.flatnonzero(np.abs(data.f - frequency) < 2 * lines.reach(width))
    f, unit = data.f[near], data.df + width.sum()
    white = whitener(lines.added_to(continuum.at(..., near), f))[0].joined()
    d, central = data.d[:, near].T, white[np.argmin(np.abs(f - frequency))]
    z, local = np.einsum("nij,nj->ni", white, d), d @ central.T
    weight = 1.0 * (np.abs(f - frequency) < 1.5 * unit)

    def shaped(x: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """Centre, widths and profile from a shift and the logarithms of the widths and the peak, all near 1."""
        sizes = np.exp(np.clip(x[1:], -40, 60)) * unit
        return (
            frequency + x[0] * unit,
            sizes[:2],
            sizes[2] * lines.profile(f - frequency - x[0] * unit, sizes[:2]),
        )

    def loss(x: np.ndarray, norm: np.ndarray, along: np.ndarray) -> float:
        """-ln L, with a flat prior on each width's share: one that shrank to nothing could not grow back."""
        profile, lopsided = shaped(x)[2], 2 * np.logaddexp(x[1], x[2]) - x[1] - x[2] - np.log(4)
        return float(
            np.sum(np.log1p(profile * norm) - profile * along / (1 + profile * norm)) + lopsided
        )

    x = np.array([0.0, *np.log(width / unit), np.nan])
    for _ in range(2):  # the line's direction and its profile, in turn
        values, vectors = np.linalg.eigh((local.T * weight) @ local.conj())
        direction = np.linalg.solve(central, vectors[:, -1])
        seen = white @ direction
        terms = np.sum(np.abs(seen) ** 2, axis=1), np.abs(np.sum(seen.conj() * z, axis=1)) ** 2
        x = np.nan_to_num(x, nan=np.log(values[-1] * data.df / unit))
        simplex = x + np.vstack([np.zeros(4), np.diag([0.2, -2.0, -1.0, 0.5])])
        best = minimize(
            loss,
            x,
            terms,
            "Nelder-Mead",
            options={"initial_simplex": simplex, "xatol": 99, "fatol": 0.05},
        )
        x = best.x
        centre, widths, profile = shaped(x)
        weight = profile * terms[0] / (1 + profile * terms[0]) + 1e-12
    gain, widest = (
        -best.fun / data.inflation,
        np.clip(BROADEST * centre, 3 * data.df, WIDEST * data.df),
    )
    if (
        gain > MIN_GAIN
        and widths.sum() < widest
        and data.f[0] - widest < centre < data.f[-1] + widest
    ):
        return lines.plus(centre, widths, direction * np.sqrt(np.exp(x[3]) * unit), gain)
    return lines
