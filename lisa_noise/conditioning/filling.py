"""Filling short gaps with draws from the noise, given the samples around them.

Zeros or an interpolation would spread the loud high frequencies over the quiet low ones and the nulls. A draw from the
conditional Gaussian does not, but it needs the spectrum, which needs the filled data. So the two are updated in turn
(stochastic expectation-maximisation), with a running mean of the periodogram as the spectrum.
"""

import logging
from dataclasses import replace

import numpy as np
import scipy.fft

from lisa_noise.conditioning.precision import group_holes, solve
from lisa_noise.conditioning.smoothing import whitening_filter
from lisa_noise.conditioning.trend import remove_trend
from lisa_noise.errors import InputError
from lisa_noise.series import TimeSeries

COARSE = 32  # Fourier bins per node of the spectrum at first: a fine one would fit the empty gaps' leakage, and keep it
FINE = 8  # for the draws, to resolve the nulls
SETTLED = 0.7  # the draws start when no node's ln det S falls by more than this in a round
DRAWS = 4  # rounds with draws, at least
MOST_FILLED = 0.8  # share of an octave's power that may come from the draws
# With more gaps than this per bin of an octave, the filled samples can bend the spectrum to suit themselves, and a
# wrong solution looks settled. They must then hardly matter there.
CROWDED = 2
MOST_FILLED_IF_CROWDED = 0.1
MAX_ROUNDS = 40

log = logging.getLogger(__name__)


class Filling:
    """A tapered series whose `holes` are being filled. `values` are in units of each channel's rms."""

    def __init__(
        self, tapered: TimeSeries, holes: np.ndarray, band: tuple[float, float], degree: int
    ) -> None:
        self.tapered, self.holes, self.band, self.degree = tapered, holes, band, degree
        self.scale = tapered.values.std(axis=1, keepdims=True)
        self.values = tapered.values / self.scale
        self.f = scipy.fft.rfftfreq(tapered.size, tapered.dt)
        self.groups = group_holes(holes, len(self.values), tapered.size)
        self.gaps = 1 + np.count_nonzero(np.diff(holes) > 1)
        # A longer record has more gaps, so its nodes need more bins, as far as the band's first octave can spare them.
        self.widen = max(min(self.gaps / COARSE, band[0] * tapered.duration / (2 * COARSE)), 1)

    def series(self) -> TimeSeries:
        return replace(self.tapered, values=self.values * self.scale)

    def smoothed(self, block: int) -> np.ndarray:
        """L^-1 of the running mean over `block` bins or more, (p, p, frequency), from zero to Nyquist."""
        d = scipy.fft.rfft(self.values, norm="ortho")
        nodes, roots = whitening_filter(
            d, self.f, self.band[1], min(round(self.widen * block), len(self.f) // 4)
        )
        return np.array([[np.interp(self.f, nodes, entry) for entry in row] for row in roots])

    def update(self, root: np.ndarray, rng: np.random.Generator | None) -> tuple[np.ndarray, bool]:
        """Draw the holes, or with no `rng` take their mean, for the spectrum that `root` whitens.

        Returns the change, (channel, hole), and whether the solver converged.
        """
        size, window = self.tapered.size, self.tapered.window
        assert window is not None
        white = -np.einsum("ijf,jf->if", root, scipy.fft.rfft(self.values, norm="ortho"))
        if rng is not None:
            noise = rng.standard_normal(self.values.shape) * (window / np.sqrt(np.mean(window**2)))
            white += scipy.fft.rfft(noise, norm="ortho")
        pull = scipy.fft.irfft(np.einsum("jif,jf->if", root.conj(), white), size, norm="ortho")[
            :, self.holes
        ]
        step, solved = solve(
            np.einsum("kif,kjf->ijf", root.conj(), root), pull, self.holes, self.groups, size
        )
        self.values[:, self.holes] += step
        remove_trend(self.values, window, self.degree)
        return step, solved


def fill(
    tapered: TimeSeries, holes: np.ndarray, band: tuple[float, float], degree: int, seed: int
) -> TimeSeries:
    """`tapered`, with its samples `holes` drawn and its trend of `degree` removed again."""
    log.info("Filling %d samples in short gaps", len(holes))
    filling, rng = Filling(tapered, holes, band, degree), np.random.default_rng(seed)
    size, f, gaps = tapered.size, filling.f, filling.gaps
    previous, draws, shares, advice = np.inf, 0, [], "Pick"
    for _ in range(MAX_ROUNDS):
        root = filling.smoothed(FINE if draws else COARSE)
        if draws:
            draws += 1
        else:  # rounds with the conditional mean, which converge faster
            level = -2 * np.log(np.diagonal(root[..., slice(*np.searchsorted(f, band))]).real).sum(
                axis=-1
            )
            draws, previous = int(np.max(previous - level) < SETTLED), level
        step, solved = filling.update(root, rng if draws else None)
        if draws > 2:  # by now a step is the difference of two draws from like spectra
            starts, bins, share = _filled_share(root, step, holes, size, f, band)
            shares.append(share)
            share = np.mean(shares, axis=0)
            log.debug("Share of each octave's power that is drawn: %s", share.round(2))
            hidden = share >= np.where(gaps > CROWDED * bins, MOST_FILLED_IF_CROWDED, MOST_FILLED)
            if draws >= DRAWS and solved and not hidden.any() and share.max() ** draws < 0.05:
                return filling.series()  # each round keeps that share of any error
            if draws >= 2 * DRAWS and (hidden.any() or not solved):
                if hidden.any() and len(usable := starts[np.flatnonzero(hidden)[-1] + 2 :]):
                    advice = f"The usable band starts near {usable[0]:.2g} Hz: raise fmin to that, or pick"
                break
    raise InputError(
        f"Too little is left between the gaps: {len(holes):,} missing samples in {gaps:,} "
        f"short gaps hide the quietest part of the spectrum. {advice} a time range with fewer gaps."
    )


def _filled_share(
    root: np.ndarray,
    step: np.ndarray,
    holes: np.ndarray,
    size: int,
    f: np.ndarray,
    band: tuple[float, float],
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each octave's start [Hz] and bins, and the share of its power that is drawn, in the worst whitened channel.

    `step` is the difference of two draws, which has twice their variance.
    """
    first, last = np.searchsorted(f, band)
    spread = np.zeros((len(step), size))
    spread[:, holes] = step
    white = np.einsum(
        "ijf,jf->if", root[..., first:last], scipy.fft.rfft(spread, norm="ortho")[:, first:last]
    )
    edges = max(first, 24) * (2 ** np.arange(32) - 1)
    edges = edges[edges <= (last - first) * 2 // 3]
    bins = np.diff(edges, append=last - first)
    return (
        f[first + edges],
        bins,
        np.add.reduceat(np.abs(white) ** 2, edges, axis=1).max(axis=0) / (2 * bins),
    )
