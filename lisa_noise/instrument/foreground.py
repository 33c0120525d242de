"""The Galactic foreground: its strain spectrum, and how long waves reach X, Y and Z.

The foreground lies below 4 mHz, where a wave is much longer than an arm. Each arm then feels one
strain, h = n^i n^j h_ij. The three strains have the spectral matrix S_h(f) C(t), and the real,
symmetric C holds all that the sky's shape and the constellation's orientation do.
"""

import numpy as np

from lisa_noise.instrument import tdi
from lisa_noise.instrument.links import ARM_OF_LINK, Array, namespace

# C for an isotropic sky. Each arm has 4/15 of S_h, and arms at 60 degrees correlate by
# P2(cos 60) = -1/8. This gives a Michelson its usual response of 3/20.
ISOTROPIC_ARM_COVARIANCE = 4 / 15 * (9 / 8 * np.eye(3) - 1 / 8)

# (local, remote), each (link, arm): a link whose arm has the strain h reads -(1 - delay) h / 2.
ARM_COUPLING = (-np.eye(3)[ARM_OF_LINK] / 2, np.eye(3)[ARM_OF_LINK] / 2)


def foreground_strain(
    f: Array,
    amplitude: Array = 1.15e-44,
    falloff: Array = 1.55e-3,
    exponent: Array = 1.56,
    knee: Array = 1.94e-3,
    knee_width: Array = 6.7e-4,
) -> Array:
    """S_h [1/Hz] of the unresolved binaries, at the frequencies `f` [Hz].

    S_h = (amplitude / 2) f^(-7/3) exp(-(f / falloff)^exponent) [1 + tanh((knee - f) / knee_width)]

    The defaults are the fit of Karnesis et al. 2021 (median, SNR above 7 removed) after T = 4
    years: falloff = 10^-2.72 T^-0.15 Hz and knee = 10^-2.49 T^-0.37 Hz.
    """
    xp = namespace(f, amplitude, falloff, exponent, knee, knee_width)
    unresolved = xp.exp(-((f / falloff) ** exponent)) * (1 + xp.tanh((knee - f) / knee_width))
    return amplitude / 2 * f ** (-7 / 3) * unresolved


def arm_transfer(f: Array, ltt: Array, generation: str = "2") -> Array:
    """From the strains of the arms 12, 23 and 31 to X, Y and Z: (..., len(f), 3, 3).

    `ltt` (..., 6) are the light travel times [s]. With T this matrix, the foreground's spectral
    matrix is S_h T C T^H.
    """
    return tdi.transfer(*ARM_COUPLING, tdi.delays(f, ltt), generation)
