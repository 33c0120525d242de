"""The options of `calibrate`, beside those of the simulation and the fit."""

from dataclasses import dataclass, field

from lisa_noise.errors import InputError
from validation.settings.limits import Limits

DEFAULTS = {"fidelity": "spectral", "sampler": "laplace"}  # in place of those of a single run
MAX_RUNS = 100_000
MAX_WORKERS = 256


@dataclass(frozen=True)
class CalibrationSettings:
    runs: int = 100  # realisations with the simulation and fit options as given
    thorough: int = 0  # further ones through lisainstrument, sampled by NUTS
    unequal: int = 0  # further ones, each with its own unequal link noises
    power_runs: int = 20  # of `runs`, the first so many also get every planted fault
    last_start_day: float | None = (
        None  # epochs are uniform from start_day to here; by default the orbits' end
    )
    scheduler: str | None = None  # address of a Dask cluster
    workers: int | None = None  # of the local cluster; by default one per core
    limits: Limits = field(default_factory=Limits)

    def __post_init__(self) -> None:
        for name, least in (("runs", 1), ("thorough", 0), ("unequal", 0), ("power_runs", 0)):
            if not least <= getattr(self, name) <= MAX_RUNS:
                raise InputError(
                    f"{name} is {getattr(self, name)}, but must be from {least} to {MAX_RUNS:,}."
                )
        if self.workers is not None and not 1 <= self.workers <= MAX_WORKERS:
            raise InputError(f"workers is {self.workers}, but must be from 1 to {MAX_WORKERS}.")
        if self.workers is not None and self.scheduler is not None:
            raise InputError(
                "workers sizes the local cluster, but a scheduler is named too. Leave one of them out."
            )
