"""The settings of `lisa-noise reproduce`."""

from dataclasses import dataclass, field, replace

from lisa_noise.errors import InputError
from lisa_noise.settings import FitSettings
from lisa_noise.settings.paper import AkimaSettings, ErynSettings
from simulate.scenario import Scenario


@dataclass(frozen=True)
class ReproduceSettings:
    paper: bool = (
        False  # full fidelity, the Akima model on every segment, and the paper's own Eryn settings
    )
    seed: int = 0
    orbits: str | None = None
    days: float = 30.0
    start_day: float = 30.0
    segment_days: float = 7.0
    fidelity: str | None = None  # by default "full" with `paper`, and "fast" without
    extended_precision: bool = False
    sample: bool = (
        True  # if not, every fit is a laplace fit, and the two studies of samplers are left out
    )
    full_draws: int = 600  # the most that a NUTS chain makes under the full likelihood
    eryn: ErynSettings = field(default_factory=ErynSettings)  # for the blocked likelihood

    def __post_init__(self) -> None:
        if not 1 <= self.segment_days <= self.scenario.days:
            raise InputError(
                f"segment_days is {self.segment_days:g}, but must be from 1 to days, {self.days:g}."
            )
        self.fit("blocked")

    @property
    def scenario(self) -> Scenario:
        fidelity = self.fidelity or ("full" if self.paper else "fast")
        scenario = Scenario(self.days, self.start_day, self.seed, self.orbits, fidelity)
        return replace(scenario, extended_precision=self.extended_precision)

    def fit(self, likelihood: str) -> FitSettings:
        """The Akima model with the paper's priors, and the sampler that suits this likelihood."""
        akima = AkimaSettings("paper", max_draws=self.full_draws)
        base = FitSettings("akima", seed=self.seed, akima=akima, eryn=self.eryn)
        if likelihood == "blocked":
            return replace(base, likelihood="blocked", sampler="eryn" if self.sample else "laplace")
        return replace(base, sampler="nuts" if self.sample else "laplace")
