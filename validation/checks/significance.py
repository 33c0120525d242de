"""How surprising whitened data are. A right estimate leaves bins z with E[z z^H] = I, but not independent ones."""

import numpy as np
from scipy import special

BLOCK = 32  # Fourier bins over which the correlation of neighbours is taken as constant
LAGS = (
    6  # holds nine tenths of that correlation, even for power that grows as t^4 through the record
)


def local_inflation(z: np.ndarray, block: int = BLOCK) -> np.ndarray:
    """(frequency,): how many bins of `z` (frequency, p) are worth one, measured from their own correlation.

    Noise whose level changes through the record, as it does near a drifting null, has correlated Fourier bins. That
    multiplies the variance of their mean power by 1 + (2 / p) sum over lags of |E z_k z_{k+lag}^H|^2. Each block's
    estimate is noisy, so average it before use. Its excess over 1 errs high, by about 12 p / block of itself.
    """
    size, p = z.shape
    if size < block:
        return np.ones(size)
    blocks = z[: size // block * block].reshape(-1, block, p)
    blocks = blocks / np.sqrt(np.mean(np.abs(blocks) ** 2, axis=1, keepdims=True) + 1e-300)
    power, conjugate = np.sum(np.abs(blocks) ** 2, axis=-1), blocks.conj()
    total = np.zeros(len(blocks))
    for lag in range(1, LAGS + 1):
        pairs = block - lag
        square = np.sum(
            np.abs(blocks[:, :-lag].swapaxes(1, 2) @ conjugate[:, lag:]) ** 2, axis=(1, 2)
        )
        total += (square - np.sum(power[:, :-lag] * power[:, lag:], axis=1)) / (pairs * (pairs - 1))
    return np.pad(np.repeat(1 + 2 * total / p, block), (0, size % block), mode="edge")


def deviance(
    eigenvalues: np.ndarray, tested: np.ndarray, fitted: np.ndarray | None = None
) -> np.ndarray:
    """(window,): twice the log likelihood ratio against E[z z^H] = I; chi-squared with p^2 degrees of freedom.

    `eigenvalues` (window, p) are those of the mean of z z^H over `tested` independent bins. If the estimate was made
    from `fitted` other bins, its own scatter is allowed for: at most that of their plain average, which makes this
    the two-sample test. Bartlett's factor for the complex Wishart law corrects for small samples.
    """
    p = eigenvalues.shape[-1]
    ratio, first = np.maximum(eigenvalues, 1e-300), tested[:, None]
    if fitted is None:
        terms, small = first * (ratio - 1 - np.log(ratio)), 1 / tested
    else:
        both = first + fitted[:, None]
        terms = both * np.log1p(first * (ratio - 1) / both) - first * np.log(ratio)
        small = 1 / tested + 1 / fitted - 1 / (tested + fitted)
    return (
        2 * np.maximum(terms.sum(axis=-1), 0) * np.maximum(1 - (2 * p**2 - 1) / (6 * p) * small, 0)
    )


def sigmas(p_value: np.ndarray, far: np.ndarray) -> np.ndarray:
    """The normal score with this two-sided `p_value`, or the approximation `far` where the p-value underflows."""
    return np.where(p_value > 1e-300, -special.ndtri(np.clip(p_value, 1e-300, 1) / 2), far)


def chi_squared_sigmas(statistic: np.ndarray, dof: np.ndarray | float) -> np.ndarray:
    return sigmas(special.chdtrc(dof, statistic), np.sqrt(np.abs(statistic - dof)))


def normal_distance(z: np.ndarray) -> float:
    """Kolmogorov's distance between the real and imaginary parts of `z` and a normal law of variance 1/2."""
    levels = special.ndtr(np.sqrt(2) * np.sort(np.concatenate([z.real.ravel(), z.imag.ravel()])))
    return float(
        np.max(np.abs(levels - (np.arange(len(levels)) + 0.5) / len(levels))) + 0.5 / len(levels)
    )


def kolmogorov_sigmas(distance: np.ndarray, samples: np.ndarray) -> np.ndarray:
    scaled = distance * np.sqrt(samples)
    return sigmas(special.kolmogorov(scaled), 2 * scaled)
