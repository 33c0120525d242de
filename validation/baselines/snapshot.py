"""A few numbers from each stage of a run, enough to tell which stage moved and where the estimate's error lies."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from lisa_noise.basis import rotate_spectrum, rotation
from lisa_noise.bins import average
from lisa_noise.constants import XYZ
from lisa_noise.inference.likelihood import whittle
from lisa_noise.linalg.algebra import RealImag
from lisa_noise.linalg.matrices import psds
from lisa_noise.settings import FitSettings
from validation.check import Band
from validation.checks import scores
from validation.checks.inspection import Inspected
from validation.data.dataset import Dataset

JOINT = "all"  # the whole matrix, beside each channel's PSD
INDEFINITE = 1e6  # [nats] for a bin where the estimate is indefinite: JSON has no infinity
MEAN_DRAWS = 250  # a posterior mean is taken to rest on no more independent draws than this


@dataclass(frozen=True)
class Snapshot:
    stages: dict[str, tuple[float, ...]]  # of order one, and stable against rounding
    octaves: tuple[Band, ...]
    kl: dict[str, tuple[float, ...]]  # [nats] in each octave: of the whole matrix, and of each PSD
    ratio: dict[
        str, tuple[float, ...]
    ]  # mean of the estimated PSD over the true one, in each octave
    draws: float | None = None  # independent draws behind the estimate, if it comes from chains

    @classmethod
    def joined(cls, segments: Sequence["Snapshot"]) -> "Snapshot":
        """KL adds up over the segments, and the rest is averaged."""

        def over(
            name: str, combine: Callable[..., np.ndarray], digits: int
        ) -> dict[str, tuple[float, ...]]:
            tables = [getattr(segment, name) for segment in segments]
            return {
                key: tuple(combine([t[key] for t in tables], axis=0).round(digits).tolist())
                for key in tables[0]
            }

        draws = min((segment.draws for segment in segments if segment.draws), default=None)
        return cls(
            over("stages", np.mean, 9),
            segments[0].octaves,
            over("kl", np.sum, 2),
            over("ratio", np.mean, 4),
            draws,
        )


def snapshot(evidence: Dataset, inspected: Inspected, band: FitSettings) -> Snapshot:
    """Of one segment, in X, Y and Z whatever the basis of the run. `Snapshot.joined` rounds it."""
    assert evidence.true_spectrum is not None
    f, channels = evidence.data.f, evidence.data.channels
    estimate, truth = (
        rotate_spectrum(each, channels, XYZ)
        for each in (inspected.spectrum, evidence.true_spectrum)
    )
    octaves = scores.bands(np.geomspace(band.fmin, band.fmax, 1000), 2.0, least=40)
    index = scores.band_index(f, octaves)

    def summed(values: np.ndarray) -> tuple[float, ...]:
        return tuple(np.bincount(index, np.nan_to_num(values, nan=INDEFINITE), len(octaves)))

    ratios = dict(zip(XYZ, (psds(estimate) / psds(truth)).T, strict=True))
    with np.errstate(all="ignore"):
        kl = {JOINT: scores.divergence(estimate, truth)} | {
            name: 1 / r + np.log(r) - 1 for name, r in ratios.items()
        }
    counts = np.maximum(np.bincount(index, minlength=len(octaves)), 1)
    ess = inspected.diagnostics.min_ess if inspected.diagnostics else np.nan
    return Snapshot(
        _stages(evidence, truth),
        tuple(octaves),
        {name: summed(values) for name, values in kl.items()},
        {name: summed(values / counts[index]) for name, values in ratios.items()},
        round(min(max(ess, 1), MEAN_DRAWS)) if np.isfinite(ess) else None,
    )


def _stages(evidence: Dataset, truth: np.ndarray) -> dict[str, tuple[float, ...]]:
    """Logarithms of sizes, and projections on a chirp, which any change of a sample's value or place moves."""
    series, data, response = evidence.series, evidence.data, evidence.response
    assert response is not None
    to_xyz = rotation(data.channels, XYZ)

    def fingerprint(values: np.ndarray) -> list[float]:
        size = np.sqrt(np.mean(np.abs(values) ** 2, axis=1))
        chirp = np.cos(np.pi * np.arange(values.shape[1]) ** 2 / (2 * values.shape[1]))
        return [
            *np.log(size),
            *((values.real + values.imag) @ chirp / size / np.sqrt(values.shape[1])),
        ]

    edges = np.geomspace(data.f[0], data.f[-1] + data.df, 2001) - data.df / np.pi
    bins = average(data, edges)
    assert evidence.truth is not None
    fixed = RealImag.of(rotate_spectrum(evidence.truth.continuum(bins.f), XYZ, data.channels))
    stages = {
        "orbits": response.light_travel_times(series.t0 + np.array([0, series.duration])).ravel(),
        "data": [
            *fingerprint(to_xyz @ np.nan_to_num(series.values)),
            *np.log(psds(truth)).mean(axis=0),
        ],
        "periodogram": [
            *fingerprint((to_xyz @ data.d) / np.sqrt(psds(truth)).T),
            data.inflation,
            np.log(len(data.f)),
        ],
        "likelihood": [whittle(fixed, bins) / len(data.f)],
    }
    return {name: tuple(map(float, values)) for name, values in stages.items()}
