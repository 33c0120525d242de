"""The settings of a simulation."""

import random
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

from lisa_noise.constants import DAY, OMS_ASD, TDI_GENERATIONS, TESTMASS_ASD
from lisa_noise.errors import InputError, require_between, require_one_of
from simulate.injections import MAX_DAYS, Injections

FIDELITIES = ("fast", "full", "spectral")
SAMPLES = (256, 2**27)  # per channel; the upper limit is above a year at 4 Hz
FULL_DT = 0.25  # the `full` chain's measurements, before decimation [s]
FULL_FMAX = 0.5  # above this, its interpolation leaves laser noise [Hz]
FULL_UPSAMPLING = 4  # its physics runs this much faster
# The truth holds up to this share of the sampling rate. Above it, the `fast` chain's interpolation,
# the `full` chain's filter and the `spectral` blocks' seams show.
VALID_SHARE = {"fast": 0.2, "full": 0.25, "spectral": 0.4}
UNEQUAL_FACTOR = 1.25  # the most by which `Noise.unequal` moves an amplitude, up or down
MAX_ARM_SAMPLES = 40  # in an arm, with a background, whose sky average costs as the cube of that


@dataclass(frozen=True)
class Noise:
    """The amplitudes of the two main noises.

    Each is one number for all links, or six in the order 12, 23, 31, 13, 32, 21.

    Attributes
    ----------
    testmass : float or tuple of float
        The acceleration noise of the test masses [m/s^2/sqrt(Hz)].
    oms : float or tuple of float
        The noise of the optical metrology system, on the science carrier [m/sqrt(Hz)].
    """

    testmass: float | tuple[float, ...] = TESTMASS_ASD
    oms: float | tuple[float, ...] = OMS_ASD

    def __post_init__(self) -> None:
        testmass = _numbers("testmass", self.testmass, 6, 1e-20, 1e-9, "m/s^2/sqrt(Hz)")
        object.__setattr__(self, "testmass", testmass)
        object.__setattr__(self, "oms", _numbers("oms", self.oms, 6, 1e-17, 1e-6, "m/sqrt(Hz)"))

    @classmethod
    def scirdv1(cls) -> "Noise":
        """The levels of LISA's Science Requirements Document."""
        return cls(testmass=3e-15, oms=15e-12)

    @classmethod
    def unequal(cls, seed: int = 0) -> "Noise":
        """The default levels, each of the twelve scaled by its own factor of 0.8 to 1.25.

        Parameters
        ----------
        seed : int
            Of the factors, which are log-uniform.
        """
        rng = random.Random(int(seed))
        testmass, oms = (
            tuple(level * UNEQUAL_FACTOR ** rng.uniform(-1, 1) for level in levels)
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
    """Everything that decides the simulated data.

    Attributes
    ----------
    days : float
        The length of the record.
    start_day : float
        Its start, counted from the orbits' first epoch.
    seed : int
        Of the noise, and of whatever `inject` draws at random.
    orbits : str, optional
        "esa-trailing", "esa-leading", "keplerian", "constant", a folder of three OEM files, or a
        file that lisaorbits wrote. By default ESA's trailing orbits, or else Keplerian ones.
    fidelity : str
        "spectral" (drawn in the frequency domain), "fast" (through lisainstrument and pytdi), or
        "full" (the same at 4 Hz, with laser noise).
    tdi : str
        The generation of the Michelson variables, "2" or "1.5".
    dt : float
        The time between the samples of the result [s].
    arms : float or tuple of float, optional
        Light travel times [s]: one for "keplerian"; one, or those of 12, 23 and 31, for "constant".
    extended_precision : bool
        Whether the "full" chain runs TDI in long double.
    noise : Noise
        The levels of test-mass and OMS noise.
    inject : Injections
        Everything else in the data.
    """

    days: float = 7.0
    start_day: float = 30.0
    seed: int = 0
    orbits: str | None = None
    fidelity: str = "fast"
    tdi: str = "2"
    dt: float = 2.0
    arms: float | tuple[float, ...] | None = None
    extended_precision: bool = False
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
                f"{self.days:g} days with samples {self.dt:g} s apart make {self.size:,} samples, "
                f"but a simulation holds {SAMPLES[0]} to {SAMPLES[1]:,}. Change days or dt."
            )
        if self.fidelity == "full" and self.dt % FULL_DT:
            raise InputError(
                f"dt is {self.dt:g} s, but the full chain decimates by whole multiples of "
                f"{FULL_DT} s."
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
                "arms is set, but these orbits have their own. "
                "Set orbits to 'keplerian' or 'constant'."
            )
        object.__setattr__(self, "arms", _numbers("arms", self.arms, 3, 1, 30, "s"))
        if isinstance(self.arms, tuple) and (
            self.orbits == "keplerian" or 2 * max(self.arms) >= sum(self.arms)
        ):
            raise InputError(
                f"arms is {self.arms}, but three arms need orbits 'constant' "
                "and must form a triangle."
            )

    def _check_injections(self) -> None:
        inject = self.inject
        for narrow in (inject.lines, inject.bumps, inject.binaries):
            for item in narrow:
                name = f"With dt = {self.dt:g} s, an injection's frequency"
                require_between(name, item.frequency, 0, self.fmax, "Hz")
        events = (inject.glitches, inject.kicks, inject.steps, inject.gaps)
        days = [event.day for kind in events for event in kind]
        days += [day for drift in inject.drifts for day in (drift.start, drift.stop or 0)]
        for day in days:
            require_between("An injection's day, counted from the first sample,", day, 0, self.days)
        longest = max(self.arms) if isinstance(self.arms, tuple) else self.arms or 0
        if inject.background and longest > MAX_ARM_SAMPLES * self.dt:
            raise InputError(
                f"dt is {self.dt:g} s, but with arms of {longest:g} s a background needs at least "
                f"{longest / MAX_ARM_SAMPLES:g} s."
            )

    @classmethod
    def mission(cls, **settings: Any) -> "Scenario":
        """A year of the mission, with its foreground, drifts, steps, glitches and gaps.

        Parameters
        ----------
        **settings
            Any fields of `Scenario`. Here `days` is 365 and `fidelity` "spectral" unless given.
        """
        inject = replace(settings.get("inject", Injections()), mission=True)
        fields: dict[str, Any] = {
            "days": 365.0,
            "fidelity": "spectral",
            **settings,
            "inject": inject,
        }
        return cls(**fields)

    @property
    def size(self) -> int:
        """Samples per channel."""
        return round(self.days * DAY / self.dt)

    @property
    def fmax(self) -> float:
        """The highest frequency at which the truth holds [Hz]."""
        fmax = VALID_SHARE[self.fidelity] / self.dt
        return min(fmax, FULL_FMAX) if self.fidelity == "full" else fmax

    def for_band(self, fmax: float) -> "Scenario":
        """The same scenario, with `dt` halved until the truth holds over a band.

        Parameters
        ----------
        fmax : float
            The band's upper end [Hz].
        """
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
