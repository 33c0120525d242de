"""Integrating out the missing samples under the taper, the holes.

Given a spectrum, the holes are Gaussian. With their conditional mean filled in, the whitened
Fourier bins r have the covariance K = I - H, where H is the whitened spectrum of the holes'
uncertainty: the share of each bin that is lost. The gradient of the exact likelihood is Whittle's
with r r^H - K in place of r r^H - I. The share J of its information that the bin still holds is K
where little is lost, and falls as K^2 where most is.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.fft

from lisa_noise.conditioning import smoothing
from lisa_noise.conditioning.precision import Precision
from lisa_noise.conditioning.smoothing import RoughSpectrum
from lisa_noise.conditioning.trend import remove_trend

FEWEST_NODES = 64  # in the band, to which many gaps may coarsen the running mean
MAX_ROUNDS = 12  # of filling in turn with a running mean; each lowers the leakage tenfold or more
REFILLS = 2  # the same under a known spectrum; each lowers the miss in chi-squared a millionfold
SETTLED = 1.0  # per channel: the most that ln det S falls anywhere in the last of those rounds
ROUGH, EXACT = 0.2, 0.5  # chi-squared by which a fill may miss: per gap at first, and then in all
BELOW_BAND = 100.0  # times its amplitude: more would leave a long gap without any constraint
LEAST_KEPT = 0.02  # K is computed to a fraction of this, so it is raised to this before dividing
# Where less than this is kept, the gaps have mixed louder frequencies into a quiet one. Those act
# as added noise, under which the information falls as K^2 and no longer as K.
CROWDED = 0.5
SMALL_LOSS = 0.04  # below this tr H, K^(-1/2) is I + H / 2 to better than 1e-3


class Remainder(NamedTuple):
    """What the holes leave of the Fourier bins in the band, for a spectrum S = L L^H."""

    residual: np.ndarray  # (p, bin): r
    white: np.ndarray  # (p, bin): K^(-1/2) r, which has unit covariance if S is right
    kept: np.ndarray  # (p, bin): the diagonal of K
    gain: np.ndarray  # (p, p, bin): J^(-1/2), or K^(-1/2) if K is only rough
    floor: np.ndarray  # (p, p, bin): L (J^(-1/2) - I) L^H
    excess: np.ndarray  # (p, p, bin): L (K J^-1 - I) L^H, by which L J^(-1/2) r is louder than S
    precision: Precision  # of the holes


@dataclass(eq=False)
class Tapered:
    """A tapered record whose holes hold a guess."""

    values: np.ndarray  # (channel, sample)
    window: np.ndarray  # (sample,)
    holes: np.ndarray  # (hole,): sample numbers
    band: slice  # of the Fourier bins from zero to Nyquist

    def transform(self) -> np.ndarray:
        """The orthonormal Fourier transform, (channel, bin), from zero to Nyquist."""
        return scipy.fft.rfft(self.values, norm="ortho")

    def running_mean(self, d: np.ndarray) -> RoughSpectrum:
        """The running mean of the transform `d`, over more bins than the gaps could empty."""
        gaps = 1 + int(np.count_nonzero(np.diff(self.holes) > 1))
        width = max(smoothing.WIDTH, min(gaps, self.band.stop // FEWEST_NODES))
        return smoothing.running_mean(d, self.band, width)

    def between_holes(self, avoid: np.ndarray | bool = False) -> RoughSpectrum | None:
        """Welch's estimate from between the holes, the ramps and the samples to `avoid`."""
        usable = (self.window > 0.9 * self.window.max()) & np.logical_not(avoid)
        usable[self.holes] = False
        return smoothing.welch(self.values, usable, self.band)

    def fill(self, degree: int) -> tuple[np.ndarray, np.ndarray, Precision]:
        """Set the holes to their conditional mean under a rough spectrum, in place.

        The spectrum and the holes are updated in turn, and the trend of `degree` is removed again
        each time. Returns the transform of the result, the change of the holes (channel, hole),
        and their precision matrix.
        """
        d, level = self.transform(), np.array(np.inf)
        change = np.zeros((len(d), len(self.holes)))
        spectrum = self.between_holes() or self.running_mean(d)
        for _ in range(MAX_ROUNDS):
            weight = inverse_spectrum(spectrum.whitener(slice(0, d.shape[1])))
            precision = Precision(weight, self.holes, len(self.window), coupled=False)
            step = precision.solve(d, ROUGH * len(precision.groups)).T
            change += step
            self.values[:, self.holes] += step
            remove_trend(self.values, self.window, degree)
            d = self.transform()
            spectrum = self.running_mean(d)
            level, before = spectrum.log_determinant(), level
            fall = np.max((before - level)[spectrum.nodes >= self.band.start], initial=0)
            if fall < SETTLED * len(d):
                break
        return d, change, precision

    def refill(
        self, degree: int, guess: np.ndarray, precision: Precision
    ) -> tuple[np.ndarray, np.ndarray]:
        """Set empty holes to their conditional mean under a known `precision`, in place.

        They start at `guess` (channel, hole), and take turns with the trend of `degree`. Returns
        the transform of the result, and the change of the holes.
        """
        change = guess.copy()
        self.values[:, self.holes] += change
        for _ in range(REFILLS):
            remove_trend(self.values, self.window, degree)
            d = self.transform()
            step = precision.solve(d, EXACT).T
            change += step
            self.values[:, self.holes] += step
        return d, change

    def remainder(self, d: np.ndarray, root: np.ndarray) -> Remainder:
        """Integrate the holes out, for the spectrum that `root` (p, p, bin) whitens in the band.

        Above the band, the spectrum is a running mean. Below it, where there may be anything and
        the trend was taken out, it counts as so loud that it says nothing about the holes.
        The record's transform `d` is changed in place.
        """
        rough, below = self.running_mean(d), np.arange(self.band.start)
        whole = rough.whitener(slice(0, d.shape[1]))
        loud = np.hypot(BELOW_BAND * rough.amplitudes(below), self.values.std(axis=1)[:, None])
        whole[..., below] = np.eye(len(d))[..., None] / loud
        whole[..., self.band] = root
        precision = Precision(inverse_spectrum(whole), self.holes, len(self.window), coupled=True)
        precision.solve(d, EXACT)
        variance = self.window[self.holes] ** 2 / np.mean(self.window**2)
        error = precision.error_spectrum(variance, self.band)
        return _remainder(times(root, d[:, self.band]), error, root, precision)


