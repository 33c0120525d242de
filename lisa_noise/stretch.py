"""A stretch of time under a window, and the two things that the window does to a spectrum.

The periodogram of a stretch expects the instantaneous spectrum averaged over time, weighted by the
squared window, and then folded with the window's kernel in frequency. Each is a short quadrature
rule here.
"""

from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from lisa_noise.series import TimeSeries

TAPER = 0.1  # share of the record in the Tukey window's two ramps
# The default window's kernel then reaches 32,768 Fourier bins. The rest of its tail would raise a
# fourth-order null by 0.01%.
TUKEY_SAMPLES = 2**16
TIME_SAMPLES = 4096  # on which a rule in time is built: three minutes apart in a week
KERNEL_GROWTH = 1.13  # each node of the kernel's tail stands for offsets within this ratio


def tukey(size: int) -> np.ndarray:
    """Return the default window. It equals scipy's, whose module takes a second to import."""
    ramp_samples = np.arange(int(TAPER * (size - 1) / 2) + 1)
    ramp = np.sin(np.pi * ramp_samples / (TAPER * (size - 1))) ** 2
    return np.concatenate([ramp, np.ones(size - 2 * len(ramp)), ramp[::-1]])


@dataclass(frozen=True, eq=False)
class Window:
    """The shape of a window, stretched over whatever record it is used on."""

    samples: np.ndarray

    def at(self, x: np.ndarray) -> np.ndarray:
        """Return the window at the fractions `x` of the record."""
        return np.interp(x * (len(self.samples) - 1), np.arange(len(self.samples)), self.samples)

    @cached_property
    def kernel_width(self) -> float:
        """The rms width of the window's kernel [Fourier bins]."""
        slope = np.diff(self.samples) * len(self.samples)
        return float(np.sqrt(np.sum(slope**2) / np.sum(self.samples**2)) / (2 * np.pi))

    @cached_property
    def kernel_kurtosis(self) -> float:
        """The kernel's fourth moment over its squared variance: 75 for the default window."""
        powers = [np.sum(np.diff(self.samples, order) ** 2) for order in range(3)]
        return float(powers[0] * powers[2] / powers[1] ** 2) if powers[1] else 3.0

    @cached_property
    def leakage_rule(self) -> tuple[np.ndarray, np.ndarray]:
        """Offsets [Fourier bins], and weights that sum to 1, for folding with the kernel.

        Each node has the weight and the rms offset of a piece of the kernel, so that the floor
        which leakage puts under a null is kept.
        """
        size = len(self.samples)
        kernel = np.abs(np.fft.rfft(self.samples, 2 * size)) ** 2 + np.finfo(float).tiny
        kernel[0] /= 2  # shared between the two sides
        offsets = np.arange(len(kernel)) / 2
        pieces = np.arange(np.log(size) / np.log(KERNEL_GROWTH))
        starts = np.unique([0, *(KERNEL_GROWTH**pieces).astype(int)])
        weights = np.add.reduceat(kernel, starts)
        nodes = np.sqrt(np.add.reduceat(kernel * offsets**2, starts) / weights)
        return np.concatenate([-nodes, nodes]), np.tile(weights, 2) / (2 * weights.sum())

    def gauss_rule(self, first: float, last: float, count: int) -> np.ndarray:
        """Return nodes and weights, (2, count), between two fractions of the record."""
        if (first, last, count) not in self._rules:
            self._rules[first, last, count] = self._gauss_rule(first, last, count)
        return self._rules[first, last, count]

    @cached_property
    def _rules(self) -> dict[tuple[float, float, int], np.ndarray]:
        return {}

    def _gauss_rule(self, first: float, last: float, count: int) -> np.ndarray:
        """Return the Gauss rule by the method of Golub and Welsch (1969)."""
        u = (np.arange(TIME_SAMPLES) + 0.5) / TIME_SAMPLES
        x = first + (last - first) * u
        window = self.at(x)
        polynomials = np.polynomial.legendre.legvander(2 * u - 1, count - 1)
        orthonormal, _ = np.linalg.qr(polynomials * window[:, None])
        nodes, vectors = np.linalg.eigh(orthonormal.T @ (x[:, None] * orthonormal))
        return np.array([nodes, vectors[0] ** 2 * np.mean(window**2) * (last - first)])


@cache
def default_window() -> Window:
    """Return the Tukey window that a record gets unless it brings its own."""
    return Window(tukey(TUKEY_SAMPLES))


@dataclass(frozen=True, eq=False)
class Stretch:
    """The time that a periodogram covers. An instant is a stretch of no duration."""

    t0: float  # its start, on the data's clock [s]
    duration: float  # [s]
    window: Window = field(default_factory=default_window)

    @classmethod
    def of(cls, series: TimeSeries) -> "Stretch":
        """Return the stretch of `series`, under its own window if it has one."""
        window = default_window() if series.window is None else Window(series.window)
        return cls(series.t0, series.duration, window)

    @classmethod
    def instant(cls, t: float) -> "Stretch":
        """Return the moment `t` [s], which has no window."""
        return cls(float(t), 0.0)

    @property
    def stop(self) -> float:
        """Its end [s]."""
        return self.t0 + self.duration

    @property
    def kernel_width(self) -> float:
        """The rms width of the window's kernel [Hz]; zero for an instant."""
        return self.window.kernel_width / self.duration if self.duration else 0.0

    def leakage_rule(self) -> tuple[np.ndarray, np.ndarray]:
        """Return offsets [Hz], and weights that sum to 1, for folding with the window's kernel."""
        offsets, weights = self.window.leakage_rule
        return offsets / self.duration, weights

    def time_rule(self, count: int, breaks: ArrayLike = ()) -> tuple[np.ndarray, np.ndarray]:
        """Return Gauss nodes and weights for an average that the squared window weights.

        Parameters
        ----------
        count : int
            Nodes in each piece. They are exact for polynomials of degree ``2 * count - 1``.
        breaks : array_like
            Times [s] at which the function to be averaged may jump. They cut the stretch into
            pieces. A piece in which the window is zero gets no nodes.

        Returns
        -------
        t, weights : ndarray, shape (node,)
            Times [s], and weights that sum to 1.
        """
        if not self.duration:
            return np.full(count, self.t0), np.full(count, 1 / count)
        cuts = (np.asarray(breaks, float) - self.t0) / self.duration
        cuts = np.unique([0.0, *cuts[(cuts > 0) & (cuts < 1)], 1.0])
        rules = [self.window.gauss_rule(first, last, count) for first, last in pairwise(cuts)]
        nodes, weights = np.hstack(rules)
        used = weights > 0
        return self.t0 + nodes[used] * self.duration, weights[used] / weights.sum()
