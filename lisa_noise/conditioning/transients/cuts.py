"""From bursts to cuts: which samples must go for a transient to be gone.

Whitening smears a transient: one bad sample of LISA data rings for hours. So a cut is not the time
for which the whitened data are loud, but the shortest stretch whose removal makes them quiet.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.fft

from lisa_noise.conditioning.cleaning import Cleaned
from lisa_noise.conditioning.filling import inverse_spectrum
from lisa_noise.conditioning.missing import extent, runs
from lisa_noise.conditioning.precision import block, inverse_root, kernel_of
from lisa_noise.conditioning.smoothing import RoughSpectrum
from lisa_noise.conditioning.transients.bursts import Burst, Search, find_bursts
from lisa_noise.conditioning.windows import LONGEST_HOLE

DYNAMIC_RANGE = 1e7  # in chi-squared, of the bursts cut in one pass: fainter ones may be ringing
TRIAL = 600  # unknowns (samples x channels) among which the ends of a short cut are sought
SLACK = 32  # samples beyond its burst that a short cut may reach
WORTH_CUTTING = 2.0  # chi-squared per unknown, twice that of noise, for which a cut is extended
MEDIAN_CHI_SQUARED = 0.455  # with one degree of freedom
MARGIN = 0.3  # of a long burst, added on either side: its tail can pass unseen and still do harm
START_UP = 0.002  # share of the record at either end in which any transient counts as start-up
SECOND_DROP = 0.005  # share of the record that an end loses, at least, if one cut did not do


class Cut(NamedTuple):
    """The samples from `start` to just before `stop`, and what was seen there."""

    start: int
    stop: int
    burst: Burst
    d: np.ndarray  # (channel, bin): the Fourier bins of the band, in which it was found


def search(cleaned: Cleaned, spectrum: RoughSpectrum | None = None) -> Search:
    """Search a record for bursts, whitened jointly by `spectrum` or by its own running mean."""
    white = (spectrum or cleaned.spectrum).whiten(cleaned.in_band, cleaned.tapered.band)
    return find_bursts(white, cleaned.tapered.window)


def mask(spans: Sequence[Cut | Burst], size: int) -> np.ndarray:
    """(sample,): True inside any of the `spans`."""
    inside = np.zeros(size, bool)
    for span in spans:
        inside[span.start : span.stop] = True
    return inside


def merged(cuts: list[Cut], size: int) -> list[Cut]:
    """Make one of the cuts that touch, with the loudest burst among them. Sort them by time."""
    joined = []
    for start, stop in zip(*runs(mask(cuts, size)), strict=True):
        parts = [cut for cut in cuts if start <= cut.start < stop]
        loudest = max(parts, key=lambda cut: cut.burst.excess)
        joined.append(loudest._replace(start=int(start), stop=int(stop)))
    return joined


def cuts_for(
    bursts: list[Burst], cleaned: Cleaned, earlier: list[Cut], least_share: float
) -> list[Cut]:
    """Return a cut for each of the loudest `bursts`: a short one, unless one `earlier` failed.

    They have raised the spectrum that found them, so they are measured again with one from the
    time between them, wherever that is lower.
    """
    spectrum, again = cleaned.spectrum, bursts
    between = cleaned.tapered.between_holes(avoid=mask(bursts, len(cleaned.missing)))
    if between is not None:
        spectrum = spectrum.lowered(between)
        again = [one for one in search(cleaned, spectrum).bursts if one.share >= least_share]
    cutter, cuts = _Cutter(cleaned, spectrum), []
    loudest = max(burst.excess for burst in again or bursts)
    for burst in again or bursts:
        if burst.excess >= loudest / DYNAMIC_RANGE:
            tried = any(cut.start < burst.stop and burst.start < cut.stop for cut in earlier)
            short = None if tried else cutter.short_cut(burst)
            start, stop = short or (burst.start, burst.stop)
            cuts.append(Cut(start, stop, burst, cleaned.in_band))
    return cuts


def widened(cut: Cut, cleaned: Cleaned, uncut: Cleaned) -> Cut:
    """Give a long cut its margins, and let one near an end of the record take that end.

    Cutting into a slow start-up transient only shows where the cut was made. So if an end has to be
    cut again, it loses at least twice as much.
    """
    start, stop, size = cut.start, cut.stop, len(cleaned.missing)
    if len(cleaned.d) * (stop - start) > LONGEST_HOLE:
        margin = int(MARGIN * (stop - start))
        start, stop = start - margin, stop + margin
    first, last = extent(cleaned.missing)
    dropped = np.abs(np.subtract((first, last), extent(uncut.missing)))
    reach = np.maximum(START_UP * (last - first), MARGIN * dropped)
    if np.all(reach <= (start - first, last - stop)):
        return cut._replace(start=start, stop=stop)

    early, late = np.where(dropped, np.maximum(dropped, SECOND_DROP * (last - first)), 1)
    # Time is circular in the search: a burst belongs to the end that is nearer around the circle.
    middle = (first + last) // 2
    turn = size * round((middle - cut.burst.peak) / size)
    if cut.burst.peak + turn < middle:
        return cut._replace(start=0, stop=max(stop + turn, first + int(early)))
    return cut._replace(start=min(start + turn, last - int(late)), stop=size)


class _Cutter:
    """Finds the shortest cuts in a record."""

    def __init__(self, cleaned: Cleaned, spectrum: RoughSpectrum) -> None:
        d, size = cleaned.d, len(cleaned.missing)
        weight = inverse_spectrum(spectrum.whitener(slice(0, d.shape[1])))
        self.pull = scipy.fft.irfft(np.einsum("ijf,jf->if", weight, d), size, norm="ortho")
        self.steps = np.arange(min(TRIAL // len(d), size // 16))
        kernel = kernel_of(weight, size)
        self.roots = {
            sign: inverse_root(block(kernel, sign * self.steps, sign * self.steps))
            for sign in (1, -1)
        }

    def short_cut(self, burst: Burst) -> tuple[int, int] | None:
        """The first sample to cut and the one after the last, if a short cut explains `burst`."""
        earliest, latest = burst.start - SLACK, burst.stop + SLACK
        last, _ = self._grow(burst.peak, latest)
        first, _ = self._grow(last, earliest)
        last, removed = self._grow(first, latest)
        explained = removed > burst.excess / 2 and last - first < 0.9 * len(self.steps)
        return (first, last + 1) if explained else None

    def _grow(self, anchor: int, limit: int) -> tuple[int, float]:
        """Grow a cut from the sample `anchor` towards `limit`, for as long as that pays.

        Returns its other end, and the chi-squared that it removes beyond the noise's. With the
        samples in this order, the Cholesky factor of Q gives what each further one removes.
        """
        sign = 1 if limit >= anchor else -1
        pull = self.pull.take(anchor + sign * self.steps, axis=1, mode="wrap")
        gains = (pull.T.ravel() @ self.roots[sign]) ** 2
        noise = len(pull) * max(np.median(gains) / MEDIAN_CHI_SQUARED, 1.0)
        by_sample = gains.reshape(len(self.steps), -1).sum(axis=1)[: abs(limit - anchor) + 1]
        count = 1 + int(np.argmax(np.cumsum(by_sample - WORTH_CUTTING * noise)))
        return anchor + sign * (count - 1), float(by_sample[:count].sum() - count * len(pull))
