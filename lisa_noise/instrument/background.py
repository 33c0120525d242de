"""An isotropic, unpolarised background of gravitational waves, at any frequency.

S_h is one-sided and holds both polarisations, so that a Michelson with arms at 60 degrees sees
3/20 of it at low frequency.
"""

import numpy as np

from lisa_noise.instrument import tdi
from lisa_noise.instrument.links import EMITTER, NOMINAL_ARM, RECEIVER, Array, namespace, triangle

HUBBLE = 67.4e3 / 3.0856775814913673e22  # 67.4 km/s/Mpc, from Planck 2018 [1/s]
PIVOT = 3e-3  # where Omega is quoted [Hz]
SPARE_HARMONICS = 12  # beyond 2 pi f L; the sky average is then right to 1e-6


def background_strain(f: Array, omega: Array, slope: Array = 0.0) -> Array:
    """S_h [1/Hz] at `f` [Hz], for the energy density Omega(f) = omega (f / 3 mHz)^slope."""
    return 3 * HUBBLE**2 / (2 * np.pi**2) * omega * (f / PIVOT) ** slope / f**3


def isotropic_link_response(f: np.ndarray, ltt: Array, longest: float = NOMINAL_ARM) -> Array:
    """The spectral matrix of the six eta for S_h = 1: (..., len(f), 6, 6).

    The constellation is a triangle at rest, with the light travel times `ltt` (..., 6) [s]. The
    grid on the sky is fine enough for the highest of `f` [Hz] on arms of about `longest` [s].
    The result is smooth in both `f` and `ltt`, so it pays to tabulate it: the nulls come from TDI.
    """
    xp = namespace(ltt)
    k, u, v, weights = _sky(2 * np.pi * np.max(f) * longest)
    position = triangle(ltt)
    arm = position[..., RECEIVER, :] - position[..., EMITTER, :]
    length = xp.linalg.norm(arm, axis=-1, keepdims=True)
    n = arm / length

    # A link reads the strain at emission less that at reception, over 2 (1 - k.n). Written with
    # a sinc, that stays finite for a wave along the arm. Arrays are (..., f, link, direction).
    frequency = f[:, None, None]
    lag = (length * (1 - n @ k))[..., None, :, :]
    arrival = (position[..., RECEIVER, :] @ k)[..., None, :, :]
    reading = frequency * length[..., None, :, :] * xp.sinc(frequency * lag)
    reading = -1j * np.pi * reading * xp.exp(-2j * np.pi * frequency * (arrival + lag / 2))

    plus, cross = (n @ u) ** 2 - (n @ v) ** 2, 2 * (n @ u) * (n @ v)
    waves = xp.concat(
        [reading * (pattern * np.sqrt(weights / 2))[..., None, :, :] for pattern in (plus, cross)],
        axis=-1,
    )
    return waves @ xp.conj(waves).mT


def isotropic_response(
    f: np.ndarray, ltt: Array, generation: str = "2", longest: float = NOMINAL_ARM
) -> Array:
    """The spectral matrix of X, Y and Z for S_h = 1: (..., len(f), 3, 3)."""
    matrix = tdi.tdi_matrix(f, ltt, generation)
    return matrix @ isotropic_link_response(f, ltt, longest) @ matrix.conj().mT


def _sky(phase: float) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Directions of travel k, two vectors u and v across each, all (3, n), and weights (n,).

    The rule averages over the sphere a wave whose phase turns by up to `phase` along an arm. Half
    of the sphere is enough, since the constellation's plane is a mirror.
    """
    degree = int(1.2 * phase) + SPARE_HARMONICS
    heights, weights = np.polynomial.legendre.leggauss(2 * (degree // 4 + 1))
    upper = heights > 0
    z, azimuth = np.meshgrid(heights[upper], 2 * np.pi * np.arange(degree) / degree)
    z, azimuth = z.ravel(), azimuth.ravel()
    radius = np.sqrt(1 - z**2)
    k = np.array([radius * np.cos(azimuth), radius * np.sin(azimuth), z])
    u = np.array([-np.sin(azimuth), np.cos(azimuth), 0 * z])
    return k, u, np.cross(k, u, axis=0), np.tile(weights[upper], degree) / degree
