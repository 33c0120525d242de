"""The settings of `lisa-noise reproduce`."""

from dataclasses import dataclass, field, replace

from lisa_noise.errors import InputError
from lisa_noise.settings import FitSettings
from lisa_noise.settings.paper import AkimaSettings, ErynSettings
from simulate.scenario import Scenario


@dataclass(frozen=True)
class ReproduceSettings:
    """What to simulate, and how hard to sample it.

    Attributes
    ----------
    paper : bool
        Use full fidelity, fit the Akima model to every segment, and add the paper's own settings
        of Eryn to the sampler study.
    seed, orbits, days, start_day, extended_precision
        As for `simulate.Scenario`.
    segment_days : float
        The length of each fitted segment.
    fidelity : str, optional
        By default "full" with `paper`, and "fast" without.
    sample : bool
        If false, every fit is a laplace fit, and the two studies of samplers are left out.
    full_draws : int
        The most draws that a NUTS chain makes under the full likelihood.
    eryn : ErynSettings
        For the blocked likelihood.
    """

    paper: bool = False
    seed: int = 0
    orbits: str | None = None
    days: float = 30.0
    start_day: float = 30.0
    segment_days: float = 7.0
    fidelity: str | None = None
    extended_precision: bool = False
    sample: bool = True
    full_draws: int = 600
    eryn: ErynSettings = field(default_factory=ErynSettings)

    def __post_init__(self) -> None:
        if not 1 <= self.segment_days <= self.scenario.days:
            raise InputError(
                f"segment_days is {self.segment_days:g}, but must be from 1 to days, {self.days:g}."
            )
        self.fit("blocked")

    @property
    def scenario(self) -> Scenario:
        """The simulation that these settings ask for."""
        fidelity = self.fidelity or ("full" if self.paper else "fast")
        scenario = Scenario(self.days, self.start_day, self.seed, self.orbits, fidelity)
        return replace(scenario, extended_precision=self.extended_precision)

    def fit(self, likelihood: str) -> FitSettings:
        """The Akima model as in the paper, with no lines, and the sampler for `likelihood`."""
        akima = AkimaSettings("paper", max_draws=self.full_draws)
        base = FitSettings("akima", seed=self.seed, lines=False, akima=akima, eryn=self.eryn)
        if likelihood == "blocked":
            return replace(base, likelihood="blocked", sampler="eryn" if self.sample else "laplace")
        return replace(base, sampler="nuts" if self.sample else "laplace")
