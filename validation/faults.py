"""Faults planted in a right estimate, to measure what the checks catch."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import optimize

from lisa_noise.constants import DAY
from lisa_noise.errors import InputError
from lisa_noise.linalg.matrices import psds
from lisa_noise.records import Null
from lisa_noise.series import TimeSeries

OCTAVE = (1e-3, 2e-3)  # [Hz]: of those above 1 mHz, the one with the fewest Fourier bins
NULL_REACH = 0.1  # a moved null drags the spectrum with it over this share of its frequency
NARROWEST = 16  # Fourier bins in the window of a random error
MAX_LOG_FACTOR = 30.0  # where the search for the size of that error stops
WEEK = 7.0  # [days]
MISSED_STEP = 0.05  # of the power
FOREGROUND_TOP = 0.01  # [Hz]
PASSED_ON = ("diagnostics", "lines", "channels", "settings")

type Distortion = Callable[[np.ndarray, np.ndarray], np.ndarray]  # of matrices, at frequencies


@dataclass(frozen=True, eq=False)
class Planted:
    """An estimate with a fault. What the fault leaves alone is the estimate's own."""

    estimate: Any
    distort: Distortion = lambda spectrum, f: spectrum
    warp: Callable[[np.ndarray], np.ndarray] = lambda f: f  # where the estimate is read
    move: Callable[[Null], Null] = lambda null: null
    width: float = 1.0  # of the credible bands
    other: Any = None  # mixed in with the weight `share`
    share: float = 0.0

    def spectrum(self, f: np.ndarray) -> np.ndarray:
        """(len(f), p, p) at `f` [Hz]."""
        f = np.asarray(f)
        mean = self.estimate.spectrum(self.warp(f))
        if self.share:
            mean = mean + self.share * (self.other.spectrum(f) - mean)
        return self.distort(mean, f)

    @property
    def draws(self) -> Callable[[np.ndarray, int], np.ndarray] | None:
        """The method `draws(f, n)`, if the estimate has one."""
        return self._draws if getattr(self.estimate, "draws", None) else None

    @property
    def nulls(self) -> tuple[Null, ...] | None:
        """The estimate's, moved."""
        nulls = getattr(self.estimate, "nulls", None)
        nulls = nulls() if callable(nulls) else nulls
        return None if nulls is None else tuple(map(self.move, nulls))

    def __getattr__(self, name: str) -> Any:
        if name not in PASSED_ON:
            raise AttributeError(name)
        return getattr(self.estimate, name)

    def _draws(self, f: np.ndarray, n: int) -> np.ndarray:
        draws = self.estimate.draws(self.warp(f), n)
        if self.share:
            draws = draws + self.share * (self.other.draws(f, n) - draws)
        middle = draws.mean(axis=0)
        return self.distort(middle + self.width * (draws - middle), f)


@dataclass(frozen=True)
class Chance:
    """What a fault may draw on."""

    rng: np.random.Generator
    f: np.ndarray | None  # the Fourier bins of the data [Hz]
    other: Any  # the same estimator's fit to another realisation


@dataclass(frozen=True)
class Fault:
    """A kind of mistake."""

    description: str
    plant: Callable[[Any, float, Chance], Any]  # from the estimate and the size
    size: float = 1.0  # what a week of data must catch
    unit: str = "of the way"  # from the right estimate to the mistaken one
    sized: bool = True  # whether sizes from 0 up to `size` make sense
    needs: tuple[str, ...] = ()  # attributes that the estimate must have


def _towards(mistake: Callable[[np.ndarray], np.ndarray]) -> Callable[..., Planted]:
    def plant(estimate: Any, size: float, _: Chance) -> Planted:
        return Planted(estimate, lambda s, f: (1 - size) * s + size * mistake(s))

    return plant


def scaled(
    estimate: Any, factors: float | np.ndarray, band: tuple[float, float] = (0, np.inf)
) -> Planted:
    """`estimate` with its power times `factors` in `band` [Hz]: one for all channels, or (p,)."""
    gain = np.sqrt(np.outer(factors, factors))

    def distort(spectrum: np.ndarray, f: np.ndarray) -> np.ndarray:
        inside = (band[0] <= f) & (f < band[1])
        return spectrum * np.where(inside[:, None, None], gain, 1)

    return Planted(estimate, distort)


