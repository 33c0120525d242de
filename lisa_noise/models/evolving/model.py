"""A spline model whose parameters are functions of time.

At the time t the spline model has the parameters sum_k theta_k g_k(t) e_k, where g_k is one of the
functions of a `TimeBasis` and e_k is a pattern. The result is the instantaneous spectrum. A time
slice sees its average under the window, so a null's width follows from how fast it moves.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np
import scipy.linalg
import scipy.sparse

from lisa_noise.bins import TimeSlice
from lisa_noise.linalg.algebra import Array, RealImag
from lisa_noise.linalg.runtime import jax, jnp
from lisa_noise.models.cores import Cores
from lisa_noise.models.evolving.time_basis import TimeBasis
from lisa_noise.models.interface import (
    TIME_NODES,
    Formula,
    NullDraws,
    Precomputed,
    Sparsity,
    SpectralModel,
)
from lisa_noise.models.spline.model import SplineModel
from lisa_noise.stretch import Stretch

NO_LEAKAGE = -1e3  # a logarithm that changes no parameter when it is added in quadrature


class SliceArrays(NamedTuple):
    """What the formula needs to know of one time slice."""

    spline: Precomputed
    nodes: Array  # (node,): times from the slice's centre, in units of their rms
    weights: Array  # (node,)
    log_leakage: Array  # (parameter,): ln of the floor that the window adds to a coupled null


@dataclass(frozen=True)
class SliceAverage:
    """The spline model's formula, averaged over a slice in which its parameters change evenly."""

    instantaneous: Formula

    def __call__(self, local: Array, arrays: SliceArrays) -> RealImag:
        """Return S for `local`: the parameters' means in the slice, then their rms changes."""
        mean, change = local.reshape(2, -1)
        mean = jnp.logaddexp(2 * mean, 2 * arrays.log_leakage) / 2
        at_nodes = mean + arrays.nodes[:, None] * change
        spectra = jax.vmap(self.instantaneous, (0, None))(at_nodes, arrays.spline)
        weights = arrays.weights[:, None, None, None]
        return RealImag(*((weights * part).sum(axis=0) for part in spectra))


