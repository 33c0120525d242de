"""What each realisation is to do. That follows from the seed, its group and its number, and from nothing else."""

from dataclasses import dataclass, replace

import numpy as np

import simulate
from lisa_noise.conditioning import check_band
from lisa_noise.constants import DAY
from lisa_noise.errors import InputError
from lisa_noise.series import TimeSeries
from lisa_noise.settings import FitSettings
from simulate import orbit_lookup
from validation.calibration.settings import CalibrationSettings
from validation.settings.limits import Limits

GROUPS = ("runs", "thorough", "unequal")


@dataclass(frozen=True)
class Task:
    group: str
    number: int
    scenario: simulate.Scenario
    fit: FitSettings
    limits: Limits
    power: bool  # plant the faults too

    @property
    def name(self) -> str:
        return f"{self.group}-{self.number}"

    @property
    def kind(self) -> str:
        """The group, as tables call it."""
        return f"{self.scenario.fidelity}, {self.fit.sampler}" + ", unequal links" * (
            self.group == "unequal"
        )


def last_start_day(settings: CalibrationSettings, scenario: simulate.Scenario) -> float:
    """The last epoch. Refuses one that the orbits do not reach."""
    last = settings.last_start_day
    if last is None:
        times = orbit_lookup.resolve(scenario)[1].t
        last = max(float((times[-1] - times[0]) // DAY - scenario.days - 1), scenario.start_day)
    if not last >= scenario.start_day:
        raise InputError(
            f"last_start_day is {last:g}, but must not come before start_day, {scenario.start_day:g}."
        )
    simulate.check(replace(scenario, start_day=last))
    return last


def plan(
    settings: CalibrationSettings, scenario: simulate.Scenario, fit: FitSettings
) -> list[Task]:
    """Every realisation. `scenario` has its orbits named. Refuses settings with which none could run."""
    check_band(
        TimeSeries(np.broadcast_to(0.0, (3, scenario.size)), scenario.dt), fit.fmin, fit.fmax
    )
    last = last_start_day(settings, scenario)
    tasks = []
    for stream, group in enumerate(GROUPS):
        for number in range(getattr(settings, group)):
            rng = np.random.default_rng([scenario.seed, stream, number])
            seed, day = int(rng.integers(2**32)), round(rng.uniform(scenario.start_day, last), 3)
            own, own_fit = replace(scenario, seed=seed, start_day=day), replace(fit, seed=seed)
            if group == "thorough":
                fidelity = "fast" if own.fidelity == "spectral" else own.fidelity
                own, own_fit = (
                    replace(own, fidelity=fidelity).for_band(fit.fmax),
                    replace(own_fit, sampler="nuts"),
                )
            elif group == "unequal":
                own = replace(own, noise=simulate.Noise.unequal(seed))
            power = group == "runs" and number < settings.power_runs
            tasks.append(Task(group, number, own, own_fit, settings.limits, power))
    return tasks
