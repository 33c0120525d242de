"""The one interface of all models: a family of spectra S(theta, t, f), and a prior on theta."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike

from lisa_noise.bins import TimeSlice
from lisa_noise.errors import InputError
from lisa_noise.linalg.algebra import Array, RealImag, definite_or_diagonal
from lisa_noise.linalg.runtime import device_put, jax, jit, jnp
from lisa_noise.models.cores import Cores
from lisa_noise.models.prior import Prior
from lisa_noise.stretch import Stretch

CHUNK = 1024  # frequencies per compiled call, so that one compilation serves grids of every length
MANY_DRAWS = 10  # from here on, moving a chunk's arrays to the device once beats a copy per call
# Gauss nodes for the average over a time slice. Three are exact for a fourth-order null that
# drifts evenly.
TIME_NODES = 3

type Precomputed = Any  # a pytree of arrays
type Formula = Callable[[Array, Precomputed], RealImag]


class NullDraws(NamedTuple):
    """Where the draws put one null of one channel."""

    channel: int
    order: int
    frequency: np.ndarray  # (draw,) [Hz]


class Sparsity(NamedTuple):
    """A shortcut to the Jacobian of a formula, for models whose parameters act through splines.

    dS/dtheta_k is `weight[k]` times the derivative along `directions[group[k]]`.
    """

    directions: np.ndarray  # (direction, parameter)
    group: np.ndarray  # (parameter,)
    weight: np.ndarray  # (parameter, frequency)


class ExplicitFormula(ABC):
    """A formula that runs on numpy arrays too, and brings its own derivatives.

    Its mode is found without compiled code. That suits a model whose structure changes many times
    in one fit, since each structure would take seconds to compile.
    """

    @abstractmethod
    def __call__(self, theta: Array, precomputed: Precomputed) -> RealImag:
        """Return S, (p, p, frequency), for numpy or JAX arrays."""

    @abstractmethod
    def slopes(self, theta: np.ndarray, precomputed: Precomputed) -> tuple[RealImag, np.ndarray]:
        """Return S, and its derivatives along the directions of the model's `Sparsity`.

        They are (direction, p, p, frequency), and each is its real plus its imaginary part.
        """


class SpectralModel(ABC):
    """A family of spectral matrices, in the data's units. Only `formula` must be written.

    The periodogram of a stretch of time is expected to be

        formula(local_map(stretch) @ theta, precompute(f, stretch)).

    `formula` is the same function for every data set, so that compiled code is reused. Whatever
    depends on the data goes through `precompute`. Models that can be stored are dataclasses of
    arrays, numbers and other such models, and are listed in `result/encoding.py`.
    """

    definite: ClassVar[bool] = True  # positive definite for every theta
    kinked: ClassVar[bool] = False  # whether the slopes of S by theta jump
    places_its_bins: ClassVar[bool] = False  # by `bin_edges`; else it keeps the `Model`'s edges
    own_sampler: ClassVar[str | None] = None  # a module whose `sample` steers the shared samplers

    @property
    @abstractmethod
    def formula(self) -> Formula:
        """The JAX function from parameters and `precompute`'s result to S, (p, p, frequency)."""

    @property
    def time_dependent(self) -> bool:
        """Whether S changes with time. If so, its methods must be given a stretch."""
        return False

    def precompute(self, f: np.ndarray, stretch: Stretch | None = None) -> Precomputed:
        """Return what `formula` needs to know of the frequencies `f` [Hz] and of the `stretch`.

        The shapes of its arrays may depend on the number of frequencies, but not on the stretch.
        """
        return f

    def local_map(self, stretch: Stretch | None) -> scipy.sparse.csr_array | None:
        """Return the matrix from theta to the parameters of `formula`; None if they are theta."""
        return None

    def sparsity(self, f: np.ndarray) -> Sparsity | None:
        """Return a shortcut to the Jacobian of `formula` at the frequencies `f` [Hz], if any."""
        return None

    def parameters(self, theta: np.ndarray) -> dict[str, np.ndarray]:
        """Return the named parameters, each (draw,), of the draws `theta` (draw, parameter)."""
        return {f"theta[{k}]": draws for k, draws in enumerate(theta.T)}

    def components(self) -> dict[str, "SpectralModel"]:
        """Return the named terms that S is the sum of. Each takes the whole of theta."""
        return {}

    def nulls(self, theta: np.ndarray, stretch: Stretch | None = None) -> list[NullDraws]:
        """Return where the draws `theta` (draw, parameter) put each null during the `stretch`."""
        return []

    def cores(self, theta: np.ndarray, stretch: Stretch) -> Cores:
        """Return the places where S nearly vanishes during the `stretch`."""
        return Cores.none()

    def funnels(self) -> np.ndarray:
        """Return (funnel, 4) parameters whose posterior narrows where the last 3 lie in line."""
        return np.zeros((0, 4), int)

    def bin_edges(self, theta: np.ndarray, fine: TimeSlice) -> np.ndarray:
        """Return edges [Hz] that resolve S in the slice `fine`, as many for every slice."""
        raise NotImplementedError("Only a model that places its bins has this method.")

    def evaluate(
        self, theta: np.ndarray, f: np.ndarray, stretch: Stretch | None = None
    ) -> RealImag:
        """Return the expected periodogram of a stretch that is no longer than a time slice.

        Parameters
        ----------
        theta : ndarray, shape (..., parameter)
            The parameters.
        f : ndarray, shape (frequency,)
            Frequencies [Hz].
        stretch : Stretch, optional
            The time and its window. A stationary model needs none.

        Returns
        -------
        RealImag, shape (..., p, p, frequency)
            The one-sided spectral matrix [unit^2/Hz].
        """
        draws = np.reshape(theta, (-1, np.shape(theta)[-1]))
        local_map = self.local_map(stretch)
        if local_map is not None:
            draws = draws @ local_map.T
        chunks = [
            self._evaluate_chunk(draws, f[first : first + CHUNK], stretch)
            for first in range(0, len(f), CHUNK)
        ]
        parts = np.concatenate(chunks, axis=-1).swapaxes(0, 1)
        return RealImag(*parts.reshape(2, *np.shape(theta)[:-1], *parts.shape[2:]))

    def whitening_spectrum(self, theta: np.ndarray, f: np.ndarray, stretch: Stretch) -> RealImag:
        """Return `evaluate` for one `theta`, but only its PSDs wherever it is indefinite."""
        spectrum = self.evaluate(theta, f, stretch)
        return spectrum if self.definite else definite_or_diagonal(spectrum)

    def spectrum(self, theta: np.ndarray, t: np.ndarray, f: np.ndarray) -> RealImag:
        """Return S at the times `t` [s] and frequencies `f` [Hz], with no window in it.

        Its shape is (..., time, p, p, frequency) for `theta` of shape (..., parameter).
        """
        if self.time_dependent:
            instants = [self.evaluate(theta, f, Stretch.instant(one)) for one in t]
        else:
            instants = [self.evaluate(theta, f, Stretch.instant(t[0]))] * len(t)
        return RealImag(*(np.stack(part, axis=-4) for part in zip(*instants, strict=True)))

    def _evaluate_chunk(
        self, draws: np.ndarray, f: np.ndarray, stretch: Stretch | None
    ) -> np.ndarray:
        """Return (draw, real or imaginary, p, p, frequency), for at most `CHUNK` frequencies."""
        precomputed = self.precompute(np.pad(f, (0, CHUNK - len(f)), mode="edge"), stretch)
        if len(draws) > MANY_DRAWS:
            precomputed = device_put(precomputed)
        return np.stack([_call(self.formula, one, precomputed)[..., : len(f)] for one in draws])


