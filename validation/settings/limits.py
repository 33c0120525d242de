"""The limits that describe what a good fit achieves. Those of the significance tests follow from the budget alone."""

from dataclasses import dataclass, fields, replace

from lisa_noise.errors import InputError
from lisa_noise.settings import FitSettings
from simulate.injections import Injections
from simulate.scenario import Scenario
from validation.check import BUDGET

WEEK_BINS = 60_420  # Fourier bins from 0.1 to 100 mHz in 7 days


@dataclass(frozen=True)
class Limits:
    """The `[limits]` table. What is unset follows the scenario and the model; `inf` switches an upper limit off."""

    false_alarms: float = (
        BUDGET  # chance that a right estimate fails any significance test of a run
    )
    kl: float | None = None  # [nats]
    null_error: float | None = None  # over the null's frequency
    max_rhat: float | None = None
    min_ess: float | None = None
    regression_nats: float = 5.0  # a change of KL matters if it exceeds this
    regression_share: float = 0.15  # and this share of the baseline's KL

    def __post_init__(self) -> None:
        for field in fields(self):
            if (value := getattr(self, field.name)) is not None and not value > 0:
                raise InputError(f"limits.{field.name} is {value}, but must be above zero.")
        if not 1e-9 <= self.false_alarms <= 0.5:
            raise InputError(
                f"limits.false_alarms is {self.false_alarms}, but must be from 1e-9 to 0.5."
            )

    def resolved(
        self, scenario: Scenario | None, bins: int, fmax: float, fit: FitSettings
    ) -> "Limits":
        """With nothing unset, for `bins` Fourier bins up to `fmax` [Hz]."""
        whole_akima = fit.model == "akima" and fit.likelihood == "full"
        sampler = fit.eryn if fit.sampler == "eryn" else fit.akima if whole_akima else fit.nuts
        defaults = {
            "kl": float(round(_kl(scenario or Scenario(), fmax) * max(1, bins / WEEK_BINS))),
            "null_error": 3e-3 if fit.model == "akima" else 3e-4,  # the paper reaches 0.3%
            "max_rhat": sampler.max_rhat,
            "min_ess": sampler.min_ess,
        }
        return replace(
            self, **{name: value for name, value in defaults.items() if getattr(self, name) is None}
        )


def _kl(scenario: Scenario, fmax: float) -> float:
    """What the matrix model is held to on a week of such data [nats]."""
    arms = scenario.arms or 8.4  # [s]
    longest = max(arms) if isinstance(arms, tuple) else arms
    if scenario.inject.gaps or fmax * longest > 0.9:  # the band reaches the null at one over an arm
        return 400
    if scenario.inject != Injections() or scenario.tdi != "2" or scenario.arms:
        return 300
    return 200 if any(len(set(levels)) > 1 for levels in scenario.noise.per_link) else 150
