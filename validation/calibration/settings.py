"""The options of `calibrate`, beside those of the simulation, the fit and the cluster."""

from dataclasses import dataclass, field

from lisa_noise.errors import InputError
from validation.settings.limits import Limits

DEFAULTS = {"fidelity": "spectral", "sampler": "laplace"}  # in place of those of a single run
MAX_RUNS = 100_000  # per group; results.json holds every realisation


@dataclass(frozen=True)
class CalibrationSettings:
    """How many realisations of which kind, and of which estimator.

    Attributes
    ----------
    runs : int
        Realisations with the options of the simulation and the fit as given.
    thorough : int
        Further ones through lisainstrument, sampled by NUTS.
    unequal : int
        Further ones, each with its own unequal link noises.
    power_runs : int
        The first so many of `runs` also get every planted fault.
    last_start_day : float, optional
        Epochs are uniform from `start_day` to here, by default to the orbits' end [days].
    estimator : tuple of str
        At most one FILE.py:FUNCTION or built-in name. By default our own fit is calibrated.
    limits : Limits
        Those of each realisation's checks.
    """

    runs: int = 100
    thorough: int = 0
    unequal: int = 0
    power_runs: int = 20
    last_start_day: float | None = None
    estimator: tuple[str, ...] = ()
    limits: Limits = field(default_factory=Limits)

    def __post_init__(self) -> None:
        for name, least in (("runs", 1), ("thorough", 0), ("unequal", 0), ("power_runs", 0)):
            count = getattr(self, name)
            if not least <= count <= MAX_RUNS:
                raise InputError(f"{name} is {count}, but must be from {least} to {MAX_RUNS:,}.")
        if len(self.estimator) > 1:
            raise InputError(
                f"{len(self.estimator)} estimators are named, but a calibration is of one. "
                "Calibrate each into a folder of its own."
            )
