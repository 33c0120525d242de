"""What a fit remembers of each time slice, apart from the model."""

from dataclasses import dataclass, replace

from lisa_noise.inference.observation import Observation
from lisa_noise.models.lines.profiles import Lines
from lisa_noise.records import Gap, Transient
from lisa_noise.stretch import Stretch


@dataclass(frozen=True, eq=False)
class FittedSlice:
    """One time slice of a fit. Lines are found and described slice by slice."""

    stretch: Stretch
    lines: Lines
    transients: tuple[Transient, ...] = ()
    gaps: tuple[Gap, ...] = ()

    @classmethod
    def of(cls, observation: Observation) -> "FittedSlice":
        """Return what is worth keeping of `observation`."""
        data = observation.data
        return cls(observation.stretch, observation.lines, data.transients, data.gaps)

    def delayed(self, seconds: float) -> "FittedSlice":
        """Return the same slice and lines, `seconds` later."""
        return FittedSlice(replace(self.stretch, t0=self.stretch.t0 + seconds), self.lines)
