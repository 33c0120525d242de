"""A model and binned data as one JAX log density, for samplers that differentiate or batch it."""

from dataclasses import dataclass, field
from typing import NamedTuple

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

        def one_slice(arrays: tuple[Array, Precomputed, Bins]) -> Array:
            local, precomputed, bins = arrays
            return whittle(self.formula(local, precomputed), bins)

        local = (theta[self.local_maps.columns] * self.local_maps.values).sum(axis=-1)
        return jax.lax.map(one_slice, (local, self.precomputed, self.bins)).sum()

    def log_prior(self, theta: Array) -> Array:
        """Return the log of the prior's density at `theta` (parameter,), up to a constant."""
        offset = theta - self.prior_mean
        return -0.5 * offset @ self.prior_precision @ offset


log_likelihood = jit(Posterior.log_likelihood)
