"""Judge one estimate against one stretch of data. Numbers only: nothing here draws, prints or writes."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from lisa_noise.fitting import Fit
from lisa_noise.records import Null
from lisa_noise.settings import FitSettings
from validation.check import Check, Verdict, share_budget, verdict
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
from validation.checks.nulls import null_checks
from validation.checks.whitened import Whitened, pooled, whiten
from validation.checks.whitening import conjugation_check, whitening_checks
from validation.data.dataset import Dataset
from validation.settings.limits import Limits

# What is left out of held-out data, whose nulls lie elsewhere and whose lines are wider than in the fitted part.
NULL_MARGIN = 0.015  # of the null's frequency: the drift's second order is then under 1%
LOPSIDED_MARGIN = (
    0.4  # the same if one end is missing or much shorter, so that the first order remains
)
FEATURE_BINS = 32  # Fourier bins: the taper's leakage is down by 1e6 there


@dataclass(frozen=True, eq=False)
class Judgement:
    checks: tuple[Check, ...]
    limits: Limits  # resolved
    inspected: Inspected | None = None  # None if the estimate is unusable
    whitened: dict[str, dict[str | None, Whitened]] = field(
        default_factory=dict
    )  # by data set, then channel
    divergence: np.ndarray | None = None  # (frequency,) [nats], if there is a truth
    scores: dict[str, float] = field(default_factory=dict)  # "kl" and "riae", if there is a truth

    @property
    def verdict(self) -> Verdict:
        return verdict(self.checks)


def judge(
    estimate: Estimate | UnusableError, evidence: Dataset, limits: Limits | None = None
) -> Judgement:
    """Run the checks that depend on the estimate. An estimator that failed is passed as its error."""
    data, truth = evidence.data, evidence.true_spectrum
    settings = getattr(estimate, "settings", None)
    settings = settings if isinstance(settings, FitSettings) else FitSettings()
    scenario = evidence.truth.scenario if evidence.truth else None
    limits = (limits or Limits()).resolved(scenario, len(data.f), data.f[-1], settings)
    assert limits.kl and limits.null_error
    try:
        if isinstance(estimate, UnusableError):
            raise estimate
        inspected = inspect(estimate, evidence)
    except UnusableError as error:
        return Judgement((unusable(error), *_not_reached(evidence)), limits)

    checks = convergence_checks(inspected.diagnostics, limits) + definiteness_checks(
        inspected, data.f
    )
    checks += null_checks(inspected.nulls, evidence.nulls, data, limits.null_error)
    nulls = evidence.nulls or inspected.nulls or evidence.dips
    whitened = _whitened(
        inspected, evidence, nulls, estimate.df if isinstance(estimate, Fit) else data.df
    )
    for name, series in whitened.items():
        checks += whitening_checks(name, series, nulls)
    if evidence.fitted:
        checks.append(conjugation_check(inspected.spectrum, whitened["fitted"][None]))
    if evidence.held_out and not evidence.unseen:
        detail = "The ends of the record are too short, or lost to gaps."
        checks.append(
            Check(
                "whitening.held_out", "Are the held-out data white?", "inconclusive", detail=detail
            )
        )

    divergence, summary = None, {}
    if "held_out" in whitened:
        summary["held_out_loss"] = _held_out_loss(inspected, evidence)
    if truth is None:
        checks.append(
            Check(
                "accuracy.kl",
                accuracy.KL_QUESTION,
                "not_applicable",
                detail="The data carry no truth.",
            )
        )
    else:
        divergence = scores.divergence(inspected.spectrum, truth)
        kl = float(np.nan_to_num(divergence.sum(), nan=np.inf, posinf=np.inf))
        summary = {"kl": kl, "riae": scores.riae(inspected.spectrum, truth)}
        checks.append(accuracy.kl_check(data.f, divergence, limits.kl))
        checks.append(accuracy.coverage_check(inspected, truth))
        checks.append(
            accuracy.follows_data_check(
                inspected, evidence, divergence, next(iter(whitened.values()))[None]
            )
        )
    return Judgement(
        tuple(share_budget(checks, limits.false_alarms)),
        limits,
        inspected,
        whitened,
        divergence,
        summary,
    )


def _held_out_loss(inspected: Inspected, evidence: Dataset) -> float:
    """-ln L, to rank estimators by. The same bins are left out for all of them, whatever nulls they report."""
    loss = 0.0
    for data, spectrum in zip(evidence.unseen, inspected.unseen, strict=True):
        keep = _away(data.f, data.df, [(null.frequency, NULL_MARGIN) for null in evidence.dips])
        loss -= scores.log_likelihood(spectrum[keep], data.d[:, keep])
    return float(np.nan_to_num(loss, nan=np.inf))


def _away(f: np.ndarray, df: float, features: list[tuple[float, float]]) -> np.ndarray:
    """(frequency,) bool: clear of each feature, given as its frequency and the share of that to keep clear."""
    keep = np.ones(len(f), bool)
    for centre, share in features:
        keep &= np.abs(f - centre) > max(share * centre, FEATURE_BINS * df)
    return keep


def _not_reached(evidence: Dataset) -> list[Check]:
    questions = {"whitening.fitted": "Does the estimate whiten the data?"}
    if evidence.truth is not None:
        questions["accuracy.kl"] = accuracy.KL_QUESTION
    return [
        Check(id, text, "inconclusive", detail="There is no usable estimate.")
        for id, text in questions.items()
    ]


def _whitened(
    inspected: Inspected, evidence: Dataset, nulls: Sequence[Null], df: float
) -> dict[str, dict[str | None, Whitened]]:
    """`df` [Hz] is the spacing of the bins that the estimate was made from: a stored fit's record may be shorter."""
    data, density = evidence.data, 1 / (df * evidence.data.inflation)
    name, behind = ("fitted", None) if evidence.fitted else ("given", density)
    whitened = {name: whiten(data, inspected.spectrum, nulls, behind)}
    pieces = [
        whiten(other, s, nulls, density)
        for other, s in zip(evidence.unseen, inspected.unseen, strict=True)
    ]
    if pieces and not evidence.held_out:
        whitened["independent"] = pieces[0]
    elif pieces:
        inflations = [other.inflation for other in evidence.unseen]
        margin = (
            NULL_MARGIN
            if len(pieces) == 2 and max(inflations) < 1.25 * min(inflations)
            else LOPSIDED_MARGIN
        )
        joined = {key: pooled([piece[key] for piece in pieces]) for key in pieces[0]}
        features = [(null.frequency, margin) for null in nulls] + [
            (line, 0.0) for line in inspected.lines
        ]
        keep = _away(joined[None].f, joined[None].df, features)
        whitened["held_out"] = {key: white.where(keep) for key, white in joined.items()}
    return whitened
