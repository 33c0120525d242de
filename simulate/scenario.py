"""The settings of a simulation."""

import random
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from numbers import Integral

from lisa_noise.constants import DAY
from lisa_noise.errors import InputError, require_between, require_one_of
from simulate.injections import MAX_DAYS, Injections

FIDELITIES = ("fast", "full", "spectral")
TDI_GENERATIONS = ("2", "1.5")
SAMPLES = (256, 2**27)  # per channel; the upper limit is above a year at 4 Hz
FULL_DT = 0.25  # the `full` chain's measurements, before decimation [s]
FULL_FMAX = 0.5  # above this, its interpolation leaves laser noise [Hz]
FULL_UPSAMPLING = 4  # its physics runs this much faster


@dataclass(frozen=True)
class Noise:
    """Amplitudes of the two noises: one for all links, or six in the order 12, 23, 31, 13, 32, 21."""

    testmass: float | tuple[float, ...] = 2.4e-15  # [m/s^2/sqrt(Hz)]
    oms: float | tuple[float, ...] = 7.9e-12  # on the science carrier [m/sqrt(Hz)]

    def __post_init__(self) -> None:
        object.__setattr__(
            self, "testmass", _numbers("testmass", self.testmass, 6, 1e-20, 1e-9, "m/s^2/sqrt(Hz)")
        )
        object.__setattr__(self, "oms", _numbers("oms", self.oms, 6, 1e-17, 1e-6, "m/sqrt(Hz)"))

    @classmethod
    def scirdv1(cls) -> "Noise":
        """The levels of LISA's Science Requirements Document."""
        return cls(testmass=3e-15, oms=15e-12)

    @classmethod
    def unequal(cls, seed: int = 0) -> "Noise":
        """The default levels, each of the twelve scaled by its own factor, log-uniform from 0.8 to 1.25."""
        rng = random.Random(int(seed))
        testmass, oms = (
            tuple(level * 1.25 ** rng.uniform(-1, 1) for level in levels)
            for levels in cls().per_link
        )
        return cls(testmass, oms)

    @property
    def per_link(self) -> tuple[tuple[float, ...], ...]:
        """The six test-mass amplitudes and the six OMS amplitudes."""
        return tuple(
            level if isinstance(level, tuple) else (level,) * 6
            for level in (self.testmass, self.oms)
        )


@dataclass(frozen=True)
class Scenario:
    """Everything that decides the simulated data."""

    days: float = 7.0
    start_day: float = 30.0  # counted from the orbits' first epoch
    seed: int = 0
    orbits: str | None = (
        None  # esa-trailing, esa-leading, keplerian, constant, or a folder of three OEM files
    )
    fidelity: str = "fast"
    tdi: str = "2"
    dt: float = 2.0  # between the samples of the result [s]
    arms: float | tuple[float, ...] | None = (
        None  # [s]: one for keplerian; one, or 12, 23 and 31, for constant
    )
    extended_precision: bool = False  # run the `full` chain's TDI in long double
    noise: Noise = field(default_factory=Noise)
    inject: Injections = field(default_factory=Injections)

    def __post_init__(self) -> None:
        require_between("days", self.days, 1e-4, MAX_DAYS)
        require_between("start_day", self.start_day, 0, 36525)
        require_between("dt", self.dt, FULL_DT, 60, "s")
        require_one_of("fidelity", self.fidelity, FIDELITIES)
        require_one_of("tdi", self.tdi, TDI_GENERATIONS)
        if not (isinstance(self.seed, Integral) and 0 <= self.seed < 2**63):
            raise InputError(
                f"seed is {self.seed!r}, but a whole number from 0 to 2^63 - 1 is needed."
            )
        for name, kind in (("days", float), ("start_day", float), ("dt", float), ("seed", int)):
            object.__setattr__(self, name, kind(getattr(self, name)))
        if not SAMPLES[0] <= self.size <= SAMPLES[1]:
            raise InputError(
                f"{self.days:g} days with samples {self.dt:g} s apart make {self.size:,} samples, but a simulation "
                f"holds {SAMPLES[0]} to {SAMPLES[1]:,}. Change days or dt."
            )
        if self.fidelity == "full" and self.dt % FULL_DT:
            raise InputError(
                f"dt is {self.dt:g} s, but the full chain decimates by whole multiples of {FULL_DT} s."
            )
        if self.extended_precision and self.fidelity != "full":
            raise InputError(
                f"extended_precision needs fidelity 'full', but fidelity is {self.fidelity!r}."
            )
        self._check_orbits()
        self._check_injections()

    def _check_orbits(self) -> None:
        if self.orbits is not None:
            object.__setattr__(self, "orbits", str(self.orbits))
        if self.arms is None:
            return
        if self.orbits not in ("keplerian", "constant"):
            raise InputError(
                "arms is set, but ESA's orbits have their own. Set orbits to 'keplerian' or 'constant'."
            )
        object.__setattr__(self, "arms", _numbers("arms", self.arms, 3, 1, 30, "s"))
        if isinstance(self.arms, tuple) and (
            self.orbits == "keplerian" or 2 * max(self.arms) >= sum(self.arms)
        ):
            raise InputError(
                f"arms is {self.arms}, but three arms need orbits 'constant' and must form a triangle."
            )

    def _check_injections(self) -> None:
        inject = self.inject
        for frequency in (
            item.frequency
            for items in (inject.lines, inject.bumps, inject.binaries)
            for item in items
        ):
            require_between(
                f"With dt = {self.dt:g} s, an injection's frequency", frequency, 0, self.fmax, "Hz"
            )
        for day in (
            item.day for items in (inject.glitches, inject.steps, inject.gaps) for item in items
        ):
            require_between("An injection's day, counted from the first sample,", day, 0, self.days)

    @property
    def size(self) -> int:
        """Samples per channel."""
        return round(self.days * DAY / self.dt)

    @property
    def noise_rate(self) -> float:
        """The rate at which the noises are generated, which shapes their spectra [Hz]."""
        return FULL_UPSAMPLING / FULL_DT if self.fidelity == "full" else 1 / self.dt

    @property
    def fmax(self) -> float:
        """The truth holds up to here [Hz]. Above, `fast` interpolation and the `full` filter roll off."""
        if self.fidelity == "full":
            return min(0.25 / self.dt, FULL_FMAX)
        return (0.2 if self.fidelity == "fast" else 0.4) / self.dt

    def for_band(self, fmax: float) -> "Scenario":
        """The same scenario, with dt halved until the truth holds up to `fmax` [Hz]."""
        finest = replace(self, dt=FULL_DT, days=1.0, inject=Injections())
        require_between(f"For fidelity {self.fidelity!r}, fmax", fmax, 0, finest.fmax, "Hz")
        scenario = self
        while scenario.fmax < fmax * (1 - 1e-9):
            scenario = replace(scenario, dt=max(scenario.dt / 2 // FULL_DT, 1) * FULL_DT)
        return scenario


def _numbers(
    name: str, value: float | Iterable[float], count: int, low: float, high: float, unit: str
) -> float | tuple[float, ...]:
    """One number in range, or `count` of them."""
    if not isinstance(value, Iterable):
        require_between(name, value, low, high, unit)
        return float(value)
    values = tuple(value)
    if len(values) != count:
        raise InputError(
            f"{name} has {len(values)} values, but one number or a list of {count} is needed."
        )
    for item in values:
        require_between(f"One value of {name}", item, low, high, unit)
    return tuple(map(float, values))
