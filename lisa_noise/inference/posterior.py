"""A model and binned data as one JAX log density, for samplers that differentiate or batch it."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from lisa_noise.bins import Bins
from lisa_noise.inference.likelihood import Binned, Likelihood, whittle
from lisa_noise.linalg.algebra import Array
from lisa_noise.linalg.runtime import device_put, jax, jit
from lisa_noise.models.interface import Formula, Model, Precomputed


class LocalMaps(NamedTuple):
    """The sparse matrices from theta to each time slice's parameters, with rows of one length."""

    columns: Array  # (slice, local parameter, entry)
    values: Array  # the same shape, padded with zeros

    @classmethod
    def of(cls, maps: list[scipy.sparse.csr_array]) -> "LocalMaps":
        """Pad and stack `maps`."""
        stacked = scipy.sparse.vstack(maps, format="csr")
        lengths = np.diff(stacked.indptr)
        filled = np.arange(lengths.max()) < lengths[:, None]
        columns, values = np.zeros(filled.shape, np.int32), np.zeros(filled.shape)
        columns[filled], values[filled] = stacked.indices, stacked.data
        shape = (len(maps), *maps[0].shape[:1], -1)
        return cls(columns.reshape(shape), values.reshape(shape))


def _one_slice(formula: Formula, local: Array, precomputed: Precomputed, bins: Bins) -> Array:
    return whittle(formula(local, precomputed), bins)


@partial(jax.custom_jvp, nondiff_argnums=[0])
def _summed(formula: Formula, *slices: Any) -> Array:
    """Return the sum of `_one_slice` over the leading axis of its arrays."""
    return jax.lax.map(lambda one: _one_slice(formula, *one), slices).sum()


@_summed.defjvp
def _summed_and_change(formula: Formula, slices: tuple, changes: tuple) -> tuple[Array, Array]:
    """Finish each slice's gradient in its turn. JAX would first store every slice's working."""
    with_gradient = jax.value_and_grad(partial(_one_slice, formula))
    values, gradients = jax.lax.map(lambda one: with_gradient(*one), slices)
    return values.sum(), (gradients * changes[0]).sum()


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class Posterior:
    """A pytree: as an argument of a compiled function, it serves all data of the same shapes.

    With `local_maps`, the arrays of `precomputed` and `bins` have a leading axis of time slices.
    """

    formula: Formula = field(metadata={"static": True})
    precomputed: Precomputed
    bins: Bins
    local_maps: LocalMaps | None
    prior_mean: Array  # (parameter,)
    prior_precision: Array  # (parameter, parameter)

    @classmethod
    def of(cls, model: Model, data: Binned) -> "Posterior":
        """Return the posterior of `model` on `data`."""
        terms = Likelihood(model.spectral, data).terms
        arrays = [(term.precomputed, term.bins) for term in terms]
        if len(terms) == 1 and terms[0].local_map is None:
            (precomputed, bins), local_maps = arrays[0], None
        else:
            precomputed, bins = jax.tree.map(lambda *parts: np.stack(parts), *arrays)
            identity = scipy.sparse.eye_array(len(model.start), format="csr")
            maps = [identity if term.local_map is None else term.local_map for term in terms]
            local_maps = LocalMaps.of(maps)
        fields = precomputed, bins, local_maps, model.prior.mean, model.prior.precision()
        return cls(model.spectral.formula, *device_put(fields))

    def log_likelihood(self, theta: Array) -> Array:
        """Return ln L at `theta` (parameter,), up to a constant."""
        if self.local_maps is None:
            return whittle(self.formula(theta, self.precomputed), self.bins)

        local = (theta[self.local_maps.columns] * self.local_maps.values).sum(axis=-1)
        return _summed(self.formula, local, self.precomputed, self.bins)

    def log_prior(self, theta: Array) -> Array:
        """Return the log of the prior's density at `theta` (parameter,), up to a constant."""
        offset = theta - self.prior_mean
        return -0.5 * offset @ self.prior_precision @ offset


log_likelihood = jit(Posterior.log_likelihood)
