"""A model at its mode on some data: all that a sampler starts from."""

from dataclasses import dataclass

from lisa_noise.bins import Bins, average
from lisa_noise.inference.mode import Mode, find_mode
from lisa_noise.models.interface import Model
from lisa_noise.models.lines.profiles import Lines
from lisa_noise.periodogram import Periodogram


@dataclass(frozen=True, eq=False)
class Solution:
    mode: Mode
    bins: Bins  # those that the mode was found on
    lines: Lines

    @classmethod
    def of(cls, model: Model, data: Periodogram) -> "Solution":
        """For a model that is complete as it stands."""
        bins = average(data, model.edges)
        return cls(find_mode(model, bins), bins, Lines.none(data))
