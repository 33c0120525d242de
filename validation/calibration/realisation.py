"""One realisation, as a worker runs it: simulate, fit, judge, and measure against the truth."""

import math
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import lisa_noise
import simulate
from lisa_noise.basis import BASES, rotate_series
from validation import estimators, wording
from validation.calibration import power, ranks
from validation.calibration.records import Catch, Coverage, NullError, Realisation
from validation.calibration.tasks import Task
from validation.check import worst_first
from validation.checks import scores
from validation.checks.inspection import Inspected, UnusableError
from validation.checks.judge import Judgement, judge
from validation.checks.nulls import match
from validation.data.dataset import Dataset, with_truth
from validation.estimators import Estimator

LEVELS = (0.5, 0.9)


def realise(task: Task) -> Realisation:
    """Run one task."""
    began = time.process_time()
    # The order of sums, and so the result, must not depend on the machine's cores.
    with threadpool_limits(1):
        simulation = simulate.run(task.scenario)
        series = rotate_series(simulation.series, BASES[task.fit.basis or "xyz"])
        dataset = with_truth(series, simulation.truth, task.fit.fmin, task.fit.fmax)
        if task.estimator is None:
            estimator = estimators.own(task.fit)
        else:
            estimator = estimators.named(task.estimator, task.fit)
        try:
            estimate = estimator.estimate(dataset)
        except UnusableError as error:
            estimate = error
        judgement = judge(estimate, dataset, task.limits)
        catches = _catches(task, estimator, estimate, dataset, judgement)
        ranked = {}
        if isinstance(estimate, lisa_noise.Fit) and estimate.model is not None:
            ranked = ranks.replicate(estimate.model, dataset.data, estimate.settings)

    inspected, kl = judgement.inspected, judgement.scores.get("kl", math.inf)
    troubles = [
        wording.outcome(check)
        for check in worst_first(judgement.checks)
        if check.required and check.status in ("fail", "inconclusive")
    ]
    return Realisation(
        name=task.name,
        kind=task.kind,
        sampler=str(task.fit.sampler),
        seed=task.scenario.seed,
        start_day=task.scenario.start_day,
        verdict=judgement.verdict,
        troubles=tuple(troubles),
        kl=kl if math.isfinite(kl) else None,
        coverage=tuple(_coverage(inspected, dataset)) if inspected else (),
        nulls=tuple(_null_errors(inspected, dataset)) if inspected else (),
        ranks=ranked,
        catches=catches,
        seconds=time.process_time() - began,
    )


def _catches(
    task: Task, estimator: Estimator, estimate: Any, dataset: Dataset, judgement: Judgement
) -> dict[str, Catch] | None:
    if not task.power:
        return None
    if judgement.verdict != "pass":  # a fault is planted in a right estimate
        return {}
    assert dataset.independent is not None
    other = estimator.estimate(dataset.twin)
    return power.catches(estimate, other, dataset, task.limits, task.scenario.seed)


def _coverage(inspected: Inspected, dataset: Dataset) -> Iterator[Coverage]:
    if inspected.draws is None or dataset.true_spectrum is None:
        return
    grid, decades = inspected.grid[inspected.even], scores.bands(dataset.data.f)
    decade = scores.band_index(dataset.data.f[grid], decades)
    for level in LEVELS:
        covered = scores.coverage(
            inspected.draws[:, inspected.even], dataset.true_spectrum[grid], level
        )
        for quantity, shares in covered.items():
            for i in np.unique(decade):
                yield Coverage(quantity, decades[i], level, float(shares[decade == i].mean()))


def _null_errors(inspected: Inspected, dataset: Dataset) -> Iterator[NullError]:
    """Of the nulls that were found and have a sigma. A missing one has failed its check."""
    for each in match(inspected.nulls or (), dataset.nulls) if dataset.nulls else ():
        if each.found is not None and each.found.sigma > 0:
            yield NullError(
                each.number, float(each.error), float(each.found.sigma / each.true.frequency)
            )
