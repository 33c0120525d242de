"""The value that conditioning returns: the cleaned series, and a record of what was done to it."""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import scipy.fft

from lisa_noise.conditioning.recipe import Recipe
from lisa_noise.periodogram import Periodogram, periodogram_of
from lisa_noise.records import Gap, Transient
from lisa_noise.series import TimeSeries


@dataclass(frozen=True, eq=False, init=False)
class Conditioned(TimeSeries):
    """A series that is ready to be fitted: tapered by `window`, detrended, and without NaN.

    Attributes
    ----------
    band : tuple of float
        The band that it was conditioned for [Hz].
    holes : ndarray of int, shape (hole,)
        The samples under the taper that hold no data, since they were missing or were cut out.
        Their values are a guess, which `lisa_noise.inference.gaps` integrates out.
    gaps : tuple of Gap
        The stretches that the data came without.
    transients : tuple of Transient
        The stretches that were cut out, in order of time.
    dropped : tuple of float
        The time left out at the start and at the end because of start-up transients [s].
    trend_degree : int
        The degree of the polynomial that was subtracted.
    heavy_tailed : bool
        Whether outliers were so common that they were left in, as part of the noise.
    """

    window: np.ndarray = field()
    band: tuple[float, float] = field()
    holes: np.ndarray = field()
    gaps: tuple[Gap, ...] = ()
    transients: tuple[Transient, ...] = ()
    dropped: tuple[float, float] = (0.0, 0.0)
    trend_degree: int = 0
    heavy_tailed: bool = False
    recipe: ClassVar[Recipe | None] = None  # `condition` sets it, and `replace` must not copy it

    def __init__(self, **values: Any) -> None:
        super().__init__(**{name: values.pop(name) for name in _SERIES_FIELDS})
        for name, value in values.items():
            object.__setattr__(self, name, value)

    @classmethod
    def of(cls, tapered: TimeSeries, **record: Any) -> "Conditioned":
        """The series `tapered`, with the attributes in `record`."""
        return cls(**{name: getattr(tapered, name) for name in _SERIES_FIELDS}, **record)

    @cached_property
    def transform(self) -> np.ndarray:
        """The orthonormal Fourier transform, (channel, bin), from zero to Nyquist."""
        return scipy.fft.rfft(self.values, norm="ortho")

    @cached_property
    def periodogram(self) -> Periodogram:
        """The Fourier bins in the band, scaled up for the share of the samples that are holes."""
        plain = periodogram_of(self.transform, self, self.window, *self.band)
        if not len(self.holes):
            return plain
        kept = 1 - np.sum(self.window[self.holes] ** 2) / (self.window @ self.window)
        return replace(plain, d=plain.d / np.sqrt(kept), inflation=float(plain.inflation / kept))

    def with_gaps(self) -> TimeSeries:
        """A plain tapered series, with NaN in place of the guesses."""
        plain = {name: getattr(self, name) for name in _SERIES_FIELDS}
        plain["values"] = self.values.copy()
        plain["values"][:, self.holes] = np.nan
        return TimeSeries(**plain)

    def between(self, start: float | None = None, stop: float | None = None) -> TimeSeries:
        """The part from day `start` to day `stop`, which needs conditioning again."""
        if start is None and stop is None:
            return self
        return self.with_gaps().between(start, stop)


_SERIES_FIELDS = [one.name for one in fields(TimeSeries)]
