"""The settings of the Akima model and of Eryn. What is unset comes from the preset or the data."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

from lisa_noise.errors import InputError, require_one_of

type Preset = Literal["default", "paper"]
type Range = tuple[float, float]

PAPER_AMPLITUDE = (1e-47, 1e-37)  # [1/Hz]
PAPER_QUALITY = {2: (10.0, 30.0), 4: (2.0, 30.0)}  # by the null's order
MAX_WALKERS = 100_000  # over all temperatures


@dataclass(frozen=True)
class AkimaSettings:
    """The knots of the Akima model, and the bounds of its uniform priors.

    Attributes
    ----------
    preset : {"default", "paper"}
        "paper" has the paper's amplitudes and quality factors.
    knots, ghosts : int
        Knots of each spline, evenly spaced in ln f across `window`, and further ones on each side.
    window, ghost_window : tuple of float, optional
        The outermost knots and ghosts [Hz]. By default fmin / 2 to fmax, and fmin / 100 to 10 fmax.
    amplitude : tuple of float, optional
        The log-uniform prior of a PSD's knots [unit^2/Hz]. By default 1000 times past the data.
    coherency : tuple of float
        The prior of the knots of Re r and Im r. tanh 5 is 0.9999.
    nulls : tuple of (float, int), optional
        Each null's frequency [Hz] and order. By default they are found in the data.
    centre : float
        How near f0 lies to that frequency, in units of the gap to the next null or to zero.
    reach : tuple of float
        How far f_low and f_high lie from it, in the same units.
    quality_2, quality_4 : tuple of float, optional
        The priors of q for nulls of order 2 and 4. By default 2 up to a core of half a Fourier bin.
    bins : int
        The number of bins that the periodogram is averaged in.
    max_rhat, min_ess, max_draws
        When NUTS stops under the full likelihood. It is judged on ln L, the nulls and the spectra.
    """

    preset: Preset = "default"
    knots: int = 8
    ghosts: int = 3
    window: Range | None = None
    ghost_window: Range | None = None
    amplitude: Range | None = None
    coherency: Range = (-5.0, 5.0)
    nulls: tuple[tuple[float, int], ...] | None = None
    centre: float = 0.05
    reach: Range = (0.1, 1.0)
    quality_2: Range | None = None
    quality_4: Range | None = None
    bins: int = 384
    max_rhat: float = 1.05
    min_ess: float = 100.0
    max_draws: int = 1500

    def __post_init__(self) -> None:
        require_one_of("akima.preset", self.preset, ("default", "paper"))
        if not (2 <= self.knots <= 64 and 2 <= self.ghosts <= 8 and 32 <= self.bins <= 20_000):
            raise InputError(
                f"The Akima model got knots={self.knots}, ghosts={self.ghosts} and "
                f"bins={self.bins}, but needs 2 to 64 knots, 2 to 8 ghosts and 32 to 20000 bins."
            )
        for name in ("window", "ghost_window", "amplitude", "reach", "quality_2", "quality_4"):
            _check_range(name, getattr(self, name), 0)
        _check_range("coherency", self.coherency, -math.inf)
        if not self.coherency[0] < 0 < self.coherency[1]:
            raise InputError(
                f"akima.coherency is {self.coherency}, but must include 0: unrelated channels."
            )
        if not 0 < self.centre < self.reach[0] < self.reach[1] <= 1:
            raise InputError(
                f"akima.centre is {self.centre} and akima.reach {self.reach}, but 0 < centre < "
                "reach <= 1 is needed to keep 0 < f_low < f0 < f_high."
            )
        _check_targets("akima", self.max_rhat, self.min_ess)
        if not 20 <= self.max_draws <= 100_000:
            raise InputError(f"akima.max_draws is {self.max_draws}, but must be from 20 to 100000.")
        nulls = self.nulls or ()
        if len({f for f, _ in nulls}) < len(nulls) or not all(
            0 < f < math.inf and n in (2, 4) for f, n in nulls
        ):
            raise InputError(
                f"akima.nulls is {self.nulls}, but needs distinct frequencies [Hz] with order 2 "
                "or 4."
            )


class Schedule(NamedTuple):
    """What Eryn is to do, with nothing left unset."""

    walkers: int
    temperatures: int
    burn: int
    steps: int
    max_steps: int
    start: str
    moves: str


SCHEDULES = {
    "default": Schedule(32, 2, 2000, 1500, 40_000, "mode", "scaled"),
    "paper": Schedule(800, 8, 5000, 2000, 2000, "prior", "stretch"),
}


@dataclass(frozen=True)
class ErynSettings:
    """How Eryn runs. Whatever is unset comes from the preset.

    Attributes
    ----------
    preset : {"default", "paper"}
        Our schedule, or the paper's.
    walkers, temperatures : int, optional
        The walkers at each temperature, and the number of temperatures.
    burn, steps, max_steps : int, optional
        Steps that are thrown away, steps before convergence is first judged, and the most steps.
    start : {"mode", "prior"}, optional
        Where the walkers begin.
    moves : {"scaled", "stretch"}, optional
        Proposals that are scaled to the posterior during burn-in, or Eryn's own default.
    max_rhat, min_ess : float
        The walkers run on until both hold.
    checkpoint : str, optional
        A folder. A run that was killed goes on from what it saved there.
    """

    preset: Preset = "default"
    walkers: int | None = None
    temperatures: int | None = None
    burn: int | None = None
    steps: int | None = None
    max_steps: int | None = None
    start: Literal["mode", "prior"] | None = None
    moves: Literal["scaled", "stretch"] | None = None
    max_rhat: float = 1.05
    min_ess: float = 400.0
    checkpoint: str | None = None

    @property
    def schedule(self) -> Schedule:
        """These settings, filled in from the preset."""
        given = {
            name: getattr(self, name)
            for name in Schedule._fields
            if getattr(self, name) is not None
        }
        schedule = SCHEDULES[self.preset]._replace(**given)
        if "max_steps" in given:
            return schedule
        return schedule._replace(max_steps=max(schedule.steps, schedule.max_steps))

    def __post_init__(self) -> None:
        require_one_of("eryn.preset", self.preset, ("default", "paper"))
        plan = self.schedule
        require_one_of("eryn.start", plan.start, ("mode", "prior"))
        require_one_of("eryn.moves", plan.moves, ("scaled", "stretch"))
        if not (
            plan.walkers >= 4
            and plan.temperatures >= 1
            and plan.walkers * plan.temperatures <= MAX_WALKERS
        ):
            raise InputError(
                f"Eryn got {plan.walkers} walkers at {plan.temperatures} temperatures, but needs "
                f"at least 4 walkers and 1 temperature, and at most {MAX_WALKERS} walkers in all."
            )
        if not (0 <= plan.burn <= 10**7 and 20 <= plan.steps <= plan.max_steps <= 10**7):
            raise InputError(
                f"Eryn got burn={plan.burn}, steps={plan.steps} and max_steps={plan.max_steps}, "
                "but needs 0 <= burn <= 1e7 and 20 <= steps <= max_steps <= 1e7."
            )
        _check_targets("eryn", self.max_rhat, self.min_ess)


def _check_targets(table: str, max_rhat: float, min_ess: float) -> None:
    if not (max_rhat > 1 and min_ess > 0):
        raise InputError(
            f"{table}.max_rhat is {max_rhat} and min_ess {min_ess}; they must exceed 1 and 0."
        )


def _check_range(name: str, bounds: Range | None, floor: float) -> None:
    if bounds is not None and not (len(bounds) == 2 and floor < bounds[0] < bounds[1] < math.inf):
        raise InputError(
            f"akima.{name} is {bounds}, but must be [low, high] with {floor:g} < low < high."
        )
