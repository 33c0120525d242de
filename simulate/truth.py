"""The exact covariance of a simulation, at any frequency, at any time and under any window."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from numpy.typing import ArrayLike

from lisa_noise.constants import LINKS, XYZ
from lisa_noise.errors import InputError
from lisa_noise.records import Null
from lisa_noise.series import TimeSeries
from simulate import spectral, waves
from simulate.injections import ALL, EXTRA_NOISES, MAIN_NOISES, Injections
from simulate.orbits import OrbitTable
from simulate.response import Response, Table, checked_frequencies
from simulate.scenario import Scenario
from simulate.sources import noises as instrument
from simulate.sources.background import background
from simulate.sources.curves import TEXTBOOK, Curves, bent
from simulate.sources.galaxy import foreground
from simulate.sources.levels import levels_of
from simulate.sources.source import Source

# Random streams, so that one seed gives different numbers to each of these uses.
DATA_STREAM, DRAW_STREAM, CHAIN_STREAM = 0, 1, 2


@dataclass(frozen=True, eq=False)
class Truth:
    """The spectrum of a simulation, or of a part of one. Glitches and gaps are not in it.

    Attributes
    ----------
    scenario : Scenario
        Of the whole record.
    injected : Injections
        What the whole record holds. Whatever the scenario draws at random is listed here.
    orbit : OrbitTable
        The constellation's motion.
    response : Response
        The instrument alone, over the time that this truth covers.
    noises, waves : tuple
        The Gaussian noises, and the lines and binaries.
    """

    scenario: Scenario
    injected: Injections
    orbit: OrbitTable
    response: Response
    noises: tuple[Source, ...]
    waves: tuple[waves.Wave, ...]

    def spectrum(self, f: ArrayLike, t: ArrayLike | None = None) -> np.ndarray:
        """The one-sided spectral matrix of X, Y and Z [1/Hz].

        Parameters
        ----------
        f : array_like, shape (frequency,)
            In Hz, from zero to the Nyquist frequency.
        t : array_like, shape (time,), optional
            In seconds on the data's clock, whose first sample is at `series.t0`.

        Returns
        -------
        ndarray, shape (frequency, 3, 3) or (time, frequency, 3, 3)
            Without `t`, the expectation of the record's windowed periodogram. With `t`, the
            spectrum at those times, with no window in it. Lines and binaries are then left out,
            since without a window they have no width.
        """
        total = self.continuum(f, t)
        if t is None:
            for wave in self.waves:
                near, power = wave.spectrum(self.response, np.atleast_1d(np.asarray(f, float)))
                total[near] += power
        return total

    def continuum(self, f: ArrayLike, t: ArrayLike | None = None) -> np.ndarray:
        """The spectrum without lines and binaries.

        Parameters
        ----------
        f, t : array_like
            As for `spectrum`.
        """
        if t is None:
            return self._table(f)
        f, t = checked_frequencies(f, 0.5 / self.response.dt), self._checked_times(t)
        spectra = np.empty((len(t), len(f), 3, 3), complex)
        for spectrum, time in zip(spectra, t, strict=True):
            transfer = self.response.transfer(self.noises, f, time)
            np.matmul(transfer, transfer.conj().mT, out=spectrum)
        return spectra

    def nulls(self, fmin: float = 1e-4, fmax: float = 0.1) -> tuple[Null, ...]:
        """The nulls of X, Y and Z, at their mean frequencies over the record.

        Parameters
        ----------
        fmin, fmax : float
            The band [Hz].
        """
        return self.response.nulls(fmin, fmax)

    def between(self, start: float | None = None, stop: float | None = None) -> "Truth":
        """The truth of `series.between(start, stop)`.

        Parameters
        ----------
        start, stop : float, optional
            Days from the first sample. By default, the ends of the record.
        """
        return replace(self, response=self.response.between(start, stop))

    def over(self, series: TimeSeries) -> "Truth":
        """The truth of another view of the simulation.

        Parameters
        ----------
        series : TimeSeries
            Cut from the simulation, windowed, or decimated without loss.
        """
        self._checked_times([series.t0, series.t0 + series.duration])
        return replace(self, response=self.response.over(series))

    def draw(self, seed: int) -> TimeSeries:
        """Another realisation with this spectrum, without glitches or gaps.

        Parameters
        ----------
        seed : int
            Any seed gives noise that is independent of the simulation's data.
        """
        response = self.response
        values = np.hstack(list(spectral.blocks(response, self.noises, (DRAW_STREAM, seed))))
        for wave in self.waves:
            values += wave.values(response.t0 + np.arange(response.size) * response.dt)
        arms = response.light_travel_times
        return TimeSeries(values, response.dt, response.t0, light_travel_times=arms)

    @cached_property
    def components(self) -> dict[str, "Truth"]:
        """The truth of each noise alone: "testmass", "oms", "foreground", "bump 0" and so on."""
        return {noise.name: replace(self, noises=(noise,), waves=()) for noise in self.noises}

    @property
    def amplitudes(self) -> dict[str, tuple[float, ...]]:
        """The six amplitudes of each noise on the benches, before any bend, step or drift."""
        main = dict(zip(MAIN_NOISES, self.scenario.noise.per_link, strict=True))
        extra = {name: (getattr(self.injected, name),) * 6 for name in EXTRA_NOISES}
        return main | {name: amplitudes for name, amplitudes in extra.items() if any(amplitudes)}

    @cached_property
    def plain(self) -> "Truth":
        """Steady test-mass and OMS noise alone, against which an injection's size is set."""
        noises = tuple(
            instrument.on_benches(name, self.amplitudes[name], self.response.curves)
            for name in MAIN_NOISES
        )
        return replace(self, noises=noises, waves=())

    @cached_property
    def _table(self) -> Table:
        return self.response.tabulate(self.noises)

    def _checked_times(self, t: ArrayLike) -> np.ndarray:
        t = np.atleast_1d(np.asarray(t, float))
        first, last = self.orbit.t[[0, -1]]
        if t.ndim != 1 or not np.all((t >= first) & (t <= last + self.response.dt)):
            raise InputError(
                f"Times from {t.min():.0f} to {t.max():.0f} s, of shape {t.shape}, were asked for, "
                f"but a list of times from {first:.0f} to {last:.0f} s is needed. They count "
                f"seconds on the data's clock, on which this record starts at "
                f"{self.response.t0:.0f}."
            )
        return t


