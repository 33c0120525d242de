"""How a kind of model is started from data, and how it grows when the data ask for more."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import ClassVar, NamedTuple

import numpy as np

from lisa_noise.bins import TimeSlice, fine_edges
from lisa_noise.errors import InputError
from lisa_noise.linalg.runtime import double_precision
from lisa_noise.models.cores import Cores
from lisa_noise.models.interface import FunctionModel, Model
from lisa_noise.models.nulls import Dip, find_nulls
from lisa_noise.periodogram import Periodogram

type BuilderFunction = Callable[[Periodogram], Model]


class Refinement(NamedTuple):
    """A richer model to try in place of the present one."""

    model: Model
    min_gain: float | None = None  # in ln L, for it to be kept [nats]; None keeps it in any case


class Contest(NamedTuple):
    """Rivals of the present model, for a choice that ln L alone cannot make.

    Each comes with the log evidence that it must gain [nats]. The one that most exceeds it is kept.
    They are first compared on the bins of the last, which should be the one that needs the finest.
    """

    rivals: Sequence[tuple[Model, float]]


class ModelBuilder(ABC):
    """The steps of a fit that differ between models. `inference/solution.py` calls them in turn.

    A builder is made from the periodogram of the first time slice. The models that it is handed
    back start at their mode.
    """

    # Whether its first model cannot follow a bump. What proves too wide for a line is then offered
    # to the refinements at once, or the next search would take it for a line again.
    rigid: ClassVar[bool] = False

    @abstractmethod
    def fine_edges(self, data: Periodogram) -> np.ndarray:
        """Return the edges [Hz] of the fine bins, before any model has been fitted."""

    @abstractmethod
    def start(self, fine: TimeSlice) -> Model:
        """Return a first model of the slice `fine`."""

    def restart(self, model: Model, fine: TimeSlice) -> Model:
        """Return the model to go on from when lines or gaps have changed the slice's bins."""
        return model

    def refinements(
        self, model: Model, fine: Sequence[TimeSlice], coarse: Sequence[TimeSlice]
    ) -> Iterator[Refinement | Contest]:
        """Yield richer models in the order in which to try them. The first that is kept ends it.

        `fine` holds each slice's fine bins, and `coarse` those that `model` was fitted on.
        """
        return iter(())

    def following(self, model: Model, data: Periodogram) -> Model:
        """Return a start for the slice `data` from the model of the slice before it."""
        return model

    def in_time(
        self, models: Sequence[Model], fine: Sequence[TimeSlice], steps: Sequence[float]
    ) -> Model:
        """Return a start for all the slices `fine` together, from each one's own model.

        The level jumps at the times `steps` [s], which lie between slices.
        """
        return models[-1]


class FunctionBuilder(ModelBuilder):
    """A user's model, which is complete as their function returns it."""

    def __init__(self, function: BuilderFunction, data: Periodogram) -> None:
        with double_precision():
            model = function(data)
        if not isinstance(model, Model):
            raise InputError(
                f"The model's builder returned a {type(model).__name__}, but a lisa_noise.Model "
                "is needed. See Model.from_function."
            )
        self.cores = cores_of(find_nulls(data), data.kernel_width)
        if isinstance(model.spectral, FunctionModel):
            model = replace(model, spectral=replace(model.spectral, null_cores=self.cores))
        self.model = model

    def fine_edges(self, data: Periodogram) -> np.ndarray:
        """Return the usual fine edges, and the user's own among them."""
        return np.union1d(fine_edges(data, self.cores.frequency), self.model.edges)

    def start(self, fine: TimeSlice) -> Model:
        """Return the user's model."""
        return self.model


def cores_of(dips: Sequence[Dip], kernel_width: float) -> Cores:
    """Return the cores of `dips`, seen through a window's kernel of this rms width [Hz]."""
    frequency = np.ravel([dip.frequencies for dip in dips])
    width = np.ravel([dip.widths for dip in dips])
    drift = np.sqrt(np.maximum(width**2 - kernel_width**2, 0))
    return Cores(frequency, drift, kernel_width)
