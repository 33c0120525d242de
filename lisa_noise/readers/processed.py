"""MojitoProcessor's output: segments that were filtered, resampled and windowed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import h5py
import numpy as np

from lisa_noise.constants import LINKS
from lisa_noise.errors import InputError
from lisa_noise.readers.contents import Contents, Loader, pick_channels, stack
from lisa_noise.readers.travel_times import (
    TravelTimeTable,
    coarse_rows,
    plausible_table,
    read_links,
)

# The processor's own defaults, for the settings that a file leaves out.
DEFAULT_HIGHPASS = 5e-6  # [Hz]
DEFAULT_ORDER = 2
DEFAULT_KAISER_BETA = 31.0
DEFAULT_ALPHA = {"tukey": 0.025, "planck": 0.05}
RESAMPLER_REACH = 10  # output samples on either side, in scipy's resample_poly

USABLE_GAIN = 0.92  # a roll-off to this share of the power costs a week's fit less than its scatter
USABLE_ALIAS = 2e-5  # more than this fills LISA's nulls: at 60 mHz, 1e-4 cost 18,000 nats

END_SHARE = 0.02  # of a segment: over it Hamming's window, the highest of the six, is below 0.09
FEWEST_END_SAMPLES = 32  # their median is good to 20%
TAPERED_ENDS = 0.3  # of the middle's amplitude: a factor of three from both Hamming's and no window
ZERO = 1e-8  # of the middle's amplitude: far below any sample of noise, far above rounding
SPECTRUM_SAMPLES = 2**16  # that show whether there is power left at Nyquist


def processed_contents(file: h5py.File, channels: Sequence[str] | None) -> Contents:
    """All segments on one time axis, with their windows. A segment that was left out is a gap."""
    names = sorted(file["processed"], key=lambda name: (len(name), name))
    if not names:
        raise InputError("it holds no processed segment.")
    groups = [file["processed"][name] for name in names]
    labels = [label for label in groups[0] if label != "t"]
    picked = pick_channels(labels, channels)
    dt, t0, length = float(groups[0].attrs["dt"]), float(groups[0]["t"][0]), len(groups[0]["t"])
    starts = [round((group["t"][0] - t0) / dt) for group in groups]
    if np.any(np.diff(starts) < length) or any(len(group["t"]) != length for group in groups):
        raise InputError(
            "its segments overlap or differ in length, but consecutive ones of one length are "
            "needed."
        )

    def joined(segments: Sequence[Loader], shape: tuple[int, ...], blank: float) -> Loader:
        def load(first: int, last: int) -> np.ndarray:
            values = np.full((*shape, last - first), blank)
            for start, segment in zip(starts, segments, strict=True):
                low, high = max(first, start), min(last, start + length)
                if low < high:
                    values[..., low - first : high - first] = segment(low - start, high - start)
            return values

        return load

    settings = {name: dict(group.attrs) for name, group in file["pipeline_params"].items()}
    specimen = groups[len(groups) // 2][labels[0]]  # furthest from the filter's edge transients
    taper = _window(settings.get("window", {}), length)
    _check_window(taper, specimen)
    window = None
    if taper is not None:
        window = joined([lambda first, last: taper[first:last]] * len(starts), (), 0.0)
    segments = [stack([group[labels[i]].__getitem__ for i in picked.values()]) for group in groups]
    return Contents(
        joined(segments, (len(picked),), np.nan),
        starts[-1] + length,
        dt,
        t0,
        tuple(picked),
        window,
        _passband(settings, dt, specimen),
        _light_travel_times(file, names),
    )


def _light_travel_times(file: h5py.File, segments: Sequence[str]) -> TravelTimeTable | None:
    """Those kept beside the segments, or None if the file was written without its raw data."""
    groups = [file[f"raw/{name}/ltts"] for name in segments if f"raw/{name}/ltts" in file]
    if not groups or not all(link in group for group in groups for link in LINKS):
        return None
    times, values = [], []
    for group in groups:
        t = group["times"]
        rows = coarse_rows(len(t), t[-1] - t[0])
        if group is not groups[-1] and len(rows) > 1:
            rows = rows[:-1]  # the next segment starts a moment later
        times.append(t[rows])
        values.append(read_links([group[link] for link in LINKS], rows))
    return plausible_table(np.concatenate(times), np.concatenate(values))


def _window(settings: Mapping[str, Any], size: int) -> np.ndarray | None:
    """The taper of one segment, if the file records one."""
    if not settings:
        return None
    name = settings.get("window", "tukey")
    alpha = settings.get("alpha", DEFAULT_ALPHA.get(name))
    if name == "planck":
        from scipy.special import expit

        ramp = np.clip(alpha, 1e-9, 0.5) * (size - 1)
        from_an_end = np.minimum(np.arange(size), np.arange(size)[::-1])
        x = np.minimum(from_an_end / ramp, 1)
        with np.errstate(divide="ignore"):
            return expit(1 / (1 - x) - 1 / x)
    from scipy.signal import get_window

    return get_window((name, alpha) if name == "tukey" else name, size, fftbins=False)


def _check_window(taper: np.ndarray | None, segment: h5py.Dataset) -> None:
    """Refuse a record of the window that the samples contradict.

    The processor records what its `write` is told, which need not be what was done.
    """
    size = len(segment)
    count = min(max(int(END_SHARE * size), FEWEST_END_SAMPLES), size // 3)

    def amplitude(first: int) -> float:
        """Of the differences, so that no slow drift counts."""
        return np.median(np.abs(np.diff(segment[first : first + count])))

    middle = amplitude((size - count) // 2)
    ends = max(abs(segment[0]), abs(segment[-1]))
    fades = max(amplitude(0), amplitude(size - count)) < TAPERED_ENDS * middle
    if taper is None and (ends < ZERO * middle or fades):
        raise InputError(
            "its segments fade out at both ends, so they were windowed, but it does not say how. "
            "Pass window_kwargs to MojitoProcessor's write()."
        )
    if taper is not None and abs(taper[0]) < ZERO and ends > ZERO * middle:
        raise InputError(
            "it records a window that ends at zero, but its segments do not. Pass the same "
            "window_kwargs to MojitoProcessor's process_pipeline() and write()."
        )


@dataclass(frozen=True)
class _Filters:
    """A Butterworth filter that runs forwards and backwards, and then perhaps a resampler."""

    highpass: float  # [Hz]
    lowpass: float | None  # [Hz]
    order: int
    kaiser_beta: float
    dt: float  # of the output [s]

    def gain(self, f: np.ndarray, resampled: bool) -> np.ndarray:
        """The share of the power at `f` [Hz] that is kept.

        The filter is digital, at the input's rate. If that was higher than the output's, it is
        not recorded, and the analogue filter stands in: it keeps less of the band and stops less
        outside it than any digital one.
        """

        def warped(frequency: Any) -> Any:
            return frequency if resampled else np.tan(np.pi * frequency * self.dt)

        x, low = warped(f), warped(self.highpass)
        if self.lowpass is None:
            detuning = low / x
        else:
            high = warped(self.lowpass)
            detuning = (x**2 - low * high) / (x * (high - low))
        with np.errstate(over="ignore"):
            gain = (1 + detuning ** (2 * self.order)) ** -2.0
        return gain * self._resampler_gain(f) if resampled else gain

    def _resampler_gain(self, f: np.ndarray) -> np.ndarray:
        lag = np.arange(-RESAMPLER_REACH, RESAMPLER_REACH + 0.01, 1 / 8)  # [output samples]
        taps = np.sinc(lag) * np.kaiser(len(lag), self.kaiser_beta)
        return (np.cos(2 * np.pi * self.dt * np.outer(f, lag)) @ taps / taps.sum()) ** 2


def _passband(
    settings: Mapping[str, Mapping[str, Any]], dt: float, segment: h5py.Dataset
) -> tuple[float, float]:
    """Where the filters keep the power, and let none alias in from above Nyquist [Hz]."""
    recorded = {**settings.get("filter", {}), **settings.get("downsample", {})}
    given = {key: value for key, value in recorded.items() if value != "None"}
    filters = _Filters(
        given.get("highpass_cutoff", DEFAULT_HIGHPASS),
        given.get("lowpass_cutoff"),
        given.get("order", DEFAULT_ORDER),
        given.get("kaiser_window", DEFAULT_KAISER_BETA),
        dt,
    )
    if filters.lowpass is None:
        resampled = "target_fs" in given
    else:
        resampled = filters.lowpass >= 0.5 / dt or not _vanishes_at_nyquist(segment, filters)
    f = np.geomspace(1e-8, 0.5 / dt, 5000)  # in steps of 0.3%
    usable = filters.gain(f, resampled) >= USABLE_GAIN
    if resampled:
        usable &= filters.gain(1 / dt - f, resampled) <= USABLE_ALIAS
    if not usable.any():
        raise InputError(
            "its filters leave no frequency unharmed. Process it again, with a wider band."
        )
    return float(f[usable][0]), float(f[usable][-1])


def _vanishes_at_nyquist(segment: h5py.Dataset, filters: _Filters) -> bool:
    """Whether the low-pass filter ran at the file's own rate, so that nothing was resampled.

    The processor records its target rate even if the input had it already. But a digital filter
    has a zero at its own Nyquist frequency, many decades below what resampling leaves there.
    """
    assert filters.lowpass is not None
    first = max(len(segment) - SPECTRUM_SAMPLES, 0) // 2
    samples = segment[first : first + SPECTRUM_SAMPLES]
    power = np.abs(np.fft.rfft(samples * np.hanning(len(samples)))) ** 2
    f = np.fft.rfftfreq(len(samples), filters.dt)
    at_nyquist = f >= 0.99 * f[-1]
    at_cutoff = (f > 0.8 * filters.lowpass) & (f < filters.lowpass)
    if not at_cutoff.any():
        return False
    digital, resampled = (np.median(filters.gain(f[at_nyquist], flag)) for flag in (False, True))
    measured = np.median(power[at_nyquist]) / np.median(power[at_cutoff])
    return bool(measured < np.sqrt(digital * resampled))
