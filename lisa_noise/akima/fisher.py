"""The Fisher matrix of an Akima block, from the Jacobians of single PSDs and coherencies.

`mode.score_and_fisher` gives the same, but takes 20 times as long for 162 parameters, and much longer to compile.
"""

from collections.abc import Callable
from itertools import combinations

import numpy as np

from lisa_noise.akima.blocks import Block
from lisa_noise.akima.model import CoherencyShape, Design, coherency, log_psd
from lisa_noise.linalg.algebra import Array
from lisa_noise.linalg.runtime import jax, jit, jnp

PADDED = 512  # frequencies come in multiples of this, so that all blocks share their compiled code


@jit(static_argnums=0)
def _linearised(function: Callable, theta: Array, design: Design) -> tuple[Array, Array]:
    def both(at: Array) -> tuple[Array, Array]:
        value = jnp.array(function(design.physical(at), design))
        return value, value

    return jax.jacfwd(both, has_aux=True)(theta)


def fisher(block: Block, theta: np.ndarray) -> np.ndarray:
    """(parameter, parameter): the sum over bins of (n_b / v) tr(S^-1 dS S^-1 dS)."""
    shape, (f, weight, _) = block.shape, block.bins
    design, size = shape.precompute(np.pad(f, (0, -len(f) % PADDED), mode="edge")), shape.channels
    used = 0

    def jacobian(function: Callable, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Of the next `count` parameters: (..., frequency, parameter), and the value (..., frequency)."""
        nonlocal used
        own, used = slice(used, used + count), used + count
        orders = design.orders if function is log_psd else design.orders[:0]
        part = design._replace(low=design.low[own], high=design.high[own], orders=orders)
        slopes, value = map(np.asarray, _linearised(function, theta[own], part))
        return slopes[..., : len(f), :], value[..., : len(f)]

    # The PSDs' scale drops out, so work on the matrix R of coherencies.
    psds = (
        []
        if isinstance(shape, CoherencyShape)
        else [jacobian(log_psd, shape.psd_size)[0] for _ in range(size)]
    )
    matrix, pairs = np.tile(np.eye(size, dtype=complex), (len(f), 1, 1)), {}
    for i, j in combinations(range(size), 2):
        pairs[i, j], (re, im) = jacobian(coherency, 2 * len(shape.knots))
        matrix[:, i, j], matrix[:, j, i] = re + 1j * im, re - 1j * im
    lower = np.linalg.cholesky(matrix)
    white = np.linalg.inv(lower)

    def seen(left: np.ndarray, right: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        """(frequency, p^2, parameter): left right^H + h.c., packed so that tr(A B) is a dot product."""
        change = left[:, :, None] * right[:, None].conj()
        change = (change + change.conj().mT).reshape(len(f), -1, 1) * np.sqrt(weight)[:, None, None]
        return (change.real + change.imag) * slopes[:, None]

    columns = [seen(white[..., i] / 2, lower[:, i].conj(), slopes) for i, slopes in enumerate(psds)]
    for (i, j), (re, im) in pairs.items():
        columns.append(
            seen(white[..., i], white[..., j], re) + seen(1j * white[..., i], white[..., j], im)
        )
    stacked = np.concatenate(columns, axis=-1).reshape(-1, len(theta))
    product = stacked.T @ stacked
    return product + 1e-14 * np.diag(
        np.diag(product)
    )  # it can span all of float64: rounding must leave it definite
