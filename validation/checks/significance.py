"""How surprising whitened data are.

A right estimate leaves Fourier bins z with E[z z^H] = I, but not independent ones. The inflation is
the number of bins that are worth one independent bin.
"""

from functools import partial

import numpy as np
import scipy.fft
from scipy import special

from lisa_noise.linalg import scan
from lisa_noise.linalg.algebra import RealImag
from validation.check import TINY_P, Measurement, Range

BLOCK = 32  # Fourier bins over which the correlation of neighbours is taken as constant
LAGS = 6  # hold nine tenths of that correlation, even for power that grows as t^4 through a record
BIAS = 12  # found by simulation
RUN = 16  # blocks in the running mean, which finds a weak correlation in a wide band
SIGNIFICANT = 4.0  # standard errors, for a local inflation to be told from the band's
TIME_PARTS = 64  # of a record, in which its level is measured
TIME_SAMPLES = 1000  # in each at least, so that noise raises the inflation by under 0.2%
LOG_RATIOS = np.geomspace(1e-4, 70, 400)  # among which the ends of an allowed range are found


def block_inflation(z: np.ndarray, block: int = BLOCK) -> tuple[np.ndarray, np.ndarray]:
    """(block,) twice: the inflation of `z` (frequency, p), and its error for independent bins.

    Noise whose level changes through the record, as it does near a drifting null, has correlated
    Fourier bins. That multiplies the variance of their mean power by
    1 + (2 / p) sum over lags of |E z_k z_{k+lag}^H|^2. The excess over 1 comes out too high, by
    about `BIAS` p / block of itself.
    """
    size, p = z.shape
    blocks = z[: size // block * block].reshape(-1, block, p)
    blocks = blocks / np.sqrt(np.mean(np.abs(blocks) ** 2, axis=1, keepdims=True) + TINY_P)
    power, conjugate = np.sum(np.abs(blocks) ** 2, axis=-1), blocks.conj()
    total, variance = np.zeros((2, len(blocks)))
    for lag in range(1, LAGS + 1):
        pairs = (block - lag) * (block - lag - 1)
        products = blocks[:, :-lag].swapaxes(1, 2) @ conjugate[:, lag:]
        by_chance = np.sum(power[:, :-lag] * power[:, lag:], axis=1)
        total += (np.sum(np.abs(products) ** 2, axis=(1, 2)) - by_chance) / pairs
        variance += (by_chance / (p * pairs)) ** 2
    return 1 + 2 * total / p, 2 * np.sqrt(variance) / p


def peak_inflation(z: np.ndarray) -> float:
    """The inflation that holds far in the tails, if the whole band changes its level in time.

    If the power of `z` (frequency, p) goes as w(t), a sum of bins has its variance inflated by
    <w^2> / <w>^2. Its rare high values come from the loudest times, though, and follow
    <w^3> / (<w^2> <w>). For a steady level under a taper the two all but agree.
    """
    power = np.mean(np.abs(scipy.fft.ifft(z, scipy.fft.next_fast_len(len(z)), axis=0)) ** 2, axis=1)
    parts = np.array_split(power, int(np.clip(z.size // TIME_SAMPLES, 1, TIME_PARTS)))
    w = np.array([part.mean() for part in parts])
    if not w.any():
        return 1.0
    w /= w.mean()
    return float(np.mean(w**3) / np.mean(w**2))


def local_inflation(z: np.ndarray) -> np.ndarray:
    """(frequency,): the inflation of `z` (frequency, p), from the bins' own correlation.

    It is `peak_inflation`, or the blocks' where that is significantly higher. Taking every block's
    noisy value would blunt the tests of narrow windows.
    """
    if len(z) < BLOCK:
        return np.ones(len(z))
    measured, error = block_inflation(z)
    everywhere = peak_inflation(z)
    expected = everywhere + (everywhere - 1) * BIAS * z.shape[1] / BLOCK
    error *= expected**2  # correlated bins measure it less well
    inflation = np.full(len(measured), everywhere)
    for width in (2 * len(measured), RUN, 1):
        first = np.arange(len(measured)) - width // 2
        spans = np.column_stack([first, first + width]).clip(0, len(measured))
        count = np.ptp(spans, axis=1)
        local = scan.window_sums(measured, spans) / count
        local_error = np.sqrt(scan.window_sums(error**2, spans)) / count
        higher = local > expected + SIGNIFICANT * local_error
        inflation = np.where(higher, np.maximum(local, inflation), inflation)
    return np.pad(np.repeat(inflation, BLOCK), (0, len(z) % BLOCK), mode="edge")


def deviance(
    eigenvalues: np.ndarray, count: np.ndarray, n_estimate: np.ndarray | None = None
) -> np.ndarray:
    """`scan.deviance` of the matrices that have these `eigenvalues` (window, p)."""
    diagonal = np.eye(eigenvalues.shape[-1])[..., None] * eigenvalues.T
    return scan.deviance(RealImag(diagonal, np.zeros_like(diagonal)), count, n_estimate)


def power_ratio(eigenvalues: np.ndarray, count: float, n_estimate: float | None) -> Measurement:
    """The one of a window's `eigenvalues` (p,) that lies furthest from 1, as a measurement.

    Its range is that in which the window passes while the other eigenvalues stay as they are.
    """
    eigenvalues = np.maximum(eigenvalues, TINY_P)
    *others, worst = eigenvalues[np.argsort(eigenvalues - np.log(eigenvalues))].tolist()
    within = partial(ratio_range, count=count, n_estimate=n_estimate, others=tuple(others))
    return Measurement("power ratio", worst, within=within)


def ratio_range(
    sigmas: float, count: float, n_estimate: float | None = None, others: tuple[float, ...] = ()
) -> tuple[float, float]:
    """The ratios of power, over `count` independent bins, that lie within `sigmas` of 1."""
    limit = special.chdtri((len(others) + 1) ** 2, special.erfc(sigmas / np.sqrt(2)))

    def score(log_ratios: np.ndarray, others: tuple[float, ...]) -> np.ndarray:
        ones = np.ones(len(log_ratios))
        eigenvalues = np.column_stack([np.exp(log_ratios), np.outer(ones, others)])
        return deviance(
            eigenvalues, count * ones, None if n_estimate is None else n_estimate * ones
        )

    if score(np.zeros(1), others)[0] > limit:  # they fail by themselves, so leave them out
        others = (1.0,) * len(others)
    low, high = (np.interp(limit, score(side, others), side) for side in (-LOG_RATIOS, LOG_RATIOS))
    return float(np.exp(low)), float(np.exp(high))


def _sigmas(p_value: np.ndarray, far: np.ndarray) -> np.ndarray:
    """The normal score with this two-sided `p_value`, or `far` where the p-value underflows."""
    return np.where(p_value > TINY_P, -special.ndtri(np.clip(p_value, TINY_P, 1) / 2), far)


def chi_squared_sigmas(statistic: np.ndarray | float, dof: np.ndarray | float) -> np.ndarray:
    """The normal score that is as surprising as this chi-squared `statistic`."""
    return _sigmas(special.chdtrc(dof, statistic), np.sqrt(np.abs(statistic - dof)))


def reduced_chi_squared_range(sigmas: float, dof: float) -> Range:
    """The values of chi-squared per degree of freedom that lie within `sigmas`."""
    return None, float(special.chdtri(dof, special.erfc(sigmas / np.sqrt(2))) / dof)


def normal_distance(z: np.ndarray) -> float:
    """Kolmogorov's distance of the real and imaginary parts of `z` from a normal law."""
    levels = special.ndtr(np.sqrt(2) * np.sort(np.concatenate([z.real.ravel(), z.imag.ravel()])))
    expected = (np.arange(len(levels)) + 0.5) / len(levels)
    return float(np.max(np.abs(levels - expected)) + 0.5 / len(levels))


def kolmogorov_sigmas(distance: np.ndarray, samples: np.ndarray) -> np.ndarray:
    """The normal score of a `distance` among so many independent `samples`."""
    scaled = distance * np.sqrt(samples)
    return _sigmas(special.kolmogorov(scaled), 2 * scaled)


def kolmogorov_range(sigmas: float, samples: float) -> Range:
    """The distances that lie within `sigmas`."""
    return None, float(special.kolmogi(special.erfc(sigmas / np.sqrt(2))) / np.sqrt(samples))
