"""How noise reaches the periodogram of one record: through TDI with moving arms, then through the taper."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import BSpline

from lisa_noise.constants import DAY, XYZ
from lisa_noise.errors import InputError
from lisa_noise.records import Null
from lisa_noise.series import TimeSeries
from simulate import sources, tdi
from simulate.orbits import smooth
from simulate.sources import Generator, Source
from simulate.taper import TUKEY, Taper

# The grid on which spectra are tabulated. Quintic splines on it are good to 1e-5 of every eigenvalue.
GROWTH = 0.12  # a step, over the distance to the nearest null or to zero
WIDEST = 0.012  # a step, over the frequency of the first null
NARROWEST = 4e-6  # [Hz], unless two bins are narrower
FEATURE_STEP = 0.25  # a step within FEATURE_REACH scales of a narrow feature, over its scale
FEATURE_REACH = 8


@dataclass(frozen=True, eq=False)
class Table:
    """Spectral matrices at any frequency from zero to Nyquist."""

    spline: BSpline
    nyquist: float  # [Hz]

    def __call__(self, f: ArrayLike) -> np.ndarray:
        """(len(f), ..., 3, 3)"""
        f = np.atleast_1d(np.asarray(f, dtype=float))
        if not np.all((f >= 0) & (f <= self.nyquist * (1 + 1e-9))):
            raise InputError(
                f"f runs from {f.min():g} to {f.max():g} Hz, but the data hold 0 to {self.nyquist:g} Hz."
            )
        return self.spline(f)

    def mixed(self, weights: np.ndarray) -> "Table":
        """The sum of a table's groups, each times its weight."""
        coefficients = np.tensordot(weights, self.spline.c, (0, 1))
        return Table(BSpline(self.spline.t, coefficients, self.spline.k), self.nyquist)


