"""What the spline model's parameters mean, and where each lies in the vector theta."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lisa_noise.linalg.algebra import Array

# Shifts of a null are stored in this fraction of its frequency, so that they are of order one.
SHIFT_UNIT = 1e-3


class ChannelNull(NamedTuple):
    """A factor that multiplies each channel by a sine of its own."""

    shift: Array  # (p,): how far up each channel has its zeros [SHIFT_UNIT]
    log_width: Array  # (p,): ln of the zeros' rms drift, relative to their frequency
    drift_correlation: Array  # (p (p - 1) / 2,): below the unit diagonal of a Cholesky factor


class CoupledNull(NamedTuple):
    """A factor that mixes the channels near its zeros. Each zero has its own parameters."""

    matrix: Array  # (zero, p, p): its eigenvalues shift the zero [SHIFT_UNIT]
    phase: Array  # (zero, p - 1): of each later channel against the first, in the mixing [rad]
    log_width: Array  # (zero, p): ln of the rms drift, relative to the frequency
    # When two zeros drift together, the average in time looks as if they were moved apart.
    offset: Array  # (zero, p): added to the shifts of the channel nulls here [SHIFT_UNIT]


class Floor(NamedTuple):
    """Noise that is added after the null factors, and so partly fills the nulls."""

    log_level: Array  # (p,): ln of its amplitude at zero frequency, over the frame's scale
    correlation: Array  # (p (p - 1) / 2,): below the unit diagonal of a Cholesky factor
    slope: Array  # (1,): by how much ln of its power rises from zero frequency to fmax


class Parameters(NamedTuple):
    """All the parameters, in the order in which theta holds them."""

    coefficients: Array  # (p, p, knot): ln D on the diagonal, Re T below it and Im T above it
    delay: Array  # (p - 1,): each later channel's phase against the first, at fmax [rad]
    coupled_nulls: list[CoupledNull]
    channel_nulls: list[ChannelNull]
    floors: list[Floor]  # none or one


class Layout(NamedTuple):
    """The counts that fix the shapes of the parameters."""

    channels: int
    splines: int
    coupled_zeros: Sequence[int]  # of each coupled factor
    channel_factors: int
    floors: int

    @property
    def size(self) -> int:
        """The length of theta."""
        p = self.channels
        coupled = sum(self.coupled_zeros) * (p * p + (p - 1) + p + p)
        channel = self.channel_factors * (p + p + p * (p - 1) // 2)
        floor = self.floors * (p + p * (p - 1) // 2 + 1)
        return p * p * self.splines + (p - 1) + coupled + channel + floor

    def unpack(self, theta: Array) -> Parameters:
        """Return views of `theta` (..., parameter), with its leading axes kept."""
        p, used = self.channels, 0

        def take(*shape: int) -> Array:
            nonlocal used
            first, used = used, used + math.prod(shape)
            return theta[..., first:used].reshape(*theta.shape[:-1], *shape)

        coefficients = take(p, p, self.splines)
        delay = take(p - 1)
        coupled_nulls = [
            CoupledNull(take(zeros, p, p), take(zeros, p - 1), take(zeros, p), take(zeros, p))
            for zeros in self.coupled_zeros
        ]
        channel_nulls = [
            ChannelNull(take(p), take(p), take(p * (p - 1) // 2))
            for _ in range(self.channel_factors)
        ]
        floors = [Floor(take(p), take(p * (p - 1) // 2), take(1)) for _ in range(self.floors)]
        return Parameters(coefficients, delay, coupled_nulls, channel_nulls, floors)

    def names(self) -> list[str]:
        """Return a name for each entry of theta, in the symbols of docs/method.md."""
        index = self.unpack(np.arange(self.size))
        groups = {"delay": index.delay}
        for i, j in np.ndindex(self.channels, self.channels):
            groups[_curve_name(i, j)] = index.coefficients[i, j]
        for kind in ("coupled_nulls", "channel_nulls", "floors"):
            for k, null in enumerate(getattr(index, kind)):
                groups |= {f"{kind}[{k}].{field}": at for field, at in null._asdict().items()}
        names = {
            place: f"{group}[{','.join(map(str, within))}]"
            for group, places in groups.items()
            for within, place in np.ndenumerate(places)
        }
        return [names[place] for place in range(self.size)]


def _curve_name(i: int, j: int) -> str:
    if i == j:
        return f"ln_D[{i}]"
    return f"re_T[{i},{j}]" if i > j else f"im_T[{j},{i}]"


def embedded(theta: np.ndarray, old: Layout, new: Layout) -> np.ndarray:
    """Return `theta` in a layout with more splines, whose added coefficients are zero."""
    coefficients = old.unpack(theta).coefficients
    padded = np.pad(coefficients, [(0, 0), (0, 0), (0, new.splines - old.splines)])
    return np.concatenate([padded.ravel(), theta[coefficients.size :]])
