"""The constellation's six laser links, and the triangle that they span."""

from types import ModuleType
from typing import Any

import numpy as np

from lisa_noise.constants import LINKS as LINKS

type Array = Any  # from numpy or from JAX

SPEED_OF_LIGHT = 299792458.0  # [m/s]
NOMINAL_ARM = 2.5e9 / SPEED_OF_LIGHT  # [s]

# The spacecraft at the two ends of each link. Reversing the order of the six reverses each link.
RECEIVER, EMITTER = np.array([[int(end) - 1 for end in link] for link in LINKS]).T
ARM_OF_LINK = np.array([0, 1, 2, 2, 1, 0])  # the arms are 12, 23 and 31


def namespace(*arrays: Array) -> ModuleType:
    """`jax.numpy` if any of the arrays is JAX's, and otherwise `numpy`."""
    for array in arrays:
        if hasattr(array, "__array_namespace__") and array.__array_namespace__() is not np:
            return array.__array_namespace__()
    return np


def triangle(ltt: Array) -> Array:
    """The spacecraft's positions (..., 3, 3) [s] in their own plane, z = 0.

    `ltt` (..., 6) are the light travel times [s]. An arm is the mean of its two links.
    """
    xp = namespace(ltt)
    arms = (ltt + ltt[..., ::-1]) / 2
    l12, l23, l31 = arms[..., 0], arms[..., 1], arms[..., 2]
    x3 = (l12**2 + l31**2 - l23**2) / (2 * l12)
    y3 = xp.sqrt(l31**2 - x3**2)
    zero = xp.zeros_like(l12)
    corners = [(zero, zero, zero), (l12, zero, zero), (x3, y3, zero)]
    return xp.stack([xp.stack(corner, axis=-1) for corner in corners], axis=-2)
