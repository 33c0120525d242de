"""Judge one estimate against one stretch of data. Nothing here draws, prints or writes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from lisa_noise.fitting import Fit
from lisa_noise.linalg.matrices import cholesky
from lisa_noise.periodogram import Periodogram
from lisa_noise.records import Null
from lisa_noise.settings import FitSettings
from validation.check import Check, Verdict, not_applicable, share_budget, verdict
from validation.checks import accuracy, scores
from validation.checks.convergence import convergence_checks
from validation.checks.inspection import (
    Estimate,
    Inspected,
    UnusableError,
    definiteness_checks,
    inspect,
    unusable,
)
from validation.checks.nulls import Match, match, null_checks
from validation.checks.tiles import Tile
from validation.checks.whitened import Whitened, pooled, whiten
from validation.checks.whitening import conjugation_check, gain_checks, whitening_checks
from validation.data.dataset import Dataset
from validation.settings.limits import Limits

# What is left out of held-out data, whose nulls lie elsewhere and whose lines are wider.
NULL_MARGIN = 0.015  # of the null's frequency: the drift's second order is then under 1%
LOPSIDED_MARGIN = 0.4  # if the two ends do not balance, so that the first order remains
BALANCED = 1.25  # the largest ratio between the amounts of data in two ends that balance
FEATURE_BINS = 32  # Fourier bins: the taper's leakage is down by 1e6 there

type WhitenedSets = dict[str, dict[str | None, Whitened]]  # by data set, then by channel


@dataclass(frozen=True, eq=False)
class Judgement:
    """One estimator on one stretch of data."""

    checks: tuple[Check, ...] = ()
    limits: Limits = field(default_factory=Limits)  # resolved
    # "kl" and "riae" with a truth, and "held_out_loss" without one.
    scores: dict[str, float] = field(default_factory=dict)
    nulls: Sequence[Null] = ()  # the estimate's
    matches: Sequence[Match] = ()  # those with the orbits'
    days: tuple[float, float] = (0.0, 0.0)  # from the record's first sample
    seconds: float = 0.0  # that the estimator took
    tile: Tile | None = None  # its part in the checks and figures of a long record
    # The rest is large, and is kept only for the stretch that the report shows.
    dataset: Dataset | None = None
    estimate: Any = None
    inspected: Inspected | None = None  # None if the estimate is unusable
    whitened: WhitenedSets = field(default_factory=dict)
    divergence: np.ndarray | None = None  # (frequency,) [nats], if there is a truth

    @property
    def verdict(self) -> Verdict:
        """What its required checks say together."""
        return verdict(self.checks)

    @property
    def data(self) -> Periodogram:
        """The dataset's Fourier bins, with any short gaps integrated out under the estimate."""
        assert self.dataset is not None and self.inspected is not None
        z = next(iter(self.whitened.values()))[None].z
        if not len(self.dataset.conditioned.holes) or not np.isfinite(z).all():
            return self.dataset.data
        d = np.einsum("fij,fj->if", cholesky(self.inspected.spectrum), z)
        return replace(self.dataset.data, d=d)

    def without_arrays(self) -> "Judgement":
        """Only what is small enough to keep for every week of a mission."""
        return replace(
            self, dataset=None, estimate=None, inspected=None, whitened={}, divergence=None
        )


def judge(
    estimate: Estimate | UnusableError,
    dataset: Dataset,
    limits: Limits | None = None,
    blind: Sequence[Estimate | UnusableError] = (),
) -> Judgement:
    """Run the checks that depend on the estimate. An estimator that failed is passed as its error.

    `blind` holds, for each held-out piece of the dataset, an estimate that was made without it.
    """
    data = dataset.data
    settings = getattr(estimate, "settings", None)
    settings = settings if isinstance(settings, FitSettings) else FitSettings()
    limits = (limits or Limits()).resolved(len(data.f), len(data.channels), settings)
    assert limits.null_error
    try:
        inspected = inspect(estimate, dataset, blind)
    except UnusableError as error:
        return Judgement((unusable(error), *_not_reached(dataset)), limits, dataset=dataset)

    checks = convergence_checks(inspected.diagnostics, limits)
    checks += definiteness_checks(inspected, data.f)
    checks += null_checks(inspected.nulls, dataset.nulls, data, limits.null_error)
    nulls = dataset.nulls or inspected.nulls or dataset.dips
    df = estimate.df if isinstance(estimate, Fit) else data.df
    whitened = _whitened(inspected, dataset, nulls, df)
    checks += _whitening_checks(inspected, dataset, whitened, nulls)

    divergence, summary = None, {}
    if dataset.true_spectrum is not None:
        assert limits.kl
        divergence = scores.divergence(inspected.spectrum, dataset.true_spectrum)
        summary = _against_truth(inspected, dataset, divergence, whitened)
        checks.append(
            accuracy.kl_check(data.f, divergence, dataset.whitened_by_truth[1], limits.kl)
        )
        checks.append(accuracy.coverage_check(inspected, dataset.true_spectrum))
        checks.append(accuracy.follows_data_check(summary))
    else:
        why = "The data carry no truth."
        checks.append(not_applicable("accuracy.kl", accuracy.KL_QUESTION, why))
        if "held_out" in whitened:
            summary = {"held_out_loss": _held_out_loss(inspected, dataset)}
    return Judgement(
        tuple(share_budget(checks, limits.false_alarms)),
        limits,
        summary,
        nulls=inspected.nulls or (),
        matches=match(inspected.nulls or (), dataset.nulls) if dataset.nulls else (),
        dataset=dataset,
        estimate=estimate,
        inspected=inspected,
        whitened=whitened,
        divergence=divergence,
    )


