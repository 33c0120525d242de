"""A model and binned data, as the log density that optimisers and samplers work on."""

from dataclasses import dataclass, field

from lisa_noise.bins import Bins
from lisa_noise.inference.likelihood import whittle
from lisa_noise.linalg.algebra import Array
from lisa_noise.linalg.runtime import jax
from lisa_noise.models.interface import Design, Formula, Model


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class Posterior:
    """A pytree: pass it to compiled functions as an argument, and they serve every data set of the same shapes."""

    formula: Formula = field(metadata={"static": True})
    design: Design
    bins: Bins
    prior_mean: Array  # (parameter,)
    prior_precision: Array  # (parameter, parameter)

    @classmethod
    def of(cls, model: Model, bins: Bins) -> "Posterior":
        arrays = model.spectral.precompute(bins.f), bins, model.prior.mean, model.prior.precision()
        return cls(model.spectral.formula, *jax.device_put(arrays))

    def log_likelihood(self, theta: Array) -> Array:
        return whittle(self.formula(theta, self.design), self.bins)

    def log_prior(self, theta: Array) -> Array:
        offset = theta - self.prior_mean
        return -0.5 * offset @ self.prior_precision @ offset


log_likelihood = jax.jit(Posterior.log_likelihood)
