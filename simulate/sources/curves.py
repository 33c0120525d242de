"""The noise curves: one-sided PSDs in fractional frequency, finite down to zero frequency."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import CubicSpline

from lisa_noise.instrument import noises
from lisa_noise.instrument.foreground import foreground_strain
from lisa_noise.instrument.links import SPEED_OF_LIGHT

# The textbook curves have infinite power at zero frequency. A second-order high-pass at this
# frequency makes them stationary, and takes 0.16% of the power at 0.1 mHz [Hz].
CUTOFF = 2e-5
NEARLY_ZERO = 1e-9  # stands for zero frequency [Hz]
BEND_BAND = (1e-4, 0.1)  # [Hz]
FORMAT_1_CUTOFF = 5e-5  # lisainstrument's default [Hz]


def high_passed(curve: Callable[[np.ndarray], np.ndarray], f: np.ndarray) -> np.ndarray:
    """The PSD `curve` at `f` [Hz], after the high-pass."""
    f = np.maximum(f, NEARLY_ZERO)
    return curve(f) / (1 + (CUTOFF / f) ** 4)


class Curves:
    """The textbook curves. The instrument's have unit amplitude."""

    def acceleration(self, f: np.ndarray) -> np.ndarray:
        """The PSD of a test mass's velocity over c, at 1 m/s^2/sqrt(Hz)."""
        return high_passed(noises.testmass_psd, f)

    def displacement(self, f: np.ndarray) -> np.ndarray:
        """The PSD of OMS, readout or backlink noise, at 1 m/sqrt(Hz)."""
        return high_passed(noises.oms_psd, f)

    def foreground(self, f: np.ndarray) -> np.ndarray:
        """The strain PSD of the Galactic foreground."""
        return high_passed(foreground_strain, f)


TEXTBOOK = Curves()


@dataclass(frozen=True)
class FilteredCurves(Curves):
    """The curves as lisainstrument's own filters make them, which files of format 1 hold.

    They fall short of the textbook towards the cutoff and towards the Nyquist frequency.
    """

    rate: float  # at which the filters ran [Hz]

    def acceleration(self, f: np.ndarray) -> np.ndarray:
        """The PSD of a test mass's velocity over c, at 1 m/s^2/sqrt(Hz)."""
        knee, red = noises.TESTMASS_KNEE, self._red(f)
        high = (knee**2 + self._violet(f)) / noises.TESTMASS_BREAK**4
        return (knee**2 * red**2 + red + high) / (2 * np.pi * SPEED_OF_LIGHT) ** 2

    def displacement(self, f: np.ndarray) -> np.ndarray:
        """The PSD of OMS, readout or backlink noise, at 1 m/sqrt(Hz)."""
        shape = self._violet(f) + noises.OMS_KNEE**4 * self._red(f)
        return (2 * np.pi / SPEED_OF_LIGHT) ** 2 * shape

    def foreground(self, f: np.ndarray) -> np.ndarray:
        """The strain PSD of the Galactic foreground, whose power law flattens below the cutoff."""
        f = np.maximum(f, NEARLY_ZERO)
        return foreground_strain(f) * (f / np.hypot(f, FORMAT_1_CUTOFF)) ** (7 / 3)

    def _red(self, f: np.ndarray) -> np.ndarray:
        """1 / f^2, as a leaky sum makes it."""
        step = 2 * np.pi / self.rate
        leak = -np.expm1(-step * FORMAT_1_CUTOFF)
        return step**2 / (leak**2 + 4 * (1 - leak) * np.sin(step * f / 2) ** 2)

    def _violet(self, f: np.ndarray) -> np.ndarray:
        """f^2, as a central difference makes it."""
        return (f * np.sinc(2 * f / self.rate)) ** 2


def bend_factor(factors: ArrayLike, f: np.ndarray) -> np.ndarray:
    """The factor of a `Bend` with these `factors`, at `f` [Hz]."""
    logarithms = np.log(factors)
    knots = np.linspace(np.log(BEND_BAND[0]), np.log(BEND_BAND[1]), len(logarithms))
    spline = CubicSpline(knots, logarithms, bc_type="clamped")
    return np.exp(spline(np.log(np.clip(f, *BEND_BAND))))


def bent(
    curve: Callable[[np.ndarray], np.ndarray], bends: Sequence[ArrayLike], f: np.ndarray
) -> np.ndarray:
    """The PSD `curve` at `f` [Hz], times each of the bends, given by their factors."""
    return curve(f) * np.prod([bend_factor(factors, f) for factors in bends], axis=0)
