"""Scan windows of frequency for whitened data that are not white.

Data z that were whitened by the right spectral matrix have E[z z^H] = I. In each window, the mean
of z z^H is compared with the identity by the likelihood ratio for complex Wishart matrices. The
knot search, the whitening checks and the search for departures all use this one test.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from lisa_noise.linalg.algebra import RealImag, entries, factorised

# Independent bins per channel in a window. From here on, Bartlett's factor keeps the chi-squared
# law within a factor of two down to p-values of 1e-9.
MIN_BINS_PER_CHANNEL = 4
SUSPECT = 0.1  # only windows with a lower p-value are worth the eigenvalues of a second test


@dataclass(frozen=True, eq=False)
class Scan:
    """The windows that hold enough data, and how far from white the data are in each."""

    spans: np.ndarray  # (window, 2): the first bin, and the one after the last
    count: np.ndarray  # (window,): independent Fourier bins
    power: RealImag  # (p, p, window): the weighted mean of z z^H
    deviance: np.ndarray  # (window,): chi-squared with p^2 degrees of freedom, if all is right

    @property
    def p_values(self) -> np.ndarray:
        """(window,): local, with no allowance for the number of windows."""
        return special.chdtrc(len(self.power.re) ** 2, self.deviance)

    @property
    def one_source_p_values(self) -> np.ndarray:
        """(window,): against one more source of noise, which has 2p - 1 parameters and not p^2."""
        p_values = np.ones(len(self.count))
        suspect = self.p_values < SUSPECT
        largest = np.linalg.eigvalsh(self.power.at(..., suspect).joined())[:, -1].clip(1)
        deviance = 2 * self.count[suspect] * (largest - 1 - np.log(largest))
        p_values[suspect] = special.chdtrc(2 * len(self.power.re) - 1, deviance)
        return p_values


def windows(size: int, narrowest: int = 1, growth: float = 2**0.5, steps: int = 8) -> np.ndarray:
    """(window, 2): index ranges of every width from `narrowest` to `size` bins, at every place.

    Each width is `growth` times the last. A window moves on by its width over `steps`.
    """
    if size < narrowest:
        return np.empty((0, 2), int)
    count = int(np.ceil(np.log(size / narrowest) / np.log(growth))) + 1
    spans = []
    for width in np.unique(np.geomspace(narrowest, size, count).round().astype(int)):
        first = np.append(np.arange(0, size - width, max(width // steps, 1)), size - width)
        spans.append(np.column_stack([first, first + width]))
    return np.concatenate(spans)


def window_sums(values: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """(..., window): the sums of `values` (..., bin) over the index ranges `spans` (window, 2)."""
    total = np.cumulative_sum(values, axis=-1, include_initial=True)
    return total.take(spans[:, 1], -1) - total.take(spans[:, 0], -1)


def outer(z: np.ndarray) -> RealImag:
    """z z^H, (p, p, bin), of the complex `z` (p, bin)."""
    z = np.ascontiguousarray(z)
    power = z[:, None] * z[None].conj()
    return RealImag(power.real, power.imag)


def deviance(
    power: RealImag, count: np.ndarray, n_estimate: np.ndarray | None = None
) -> np.ndarray:
    """(window,): twice the log likelihood ratio against E[z z^H] = I, with Bartlett's factor.

    `power` (p, p, window) is the mean of z z^H over `count` independent bins. If the spectral
    matrix was estimated from `n_estimate` other bins, its own scatter is allowed for: at most that
    of their plain average, which makes this the two-sample test.
    """
    p = len(power.re)
    if n_estimate is None:
        nats = count * (np.einsum("iin->n", power.re) - _log_det(power) - p)
        smallness = 1 / count
    else:
        both = count + n_estimate
        pooled = power.scaled(count / both)
        pooled = RealImag(pooled.re + np.eye(p)[..., None] * n_estimate / both, pooled.im)
        nats = both * _log_det(pooled) - count * _log_det(power)
        smallness = 1 / count + 1 / n_estimate - 1 / both
    bartlett = 1 - (2 * p**2 - 1) / (6 * p) * smallness
    return 2 * np.maximum(nats, 0) * np.maximum(bartlett, 0)


def scan(power: RealImag, weight: np.ndarray, spans: np.ndarray) -> Scan:
    """Test the windows `spans` (window, 2), and drop those with too few independent bins.

    `power` (p, p, bin) is the whitened z z^H, or its mean over each of wider bins. `weight` (bin,)
    counts the independent Fourier bins in each; a bin of zero weight is left out.
    """
    count = window_sums(weight, spans)
    enough = count >= MIN_BINS_PER_CHANNEL * len(power.re)
    spans, count = spans[enough], count[enough]
    mean = RealImag(*(window_sums(part * weight, spans) / count for part in power))
    return Scan(spans, count, mean, deviance(mean, count))


def disjoint(spans: np.ndarray, score: np.ndarray, threshold: float) -> list[int]:
    """The windows that score above `threshold`, highest first, none overlapping a higher one."""
    left = np.flatnonzero(score > threshold)
    chosen = []
    while len(left):
        best = int(left[np.argmax(score[left])])
        chosen.append(best)
        left = left[(spans[left, 1] <= spans[best, 0]) | (spans[left, 0] >= spans[best, 1])]
    return chosen


def _log_det(power: RealImag) -> np.ndarray:
    """A matrix that rounding has made singular counts as barely definite."""
    tiny = np.finfo(float).tiny
    with np.errstate(all="ignore"):
        _, pivots = factorised(entries(power))
    return sum(np.log(np.fmax(pivot, tiny)) for pivot in pivots)  # type: ignore[return-value]
