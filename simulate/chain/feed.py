"""The benches' noises, fed to lisainstrument through its inputs for glitches.

lisainstrument's own filters fall short of the textbook curves at both ends of the band, and their
levels cannot change. So the samples are ours, and the optics that they go through are its.
"""

from dataclasses import replace

import numpy as np
from lisainstrument.glitches import GlitchSourceZero
from lisainstrument.orbiting.constellation_enums import MosaID
from lisainstrument.sigpro.types_numpy import ConstFuncOfTime, FuncOfTime, FuncOfTimeTypes
from scipy.signal import upfirdn

from lisa_noise.conditioning.decimation import lowpass
from lisa_noise.constants import LASER_FREQUENCY, LINKS
from lisa_noise.instrument.links import SPEED_OF_LIGHT
from simulate import spectral
from simulate.sources.source import Source
from simulate.truth import CHAIN_STREAM, Truth

MARGIN = 2048  # samples beyond each end of the record: twice what filters and delays can reach
KEPT = 2**18  # samples held behind the newest one asked for: four of lisainstrument's chunks


class BenchNoises(GlitchSourceZero):
    """Each noise at the place where lisainstrument adds its own of that name."""

    def __init__(self, truth: Truth, physics_dt: float) -> None:
        self._samples = {
            noise.name: _Samples(truth, noise, physics_dt)
            for noise in truth.noises
            if noise.name in truth.amplitudes
        }

    def test_mass(self, mosa: MosaID) -> FuncOfTimeTypes:
        """The test mass's velocity [m/s]."""
        return self._sum(mosa, SPEED_OF_LIGHT, "testmass")

    def readout_sci_carrier(self, mosa: MosaID) -> FuncOfTimeTypes:
        """What is added to the science beatnote [Hz]."""
        return self._sum(mosa, LASER_FREQUENCY, "oms")

    def readout_tmi_carriers(self, mosa: MosaID) -> FuncOfTimeTypes:
        """What is added to the test-mass beatnote [Hz]."""
        return self._sum(mosa, LASER_FREQUENCY, "backlink", "tmi_readout")

    def readout_ref_carriers(self, mosa: MosaID) -> FuncOfTimeTypes:
        """What is added to the reference beatnote [Hz]."""
        return self._sum(mosa, LASER_FREQUENCY, "backlink", "ref_readout")

    def _sum(self, mosa: MosaID, unit: float, *names: str) -> FuncOfTimeTypes:
        bench = LINKS.index(mosa.value)
        present = [self._samples[name] for name in names if name in self._samples]
        if not present:
            return ConstFuncOfTime(0.0)
        return FuncOfTime(lambda t: unit * sum(samples.at(bench, t) for samples in present))


class _Samples:
    """One noise on the six benches. It is drawn at the output's rate, as time moves on."""

    def __init__(self, truth: Truth, noise: Source, physics_dt: float) -> None:
        response = truth.response
        self._t0 = response.t0 - MARGIN * response.dt
        longer = replace(response, t0=self._t0, size=response.size + 2 * MARGIN)
        self._blocks = spectral.bench_blocks(longer, noise, (CHAIN_STREAM, truth.scenario.seed))
        self._amplitudes = truth.amplitudes[noise.name]
        self._physics_dt, self._ratio = physics_dt, round(response.dt / physics_dt)
        self._taps = self._ratio * lowpass(self._ratio)
        self._first, self._held = 0, np.empty((6, 0))

    def at(self, bench: int, t: np.ndarray) -> np.ndarray:
        """The noise at consecutive samples `t` [s] of the physics."""
        if not len(t):
            return t
        start = round((t[0] - self._t0) / self._physics_dt)
        half = len(self._taps) // 2
        first = (start - half) // self._ratio
        last = (start + len(t) + half) // self._ratio + 1
        upsampled = upfirdn(self._taps, self._between(first, last)[bench], up=self._ratio)
        skipped = start - first * self._ratio + half
        return self._amplitudes[bench] * upsampled[skipped : skipped + len(t)]

    def _between(self, first: int, last: int) -> np.ndarray:
        while self._first + self._held.shape[1] < last:
            dropped = max(self._held.shape[1] - KEPT, 0)
            self._held = np.hstack([self._held[:, dropped:], next(self._blocks)])
            self._first += dropped
        assert first >= self._first, "lisainstrument went further back than the samples held"
        return self._held[:, first - self._first : last - self._first]
