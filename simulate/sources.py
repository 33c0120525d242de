"""The stationary noises: the spectrum of each, and where it enters. Spectra are in fractional frequency."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from lisa_noise.constants import LASER_FREQUENCY, XYZ
from simulate import tdi
from simulate.injections import Bump
from simulate.orbits import C

# lisainstrument's defaults [Hz]
OMS_KNEE = 2e-3
TESTMASS_KNEE = 4e-4
TESTMASS_BREAK = 8e-3
CUTOFF = 5e-5
LASER_ASD = 30.0  # [Hz/sqrt(Hz)]


@dataclass(frozen=True)
class Generator:
    """The filters that colour white noise in lisainstrument. They match its `discrete_psd_twosided`."""

    rate: float  # [Hz]
    cutoff: float = CUTOFF  # the red filter flattens below this [Hz]

    def _red(self, f: np.ndarray) -> np.ndarray:
        """1 / f^2, as a leaky sum makes it."""
        step = 2 * np.pi / self.rate
        leak = -np.expm1(-step * self.cutoff)
        return step**2 / (leak**2 + 4 * (1 - leak) * np.sin(step * f / 2) ** 2)

    def _violet(self, f: np.ndarray) -> np.ndarray:
        """f^2, as a central difference makes it."""
        return (f * np.sinc(2 * f / self.rate)) ** 2

    def displacement(self, f: np.ndarray) -> np.ndarray:
        """The one-sided PSD of OMS or backlink noise of 1 m/sqrt(Hz)."""
        return (2 * np.pi / C) ** 2 * (self._violet(f) + OMS_KNEE**4 * self._red(f))

    def acceleration(self, f: np.ndarray) -> np.ndarray:
        """The one-sided PSD of a test mass's velocity over c, at 1 m/s^2/sqrt(Hz)."""
        red = self._red(f)
        high = (TESTMASS_KNEE**2 + self._violet(f)) / TESTMASS_BREAK**4
        return (TESTMASS_KNEE**2 * red**2 + red + high) / (2 * np.pi * C) ** 2


TEXTBOOK = Generator(rate=1e4, cutoff=1e-5)  # the continuous curves, kept finite at zero frequency

# What the science, test-mass and reference interferometers of a bench read of each noise on that bench.
READINGS = {
    "testmass": (0, -2, 0),
    "oms": (1, 0, 0),
    "backlink": (0, 1, 1),
    "tmi_readout": (0, 1, 0),
    "ref_readout": (0, 0, 1),
}


@dataclass(frozen=True, eq=False)
class Source:
    """k independent noises n with one PSD: eta = local n + D remote n, and `direct` n is added to X, Y and Z."""

    name: str
    psd: Callable[[np.ndarray], np.ndarray]
    local: np.ndarray  # (link, k)
    remote: np.ndarray  # (link, k)
    direct: np.ndarray  # (channel, k)
    feature: tuple[float, float] | None = (
        None  # the centre and scale of a narrow shape in the PSD [Hz]
    )

    def transfer(self, delay: np.ndarray, generation: str) -> np.ndarray:
        """From the noises to the channels, (channel, k, n), for the delays (link, n)."""
        delay = delay[:, None]
        eta = self.local[..., None] + delay * self.remote[..., None]
        return tdi.michelson(eta, delay, generation) + self.direct[..., None]


def instrument(name: str, amplitudes: float | Sequence[float], generator: Generator) -> Source:
    """One of the noises in READINGS, on all six benches."""
    scale = np.diag(np.broadcast_to(amplitudes, 6))
    local, remote = tdi.eta_terms(*(reading * scale for reading in READINGS[name]))
    psd = generator.acceleration if name == "testmass" else generator.displacement
    return Source(name, psd, local, remote, np.zeros((3, 6)))


def laser_residual(mismatch: np.ndarray) -> Source:
    """What TDI leaves of white laser noise: its derivative, times the rms `mismatch` (channel,) of the paths [s]."""
    direct = np.diag(2 * np.pi * mismatch * LASER_ASD / LASER_FREQUENCY)
    return Source("laser", np.square, np.zeros((6, 3)), np.zeros((6, 3)), direct)


def bump(name: str, settings: Bump, clean_psd: float) -> Source:
    """A bump on a channel whose own PSD at its centre is `clean_psd`."""
    direct = np.eye(3)[:, [XYZ.index(settings.channel)]] * np.sqrt(settings.height * clean_psd)
    shape = (settings.frequency, settings.sigma)
    return Source(
        name, partial(_gaussian, *shape), np.zeros((6, 1)), np.zeros((6, 1)), direct, shape
    )


def foreground(level: float) -> Source:
    """The Galaxy's unresolved binaries, as an isotropic background of long waves.

    An arm with strain h reads -(1 - D) h / 2. Over the sky, the strains of two arms at 60 degrees correlate by
    P2(cos 60) = -1/8, and each has 4/15 of the PSD, which gives a Michelson its usual response of 3/20.
    """
    arms = np.linalg.cholesky(level * 4 / 15 * (9 / 8 * np.eye(3) - 1 / 8))
    strain = arms[[0, 1, 2, 2, 1, 0]]
    return Source("foreground", foreground_strain, -strain / 2, strain / 2, np.zeros((3, 3)))


def foreground_strain(f: np.ndarray) -> np.ndarray:
    """The confusion noise left after four years, as a strain sensitivity [1/Hz]. Flat below the CUTOFF."""
    falloff = np.exp(-((f / 1.55e-3) ** 1.56)) * (1 + np.tanh((1.94e-3 - f) / 6.7e-4)) / 2
    return 1.15e-44 * np.hypot(f, CUTOFF) ** (-7 / 3) * falloff


def _gaussian(centre: float, sigma: float, f: np.ndarray) -> np.ndarray:
    return np.exp(-0.5 * ((f - centre) / sigma) ** 2)
