"""The score and the Fisher matrix of one time slice.

In the frame where S is the identity and each bin has unit weight, let J hold the derivatives of S
and r the residual P - S. The score is then J r, and the Fisher matrix J J^T.
"""

from typing import NamedTuple

import numpy as np

from lisa_noise.bins import Bins
from lisa_noise.linalg.algebra import (
    Array,
    RealImag,
    entries,
    inverse_factor_entries,
    materialise,
    sandwich,
)
from lisa_noise.linalg.runtime import jax, jit, jnp
from lisa_noise.models.interface import Formula, Precomputed, Sparsity


class Linearisation(NamedTuple):
    """The whitened derivatives of S, and the whitened residual.

    A Hermitian matrix is packed into its p^2 real numbers such that tr(A B) is a dot product.
    """

    slopes: np.ndarray  # (direction, p^2, bin)
    residual: np.ndarray  # (p^2, bin)
    weight: np.ndarray  # (bin,)
    sparsity: Sparsity | None

    def score_and_fisher(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the gradient of ln L, and the sum over bins of weight tr(S^-1 dS S^-1 dS)."""
        root_weight = np.sqrt(self.weight)
        jacobian = self.slopes * root_weight
        if self.sparsity is not None:
            jacobian = jacobian[self.sparsity.group]
            jacobian *= self.sparsity.weight[:, None]
        jacobian = jacobian.reshape(len(jacobian), -1)
        return jacobian @ (self.residual * root_weight).ravel(), jacobian @ jacobian.T

    def largest_change(self, step: np.ndarray) -> float:
        """Return the largest entry of the whitened change of S for `step`, in any bin with data."""
        along = step[:, None]
        if self.sparsity is not None:
            membership = self.sparsity.group == np.arange(len(self.slopes))[:, None]
            along = (membership * step) @ self.sparsity.weight
        change = np.sum(along[:, None] * self.slopes, axis=0)
        return float(np.abs(change[:, self.weight > 0]).max())


def linearise(
    formula: Formula,
    theta: np.ndarray,
    precomputed: Precomputed,
    bins: Bins,
    sparsity: Sparsity | None,
) -> Linearisation:
    """Linearise `formula` around its parameters `theta`, at the `bins`."""
    directions = np.eye(len(theta)) if sparsity is None else sparsity.directions
    slopes, residual = _whitened_slopes(formula, theta, precomputed, bins.power, directions)
    return Linearisation(slopes, residual, np.asarray(bins.weight), sparsity)


@jit(static_argnums=0)
def _whitened_slopes(
    formula: Formula, theta: Array, precomputed: Precomputed, power: RealImag, directions: Array
) -> tuple[Array, Array]:
    spectrum, derivative = jax.linearize(lambda at: formula(at, precomputed), theta)
    whitener = materialise(inverse_factor_entries(entries(spectrum))[0])

    def whitened_and_packed(matrix: RealImag) -> Array:
        whitened = materialise(sandwich(whitener, entries(matrix)))
        return jnp.stack([entry.re + entry.im for row in whitened for entry in row])

    slopes = jax.vmap(lambda direction: whitened_and_packed(derivative(direction)))(directions)
    return slopes, whitened_and_packed(power.minus(spectrum))
