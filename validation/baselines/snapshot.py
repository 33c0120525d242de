"""A few numbers from each stage of a run: enough to tell which stage moved, and where."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from lisa_noise.basis import is_tdi, rotate_spectrum, rotation
from lisa_noise.bins import average
from lisa_noise.constants import XYZ
from lisa_noise.inference.likelihood import whittle
from lisa_noise.linalg.algebra import RealImag
from lisa_noise.linalg.matrices import psds
from lisa_noise.settings import FitSettings
from validation.check import Band
from validation.checks import scores
from validation.checks.inspection import Inspected
from validation.checks.judge import NULL_MARGIN
from validation.data.dataset import Dataset

JOINT = "all"  # the whole matrix, beside each channel's PSD
INDEFINITE = 1e6  # [nats] for a bin where the estimate is indefinite: JSON has no infinity
MEAN_DRAWS = 250  # a posterior mean is taken to rest on no more independent draws than this
PARTS = 16  # interleaved sets of held-out bins, whose scatter gives the error of a change
LIKELIHOOD_BINS = 2000  # about as many as a fit has


@dataclass(frozen=True)
class Snapshot:
    """What a baseline keeps of a run. The tables are by channel, then by octave."""

    stages: dict[str, tuple[float, ...]]  # of order one, and stable against rounding
    octaves: tuple[Band, ...]
    kl: dict[str, tuple[float, ...]]  # [nats]; empty without a truth
    ratio: dict[str, tuple[float, ...]]  # the estimated PSD over the truth, or over the data
    draws: float | None = None  # independent draws behind the estimate, if it comes from chains
    bins: tuple[int, ...] = ()  # Fourier bins in each octave
    # Without a truth: -ln L of the held-out data [nats], with each octave in PARTS parts.
    loss: dict[str, tuple[tuple[float, ...], ...]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        score = self.kl or self.loss
        sizes = {len(values) for table in (score, self.ratio) for values in table.values()}
        if sizes != {len(self.octaves)} or score.keys() != {JOINT, *self.ratio}:
            raise ValueError("its scores do not match its octaves and channels")

    def scores(self, channel: str) -> np.ndarray:
        """(octave, part) [nats]: the KL in one part, or else the held-out loss."""
        return np.array(self.kl[channel])[:, None] if self.kl else np.array(self.loss[channel])

    @classmethod
    def joined(cls, segments: Sequence["Snapshot"]) -> "Snapshot":
        """That of a whole run, rounded. Scores add up over segments, and the rest is averaged."""

        def over(name: str, combine: Callable[..., np.ndarray], digits: int) -> dict:
            tables = [getattr(segment, name) for segment in segments]
            return {
                key: combine([table[key] for table in tables], axis=0).round(digits).tolist()
                for key in tables[0]
            }

        return cls(
            stages=over("stages", np.mean, 9),
            octaves=segments[0].octaves,
            kl=over("kl", np.sum, 2),
            ratio=over("ratio", np.mean, 4),
            draws=min((segment.draws for segment in segments if segment.draws), default=None),
            bins=tuple(np.sum([segment.bins for segment in segments], axis=0).tolist()),
            loss=over("loss", np.sum, 2),
        )


def snapshot(dataset: Dataset, inspected: Inspected, band: FitSettings) -> Snapshot:
    """That of one segment. TDI data are in X, Y and Z, whatever the basis of the run."""
    data = dataset.data
    channels = XYZ if is_tdi(data.channels) else data.channels
    octaves = scores.bands(np.geomspace(band.fmin, band.fmax, 1000), 2.0, least=40)
    octave = scores.band_index(data.f, octaves)
    bins = np.bincount(octave, minlength=len(octaves))

    def summed(values: np.ndarray) -> tuple[float, ...]:
        return tuple(np.bincount(octave, _finite(values), len(octaves)))

    estimate = rotate_spectrum(inspected.spectrum, data.channels, channels)
    if dataset.true_spectrum is None:
        power = np.abs(rotation(data.channels, channels) @ data.d).T ** 2
        reference = np.column_stack([np.array(summed(each))[octave] for each in power.T])
        reference /= bins[octave, None]
    else:
        truth = rotate_spectrum(dataset.true_spectrum, data.channels, channels)
        reference = psds(truth)
    ratios = dict(zip(channels, (psds(estimate) / reference).T, strict=True))

    kl, loss = {}, {}
    if dataset.true_spectrum is None:
        loss = _held_out_loss(dataset, inspected, channels, octaves)
    else:
        kl[JOINT] = summed(scores.divergence(estimate, truth))
        with np.errstate(all="ignore"):
            kl |= {name: summed(1 / r + np.log(r) - 1) for name, r in ratios.items()}
    ess = inspected.diagnostics.min_ess if inspected.diagnostics else np.nan
    return Snapshot(
        stages=_stages(dataset, channels, reference),
        octaves=tuple(octaves),
        kl=kl,
        ratio={name: summed(ratio / bins[octave]) for name, ratio in ratios.items()},
        draws=round(np.clip(ess, 1, MEAN_DRAWS)) if np.isfinite(ess) else None,
        bins=tuple(bins),
        loss=loss,
    )


def _finite(nats: np.ndarray) -> np.ndarray:
    return np.nan_to_num(nats, nan=INDEFINITE, posinf=INDEFINITE, neginf=INDEFINITE)


def _held_out_loss(
    dataset: Dataset, inspected: Inspected, channels: tuple[str, ...], octaves: list[Band]
) -> dict:
    """Whittle's -ln L of the whole matrix and of each PSD, as (octave, part) [nats]."""
    loss = {name: np.zeros((len(octaves), PARTS)) for name in (JOINT, *channels)}
    nulls = np.array([null.frequency for null in dataset.dips])
    for unseen, spectrum in zip(dataset.unseen, inspected.unseen, strict=True):
        piece = unseen.periodogram
        keep = np.all(np.abs(piece.f[:, None] / nulls - 1) > NULL_MARGIN, axis=1)
        spectrum = rotate_spectrum(spectrum[keep], piece.channels, channels)
        d = (rotation(piece.channels, channels) @ piece.d[:, keep]).T
        eigenvalues, eigenvectors = np.linalg.eigh(spectrum)
        along = np.einsum("fij,fi->fj", eigenvectors.conj(), d)
        with np.errstate(all="ignore"):
            joint = np.sum(np.log(eigenvalues) + np.abs(along) ** 2 / eigenvalues, axis=1)
            single = np.log(psds(spectrum)) + np.abs(d) ** 2 / psds(spectrum)
        cells = scores.band_index(piece.f[keep], octaves), np.flatnonzero(keep) % PARTS
        for name, terms in zip(loss, (joint, *single.T), strict=True):
            np.add.at(loss[name], cells, _finite(terms))
    return loss


