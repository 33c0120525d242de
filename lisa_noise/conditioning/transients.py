"""From bursts to cuts: which samples must go for a transient to be gone, and how loud it was.

Whitening smears a transient: one bad sample of LISA data rings for hours. So a cut is not the time
for which the whitened data are loud, but the shortest stretch whose removal makes them quiet. Loud
transients spoil the spectrum that whitens the data, so the search is repeated after each cut.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import scipy.fft

from lisa_noise.conditioning.bursts import HARMLESS, Burst, Search, cell_power, find_bursts
from lisa_noise.conditioning.cleaning import Cleaned
from lisa_noise.conditioning.filling import inverse_spectrum
from lisa_noise.conditioning.missing import extent, runs
from lisa_noise.conditioning.precision import block, inverse_root, kernel_of
from lisa_noise.conditioning.smoothing import RoughSpectrum
from lisa_noise.conditioning.windows import LONGEST_HOLE
from lisa_noise.records import Transient
from lisa_noise.series import TimeSeries
from lisa_noise.stretch import TAPER

MAX_PASSES = 16  # a start-up transient of a million times the rms takes about eight
DYNAMIC_RANGE = 1e7  # in chi-squared, of the bursts cut in one pass: fainter ones may be ringing
TRIAL = 600  # unknowns (samples x channels) among which the ends of a short cut are sought
SLACK = 32  # samples beyond its burst that a short cut may reach
WORTH_CUTTING = 2.0  # chi-squared per unknown, twice that of noise, for which a cut is extended
MEDIAN_CHI_SQUARED = 0.455  # with one degree of freedom
MARGIN = 0.3  # of a long burst, added on either side: its tail can pass unseen and still do harm
START_UP = 0.002  # share of the record at either end in which any transient counts as start-up
SECOND_DROP = 0.005  # share of the record that an end loses, at least, if one cut did not do
LEAST_SNR = 3.0  # a cut that turns out to hold less was the ringing of another, and is undone
MOST_CUT = 0.5  # share of the record
SAMPLES_PER_TRANSIENT, FEW = 200, 30  # more than one in so many samples, and than a few, are noise
IN_CHANNEL = 0.1  # of the excess power in the loudest channel


class Cut(NamedTuple):
    """The samples from `start` to just before `stop`, and what was seen there."""

    start: int
    stop: int
    burst: Burst
    d: np.ndarray  # (channel, bin): the Fourier bins of the band, in which it was found


class Outcome(NamedTuple):
    """A record with its transients cut out."""

    cleaned: Cleaned
    cuts: list[Cut]
    heavy_tailed: bool


type Cleaner = Callable[[np.ndarray], Cleaned]  # from the mask of missing samples


def search(cleaned: Cleaned, spectrum: RoughSpectrum | None = None) -> Search:
    """Search a record for bursts, whitened jointly by `spectrum` or by its own running mean."""
    white = (spectrum or cleaned.spectrum).whiten(cleaned.in_band, cleaned.tapered.band)
    return find_bursts(white, cleaned.tapered.window)


def cut_transients(uncut: Cleaned, clean: Cleaner, ends_only: bool) -> Outcome:
    """Cut the transients out of a record, or only those at its ends.

    Outliers that are a property of the noise belong in its spectrum. So if the tails are heavy,
    only a burst is cut that outweighs all the noise in its band.
    """
    outcome = _cut(uncut, clean, ends_only, least_share=0.0)
    if outcome.heavy_tailed:
        outcome = _cut(uncut, clean, ends_only, least_share=1.0)._replace(heavy_tailed=True)
    outcome = _without_tails(outcome, uncut, clean)
    cuts = _merged(outcome.cuts, len(uncut.missing))
    needed = [cut for cut in cuts if _chi_squared(cut, outcome.cleaned) > LEAST_SNR**2]
    if len(needed) == len(cuts):
        return outcome._replace(cuts=cuts)
    cleaned = clean(uncut.missing | _mask(needed, len(uncut.missing)))
    return Outcome(cleaned, needed, outcome.heavy_tailed)


def _cut(uncut: Cleaned, clean: Cleaner, ends_only: bool, least_share: float) -> Outcome:
    cleaned, cuts, size = uncut, list[Cut](), len(uncut.missing)
    for _ in range(MAX_PASSES):
        found = search(cleaned)
        bursts = [burst for burst in found.bursts if burst.share >= least_share]
        if len(cuts) + len(bursts) > max(size / SAMPLES_PER_TRANSIENT, FEW):
            return Outcome(cleaned, cuts, True)
        if not bursts:
            break
        new = _cuts_for(bursts, cleaned, cuts, least_share)
        new = [_widened(cut, cleaned, uncut) for cut in new]
        ends = [cut for cut in new if cut.start == 0 or cut.stop == size]
        if ends_only or (ends and ends[0] is new[0]):
            new = ends[:1]  # a loud end rings into the other one
        missing = cleaned.missing | _mask(new, size)
        if np.array_equal(missing, cleaned.missing):
            break
        if np.count_nonzero(missing & ~uncut.missing) > MOST_CUT * np.count_nonzero(~uncut.missing):
            return Outcome(cleaned, cuts, True)
        cleaned, cuts = clean(missing), cuts + new
    return Outcome(cleaned, cuts, found.outliers > len(cuts) / 2)


def _without_tails(outcome: Outcome, uncut: Cleaned, clean: Cleaner) -> Outcome:
    """Drop more of each end that had a slow transient, for as long as that takes power away.

    Its tail can spoil the first few Fourier bins, which are too few to show a burst.
    """
    cleaned, size = outcome.cleaned, len(uncut.missing)
    cuts, (first, last) = _merged(outcome.cuts, size), extent(uncut.missing)
    for index, cut in enumerate(cuts):
        while cut.start == 0 or cut.stop == size:
            dropped = min(cut.stop, last) - max(cut.start, first)
            if not SECOND_DROP < dropped / (last - first) < MOST_CUT / 2:
                break
            more = dropped // 2
            cut = cut._replace(start=max(cut.start - more, 0), stop=min(cut.stop + more, size))
            trial = clean(cleaned.missing | _mask([cut], size))
            if not trial.is_quieter(cleaned, clearly=True):
                break
            cleaned, cuts[index] = trial, cut
    return Outcome(cleaned, cuts, outcome.heavy_tailed)


def _mask(spans: Sequence[Cut | Burst], size: int) -> np.ndarray:
    mask = np.zeros(size, bool)
    for span in spans:
        mask[span.start : span.stop] = True
    return mask


def _merged(cuts: list[Cut], size: int) -> list[Cut]:
    """Make one of the cuts that touch, with the loudest burst among them. Sort them by time."""
    merged = []
    for start, stop in zip(*runs(_mask(cuts, size)), strict=True):
        parts = [cut for cut in cuts if start <= cut.start < stop]
        loudest = max(parts, key=lambda cut: cut.burst.excess)
        merged.append(loudest._replace(start=int(start), stop=int(stop)))
    return merged


def _cuts_for(
    bursts: list[Burst], cleaned: Cleaned, earlier: list[Cut], least_share: float
) -> list[Cut]:
    """Return a cut for each of the loudest `bursts`: a short one, unless one `earlier` failed.

    They have raised the spectrum that found them, so they are measured again with one from the
    time between them, wherever that is lower.
    """
    spectrum, again = cleaned.spectrum, bursts
    between = cleaned.tapered.between_holes(avoid=_mask(bursts, len(cleaned.missing)))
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


def _widened(cut: Cut, cleaned: Cleaned, uncut: Cleaned) -> Cut:
    """Give a long cut its margins, and let one near an end of the record take that end.

    Cutting into a slow start-up transient only shows where the cut was made. So if an end has to be
    cut again, it loses at least twice as much.
    """
    first, last = extent(cleaned.missing)
    start, stop, reach = cut.start, cut.stop, int(START_UP * (last - first))
    if len(cleaned.d) * (stop - start) > LONGEST_HOLE:
        margin = int(MARGIN * (stop - start))
        start, stop, reach = start - margin, stop + margin, int(TAPER / 2 * (last - first))
    early, late = np.abs(np.subtract((first, last), extent(uncut.missing))).tolist()
    if start >= first + reach and stop <= last - reach:
        return cut._replace(start=start, stop=stop)
    size, least = len(cleaned.missing), int(SECOND_DROP * (last - first))
    # Time is circular in the search: a burst belongs to the end that is nearer around the circle.
    shift = (cut.burst.peak - (first + last) // 2 + size // 2) % size - size // 2
    turn = (first + last) // 2 + shift - cut.burst.peak
    if shift < 0:
        further = max(early, least) if early else 0
        return cut._replace(start=0, stop=max(stop + turn, first + further, first + 1))
    further = max(late, least) if late else 0
    return cut._replace(start=min(start + turn, last - further, last - 1), stop=size)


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


def describe(outcome: Outcome, series: TimeSeries) -> tuple[Transient, ...]:
    """List the cuts in the record `series`, without those at its ends."""
    listed = []
    for cut in outcome.cuts:
        if cut.start > 0 and cut.stop < series.size:
            start, stop = (series.t0 + series.dt * sample for sample in (cut.start, cut.stop))
            channels = np.compress(_shows_in(cut, outcome.cleaned), series.channels).tolist()
            snr = _chi_squared(cut, outcome.cleaned) ** 0.5
            listed.append(Transient(start, stop, snr, tuple(channels)))
    return tuple(listed)


def _as_holes(cut: Cut, cleaned: Cleaned) -> slice | None:
    """Which of the holes the `cut` has become, unless the taper ramps down around it."""
    first, last = np.searchsorted(cleaned.tapered.holes, [cut.start, cut.stop]).tolist()
    return slice(first, last) if last - first == cut.stop - cut.start else None


def _chi_squared(cut: Cut, cleaned: Cleaned) -> float:
    """By how much the `cut` exceeds the noise of the record that is left."""
    part = _as_holes(cut, cleaned)
    if part is None or cleaned.precision is None:
        white = cleaned.spectrum.whiten(cut.d, cleaned.tapered.band)[:, : cut.burst.bins]
        return max(float(_excess(white, cut, cleaned).sum()), cut.burst.excess)
    removed = cleaned.removed[:, part].T
    return cleaned.precision.chi_squared(removed, part) - removed.size


def _shows_in(cut: Cut, cleaned: Cleaned) -> np.ndarray:
    """(channel,): which channels hold the burst. All do, if it shows only in their combination."""
    part, size = _as_holes(cut, cleaned), len(cleaned.missing)
    bins = cleaned.tapered.band.start + np.arange(cut.burst.bins)
    if part is None:
        excess = _excess(cut.d[:, : len(bins)] / cleaned.spectrum.amplitudes(bins), cut, cleaned)
    else:
        bins = bins[:: len(bins) // 128 + 1]  # the transform of a short cut is smooth
        waves = np.exp(-2j * np.pi / size * np.outer(np.arange(cut.stop - cut.start), bins))
        white = cleaned.removed[:, part] @ waves / cleaned.spectrum.amplitudes(bins)
        excess = 2 * np.mean(np.abs(white) ** 2, axis=1) * cut.burst.bins / size
    shows = excess > max(IN_CHANNEL * excess.max(), HARMLESS)
    return shows if shows.any() else ~shows


def _excess(white: np.ndarray, cut: Cut, cleaned: Cleaned) -> np.ndarray:
    """(channel,): the chi-squared of `white` (channel, bin) in the `cut`, above the noise's."""
    power = cell_power(white)
    first, last = np.array([cut.start, cut.stop]) * power.shape[1] // len(cleaned.missing)
    return 2 * np.sum(power[:, first : last + 1] - 1, axis=1)
