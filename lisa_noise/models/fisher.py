"""The score and the Fisher matrix of one time slice.

In the frame where S is the identity and each bin has unit weight, let J hold the derivatives of S
and r the residual P - S. The score is then J r, and the Fisher matrix J J^T.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lisa_noise.bins import Bins
from lisa_noise.linalg import wide
from lisa_noise.linalg.algebra import (
    Array,
    RealImag,
    entries,
    inverse_factor,
    inverse_factor_entries,
    materialise,
    sandwich,
)
from lisa_noise.linalg.packing import packed_congruence
from lisa_noise.linalg.runtime import jax, jit, jnp
from lisa_noise.models.interface import ExplicitFormula, Formula, Precomputed, Sparsity

# A B-spline reaches few bins, so most parameters drop out of a run of bins that holds this many
# entries of S. That is 48 bins of three channels.
ENTRIES_AT_ONCE = 432


class Linearisation(NamedTuple):
    """The whitened derivatives of S, and the whitened residual.

    A Hermitian matrix is packed into its p^2 real numbers such that tr(A B) is a dot product.
    """

    slopes: np.ndarray  # (direction, p^2, bin)
    residual: np.ndarray  # (p^2, bin)
    weight: np.ndarray  # (bin,)
    sparsity: Sparsity | None

    def score(self) -> np.ndarray:
        """Return the gradient of ln L."""
        by_bin = np.einsum("dqb,qb->db", self.slopes, self.residual * self.weight)
        if self.sparsity is None:
            return by_bin.sum(axis=1)
        return np.vecdot(by_bin[self.sparsity.group], self.sparsity.weight)

    def score_and_fisher(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the gradient of ln L, and the sum over bins of weight tr(S^-1 dS S^-1 dS)."""
        root_weight = np.sqrt(self.weight)
        slopes, residual = self.slopes * root_weight, self.residual * root_weight
        if self.sparsity is None:
            jacobian = slopes.reshape(len(slopes), -1)
            return jacobian @ residual.ravel(), jacobian @ jacobian.T
        _, group, weight = self.sparsity
        score, fisher = np.zeros(len(group)), np.zeros((len(group), len(group)))
        run = max(ENTRIES_AT_ONCE // len(residual), 1)
        for first in range(0, len(root_weight), run):
            bins = slice(first, first + run)
            active = np.flatnonzero(weight[:, bins].any(axis=1))
            jacobian = slopes[group[active], :, bins] * weight[active, None, bins]
            jacobian = jacobian.reshape(len(active), -1)
            score[active] += jacobian @ residual[:, bins].ravel()
            flat = (len(group) * active[:, None] + active).ravel()
            fisher.ravel()[flat] += (jacobian @ jacobian.T).ravel()
        return score, fisher

    def largest_change(self, step: np.ndarray) -> float:
        """Return the largest entry of the whitened change of S for `step`, in any bin with data."""
        along = np.broadcast_to(step[:, None], (len(step), len(self.weight)))
        if self.sparsity is not None:
            membership = self.sparsity.group == np.arange(len(self.slopes))[:, None]
            along = (membership * step) @ self.sparsity.weight
        change = np.einsum("db,dqb->qb", along, self.slopes)
        return float(np.abs(change[:, self.weight > 0]).max())


def linearise(
    formula: Formula,
    theta: np.ndarray,
    precomputed: Precomputed,
    bins: Bins,
    sparsity: Sparsity | None,
) -> Linearisation:
    """Linearise `formula` around its parameters `theta`, at the `bins`."""
    if isinstance(formula, ExplicitFormula):
        slopes, residual = _whitened_explicitly(*formula.slopes(theta, precomputed), bins)
    else:
        directions = np.eye(len(theta)) if sparsity is None else sparsity.directions
        slopes, residual = _whitened_slopes(formula, theta, precomputed, bins, directions)
    return Linearisation(slopes, residual, np.asarray(bins.weight), sparsity)


def _whitened_explicitly(
    spectrum: RealImag, slopes: np.ndarray, bins: Bins
) -> tuple[np.ndarray, np.ndarray]:
    whitener = inverse_factor(bins.on_floor(spectrum))[0].joined()
    residual = bins.power.minus(spectrum)
    both = np.concatenate([slopes, [residual.re + residual.im]])
    white = packed_congruence(whitener, whitener, both).reshape(len(both), -1, len(whitener))
    return white[:-1], white[-1]


@jit(static_argnums=0)
def _whitened_slopes(
    formula: Formula, theta: Array, precomputed: Precomputed, bins: Bins, directions: Array
) -> tuple[Array, Array]:
    spectrum, derivative = jax.linearize(lambda at: formula(at, precomputed), theta)
    whitened_and_packed = _whitening(bins.on_floor(spectrum))
    slopes = jax.vmap(lambda direction: whitened_and_packed(derivative(direction)))(directions)
    return slopes, whitened_and_packed(bins.power.minus(spectrum))


def _whitening(spectrum: RealImag) -> Callable[[RealImag], Array]:
    """Return the function that whitens a Hermitian matrix by `spectrum`, and packs it."""
    if wide.serves(spectrum.re):
        root, _ = wide.inverse_factor(spectrum)
        return lambda matrix: jnp.add(*wide.sandwich(root, matrix)).reshape(len(root.re) ** 2, -1)
    whitener = materialise(inverse_factor_entries(entries(spectrum))[0])

    def whitened_and_packed(matrix: RealImag) -> Array:
        whitened = materialise(sandwich(whitener, entries(matrix)))
        return jnp.stack([entry.re + entry.im for row in whitened for entry in row])

    return whitened_and_packed