def make_truth(
    scenario: Scenario,
    injected: Injections,
    orbit: OrbitTable,
    t0: float,
    curves: Curves = TEXTBOOK,
) -> Truth:
    """The truth of a whole record that starts at `t0` [s] and holds what `injected` lists."""
    arms = orbit.light_travel_times
    response = Response(arms, t0, scenario.dt, scenario.size, scenario.tdi, curves)
    empty = Truth(scenario, injected, orbit, response, (), ())
    plain = empty.plain.continuum
    lines = [waves.line(tone, response, plain(tone.frequency)[0]) for tone in injected.lines]
    binaries = [
        waves.binary(binary, response, orbit, plain(binary.frequency)[0])
        for binary in injected.binaries
    ]
    noises = (*_instrument_noises(empty), *_sky_noises(empty))
    return replace(empty, noises=noises, waves=(*lines, *binaries))


def _instrument_noises(truth: Truth) -> list[Source]:
    injected, response = truth.injected, truth.response
    levels = partial(levels_of, injected.changes, t0=response.t0, days=truth.scenario.days)
    noises = []
    for name, amplitudes in truth.amplitudes.items():
        noise = instrument.on_benches(name, amplitudes, response.curves)
        psd = partial(bent, noise.psd, [b.factors for b in injected.bends if b.noise == name])
        noises.append(replace(noise, psd=psd, levels=levels(name, LINKS)))

    shared = []
    for i, bump in enumerate(injected.bumps):
        channel = XYZ.index(bump.channel)
        own_psd = truth.plain.continuum(bump.frequency)[0, channel, channel].real
        shared.append(instrument.bump(f"bump {i}", bump, own_psd))
    for i, common in enumerate(injected.common):
        amplitude = float(np.mean(truth.amplitudes[common.noise]))
        shared.append(instrument.common(f"common {i}", common, amplitude, response.curves))
    noises += [replace(noise, levels=levels(ALL, [ALL])) for noise in shared]

    if truth.scenario.fidelity == "full":
        noises.append(instrument.laser_residual(response.light_travel_times, response.tdi))
    return noises


def _sky_noises(truth: Truth) -> list[Source]:
    injected, orbit, response = truth.injected, truth.orbit, truth.response
    noises = []
    if injected.foreground:
        positions = orbit.positions if injected.modulation else None
        noises.append(foreground(injected.foreground, response.curves, positions))
    if injected.background:
        nyquist = 0.5 / response.dt
        noises.append(background(injected.background, injected.background_slope, orbit, nyquist))
    return noises
