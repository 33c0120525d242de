"""Gaussian noise in the time domain, drawn from a fit.

A stationary fit is drawn at once. One that changes with time is drawn in independent, overlapping
blocks, whose squared windows add up to one.
"""

import numpy as np
import scipy.fft

from lisa_noise.constants import DAY
from lisa_noise.errors import InputError
from lisa_noise.limits import check_size
from lisa_noise.linalg.matrices import cholesky
from lisa_noise.result.result import Result
from lisa_noise.series import TimeSeries

# From block to block [s]. Longer blocks would blur the nulls by their drift, and shorter ones by
# their own resolution; at LISA's rates of drift the two are about equal here.
HOP = DAY
HOP_PERIODS = 8  # of fmin, at least, so that a block resolves the bottom of the band
ROUNDING = 1e-9  # of the total power: an eigenvalue that is more negative is a fault of the fit


def realisation(fit: Result, rng: np.random.Generator, dt: float | None) -> TimeSeries:
    """See `Fit.realisation`."""
    if dt is None:
        dt = fit.dt or 0.5 / fit.fmax
    duration = fit.stop - fit.start
    if not 0 < dt < 0.5 / fit.fmin:
        raise InputError(f"dt is {dt} s, but it must be positive and below 1 / (2 fmin).")
    size = round(duration / dt)
    check_size(len(fit.channels), size)
    if fit.continuum.time_dependent:
        values = _in_blocks(fit, rng, size, dt)
    else:
        values = _draw(fit, fit.start + duration / 2, rng, size, dt)
    if fit.lines:
        _add_lines(values, fit, rng, dt)
    return TimeSeries(values, dt, fit.start, fit.channels)


def fade_in(size: int) -> np.ndarray:
    """A smooth ramp whose square and that of its mirror image add up to one (Vorbis's window)."""
    return np.sin(np.pi / 2 * np.sin(np.pi / 2 * (np.arange(size) + 0.5) / size) ** 2)


def _in_blocks(fit: Result, rng: np.random.Generator, size: int, dt: float) -> np.ndarray:
    hop = scipy.fft.next_fast_len(round(max(HOP, HOP_PERIODS / fit.fmin) / dt), real=True)
    window = np.concatenate([fade_in(hop), fade_in(hop)[::-1]])
    values = np.zeros((len(fit.channels), size))
    for centre in range(0, size + hop, hop):
        block = window * _draw(fit, min(fit.start + centre * dt, fit.stop), rng, 2 * hop, dt)
        first, last = max(centre - hop, 0), min(centre + hop, size)
        values[:, first:last] += block[:, first - centre + hop : last - centre + hop]
    return values


def _draw(fit: Result, t: float, rng: np.random.Generator, size: int, dt: float) -> np.ndarray:
    """Stationary noise with the smooth spectrum at `t` [s], held constant outside the band."""
    f = np.clip(np.fft.rfftfreq(size, dt), fit.fmin, fit.fmax)
    distinct, places = np.unique(f, return_inverse=True)
    root = _square_root(fit.spectrum(distinct, [t], lines=False)[0])
    return _coloured(root[places], rng, size, dt)


def _add_lines(values: np.ndarray, fit: Result, rng: np.random.Generator, dt: float) -> None:
    """Lines are as narrow as the Fourier bins of their time slice, so they are drawn on those."""
    for one in fit.fitted_slices:
        first = round((one.stretch.t0 - fit.start) / dt)
        size = round(one.stretch.duration / dt)
        target = values[:, max(first, 0) : max(first + size, 0)]
        if len(one.lines) and target.size:
            f = np.fft.rfftfreq(size, dt)
            lines = np.zeros((len(fit.channels), len(f)), complex)
            reached = one.lines.reached(f)
            for k, near in enumerate(reached):
                power = one.lines.profile(f[near] - one.lines.frequency[k], one.lines.width[k])
                noise = rng.standard_normal((len(near), 2)) @ [1, 1j] * np.sqrt(power / 2)
                lines[:, near] += np.outer(fit.to_channels @ one.lines.amplitude[k], noise)
            target += scipy.fft.irfft(lines * np.sqrt(size / (2 * dt)), size)[:, : target.shape[1]]


def _coloured(root: np.ndarray, rng: np.random.Generator, size: int, dt: float) -> np.ndarray:
    white = scipy.fft.rfft(rng.standard_normal((root.shape[-1], size)))
    return scipy.fft.irfft(np.einsum("fij,jf->if", root, white) / np.sqrt(2 * dt), size)


def _square_root(spectrum: np.ndarray) -> np.ndarray:
    """R with R R^H = `spectrum`, which may be singular at a null, or for one component."""
    root = cholesky(spectrum)
    singular = ~np.isfinite(root).all(axis=(1, 2))
    power, vectors = np.linalg.eigh(spectrum[singular])
    if np.any(power[:, 0] < -ROUNDING * power[:, -1]):
        raise InputError("The fit is not positive definite, so no noise has its spectrum.")
    root[singular] = vectors * np.sqrt(np.maximum(power, 0))[:, None]
    return root