def _not_reached(dataset: Dataset) -> list[Check]:
    questions = {"whitening.fitted": "Does the estimate whiten the data?"}
    if dataset.truth is not None:
        questions["accuracy.kl"] = accuracy.KL_QUESTION
    detail = "There is no usable estimate."
    return [Check(id, text, "inconclusive", detail=detail) for id, text in questions.items()]


def _whitening_checks(
    inspected: Inspected, dataset: Dataset, whitened: WhitenedSets, nulls: Sequence[Null]
) -> list[Check]:
    checks = [c for name, series in whitened.items() for c in whitening_checks(name, series, nulls)]
    if dataset.fitted:
        joint = whitened["fitted"][None]
        checks += gain_checks(inspected.spectrum, joint, dataset.data.channels)
        checks.append(conjugation_check(inspected.spectrum, joint))
    if dataset.held_out and not dataset.unseen:
        question = "Are the held-out data white?"
        detail = "The ends of the record, or its middle, are too short or lost to gaps."
        checks.append(Check("whitening.held_out", question, "inconclusive", detail=detail))
    return checks


def _against_truth(
    inspected: Inspected, dataset: Dataset, divergence: np.ndarray, whitened: WhitenedSets
) -> dict[str, float]:
    estimate, truth = inspected.spectrum, dataset.true_spectrum
    assert truth is not None
    summary = {
        "kl": float(np.nan_to_num(divergence.sum(), nan=np.inf, posinf=np.inf)),
        "riae": scores.riae(estimate, truth),
    }
    if inspected.draws is not None and dataset.fitted:
        white, intact = dataset.whitened_by_truth
        estimate, truth, nats = estimate[intact], truth[intact], divergence[intact]
        d = np.einsum("fij,jf->if", cholesky(truth), white[:, intact])
        summary["gain"] = scores.log_likelihood(estimate, d) - scores.log_likelihood(truth, d)
        summary["gain_if_blind"] = -float(nats.sum())
        summary["gain_variance"] = 2 * float(nats @ whitened["fitted"][None].inflation[intact])
    return summary


def _held_out_loss(inspected: Inspected, dataset: Dataset) -> float:
    """-ln L, to rank estimators by. All lose the same bins, whatever nulls they report."""
    loss = 0.0
    for piece, spectrum in zip(dataset.unseen, inspected.unseen, strict=True):
        data = piece.periodogram
        keep = _away(data.f, data.df, [(null.frequency, NULL_MARGIN) for null in dataset.dips])
        loss -= scores.log_likelihood(spectrum[keep], data.d[:, keep])
    return float(np.nan_to_num(loss, nan=np.inf))


def _away(f: np.ndarray, df: float, features: list[tuple[float, float]]) -> np.ndarray:
    """(frequency,) bool: clear of each feature, a frequency with the share of it to keep clear."""
    keep = np.ones(len(f), bool)
    for centre, share in features:
        keep &= np.abs(f - centre) > max(share * centre, FEATURE_BINS * df)
    return keep


def _whitened(
    inspected: Inspected, dataset: Dataset, nulls: Sequence[Null], df: float
) -> WhitenedSets:
    """`df` [Hz] spaces the bins that the estimate was made from. A stored fit's may be wider."""
    density = 1 / (df * dataset.data.inflation)
    if dataset.fitted:
        whitened = {"fitted": whiten(dataset.conditioned, inspected.spectrum, nulls)}
    else:
        whitened = {"given": whiten(dataset.conditioned, inspected.spectrum, nulls, density)}
    if dataset.training is not None:
        density = 1 / (dataset.training.data.df * dataset.training.data.inflation)
    pieces = [
        whiten(piece, spectrum, nulls, density)
        for piece, spectrum in zip(dataset.unseen, inspected.unseen, strict=True)
    ]
    if pieces and dataset.held_out:
        inflations = [piece.periodogram.inflation for piece in dataset.unseen]
        balanced = len(pieces) == 2 and max(inflations) < BALANCED * min(inflations)
        margin = NULL_MARGIN if balanced else LOPSIDED_MARGIN
        features = [(null.frequency, margin) for null in nulls]
        features += [(line, 0.0) for line in inspected.lines]
        joined = {key: pooled([piece[key] for piece in pieces]) for key in pieces[0]}
        keep = _away(joined[None].f, joined[None].df, features)
        whitened["held_out"] = {key: white.where(keep) for key, white in joined.items()}
    elif pieces:
        whitened["independent"] = pieces[0]
    return whitened
