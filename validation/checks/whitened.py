"""Data divided by an estimate, and how many independent Fourier bins each window of them holds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lisa_noise.basis import is_tdi, rotate_spectrum
from lisa_noise.conditioning import Conditioned
from lisa_noise.constants import XYZ
from lisa_noise.inference.gaps import whitened_bins
from lisa_noise.linalg.matrices import cholesky, psds, solve_lower
from lisa_noise.linalg.scan import window_sums
from lisa_noise.models.cores import Cores
from lisa_noise.periodogram import Periodogram, inflation
from lisa_noise.records import Null
from validation.checks.significance import local_inflation
from validation.data.dataset import MOSTLY

# `Cores.correlation_factor` gives the variance of a sum near a drifting second-order null. Far in
# the tails the loudest days count for more, and a fourth-order null varies more, so its excess over
# 1 is multiplied by these. That makes the centres 2.2 and 4.2, where the power peaks at 3 and 5.
CORE_TAILS = {2: 1.5, 4: 4.0}
NARROWEST_CORE = 6  # [Fourier bins]: three such widths hold the main lobes of the taper's ramps
LEAST_KEPT = 1e-6  # of a bin, so that no window is without weight
CORE_SEARCH = 0.02  # of a null's frequency, on each side: where its width is read off


@dataclass(frozen=True, eq=False)
class Whitened:
    """One channel divided by its ASD, or all channels by the Cholesky factor of the matrix."""

    f: np.ndarray  # (frequency,) [Hz], rising
    z: np.ndarray  # (frequency, p); NaN where the estimate is indefinite
    inflation: np.ndarray  # (frequency,): Fourier bins per independent one
    kept: np.ndarray  # (frequency,): the share of each bin that short gaps leave
    core: np.ndarray  # (frequency,) bool: inside a null
    taper: float  # the inflation that the taper alone causes
    df: float  # [Hz]
    # If the estimate was made from other data: their independent bins, per Fourier bin here.
    estimate_bins: float | None = None

    @property
    def p(self) -> int:
        """The number of components."""
        return self.z.shape[1]

    @cached_property
    def power(self) -> np.ndarray:
        """(frequency,): |z|^2, averaged over the components."""
        return np.mean(self.z.real**2 + self.z.imag**2, axis=1)

    @property
    def intact(self) -> np.ndarray:
        """(frequency,) bool: the bins that are mostly data."""
        return self.kept > MOSTLY

    def where(self, keep: np.ndarray) -> "Whitened":
        """Only the bins that `keep` picks."""
        return replace(self, **{name: getattr(self, name)[keep] for name in _BY_BIN})

    def spans(self, bands: np.ndarray, least: int) -> np.ndarray:
        """(window, 2): the index ranges of the `bands` [Hz] that hold `least` bins or more."""
        spans = np.unique(np.searchsorted(self.f, bands).reshape(-1, 2), axis=0)
        return spans[spans[:, 1] - spans[:, 0] >= least]

    def means(self, values: np.ndarray, spans: np.ndarray) -> np.ndarray:
        """(..., window): of `values` (..., frequency), in which only real data have a say."""
        return window_sums(values * self.kept, spans) / window_sums(self.kept, spans)

    def n_effective(
        self, spans: np.ndarray, directions: int = 1
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """(window,) twice: the independent bins in each span, and those behind the estimate there.

        The inflation is a mean over components. `directions` = p supposes that one has it all.
        """
        excess = np.maximum(self.means(self.inflation, spans) - self.taper, 0)
        count = window_sums(self.kept, spans) / (self.taper + directions * excess)
        if self.estimate_bins is None:
            return count, None
        return count, count * self.taper * self.estimate_bins


_BY_BIN = ("f", "z", "inflation", "kept", "core")


def whiten(
    conditioned: Conditioned,
    spectrum: np.ndarray,
    nulls: Sequence[Null],
    density: float | None = None,
) -> dict[str | None, Whitened]:
    """Data whitened by `spectrum` (frequency, p, p): jointly under the key None, and by channel.

    `density` counts the independent bins per hertz that the estimate was made from, if those are
    other data than these.
    """
    data, lower = conditioned.periodogram, cholesky(spectrum)
    if len(conditioned.holes) and np.isfinite(lower).all():
        # The missing samples are integrated out under the estimate, so they cannot favour it.
        joint, kept = (part.T for part in whitened_bins(conditioned, spectrum))
        d = np.einsum("fij,fj->fi", lower, joint)
    else:
        d, joint = data.d.T, solve_lower(lower, data.d.T[..., None])[..., 0]
        kept = np.ones(d.shape)
    series: dict[str | None, tuple[np.ndarray, np.ndarray]] = {None: (joint, kept.min(axis=1))}
    if len(data.channels) > 1:
        psd = np.where(psds(spectrum) > 0, psds(spectrum), np.nan)
        lost = np.nan_to_num(np.einsum("fij,fj->fi", np.abs(lower) ** 2, 1 - kept) / psd)
        for i, channel in enumerate(data.channels):
            series[channel] = d[:, [i]] * psd[:, [i]] ** -0.5, 1 - lost[:, i]

    at_nulls, core = _null_inflation(data, spectrum, nulls)
    taper = inflation(conditioned.window)
    estimate_bins = None if density is None else data.df * density
    whitened = {}
    for name, (z, share) in series.items():
        assumed = taper * (1 + (at_nulls - 1) / z.shape[1])  # a null is in one channel at a time
        worst = np.maximum(local_inflation(np.nan_to_num(z)), assumed)
        share = np.maximum(share, LEAST_KEPT)
        whitened[name] = Whitened(data.f, z, worst, share, core, taper, data.df, estimate_bins)
    return whitened


def pooled(pieces: Sequence[Whitened]) -> Whitened:
    """Independent pieces of a record, which the estimate has not seen, as one series."""
    arrays = {name: np.concatenate([getattr(one, name) for one in pieces]) for name in _BY_BIN}
    joined = replace(
        pieces[0],
        **arrays,
        taper=max(one.taper for one in pieces),
        estimate_bins=1 / sum(1 / one.estimate_bins for one in pieces if one.estimate_bins),
    )
    return joined.where(np.argsort(joined.f, kind="stable"))


def _null_inflation(
    data: Periodogram, spectrum: np.ndarray, nulls: Sequence[Null]
) -> tuple[np.ndarray, np.ndarray]:
    """(frequency,) twice: the inflation that the nulls' drift causes, and which bins are cores."""
    factor, core = np.ones(len(data.f)), np.zeros(len(data.f), bool)
    for null in nulls:
        # All of a null's width is put down to drift, which errs on the safe side.
        cores = Cores(np.array([null.frequency]), np.array([_width(data, spectrum, null)]), 0.0)
        tails = CORE_TAILS.get(null.order, max(CORE_TAILS.values()))
        factor = np.maximum(factor, 1 + tails * (cores.correlation_factor(data.f) - 1))
        core |= ~cores.outside(data.f)
    return factor, core


def _width(data: Periodogram, spectrum: np.ndarray, null: Null) -> float:
    """The distance [Hz] at which the estimate has risen from the null's floor by 2^(order / 2)."""
    near = np.abs(data.f - null.frequency) <= CORE_SEARCH * null.frequency
    own = XYZ if null.channel in XYZ and is_tdi(data.channels) else data.channels
    bins = 0.0
    if null.channel in own and near.any():
        psd = psds(rotate_spectrum(spectrum[near], data.channels, own))[:, own.index(null.channel)]
        bins = np.sum(psd <= psd.min() * 2 ** (null.order / 2)) / 2
    return max(bins, NARROWEST_CORE) * data.df
