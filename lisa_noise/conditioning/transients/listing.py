"""How loud each transient was, and in which channels."""

import numpy as np

from lisa_noise.conditioning.cleaning import Cleaned
from lisa_noise.conditioning.transients.bursts import HARMLESS, cell_power
from lisa_noise.conditioning.transients.cuts import Cut
from lisa_noise.records import Transient
from lisa_noise.series import TimeSeries

IN_CHANNEL = 0.1  # of the excess power in the loudest channel


def describe(cuts: list[Cut], cleaned: Cleaned, series: TimeSeries) -> tuple[Transient, ...]:
    """List the cuts in the record `series`, without those at its ends."""
    listed = []
    for cut in cuts:
        if cut.start > 0 and cut.stop < series.size:
            start, stop = (series.t0 + series.dt * sample for sample in (cut.start, cut.stop))
            channels = np.compress(_shows_in(cut, cleaned), series.channels).tolist()
            snr = max(chi_squared(cut, cleaned), 0.0) ** 0.5
            listed.append(Transient(start, stop, snr, tuple(channels)))
    return tuple(listed)


def as_holes(cut: Cut, cleaned: Cleaned) -> slice | None:
    """Which of the holes the `cut` has become, unless the taper ramps down around it."""
    first, last = np.searchsorted(cleaned.tapered.holes, [cut.start, cut.stop]).tolist()
    return slice(first, last) if last - first == cut.stop - cut.start else None


def chi_squared(cut: Cut, cleaned: Cleaned) -> float:
    """By how much the `cut` exceeds the noise of the record that is left."""
    part = as_holes(cut, cleaned)
    if part is None or cleaned.precision is None:
        white = cleaned.spectrum.whiten(cut.d, cleaned.tapered.band)[:, : cut.burst.bins]
        return max(float(_excess(white, cut, cleaned).sum()), cut.burst.excess)
    holes = part.start + np.flatnonzero(np.isfinite(cleaned.removed[:, part]).all(axis=0))
    if not len(holes):
        return 0.0
    removed = cleaned.removed[:, holes].T
    return cleaned.precision.chi_squared(removed, holes) - removed.size


def _shows_in(cut: Cut, cleaned: Cleaned) -> np.ndarray:
    """(channel,): which channels hold the burst. All do, if it shows only in their combination."""
    part, size = as_holes(cut, cleaned), len(cleaned.missing)
    bins = cleaned.tapered.band.start + np.arange(cut.burst.bins)
    if part is None:
        excess = _excess(cut.d[:, : len(bins)] / cleaned.spectrum.amplitudes(bins), cut, cleaned)
    else:
        bins = bins[:: len(bins) // 128 + 1]  # the transform of a short cut is smooth
        waves = np.exp(-2j * np.pi / size * np.outer(np.arange(cut.stop - cut.start), bins))
        white = np.nan_to_num(cleaned.removed[:, part]) @ waves / cleaned.spectrum.amplitudes(bins)
        excess = 2 * np.mean(np.abs(white) ** 2, axis=1) * cut.burst.bins / size
    shows = excess > max(IN_CHANNEL * excess.max(), HARMLESS)
    return shows if shows.any() else ~shows


def _excess(white: np.ndarray, cut: Cut, cleaned: Cleaned) -> np.ndarray:
    """(channel,): the chi-squared of `white` (channel, bin) in the `cut`, above the noise's."""
    power = cell_power(white)
    first, last = np.array([cut.start, cut.stop]) * power.shape[1] // len(cleaned.missing)
    return 2 * np.sum(power[:, first : last + 1] - 1, axis=1)
