"""What a builder returns: one JAX function for S(f), a prior, a starting point and bin edges."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lisa_noise.linalg.algebra import Array, RealImag
from lisa_noise.linalg.runtime import jax
from lisa_noise.models.prior import Prior
from lisa_noise.periodogram import Periodogram

CHUNK = 1024  # frequencies per compiled call, so that one compilation serves grids of every length

type Design = Any  # a pytree of arrays
type Formula = Callable[[Array, Design], RealImag]
type Builder = Callable[[Periodogram], "Model"]


class NullDraws(NamedTuple):
    channel: int
    order: int
    frequency: np.ndarray  # (draw,) [Hz]


class Sparsity(NamedTuple):
    """A shortcut to the Jacobian: dS/dtheta_k is `weight[k]` times the derivative along `directions[group[k]]`."""

    directions: np.ndarray  # (direction, parameter)
    group: np.ndarray  # (parameter,)
    weight: np.ndarray  # (parameter, frequency)


class SpectralModel(ABC):
    """A family of spectra S(theta, f), in the data's units.

    Whatever depends on the data set goes through `design`, and `formula` is the same function for every data set,
    so that compiled code is reused. Shapes that `store` knows by name are dataclasses of arrays and numbers.
    """

    definite: ClassVar[bool] = True  # positive definite for every theta

    @property
    @abstractmethod
    def formula(self) -> Formula:
        """The JAX function from parameters and `design(f)` to S, as a (p, p, frequency) `RealImag`."""

    def precompute(self, f: np.ndarray) -> Design:
        """What `formula` needs to know of the frequencies `f` [Hz]."""
        return f

    def sparsity(self, f: np.ndarray) -> Sparsity | None:
        return None

    def nulls(self, theta: np.ndarray) -> list[NullDraws]:
        """Where the draws `theta` (draw, parameter) put each null."""
        return []

    def evaluate(self, theta: np.ndarray, f: np.ndarray) -> RealImag:
        """S for parameters (..., parameter) at the frequencies `f`, as (..., p, p, frequency)."""
        draws = np.reshape(theta, (-1, np.shape(theta)[-1]))
        pieces = []
        for first in range(0, len(f), CHUNK):
            part = f[first : first + CHUNK]
            design = self.precompute(np.pad(part, (0, CHUNK - len(part)), mode="edge"))
            design = (
                jax.device_put(design) if len(draws) > 10 else design
            )  # slow, but spares each call a copy
            pieces.append(
                np.stack(
                    [
                        np.asarray(_call(self.formula, one, design))[..., : len(part)]
                        for one in draws
                    ]
                )
            )
        parts = np.concatenate(pieces, axis=-1).swapaxes(0, 1)
        return RealImag(*parts.reshape(2, *np.shape(theta)[:-1], *parts.shape[2:]))


@partial(jax.jit, static_argnums=0)
def _call(formula: Formula, theta: Array, design: Design) -> Array:
    return jax.numpy.stack(formula(theta, design))


@dataclass(frozen=True)
class FunctionModel(SpectralModel):
    """A user's JAX function from parameters and frequencies to complex (frequency, p, p)."""

    function: Callable[[Array, Array], Array]

    @property
    def formula(self) -> Formula:
        return _as_formula(self.function)


@cache
def _as_formula(function: Callable[[Array, Array], Array]) -> Formula:
    return lambda theta, f: RealImag.of(function(theta, f))


@dataclass(frozen=True, eq=False)
class Model:
    """Everything a sampler needs apart from the data."""

    spectral: SpectralModel
    prior: Prior
    start: np.ndarray  # (parameter,)
    edges: np.ndarray  # (bin + 1,) [Hz], rising; S should be nearly linear across a bin

    @classmethod
    def from_function(
        cls,
        function: Callable[[Array, Array], Array],
        mean: ArrayLike,
        sigma: ArrayLike,
        edges: ArrayLike,
    ) -> "Model":
        """A model from `function(theta, f)` and independent normal priors, started at their means."""
        prior = Prior.normal(mean, sigma)
        return cls(FunctionModel(function), prior, prior.mean, np.asarray(edges, float))