def _diagonal(spectrum: np.ndarray) -> np.ndarray:
    return spectrum * np.eye(spectrum.shape[-1])


def _swapped(spectrum: np.ndarray) -> np.ndarray:
    order = [1, 0, *range(2, spectrum.shape[-1])]
    return spectrum[..., order, :][..., order]


def _asd(spectrum: np.ndarray) -> np.ndarray:
    scale = psds(spectrum) ** -0.25
    return spectrum * scale[..., :, None] * scale[..., None, :]


def _in_a_window(estimate: Any, nats: float, chance: Chance) -> Planted:
    """Too much or too little power, in one channel or in all, that costs so many `nats`.

    The window's width is log-uniform from 16 bins to the whole band. It starts at a place that is
    uniform in f or in ln f, with equal chances.
    """
    rng, f = chance.rng, chance.f
    if f is None:
        raise InputError("The fault window needs `f`: the Fourier bins of the data.")
    width = round(NARROWEST * (len(f) / NARROWEST) ** rng.random())
    space = np.geomspace if rng.random() < 0.5 else np.linspace
    first = min(np.searchsorted(f, rng.choice(space(f[0], f[-width], len(f)))), len(f) - width)
    inside = f[first : first + width]
    right = estimate.spectrum(f)[first : first + width]
    p = right.shape[-1]
    direction = rng.choice([-1, 1]) * (np.ones(p) if rng.random() < 0.5 else rng.choice(np.eye(p)))
    overlap = np.sum(np.linalg.inv(right) * right.conj(), axis=0).real

    def excess(log_factor: float) -> float:
        """The KL of the scaled estimate from the right one, less `nats`."""
        inverse_gain = np.exp(-log_factor * direction / 2)
        trace = inverse_gain @ overlap @ inverse_gain
        return trace - overlap.sum() + width * log_factor * direction.sum() - nats

    factors = np.exp(optimize.brentq(excess, 0, MAX_LOG_FACTOR, xtol=1e-9) * direction)
    half_bin = (f[1] - f[0]) / 2
    return scaled(estimate, factors, (inside[0] - half_bin, inside[-1] + half_bin))


def _null_moved(estimate: Any, size: float, _: Chance) -> Planted:
    """The lowest null moves in every channel, in the spectrum and in `nulls`."""
    nulls = Planted(estimate).nulls
    if not nulls:
        raise InputError("Moving a null needs an estimate with nulls.")
    centre = min(null.frequency for null in nulls)

    def shift(f: Any) -> Any:
        return size * centre * np.exp(-(((f / centre - 1) / NULL_REACH) ** 4))

    def move(null: Null) -> Null:
        return replace(null, frequency=float(null.frequency + shift(null.frequency)))

    return Planted(estimate, warp=lambda f: f - shift(f), move=move)


def _ignoring(estimate: Any, size: float, chance: Chance) -> Planted:
    if chance.other is None:
        raise InputError(
            "The fault ignores_data needs `other`: the same estimator's fit to another realisation."
        )
    return Planted(estimate, other=chance.other, share=size)


FAULTS = {
    "scaled": Fault(
        "All spectra scaled", lambda fit, size, _: scaled(fit, 1 + size), 0.02, "of the power"
    ),
    "octave": Fault(
        "1 to 2 mHz scaled",
        lambda fit, size, _: scaled(fit, 1 + size, OCTAVE),
        0.2,
        "of the power",
    ),
    "window": Fault("An error in a window of random place and width", _in_a_window, 50, "nats"),
    "cross_dropped": Fault("Cross-spectra dropped", _towards(_diagonal)),
    "conjugated": Fault("Cross-spectra conjugated", _towards(np.conj)),
    "swapped": Fault("Two channels swapped", _towards(_swapped)),
    "null_moved": Fault("A null moved", _null_moved, 0.001, "of its frequency", needs=("nulls",)),
    "asd": Fault("An ASD given as a PSD", _towards(_asd), sized=False),
    "two_sided": Fault("Two-sided for one-sided", _towards(lambda s: s / 2), sized=False),
    "narrow_bands": Fault(
        "Bands too narrow",
        lambda fit, size, _: Planted(fit, width=1 - size),
        0.5,
        "of the width",
        needs=("draws",),
    ),
    "ignores_data": Fault("A fit that ignores its data", _ignoring, sized=False, needs=("draws",)),
}


