"""A whole validation: read and condition each stretch once, estimate, judge, and report."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

import lisa_noise
from lisa_noise.errors import InputError
from validation import budget, findings
from validation.baselines.known import with_known_failures
from validation.baselines.regression import regression_section
from validation.baselines.snapshot import Snapshot, snapshot
from validation.check import Check
from validation.checks import accuracy, costs, scores, segments, tiles
from validation.checks.inspection import UnusableError, attempt
from validation.checks.judge import Judgement, judge
from validation.content import Section
from validation.data.dataset import Dataset
from validation.data.reading import Days
from validation.estimators.estimating import Estimating
from validation.estimators.welch import welch
from validation.report import sections
from validation.request import Request, resolve
from validation.results import Results

log = logging.getLogger(__name__)


class Timings(Counter[str]):
    """Seconds by step."""

    @contextmanager
    def step(self, name: str) -> Iterator[None]:
        """Add the time that a block takes to the step `name`."""
        start = time.perf_counter()
        try:
            yield
        finally:
            self[name] += time.perf_counter() - start  # type: ignore[assignment]


@dataclass
class _Progress:
    """What builds up as the stretches go by."""

    judgements: list[list[Judgement]]  # by estimator, then stretch; without their arrays
    shown: Judgement | None = None  # the worst of the first estimator's, with its arrays
    snapshots: list[Snapshot] = field(default_factory=list)
    files: dict[str, Callable[[Path], object]] = field(default_factory=dict)
    found: list[tuple[Days, findings.Findings]] = field(default_factory=list)
    refused: list[tuple[Days, InputError]] = field(default_factory=list)


def validate(*estimators: Callable[..., Any], **options: Any) -> Results:
    """Validate your estimators, or with none, our own fit.

    Parameters
    ----------
    *estimators : callable
        Functions from a `TimeSeries` to an object with `spectrum(f)`. The verdict is about the
        first, and the others are ranked beside it.
    **options
        The keys of a settings file, such as `data`, `days`, `quick` and `limits`.

    Returns
    -------
    Results
        With `verdict` and `checks`. Nothing is written to disk.
    """
    return run(resolve(options, estimators))


def run(request: Request) -> Results:
    """Judge every estimator of `request` on every stretch of its data."""
    timings, source = Timings(), request.source
    with timings.step("data"):
        pieces = source.pieces()
    with timings.step("fit"):
        estimating = [Estimating.start(estimator, source) for estimator in request.estimators]
    progress = _Progress([[] for _ in estimating])
    for number, (days, series) in enumerate(pieces, 1):
        with timings.step("data"):
            try:
                dataset = source.dataset(series, stored=request.settings.fit is not None)
            except InputError as error:
                progress.refused.append((days, error))
                continue
        judgements = [judge_stretch(request, each, dataset, days, timings) for each in estimating]
        for kept, judgement in zip(progress.judgements, judgements, strict=True):
            kept.append(judgement.without_arrays())
        _follow(request, judgements[0], progress, timings)
        fit, name = estimating[0].whole, "fit.nc"
        if fit is None:
            fit = judgements[0].estimate
            name = f"fit_{number}.nc" if len(source.tiles) > 1 else name
        if isinstance(fit, lisa_noise.Fit) and request.settings.fit is None:
            progress.files[name] = fit.save
    if progress.shown is None:
        raise progress.refused[0][1]
    return _results(request, progress, estimating[0].whole is not None, timings)


def judge_stretch(
    request: Request, estimating: Estimating, dataset: Dataset, days: Days, timings: Timings
) -> Judgement:
    """Make the estimate for one of the source's tiles, and judge it."""
    before = timings["fit"]
    with timings.step("fit"):
        estimate = estimating.estimate(dataset)
    seconds = timings["fit"] - before + estimating.seconds / len(request.source.tiles)
    with timings.step("fit"):
        blind = estimating.blind(dataset)
    log.info("Checking the estimate")
    with timings.step("checks"):
        judgement = judge(estimate, dataset, request.settings.limits, blind)
        tile = None
        if judgement.inspected is not None and len(request.source.tiles) > 1:
            own = next(iter(judgement.whitened.values()))
            tile = tiles.summarise(days, dataset, judgement.inspected, own, judgement.divergence)
    return replace(judgement, days=days, seconds=seconds, tile=tile)


