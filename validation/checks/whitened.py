"""Data divided by an estimate, and how many independent Fourier bins each window of them holds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lisa_noise.basis import is_tdi, rotate_spectrum
from lisa_noise.conditioning import Conditioned
from lisa_noise.constants import XYZ
from lisa_noise.linalg.matrices import cholesky, psds, solve_lower
from lisa_noise.linalg.scan import window_sums
from lisa_noise.models.cores import Cores
from lisa_noise.periodogram import Periodogram
from lisa_noise.records import Null
from validation.checks.significance import local_inflation

# `Cores.correlation_factor` gives the variance of a sum near a drifting second-order null. Far in
# the tails the loudest days count for more, and a fourth-order null varies more, so its excess over
# 1 is multiplied by these. That makes the centres 2.2 and 4.2, where the power peaks at 3 and 5.
CORE_TAILS = {2: 1.5, 4: 4.0}
NARROWEST_CORE = 6  # [Fourier bins]: three such widths hold the main lobes of the taper's ramps
CORE_SEARCH = 0.02  # of a null's frequency, on each side: where its width is read off


@dataclass(frozen=True, eq=False)
class Whitened:
    """One channel divided by its ASD, or all channels by the Cholesky factor of the matrix."""

    f: np.ndarray  # (frequency,) [Hz], rising
    z: np.ndarray  # (frequency, p); NaN where the estimate is indefinite
    inflation: np.ndarray  # (frequency,): Fourier bins per independent one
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

    def where(self, keep: np.ndarray) -> "Whitened":
        """Only the bins that `keep` picks."""
        return replace(self, **{name: getattr(self, name)[keep] for name in _BY_BIN})

    def spans(self, bands: np.ndarray, least: int) -> np.ndarray:
        """(window, 2): the index ranges of the `bands` [Hz] that hold `least` bins or more."""
        spans = np.unique(np.searchsorted(self.f, bands).reshape(-1, 2), axis=0)
        return spans[spans[:, 1] - spans[:, 0] >= least]

    def n_effective(
        self, spans: np.ndarray, directions: int = 1
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """(window,) twice: the independent bins in each span, and those behind the estimate there.

        The inflation is a mean over components. `directions` = p supposes that one has it all.
        """
        excess = np.maximum(means(self.inflation, spans) - self.taper, 0)
        count = (spans[:, 1] - spans[:, 0]) / (self.taper + directions * excess)
        if self.estimate_bins is None:
            return count, None
        return count, count * self.taper * self.estimate_bins


_BY_BIN = ("f", "z", "inflation", "core")


def means(values: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """(..., window): the means of `values` (..., frequency) over the index ranges `spans`."""
    return window_sums(values, spans) / (spans[:, 1] - spans[:, 0])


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
    data = conditioned.periodogram
    at_nulls, core = _null_inflation(data, spectrum, nulls)
    series: dict[str | None, np.ndarray] = {
        None: solve_lower(cholesky(spectrum), data.d.T[..., None])[..., 0]
    }
    if len(data.channels) > 1:
        single = data.d.T * np.where(psds(spectrum) > 0, psds(spectrum), np.nan) ** -0.5
        series |= {channel: single[:, [i]] for i, channel in enumerate(data.channels)}
    estimate_bins = None if density is None else data.df * density
    whitened = {}
    for name, z in series.items():
        assumed = data.inflation * (1 + (at_nulls - 1) / z.shape[1])  # a null is in one channel
        inflation = np.maximum(local_inflation(np.nan_to_num(z)), assumed)
        whitened[name] = Whitened(
            data.f, z, inflation, core, data.inflation, data.df, estimate_bins
        )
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
    inflation, core = np.ones(len(data.f)), np.zeros(len(data.f), bool)
    for null in nulls:
        # All of a null's width is put down to drift, which errs on the safe side.
        cores = Cores(np.array([null.frequency]), np.array([_width(data, spectrum, null)]), 0.0)
        tails = CORE_TAILS.get(null.order, max(CORE_TAILS.values()))
        inflation = np.maximum(inflation, 1 + tails * (cores.correlation_factor(data.f) - 1))
        core |= ~cores.outside(data.f)
    return inflation, core


def _width(data: Periodogram, spectrum: np.ndarray, null: Null) -> float:
    """The distance [Hz] at which the estimate has risen from the null's floor by 2^(order / 2)."""
    near = np.abs(data.f - null.frequency) <= CORE_SEARCH * null.frequency
    own = XYZ if null.channel in XYZ and is_tdi(data.channels) else data.channels
    bins = 0.0
    if null.channel in own and near.any():
        psd = psds(rotate_spectrum(spectrum[near], data.channels, own))[:, own.index(null.channel)]
        bins = np.sum(psd <= psd.min() * 2 ** (null.order / 2)) / 2
    return max(bins, NARROWEST_CORE) * data.df
