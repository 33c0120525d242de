"""Lines and binaries: sinusoids whose complex amplitudes change slowly, if at all."""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import BSpline

from lisa_noise.constants import XYZ
from lisa_noise.instrument import tdi
from lisa_noise.instrument.links import EMITTER, RECEIVER, SPEED_OF_LIGHT
from simulate.injections import Binary, Tone
from simulate.orbits import OrbitTable, smooth
from simulate.response import Response

ENVELOPE_STEP = 3600.0  # [s]; the Doppler phase of a 0.1 Hz wave turns by 0.2 rad in this time
KERNEL_REACH = 256  # [bins]; further out the taper's kernel is below 1e-12 of its peak
DOPPLER = 1.1e-4  # the orbital speed over c, rounded up


@dataclass(frozen=True, eq=False)
class Wave:
    """The signal Re[envelope(t) exp(2 pi i frequency (t - epoch))] in each channel."""

    frequency: float  # [Hz]
    epoch: float  # [s]
    envelope: BSpline  # t -> (len(t), channel), complex

    def values(self, t: np.ndarray) -> np.ndarray:
        """The samples (channel, len(t)) at the times `t` [s]."""
        return (self.envelope(t).T * np.exp(2j * np.pi * self.frequency * (t - self.epoch))).real

    def spectrum(self, response: Response, f: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The indices of the f that the wave reaches, and its periodogram there, (index, 3, 3)."""
        reach = KERNEL_REACH + DOPPLER * self.frequency * response.duration
        offsets = (f - self.frequency) * response.duration
        near = np.flatnonzero(np.abs(offsets) < reach)
        x = np.linspace(0, 1, int(4 * reach))
        window = response.window.at(x)
        tapered = window[:, None] * self.envelope(response.t0 + x * response.duration)
        d = np.exp(-2j * np.pi * np.outer(offsets[near], x)) @ tapered
        d *= np.sqrt(response.duration * x[1] / (2 * np.sum(window**2)))
        return near, d[:, :, None] * d[:, None, :].conj()


def line(tone: Tone, response: Response, noise: np.ndarray) -> Wave:
    """A line, whose amplitude is set against the spectrum `noise` (3, 3) at its frequency."""
    envelope = np.zeros((len(_times(response)), 3), complex)
    envelope[:, XYZ.index(tone.channel)] = 1
    return _with_snr(tone, envelope, response, noise)


def binary(source: Binary, response: Response, orbit: OrbitTable, noise: np.ndarray) -> Wave:
    """Each link reads the wave at emission less the wave at reception, over 2 (1 - k.n)."""
    t = _times(response)
    ltt, position = orbit.light_travel_times(t), orbit.positions(t) / SPEED_OF_LIGHT
    ra, dec, tilt = source.right_ascension, source.declination, np.cos(source.inclination)
    k = -np.array([np.cos(dec) * np.cos(ra), np.cos(dec) * np.sin(ra), np.sin(dec)])
    u = np.array([np.sin(ra), -np.cos(ra), 0])
    n = position[:, RECEIVER] - position[:, EMITTER]
    n /= np.linalg.norm(n, axis=-1, keepdims=True)
    nu, nv = n @ u, n @ np.cross(k, u)
    strain = (1 + tilt**2) * (nu**2 - nv**2) - 4j * tilt * nu * nv
    omega = 2 * np.pi * source.frequency
    # Written with a sinc, the reading stays finite for a wave along the arm.
    lag = ltt * (1 - n @ k)
    phase = np.exp(-1j * omega * (position[:, RECEIVER] @ k + lag / 2))
    eta = -0.5j * omega * ltt * np.sinc(source.frequency * lag) * phase * strain
    envelope = tdi.michelson(eta.T, np.exp(-1j * omega * ltt.T), response.tdi).T
    return _with_snr(source, envelope, response, noise)


def _times(response: Response) -> np.ndarray:
    return response.t0 + np.linspace(
        0, response.duration, 8 + int(response.duration / ENVELOPE_STEP)
    )


def _with_snr(
    settings: Tone | Binary, envelope: np.ndarray, response: Response, noise: np.ndarray
) -> Wave:
    """Scale the envelope a so that snr^2 = duration <a^H S^-1 a>."""
    power = np.vdot(envelope.T, np.linalg.solve(noise, envelope.T)).real / len(envelope)
    envelope = envelope * settings.snr / np.sqrt(response.duration * power)
    return Wave(settings.frequency, response.t0, smooth(_times(response), envelope))
