"""The settings of a fit. Light to import: the command line reads them before any long work."""

from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any, Literal, get_args

from lisa_noise.constants import TDI_GENERATIONS
from lisa_noise.errors import InputError, require_between, require_known, require_one_of
from lisa_noise.settings.paper import AkimaSettings, ErynSettings

type ModelName = Literal["matrix", "instrument", "akima"]
type LikelihoodName = Literal["full", "blocked"]
type SamplerName = Literal["nuts", "eryn", "laplace"]
type BasisName = Literal["xyz", "aet"]
type ConventionName = Literal["orthonormal", "thirds"]


@dataclass(frozen=True)
class NutsSettings:
    """The chains run on until R-hat and ESS reach their targets, or `max_draws` is spent."""

    chains: int = 4
    draws: int = 500  # per chain, before convergence is first judged
    max_draws: int = 6000  # per chain
    max_rhat: float = 1.01
    min_ess: float = 400.0

    def __post_init__(self) -> None:
        if not (2 <= self.chains <= 64 and 20 <= self.draws <= self.max_draws <= 100_000):
            raise InputError(
                f"NUTS got chains={self.chains}, draws={self.draws} and "
                f"max_draws={self.max_draws}, but needs 2 to 64 chains and "
                "20 <= draws <= max_draws <= 100000."
            )
        if not (self.max_rhat > 1 and self.min_ess > 0):
            raise InputError(
                f"max_rhat is {self.max_rhat} and min_ess {self.min_ess}; they must exceed 1 and 0."
            )


@dataclass(frozen=True)
class MatrixSettings:
    """The matrix model."""

    knots: int = 22  # coefficients per spline, before any are added
    adapt: bool = True  # add knots and lines where the evidence asks for them

    def __post_init__(self) -> None:
        if not 6 <= self.knots <= 128:
            raise InputError(
                f"knots is {self.knots}, but must be from 6 to 128. More are added where needed."
            )


@dataclass(frozen=True)
class InstrumentSettings:
    """The instrument model.

    Attributes
    ----------
    curve_sigma : float
        The prior's rms bend of the test-mass and OMS curves, as a share of the PSD. Zero holds
        them to the textbook's shapes. Without a background, the evidence adjusts any other value.
    per_link : bool
        Whether each link has its own two levels.
    foreground, excess : bool
        Whether the fit may add these terms when the data ask for them.
    slope : float
        The power of frequency that a background's Omega follows.
    tdi : {"2", "1.5"}, optional
        The generation of TDI. By default it is told from the data.
    """

    curve_sigma: float = 0.3
    per_link: bool = True
    foreground: bool = True
    excess: bool = True
    slope: float = 0.0
    tdi: str | None = None

    def __post_init__(self) -> None:
        require_between("curve_sigma", self.curve_sigma, 0, 10)
        require_between("A background's slope", self.slope, -8, 8)
        if self.tdi is not None:
            require_one_of("tdi", self.tdi, TDI_GENERATIONS)


@dataclass(frozen=True)
class FitSettings:
    """The settings of a fit. Every field is also a keyword of `fit`.

    Parameters
    ----------
    model : {"matrix", "instrument", "akima"}
        The agnostic default, the physical noise budget, or the paper's model.
    likelihood : {"full", "blocked"}
        The blocked one is the paper's fit in two stages, for the Akima model only.
    sampler : {"nuts", "laplace", "eryn"}, optional
        By default NUTS, or Eryn for the blocked likelihood, which NUTS mixes badly.
    basis : {"xyz", "aet"}, optional
        The channels of the result. By default they are the data's own.
    aet_convention : {"orthonormal", "thirds"}, optional
        How A, E and T are made from X, Y and Z. By default it is found from A/E/T data.
    fmin, fmax : float
        The band [Hz].
    seed : int
        The same seed and data give the same draws on the same machine.
    transients : bool
        Whether to find glitches and bad samples, and cut them out.
    lines : bool
        Whether to find narrow lines, and fit them apart from the smooth spectrum.
    slice_days : float, optional
        The length of a time slice [days]. By default a week, or 60 periods of `fmin` if longer.
    background : bool
        Whether the instrument model fits an isotropic background as well.
    matrix, instrument, akima, nuts, eryn : dict or settings
        The finer settings of each model and sampler.
    """

    model: ModelName = "matrix"
    likelihood: LikelihoodName = "full"
    sampler: SamplerName | None = None
    basis: BasisName | None = None
    aet_convention: ConventionName | None = None
    fmin: float = 1e-4
    fmax: float = 0.1
    seed: int = 0
    transients: bool = True
    lines: bool = True
    slice_days: float | None = None
    background: bool = False
    matrix: MatrixSettings = field(default_factory=MatrixSettings)
    instrument: InstrumentSettings = field(default_factory=InstrumentSettings)
    akima: AkimaSettings = field(default_factory=AkimaSettings)
    nuts: NutsSettings = field(default_factory=NutsSettings)
    eryn: ErynSettings = field(default_factory=ErynSettings)

    def __post_init__(self) -> None:
        for table in fields(self):  # the finer settings may come as plain dictionaries
            kind, given = table.default_factory, getattr(self, table.name)
            if is_dataclass(kind) and isinstance(given, dict):
                require_known(given, [known.name for known in fields(kind)], table.name)
                values = {name: _frozen(value) for name, value in given.items()}
                object.__setattr__(self, table.name, kind(**values))
        if self.sampler is None:
            object.__setattr__(self, "sampler", "eryn" if self.likelihood == "blocked" else "nuts")
        choices = {
            "model": ModelName,
            "likelihood": LikelihoodName,
            "sampler": SamplerName,
            "basis": BasisName,
            "aet_convention": ConventionName,
        }
        for name, alias in choices.items():
            value = getattr(self, name)
            if value is not None or name not in ("basis", "aet_convention"):
                require_one_of(name, value, get_args(alias.__value__))
        if not 0 < self.fmin < self.fmax < float("inf"):
            raise InputError(
                f"The band is {self.fmin:g} to {self.fmax:g} Hz, but 0 < fmin < fmax is needed."
            )
        if not 0 <= self.seed < 2**32:
            raise InputError(f"seed is {self.seed}, but must be a whole number from 0 to 2^32 - 1.")
        if self.slice_days is not None and not self.slice_days > 0:
            raise InputError(f"slice_days is {self.slice_days}, but must be a positive number.")
        if self.background and self.model != "instrument":
            raise InputError(
                f"A background was asked for, but the {self.model} model cannot tell it from the "
                "noise. Use the instrument model."
            )
        if self.likelihood == "blocked" and self.model != "akima":
            raise InputError(
                "The blocked likelihood fits each PSD and each coherency on its own, and only the "
                "akima model has separate parameters for them. Use the akima model, or the full "
                "likelihood."
            )

    @property
    def follows_nulls(self) -> bool:
        """Whether the fit follows the nulls of X, Y and Z from slice to slice.

        The paper's model takes the record as one stretch, and in the channels that were asked for.
        """
        return self.model != "akima"

    @property
    def finds_lines(self) -> bool:
        """Whether the fit looks for lines. A matrix model that may not adapt has none."""
        return self.lines and (self.model != "matrix" or self.matrix.adapt)


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