def plant(
    name: str,
    estimate: Any,
    size: float | None = None,
    other: Any = None,
    rng: np.random.Generator | int = 0,
    f: np.ndarray | None = None,
) -> Planted:
    """`estimate` with one of the `FAULTS`.

    Parameters
    ----------
    name : str
        A key of `FAULTS`.
    estimate : object
        It has `spectrum(f)`, and whatever the fault `needs`.
    size : float, optional
        In the fault's `unit`. By default it is what a week of data must catch.
    other : object, optional
        The same estimator's fit to another realisation, which "ignores_data" returns.
    rng : numpy.random.Generator or int
        Places the fault "window". An integer gives the same window at every size.
    f : ndarray, shape (frequency,), optional
        The Fourier bins of the data [Hz], which "window" needs.

    Returns
    -------
    Planted
    """
    fault, chance = FAULTS[name], Chance(np.random.default_rng(rng), f, other)
    return fault.plant(estimate, fault.size if size is None else size, chance)


@dataclass(frozen=True, eq=False)
class PlantedInTime:
    """An estimate of a long record, with a fault in how it follows time."""

    estimate: Any  # it has `between`
    record: TimeSeries  # only its times are used
    part: Callable[["PlantedInTime", float, float], Any]  # the faulty `between`

    def between(self, start: float, stop: float) -> Any:
        """For the days `start` to `stop` of the record."""
        return self.part(self, start, stop)

    def read(self, start: float, length: float) -> Any:
        """The right estimate for `length` days from day `start`, kept inside the record."""
        start = float(np.clip(start, 0, self.record.duration / DAY - length))
        return self.estimate.between(start, start + length)


def _frozen(planted: PlantedInTime, start: float, stop: float) -> Any:
    length = stop - start
    return planted.read((planted.record.duration / DAY - length) / 2, length)


def _shifted(planted: PlantedInTime, start: float, stop: float) -> Any:
    return planted.read(start + WEEK, stop - start)


def _missed_step(planted: PlantedInTime, start: float, stop: float) -> Planted:
    """As if the data stepped up in mid-record, and the estimate kept the mean level."""
    middle = planted.record.duration / DAY / 2
    after = np.clip((stop - middle) / (stop - start), 0, 1)
    return scaled(
        planted.read(start, stop - start), (1 + MISSED_STEP / 2) / (1 + MISSED_STEP * after)
    )


def _unmodulated(planted: PlantedInTime, start: float, stop: float) -> Planted:
    """In the foreground's band, the estimate has the record's mean power at all times."""
    own = planted.read(start, stop - start)

    def distort(spectrum: np.ndarray, f: np.ndarray) -> np.ndarray:
        mean, now = (psds(each.spectrum(f)).sum(axis=-1) for each in (planted.estimate, own))
        return spectrum * np.where(f < FOREGROUND_TOP, mean / now, 1)[:, None, None]

    return Planted(own, distort)


FAULTS_IN_TIME = {
    "frozen": _frozen,
    "shifted": _shifted,
    "missed_step": _missed_step,
    "unmodulated": _unmodulated,
}


def plant_in_time(name: str, estimate: Any, record: TimeSeries) -> PlantedInTime:
    """The estimate of a long record, with one of the `FAULTS_IN_TIME`.

    Parameters
    ----------
    name : {"frozen", "shifted", "missed_step", "unmodulated"}
        The fault.
    estimate : object
        It has `between(start, stop)`, in days, and `spectrum(f)` for the whole record.
    record : TimeSeries
        The data that it is of. Only their duration is used.

    Returns
    -------
    PlantedInTime
    """
    return PlantedInTime(estimate, record, FAULTS_IN_TIME[name])
