"""Akima (1970) splines: cubic pieces whose slopes follow the straighter side of each knot."""

from lisa_noise.linalg.algebra import Array

STRAIGHT = 1e-12  # the least bend, so that a slope exists where both sides are straight


def slopes(x: Array, y: Array) -> Array:
    """(..., knot): dy/dx at the rising knots `x` (knot,), for numpy or JAX arrays.

    The weights are absolute values, so the spline has kinks as a function of `y`.
    """
    xp = y.__array_namespace__()
    m = (y[..., 1:] - y[..., :-1]) / (x[1:] - x[:-1])
    for _ in range(2):  # chords beyond the ends
        m = xp.concat([2 * m[..., :1] - m[..., 1:2], m, 2 * m[..., -1:] - m[..., -2:-1]], axis=-1)
    bend = xp.sqrt((m[..., 1:] - m[..., :-1]) ** 2 + STRAIGHT**2)
    before, after = bend[..., :-2], bend[..., 2:]
    return (after * m[..., 1:-2] + before * m[..., 2:-1]) / (before + after)


def basis(x: Array, at: Array) -> Array:
    """(2 knot, point): the weights of the knots' values, then slopes. It is flat past the ends."""
    xp = at.__array_namespace__()
    at = xp.clip(at, x[0], x[-1])
    piece = xp.sum(at >= x[1:-1, None], axis=0)
    width = x[piece + 1] - x[piece]
    u = (at - x[piece]) / width
    knot = xp.arange(len(x))[:, None]
    left, right, rise = knot == piece, knot == piece + 1, u**2 * (3 - 2 * u)
    return xp.concat(
        [left * (1 - rise) + right * rise, (left * (1 - u) - right * u) * u * (1 - u) * width]
    )


def coefficients(x: Array, y: Array) -> Array:
    """(..., 2 knot): the spline through `y` is this, times `basis`."""
    return y.__array_namespace__().concat([y, slopes(x, y)], axis=-1)
