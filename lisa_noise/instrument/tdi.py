"""Time-delay interferometry (TDI) in the frequency domain, where a delay is a phase.

The input of TDI is eta, one reading for each link from which the benches' motion is already gone.
`generation` is "2" or "1.5". The signs are pytdi's.
"""

import numpy as np

from lisa_noise.instrument.links import Array, namespace

# The two links that end on the spacecraft of X, Y and Z: 12 and 13, 23 and 21, 31 and 32.
CHANNEL_LINKS = ((0, 3), (1, 5), (2, 4))


def delays(f: Array, ltt: Array) -> Array:
    """exp(-2 pi i f L), (..., len(f), 6), for the light travel times `ltt` (..., 6) [s]."""
    return namespace(f, ltt).exp(-2j * np.pi * f[:, None] * ltt[..., None, :])


def michelson(eta: Array, delay: Array, generation: str) -> Array:
    """X, Y and Z (3, ...) from eta (6, ...) and the links' delays (6, ...)."""
    arm = eta + delay * eta[::-1]
    round_trip = delay * delay[::-1]
    channels = []
    for a, b in CHANNEL_LINKS:
        channel = (1 - round_trip[a]) * arm[b] - (1 - round_trip[b]) * arm[a]
        if generation == "2":
            channel = (1 - round_trip[a] * round_trip[b]) * channel
        channels.append(channel)
    return namespace(eta, delay).stack(channels)


def transfer(local: Array, remote: Array, delay: Array, generation: str) -> Array:
    """From k signals n to X, Y and Z, (..., 3, k), if eta = local n + delay remote n.

    `local` and `remote` are (6, k), or (..., 6, k). `delay` (..., 6) comes from `delays`.
    """
    xp = namespace(local, remote, delay)
    delay = delay[..., None]
    eta = local + delay * remote
    channels = michelson(xp.moveaxis(eta, -2, 0), xp.moveaxis(delay, -2, 0), generation)
    return xp.moveaxis(channels, 0, -2)


def tdi_matrix(f: Array, ltt: Array, generation: str = "2") -> Array:
    """From the six eta to X, Y and Z, (..., len(f), 3, 6), for `ltt` (..., 6) [s]."""
    return transfer(np.eye(6), np.zeros((6, 6)), delays(f, ltt), generation)


def circuit_times(ltt: Array) -> Array:
    """The sum of each channel's four light travel times: (..., 6) -> (..., 3) [s]."""
    round_trip = ltt + ltt[..., ::-1]
    circuits = [round_trip[..., a] + round_trip[..., b] for a, b in CHANNEL_LINKS]
    return namespace(ltt).stack(circuits, axis=-1)


def null_order(k: int, generation: str) -> int:
    """The order of a channel's null at k / (its circuit time); 0 if it has none there."""
    return 2 * (generation == "2") + 2 * (k % 2 == 0)
