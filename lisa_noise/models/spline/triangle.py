"""The fourth-order null of three channels that share three paths, as docs/method.md writes it out.

Each channel compares two paths, and each path serves two channels, like the arms of a triangle.
A path's zero then follows from the channels' own zeros, and so does its drift. So this kind of
null needs no parameters beyond those of the channel nulls.

Both of its factors are polynomials in the zeros' shifts, with coefficients that depend on frequency
alone. So the mean over the drift is taken of the powers of the shifts, and the window is folded
into the coefficients, once for all parameters.
"""

from itertools import combinations_with_replacement, product

import numpy as np

from lisa_noise.linalg.algebra import Array, Entries, RealImag, hermitian, materialise
from lisa_noise.linalg.runtime import jnp

# Row i of each acts on the three channels' shifts. With j and k the channels after i:
OWN = np.eye(3)  # delta_i
OTHERS = np.roll(OWN, 2, axis=1) - np.roll(OWN, 1, axis=1)  # delta_k - delta_j
PATHS = 1 - 2 * OWN  # delta_j + delta_k - delta_i: the path that channel i does not use

# The corners of an icosahedron, scaled to unit variance. Up to the fifth, their moments along any
# direction are those of an even drift.
_GOLDEN = (1 + np.sqrt(5)) / 2
_CORNERS = [np.roll([0, a, b * _GOLDEN], k) for a, b, k in product((1, -1), (1, -1), range(3))]
DRIFT_NODES = np.sqrt(3 / (1 + _GOLDEN**2)) * np.array(_CORNERS)

# The sources are the three y_i, and then the three y_j - y_k. Entry (i, j) of S needs four pairs.
SOURCES = 6
_PAIRS = [(i + a, j + b) for i in range(3) for j in range(i + 1) for a in (0, 3) for b in (0, 3)]
# The channel's sine has the powers 0, 1 and 3 of a shift, and the path's factor the powers 0 and 1.
CHANNEL_TERMS, PATH_TERMS = 3, 2


def triangle_grid(
    channel_phase: np.ndarray,
    dphase_dlnf: np.ndarray,
    path_sine: np.ndarray,
    path_slope: np.ndarray,
) -> np.ndarray:
    """Return the coefficients of a product of two amplitudes, (coefficient, frequency).

    The arguments are each (frequency,). They are the phase of the channel factor and its derivative
    by ln f, and the coupled factor's sine and its slope g.
    """
    sine, slope = np.sin(channel_phase), np.cos(channel_phase) * dphase_dlnf
    channel = [sine, -slope, -slope * dphase_dlnf**2 / 3]  # sin - cos tan(shift dphase_dlnf)
    path = [path_sine, -path_slope]
    channels, paths = (
        np.array([a * b for a, b in combinations_with_replacement(terms, 2)])
        for terms in (channel, path)
    )
    return (channels[:, None] * paths).reshape(-1, len(sine))


def with_triangle_null(smooth: Entries, shift: Array, drift_root: Array, grid: Array) -> Entries:
    """Return the mean of x x^H over the drift, where x_i = a_i y_i + b_i (y_j - y_k).

    Parameters
    ----------
    smooth : Entries
        The covariance of y, which is the smooth part C.
    shift : Array, shape (3,)
        The relative shifts of the channels' zeros.
    drift_root : Array, shape (3, 3)
        R, where R R^T is the covariance of the zeros' relative drifts.
    grid : Array, shape (coefficient, frequency)
        From `triangle_grid`, folded with the window's kernel.
    """
    mean_products = materialise(_mean_powers(shift, drift_root)) @ grid
    amplitudes = dict(zip(_PAIRS, jnp.unstack(mean_products), strict=True))
    sources = _of_channels_and_differences(smooth)

    def entry(i: int, j: int) -> RealImag:
        terms = [sources[m][n].scaled(amplitudes[m, n]) for m in (i, 3 + i) for n in (j, 3 + j)]
        return materialise(terms[0].plus(terms[1]).plus(terms[2]).plus(terms[3]))

    return hermitian(3, entry)


def _mean_powers(shift: Array, drift_root: Array) -> Array:
    """Return what multiplies each coefficient of `triangle_grid`, (pair, coefficient)."""
    shifts = shift + DRIFT_NODES @ drift_root.T  # (node, channel)

    # Each source's amplitude is a channel's polynomial times a path's. These are (node, source).
    channel_shift = shifts @ np.vstack([OWN, OWN]).T
    path_shift = shifts @ np.vstack([OWN, OTHERS]).T
    # The paths' common sine multiplies y_i, but not the difference y_j - y_k.
    has_sine = np.broadcast_to(np.repeat([1.0, 0.0], 3), path_shift.shape)
    channel_terms = jnp.stack([channel_shift**0, channel_shift, channel_shift**3], -1)
    path_terms = jnp.stack([has_sine, path_shift], -1)
    terms = (channel_terms[..., None] * path_terms[..., None, :]).reshape(len(shifts), -1)

    # The mean over the drift of the product of any two terms, sorted by their pair of sources.
    products = terms.T @ terms / len(shifts)
    size = CHANNEL_TERMS * PATH_TERMS
    by_pair = products.reshape(SOURCES, size, SOURCES, size).swapaxes(1, 2)
    needed = np.eye(SOURCES**2)[[SOURCES * m + n for m, n in _PAIRS]]
    return needed @ by_pair.reshape(SOURCES**2, size**2) @ _like_terms()


def _like_terms() -> np.ndarray:
    """Return the coefficient of each product of two amplitudes' terms, (product, coefficient)."""
    channels, paths = (
        list(combinations_with_replacement(range(count), 2))
        for count in (CHANNEL_TERMS, PATH_TERMS)
    )
    coefficients = list(product(channels, paths))
    places = [
        coefficients.index(((min(a, c), max(a, c)), (min(b, d), max(b, d))))
        for a, b, c, d in np.ndindex(CHANNEL_TERMS, PATH_TERMS, CHANNEL_TERMS, PATH_TERMS)
    ]
    return np.eye(len(coefficients))[places]


def _of_channels_and_differences(smooth: Entries) -> Entries:
    """Return the covariance, (6, 6), of the three y_i and the three y_j - y_k."""

    def extended(row: list[RealImag]) -> list[RealImag]:
        return [*row, *(row[(i + 1) % 3].minus(row[(i + 2) % 3]) for i in range(3))]

    columns = [extended(list(column)) for column in zip(*smooth, strict=True)]
    return [extended(list(row)) for row in zip(*columns, strict=True)]
