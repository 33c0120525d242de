"""One realisation, as a worker runs it: simulate, fit, judge, and measure against the truth."""

import math
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import lisa_noise
import simulate
from lisa_noise.conditioning import TooLittleLeft
from validation import budget, estimators, wording
from validation.calibration import power, ranks
from validation.calibration.records import Catch, Coverage, NullError, ParameterError, Realisation
from validation.calibration.tasks import Task
from validation.check import Band, verdict, worst_first
from validation.checks import scores, segments
from validation.checks.judge import Judgement
from validation.data import source
from validation.estimators import Estimator
from validation.estimators.estimating import Estimating
from validation.request import Request
from validation.run import Timings, judge_stretch
from validation.settings import DataSettings, ValidateSettings

LEVELS = (0.5, 0.9)  # of the credible bands whose coverage is measured
ROUNDING = 1e-12  # a null with a smaller relative sigma comes from known arms, and was not fitted


def realise(task: Task) -> Realisation:
    """Run one task. A long record is judged week by week, as `validate` does."""
    began = time.process_time()
    if task.estimator is None:
        estimator = estimators.own(task.fit)
    else:
        estimator = estimators.named(task.estimator, task.fit)
    data = source.simulated(task.scenario, DataSettings(), task.fit)
    request = Request(ValidateSettings(limits=task.limits), task.fit, data, (estimator,), None)
    decades = scores.bands(np.geomspace(task.fit.fmin, task.fit.fmax, 1000))

    weeks: list[Judgement] = []
    covered: list[Coverage] = []
    # The order of sums, and so the result, must not depend on the machine's cores.
    with threadpool_limits(1):
        estimating = Estimating.start(estimator, data)
        for days, series in data.pieces():
            try:
                dataset = data.dataset(series, stored=False)
            except TooLittleLeft:
                if len(data.tiles) == 1:
                    raise
                continue
            judgement = judge_stretch(request, estimating, dataset, days, Timings())
            covered += _coverage(judgement, decades)
            weeks.append(judgement.without_arrays())
        checks = segments.merged(weeks)
        is_short = len(data.tiles) == 1  # the faults and the ranks are those of a stationary fit
        catches = _catches(task, estimator, judgement) if is_short else {}
        ranked = _ranks(judgement) if is_short else {}

    kl = float(np.mean([week.scores.get("kl", math.inf) for week in weeks]))
    troubles = [check for check in worst_first(checks) if check.required and check.troubled]
    return Realisation(
        name=task.name,
        kind=task.kind,
        sampler=str(task.fit.sampler),
        seed=task.scenario.seed,
        start_day=task.scenario.start_day,
        verdict=verdict(checks),
        troubles=tuple(map(wording.outcome, troubles)),
        kl=kl if math.isfinite(kl) else None,
        coverage=_averaged(covered),
        nulls=tuple(error for week in weeks for error in _null_errors(week)),
        ranks=ranked,
        catches=catches if task.power else None,
        seconds=time.process_time() - began,
        parameters=tuple(_parameter_errors(estimating.whole or judgement.estimate, data.truth)),
    )


def _catches(task: Task, estimator: Estimator, judgement: Judgement) -> dict[str, Catch]:
    """A fault is planted only in a right estimate."""
    dataset = judgement.dataset
    if not task.power or judgement.verdict != "pass" or dataset is None:
        return {}
    other = estimator.estimate(dataset.twin)
    return power.catches(judgement.estimate, other, dataset, task.limits, task.scenario.seed)


def _ranks(judgement: Judgement) -> dict[str, int]:
    fit, dataset = judgement.estimate, judgement.dataset
    if not isinstance(fit, lisa_noise.Fit) or fit.model is None or dataset is None:
        return {}
    if fit.model.spectral.time_dependent or not fit.model.spectral.definite:
        return {}
    return ranks.replicate(fit.model, dataset.data, fit.settings)


def _coverage(judgement: Judgement, decades: list[Band]) -> Iterator[Coverage]:
    inspected, dataset = judgement.inspected, judgement.dataset
    if inspected is None or inspected.draws is None:
        return
    assert dataset is not None and dataset.true_spectrum is not None
    grid = inspected.grid[inspected.even]
    draws, truth = inspected.draws[:, inspected.even], dataset.true_spectrum[grid]
    decade = scores.band_index(dataset.data.f[grid], decades)
    for level in LEVELS:
        for quantity, shares in scores.coverage(draws, truth, level).items():
            for i in np.unique(decade):
                yield Coverage(quantity, decades[i], level, float(shares[decade == i].mean()))


def _averaged(covered: Sequence[Coverage]) -> tuple[Coverage, ...]:
    """Over a record's weeks, whose errors are not independent."""
    shares = defaultdict(list)
    for each in covered:
        shares[replace(each, share=0.0)].append(each.share)
    return tuple(replace(cell, share=float(np.mean(found))) for cell, found in shares.items())


def _null_errors(judgement: Judgement) -> Iterator[NullError]:
    """Of the nulls that were found and have a sigma. A missing one has failed its check."""
    for each in judgement.matches:
        if each.found is not None and each.found.sigma > ROUNDING * each.true.frequency:
            sigma = each.found.sigma / each.true.frequency
            yield NullError(each.number, float(each.error), float(sigma))


def _parameter_errors(estimate: Any, truth: simulate.Truth | None) -> Iterator[ParameterError]:
    if truth is None or not budget.is_physical(estimate):
        return
    for name, true in budget.true_parameters(estimate, truth).items():
        draws = estimate.parameters[name]
        if np.ptp(draws) == 0:  # it was given, not fitted
            continue
        low, high = np.quantile(draws, [0.05, 0.95])
        detected = name == "background" and budget.background_detected(estimate)
        mean, sigma = float(draws.mean()), float(draws.std())
        yield ParameterError(name, true, mean, sigma, bool(low <= true <= high), detected)
