"""The paper's model under both likelihoods, beside the matrix model. Its failures are findings."""

import logging
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

import lisa_noise
from lisa_noise.basis import rotate_spectrum
from lisa_noise.errors import InputError
from lisa_noise.linalg.matrices import cholesky, definite, psds, solve_lower
from lisa_noise.settings import FitSettings
from validation.check import Check, bounded
from validation.checks import scores, significance
from validation.checks.nulls import match
from validation.content import Curve, Figure, Panel, Section, Table
from validation.data.dataset import Dataset
from validation.wording import band_name, frequency_unit

TITLE = "The paper's model beside ours"
KS_LEVEL = 0.01
COLUMNS = (
    "Model",
    "KL [nats]",
    "Indefinite bins [%]",
    "Null errors [%]",
    "Whitened variance",
    "Normality p",
    "R-hat",
    "Time [s]",
)
NOTE = (
    "KL leaves out the indefinite bins, and swings with the nearly singular ones beside them. "
    "Null errors are the worst channel's, by rising frequency; in A/E/T, 0 means between the "
    "nulls of X, Y and Z. The variance is that of the data whitened by the whole matrix, which "
    "an indefinite one cannot do. Normality is the Kolmogorov-Smirnov test of the worst channel "
    "divided by its own PSD. A fit by the laplace sampler has no chains, so no R-hat."
)

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class ScoredFit:
    """A fit, and how it scores on the data it was made from."""

    name: str
    fit: lisa_noise.Fit
    dataset: Dataset
    seconds: float | None = None

    @cached_property
    def spectrum(self) -> np.ndarray:
        """(frequency, p, p) in the data's channels, whatever the fit's."""
        data = self.dataset.data
        return rotate_spectrum(self.fit.spectrum(data.f), self.fit.channels, data.channels)

    @cached_property
    def indefinite(self) -> np.ndarray:
        """(frequency,): where the fit is no covariance."""
        return ~definite(self.spectrum)

    @cached_property
    def divergence(self) -> np.ndarray | None:
        """(frequency,) [nats]; NaN in the indefinite bins."""
        truth = self.dataset.true_spectrum
        return None if truth is None else scores.divergence(self.spectrum, truth)

    @property
    def kl(self) -> float:
        """From the truth, without the indefinite bins [nats]; NaN if there is no truth."""
        return math.nan if self.divergence is None else float(np.nansum(self.divergence))

    @cached_property
    def null_errors(self) -> list[float]:
        """The worst channel's, by rising frequency [%]; infinite for a null that was missed."""
        matches = match(self.fit.nulls, self.dataset.nulls) if self.dataset.nulls else []
        numbers = sorted({each.number for each in matches})
        return [
            100 * max(abs(each.error) for each in matches if each.number == number)
            for number in numbers
        ]

    @cached_property
    def whitened(self) -> np.ndarray:
        """(frequency, p): each channel over the root of its own PSD, as in the paper."""
        return self.dataset.data.d.T / np.sqrt(psds(self.spectrum))

    @cached_property
    def normality(self) -> float:
        """The p-value of the worst channel of `whitened`, allowing for all channels' trials."""
        size, channels = self.whitened.shape
        distance = max(map(significance.normal_distance, self.whitened.T))
        independent = 2 * size / self.dataset.data.inflation
        return min(channels * float(special.kolmogorov(distance * np.sqrt(independent))), 1)

    def row(self) -> tuple[str | float | None, ...]:
        """Its cells under `COLUMNS`."""
        variance: str | float = "refused"
        if not self.indefinite.any():
            white = solve_lower(cholesky(self.spectrum), self.dataset.data.d.T[..., None])
            variance = float(np.mean(np.abs(white) ** 2))
        errors = [f"{error:.2g}" if error < math.inf else "missed" for error in self.null_errors]
        nulls = ", ".join(errors) or None
        rhat: str | float = self.fit.diagnostics.max_rhat
        if not self.fit.diagnostics.converged:
            rhat = f"not converged ({rhat:.3g})".replace(" (nan)", "")
        seconds = None if self.seconds is None else round(self.seconds, 1)
        share, normality = 100 * float(self.indefinite.mean()), f"{self.normality:.1g}"
        return self.name, self.kl, share, nulls, variance, normality, rhat, seconds


