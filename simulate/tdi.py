"""Time-delay interferometry in the frequency domain, where a delay is a phase. Links are on the first axis."""

from collections.abc import Callable

import numpy as np

# The two links that leave the spacecraft of X, Y and Z: 12 and 13, 23 and 21, 31 and 32.
CHANNEL_LINKS = ((0, 3), (1, 5), (2, 4))
REVERSE = np.eye(6)[::-1]  # ij -> ji
ADJACENT = np.eye(6)[[3, 5, 4, 0, 2, 1]]  # ij -> ik, the other bench of the same spacecraft
LEFT = np.diag([1.0, 1, 1, 0, 0, 0])  # the benches 12, 23 and 31, whose lasers eta keeps


def eta_terms(sci: np.ndarray, tmi: np.ndarray, ref: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(local, remote) such that eta_ij = local_ij + D_ij remote_ij, from the three interferometers' (6, k) readings."""
    bench = (ref - tmi) / 2
    lasers = (ADJACENT @ ref - ref) / 2
    return sci + bench + (np.eye(6) - LEFT) @ lasers, REVERSE @ bench - LEFT @ REVERSE @ lasers


def michelson(eta: np.ndarray, delay: np.ndarray, tdi: str) -> np.ndarray:
    """X, Y and Z (3, ...) from eta (6, ...) and delay = exp(-2 pi i f L) (6, ...), with pytdi's signs."""
    arm = eta + delay * eta[::-1]
    trip = delay * delay[::-1]
    channels = []
    for a, b in CHANNEL_LINKS:
        first_generation = (1 - trip[a]) * arm[b] - (1 - trip[b]) * arm[a]
        channels.append(
            (1 - trip[a] * trip[b]) * first_generation if tdi == "2" else first_generation
        )
    return np.stack(channels)


def circuit_times(ltt: np.ndarray) -> np.ndarray:
    """The sum of each channel's four light travel times: (..., 6) -> (..., 3) [s]."""
    trip = ltt + ltt[..., ::-1]
    return np.stack([trip[..., a] + trip[..., b] for a, b in CHANNEL_LINKS], axis=-1)


def mismatch(
    light_travel_times: Callable[[np.ndarray], np.ndarray], t: np.ndarray, tdi: str
) -> np.ndarray:
    """By how much moving arms make each channel's two light paths differ: (channel, len(t)) [s]."""

    def flight(path: list[int]) -> np.ndarray:
        total = np.zeros(len(t))
        for link in path:
            total += light_travel_times(t - total)[:, link]
        return total

    differences = []
    for a, b in CHANNEL_LINKS:
        one, other = [a, 5 - a, b, 5 - b], [b, 5 - b, a, 5 - a]
        differences.append(
            flight(one + other) - flight(other + one) if tdi == "2" else flight(one) - flight(other)
        )
    return np.array(differences)


def null_order(k: int, tdi: str) -> int:
    """The order of a channel's null at k / (its circuit time); 0 if it has none there."""
    return 2 * (tdi == "2") + 2 * (k % 2 == 0)
