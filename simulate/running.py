"""Running a scenario: into memory, or into a file."""

import logging
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import gettempdir

import numpy as np
from scipy.interpolate import BSpline

from lisa_noise.constants import DAY
from lisa_noise.errors import InputError
from lisa_noise.files import PathLike, check_writable, scratch_folder
from lisa_noise.limits import MAX_VALUES
from lisa_noise.series import TimeSeries
from simulate import orbit_lookup, populations, spectral, transients
from simulate.injections import Glitch, Injections, Kick
from simulate.response import Response
from simulate.scenario import Scenario
from simulate.truth import DATA_STREAM, Truth, make_truth

MOSTLY_MISSING = 0.5  # share of a record in drawn gaps, above which the user is told

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Plan:
    """A scenario that can run.

    Attributes
    ----------
    truth : Truth
        The spectrum of its data.
    notices : tuple of str
        What the user must be told, such as a change of orbits.
    """

    truth: Truth
    notices: tuple[str, ...]

    @property
    def scenario(self) -> Scenario:
        """The scenario, with its orbits named."""
        return self.truth.scenario

    @property
    def injected(self) -> Injections:
        """What the data hold, with every kick, gap, step, drift and bend that was drawn."""
        return self.truth.injected

    def snr(self, glitch: Glitch | Kick) -> float:
        """The optimal signal-to-noise ratio of a glitch against test-mass and OMS noise.

        Parameters
        ----------
        glitch : Kick or Glitch
            Such as one of `injected.kicks`. Gaps are ignored.
        """
        return transients.glitch_snr(glitch, self.truth)


@dataclass(frozen=True, eq=False)
class Simulation(Plan):
    """A scenario that has run.

    Attributes
    ----------
    series : TimeSeries
        X, Y and Z in fractional frequency, with their light travel times. Gaps are NaN.
    """

    series: TimeSeries


def check(scenario: Scenario) -> Plan:
    """Find the orbits, draw the injections and work out the truth, without making data.

    Parameters
    ----------
    scenario : Scenario
        It is refused if it does not fit in its orbits.
    """
    scenario, orbit, notices = orbit_lookup.resolve(scenario)
    available = (orbit.t[-1] - orbit.t[0]) / DAY
    last_day = scenario.start_day + scenario.days
    if last_day > available:
        raise InputError(
            f"The run goes from day {scenario.start_day:g} to day {last_day:g}, but the "
            f"{scenario.orbits} orbits end on day {int(available)}. Lower start_day or days."
        )
    t0 = float(np.ceil(orbit.t[0]) + scenario.start_day * DAY)
    injected = populations.drawn(scenario.inject, scenario.days, scenario.seed)
    lost = transients.missing(injected.gaps, np.linspace(0, scenario.days * DAY, 1000)).mean()
    if lost > MOSTLY_MISSING and injected.gaps != scenario.inject.gaps:
        notices += (f"The schedule's gaps take {lost:.0%} of this record. Try another seed.",)
    orbit = orbit.around(t0, t0 + scenario.days * DAY)
    return Plan(make_truth(scenario, injected, orbit, t0), notices)


def light_travel_times(orbits: PathLike, t0: float, duration: float) -> BSpline:
    """Look up the arms of a record, such as the user's own data.

    Parameters
    ----------
    orbits : str or path
        A name, a folder of three OEM files, or a file that lisaorbits wrote, as in `Scenario`.
    t0, duration : float
        The time of the record's first sample, on the orbits' clock, and its length [s].

    Returns
    -------
    callable
        From times [s] to the light travel times (len(t), 6) [s], as `TimeSeries` takes them.
    """
    return _arms(Scenario(orbits=str(orbits)), t0, t0 + duration)


def response_for(series: TimeSeries, scenario: Scenario | None = None) -> Response:
    """The instrument at the times of a series: all that an estimator with known arms may know.

    Parameters
    ----------
    series : TimeSeries
        Its `t0` must be on the orbits' clock.
    scenario : Scenario, optional
        It names the orbits and the generation of TDI.
    """
    scenario = scenario or Scenario()
    arms = _arms(scenario, series.t0, series.t0 + series.duration)
    return Response(arms, series.t0, series.dt, series.size, scenario.tdi).over(series)


