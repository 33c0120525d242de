"""What each realisation is to do, which follows from the seed, its group and its number alone."""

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
    """One realisation to run."""

    group: str
    number: int
    scenario: simulate.Scenario
    fit: FitSettings
    estimator: str | None  # None for our own fit
    limits: Limits
    power: bool  # plant the faults too

    @property
    def name(self) -> str:
        """Unique within a calibration."""
        return f"{self.group}-{self.number}"

    @property
    def kind(self) -> str:
        """The group, as tables call it."""
        links = ", unequal links" if self.group == "unequal" else ""
        return f"{self.scenario.fidelity}, {self.fit.sampler}{links}"


def plan(
    settings: CalibrationSettings, scenario: simulate.Scenario, fit: FitSettings
) -> list[Task]:
    """Every realisation of `scenario`, whose orbits are named. Refuses what could not run."""
    blank = TimeSeries(np.broadcast_to(0.0, (3, scenario.size)), scenario.dt)
    check_band(blank, fit.fmin, fit.fmax)
    last = _last_start_day(settings, scenario)
    estimator = next(iter(settings.estimator), None)
    tasks = []
    for stream, group in enumerate(GROUPS):
        for number in range(getattr(settings, group)):
            rng = np.random.default_rng([scenario.seed, stream, number])
            seed = int(rng.integers(2**32))
            day = round(rng.uniform(scenario.start_day, last), 3)
            own = _varied(
                group, replace(scenario, seed=seed, start_day=day), replace(fit, seed=seed)
            )
            power = group == "runs" and number < settings.power_runs
            tasks.append(Task(group, number, *own, estimator, settings.limits, power))
    return tasks


def _varied(
    group: str, scenario: simulate.Scenario, fit: FitSettings
) -> tuple[simulate.Scenario, FitSettings]:
    if group == "unequal":
        return replace(scenario, noise=simulate.Noise.unequal(scenario.seed)), fit
    if group == "thorough":
        fidelity = "fast" if scenario.fidelity == "spectral" else scenario.fidelity
        return replace(scenario, fidelity=fidelity).for_band(fit.fmax), replace(fit, sampler="nuts")
    return scenario, fit


def _last_start_day(settings: CalibrationSettings, scenario: simulate.Scenario) -> float:
    """Refuses an epoch that the orbits do not reach."""
    last = settings.last_start_day
    if last is None:
        _, table, _ = orbit_lookup.resolve(scenario)
        orbit_days = float((table.t[-1] - table.t[0]) // DAY)
        last = max(orbit_days - scenario.days - 1, scenario.start_day)
    if not last >= scenario.start_day:
        raise InputError(
            f"last_start_day is {last:g}, but must not come before start_day, "
            f"{scenario.start_day:g}."
        )
    simulate.check(replace(scenario, start_day=last))
    return last