def _follow(request: Request, judgement: Judgement, progress: _Progress, timings: Timings) -> None:
    """What is done for the estimator under test alone."""
    dataset, estimate = judgement.dataset, judgement.estimate
    assert dataset is not None
    if progress.shown is None or segments.badness(judgement) > segments.badness(progress.shown):
        progress.shown = judgement
    with timings.step("checks"):
        if judgement.inspected is not None and dataset.unseen:
            progress.snapshots.append(snapshot(dataset, judgement.inspected, request.fit))
    log.info("Searching the data for what should not be there")
    with timings.step("findings"):
        lines = estimate.lines if isinstance(estimate, lisa_noise.Fit) else ()
        band = dataset.conditioned.band
        found = findings.find(dataset.conditioned, dataset.response, lines, *band)
        progress.found.append((judgement.days, found))


def _results(request: Request, progress: _Progress, in_time: bool, timings: Timings) -> Results:
    """`in_time` says that the estimate under test is one for the whole of a long record."""
    shown, judgements = progress.shown, progress.judgements[0]
    assert shown is not None and shown.dataset is not None
    with timings.step("checks"):
        found = findings.joined(progress.found)
        by_estimator = [segments.merged(each, found.jumps) for each in progress.judgements]
        checks = list(by_estimator[0])
        if progress.refused and not in_time:  # one fit bridges a week that is lost
            checks.append(segments.refusal_check(progress.refused))
        reference, reference_costs = None, []
        if shown.inspected is not None and shown.dataset.true_spectrum is not None:
            reference_costs = costs.reference_costs(shown.dataset, shown.inspected.spectrum)
            reference = _welch(shown.dataset)
            if reference is not None:
                riae = scores.riae(reference, shown.dataset.true_spectrum)
                checks.append(accuracy.riae_check(shown.scores["riae"], riae))
    if request.settings.self_test:
        log.info("Running the library's self-test")
        with timings.step("self-test"):
            from validation.properties import selftest_checks  # Hypothesis is slow to import

            checks += selftest_checks(shown)

    parts = []
    taken = None
    if len(progress.snapshots) == len(judgements):
        taken = Snapshot.joined(progress.snapshots)
    if request.baseline is not None:
        parts.append(regression_section(request.baseline, request.scenario, taken, shown.limits))
    names = [estimator.name for estimator in request.estimators]
    if len(names) > 1:
        others = [
            segments.other_estimator_check(i + 1, names[i], by_estimator[i])
            for i in range(1, len(names))
        ]
        parts.append(sections.ranking(names, progress.judgements, by_estimator, others))
    with timings.step("figures"):
        if len(request.source.tiles) > 1:
            refused = [days for days, _ in progress.refused]
            parts.append(sections.time_section(judgements, shown, in_time, refused))
        whole = len(judgements) == 1
        parts += sections.of_estimate(checks, shown, reference, reference_costs, whole)
    with timings.step("budget"):
        parts.append(budget.section(shown, dict(progress.found)[shown.days].fit))
    parts.append(findings.section(found))
    if request.settings.compare and len(shown.dataset.data.channels) == 3:
        with timings.step("comparison"):
            parts.append(_comparison(request, shown))
    with timings.step("figures"):
        parts += sections.of_library(checks, shown)

    results = Results(
        "LISA noise validation",
        f"{request.source}. Estimator: {names[0]}.",
        tuple(parts),
        notices=request.source.notices,
        settings=request.options,
        timings=dict(timings),
        data={
            "estimator": names[0],
            "scenario": request.scenario,
            "scores": [{"days": each.days, **each.scores} for each in judgements],
            "costs": [asdict(cost) for cost in reference_costs],
            "snapshot": taken,
        },
        files=progress.files,
    )
    return with_known_failures(results, request.baseline)


def _welch(dataset: Dataset) -> np.ndarray | None:
    """Welch's estimate on the Fourier bins, unless gaps leave it too few segments."""
    try:
        return welch(dataset.series).spectrum(dataset.data.f)
    except InputError:
        return None


def _comparison(request: Request, shown: Judgement) -> Section:
    """On the stretch that the report shows. What goes wrong in the other fits is a finding."""
    from validation.checks import comparison  # the Akima model is loaded only here

    fit, dataset = request.fit, shown.dataset
    assert dataset is not None
    ours: tuple = ()
    if isinstance(shown.estimate, lisa_noise.Fit) and fit.model == "matrix":
        ours = shown.estimate, shown.seconds
    try:
        return attempt("It", lambda: comparison.compare(dataset, fit.seed, *ours))
    except UnusableError as error:
        question = "Can the models be compared?"
        check = Check("blocked.comparison", question, "fail", detail=str(error), required=False)
        return Section(comparison.TITLE, checks=(check,))
