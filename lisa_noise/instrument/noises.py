"""The instrument's noises: their textbook curves, and how each reaches X, Y and Z.

The curves are those of LISA's Science Requirements Document, as lisainstrument has them.
"""

import numpy as np

from lisa_noise.constants import OMS_ASD as OMS_ASD
from lisa_noise.constants import TESTMASS_ASD as TESTMASS_ASD
from lisa_noise.instrument import tdi
from lisa_noise.instrument.links import SPEED_OF_LIGHT, Array

TESTMASS_KNEE = 4e-4  # [Hz]
TESTMASS_BREAK = 8e-3  # [Hz]
OMS_KNEE = 2e-3  # [Hz]

# What the science, test-mass and reference interferometers of a bench read of each noise on it.
READINGS = {
    "testmass": (0, -2, 0),
    "oms": (1, 0, 0),
    "backlink": (0, 1, 1),
    "tmi_readout": (0, 1, 0),
    "ref_readout": (0, 0, 1),
}

_REVERSE = np.eye(6)[::-1]  # ij -> ji
_ADJACENT = np.eye(6)[[3, 5, 4, 0, 2, 1]]  # ij -> ik, the other bench of the same spacecraft
_LEFT = np.diag([1.0, 1, 1, 0, 0, 0])  # the benches 12, 23 and 31, whose lasers eta keeps


def testmass_psd(f: Array) -> Array:
    """The PSD [1/Hz] of a test mass's velocity over c, at an amplitude of 1 m/s^2/sqrt(Hz)."""
    acceleration = (1 + (TESTMASS_KNEE / f) ** 2) * (1 + (f / TESTMASS_BREAK) ** 4)
    return acceleration / (2 * np.pi * f * SPEED_OF_LIGHT) ** 2


def oms_psd(f: Array) -> Array:
    """The PSD [1/Hz] of OMS, readout or backlink noise, at an amplitude of 1 m/sqrt(Hz)."""
    displacement = 1 + (OMS_KNEE / f) ** 4
    return displacement * (2 * np.pi * f / SPEED_OF_LIGHT) ** 2


def coupling(name: str) -> tuple[np.ndarray, np.ndarray]:
    """(local, remote), each (link, bench), such that eta = local n + delay remote n.

    n is the noise `name`, one of READINGS, on the six benches.
    """
    science, testmass, reference = (reading * np.eye(6) for reading in READINGS[name])
    bench = (reference - testmass) / 2
    lasers = (_ADJACENT @ reference - reference) / 2
    local = science + bench + (np.eye(6) - _LEFT) @ lasers
    remote = _REVERSE @ bench - _LEFT @ _REVERSE @ lasers
    return local, remote


def noise_transfer(name: str, f: Array, ltt: Array, generation: str = "2") -> Array:
    """From the noise `name` on the six benches to X, Y and Z: (..., len(f), 3, 6).

    `ltt` (..., 6) are the light travel times [s]. With T this matrix, the spectral matrix is
    T diag(amplitudes^2) T^H times the noise's PSD.
    """
    return tdi.transfer(*coupling(name), tdi.delays(f, ltt), generation)
