"""Finding narrow lines, and keeping them out of the continuum's fit."""

from typing import NamedTuple

import numpy as np
import scipy.special

from lisa_noise.bins import Bins
from lisa_noise.conditioning.smoothing import running_median
from lisa_noise.errors import InputError
from lisa_noise.linalg import algebra
from lisa_noise.linalg.algebra import RealImag, inverse_factor, whitened
from lisa_noise.linalg.matrices import PIECE
from lisa_noise.models.lines.one_line import FittedLine, each_of, fit_line, gathered
from lisa_noise.models.lines.profiles import Lines
from lisa_noise.periodogram import Periodogram

FALSE_ALARM = 1e-4  # the chance of any line in a fit to data that have none
SCANNED_WIDTHS = (1, 3, 9, 27)  # [Fourier bins]; wider features are the continuum's job
FIRST_WIDTHS = np.array([0.03, 0.3])  # a candidate's two widths, over the width it was found at
# A sharp peak is this many times the median within `FLANK` Fourier bins of it. A sinusoid reaches
# 80 or more if it is loud, and the noise within a resonance seldom reaches 10.
SHARP, FLANK = 12.0, 6
PEAK_WIDTHS = np.array([0.1, 0.1])  # [Fourier bins]: enough to cover a sinusoid's sidelobes
PASSES = 3  # of the scan: a line of full rank in three channels takes one for each
MAX_LINES = 2000  # their cores would then fill a tenth of a week's Fourier bins
MIN_GAIN = 12.0  # nats that a line must keep earning: about what noise gives the best of 1e5 bins
MAX_WIDTH = 100.0  # [Fourier bins]
MAX_RELATIVE_WIDTH = 0.1  # over the line's frequency
# A line dominates a Fourier bin where it adds this much to the continuum, in the combination of
# channels in which it shows most.
DOMINANT = 0.5
LOUD = 100.0  # times the median of a bin's neighbours; noise gets there with a chance of 1e-30
NEIGHBOURS = 49  # Fourier bins in that median
MIN_QUIET = 0.3  # share of the bins that a first fit needs


def quiet(data: Periodogram) -> np.ndarray:
    """(frequency,): False around bins so loud that they would wreck a first fit."""
    power = data.d.real**2 + data.d.imag**2
    ratio = np.max([channel / running_median(channel, NEIGHBOURS) for channel in power], axis=0)
    keep = np.ones(len(data.f), bool)
    for index in np.flatnonzero(ratio > LOUD):
        radius = int(4 * ratio[index] ** (1 / 6))  # the window's sidelobes fall as the sixth power
        keep[max(index - radius, 0) : index + radius + 1] = False
    return keep if keep.mean() > MIN_QUIET else ratio <= LOUD


