"""Data divided by an estimate, and their averages over windows of frequency."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lisa_noise.linalg.matrices import cholesky, psds, solve_lower
from lisa_noise.periodogram import Periodogram
from lisa_noise.records import Null
from validation.checks.significance import local_inflation

# At the core of a null that drifts steadily, power goes as (t - t0)^order, and <power^2> / <power>^2 reaches 2.3 for
# order 2 and 4.3 for order 4. It changes too fast there to be measured, so these are the least that is assumed.
CORE_INFLATION = {2: 2.5, 4: 5.0}
CORE_DEPTH = 10.0  # a core ends where a second-order null has risen by this factor
CORE_BINS = 16  # and is at least as wide, each side, as the taper's kernel
CORE_REACH = 0.02  # and at most this share of the null's frequency


@dataclass(frozen=True, eq=False)
class Whitened:
    """One whitened series: a single channel divided by its ASD, or all of them by the Cholesky factor."""

    f: np.ndarray  # (frequency,) [Hz], rising
    z: np.ndarray  # (frequency, p); NaN where the estimate is indefinite
    inflation: np.ndarray  # (frequency,): bins per independent one, noisy but right on average
    core: np.ndarray  # (frequency,) bool: inside a null
    taper: float  # the inflation that the taper alone causes
    df: float  # [Hz]
    fitted: float | None = (
        None  # independent bins behind the estimate per bin here, if it was made from other data
    )

    @property
    def p(self) -> int:
        return self.z.shape[1]

    @cached_property
    def power(self) -> np.ndarray:
        """(frequency,): |z|^2, averaged over the components."""
        return np.mean(self.z.real**2 + self.z.imag**2, axis=1)

    def where(self, keep: np.ndarray) -> "Whitened":
        return replace(
            self,
            f=self.f[keep],
            z=self.z[keep],
            inflation=self.inflation[keep],
            core=self.core[keep],
        )

    def spans(self, windows: np.ndarray, least: int) -> np.ndarray:
        """(window, 2): the distinct index ranges of those `windows` (window, 2) [Hz] that hold `least` bins or more."""
        spans = np.unique(np.searchsorted(self.f, windows).reshape(-1, 2), axis=0)
        return spans[spans[:, 1] - spans[:, 0] >= least]

    def worth(self, spans: np.ndarray, directions: int = 1) -> tuple[np.ndarray, np.ndarray | None]:
        """(window,) twice: the independent bins in each span, and those behind the estimate there.

        The measured inflation is a mean over components. `directions` = p supposes that one of them has it all.
        """
        count = spans[:, 1] - spans[:, 0]
        inflation = self.taper + directions * np.maximum(
            means(self.inflation, spans) - self.taper, 0
        )
        return (
            count / inflation,
            None if self.fitted is None else self.fitted * count * self.taper / inflation,
        )


def means(values: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """The mean of `values` (frequency, ...) over each index range of `spans` (window, 2)."""
    total = np.concatenate([np.zeros_like(values[:1]), np.cumsum(values, axis=0)])
    count = (spans[:, 1] - spans[:, 0]).reshape(-1, *[1] * (values.ndim - 1))
    return (total[spans[:, 1]] - total[spans[:, 0]]) / count


def whiten(
    data: Periodogram, spectrum: np.ndarray, nulls: Sequence[Null], fitted: float | None = None
) -> dict[str | None, Whitened]:
    """`data` whitened by `spectrum` (frequency, p, p): jointly under the key None, and each channel on its own.

    `fitted` counts the independent bins per hertz that the estimate was made from, if those are other data.
    """
    floor = _core_inflation(data, spectrum, nulls)
    behind = None if fitted is None else data.df * fitted
    series: dict[str | None, np.ndarray] = {
        None: solve_lower(cholesky(spectrum), data.d.T[..., None])[..., 0]
    }
    if len(data.channels) > 1:
        single = data.d.T * np.where(psds(spectrum) > 0, psds(spectrum), np.nan) ** -0.5
        series |= {channel: single[:, [i]] for i, channel in enumerate(data.channels)}
    whitened = {}
    for name, z in series.items():
        least = data.inflation * (
            1 + (floor - 1) / z.shape[1]
        )  # a null is in one channel at a time
        measured = local_inflation(np.nan_to_num(z))
        inflation = np.where(floor > 1, np.maximum(measured, least), measured)
        whitened[name] = Whitened(data.f, z, inflation, floor > 1, data.inflation, data.df, behind)
    return whitened


def pooled(pieces: Sequence[Whitened]) -> Whitened:
    """Independent pieces of a record as one series."""
    if len(pieces) == 1:
        return pieces[0]
    arrays = {
        name: np.concatenate([getattr(p, name) for p in pieces])
        for name in ("f", "z", "inflation", "core")
    }
    fitted = 1 / sum(1 / piece.fitted for piece in pieces if piece.fitted)
    joined = replace(pieces[0], **arrays, taper=max(piece.taper for piece in pieces), fitted=fitted)
    return joined.where(np.argsort(joined.f, kind="stable"))


def _core_inflation(data: Periodogram, spectrum: np.ndarray, nulls: Sequence[Null]) -> np.ndarray:
    """(frequency,): `CORE_INFLATION` inside the core of any null, and 1 elsewhere."""
    floor = np.ones(len(data.f))
    for null in nulls:
        distance = np.abs(data.f - null.frequency)
        core = distance <= CORE_BINS * data.df
        near = distance <= CORE_REACH * null.frequency
        if null.channel in data.channels and near.any():
            psd = psds(spectrum)[:, data.channels.index(null.channel)]
            core |= near & (psd <= psd[near].min() * CORE_DEPTH ** (null.order / 2))
        floor[core] = np.maximum(
            floor[core], CORE_INFLATION.get(null.order, max(CORE_INFLATION.values()))
        )
    return floor