@jit(static_argnums=0)
def _call(formula: Formula, theta: Array, precomputed: Precomputed) -> Array:
    return jnp.stack(formula(theta, precomputed))


@dataclass(frozen=True)
class _StationaryFormula:
    """A user's function(theta, f) as a formula. Equal functions share their compiled code."""

    function: Callable[..., Array]

    def __call__(self, theta: Array, f: Array) -> RealImag:
        return RealImag.of(self.function(theta, f))


@dataclass(frozen=True)
class _AveragedFormula:
    """A user's function(theta, t, f), averaged over the nodes of a time slice."""

    function: Callable[..., Array]

    def __call__(self, theta: Array, precomputed: tuple[Array, Array, Array]) -> RealImag:
        f, times, weights = precomputed
        spectra = jax.vmap(self.function, (None, 0, None))(theta, times, f)
        return RealImag.of(jnp.tensordot(weights, spectra, 1))


@dataclass(frozen=True, eq=False)
class FunctionModel(SpectralModel):
    """A user's JAX function, which returns complex (frequency, p, p)."""

    function: Callable[..., Array]
    takes_time: bool = False
    names: tuple[str, ...] | None = None
    null_cores: Cores = field(default_factory=Cores.none)  # as the data show them

    @property
    def formula(self) -> Formula:
        """The user's function, averaged over the time slice if it takes a time."""
        return (_AveragedFormula if self.takes_time else _StationaryFormula)(self.function)

    @property
    def time_dependent(self) -> bool:
        """Whether the function takes a time."""
        return self.takes_time

    def precompute(self, f: np.ndarray, stretch: Stretch | None = None) -> Precomputed:
        """Return the frequencies, with the nodes and weights in time if the function needs them."""
        if not self.takes_time:
            return f
        assert stretch is not None
        return f, *stretch.time_rule(TIME_NODES)

    def parameters(self, theta: np.ndarray) -> dict[str, np.ndarray]:
        """Return the draws of each parameter, under the user's names if there are any."""
        if self.names is None:
            return super().parameters(theta)
        return dict(zip(self.names, theta.T, strict=True))

    def cores(self, theta: np.ndarray, stretch: Stretch) -> Cores:
        """Return the cores that were found in the data."""
        return self.null_cores


