"""Cubic B-splines in a coordinate that is logarithmic at the bottom of the band and linear at the top."""

import numpy as np

LINEARITIES = (
    3.0,
    100.0,
)  # for steep, power-law spectra, and for those whose features lie evenly in frequency


def coordinate(
    f: np.ndarray, fmin: float, fmax: float, linearity: float = LINEARITIES[0]
) -> np.ndarray:
    """From 0 at `fmin` to 1 at `fmax`. The offset spares knots where Fourier bins are few."""
    low, at, high = (np.log(x + 1.5 * fmin) + linearity * x / fmax for x in (fmin, f, fmax))
    return (at - low) / (high - low)


def bumps(u: np.ndarray, centres: np.ndarray, spacings: np.ndarray) -> np.ndarray:
    """Cubic B-splines on even knots, each with its own centre and knot spacing: (spline, len(u))."""
    distance = np.abs(u - centres[:, None]) / spacings[:, None]
    outer, inner = np.maximum(2 - distance, 0), np.maximum(1 - distance, 0)
    return (outer * outer * outer - 4 * inner * inner * inner) / 6


def even_knots(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Centres and spacings of the `count` B-splines that sum to one between 0 and 1."""
    spacing = 1 / (count - 3)
    return (np.arange(count) - 1) * spacing, np.full(count, spacing)
