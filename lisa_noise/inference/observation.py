"""One slice's data as the smooth model sees them: in fine bins, without lines or missing samples.

Both lines and gaps can only be taken out given a spectrum, so the fit revises this view of its
data between rounds of the optimiser.
"""

import numpy as np

from lisa_noise.bins import Bins, TimeSlice, fine_edges, rebin, unbinned
from lisa_noise.conditioning import Conditioned
from lisa_noise.inference.gaps import Gapless, without_gaps
from lisa_noise.inference.likelihood import whittle
from lisa_noise.linalg.algebra import RealImag
from lisa_noise.models.interface import Model
from lisa_noise.models.lines import search as line_search
from lisa_noise.models.lines.profiles import Lines

# Lines pull a first fit up, and their gain in ln L grows as it comes back down. They have settled
# when a round changes that gain by less than this many nats, plus this share of it.
SETTLED_GAIN, SETTLED_SHARE = 10.0, 0.02


def gain_moved(before: Lines, after: Lines) -> bool:
    """Return whether the lines' gain in ln L has changed by more than that of settled lines."""
    gain = after.gain.sum()
    return bool(abs(gain - before.gain.sum()) > SETTLED_GAIN + SETTLED_SHARE * gain)


def fine_edges_for(model: Model, data: Conditioned) -> np.ndarray:
    """Return fine edges that narrow towards the model's cores, with its own edges if it has any."""
    cores = model.spectral.cores(model.start, data.periodogram.stretch)
    edges = fine_edges(data.periodogram, cores.frequency)
    return edges if model.spectral.places_its_bins else np.union1d(edges, model.edges)


class Observation:
    """The fine bins of one slice, and the lines that have been taken out of them.

    Parameters
    ----------
    data : Conditioned
        The slice.
    edges : ndarray
        The edges of the fine bins [Hz].
    find_lines : bool
        Whether to look for lines.
    lines : Lines, optional
        Those of an earlier fit, to start the search from.
    """

    def __init__(
        self, data: Conditioned, edges: np.ndarray, find_lines: bool, lines: Lines | None = None
    ) -> None:
        self.data, self.edges, self.find_lines = data, edges, find_lines
        self.stretch = data.periodogram.stretch
        self.lines = Lines.none(data.periodogram) if lines is None else lines
        self.periodogram, self.raw = data.periodogram, unbinned(data.periodogram)
        if len(data.holes):  # what they take is not known yet, but that they take some is
            self.raw = self.raw._replace(floor=self.raw.power.scaled(0.0))
        self.lines_moved = False  # in the last revision
        self.gapless: Gapless | None = None
        self.last_seen: tuple[Model, RealImag] | None = None  # and its spectrum at the Fourier bins
        quiet = line_search.quiet(data.periodogram) if find_lines else True
        self.is_raw = bool(np.all(quiet))  # nothing has been left out of `fine`
        self.fine = self._binned(self.raw._replace(weight=self.raw.weight * quiet))

    def revise(self, model: Model) -> bool:
        """Take out lines and gaps again, given `model`. Return whether the model should follow."""
        f, has_holes = self.periodogram.f, len(self.data.holes) > 0
        if not (self.find_lines or has_holes):
            return False
        smooth = self.continuum(model)
        if self.find_lines:  # first, or the holes would try to cancel a loud line
            before = self.lines
            background = self.expected(smooth)
            searchable = model.spectral.cores(model.start, self.stretch).outside(f)
            self.lines = line_search.search(self.periodogram, background, self.lines, searchable)
            self.lines_moved = gain_moved(before, self.lines)
        gaps_moved = has_holes and self._integrate_gaps_out(self.lines.added_to(smooth, f))
        if len(self.lines) or gaps_moved or not self.is_raw:
            self.take_out(self.lines, smooth)
        return gaps_moved or self.lines_moved

    def take_out(self, lines: Lines, continuum: RealImag) -> None:
        """Make the fine bins again without `lines`, which stand on the `continuum`."""
        bins = line_search.without(lines, continuum, self.raw)
        self.lines, self.is_raw = lines, not len(lines)
        self.fine = self._binned(bins._replace(floor=self.raw.floor))

    def log_likelihood(self, model: Model) -> float:
        """Return ln L of the Fourier bins, for the spectrum of `model` and the lines together."""
        return whittle(self.lines.added_to(self.continuum(model), self.periodogram.f), self.raw)

    def expected(self, spectrum: RealImag) -> RealImag:
        """Return what `periodogram` should be under `spectrum`: more, where gaps hide that."""
        return spectrum if self.gapless is None else spectrum.plus(self.gapless.excess)

    def continuum(self, model: Model) -> RealImag:
        """Return the spectrum of `model` at the Fourier bins, (p, p, frequency)."""
        if self.last_seen is None or self.last_seen[0] is not model:
            smooth = model.spectral.whitening_spectrum(
                model.start, self.periodogram.f, self.stretch
            )
            self.last_seen = model, smooth
        return self.last_seen[1]

    def _integrate_gaps_out(self, spectrum: RealImag) -> bool:
        """Do so under `spectrum`, unless the last one was as good. Return whether it was done."""
        if self.gapless is not None and not self.lines_moved and self.gapless.serves(spectrum):
            return False
        self.gapless = without_gaps(self.data, spectrum)
        self.periodogram, self.raw = self.gapless.periodogram, self.gapless.bins
        return True

    def _binned(self, bins: Bins) -> TimeSlice:
        return TimeSlice(self.stretch, self.edges, rebin(bins, self.edges))
