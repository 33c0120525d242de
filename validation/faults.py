"""Faults planted in a right estimate, to measure what the checks catch."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from lisa_noise.errors import InputError
from lisa_noise.linalg.matrices import psds
from lisa_noise.records import Null

OCTAVE = (1e-3, 2e-3)  # [Hz]: of those above 1 mHz, the one with the fewest Fourier bins
NULL_REACH = 0.1  # a moved null drags the spectrum with it over this share of its frequency


@dataclass(frozen=True, eq=False)
class Planted:
    """An estimate with a fault. What the fault leaves alone, such as `diagnostics`, is the estimate's own."""

    estimate: Any
    distort: Callable[[np.ndarray, np.ndarray], np.ndarray] = lambda spectrum, f: spectrum
    warp: Callable[[np.ndarray], np.ndarray] = lambda f: f  # where the estimate is read
    move: Callable[[Null], Null] = lambda null: null
    width: float = 1.0  # of the credible bands
    other: Any = None  # mixed in with the weight `share`
    share: float = 0.0

    def spectrum(self, f: np.ndarray) -> np.ndarray:
        return self.distort(self._mean(np.asarray(f)), np.asarray(f))

    @cached_property
    def draws(self) -> Callable[[np.ndarray, int], np.ndarray] | None:
        return self._draws if getattr(self.estimate, "draws", None) else None

    @property
    def nulls(self) -> tuple[Null, ...] | None:
        nulls = getattr(self.estimate, "nulls", None)
        return None if nulls is None else tuple(map(self.move, nulls))

    def __getattr__(self, name: str) -> Any:
        if name not in ("diagnostics", "lines", "channels", "settings"):
            raise AttributeError(name)
        return getattr(self.estimate, name)

    def _mean(self, f: np.ndarray) -> np.ndarray:
        own = self.estimate.spectrum(self.warp(f))
        return own + self.share * (self.other.spectrum(f) - own) if self.share else own

    def _draws(self, f: np.ndarray, n: int) -> np.ndarray:
        draws = self.estimate.draws(self.warp(f), n)
        if self.share:
            draws = draws + self.share * (self.other.draws(f, n) - draws)
        middle = draws.mean(axis=0)
        return self.distort(middle + self.width * (draws - middle), f)


@dataclass(frozen=True)
class Fault:
    description: str
    plant: Callable[[Planted, float], Planted]
    size: float = 1.0  # what a week of data must catch
    unit: str = "of the way"  # from the right estimate to the mistaken one
    sized: bool = True  # whether sizes from 0 up to `size` make sense


def _towards(mistake: Callable[[np.ndarray], np.ndarray]) -> Callable[[Planted, float], Planted]:
    return lambda planted, size: replace(
        planted, distort=lambda s, f: (1 - size) * s + size * mistake(s)
    )


def _scaled(planted: Planted, size: float, band: tuple[float, float] = (0, np.inf)) -> Planted:
    return replace(
        planted,
        distort=lambda s, f: s * (1 + size * ((band[0] <= f) & (f < band[1])))[:, None, None],
    )


def _diagonal(spectrum: np.ndarray) -> np.ndarray:
    return spectrum * np.eye(spectrum.shape[-1])


def _swapped(spectrum: np.ndarray) -> np.ndarray:
    order = [1, 0, *range(2, spectrum.shape[-1])]
    return spectrum[..., order, :][..., order]


def _asd(spectrum: np.ndarray) -> np.ndarray:
    scale = psds(spectrum) ** -0.25
    return spectrum * scale[..., :, None] * scale[..., None, :]


def _null_moved(planted: Planted, size: float) -> Planted:
    """The lowest null moves in every channel, in the spectrum and in `nulls`."""
    if not planted.nulls:
        raise InputError("Moving a null needs an estimate with nulls.")
    centre = min(null.frequency for null in planted.nulls)

    def shift(f: Any) -> Any:
        return size * centre * np.exp(-(((f / centre - 1) / NULL_REACH) ** 4))

    def move(null: Null) -> Null:
        return replace(null, frequency=float(null.frequency + shift(null.frequency)))

    return replace(planted, warp=lambda f: f - shift(f), move=move)


def _ignoring(planted: Planted, size: float) -> Planted:
    if planted.other is None:
        raise InputError(
            "The fault ignores_data needs `other`: the same estimator's fit to another realisation."
        )
    return replace(planted, share=size)


FAULTS = {
    "scaled": Fault("All spectra scaled", _scaled, 0.02, "of the power"),
    "octave": Fault(
        "1 to 2 mHz scaled",
        lambda planted, size: _scaled(planted, size, OCTAVE),
        0.2,
        "of the power",
    ),
    "cross_dropped": Fault("Cross-spectra dropped", _towards(_diagonal)),
    "conjugated": Fault("Cross-spectra conjugated", _towards(np.conj)),
    "swapped": Fault("Two channels swapped", _towards(_swapped)),
    "null_moved": Fault("A null moved", _null_moved, 0.001, "of its frequency"),
    "asd": Fault("An ASD given as a PSD", _towards(_asd), sized=False),
    "two_sided": Fault(
        "Two-sided for one-sided", _towards(lambda spectrum: spectrum / 2), sized=False
    ),
    "narrow_bands": Fault(
        "Bands too narrow",
        lambda planted, size: replace(planted, width=1 - size),
        0.5,
        "of the width",
    ),
    "ignores_data": Fault("A fit that ignores its data", _ignoring, sized=False),
}


def plant(name: str, estimate: Any, size: float | None = None, other: Any = None) -> Planted:
    """`estimate` with the fault `name`. `other`, a fit to another realisation, is what "ignores_data" returns."""
    fault = FAULTS[name]
    return fault.plant(Planted(estimate, other=other), fault.size if size is None else size)
