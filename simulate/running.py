"""Running a scenario: into memory, or into a file."""

import logging
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from tempfile import TemporaryFile

import numpy as np

from lisa_noise.constants import DAY
from lisa_noise.errors import InputError
from lisa_noise.files import PathLike, check_writable
from lisa_noise.limits import MAX_VALUES
from lisa_noise.series import TimeSeries
from simulate import orbit_lookup, sources, spectral, transients
from simulate.response import Response
from simulate.scenario import Scenario
from simulate.truth import DATA_STREAM, Truth, make_truth

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Plan:
    """A scenario that can run."""

    truth: Truth
    notices: tuple[str, ...]  # what the user must be told, such as a change of orbits

    @property
    def scenario(self) -> Scenario:
        """With its orbits named."""
        return self.truth.scenario


@dataclass(frozen=True, eq=False)
class Simulation(Plan):
    """A scenario that has run."""

    series: TimeSeries  # X, Y and Z in fractional frequency


def check(scenario: Scenario) -> Plan:
    """Find the orbits and refuse a scenario that does not fit in them. Makes no data."""
    scenario, orbit, notices = orbit_lookup.resolve(scenario)
    available = (orbit.t[-1] - orbit.t[0]) / DAY
    if scenario.start_day + scenario.days > available:
        raise InputError(
            f"The run goes from day {scenario.start_day:g} to day {scenario.start_day + scenario.days:g}, but the "
            f"{scenario.orbits} orbits end on day {int(available)}. Lower start_day or days."
        )
    t0 = float(np.ceil(orbit.t[0]) + scenario.start_day * DAY)
    return Plan(make_truth(scenario, orbit.around(t0, t0 + scenario.days * DAY), t0), notices)


def response_for(series: TimeSeries, scenario: Scenario | None = None) -> Response:
    """The instrument of `scenario` at the times of `series`: all that an estimator with known arms may know."""
    scenario, orbit, _ = orbit_lookup.resolve(scenario or Scenario())
    stop = series.t0 + series.duration
    if not orbit.t[0] <= series.t0 <= stop <= orbit.t[-1]:
        raise InputError(
            f"The data run from {series.t0:.0f} to {stop:.0f} s, but the {scenario.orbits} orbits from "
            f"{orbit.t[0]:.0f} to {orbit.t[-1]:.0f} s. Name the orbits that the data were made with."
        )
    generator = sources.Generator(replace(scenario, dt=series.dt).noise_rate)
    arms = orbit.around(series.t0, stop).light_travel_times
    return Response(arms, series.t0, series.dt, series.size, scenario.tdi, generator).over(series)


def run(scenario: Scenario) -> Simulation:
    """Simulate into memory."""
    if 3 * scenario.size > MAX_VALUES:
        raise InputError(
            f"{scenario.size:,} samples in each of three channels are more than the {MAX_VALUES:,} values that are "
            "held in memory. Simulate into a file, or lower days."
        )
    plan = check(scenario)
    response = plan.truth.response
    values = np.empty((3, response.size))
    for samples, block in _blocks(plan.truth):
        values[:, samples] = block
    return Simulation(plan.truth, plan.notices, TimeSeries(values, response.dt, response.t0))


def write(scenario: Scenario, path: PathLike) -> Plan:
    """Simulate into a Mojito L1 file, in memory that does not grow with the record."""
    from simulate import mojito_file  # h5py is slow to load

    check_writable(path)
    plan = check(scenario)
    mojito_file.write(path, plan.truth, _blocks(plan.truth))
    return plan


def _blocks(truth: Truth) -> Iterator[tuple[slice, np.ndarray]]:
    """The finished record in consecutive pieces: which samples, and their X, Y and Z."""
    inject, response = truth.scenario.inject, truth.response
    glitches = [transients.glitch_pulse(glitch, truth) for glitch in inject.glitches]
    first = 0
    for values in _noise_blocks(truth):
        last = first + values.shape[1]
        elapsed = np.arange(first, last) * response.dt
        values = values * transients.level(inject.steps, elapsed)
        for wave in truth.waves:
            values += wave.values(response.t0 + elapsed)
        for start, pulse in glitches:
            index = np.arange(max(start, first), min(start + pulse.shape[1], last))
            values[:, index - first] += pulse[:, index - start]
        values[:, transients.missing(inject.gaps, elapsed)] = np.nan
        yield slice(first, last), values
        first = last


def _noise_blocks(truth: Truth) -> Iterator[np.ndarray]:
    """The stationary noise. What lisainstrument does not make, such as a bump, is drawn and added to its output."""
    scenario = truth.scenario
    seed = (DATA_STREAM, scenario.seed)
    logger.info(
        "Simulating %g days (%s) on the %s orbits",
        scenario.days,
        scenario.fidelity,
        scenario.orbits,
    )
    if scenario.fidelity == "spectral":
        yield from spectral.blocks(truth.response, truth.noises, seed)
        return
    with warnings.catch_warnings(action="ignore"):  # lisaconstants warns about astropy's constants
        from simulate import chain  # lisainstrument and pytdi are slow to load

    added = [noise for noise in truth.noises if noise.name not in sources.READINGS]
    with TemporaryFile() as spool:  # lisainstrument pushes its output, and our callers pull
        chain.run(truth, lambda values: spool.write(values.T.tobytes()))
        spool.seek(0)
        for block in spectral.blocks(truth.response, added, seed):
            yield block + np.frombuffer(spool.read(block.nbytes)).reshape(-1, 3).T
