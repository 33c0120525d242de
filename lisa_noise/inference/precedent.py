"""What a fit has worked out about one time slice, so that an update need not work it out again.

The residuals of one Gibbs sweep are much like those of the last. They can be conditioned by the
same recipe, and the last spectrum whitens them well enough to show a new line or transient.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lisa_noise.bins import TimeSlice, rebin, unbinned
from lisa_noise.conditioning import Conditioned
from lisa_noise.conditioning.filling import times
from lisa_noise.conditioning.recipe import Recipe
from lisa_noise.conditioning.repeating import condition_like
from lisa_noise.conditioning.transients.bursts import has_bursts
from lisa_noise.inference.gaps import Gapless
from lisa_noise.inference.observation import Observation, gain_moved
from lisa_noise.linalg.algebra import RealImag, inverse_factor
from lisa_noise.models.interface import Model
from lisa_noise.models.lines import search as line_search
from lisa_noise.models.lines.profiles import Lines
from lisa_noise.periodogram import Periodogram
from lisa_noise.series import TimeSeries
from lisa_noise.settings import FitSettings
from lisa_noise.stretch import Stretch


class Seen(NamedTuple):
    """New data of a slice, with their fine bins and their lines."""

    data: Conditioned
    fine: TimeSlice
    lines: Lines


@dataclass(frozen=True, eq=False)
class Precedent:
    """It is kept in memory only, and shared among the fits of a Gibbs loop while it serves."""

    model: Model  # the one that all this rests on
    stretch: Stretch
    f: np.ndarray  # (frequency,): the Fourier bins [Hz]
    edges: np.ndarray  # of the fine bins [Hz]
    continuum: RealImag  # (p, p, frequency): the model's spectrum
    lines: Lines
    root: np.ndarray  # (p, p, frequency): it whitens the continuum and the lines
    background: RealImag  # (p, p, frequency): what lines must stand out from
    recipe: Recipe | None
    gapless: Gapless | None

    @classmethod
    def of(cls, observation: Observation, model: Model) -> "Precedent":
        """Return the precedent of an `observation` that has settled under `model`."""
        f, lines = observation.periodogram.f, observation.lines
        continuum = observation.continuum(model)
        root = inverse_factor(lines.added_to(continuum, f))[0].complex()
        stretch, edges, recipe = observation.stretch, observation.edges, observation.data.recipe
        spectra = continuum, lines, root, observation.expected(continuum)
        return cls(model, stretch, f, edges, *spectra, recipe, observation.gapless)

    def applied_to(self, series: TimeSeries, lines: Lines, settings: FitSettings) -> Seen | None:
        """Return `series` as the model sees it, or None if it holds anything new.

        That is a gap, a transient or a line that has come or gone. `lines` are the latest.
        """
        data = self._conditioned(series, (settings.fmin, settings.fmax))
        if data is None:
            return None
        white = times(self.root, data.periodogram.d)
        if data is not series and has_bursts(white, data.window):
            return None
        if self.gapless is None:
            periodogram, raw = data.periodogram, unbinned(data.periodogram)
        else:
            gapless = self.gapless.of_filled(data)
            periodogram, raw = gapless.periodogram, gapless.bins
            white = times(self._gapless_root, periodogram.d)
        if settings.finds_lines:
            lines = self._lines(periodogram, white, lines)
            if not _are_alike(self.lines, lines):
                return None
        bins = line_search.without(lines, self.continuum, raw)
        stretch = replace(self.stretch, t0=data.t0)
        return Seen(data, TimeSlice(stretch, self.edges, rebin(bins, self.edges)), lines)

    def _conditioned(self, series: TimeSeries, band: tuple[float, float]) -> Conditioned | None:
        """Return `series` under the same taper and with the same holes, if that suits it."""
        if not isinstance(series, Conditioned):
            precision = None if self.gapless is None else self.gapless.precision
            recipe = self.recipe
            return None if recipe is None else condition_like(series, band, recipe, precision)
        has_holes = self.gapless is not None or len(series.holes) > 0
        same_bins = np.array_equal(series.periodogram.f, self.f)
        same_taper = np.array_equal(series.periodogram.window, self.stretch.window.samples)
        return series if same_bins and same_taper and not has_holes else None

    def _lines(self, data: Periodogram, white: np.ndarray, latest: Lines) -> Lines:
        """Fit the `latest` lines again and look for new ones, unless there is no sign of any."""
        power = np.sum(white.real**2 + white.imag**2, axis=0) * self._searchable
        if len(latest) or line_search.may_hold_lines(data, power):
            return line_search.search(data, self.background, latest, self._searchable)
        return latest

    @cached_property
    def _gapless_root(self) -> np.ndarray:
        return inverse_factor(self.lines.added_to(self.background, self.f))[0].complex()

    @cached_property
    def _searchable(self) -> np.ndarray:
        return self.model.spectral.cores(self.model.start, self.stretch).outside(self.f)


def _are_alike(before: Lines, after: Lines) -> bool:
    """Return whether the same lines are there, each within its width or a Fourier bin."""
    if len(before) != len(after) or gain_moved(before, after):
        return False
    shift = np.abs(before.frequency - after.frequency)  # a search keeps the lines' order
    return bool(np.all(shift < before.df + before.width.sum(axis=-1)))
