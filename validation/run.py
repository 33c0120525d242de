"""A whole validation: data, estimators, checks and the report's content."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import lisa_noise
from lisa_noise.errors import InputError
from validation import findings
from validation.baselines.regression import regression_section
from validation.baselines.snapshot import Snapshot, snapshot
from validation.check import Check
from validation.checks import segments
from validation.checks.inspection import UnusableError, attempt
from validation.checks.judge import Judgement, judge
from validation.checks.nulls import match
from validation.checks.properties import property_checks
from validation.checks.segments import Outcome
from validation.content import Section
from validation.data.dataset import Dataset
from validation.estimators import Estimator
from validation.report import sections
from validation.request import Request, resolve
from validation.results import Results

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Run:
    results: Results
    files: dict[str, Callable[[Path], object]]  # the fits, for `write_run`


class Timings(Counter[str]):
    """Seconds by step."""

    @contextmanager
    def step(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        try:
            yield
        finally:
            self[name] += time.perf_counter() - start  # type: ignore[assignment]


@dataclass(frozen=True, eq=False)
class Shown:
    """The segment whose figures the report shows, for the estimator under test."""

    outcome: Outcome
    evidence: Dataset
    estimate: Any
    judgement: Judgement


@dataclass
class _Progress:
    """What builds up as the segments go by. Only one segment's data are kept."""

    outcomes: list[list[Outcome]]  # by estimator, then segment
    shown: Shown | None = None
    snapshots: list[Snapshot] = field(default_factory=list)
    files: dict[str, Callable[[Path], object]] = field(default_factory=dict)
    findings: list[Section] = field(default_factory=list)
    refused: list[tuple[tuple[float, float], InputError]] = field(default_factory=list)


def validate(*estimators: Callable[..., Any], **options: Any) -> Results:
    """Validate functions from a `TimeSeries` to an estimate, or with none, our own fit. Options are config.toml's."""
    return run(resolve(options, estimators)).results


def run(request: Request) -> Run:
    timings, source = Timings(), request.source
    progress = _Progress([[] for _ in request.estimators])
    with timings.step("data"):
        pieces = source.segments()
    for number, days in enumerate(source.bounds, 1):
        with timings.step("data"):
            series = next(pieces)
            try:
                evidence = source.evidence(series, stored=request.settings.fit is not None)
            except InputError as error:
                progress.refused.append((days, error))
                continue
        if len(source.bounds) > 1:
            log.info("Segment %d of %d: days %.4g to %.4g", number, len(source.bounds), *days)
        file = f"fit_{number}.nc" if len(source.bounds) > 1 else "fit.nc"
        estimate = _segment(request, evidence, days, file, progress, timings)
        log.info("Searching the data for what should not be there")
        with timings.step("findings"):
            lines = estimate.lines if isinstance(estimate, lisa_noise.Fit) else ()
            found = findings.find(
                series, evidence.response, lines, request.fit.fmin, request.fit.fmax
            )
            progress.findings.append(findings.section(found, days[0]))
    if progress.shown is None:
        raise progress.refused[0][1]
    return Run(_results(request, progress, progress.shown, timings), progress.files)


def _segment(
    request: Request,
    evidence: Dataset,
    days: tuple[float, float],
    file: str,
    progress: _Progress,
    timings: Timings,
) -> Any:
    """Judge every estimator on one segment, and return the estimate under test."""
    shown = _judged(request, request.estimators[0], evidence, days, timings)
    progress.outcomes[0].append(shown.outcome)
    for outcomes, estimator in zip(progress.outcomes[1:], request.estimators[1:], strict=True):
        outcomes.append(_judged(request, estimator, evidence, days, timings).outcome)
    if progress.shown is None or shown.outcome.badness > progress.shown.outcome.badness:
        progress.shown = shown
    if isinstance(shown.estimate, lisa_noise.Fit):
        progress.files[file] = replace(shown.estimate, model=None).save
    with timings.step("checks"):
        if evidence.truth is not None and shown.judgement.inspected is not None:
            progress.snapshots.append(snapshot(evidence, shown.judgement.inspected, request.fit))
    return shown.estimate


