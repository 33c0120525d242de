"""An isotropic background of waves, as six noises that are mixed into the six links."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.interpolate import BSpline

from lisa_noise.constants import DAY
from lisa_noise.instrument.background import background_strain, isotropic_link_response
from simulate.orbits import OrbitTable, smooth
from simulate.sources.curves import NEARLY_ZERO, high_passed
from simulate.sources.source import Source

# The table of the links' response. Its splines are good to 1e-4.
PHASE_STEP = 0.25  # in 2 pi f L
TIME_STEP = 15 * DAY  # [s]
AT_ONCE = 32  # frequencies, which share a grid on the sky


def background(omega: float, slope: float, orbit: OrbitTable, nyquist: float) -> Source:
    """The background with the energy density omega (f / 3 mHz)^slope, up to `nyquist` [Hz]."""
    psd = partial(high_passed, partial(background_strain, omega=omega, slope=slope))
    mixing = _LinkFactor(orbit, nyquist)
    return Source("background", psd, np.eye(6), np.zeros((6, 6)), np.zeros((3, 6)), mixing=mixing)


@dataclass(frozen=True, eq=False)
class _LinkFactor:
    """The square root of the links' response. Interpolating a root keeps the response positive."""

    orbit: OrbitTable
    nyquist: float  # [Hz]

    def __call__(self, f: np.ndarray, t: float) -> np.ndarray:
        """(len(f), 6, 6) at the time `t`."""
        return smooth(self._f, self._table(t))(f)

    @cached_property
    def _f(self) -> np.ndarray:
        highest = 2 * np.pi * self.nyquist * self.orbit.ltt.max()
        return np.linspace(NEARLY_ZERO, self.nyquist, 8 + int(highest / PHASE_STEP))

    @cached_property
    def _table(self) -> BSpline:
        """A function from a time to the roots (frequency, 6, 6)."""
        first, last = self.orbit.t[[0, -1]]
        t = np.linspace(first, last, 4 + int((last - first) / TIME_STEP))
        return smooth(t, np.array([self._root(ltt) for ltt in self.orbit.light_travel_times(t)]))

    def _root(self, ltt: np.ndarray) -> np.ndarray:
        pieces = np.split(self._f, range(AT_ONCE, len(self._f), AT_ONCE))
        response = np.concat([isotropic_link_response(f, ltt, ltt.max()) for f in pieces])
        values, vectors = np.linalg.eigh(response)
        return vectors * np.sqrt(values.clip(min=0))[:, None, :] @ vectors.conj().mT