@dataclass(frozen=True, eq=False)
class Model:
    """Everything that the optimiser and the samplers need apart from the data.

    Parameters
    ----------
    spectral : SpectralModel
        The family of spectra.
    prior : Prior
        The prior of its parameters.
    start : ndarray, shape (parameter,)
        Where the optimiser starts. In a finished fit, the posterior's mode.
    edges : ndarray, shape (bin + 1,)
        Rising frequencies [Hz], between which S over the true spectrum is nearly linear.
    """

    spectral: SpectralModel
    prior: Prior
    start: np.ndarray
    edges: np.ndarray

    @classmethod
    def from_function(
        cls,
        function: Callable[..., Array],
        mean: ArrayLike,
        sigma: ArrayLike,
        edges: ArrayLike,
        names: Sequence[str] | None = None,
        time_dependent: bool = False,
    ) -> "Model":
        """Make a model from one JAX function and independent normal priors.

        Parameters
        ----------
        function : callable
            ``function(theta, f)`` returns the one-sided spectral matrix [unit^2/Hz] at the
            frequencies `f` [Hz], complex and of shape (len(f), p, p).
        mean, sigma : array_like, shape (parameter,)
            The priors' means, where the optimiser starts, and their standard deviations.
        edges : array_like, shape (bin + 1,)
            Rising frequencies [Hz], between which the periodogram is averaged.
        names : sequence of str, optional
            The keys of `Fit.parameters`, one for each parameter.
        time_dependent : bool
            If true, the function is ``function(theta, t, f)``, for one time `t` on the data's
            clock [s].

        Returns
        -------
        Model
            What a builder passed to `fit` must return.
        """
        prior = Prior.normal(mean, sigma)
        if names is not None and not len(names) == len(set(names)) == len(prior.mean):
            raise InputError(
                f"The model has {len(prior.mean)} parameters, but the names are {list(names)}. "
                "Give each its own."
            )
        spectral = FunctionModel(function, time_dependent, None if names is None else tuple(names))
        return cls(spectral, prior, prior.mean, np.asarray(edges, float))
