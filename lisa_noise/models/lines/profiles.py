"""Narrow lines: rank-one additions to the spectrum, each a Voigt profile seen through the window.

A Voigt profile is a Lorentzian folded with a Gaussian. It covers a sinusoid (both widths near
zero), a resonance, and the bump of a binary whose frequency drifts.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.fft
import scipy.special

from lisa_noise.basis import rotation
from lisa_noise.linalg.algebra import RealImag
from lisa_noise.periodogram import Periodogram, inflation
from lisa_noise.records import Line

OVERSAMPLING = 16  # table points per Fourier bin: a sidelobe is then interpolated to 1%
# A profile is cut off at this many Lorentzian half widths plus this many Gaussian sigmas. The
# Lorentzian has fallen to 3e-4 of its peak there.
REACH = np.array([60.0, 10.0])
# Beyond either width [Fourier bins], the window's kernel is narrow by comparison and is left out.
RESOLVED = np.array([4.0, 20.48])
APART = 3  # Fourier bins between two lines' flanks, under which they are listed as one
DIFFERENCE = 1e-4  # relative step of the finite differences of a resolved profile


@dataclass(frozen=True, eq=False)
class Lines:
    """Each line adds a a^H profile(f - frequency) to S, with a profile of unit area.

    Attributes
    ----------
    df : float
        The spacing of the Fourier bins [Hz].
    window : ndarray, shape (sample,)
        The data's window, coarsely sampled.
    frequency : ndarray, shape (line,)
        The centres [Hz].
    width : ndarray, shape (line, 2)
        The Lorentzian's half width and the Gaussian's sigma [Hz].
    amplitude : ndarray, shape (line, channel)
        The complex vector a [unit].
    gain : ndarray, shape (line,)
        What each line adds to ln L [nats].
    """

    df: float
    window: np.ndarray
    frequency: np.ndarray
    width: np.ndarray
    amplitude: np.ndarray
    gain: np.ndarray

    @classmethod
    def none(cls, data: Periodogram) -> "Lines":
        """No lines, for the channels and the window of `data`."""
        amplitude = np.zeros((0, len(data.d)), complex)
        return cls(data.df, data.window, np.zeros(0), np.zeros((0, 2)), amplitude, np.zeros(0))

    def __len__(self) -> int:
        return len(self.frequency)

    def take(self, index: np.ndarray) -> "Lines":
        """The lines at `index`."""
        fields = ("frequency", "width", "amplitude", "gain")
        return replace(self, **{name: getattr(self, name)[index] for name in fields})

    @cached_property
    def inflation(self) -> float:
        """Fourier bins per independent one."""
        return inflation(self.window)

    def reach(self, width: np.ndarray) -> float:
        """How far a profile extends [Hz]. Endless tails would swamp a steep spectrum."""
        sidelobes = len(self.window) / 4 * self.df  # as far as the coarse window gives them well
        return max(sidelobes, float(REACH @ width))

    def reached(self, f: np.ndarray) -> list[np.ndarray]:
        """For each line, the indices of the frequencies `f` [Hz] that it reaches."""
        order = np.argsort(f, kind="stable")
        reach = np.array([self.reach(width) for width in self.width])
        first, stop = np.searchsorted(f[order], [self.frequency - reach, self.frequency + reach])
        return [order[i:j] for i, j in zip(first, stop, strict=True)]

    def profile(self, offset: np.ndarray, width: np.ndarray) -> np.ndarray:
        """The profile [1/Hz] at any `offset` [Hz] from a line of the two widths `width` [Hz]."""
        half_width, sigma = width / self.df
        bins = np.abs(offset) / self.df
        if np.any(width / self.df > RESOLVED):
            profile = scipy.special.voigt_profile(bins, sigma, half_width)
        else:
            size = len(self.window)
            damped = self._autocorrelation * np.exp(self._exponents(width).sum(axis=0))
            table = np.abs(2 * scipy.fft.rfft(damped, OVERSAMPLING * size).real - 1) / size
            profile = np.interp(bins * OVERSAMPLING, np.arange(len(table)), table)
        return profile * self._cut_off(offset, width) / self.df

    def profile_and_slopes(self, offset: np.ndarray, width: np.ndarray) -> np.ndarray:
        """`profile` at offsets [Hz] that rise by whole Fourier bins, with its derivatives.

        Returns
        -------
        ndarray, shape (4, offset)
            The profile, and its derivatives by the line's frequency in Fourier bins and by the
            logarithms of its two widths.
        """
        if np.any(width / self.df > RESOLVED):
            half_width, sigma = width[:, None] / self.df * (1 + DIFFERENCE * np.eye(4)[2:])
            bins = offset / self.df - DIFFERENCE * np.eye(4)[1, :, None]
            rows = scipy.special.voigt_profile(bins, sigma[:, None], half_width[:, None])
            rows[1:] = (rows[1:] - rows[0]) / DIFFERENCE
        else:
            size, exponents = len(self.window), self._exponents(width)
            phase = -1j * self._lag * offset[0] / self.df
            damped = self._autocorrelation * np.exp(exponents.sum(axis=0) + phase)
            damped[0] /= 2  # shared between positive and negative lags
            factors = [np.ones(size), 1j * self._lag, exponents[0], 2 * exponents[1]]
            rows = 2 / size * scipy.fft.fft(damped * np.array(factors)).real
            rows = rows.take(np.arange(len(offset)), axis=1, mode="wrap")
            rows[0] = np.abs(rows[0])
        return rows * (self._cut_off(offset, width) / self.df)

    def added_to(self, spectrum: RealImag, f: np.ndarray) -> RealImag:
        """`spectrum` (..., p, p, frequency) at `f` [Hz], with the lines."""
        if not len(self):
            return spectrum
        re, im = spectrum.re.copy(), spectrum.im.copy()
        for k, near in enumerate(self.reached(f)):
            if len(near):
                profile = self.profile(f[near] - self.frequency[k], self.width[k])
                matrix = np.outer(self.amplitude[k], self.amplitude[k].conj())[..., None]
                re[..., near] += matrix.real * profile
                im[..., near] += matrix.imag * profile
        return RealImag(re, im)

    def records(self, source: tuple[str, ...], target: tuple[str, ...]) -> list[Line]:
        """One record for each group of overlapping lines, with its power in `target`."""
        if not len(self):
            return []
        lines = self.take(np.argsort(self.frequency))
        power = np.abs(lines.amplitude @ rotation(source, target).T) ** 2
        width = lines.width.sum(axis=1)
        apart = np.diff(lines.frequency) > APART * self.df + width[1:] + width[:-1]
        return [
            Line(
                float(lines.frequency[group[np.argmax(lines.gain[group])]]),
                tuple(power[group].sum(axis=0).tolist()),
                float(lines.gain[group].sum()),
            )
            for group in np.split(np.arange(len(self)), np.flatnonzero(apart) + 1)
        ]

    # A profile is the Fourier transform of the line's autocorrelation times the window's.

    @cached_property
    def _lag(self) -> np.ndarray:
        """2 pi times each lag over the record's duration."""
        return 2 * np.pi * np.arange(len(self.window)) / len(self.window)

    @cached_property
    def _autocorrelation(self) -> np.ndarray:
        """The window's, at each lag."""
        full = np.correlate(self.window, self.window, "full")
        return full[len(self.window) - 1 :] / np.sum(self.window**2)

    def _exponents(self, width: np.ndarray) -> np.ndarray:
        """(2, lag): the logarithms of the Lorentzian's and the Gaussian's autocorrelations."""
        half_width, sigma = width / self.df
        return np.array([-half_width * self._lag, -((sigma * self._lag) ** 2) / 2])

    def _cut_off(self, offset: np.ndarray, width: np.ndarray) -> np.ndarray:
        """Falls smoothly from 1 at the line to 0 at its reach."""
        return np.maximum(1 - np.square(np.square(offset / self.reach(width))), 0) ** 2
