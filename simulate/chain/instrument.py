"""lisainstrument, set up for a scenario."""

from typing import Any

from lisainstrument import Instrument
from lisainstrument.orbiting import OrbitSource
from lisainstrument.orbiting.constellation_enums import MosaID, SatID
from lisainstrument.sigpro.types_numpy import ConstFuncOfTime, FuncOfTime
from scipy.interpolate import BSpline

from lisa_noise.constants import LASER_FREQUENCY, LINKS
from simulate.chain.feed import BenchNoises
from simulate.scenario import FULL_DT, FULL_UPSAMPLING
from simulate.sources.noises import LASER_ASD
from simulate.truth import Truth

# Of the Lagrange delays at 16 Hz: an error of 1e-21 at 0.1 Hz, and of 2e-13 at 0.5 Hz.
PHYSICS_ORDER = 11
ARM_MARGIN = 0.01  # the room that lisainstrument's delays get around the light travel times


class _TabulatedOrbits(OrbitSource):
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
    """Six free lasers, noisy in `full` only, and the truth's noises on the benches."""
    scenario, ltt = truth.scenario, truth.orbit.ltt
    full = scenario.fidelity == "full"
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
        # Without laser noise, lisainstrument delays only zeros.
        interpolation=("lagrange", PHYSICS_ORDER if full else 1),
        delay_isc_min=(1 - ARM_MARGIN) * ltt.min(),
        delay_isc_max=(1 + ARM_MARGIN) * ltt.max(),
        central_freq=LASER_FREQUENCY,
        laser_asds=LASER_ASD if full else 0.0,
        # The default's red part would leave TDI 2 a residual above T's noise below 0.3 mHz.
        laser_shape="white",
    )
    instrument.disable_all_noises(excluding=["laser"])
    instrument.glitchsrc = BenchNoises(truth, instrument.physics_dt)
    # The anti-alias filter delays the measurements. Running the orbits that much early puts them
    # back on our clock.
    instrument.orbit_source = _TabulatedOrbits(
        truth.orbit.light_travel_times, instrument.aafilter_group_delay
    )
    return instrument