def without(lines: Lines, continuum: RealImag, raw: Bins) -> Bins:
    """The data that the continuum is fitted to, from the unbinned data `raw`.

    Bins in which a line dominates get no weight. The others hold the power that the continuum is
    expected to have, given the data: the output of a Wiener filter, plus its error.
    """
    if not len(lines):
        return raw
    near = np.unique(np.concatenate(lines.reached(raw.f)))
    weight, power = raw.weight.copy(), RealImag(raw.power.re.copy(), raw.power.im.copy())
    for piece in np.array_split(near, len(near) // PIECE + 1):
        smooth, observed = _taken(continuum, piece), _taken(raw.power, piece)
        total = lines.added_to(smooth, raw.f[piece])
        excess = np.trace(whitened(smooth, total).re) - len(total.re)
        white, _ = inverse_factor(total)
        wiener = smooth.dot(white.adjoint()).dot(white)
        weight[piece] *= excess < DOMINANT
        expected = smooth.plus(wiener.congruence(observed.minus(total)))
        power.re[..., piece], power.im[..., piece] = expected
    return raw._replace(weight=weight, power=power)


def search(data: Periodogram, continuum: RealImag, lines: Lines, searchable: np.ndarray) -> Lines:
    """The lines that `data` ask for on top of `continuum`.

    Parameters
    ----------
    data
        The Fourier data. They need not be those that `lines` were fitted to.
    continuum : RealImag, shape (p, p, frequency)
        The smooth part of the spectrum at `data.f`.
    lines
        Earlier lines. Each is fitted again, and dropped unless it still gains `MIN_GAIN`.
    searchable : ndarray of bool, shape (frequency,)
        Where new lines are looked for.
    """
    catalogue = _Catalogue(data, continuum)
    for earlier in each_of(lines):
        catalogue.add(earlier)
    catalogue.fit_again(len(lines))
    power = catalogue.whitened_power() * searchable
    # All sharp peaks enter before any is fitted, or the first would widen to cover its neighbours.
    peaks = _sharp_peaks(data, power)
    for peak in peaks:
        catalogue.add(peak)
    if catalogue.fit_again(len(peaks)):
        power = catalogue.whitened_power() * searchable
    for _ in range(PASSES):
        added = [catalogue.fit(candidate) for candidate in _excesses(data, power)]
        if not any(added):
            break
        power = catalogue.whitened_power() * searchable
    return catalogue.lines()


def may_hold_lines(data: Periodogram, power: np.ndarray) -> bool:
    """Whether `search` has a candidate to try, given the whitened `power` (frequency,) of `data`.

    That search divides the power by a local level of one or more, so it has no other candidates.
    """
    return bool(_excesses(data, power) or _sharp_peaks(data, power))


def is_narrow(line: FittedLine, data: Periodogram) -> bool:
    """Whether `line` is narrow enough to count as one, and reaches into the band of `data`."""
    widest = np.clip(MAX_RELATIVE_WIDTH * line.frequency, 3 * data.df, MAX_WIDTH * data.df)
    in_band = data.f[0] - widest < line.frequency < data.f[-1] + widest
    return bool(line.width.sum() < widest and in_band)


class _Entry(NamedTuple):
    line: FittedLine
    first: int  # the Fourier bins that it reaches
    stop: int
    spectrum: RealImag  # (p, p, bin): what it adds there


class _Catalogue:
    """The lines so far. Each keeps its spectrum, so that a neighbour's background is a sum."""

    def __init__(self, data: Periodogram, continuum: RealImag) -> None:
        self.data, self.continuum, self.empty = data, continuum, Lines.none(data)
        self.entries: list[_Entry] = []

    def spectrum(self, bins: slice) -> RealImag:
        """The continuum and the lines in the Fourier bins `bins`."""
        total = self.continuum.at(..., bins)
        reaching = [one for one in self.entries if one.first < bins.stop and one.stop > bins.start]
        if reaching:
            total = RealImag(total.re.copy(), total.im.copy())
        for _, first, stop, spectrum in reaching:
            low, high = max(first, bins.start), min(stop, bins.stop)
            for part, added in zip(total, spectrum, strict=True):
                part[..., low - bins.start : high - bins.start] += added[
                    ..., low - first : high - first
                ]
        return total

    def whitened_power(self) -> np.ndarray:
        """(frequency,): d^H S^-1 d, over its local level wherever that is too high.

        A continuum that is still too low over a wide stretch must not make lines.
        """
        d = self.data.d
        power = np.empty(d.shape[1])
        for first in range(0, len(power), PIECE):
            piece = slice(first, min(first + PIECE, len(power)))
            triangle, pivots = algebra.factorised(algebra.entries(self.spectrum(piece)))
            column = [[RealImag(channel.real, channel.imag)] for channel in d[:, piece]]
            rows = zip(algebra.product(triangle, column), pivots, strict=True)
            power[piece] = sum((z.re**2 + z.im**2) / pivot for (z,), pivot in rows)
        median_of_noise = scipy.special.gammaincinv(len(d), 0.5)
        level = running_median(power, 9 * SCANNED_WIDTHS[-1]) / median_of_noise
        return power / np.maximum(level, 1)

    def fit_again(self, count: int) -> bool:
        """Fit the last `count` lines in turn, each against all others. Says whether any stays."""
        first = len(self.entries) - count
        for _ in range(count):
            self.fit(self.entries.pop(first).line)
        return len(self.entries) > first

    def fit(self, start: FittedLine) -> bool:
        """Add the best line near `start` if it is narrow and earns its place, and say so."""
        f = self.data.f
        bins = self._within(start.frequency, 2 * self.empty.reach(start.width))  # room to widen
        line = fit_line(start, f[bins], self.data.d[:, bins], self.spectrum(bins), self.empty)
        kept = line.gain > MIN_GAIN and is_narrow(line, self.data)
        if kept:
            self.add(line)
        return bool(kept)

    def add(self, line: FittedLine) -> None:
        """Add `line` as it is."""
        if len(self.entries) == MAX_LINES:
            raise InputError(
                f"The data hold more than {MAX_LINES:,} narrow lines between {self.data.f[0]:g} "
                f"and {self.data.f[-1]:g} Hz, and that is the limit. Subtract the loudest "
                "sources first, or fit the band in parts."
            )
        assert line.amplitude is not None
        bins = self._within(line.frequency, self.empty.reach(line.width))
        profile = self.empty.profile(self.data.f[bins] - line.frequency, line.width)
        matrix = np.outer(line.amplitude, line.amplitude.conj())[..., None]
        spectrum = RealImag(matrix.real * profile, matrix.imag * profile)
        self.entries.append(_Entry(line, bins.start, bins.stop, spectrum))

    def lines(self) -> Lines:
        """The catalogue as a value."""
        if not self.entries:
            return self.empty
        return gathered([entry.line for entry in self.entries], self.empty)

    def _within(self, frequency: float, reach: float) -> slice:
        return slice(*np.searchsorted(self.data.f, [frequency - reach, frequency + reach]).tolist())


def _threshold(data: Periodogram, shape: float) -> float:
    """What noise seldom reaches anywhere, for a gamma variable of mean 1 and this `shape`."""
    chance = FALSE_ALARM / len(SCANNED_WIDTHS) / len(data.f)
    return scipy.special.gammainccinv(shape, chance) / shape


def _sharp_peaks(data: Periodogram, power: np.ndarray) -> list[FittedLine]:
    """Rough sinusoids, loudest first, for the single bins that tower over their surroundings."""
    channels = len(data.d)
    loud = np.flatnonzero(power > channels * _threshold(data, channels))
    around = power.take(loud[:, None] + np.arange(-FLANK, FLANK + 1), mode="clip")
    is_peak = power[loud] == around[:, FLANK - 2 : FLANK + 3].max(axis=1)
    peaks = loud[is_peak & (power[loud] > SHARP * np.median(around, axis=1))]
    return [_sinusoid_at(data, index) for index in peaks[np.argsort(-power[peaks])]]


def _sinusoid_at(data: Periodogram, index: int) -> FittedLine:
    """A first guess, with the frequency from three Fourier bins (Jacobsen and Kootsookos 2007)."""
    d = data.d.take([index - 1, index, index + 1], axis=1, mode="clip")
    below, centre, above = d[:, 1].conj() @ d
    shift = np.clip(((below - above) / (2 * centre - below - above)).real, -0.5, 0.5)
    frequency = data.f[index] + shift * data.df
    return FittedLine(frequency, PEAK_WIDTHS * data.df, d[:, 1] * np.sqrt(data.df))


def _excesses(data: Periodogram, power: np.ndarray) -> list[FittedLine]:
    """The runs of bins that hold too much whitened `power`, most significant first."""
    channels, found = len(data.d), []
    for width in SCANNED_WIDTHS:
        if 8 * width >= len(power):
            break
        shape = channels * max(width / data.inflation, 1)
        mean = np.convolve(power, np.ones(width) / (width * channels), "same")
        for index in np.flatnonzero(mean > _threshold(data, shape)):
            found.append((shape * (mean[index] - 1 - np.log(mean[index])), index, width))
    taken, chosen = np.zeros(len(power), bool), []
    for _, index, width in sorted(found, reverse=True):
        run = slice(max(index - width, 0), index + width + 1)
        if not taken[run].any():
            chosen.append(FittedLine(data.f[index], FIRST_WIDTHS * width * data.df))
        taken[run] = True
    return chosen


def _taken(matrices: RealImag, index: np.ndarray) -> RealImag:
    """At the frequencies `index`. Unlike indexing, `take` keeps frequency the fastest axis."""
    return RealImag(matrices.re.take(index, axis=-1), matrices.im.take(index, axis=-1))
