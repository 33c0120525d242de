"""How noise reaches the periodogram of a record: through TDI with moving arms, then the window."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import remainder

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import BSpline

from lisa_noise.constants import DAY, XYZ
from lisa_noise.errors import InputError
from lisa_noise.instrument import tdi
from lisa_noise.records import Null
from lisa_noise.series import TimeSeries, sample_range
from lisa_noise.stretch import Stretch, Window, default_window
from simulate.injections import MAIN_NOISES
from simulate.orbits import smooth
from simulate.sources.curves import TEXTBOOK, Curves
from simulate.sources.noises import on_benches
from simulate.sources.source import Source

# The grid on which spectra are tabulated. Its quintic splines keep each eigenvalue to 1e-5.
GROWTH = 0.12  # a step, over the distance to the nearest null or to zero
WIDEST = 0.012  # a step, over the frequency of the first null
NARROWEST = 4e-6  # [Hz], unless two bins are narrower
FEWEST_STEPS = 50  # from zero to Nyquist
FEATURE_STEP = 0.25  # a step within FEATURE_REACH scales of a narrow feature, over its scale
FEATURE_REACH = 8

# The nodes of an average over time. Five are exact for a fourth-order null whose drift is quadratic
# in time, and a longer stretch gets one more for each NODE_SPACING.
FEWEST_NODES = 5
NODE_SPACING = 5 * DAY  # [s]


def checked_frequencies(f: ArrayLike, nyquist: float) -> np.ndarray:
    """`f` [Hz] as a flat array. Refuses frequencies that the data do not hold."""
    f = np.atleast_1d(np.asarray(f, dtype=float))
    if not np.all((f >= 0) & (f <= nyquist * (1 + 1e-9))):
        raise InputError(
            f"f runs from {f.min():g} to {f.max():g} Hz, but the data hold 0 to {nyquist:g} Hz."
        )
    return f


@dataclass(frozen=True, eq=False)
class Table:
    """Spectral matrices at any frequency from zero to Nyquist."""

    spline: BSpline
    nyquist: float  # [Hz]

    def __call__(self, f: ArrayLike) -> np.ndarray:
        """The matrices (len(f), ..., 3, 3) at `f` [Hz]."""
        return self.spline(checked_frequencies(f, self.nyquist))


@dataclass(frozen=True, eq=False)
class Response:
    """One record of an instrument whose arms are known.

    Attributes
    ----------
    light_travel_times : callable
        From times [s] to the light travel times of the six links, (len(t), 6) [s].
    t0, dt : float
        The time of the first sample, and the time between samples [s].
    size : int
        The number of samples.
    tdi : str
        The generation of TDI, "2" or "1.5".
    curves : Curves
        The shapes of the test-mass and OMS noises.
    window : Window
        The taper of the record's periodogram.
    """

    light_travel_times: BSpline
    t0: float
    dt: float
    size: int
    tdi: str = "2"
    curves: Curves = TEXTBOOK
    window: Window = field(default_factory=default_window)

    @property
    def duration(self) -> float:
        """The length of the record [s]."""
        return self.size * self.dt

    @property
    def stretch(self) -> Stretch:
        """The time that the record covers, with its window."""
        return Stretch(self.t0, self.duration, self.window)

    def between(self, start: float | None = None, stop: float | None = None) -> "Response":
        """The same instrument over a part of the record, under the default window.

        Parameters
        ----------
        start, stop : float, optional
            Days from the first sample. By default, the ends of the record.
        """
        first, last = sample_range(self.size, self.dt, start, stop)
        t0 = self.t0 + first * self.dt
        return replace(self, t0=t0, size=last - first, window=default_window())

    def over(self, series: TimeSeries) -> "Response":
        """The same instrument over another record.

        Parameters
        ----------
        series : TimeSeries
            It gives the times, the sampling, and the window if it has one.
        """
        window = Stretch.of(series).window
        return replace(self, t0=series.t0, dt=series.dt, size=series.size, window=window)

    def nulls(self, fmin: float = 1e-4, fmax: float = 0.1) -> tuple[Null, ...]:
        """Each channel's nulls, at their mean frequency under the squared window.

        Parameters
        ----------
        fmin, fmax : float
            The band [Hz].
        """
        return tuple(
            Null(channel, float(k * first), 0.0, tdi.null_order(k, self.tdi))
            for channel, first in zip(XYZ, self._first_nulls, strict=True)
            for k in range(1, int(fmax / first) + 1)
            if tdi.null_order(k, self.tdi) and k * first >= fmin
        )

    @cached_property
    def unit_spectra(self) -> Table:
        """A function from f [Hz] to the spectra (len(f), 2, 3, 3) of two noises on all links.

        They are test-mass noise of 1 m/s^2/sqrt(Hz), and OMS noise of 1 m/sqrt(Hz).
        """
        return self.tabulate(self._unit_noises, np.repeat(np.eye(2), 6, axis=1))

    @cached_property
    def link_spectra(self) -> Table:
        """As `unit_spectra`, link by link: (len(f), 12, 3, 3), with the test masses first."""
        return self.tabulate(self._unit_noises, np.eye(12))

    def transfer(self, noises: Sequence[Source], f: np.ndarray, t: float) -> np.ndarray:
        """From all k independent noises to X, Y and Z at the time `t` [s]: (len(f), 3, k)."""
        delay = tdi.delays(f, self.light_travel_times(np.array([t]))[0])
        return np.concat([noise.transfer(f, t, delay, self.tdi) for noise in noises], axis=-1)

    def covariance(
        self, noises: Sequence[Source], f: np.ndarray, groups: np.ndarray | None = None
    ) -> np.ndarray:
        """The spectrum (len(f), 3, 3) averaged over the record, before any leakage.

        With `groups` (group, k), each row weights the k independent noises, and the result is
        (len(f), group, 3, 3).
        """
        breaks = [t for noise in noises if noise.levels for t in noise.levels.breaks]
        total = np.zeros(())
        for t, weight in zip(*self._time_rule(breaks), strict=True):
            transfer = self.transfer(noises, f, t)
            if groups is not None:
                transfer = transfer[:, None] * np.sqrt(groups)[:, None, :]
            total = total + weight * (transfer @ transfer.conj().mT)
        return total

    def tabulate(self, noises: Sequence[Source], groups: np.ndarray | None = None) -> Table:
        """The expected periodogram: `covariance`, folded with the window's kernel."""
        f = self._grid([noise.feature for noise in noises if noise.feature])
        clean = smooth(f, self.covariance(noises, f, groups))
        leaked = np.zeros_like(clean.c)
        for offset, weight in zip(*self.stretch.leakage_rule(), strict=True):
            shifted = f + offset
            shifted -= np.round(shifted * self.dt) / self.dt  # aliased into +- Nyquist
            values = clean(np.abs(shifted))
            values.imag[shifted < 0] *= -1
            leaked += weight * values
        return Table(smooth(f, (leaked + leaked.conj().mT) / 2), f[-1])

    def _time_rule(self, breaks: Sequence[float] = ()) -> tuple[np.ndarray, np.ndarray]:
        """Nodes [s] and weights for the average of something that is smooth between `breaks`."""
        stretch = self.stretch
        edges = np.clip([stretch.t0, *np.sort(breaks), stretch.stop], stretch.t0, stretch.stop)
        return stretch.time_rule(FEWEST_NODES + int(np.diff(edges).max() / NODE_SPACING), breaks)

    @cached_property
    def _first_nulls(self) -> np.ndarray:
        t, weights = self._time_rule()
        return weights @ (1 / tdi.circuit_times(self.light_travel_times(t)))

    @property
    def _unit_noises(self) -> list[Source]:
        return [on_benches(name, 1.0, self.curves) for name in MAIN_NOISES]

    def _grid(self, features: list[tuple[float, float]]) -> np.ndarray:
        """From zero to Nyquist, finest where the spectrum changes fastest."""
        firsts, nyquist = self._first_nulls.tolist(), 0.5 / self.dt
        narrowest = min(NARROWEST, 2 / self.duration)
        widest = min(WIDEST * min(firsts), nyquist / FEWEST_STEPS)
        f = [0.0]
        while f[-1] < nyquist:
            to_null = min([abs(remainder(f[-1], first)) for first in firsts])
            step = min(max(GROWTH * to_null, narrowest), widest)
            for centre, scale in features:
                to_feature = abs(f[-1] - centre) - FEATURE_REACH * scale
                step = min(step, max(GROWTH * to_feature, FEATURE_STEP * scale))
            f.append(f[-1] + step)
        return np.append(f[:-2], [(f[-3] + nyquist) / 2, nyquist])
