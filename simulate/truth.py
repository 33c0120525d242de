"""The exact covariance of a simulation: the expectation of its tapered periodogram, at any frequency."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from lisa_noise.constants import XYZ
from lisa_noise.records import Null
from lisa_noise.series import TimeSeries
from simulate import sources, spectral, waves
from simulate.orbits import OrbitTable
from simulate.response import Response, Table
from simulate.scenario import Scenario

EXTRA_NOISES = ("backlink", "tmi_readout", "ref_readout")
DATA_STREAM, DRAW_STREAM = 0, 1  # so that `draw(seed)` never repeats the data of the same seed


@dataclass(frozen=True, eq=False)
class Truth:
    """What a simulation holds, or a part of one. Glitches, steps and gaps are not in it."""

    scenario: Scenario  # of the whole record
    orbit: OrbitTable
    response: Response
    noises: tuple[sources.Source, ...]
    waves: tuple[waves.Wave, ...]

    def spectrum(self, f: ArrayLike) -> np.ndarray:
        """(len(f), 3, 3): the one-sided spectral matrix of X, Y and Z [1/Hz]."""
        f = np.atleast_1d(np.asarray(f, dtype=float))
        total = self.continuum(f)
        for wave in self.waves:
            near, power = wave.spectrum(self.response, f)
            total[near] += power
        return total

    def continuum(self, f: ArrayLike) -> np.ndarray:
        """The spectrum without lines and binaries."""
        return self._table(f)

    def nulls(self, fmin: float = 1e-4, fmax: float = 0.1) -> tuple[Null, ...]:
        """The nulls of X, Y and Z from `fmin` to `fmax` [Hz]."""
        return self.response.nulls(fmin, fmax)

    def between(self, start: float | None = None, stop: float | None = None) -> "Truth":
        """The truth of `series.between(start, stop)`."""
        return replace(self, response=self.response.between(start, stop))

    def over(self, series: TimeSeries) -> "Truth":
        """The truth of `series`, which was cut from the simulation, windowed, or decimated without loss."""
        return replace(self, response=self.response.over(series))

    def draw(self, seed: int) -> TimeSeries:
        """Another realisation with this spectrum, independent of the simulation's data."""
        response = self.response
        values = np.hstack(list(spectral.blocks(response, self.all_noises, (DRAW_STREAM, seed))))
        for wave in self.waves:
            values += wave.values(response.t0 + np.arange(response.size) * response.dt)
        return TimeSeries(values, response.dt, response.t0)

    @property
    def all_noises(self) -> tuple[sources.Source, ...]:
        """`noises`, and at full fidelity the laser residual, whose level depends on the part of the record."""
        if self.scenario.fidelity != "full":
            return self.noises
        return (*self.noises, sources.laser_residual(self.response.mismatch()))

    @cached_property
    def _table(self) -> Table:
        return self.response.tabulate(self.all_noises)


def make_truth(scenario: Scenario, orbit: OrbitTable, t0: float) -> Truth:
    """The truth of a whole record that starts at `t0` [s]."""
    generator, inject = sources.Generator(scenario.noise_rate), scenario.inject
    response = Response(
        orbit.light_travel_times, t0, scenario.dt, scenario.size, scenario.tdi, generator
    )
    testmass, oms = scenario.noise.per_link
    noises = [
        sources.instrument("testmass", testmass, generator),
        sources.instrument("oms", oms, generator),
    ]
    clean = Truth(scenario, orbit, response, tuple(noises), ()).continuum

    noises += [
        sources.instrument(name, level, generator)
        for name in EXTRA_NOISES
        if (level := getattr(inject, name))
    ]
    for i, bump in enumerate(inject.bumps):
        channel = XYZ.index(bump.channel)
        noises.append(
            sources.bump(f"bump {i}", bump, clean(bump.frequency)[0, channel, channel].real)
        )
    if inject.foreground:
        noises.append(sources.foreground(inject.foreground))
    lines = [waves.line(tone, response, clean(tone.frequency)[0]) for tone in inject.lines]
    binaries = [
        waves.binary(source, response, orbit, clean(source.frequency)[0])
        for source in inject.binaries
    ]
    return Truth(scenario, orbit, response, tuple(noises), (*lines, *binaries))
