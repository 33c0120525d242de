"""Coordinates z in which the posterior is nearly a unit Gaussian.

Warps along a few directions take z to y, and theta = origin + scale (root y). The frame of y is
turned so that the prior is independent in it.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.linalg
import scipy.sparse

from lisa_noise.inference.samplers.warps import Warps, gaussianising
from lisa_noise.linalg.algebra import Array, materialise
from lisa_noise.linalg.runtime import device_put, jax
from lisa_noise.models.prior import Prior

WARPS = 8  # directions that can be warped: the nulls of LISA have three widths, or a few more
# A parameter is warped if the force on it misses the Gaussian's by this much, rms, in units of its
# width. The splines' coefficients of a week stay under that, and the nulls' widths reach 1 to 5.
LOPSIDED = 0.4
# From this many parameters on, reading the root costs as much as the likelihood does. Compiled code
# then holds it in 32 bits, which misplaces the point at which ln L is taken by 1e-7 of each
# parameter's standard deviation. The prior, which is far stiffer, is taken in y and stays exact.
MANY_PARAMETERS = 500
SHRINKAGE = 0.3  # of the present metric in the next one: there are fewer draws than parameters


class Gaussian(NamedTuple):
    """One that differs from the unit Gaussian in its centre, and in its width along some axes."""

    centre: np.ndarray  # (parameter,)
    axes: np.ndarray  # (parameter, axis), orthonormal
    widths: np.ndarray  # (axis,)

    def times_root(self, rows: np.ndarray, power: int = 1) -> np.ndarray:
        """`rows` (..., parameter) times a `power` of the covariance's symmetric root."""
        return rows + (rows @ self.axes * (self.widths**power - 1)) @ self.axes.T


class Coordinates(NamedTuple):
    """The map from z to theta, and the prior."""

    origin: Array  # (parameter,)
    scale: Array  # (parameter,): the standard deviations, so that `root` has no unit
    root: Array  # (parameter, parameter)
    prior_precision: Array  # (parameter,), in y
    prior_slope: Array  # (parameter,): of ln prior at y = 0
    # With u = offsets + rows z, y = z + (warps(u) - u) moves.
    warps: Warps
    offsets: Array  # (warp,)
    rows: Array  # (warp, parameter)
    moves: Array  # (warp, parameter)

    @classmethod
    def of(
        cls, prior: Prior, origin: np.ndarray, root: np.ndarray
    ) -> tuple["Coordinates", np.ndarray]:
        """Those that make the Gaussian of mean `origin` and covariance root root^T a unit one.

        Also returns the rotation U, with theta = origin + root U z.
        """
        precision = scipy.sparse.csr_array(prior.precision())
        diagonal, turn = np.linalg.eigh(root.T @ (precision @ root))
        root, scale = root @ turn, np.sqrt(np.vecdot(root, root))
        slope = precision @ (prior.mean - origin) @ root
        nowhere = np.zeros((WARPS, len(origin)))
        unwarped = Warps.none(WARPS), np.zeros(WARPS), nowhere, nowhere
        return cls(origin, scale, root / scale[:, None], diagonal, slope, *unwarped), turn

    def for_compiled_code(self) -> "Coordinates":
        """The same where `run_block` reads them fastest."""
        if len(self.origin) < MANY_PARAMETERS or jax.default_backend() != "cpu":
            return device_put(self)  # an accelerator would round 32 bits further
        return device_put(self._replace(root=self.root.astype(np.float32)))

    def at(self, z: Array) -> tuple[Array, Array]:
        """The parameters at `z` (..., parameter), and ln of the prior's density in z there."""
        u = self.offsets + z @ self.rows.T
        x, slopes = materialise(self.warps.at(u))
        y = materialise(z + (x - u) @ self.moves)
        log_prior = ((self.prior_slope - self.prior_precision * y / 2) * y).sum(axis=-1)
        log_jacobian = z.__array_namespace__().log(slopes).sum(axis=-1)
        return materialise(self._theta(y)), log_prior + log_jacobian

    def lopsided(self, precision: np.ndarray, z: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        """The parameters whose force is least that of the Gaussian at the mode, worst first.

        That Gaussian has these coordinates and the `precision`. `z` and the `gradient` of the log
        posterior by z are (draw, parameter).
        """
        by_theta = ((gradient + z) @ self.root.T * self.scale) @ precision
        misfit = np.sqrt(np.mean(by_theta**2, axis=0) / np.diag(precision))
        worst = np.argsort(-misfit)[:WARPS]
        return worst[misfit[worst] > LOPSIDED]

    def warped(
        self, parameters: np.ndarray, log_likelihood: Callable[[np.ndarray], float], z: np.ndarray
    ) -> tuple["Coordinates", np.ndarray]:
        """Warp some `parameters`, in coordinates that are still those of the Gaussian at the mode.

        Each warp fits the posterior along the line on which the other parameters follow that one.
        Also returns about where the points `z` (point, parameter) then lie.
        """
        rows = np.zeros_like(self.rows)
        rows[: len(parameters)] = np.linalg.qr(self.root[parameters].T).Q.T

        def along(row: np.ndarray, distances: np.ndarray) -> np.ndarray:
            theta, log_prior = self.at(np.outer(distances, row))
            return log_prior + [log_likelihood(point) for point in theta]

        warps = gaussianising([partial(along, row) for row in rows[: len(parameters)]], WARPS)
        x = z @ rows.T
        return self._replace(warps=warps, rows=rows, moves=rows), z + (warps.inverse(x) - x) @ rows

    def suiting(self, gaussian: Gaussian, prior: Prior) -> tuple["Coordinates", np.ndarray]:
        """Those in which `gaussian`, which is given in these, is a unit one; and U as for `of`."""
        root = self.scale[:, None] * gaussian.times_root(self.root)
        new, turn = Coordinates.of(prior, self._theta(gaussian.centre), root)
        return new._replace(
            warps=self.warps,
            offsets=self.offsets + self.rows @ gaussian.centre,
            rows=gaussian.times_root(self.rows) @ turn,
            moves=gaussian.times_root(self.moves, power=-1) @ turn,
        ), turn

    def _theta(self, y: Array) -> Array:
        y = y.astype(self.root.dtype)
        product = self.root @ y if y.ndim == 1 else y @ self.root.T  # XLA is faster on the first
        return self.origin + self.scale * product


def matching_gaussian(z: np.ndarray, gradient: np.ndarray) -> Gaussian:
    """The Gaussian whose force best matches `gradient` at `z`.

    Both are (draw, parameter). The covariance is the geometric mean of the draws' and the inverse
    of the gradients'. Their sampling noise cancels as far as the posterior is Gaussian, so that few
    draws are of use. Directions in which neither varies keep their width of one.
    """
    varied = np.vstack([z - z.mean(axis=0), gradient - gradient.mean(axis=0)])
    basis = np.linalg.qr(varied.T).Q if len(varied) < z.shape[1] else np.eye(z.shape[1])
    identity = np.eye(basis.shape[1])
    spread, force = (np.cov((x @ basis).T).reshape(identity.shape) for x in (z, gradient))
    lower = np.linalg.cholesky(force + SHRINKAGE * identity)
    values, vectors = np.linalg.eigh(lower.T @ (spread + SHRINKAGE * identity) @ lower)
    root = scipy.linalg.solve_triangular(lower.T, vectors * values**0.25)
    variances, axes = np.linalg.eigh(root @ root.T)
    found = Gaussian(z.mean(axis=0), basis @ axes, np.sqrt(variances))
    return found._replace(centre=found.centre + found.times_root(gradient.mean(axis=0), power=2))