def fitted(name: str, dataset: Dataset, settings: FitSettings) -> ScoredFit:
    """Fit the conditioned data of `dataset`, and time that."""
    log.info("Fitting: %s", name)
    start = time.perf_counter()
    fit = lisa_noise.fit(dataset.conditioned, settings)
    return ScoredFit(name, fit, dataset, time.perf_counter() - start)


def table(entries: Sequence[ScoredFit]) -> Table:
    """One row for each fit."""
    return Table(TITLE, COLUMNS, tuple(entry.row() for entry in entries), NOTE, summary=True)


def figures(entries: Sequence[ScoredFit]) -> tuple[Figure, ...]:
    """Where each fit loses its nats, if the truth is known."""
    f = entries[0].dataset.data.f
    name, unit = frequency_unit(f[-1])
    bands = scores.bands(f, 2**0.25, least=8)
    index, x = scores.band_index(f, bands), np.sqrt(np.prod(bands, axis=1)) / unit

    def panel(title: str, ylabel: str, values: list[np.ndarray], ylog: bool) -> Panel:
        curves = (
            Curve(entry.name, x, y, "steps") for entry, y in zip(entries, values, strict=True)
        )
        return Panel(tuple(curves), title, f"Frequency [{name}]", ylabel, True, ylog)

    shares = [100 * np.bincount(index, entry.indefinite) / np.bincount(index) for entry in entries]
    panels = [panel("Bins that are not positive definite", "[%]", shares, False)]
    losses = [
        np.bincount(index, np.nan_to_num(each.divergence))
        for each in entries
        if each.divergence is not None
    ]
    if losses:
        positive = [np.where(loss > 0, loss, np.nan) for loss in losses]
        panels.insert(0, panel("KL from the truth", "[nats]", positive, True))
    return (Figure("By quarter octave. Indefinite bins have no KL.", tuple(panels), 2),)


def _findings(entry: ScoredFit, key: str) -> list[Check]:
    bad = entry.dataset.data.f[entry.indefinite]
    band = (float(bad[0]), float(bad[-1])) if len(bad) else None
    return [
        bounded(
            f"blocked.{key}_definite",
            f"Is the fit '{entry.name}' positive definite in every bin?",
            len(bad),
            0,
            unit="bins",
            basis="an indefinite matrix is no covariance.",
            detail=f"It is indefinite in {len(bad):,} bins, from {band_name(band)}."
            if band
            else "It is.",
            causes="Coherencies that are fitted one at a time need not be possible together.",
            band=band,
            required=False,
        ),
        bounded(
            f"blocked.{key}_normality",
            f"Does the fit '{entry.name}' whiten each channel to a normal law?",
            entry.normality,
            KS_LEVEL,
            at_least=True,
            basis="a Kolmogorov-Smirnov test at 1%.",
            causes="Eight knots and an inverse Lorentzian per null are too stiff for a week.",
            required=False,
        ),
    ]


def compare(
    dataset: Dataset,
    seed: int,
    matrix_fit: lisa_noise.Fit | None = None,
    matrix_seconds: float | None = None,
) -> Section:
    """Fit the three with the laplace sampler, but take `matrix_fit` if there is one already."""
    band = dataset.conditioned.band
    quick = FitSettings(sampler="laplace", fmin=band[0], fmax=band[1], seed=seed)
    entries, checks = [], []
    text = (
        "The paper's Akima splines and inverse Lorentzians, at their posterior's peak under the "
        "blocked and the full likelihood. The verdict is not about them. The command reproduce "
        "samples both posteriors."
    )
    for likelihood in ("blocked", "full"):
        settings, key = replace(quick, model="akima", likelihood=likelihood), f"akima_{likelihood}"
        try:
            entries.append(fitted(f"Akima, {likelihood}", dataset, settings))
            checks += _findings(entries[-1], key)
        except (InputError, np.linalg.LinAlgError) as error:
            question = f"Can the Akima model be fitted under the {likelihood} likelihood?"
            checks.append(
                Check(f"blocked.{key}", question, "fail", detail=str(error), required=False)
            )
    if matrix_fit is None:
        entries.append(fitted("Matrix", dataset, quick))
    else:
        entries.append(ScoredFit("Matrix", matrix_fit, dataset, matrix_seconds))
    return Section(TITLE, text, tuple(checks), (table(entries),), figures(entries))
