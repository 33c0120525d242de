"""From lisainstrument's beatnotes, through pytdi's Michelson combinations, to decimated X, Y and Z.

TDI is the last node of lisainstrument's own graph of streams. Its scheduler then computes only the
eighteen beatnotes that TDI reads, a chunk at a time, and keeps the overlap that the delays and the
filter need.
"""

import logging
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
from lisainstrument.streams import SchedulerConfigSerial, StreamBase, StreamBundle
from lisainstrument.streams.null_store import DataStorageDiscard
from lisainstrument.streams.scheduler import store_bundle
from lisainstrument.streams.segments import Segment, SegmentConst
from lisainstrument.streams.streams import StreamDependency
from pytdi import Data
from pytdi.intervar import compute_etas
from pytdi.michelson import compute_factorized_michelson

from lisa_noise.conditioning.decimation import decimate, lowpass
from lisa_noise.constants import DAY, LASER_FREQUENCY, LINKS
from simulate.chain.instrument import configure
from simulate.truth import Truth

CHUNK = 2**16  # samples of the physics that lisainstrument makes at once
PIECE = 8192  # samples given to pytdi at once, so that its taps stay in the processor's cache
HIGHEST_ORDER = 31  # of pytdi's Lagrange delays; their cost goes as its square
ROUNDING = 1e-16  # of double precision
DELAY_ORDER = 1  # for delaying a delay: the arms bend by 1e-14 s in a sample

logger = logging.getLogger(__name__)


def run(truth: Truth, emit: Callable[[np.ndarray], object]) -> None:
    """Call `emit` with consecutive pieces (channel, n) of X, Y and Z, in fractional frequency."""
    instrument = configure(truth)
    model = instrument.get_model()
    beatnotes = {
        f"{name}_{link}": getattr(model, f"{name}_carrier_fluctuations")[link]
        for name in ("sci", "tmi", "ref")
        for link in LINKS
    }
    bundle = StreamBundle()
    bundle.add(
        ("tdi",), _Michelson(truth, beatnotes, instrument.dt, emit), (0, truth.response.size)
    )
    store_bundle(bundle, DataStorageDiscard({("tdi",)}), SchedulerConfigSerial(CHUNK))


def lagrange_order(fmax: float, dt: float) -> int:
    """The lowest odd order of interpolation whose error is below rounding up to `fmax` [Hz].

    The error is about sin(pi f dt)^(order + 1).
    """
    taps = np.log(ROUNDING) / np.log(np.sin(np.pi * fmax * dt))
    return min(2 * int(np.ceil(taps / 2)) - 1, HIGHEST_ORDER)


class _Michelson(StreamBase):
    """A stream at the output's rate. It hands X, Y and Z to `emit`, as it can hold only one."""

    def __init__(
        self,
        truth: Truth,
        beatnotes: dict[str, StreamBase],
        dt: float,
        emit: Callable[[np.ndarray], object],
    ) -> None:
        self._truth, self._dt, self._emit = truth, dt, emit
        self._ratio = round(truth.response.dt / dt)
        self._half = len(lowpass(self._ratio)) // 2
        self._order = lagrange_order(truth.scenario.fmax, dt)
        # Four interpolations follow each other, through delays of eight arms in all.
        self._after = 4 * (self._order + 1) // 2
        self._before = self._after + int(8 * truth.orbit.ltt.max() / dt) + 8
        self._names = list(beatnotes)
        reach = (-self._half - self._before, self._half + self._after)
        super().__init__(
            [StreamDependency(stream, *reach, self._ratio) for stream in beatnotes.values()],
            True,
            float,
        )

    def generate(
        self, state: None, deps: list[Segment], istart: int, istop: int
    ) -> tuple[Segment, None]:
        if istop > istart:
            first = istart * self._ratio - self._half
            last = (istop - 1) * self._ratio + self._half + 1
            edges = np.linspace(first, last, 2 + (last - first) // PIECE).astype(int)
            hertz = np.hstack([self._combine(deps, *piece) for piece in pairwise(edges)])
            xyz = hertz / LASER_FREQUENCY
            kept = range(self._half, last - first - self._half, self._ratio)
            self._emit(decimate(lambda start, stop: xyz[:, start:stop], last - first, kept))
            done, reached = (int(i * self._truth.response.dt / DAY) for i in (istart, istop))
            if reached > done and self._truth.scenario.fidelity == "full":
                logger.info("Simulated %d of %g days", reached, self._truth.scenario.days)
        return SegmentConst(0.0, istart, istop - istart), None

    def _combine(self, segments: list[Segment], first: int, last: int) -> np.ndarray:
        """X, Y and Z [Hz] for the measurements' samples `first` to `last`."""
        response, start, stop = self._truth.response, first - self._before, last + self._after
        precision = np.longdouble if self._truth.scenario.extended_precision else np.float64
        measured = {name: np.empty(stop - start, precision) for name in self._names}
        for segment, values in zip(segments, measured.values(), strict=True):
            segment.write(values, istart=start, istop=stop)
        t = response.t0 + np.arange(start, stop) * self._dt
        ltt = response.light_travel_times(t).T.astype(precision, order="C")
        delays = {f"d_{link}": values for link, values in zip(LINKS, ltt, strict=True)}
        # pytdi skips a beatnote that is a scalar.
        live = {name: values if values.any() else 0.0 for name, values in measured.items()}
        data = Data(live, delays, 1 / self._dt)
        orders: dict[str, Any] = {"order": self._order, "delay_order": DELAY_ORDER}
        etas = compute_etas(data, **orders)
        generation = 2 if response.tdi == "2" else 1
        channels = [
            compute_factorized_michelson(data, etas, rot=rot, generation=generation, **orders)
            for rot in range(3)
        ]
        return np.array(channels, dtype=float)[:, self._before : -self._after]
