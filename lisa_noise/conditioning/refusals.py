"""Data and bands that no fit can be right about, each with the message that says why."""

import numpy as np

from lisa_noise.constants import DAY
from lisa_noise.errors import InputError
from lisa_noise.limits import check_size
from lisa_noise.periodogram import EDGE_TOLERANCE, check_nyquist
from lisa_noise.series import TimeSeries

LEAST_LEFT = 0.05  # share of a record: with less, a time range without the gaps serves better
MIN_BINS, MIN_BINS_PER_CHANNEL = 32, 8  # Fourier bins in the band
ROUNDING = 1e-14  # of a channel's size: what float64 leaves of a pure trend
# The smallest eigenvalue of the channels' correlation matrix is 1e-7 for LISA at 0.1 mHz, and 1e-13
# for copies that were rounded to float32.
DEPENDENT = 1e-11

# A stopband is the top tenth of the frequencies, or more, lying this far under the octave before
# it. A fourth-order null on Nyquist reaches 250 over that width, and a power law would need a slope
# of -13.
STOPBAND_DEPTH = 1e4
ROLL_OFF = 30.0  # the band may reach this far down the slope towards it
BLOCKS = 200  # of frequency, in which a stopband is looked for


class TooLittleLeft(InputError):
    """The refusal of a record that is almost all gaps."""


def check_band(series: TimeSeries, fmin: float, fmax: float) -> None:
    """Refuse a record past the limits, or a band [Hz] that it cannot hold. No sample is read."""
    check_size(len(series.channels), series.size)
    if not 0 < fmin < fmax < np.inf:
        raise InputError(f"The band is {fmin:g} to {fmax:g} Hz, but 0 < fmin < fmax is needed.")
    nyquist, (low, high) = 0.5 / series.dt, series.passband
    if fmin < low * (1 - EDGE_TOLERANCE) or (fmax > high * (1 + EDGE_TOLERANCE) and high < nyquist):
        bottom = _rounded(max(low, 1 / series.duration), up=True)
        raise InputError(
            f"The band is {fmin:g} to {fmax:g} Hz, but these data were filtered: the usable band "
            f"is {bottom:g} to {_rounded(min(high, nyquist)):g} Hz. Set fmin and fmax inside it."
        )
    check_nyquist(fmax, series.dt)
    needed = _seconds_needed(series, fmin, fmax)
    if series.duration < needed * (1 - EDGE_TOLERANCE):
        raise InputError(
            f"Too few samples: {series.size:,} span {series.duration:g} s, but a fit from {fmin:g} "
            f"to {fmax:g} Hz needs {needed:.6g} s, for one period of fmin and {MIN_BINS} or more "
            "Fourier bins. Use a longer record, or another band."
        )


def check_samples(series: TimeSeries) -> None:
    """Refuse infinities, dead channels and a window that is none."""
    for name, values in zip(series.channels, series.values, strict=True):
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        if np.isnan(low):
            raise TooLittleLeft(
                f"Channel {name} is NaN throughout: it is all gap. Leave it out, or pick another "
                "range."
            )
        if np.isinf(low) or np.isinf(high):
            raise InputError(
                f"Channel {name} is infinite at sample {np.argmax(np.isinf(values)):,}, but finite "
                "values are needed. Mark bad samples as NaN, which means a gap."
            )
        if low == high:
            raise TooLittleLeft(f"Channel {name} is dead: it is constant at {low:g}. Leave it out.")
    window = series.window
    if window is not None and not (np.isfinite(window).all() and window.max() > 0):
        raise InputError("The window must be finite, and positive somewhere.")


def check_remainder(
    series: TimeSeries, missing: np.ndarray, window: np.ndarray, fmin: float, fmax: float
) -> None:
    """Refuse a record of which the samples `missing` and the `window` leave almost nothing."""
    share = float(np.mean(np.where(missing, 0.0, window) ** 2))
    if share < LEAST_LEFT or share * series.duration < 0.8 * _seconds_needed(series, fmin, fmax):
        raise TooLittleLeft(
            f"Too little is left between the gaps: {missing.mean():.0%} of the samples are "
            f"missing, and after tapering around them {share:.0%} of the "
            f"{series.duration / DAY:.3g} days is usable. At least {LEAST_LEFT:.0%}, and one "
            "period of fmin, is needed. Pick a time range with fewer gaps."
        )


def check_alive(channels: tuple[str, ...], before: np.ndarray, after: np.ndarray) -> None:
    """Refuse a channel whose norm falls from `before` to nothing when its trend is removed."""
    for name, dead in zip(channels, after <= ROUNDING * before, strict=True):
        if dead:
            raise InputError(
                f"Channel {name} is dead: it holds an offset or a trend, and no noise. "
                "Leave it out."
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
            f"Channels {' and '.join(names)} are {relation}, so their spectral matrix is "
            "singular. Leave one out."
        )


def check_stopband(d: np.ndarray, df: float, fmin: float, fmax: float) -> None:
    """Refuse a band [Hz] that reaches into the stopband of a low-pass filter.

    `d` (channel, bin) runs from zero to Nyquist in steps of `df` [Hz].
    """
    width = max(d.shape[1] // BLOCKS, 16)
    count = d.shape[1] // width
    if count < 20:
        return
    f = df * width * np.arange(count)
    # A fall at the bottom of the band is a wall of noise, not a filter.
    lowest = max(count // 20, int(np.searchsorted(f, min(8 * fmin, fmax / 4))))
    some = d[:, : count * width].reshape(-1, count, width)[..., :: max(width // 64, 1)]
    for level in np.median(np.abs(some), axis=-1) ** 2:
        ceiling = np.maximum.accumulate(level[::-1])[::-1]
        edge = _stopband_edge(level, ceiling, lowest)
        if edge is None:
            continue
        passed = level[edge // 2 : edge + 1].max()
        if fmax > f[np.argmax(ceiling * ROLL_OFF < passed)] > 0:
            usable = f[max(int(np.argmax(ceiling * 2 < passed)) - 1, 0)]
            raise InputError(
                f"fmax is {fmax:g} Hz, but a low-pass filter has eaten the top of the band: by "
                f"{f[edge]:.3g} Hz nothing is left. The usable band ends near "
                f"{_rounded(max(usable, df)):g} Hz: lower fmax to that."
            )


def _stopband_edge(level: np.ndarray, ceiling: np.ndarray, lowest: int) -> int | None:
    """The block of the PSD `level` at which a stopband begins. `ceiling` is its maximum above.

    A filter falls within an octave, from a passband that is many octaves broad. A line or a peak
    is not so broad.
    """
    for edge in range(lowest, int(0.9 * len(level)) + 1):
        far_above = level[: edge + 1] > STOPBAND_DEPTH * ceiling[edge]
        octaves = [far_above[edge // 2 ** (k + 1) : edge // 2**k + 1] for k in range(4)]
        if octaves[0].any() and all(octave.mean() > 0.5 for octave in octaves[1:]):
            return edge
    return None


def _seconds_needed(series: TimeSeries, fmin: float, fmax: float) -> float:
    return max(1 / fmin, max(MIN_BINS, MIN_BINS_PER_CHANNEL * len(series.channels)) / (fmax - fmin))


def _rounded(f: float, up: bool = False) -> float:
    """To two digits, towards the inside of the band, so that the figure can be typed back."""
    unit = 10 ** (np.floor(np.log10(f)) - 1)
    return float((np.ceil(f / unit - 1e-9) if up else np.floor(f / unit + 1e-9)) * unit)
