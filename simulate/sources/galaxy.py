"""The Galactic foreground: a model of the Galaxy, seen through the moving constellation."""

from collections.abc import Callable
from functools import cache, partial

import numpy as np

from lisa_noise.instrument.foreground import ARM_COUPLING, ISOTROPIC_ARM_COVARIANCE
from lisa_noise.instrument.links import EMITTER, RECEIVER
from simulate.sources.curves import Curves
from simulate.sources.source import Source

# The shape and the sizes [kpc] of the Galaxy in GLASS, the global fit of Littenberg and Cornish.
SUN_DISTANCE = 7.2
BULGE_SHARE = 0.25  # of the stars
BULGE_RADIUS = 0.8
DISC_RADIUS = 2.5
DISC_HEIGHT = 0.4

# The sum over the Galaxy. Twice as many points each way change the modulation by 1e-4.
FARTHEST = 30.0  # [kpc]
DISTANCES, LONGITUDES, LATITUDES = 150, 96, 96

# Its rows point to the Galactic centre, along the rotation, and to the north Galactic pole.
ICRS_TO_GALACTIC = np.array(
    [
        [-0.0548755604, -0.8734370902, -0.4838350155],
        [0.4941094279, -0.4448296300, 0.7469822445],
        [-0.8676661490, -0.1980763734, 0.4559837762],
    ]
)
OBLIQUITY = np.radians(23.4392911)  # of the ecliptic
TILT = np.radians(60)  # of the constellation's plane against the ecliptic


def foreground(
    level: float, curves: Curves, positions: Callable[[float], np.ndarray] | None
) -> Source:
    """The unresolved binaries, at `level` times their nominal power.

    `positions` gives the spacecraft (3, 3) in ICRS at a time. Without it, the sky is isotropic.
    """
    local, remote = (np.sqrt(level) * matrix for matrix in ARM_COUPLING)
    mixing = partial(_arm_factor, positions)
    return Source("foreground", curves.foreground, local, remote, np.zeros((3, 3)), mixing=mixing)


def arm_covariance(position: np.ndarray) -> np.ndarray:
    """C (3, 3), such that the strains of the arms 12, 23 and 31 have the spectral matrix S_h C.

    `position` (spacecraft, 3) is in ICRS.
    """
    arms = position[RECEIVER[:3]] - position[EMITTER[:3]]
    arms /= np.linalg.norm(arms, axis=1, keepdims=True)
    detectors = (arms[:, :, None] * arms[:, None, :]).reshape(3, 9)
    return detectors @ _strain_covariance() @ detectors.T


@cache
def sky() -> tuple[np.ndarray, np.ndarray]:
    """Directions (n, 3) in ICRS, and the share of S_h (n,) that comes from each.

    A star's flux falls as the distance squared, and the volume grows by as much, so that the
    brightness is the density summed along the line of sight. The total is set so that a Michelson
    sees 3/20 of S_h in the mean over a year, as it does of an isotropic sky.
    """
    longitude, latitude = np.meshgrid(
        2 * np.pi * _midpoints(LONGITUDES), np.pi * (_midpoints(LATITUDES) - 0.5)
    )
    across = np.cos(latitude)
    directions = [across * np.cos(longitude), across * np.sin(longitude), np.sin(latitude)]
    galactic = np.reshape(directions, (3, -1))
    x, y, z = galactic[:, None, :] * FARTHEST * _midpoints(DISTANCES)[:, None]
    shares = _density(x - SUN_DISTANCE, y, z).sum(axis=0) * across.ravel()
    icrs = galactic.T @ ICRS_TO_GALACTIC
    return icrs, shares / (shares @ _yearly_response(icrs))


def _midpoints(count: int) -> np.ndarray:
    return (np.arange(count) + 0.5) / count


def _density(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
    """The share of all stars per kpc^3, at a place [kpc] relative to the Galactic centre."""
    radius = np.hypot(x, y)
    bulge = np.exp(-(radius**2 + z**2) / BULGE_RADIUS**2)
    bulge /= np.pi**1.5 * BULGE_RADIUS**3
    disc = np.exp(-radius / DISC_RADIUS) / np.cosh(z / DISC_HEIGHT) ** 2
    disc /= 4 * np.pi * DISC_RADIUS**2 * DISC_HEIGHT
    return BULGE_SHARE * bulge + (1 - BULGE_SHARE) * disc


def _yearly_response(directions: np.ndarray) -> np.ndarray:
    """The power that X, Y and Z get from each direction in a year, over its mean on the sky.

    At the angle theta from the plane's normal, it goes as 1 + 6 cos^2 theta + cos^4 theta.
    """
    sin_latitude = directions @ [0, -np.sin(OBLIQUITY), np.cos(OBLIQUITY)]
    season = 2 * np.pi * _midpoints(5)[:, None]  # exact for the fourth harmonic
    cos_theta = np.cos(TILT) * sin_latitude
    cos_theta = cos_theta + np.sin(TILT) * np.sqrt(1 - sin_latitude**2) * np.cos(season)
    return np.mean(1 + 6 * cos_theta**2 + cos_theta**4, axis=0) / (1 + 6 / 3 + 1 / 5)


@cache
def _strain_covariance() -> np.ndarray:
    """<h_ij h_kl> / S_h as (9, 9), for unpolarised waves from the whole sky."""
    directions, shares = sky()
    across = np.eye(3) - directions[:, :, None] * directions[:, None, :]
    pairs = np.tensordot(shares[:, None, None] * across, across, (0, 0))
    crossed = pairs.transpose(0, 2, 1, 3) + pairs.transpose(0, 2, 3, 1)
    return ((crossed - pairs) / 2).reshape(9, 9)


def _arm_factor(
    positions: Callable[[float], np.ndarray] | None, f: np.ndarray, t: float
) -> np.ndarray:
    """From three independent strains to those of the arms at the time `t`: (1, 3, 3)."""
    covariance = ISOTROPIC_ARM_COVARIANCE if positions is None else arm_covariance(positions(t))
    return np.linalg.cholesky(covariance)[None]