@dataclass(frozen=True, eq=False)
class EvolvingModel(SpectralModel):
    """The first parameters are the spline model's own, with a constant for their function."""

    places_its_bins: ClassVar[bool] = True

    spline: SplineModel
    basis: TimeBasis
    patterns: scipy.sparse.csr_array  # (parameter of the spline model, parameter): the e_k
    functions: np.ndarray  # (parameter,): which function of the basis each g_k is

    @property
    def formula(self) -> Formula:
        """The spline model's formula, averaged over a slice."""
        return SliceAverage(self.spline.formula)

    @property
    def time_dependent(self) -> bool:
        """True."""
        return True

    def precompute(self, f: np.ndarray, stretch: Stretch | None = None) -> SliceArrays:
        """Return the spline model's arrays under the window of `stretch`, and the nodes in time."""
        assert stretch is not None
        _, nodes, weights = _time_nodes(stretch)
        spline = self.spline.under(stretch).precompute(f)
        with np.errstate(divide="ignore"):
            log_leakage = np.log(stretch.kernel_width * self._inverse_coupled_zeros)
        return SliceArrays(spline, nodes, weights, np.maximum(log_leakage, NO_LEAKAGE))

    def local_map(self, stretch: Stretch | None) -> scipy.sparse.csr_array:
        """Return the matrix to the spline parameters' means in `stretch`, and their rms changes."""
        assert stretch is not None
        t, nodes, weights = _time_nodes(stretch)
        values = self.basis.at(t)
        mean = values @ weights
        change = (values - mean[:, None]) @ (weights * nodes)
        change[0] = 0.0
        local_map = scipy.sparse.vstack([self._map(mean), self._map(change)], format="csr")
        local_map.eliminate_zeros()
        return local_map

    def sparsity(self, f: np.ndarray) -> Sparsity:
        """Return the spline model's shortcut, for the means and for the changes."""
        directions, group, weight = self.spline.sparsity(f)
        return Sparsity(
            scipy.linalg.block_diag(directions, directions),
            np.concatenate([group, group + len(directions)]),
            np.vstack([weight, weight]),
        )

    def parameters(self, theta: np.ndarray) -> dict[str, np.ndarray]:
        """Return the spline model's parameters, and the coefficients of their changes in time."""
        size = self.spline.size
        in_time = {f"in_time[{k}]": draws for k, draws in enumerate(theta[:, size:].T)}
        return self.spline.parameters(theta[:, :size]) | in_time

    def nulls(self, theta: np.ndarray, stretch: Stretch | None = None) -> list[NullDraws]:
        """Return the nulls of the parameters' means during the `stretch`."""
        mean_map = self.local_map(stretch)[: self.spline.size]
        return self.spline.nulls(theta @ mean_map.T)

    def cores(self, theta: np.ndarray, stretch: Stretch) -> Cores:
        """Return the cores, each as wide as its floor and its movement make it."""
        mean, change = np.split(self.local_map(stretch) @ theta, 2)
        centre = self.spline.cores(mean, stretch)
        later, earlier = (self.spline.cores(mean + x * change, stretch) for x in (1, -1))
        movement = (later.frequency - earlier.frequency) / 2
        return centre._replace(drift=np.hypot(centre.drift, movement))

    def bin_edges(self, theta: np.ndarray, fine: TimeSlice) -> np.ndarray:
        """Return edges that resolve the splines, and the cores where they are in this slice."""
        return self.spline.edges_resolving(self.cores(theta, fine.stretch), fine)

    def evaluate(
        self, theta: np.ndarray, f: np.ndarray, stretch: Stretch | None = None
    ) -> RealImag:
        """Return the expected periodogram of the `stretch`. An instant needs no average."""
        assert stretch is not None
        if stretch.duration:
            return super().evaluate(theta, f, stretch)
        return self.spectrum(theta, np.array([stretch.t0]), f).at(..., 0, *3 * [slice(None)])

    def spectrum(self, theta: np.ndarray, t: np.ndarray, f: np.ndarray) -> RealImag:
        """Return S at the times `t` [s] and frequencies `f` [Hz], (..., time, p, p, frequency)."""
        no_window = replace(self.spline, kernel_width=0.0)
        return no_window.evaluate(self.spline_parameters(theta, t), f)

    def spline_parameters(self, theta: np.ndarray, t: np.ndarray) -> np.ndarray:
        """Return the spline model's parameters at the times `t` [s], (..., time, parameter)."""
        terms = theta[..., None, :] * self.basis.at(t)[self.functions].T
        summed = terms.reshape(-1, terms.shape[-1]) @ self.patterns.T
        return summed.reshape(*terms.shape[:-1], -1)

    def _map(self, values: np.ndarray) -> scipy.sparse.csr_array:
        """Return the patterns, each times its function's entry in `values` (function,)."""
        patterns = self.patterns
        scaled = patterns.data * values[self.functions[patterns.indices]]
        return scipy.sparse.csr_array((scaled, patterns.indices, patterns.indptr), patterns.shape)

    @cached_property
    def _inverse_coupled_zeros(self) -> np.ndarray:
        """One over a coupled null's frequency [s] for its floor's parameters, and else zero."""
        result = np.zeros(self.spline.size)
        couplings = self.spline.unpack(result).coupled_nulls
        for factor, coupling in zip(self.spline.coupled_factors, couplings, strict=True):
            coupling.log_width[:] = 1 / self.spline.zeros(factor)[:, None]
        return result


def _time_nodes(stretch: Stretch) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return a slice's Gauss nodes [s], the same in units of their rms spread, and the weights."""
    t, weights = stretch.time_rule(TIME_NODES)
    offset = t - t @ weights
    spread = np.sqrt(offset**2 @ weights)
    return t, offset / spread if stretch.duration else 0 * offset, weights
