"""lisainstrument, set up for a scenario."""

from typing import Any

from lisainstrument import Instrument
from lisainstrument.orbiting import OrbitSource
from lisainstrument.orbiting.constellation_enums import MosaID, SatID
from lisainstrument.sigpro.types_numpy import ConstFuncOfTime, FuncOfTime
from scipy.interpolate import BSpline

from lisa_noise.constants import LASER_FREQUENCY
from simulate import sources
from simulate.injections import LINKS
from simulate.scenario import FULL_DT, FULL_UPSAMPLING
from simulate.truth import Truth

PHYSICS_ORDER = (
    11  # of the Lagrange delays at 16 Hz: an error of 1e-21 at 0.1 Hz, and 2e-13 at 0.5 Hz
)


class TabulatedOrbits(OrbitSource):
    """Our light travel times, as lisainstrument asks for them. All clocks show TCB."""

    def __init__(self, light_travel_times: BSpline, late: float) -> None:
        self._splines = {
            link: BSpline(
                light_travel_times.t - late, light_travel_times.c[:, i].copy(), light_travel_times.k
            )
            for i, link in enumerate(LINKS)
        }

    @property
    def t0(self) -> float:
        return float(self._splines["12"].t[0])

    def pprs(self, mosa: MosaID) -> FuncOfTime:
        return FuncOfTime(self._splines[mosa.value])

    def d_pprs(self, mosa: MosaID) -> FuncOfTime:
        return FuncOfTime(self._splines[mosa.value].derivative())

    def tps_wrt_tcb(self, sc: SatID) -> ConstFuncOfTime:
        return ConstFuncOfTime(0.0)


def configure(truth: Truth) -> Instrument:
    """Six free lasers, noisy in `full` only, and no noise that the truth does not hold."""
    scenario, inject, ltt = truth.scenario, truth.scenario.inject, truth.orbit.ltt
    full = scenario.fidelity == "full"
    testmass, oms = (dict(zip(LINKS, levels, strict=True)) for levels in scenario.noise.per_link)
    sampling: dict[str, Any] = {"dt": FULL_DT, "physics_upsampling": FULL_UPSAMPLING}
    if not full:
        sampling = {"dt": scenario.dt, "physics_upsampling": 1, "aafilter": None}
    instrument = Instrument(
        **sampling,
        size=round(truth.response.duration / sampling["dt"]),
        t0=truth.response.t0,
        seed=scenario.seed,
        lock="six",
        fplan=0.0,  # free lasers follow no plan
        interpolation=(
            "lagrange",
            PHYSICS_ORDER if full else 1,
        ),  # without laser noise it delays only zeros
        delay_isc_min=0.99 * ltt.min(),
        delay_isc_max=1.01 * ltt.max(),
        central_freq=LASER_FREQUENCY,
        noises_f_min_hz=sources.CUTOFF,
        laser_asds=sources.LASER_ASD if full else 0.0,
        laser_shape="white",  # the default's red part would leave TDI 2 a residual above T's noise below 0.3 mHz
        testmass_asds=testmass,
        testmass_fknees=sources.TESTMASS_KNEE,
        testmass_fbreak=sources.TESTMASS_BREAK,
        oms_asds=(oms, 0.0, inject.tmi_readout, 0.0, inject.ref_readout, 0.0),
        oms_fknees=sources.OMS_KNEE,
        backlink_asds=inject.backlink,
        backlink_fknees=sources.OMS_KNEE,
    )
    instrument.disable_all_noises(excluding=["laser", "test-mass", "oms", "backlink"])
    # The anti-alias filter delays the measurements. Running the orbits that much early puts them back on our clock.
    instrument.orbit_source = TabulatedOrbits(
        truth.orbit.light_travel_times, instrument.aafilter_group_delay
    )
    return instrument
