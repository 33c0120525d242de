"""Inputs for the laws, as Hypothesis strategies.

A failing input shrinks towards one channel, few samples, the identity matrix, the whole band and no
gaps. What is left is what breaks the law.
"""

from dataclasses import dataclass, replace

import numpy as np
from hypothesis import strategies as st

from lisa_noise.series import TimeSeries

MAX_CHANNELS = 4
# Matrices are drawn at this size and cut down, so that fewer channels leave the other draws alone.
LARGEST = (MAX_CHANNELS, MAX_CHANNELS)
LISA_ASD = 1e-20  # about that of X, Y and Z [1/sqrt(Hz)]

seeds = st.integers(0, 2**32 - 1)
sampling_intervals = st.sampled_from([1.0, 2.0, 0.25, 4.7])  # [s]


def channel_counts(least: int = 1, most: int = MAX_CHANNELS) -> st.SearchStrategy[int]:
    """How many channels."""
    return st.integers(least, most)


def numbers(shape: int | tuple[int, ...], largest: float) -> st.SearchStrategy[np.ndarray]:
    """Arrays of values up to `largest` in size. Each is a byte, which shrinks to zero by itself."""
    size = int(np.prod(shape))
    raw = st.binary(min_size=size, max_size=size)
    return raw.map(lambda raw: np.frombuffer(raw, np.int8).reshape(shape) * (largest / 128))


@st.composite
def covariances(draw: st.DrawFn, p: int) -> np.ndarray:
    """(p, p): complex, with unequal channels that may be strongly coherent."""
    real, imaginary = draw(numbers((2, *LARGEST), 2.0))[:, :p, :p]
    root = np.eye(p) + np.tril(real + 1j * imaginary, -1)
    root *= np.exp(np.diag(real))[:, None]
    return root @ root.conj().T


@dataclass(frozen=True)
class Spectrum:
    """A spectral matrix that goes from one covariance to another across the band."""

    first: np.ndarray  # (p, p)
    last: np.ndarray

    def on(self, count: int) -> np.ndarray:
        """(count, p, p): at evenly spaced frequencies."""
        share = np.linspace(0, 1, count)[:, None, None]
        return (1 - share) * self.first + share * self.last


def spectra(p: int) -> st.SearchStrategy[Spectrum]:
    """Spectral matrices of `p` channels."""
    return st.builds(Spectrum, covariances(p), covariances(p))


@st.composite
def bands(draw: st.DrawFn) -> tuple[float, float]:
    """A band that is at least a tenth of the sampling rate wide [cycles per sample]."""
    return draw(st.integers(2, 18)) / 100, (48 - draw(st.integers(0, 20))) / 100


def gaps(size: int) -> st.SearchStrategy[list[tuple[int, int]]]:
    """A few gaps inside `size` samples, each as its first sample and its length."""
    gap = st.tuples(st.integers(size // 10, 8 * size // 10), st.integers(1, size // 50))
    return st.lists(gap, max_size=4)


@dataclass(frozen=True)
class Noise:
    """White noise in mixed channels, and a band to look at it in."""

    mixing: np.ndarray  # (p, p)
    size: int
    dt: float  # [s]
    band: tuple[float, float]  # [Hz]
    seed: int

    def series(self, missing: list[tuple[int, int]] | None = None) -> TimeSeries:
        """The samples, with NaN in the gaps `missing`."""
        white = np.random.default_rng(self.seed).normal(size=(len(self.mixing), self.size))
        values = self.mixing @ white
        for first, length in missing or ():
            values[:, first : first + length] = np.nan
        return TimeSeries(values, self.dt)

    def through(self, matrix: np.ndarray) -> "Noise":
        """The same noise after its channels have been multiplied by `matrix` (p, p)."""
        return replace(self, mixing=matrix @ self.mixing)


@st.composite
def noises(draw: st.DrawFn, p: int, least: int = 64, most: int = 256) -> Noise:
    """From `least` to `most` samples of `p` channels."""
    mixing = np.eye(p) + np.tril(draw(numbers(LARGEST, 2.0))[:p, :p], -1)
    dt, (low, high) = draw(sampling_intervals), draw(bands())
    return Noise(mixing, draw(st.integers(least, most)), dt, (low / dt, high / dt), draw(seeds))
