"""Narrow lines: rank-one additions to the spectrum, each a Voigt profile seen through the taper's kernel."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.fft
import scipy.special

from lisa_noise.basis import rotation
from lisa_noise.linalg.algebra import RealImag
from lisa_noise.periodogram import Periodogram, inflation
from lisa_noise.records import Line

OVERSAMPLING = 16  # points of a tabulated profile per Fourier bin


@dataclass(frozen=True, eq=False)
class Lines:
    """S gains a a^H profile(f - frequency) for each line, with a profile of unit area."""

    df: float  # [Hz]
    window: np.ndarray  # the taper, coarsely sampled
    frequency: np.ndarray  # (line,) [Hz]
    width: np.ndarray  # (line, 2): the Lorentzian's half width and the Gaussian's sigma; near zero for a sinusoid [Hz]
    amplitude: np.ndarray  # (line, channel): a, complex [unit]
    gain: np.ndarray  # (line,): in ln L [nats]

    @classmethod
    def none(cls, data: Periodogram) -> "Lines":
        return cls(
            data.df,
            data.window,
            np.zeros(0),
            np.zeros((0, 2)),
            np.zeros((0, len(data.d)), complex),
            np.zeros(0),
        )

    def __len__(self) -> int:
        return len(self.frequency)

    def take(self, index: np.ndarray) -> "Lines":
        fields = ("frequency", "width", "amplitude", "gain")
        return replace(self, **{name: getattr(self, name)[index] for name in fields})

    def plus(
        self, frequency: float, width: np.ndarray, amplitude: np.ndarray, gain: float
    ) -> "Lines":
        return Lines(
            self.df,
            self.window,
            np.append(self.frequency, frequency),
            np.vstack([self.width, width]),
            np.vstack([self.amplitude, amplitude]),
            np.append(self.gain, gain),
        )

    @cached_property
    def _autocorrelation(self) -> np.ndarray:
        return np.correlate(self.window, self.window, "full")[len(self.window) - 1 :] / np.sum(
            self.window**2
        )

    @property
    def inflation(self) -> float:
        """Fourier bins per independent one."""
        return inflation(self.window)

    def near(self, k: int, f: np.ndarray) -> np.ndarray:
        """The indices of those `f` that line `k` reaches."""
        return np.flatnonzero(np.abs(f - self.frequency[k]) < self.reach(self.width[k]))

    def reach(self, width: np.ndarray) -> float:
        """How far a profile extends [Hz]. Endless tails would swamp the quiet parts of a steep spectrum."""
        return max(len(self.window) / 4 * self.df, 60 * width[0] + 10 * width[1])

    def profile(self, offset: np.ndarray, width: np.ndarray) -> np.ndarray:
        """[1/Hz] at `offset` [Hz] from the line."""
        size, (half, sigma) = len(self.window), width / self.df
        at = np.abs(offset) / self.df
        if half > 4 or sigma > size / 50:  # the kernel is narrow by comparison
            profile = scipy.special.voigt_profile(at, sigma, half)
        else:
            lag = 2 * np.pi * np.arange(size) / size
            damped = self._autocorrelation * np.exp(-half * lag - (sigma * lag) ** 2 / 2)
            table = np.abs(2 * scipy.fft.rfft(damped, OVERSAMPLING * size).real - 1) / size
            profile = np.interp(at * OVERSAMPLING, np.arange(len(table)), table)
        return profile / self.df * np.maximum(1 - (offset / self.reach(width)) ** 4, 0) ** 2

    def added_to(self, spectrum: RealImag, f: np.ndarray) -> RealImag:
        """`spectrum` (..., p, p, frequency) with the lines."""
        if not len(self):
            return spectrum
        re, im = spectrum.re.copy(), spectrum.im.copy()
        for k, amplitude in enumerate(self.amplitude):
            near = self.near(k, f)
            if not len(near):
                continue
            profile = self.profile(f[near] - self.frequency[k], self.width[k])
            line = np.outer(amplitude, amplitude.conj())[..., None] * profile
            re[..., near] += line.real
            im[..., near] += line.imag
        return RealImag(re, im)

    def records(self, source: tuple[str, ...], target: tuple[str, ...]) -> list[Line]:
        """One record for each group of overlapping lines, with its power in the channels `target`."""
        if not len(self):
            return []
        lines = self.take(np.argsort(self.frequency))
        power = np.abs(lines.amplitude @ rotation(source, target).T) ** 2
        apart = np.diff(lines.frequency) > 3 * self.df + lines.width[1:].sum(axis=1) + lines.width[
            :-1
        ].sum(axis=1)
        return [
            Line(
                float(lines.frequency[group[np.argmax(lines.gain[group])]]),
                tuple(power[group].sum(axis=0).tolist()),
                float(lines.gain[group].sum()),
            )
            for group in np.split(np.arange(len(self)), np.flatnonzero(apart) + 1)
        ]