def _arms(scenario: Scenario, start: float, stop: float) -> BSpline:
    scenario, orbit, _ = orbit_lookup.resolve(scenario)
    if not orbit.t[0] <= start <= stop <= orbit.t[-1]:
        raise InputError(
            f"The data run from {start:.0f} to {stop:.0f} s, but the {scenario.orbits} orbits from "
            f"{orbit.t[0]:.0f} to {orbit.t[-1]:.0f} s. Name the orbits that the data were made "
            "with, and give the data their times on that clock."
        )
    return orbit.around(start, stop).light_travel_times


def run(scenario: Scenario) -> Simulation:
    """Simulate into memory.

    Parameters
    ----------
    scenario : Scenario
        Of up to 33 million samples: two years at the default sampling.
    """
    if 3 * scenario.size > MAX_VALUES:
        raise InputError(
            f"{scenario.size:,} samples in each of three channels are more than the "
            f"{MAX_VALUES:,} values that are held in memory. Simulate into a file, or lower days."
        )
    plan = check(scenario)
    response = plan.truth.response
    values = np.empty((3, response.size))
    for samples, block in _blocks(plan.truth):
        values[:, samples] = block
    arms = response.light_travel_times
    series = TimeSeries(values, response.dt, response.t0, light_travel_times=arms)
    return Simulation(plan.truth, plan.notices, series)


def write(scenario: Scenario, path: PathLike) -> Plan:
    """Simulate into a Mojito L1 file, in memory that does not grow with the record.

    Parameters
    ----------
    scenario : Scenario
        What to simulate.
    path : str or path
        The file, which is replaced only once the new one is complete. It takes 49 bytes a sample.
    """
    from simulate import mojito_file  # h5py is slow to load

    check_writable(path)
    plan = check(scenario)
    mojito_file.write(path, plan.truth, _blocks(plan.truth))
    return plan


def _blocks(truth: Truth) -> Iterator[tuple[slice, np.ndarray]]:
    """The finished record in consecutive pieces: which samples, and their X, Y and Z."""
    injected, response = truth.injected, truth.response
    glitches: list[Glitch | Kick] = [*injected.glitches, *injected.kicks]
    reaches = [transients.glitch_samples(glitch, response.dt) for glitch in glitches]
    first = 0
    for values in _noise_blocks(truth):
        last = first + values.shape[1]
        elapsed = np.arange(first, last) * response.dt
        for wave in truth.waves:
            values += wave.values(response.t0 + elapsed)
        for glitch, reach in zip(glitches, reaches, strict=True):
            start, stop = max(reach.start, first), min(reach.stop, last)
            if start < stop:
                pulse = transients.glitch_values(glitch, truth)
                inside = pulse[:, start - reach.start : stop - reach.start]
                values[:, start - first : stop - first] += inside
        values[:, transients.missing(injected.gaps, elapsed)] = np.nan
        yield slice(first, last), values
        first = last


def _noise_blocks(truth: Truth) -> Iterator[np.ndarray]:
    """The Gaussian noise. What lisainstrument has no place for is drawn and added to its output."""
    scenario = truth.scenario
    seed = (DATA_STREAM, scenario.seed)
    days, fidelity = scenario.days, scenario.fidelity
    logger.info("Simulating %g days (%s) on the %s orbits", days, fidelity, scenario.orbits)
    if fidelity == "spectral":
        yield from spectral.blocks(truth.response, truth.noises, seed)
        return
    with warnings.catch_warnings(action="ignore"):  # lisaconstants warns about astropy's constants
        from simulate.chain import michelson  # lisainstrument and pytdi are slow to load

    added = [noise for noise in truth.noises if noise.name not in (*truth.amplitudes, "laser")]
    # lisainstrument pushes its output and our callers pull, so a temporary file lies between them.
    temporary = check_writable(Path(gettempdir(), "samples"), size=3 * 8 * scenario.size)
    with scratch_folder(temporary.parent) as folder, (folder / temporary.name).open("w+b") as spool:
        michelson.run(truth, lambda values: spool.write(values.T.tobytes()))
        spool.seek(0)
        for block in spectral.blocks(truth.response, added, seed):
            yield block + np.frombuffer(spool.read(block.nbytes)).reshape(-1, 3).T