def _judged(
    request: Request,
    estimator: Estimator,
    evidence: Dataset,
    days: tuple[float, float],
    timings: Timings,
) -> Shown:
    log.info("Estimating: %s", estimator.name)
    before = timings["fit"]
    with timings.step("fit"):
        try:
            estimate = estimator.estimate(evidence)
        except UnusableError as error:
            estimate = error
    log.info("Checking the estimate")
    with timings.step("checks"):
        judgement = judge(estimate, evidence, request.settings.limits)
    nulls = (judgement.inspected and judgement.inspected.nulls) or ()
    matches = match(nulls, evidence.nulls) if evidence.nulls else ()
    outcome = Outcome(
        days, judgement.checks, judgement.scores, timings["fit"] - before, nulls, matches
    )
    return Shown(outcome, evidence, estimate, judgement)


def _results(request: Request, progress: _Progress, shown: Shown, timings: Timings) -> Results:
    limits, outcomes = shown.judgement.limits, progress.outcomes[0]
    by_estimator = [segments.merged(each, limits.false_alarms) for each in progress.outcomes]
    log.info("Testing the library's properties")
    with timings.step("properties"):
        checks = by_estimator[0] + property_checks(shown.estimate) + _refusals(progress.refused)
    taken = (
        Snapshot.joined(progress.snapshots) if len(progress.snapshots) == len(outcomes) else None
    )
    parts = []
    if request.baseline is not None:
        parts.append(regression_section(request.baseline, request.scenario, taken, limits))
    if len(request.estimators) > 1:
        names = [estimator.name for estimator in request.estimators]
        parts.append(sections.ranking(names, progress.outcomes, by_estimator))
    if len(request.source.bounds) > 1:
        parts.append(segments.segments_section(outcomes, shown.outcome))
    with timings.step("figures"):
        found = segments.joined_section(progress.findings, outcomes)
        parts += sections.of_estimate(
            checks, shown.evidence, shown.judgement, found, len(outcomes) == 1
        )
    if request.settings.compare and len(shown.evidence.data.channels) == 3:
        with timings.step("comparison"):
            parts.insert(-1, _comparison(request, shown))
    data: dict[str, Any] = {"estimator": request.estimators[0].name, "scenario": request.scenario}
    data |= {"scores": [{"days": each.days, **each.scores} for each in outcomes], "snapshot": taken}
    data["fits"] = list(progress.files)
    return Results(
        "LISA noise validation",
        f"{request.source}. Estimator: {request.estimators[0].name}.",
        tuple(parts),
        notices=request.source.notices,
        settings=request.options,
        timings=dict(timings),
        data=data,
    )


def _comparison(request: Request, shown: Shown) -> Section:
    """On the segment that the report shows. Whatever goes wrong in the other models' fits is a finding."""
    from validation.checks import comparison  # the Akima model is loaded only here

    fit, evidence = request.fit, shown.evidence
    ours = (
        (shown.estimate, shown.outcome.seconds)
        if isinstance(shown.estimate, lisa_noise.Fit) and fit.model == "matrix"
        else ()
    )
    try:
        return attempt(
            "It",
            lambda: comparison.compare(
                evidence.series, evidence.truth, (fit.fmin, fit.fmax), fit.seed, *ours
            ),
        )
    except UnusableError as error:
        check = Check(
            "blocked.comparison",
            "Can the models be compared?",
            "fail",
            detail=str(error),
            required=False,
        )
        return Section(comparison.TITLE, checks=(check,))


def _refusals(refused: Sequence[tuple[tuple[float, float], InputError]]) -> list[Check]:
    if not refused:
        return []
    detail = " ".join(
        f"Days {start:.4g} to {stop:.4g}: {error}" for (start, stop), error in refused[:5]
    )
    question = "Could every segment be judged?"
    return [
        Check(
            "whitening.segments",
            question,
            "inconclusive",
            len(refused),
            0,
            unit="refused",
            detail=detail,
        )
    ]
