"""Data and bands that no fit can be right about, each with the message that says why."""

import numpy as np

from lisa_noise.constants import DAY
from lisa_noise.errors import InputError
from lisa_noise.limits import check_size
from lisa_noise.periodogram import EDGE_TOLERANCE, Periodogram, check_nyquist
from lisa_noise.series import TimeSeries

MIN_BINS = 32  # Fourier bins in the band; and at least 8 per channel
ROUNDING = 1e-14  # of a channel's size: what float64 leaves of a pure trend
DEPENDENT = 1e-11  # smallest eigenvalue of the correlation matrix: LISA has 1e-7 at 0.1 mHz, rounded copies 1e-13

# A stopband is the top tenth of the frequencies, or more, lying this far under the octave before it. A fourth-order
# null on Nyquist reaches 250 over that width, and a power law would need a slope of -13.
STOPBAND_DEPTH = 1e4
ROLL_OFF = 30.0  # the band may reach this far down the slope towards it


def check_band(series: TimeSeries, fmin: float, fmax: float) -> None:
    """Refuse a record past the limits, or a band [Hz] that it cannot hold. This looks at no sample."""
    check_size(len(series.channels), series.size)
    if not 0 < fmin < fmax < np.inf:
        raise InputError(f"The band is {fmin:g} to {fmax:g} Hz, but 0 < fmin < fmax is needed.")
    nyquist, (low, high) = 0.5 / series.dt, series.passband
    if fmin < low * (1 - EDGE_TOLERANCE) or (fmax > high * (1 + EDGE_TOLERANCE) and high < nyquist):
        raise InputError(
            f"The band is {fmin:g} to {fmax:g} Hz, but these data were filtered: the usable band is "
            f"{_rounded(max(low, 1 / series.duration), up=True):g} to {_rounded(min(high, nyquist)):g} Hz. "
            "Set fmin and fmax inside it."
        )
    check_nyquist(fmax, series.dt)
    needed = _seconds_needed(series, fmin, fmax)
    if series.duration < needed * (1 - EDGE_TOLERANCE):
        raise InputError(
            f"Too few samples: {series.size:,} span {series.duration:g} s, but a fit from {fmin:g} to {fmax:g} Hz "
            f"needs {needed:.6g} s, for one period of fmin and {MIN_BINS} or more Fourier bins. Use a longer record, "
            "or another band."
        )


def check_samples(series: TimeSeries) -> None:
    """Refuse infinities, dead channels and a window that is none."""
    lowest, highest = np.fmin.reduce(series.values, axis=1), np.fmax.reduce(series.values, axis=1)
    for name, values, low, high in zip(
        series.channels, series.values, lowest, highest, strict=True
    ):
        if np.isnan(low):
            raise InputError(
                f"Channel {name} is NaN throughout: it is all gap. Leave it out, or pick another range."
            )
        if np.isinf(low) or np.isinf(high):
            raise InputError(
                f"Channel {name} is infinite at sample {np.argmax(np.isinf(values)):,}, but finite values are needed. "
                "Mark bad samples as NaN, which means a gap."
            )
        if low == high:
            raise InputError(f"Channel {name} is dead: it is constant at {low:g}. Leave it out.")
    if series.window is not None and not (
        np.isfinite(series.window).all() and series.window.max() > 0
    ):
        raise InputError("The window must be finite, and positive somewhere.")


def check_remainder(series: TimeSeries, share: float, fmin: float, fmax: float) -> None:
    """Refuse a record of which gaps and their ramps leave only `share`."""
    if share < 0.2 or share * series.duration < 0.8 * _seconds_needed(series, fmin, fmax):
        missing = np.isnan(series.values).any(axis=0).mean()
        raise InputError(
            f"Too little is left between the gaps: {missing:.0%} of the samples are NaN or flagged, and after tapering "
            f"around them {share:.0%} of the {series.duration / DAY:.3g} days is usable. At least 20%, and one period "
            "of fmin, is needed. Pick a time range with fewer gaps."
        )


def check_alive(channels: tuple[str, ...], before: np.ndarray, after: np.ndarray) -> None:
    """Refuse a channel whose norm falls from `before` to nothing when its trend is removed."""
    for name, dead in zip(channels, after <= ROUNDING * before, strict=True):
        if dead:
            raise InputError(
                f"Channel {name} is dead: it holds an offset or a trend, and no noise. Leave it out."
            )


def check_independent(channels: tuple[str, ...], d: np.ndarray) -> None:
    """Refuse channels (channel, frequency) of which one is a combination of the others."""
    covariance = d @ d.conj().T
    scale = np.sqrt(np.diagonal(covariance).real)
    values, vectors = np.linalg.eigh(covariance / np.outer(scale, scale))
    if values[0] < DEPENDENT:
        weights = np.linalg.norm(vectors[:, values < DEPENDENT], axis=1)
        names = [name for name, weight in zip(channels, weights, strict=True) if weight > 1e-3]
        relation = (
            "identical, up to a factor" if len(names) == 2 else "identical or linearly dependent"
        )
        raise InputError(
            f"Channels {' and '.join(names)} are {relation}, so their spectral matrix is singular. Leave one out."
        )


def check_stopband(whole: Periodogram, fmin: float, fmax: float) -> None:
    """Refuse a band that reaches into the stopband of a low-pass filter. `whole` runs up to Nyquist."""
    width = max(len(whole.f) // 200, 16)
    count = len(whole.f) // width
    if count < 20:
        return
    f = whole.f[: count * width].reshape(count, width)[:, 0]
    lowest = max(
        count // 50, int(np.searchsorted(f, min(8 * fmin, fmax / 4)))
    )  # a fall below is a wall, not a filter
    some = whole.d[:, : count * width].reshape(-1, count, width)[..., :: max(width // 64, 1)]
    for level in np.median(np.abs(some), axis=-1) ** 2:  # medians, so that lines do not count
        ceiling = np.maximum.accumulate(level[::-1])[::-1]
        before = np.array([level[i // 2 : i + 1].max() for i in range(count)])
        stopped = np.flatnonzero((ceiling * STOPBAND_DEPTH < before)[lowest : int(0.9 * count) + 1])
        if len(stopped):
            edge = stopped[0] + lowest
            if fmax > f[np.argmax(ceiling * ROLL_OFF < before[edge])] > whole.f[0]:
                usable = f[max(int(np.argmax(ceiling * 2 < before[edge])) - 1, 0)]
                raise InputError(
                    f"fmax is {fmax:g} Hz, but a low-pass filter has eaten the top of the band: by {f[edge]:.3g} Hz "
                    f"nothing is left. The usable band ends near {_rounded(usable):g} Hz: lower fmax to that."
                )


def _seconds_needed(series: TimeSeries, fmin: float, fmax: float) -> float:
    return max(1 / fmin, max(MIN_BINS, 8 * len(series.channels)) / (fmax - fmin))


def _rounded(f: float, up: bool = False) -> float:
    """To two digits, towards the inside of the band, so that the figure in a message can be typed back."""
    unit = 10 ** (np.floor(np.log10(f)) - 1)
    return float((np.ceil(f / unit - 1e-9) if up else np.floor(f / unit + 1e-9)) * unit)
