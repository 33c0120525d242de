"""The cores of nulls, where bins must be narrow and neighbouring bins are not independent."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from lisa_noise.bins import Bins

CORE_REACH = 3.0  # widths: further out, a null's floor is under a tenth of the spectrum
BINS_PER_WIDTH = 2.5  # in a core; further out, per e-fold of distance
EVEN_DRIFT_KURTOSIS = 1.8  # of a uniform distribution


class Cores(NamedTuple):
    """Every place where S, or one of its eigenvalues, nearly vanishes."""

    frequency: np.ndarray  # (core,) [Hz]
    drift: np.ndarray  # (core,): by how much it moves during the stretch, rms [Hz]
    kernel_width: float  # the rms width of the window's kernel [Hz]

    @classmethod
    def none(cls) -> "Cores":
        """Return the cores of a spectrum without nulls."""
        return cls(np.zeros(0), np.zeros(0), 0.0)

    @classmethod
    def joined(cls, parts: Iterable["Cores"]) -> "Cores":
        """Return all the cores of `parts`, under the widest of their kernels."""
        frequencies, drifts, kernel_widths = zip(*parts, strict=True)
        return cls(np.concatenate(frequencies), np.concatenate(drifts), max(kernel_widths))

    @property
    def width(self) -> np.ndarray:
        """The distance at which a null's spectrum is twice its floor, (core,) [Hz]."""
        return np.hypot(self.drift, self.kernel_width)

    def outside(self, f: np.ndarray) -> np.ndarray:
        """Return False for those rising `f` [Hz] at which a null's floor sets the spectrum."""
        outside = np.ones(len(f), bool)
        for centre, reach in zip(self.frequency, CORE_REACH * self.width, strict=True):
            first, last = np.searchsorted(f, [centre - reach, centre + reach])
            outside[first:last] = False
        return outside

    def bins_per_hertz(self, f: np.ndarray) -> np.ndarray:
        """Return the density of bins that resolves the cores, at `f` [Hz]."""
        distance = np.hypot(f - self.frequency[:, None], self.width[:, None])
        return BINS_PER_WIDTH / distance.min(axis=0, initial=np.inf)

    def correlation_factor(self, f: np.ndarray) -> np.ndarray:
        """Return how many Fourier bins at `f` [Hz] are worth one, because a null drifts past.

        At the distance y from a null that drifts by x(t), the power is (y - x(t))^2 plus the
        window's leakage. A sum over bins then scatters more than Whittle's likelihood assumes, by
        the mean square of that power over its squared mean. The drift is taken to be even.
        """
        y2 = ((f - self.frequency[:, None]) / self.width[:, None]) ** 2
        x2 = ((self.drift / self.width) ** 2)[:, None]
        variance = 4 * y2 * x2 + (EVEN_DRIFT_KURTOSIS - 1) * x2**2
        return (1 + variance / (y2 + 1) ** 2).max(axis=0, initial=1.0)

    def reweighted(self, bins: Bins) -> Bins:
        """Return `bins`, with the weight of their independent Fourier bins only."""
        return bins._replace(weight=bins.weight / self.correlation_factor(bins.f))
