"""The fourth-order null of three channels that share three paths, as docs/method.md writes it out.

Each channel compares two paths, and each path serves two channels, like the arms of a triangle.
A path's zero then follows from the channels' own zeros, and so does its drift. So this kind of
null needs no parameters beyond those of the channel nulls.
"""

from typing import NamedTuple

import numpy as np

from lisa_noise.linalg.algebra import Array, Entries, RealImag, hermitian, materialise, unstacked
from lisa_noise.linalg.runtime import jnp
from lisa_noise.models.cores import EVEN_DRIFT_KURTOSIS

# Row i of each acts on the three channels' shifts. With j and k the channels after i:
OWN = np.eye(3)  # delta_i
OTHERS = np.roll(OWN, 2, axis=1) - np.roll(OWN, 1, axis=1)  # delta_k - delta_j
PATHS = 1 - 2 * OWN  # delta_j + delta_k - delta_i: the path that channel i does not use
FORMS = np.vstack([OWN, OTHERS])


class TriangleGrid(NamedTuple):
    """The paths' common factor at each frequency, and the window's kernel."""

    sine: Array  # (frequency,)
    slope: Array  # (frequency,): the sine's derivative by ln f, faded out away from its zero
    kernel_width: Array  # (frequency,): its rms width, relative to the frequency
    width_at_zero: Array  # (): the same at the zero
    kernel_kurtosis: Array  # ()


class _Amplitude(NamedTuple):
    """A product of two factors that are linear in the zeros' random displacements."""

    mean: Array  # (frequency,)
    linear: list[Array]  # its change with each of four independent displacements of unit variance
    curvature: Array  # (frequency,): the product of the two factors' slopes


def with_triangle_null(
    smooth: Entries,
    shift: Array,
    drift_root: Array,
    sines: list[Array],
    slopes: list[Array],
    grid: TriangleGrid,
) -> Entries:
    """Return the mean of x x^H over the drift and the leakage, where x_i = a_i g_i + b_i h_i.

    Here g has the covariance `smooth`, and h_i = g_j - g_k is the difference of the other two.

    Parameters
    ----------
    smooth : Entries
        The smooth part C.
    shift : Array, shape (3,)
        The relative shifts of the channels' zeros.
    drift_root : Array, shape (3, 3)
        R, where R R^T is the covariance of the zeros' relative drifts.
    sines, slopes : list of Array, shape (frequency,)
        Each channel's own sine, and its derivative by ln f.
    grid : TriangleGrid
        The paths' factor and the window's kernel.
    """
    form_shifts = jnp.unstack(FORMS @ shift)
    form_drifts = unstacked(FORMS @ drift_root)
    pairs = unstacked(FORMS @ drift_root @ drift_root.T)  # (form, channel): drifts' covariances
    amplitudes = []
    for form in range(len(FORMS)):
        i, is_own = form % 3, form < 3  # leakage moves all zeros together, so no difference has any
        path = is_own * grid.sine - grid.slope * form_shifts[form]
        by_channel, by_path = path * slopes[i], sines[i] * grid.slope
        drifts = zip(form_drifts[i], form_drifts[form], strict=True)
        linear = [by_channel * own + by_path * other for own, other in drifts]
        linear.append((by_channel + is_own * by_path) * grid.kernel_width)
        curvature = slopes[i] * grid.slope
        mean = sines[i] * path + curvature * (pairs[form][i] + is_own * grid.kernel_width**2)
        amplitudes.append(_Amplitude(mean, linear, curvature))
    amplitudes, quartic = materialise((amplitudes, unstacked(_quartic(drift_root, grid))))

    def mean_product(m: int, n: int) -> Array:
        first, second = amplitudes[m], amplitudes[n]
        linear = sum(x * y for x, y in zip(first.linear, second.linear, strict=True))
        quadratic = first.curvature * second.curvature * quartic[m][n]
        return first.mean * second.mean + linear + quadratic

    sources = _of_channels_and_differences(smooth)

    def entry(i: int, j: int) -> RealImag:
        terms = [sources[m][n].scaled(mean_product(m, n)) for m in (i, 3 + i) for n in (j, 3 + j)]
        return materialise(terms[0].plus(terms[1]).plus(terms[2]).plus(terms[3]))

    return hermitian(3, entry)


def _of_channels_and_differences(smooth: Entries) -> Entries:
    """Return the covariance, (6, 6), of the three g_i and the three h_i = g_j - g_k."""

    def extended(row: list[RealImag]) -> list[RealImag]:
        return [*row, *(row[(i + 1) % 3].minus(row[(i + 2) % 3]) for i in range(3))]

    columns = [extended(list(column)) for column in zip(*smooth, strict=True)]
    return [extended(list(row)) for row in zip(*columns, strict=True)]


def _quartic(drift_root: Array, grid: TriangleGrid) -> Array:
    """Return the covariance, (6, 6), of the products of each amplitude's two displacements.

    That of Gaussian displacements (Isserlis 1918) is corrected for the drift, which is even, and
    for the kernel, which has long tails. It matters only at the paths' zero.
    """
    channel = np.vstack([OWN, OWN])

    def pairings(covariance: Array) -> tuple[Array, Array]:
        mixed = channel @ covariance @ FORMS.T
        across = (channel @ covariance @ channel.T) * (FORMS @ covariance @ FORMS.T)
        return across + mixed * mixed.T, jnp.outer(jnp.diagonal(mixed), jnp.diagonal(mixed))

    drift = drift_root @ drift_root.T
    gaussian, _ = pairings(drift + grid.width_at_zero**2)
    evenness = (EVEN_DRIFT_KURTOSIS / 3 - 1) * sum(pairings(drift))
    moves_together = FORMS.sum(axis=1)
    tails = (grid.kernel_kurtosis - 3) * grid.width_at_zero**4
    return gaussian + evenness + tails * np.outer(moves_together, moves_together)