def _stages(
    dataset: Dataset, channels: tuple[str, ...], reference: np.ndarray
) -> dict[str, tuple[float, ...]]:
    """`reference` (frequency, p) holds PSDs that do not depend on the estimate."""
    series, data, truth = dataset.series, dataset.data, dataset.truth
    rotate = rotation(data.channels, channels)
    stages = {}
    if dataset.response is not None:
        ends = series.t0 + np.array([0, series.duration])
        stages["orbits"] = list(dataset.response.light_travel_times(ends).ravel())
    stages["data"] = _fingerprint(rotate @ np.nan_to_num(series.values))
    stages["periodogram"] = _fingerprint(rotate @ data.d / np.sqrt(reference).T)
    stages["periodogram"] += [data.inflation, np.log(len(data.f))]
    if truth is not None:
        stages["data"] += list(np.log(reference).mean(axis=0))
        edges = np.geomspace(data.f[0], data.f[-1] + data.df, LIKELIHOOD_BINS + 1)
        bins = average(data, edges - data.df / np.pi)  # so that no edge falls on a Fourier bin
        fixed = RealImag.of(rotate_spectrum(truth.continuum(bins.f), XYZ, data.channels))
        stages["likelihood"] = [whittle(fixed, bins) / len(data.f)]
    return {name: tuple(map(float, values)) for name, values in stages.items()}


def _fingerprint(values: np.ndarray) -> list[float]:
    """Each row's log rms, and its projection on a chirp, which a change of value or place moves."""
    count = values.shape[1]
    rms = np.sqrt(np.mean(np.abs(values) ** 2, axis=1))
    chirp = np.cos(np.pi * np.arange(count) ** 2 / (2 * count))
    projection = (values.real + values.imag) @ chirp / (rms * np.sqrt(count))
    return [*np.log(rms), *projection]
