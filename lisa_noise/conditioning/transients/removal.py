"""Search, cut and clean again, until the record is quiet.

A loud transient spoils the spectrum that whitens the data, and so hides the fainter ones.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lisa_noise.conditioning.cleaning import Cleaned
from lisa_noise.conditioning.missing import extent
from lisa_noise.conditioning.transients.cuts import (
    SECOND_DROP,
    Cut,
    cuts_for,
    mask,
    merged,
    search,
    widened,
)
from lisa_noise.conditioning.transients.listing import chi_squared

MAX_PASSES = 16  # a start-up transient of a million times the rms takes about eight
LEAST_SNR = 3.0  # a cut that turns out to hold less was the ringing of another, and is undone
MOST_CUT = 0.5  # share of the record
# More transients than one in so many samples, and than a few, are a property of the noise.
SAMPLES_PER_TRANSIENT, FEW = 200, 30


class Outcome(NamedTuple):
    """A record with its transients cut out."""

    cleaned: Cleaned
    cuts: list[Cut]
    heavy_tailed: bool


type Cleaner = Callable[[np.ndarray], Cleaned]  # from the mask of missing samples


def cut_transients(uncut: Cleaned, clean: Cleaner, ends_only: bool) -> Outcome:
    """Cut the transients out of a record, or only those at its ends.

    Outliers that are a property of the noise belong in its spectrum. So if the tails are heavy,
    only a burst is cut that outweighs all the noise in its band.
    """
    outcome = _cut(uncut, clean, ends_only, least_share=0.0)
    if outcome.heavy_tailed:
        outcome = _cut(uncut, clean, ends_only, least_share=1.0)._replace(heavy_tailed=True)
    outcome = _without_tails(outcome, uncut, clean)
    cuts = merged(outcome.cuts, len(uncut.missing))
    needed = [cut for cut in cuts if chi_squared(cut, outcome.cleaned) > LEAST_SNR**2]
    if len(needed) == len(cuts):
        return outcome._replace(cuts=cuts)
    cleaned = clean(uncut.missing | mask(needed, len(uncut.missing)))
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
        new = cuts_for(bursts, cleaned, cuts, least_share)
        new = [widened(cut, cleaned, uncut) for cut in new]
        ends = [cut for cut in new if cut.start == 0 or cut.stop == size]
        inner = [cut for cut in new if cut.start > 0 and cut.stop < size]
        # One end rings into the other. So an end goes alone, and when it is the clearest burst.
        new = ends[:1] if ends_only or (ends and ends[0] is new[0]) else inner
        missing = cleaned.missing | mask(new, size)
        if np.array_equal(missing, cleaned.missing):
            break
        if np.count_nonzero(missing & ~uncut.missing) > MOST_CUT * np.count_nonzero(~uncut.missing):
            return Outcome(cleaned, cuts, True)
        cleaned, cuts = clean(missing), cuts + new
    # Glitches leave few outliers just under the threshold, and heavy tails more than were cut.
    return Outcome(cleaned, cuts, found.outliers > len(cuts) / 2)


def _without_tails(outcome: Outcome, uncut: Cleaned, clean: Cleaner) -> Outcome:
    """Drop more of each end that had a slow transient, for as long as that takes power away.

    Its tail can spoil the first few Fourier bins, which are too few to show a burst.
    """
    cleaned, size = outcome.cleaned, len(uncut.missing)
    cuts, (first, last) = merged(outcome.cuts, size), extent(uncut.missing)
    for index, cut in enumerate(cuts):
        while cut.start == 0 or cut.stop == size:
            dropped = min(cut.stop, last) - max(cut.start, first)
            if not SECOND_DROP < dropped / (last - first) < MOST_CUT / 2:
                break
            more = dropped // 2
            cut = cut._replace(start=max(cut.start - more, 0), stop=min(cut.stop + more, size))
            trial = clean(cleaned.missing | mask([cut], size))
            if not trial.is_quieter(cleaned, clearly=True):
                break
            cleaned, cuts[index] = trial, cut
    return Outcome(cleaned, cuts, outcome.heavy_tailed)
