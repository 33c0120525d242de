"""Cubic B-splines, in a coordinate that goes from logarithmic to linear in frequency."""

import numpy as np

# The weight of f / fmax against ln f in the coordinate. The first suits power laws: over three
# decades it gives the upper half of the band a quarter of the knots. The second suits spectra whose
# features lie evenly in frequency. Stored fits depend on the coordinate, but not on these two.
LOGARITHMIC, LINEAR = 3.0, 100.0
# The logarithm is taken of f + OFFSET fmin, which spares knots where Fourier bins are few.
OFFSET = 1.5


def coordinate(
    f: np.ndarray, fmin: float, fmax: float, linearity: float = LOGARITHMIC
) -> np.ndarray:
    """Return u(f), which rises from 0 at `fmin` to 1 at `fmax` [Hz]."""
    low, at, high = (np.log(x + OFFSET * fmin) + linearity * x / fmax for x in (fmin, f, fmax))
    return (at - low) / (high - low)


def b_splines(u: np.ndarray, centres: np.ndarray, spacings: np.ndarray) -> np.ndarray:
    """Return cubic B-splines, (spline, len(u)), each with its own centre and even knot spacing."""
    distance = np.abs(u - centres[:, None]) / spacings[:, None]
    outer, inner = np.maximum(2 - distance, 0), np.maximum(1 - distance, 0)
    return (outer * outer * outer - 4 * inner * inner * inner) / 6


def even_knots(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the centres and spacings of the `count` B-splines that sum to one between 0 and 1."""
    spacing = 1 / (count - 3)
    return (np.arange(count) - 1) * spacing, np.full(count, spacing)


def differences(count: int, order: int) -> np.ndarray:
    """Return the matrix, (count - order, count), of the `order`th differences of coefficients."""
    return np.diff(np.eye(count), order, axis=0)