@dataclass(frozen=True, eq=False)
class Response:
    """One record of an instrument whose arms are known."""

    light_travel_times: BSpline  # t -> (len(t), link) [s]
    t0: float  # time of the first sample [s]
    dt: float  # [s]
    size: int
    tdi: str = "2"
    generator: Generator = sources.TEXTBOOK
    taper: Taper = TUKEY

    @property
    def duration(self) -> float:
        """[s]"""
        return self.size * self.dt

    def between(self, start: float | None = None, stop: float | None = None) -> "Response":
        """The part from day `start` to day `stop`, both counted from the first sample."""
        return self.over(
            TimeSeries(np.broadcast_to(0.0, self.size), self.dt, self.t0).between(start, stop)
        )

    def over(self, series: TimeSeries) -> "Response":
        """The same instrument, at the times and the sampling of `series`, and under its window if it has one."""
        taper = TUKEY if series.window is None else Taper(series.window)
        return replace(self, t0=series.t0, dt=series.dt, size=series.size, taper=taper)

    def nulls(self, fmin: float = 1e-4, fmax: float = 0.1) -> tuple[Null, ...]:
        """Each channel's nulls from `fmin` to `fmax` [Hz], at their mean frequency under the squared taper."""
        return tuple(
            Null(channel, float(k * first), 0.0, order)
            for channel, first in zip(XYZ, self._first_nulls, strict=True)
            for k in range(1, int(fmax / first) + 1)
            if (order := tdi.null_order(k, self.tdi)) and k * first >= fmin
        )

    @cached_property
    def unit_spectra(self) -> Table:
        """f -> (len(f), 2, 3, 3): test-mass noise of 1 m/s^2/sqrt(Hz), then OMS noise of 1 m/sqrt(Hz), on all links."""
        return self.tabulate(self._unit_noises, np.repeat(np.eye(2), 6, axis=1))

    @cached_property
    def link_spectra(self) -> Table:
        """f -> (len(f), 12, 3, 3): the same link by link, the six test masses first."""
        return self.tabulate(self._unit_noises, np.eye(12))

    def null_drift(self) -> float:
        """The rms change of the nulls' frequencies through the record, as a share of them, in the fastest channel."""
        t, weights = self._times
        circuits = tdi.circuit_times(self.light_travel_times(t))
        return float(np.sqrt(weights @ (circuits * self._first_nulls - 1) ** 2).max())

    def mismatch(self) -> np.ndarray:
        """The rms difference between each channel's two light paths, which lets laser noise through [s]."""
        t, weights = self._times
        return np.sqrt(tdi.mismatch(self.light_travel_times, t, self.tdi) ** 2 @ weights)

    def covariance(self, noises: Sequence[Source], f: np.ndarray) -> np.ndarray:
        """(len(f), k, 3, 3) for the k independent noises: averaged over the record, but before any leakage."""
        t, weights = self._times
        parts = [np.zeros((len(f), noise.local.shape[1], 3, 3), complex) for noise in noises]
        for arms, weight in zip(self.light_travel_times(t), weights, strict=True):
            delay = np.exp(-2j * np.pi * np.outer(arms, f))
            for part, noise in zip(parts, noises, strict=True):
                transfer = noise.transfer(delay, self.tdi).T
                part += weight * transfer[..., :, None] * transfer[..., None, :].conj()
        return np.hstack(
            [
                part * noise.psd(f)[:, None, None, None]
                for part, noise in zip(parts, noises, strict=True)
            ]
        )

    def tabulate(self, noises: Sequence[Source], groups: np.ndarray | None = None) -> Table:
        """The expected periodogram of all the noises, or of each row of `groups` (group, k) of them."""
        f = self._grid([noise.feature for noise in noises if noise.feature])
        parts = self.covariance(noises, f)
        clean = smooth(
            f, parts.sum(axis=1) if groups is None else np.einsum("gk,fkij->fgij", groups, parts)
        )
        leaked = np.zeros_like(clean.c)
        for offset, weight in zip(*self.taper.leakage_rule, strict=True):
            shifted = f + offset / self.duration
            shifted -= np.round(shifted * self.dt) / self.dt
            values = clean(np.abs(shifted))
            values.imag[shifted < 0] *= -1
            leaked += weight * values
        return Table(smooth(f, (leaked + leaked.conj().swapaxes(-1, -2)) / 2), f[-1])

    @cached_property
    def _times(self) -> tuple[np.ndarray, np.ndarray]:
        """Nodes [s] and weights for averaging over the record.

        Five nodes are exact for a fourth-order null whose drift is quadratic in time.
        """
        nodes, weights = self.taper.time_rule(5 + int(self.duration / DAY / 5))
        return self.t0 + nodes * self.duration, weights

    @cached_property
    def _first_nulls(self) -> np.ndarray:
        t, weights = self._times
        return weights @ (1 / tdi.circuit_times(self.light_travel_times(t)))

    @property
    def _unit_noises(self) -> list[Source]:
        return [sources.instrument(name, 1.0, self.generator) for name in ("testmass", "oms")]

    def _grid(self, features: list[tuple[float, float]]) -> np.ndarray:
        """From zero to Nyquist, finest where the spectrum changes fastest."""
        firsts, nyquist = self._first_nulls.tolist(), 0.5 / self.dt
        narrowest, widest = (
            min(NARROWEST, 2 / self.duration),
            min(WIDEST * min(firsts), nyquist / 50),
        )
        f = [0.0]
        while f[-1] < nyquist:
            distance = min(abs(f[-1] - round(f[-1] / first) * first) for first in firsts)
            step = min(max(GROWTH * distance, narrowest), widest)
            for centre, scale in features:
                step = min(
                    step,
                    max(
                        GROWTH * (abs(f[-1] - centre) - FEATURE_REACH * scale), FEATURE_STEP * scale
                    ),
                )
            f.append(f[-1] + step)
        return np.append(f[:-2], [(f[-3] + nyquist) / 2, nyquist])