def inverse_spectrum(root: np.ndarray) -> np.ndarray:
    """S^-1 (p, p, bin), from the lower triangular `root` that whitens S."""
    weight = np.empty_like(root)
    for i, j in zip(*np.tril_indices(len(root)), strict=True):
        weight[i, j] = np.einsum("kf,kf->f", root[i:, i].conj(), root[i:, j])
        weight[j, i] = weight[i, j].conj()
    return weight


def times(matrix: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """The product of `matrix` (p, p, bin) and `vector` (p, bin)."""
    return np.einsum("ijf,jf->if", matrix, vector)


def _remainder(
    residual: np.ndarray, error: np.ndarray, root: np.ndarray, precision: Precision
) -> Remainder:
    """From r (p, bin), the spectrum `error` of the holes, and the whitener `root` of S."""
    lost = np.einsum("ikf,jkf->ijf", np.einsum("ijf,jkf->ikf", root, error), root.conj())
    kept = 1 - np.einsum("iif->if", lost).real
    gain = np.eye(len(root))[..., None] + lost / 2
    white, floor, excess = times(gain, residual), error / 2, np.zeros_like(error)

    lossy = np.flatnonzero(np.abs(1 - kept).sum(axis=0) > SMALL_LOSS)
    losses, directions = np.linalg.eigh(lost[..., lossy].transpose(2, 0, 1))
    shares = np.clip(1 - losses, 0, 1)
    raised = np.maximum(shares, LEAST_KEPT)
    information = raised * np.minimum(raised / CROWDED, 1)
    coloured = np.linalg.solve(root[..., lossy].transpose(2, 0, 1), directions)

    def matrix(vectors: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.einsum("fik,fk,fjk->ijf", vectors, values, vectors.conj())

    white[:, lossy] = times(matrix(directions, raised**-0.5), residual[:, lossy])
    kept[:, lossy] = np.einsum("iif->if", matrix(directions, shares)).real
    # Gaps that are too many to be solved for together leave errors of 0.1 or more in K, which J
    # would magnify. Dividing by K damps them, along with the pull of bins that are mostly lost.
    divisor = information if len(precision.clusters) <= 1 else raised
    gain[..., lossy] = matrix(directions, divisor**-0.5)
    floor[..., lossy] = matrix(coloured, information**-0.5 - 1)
    excess[..., lossy] = matrix(coloured, np.maximum(shares / divisor - 1, 0))
    return Remainder(residual, white, kept, gain, floor, excess, precision)
