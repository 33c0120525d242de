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
from lisa_noise.periodogram import Periodogram
from lisa_noise.records import Null
from validation.checks.significance import local_inflation

# In the core of a null that drifts steadily, power goes as (t - t0)^order. The inflation reaches
# 2.3 for order 2 and 4.3 for order 4, and changes too fast to be measured, so these are assumed.
CORE_INFLATION = {2: 2.5, 4: 5.0}
CORE_DEPTH = 10.0  # a core ends where a second-order null has risen by this factor
CORE_BINS = 16  # and is at least as wide, on each side, as the taper's kernel
CORE_REACH = 0.02  # and at most this share of the null's frequency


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
    """(frequency,) twice: the inflation that the nulls' drift causes, and which bins are cores.

    It falls off as the inverse square of the distance from the null, which the PSD itself measures.
    """
    inflation, core = np.ones(len(data.f)), np.zeros(len(data.f), bool)
    for null in nulls:
        distance = np.abs(data.f - null.frequency)
        closeness = (distance <= CORE_BINS * data.df).astype(float)
        near = distance <= CORE_REACH * null.frequency
        own = XYZ if null.channel in XYZ and is_tdi(data.channels) else data.channels
        if null.channel in own and near.any():
            matrices = rotate_spectrum(spectrum[near], data.channels, own)
            psd = np.abs(psds(matrices)[:, own.index(null.channel)]) + np.finfo(float).tiny
            depth = (psd.min() / psd) ** (2 / null.order)
            closeness[near] = np.clip(CORE_DEPTH * depth, closeness[near], 1)
        peak = CORE_INFLATION.get(null.order, max(CORE_INFLATION.values()))
        inflation = np.maximum(inflation, 1 + (peak - 1) * closeness)
        core |= closeness == 1
    return inflation, core
