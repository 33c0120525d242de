"""One realisation, as a worker runs it: simulate, fit, judge, and measure against the truth."""

import math
import time
from collections.abc import Iterator

import numpy as np
from threadpoolctl import threadpool_limits

import lisa_noise
import simulate
from lisa_noise.basis import BASES, rotate_series
from validation import wording
from validation.calibration import power, ranks
from validation.calibration.records import Coverage, NullError, Realisation
from validation.calibration.tasks import Task
from validation.checks import scores
from validation.checks.inspection import Inspected
from validation.checks.judge import judge
from validation.checks.nulls import match
from validation.data.dataset import Dataset, with_truth

LEVELS = (0.5, 0.9)


def realise(task: Task) -> Realisation:
    began = time.process_time()
    with threadpool_limits(
        1
    ):  # the order of sums, and so the result, must not depend on the machine's cores
        simulation = simulate.run(task.scenario)
        series = rotate_series(simulation.series, BASES[task.fit.basis or "xyz"])
        evidence = with_truth(series, simulation.truth, task.fit.fmin, task.fit.fmax)
        fit = lisa_noise.fit(series, task.fit)
        estimate = power.Remembered(fit)
        judgement = judge(estimate, evidence, task.limits)
        catches = None
        if task.power:
            assert evidence.independent is not None
            catches = power.catches(
                estimate, lisa_noise.fit(evidence.independent, task.fit), evidence, judgement
            )
        ranked = {} if fit.model is None else ranks.replicate(fit.model, evidence.data, task.fit)
    inspected, kl = judgement.inspected, judgement.scores.get("kl", math.inf)
    unpassed = [
        check
        for check in judgement.checks
        if check.required and check.status in ("fail", "inconclusive")
    ]
    return Realisation(
        name=task.name,
        kind=task.kind,
        sampler=str(task.fit.sampler),
        seed=task.scenario.seed,
        start_day=task.scenario.start_day,
        verdict=judgement.verdict,
        troubles=tuple(map(wording.outcome, unpassed)),
        kl=kl if math.isfinite(kl) else None,
        coverage=tuple(_coverage(inspected, evidence)) if inspected else (),
        nulls=tuple(_null_errors(inspected, evidence)) if inspected else (),
        ranks=ranked,
        catches=catches,
        seconds=time.process_time() - began,
    )


def _coverage(inspected: Inspected, evidence: Dataset) -> Iterator[Coverage]:
    assert inspected.draws is not None and evidence.true_spectrum is not None
    grid, decades = inspected.grid[inspected.even], scores.bands(evidence.data.f)
    decade = scores.band_index(evidence.data.f[grid], decades)
    for level in LEVELS:
        covered = scores.coverage(
            inspected.draws[:, inspected.even], evidence.true_spectrum[grid], level
        )
        for quantity, shares in covered.items():
            for i in np.unique(decade):
                yield Coverage(quantity, decades[i], level, float(shares[decade == i].mean()))


def _null_errors(inspected: Inspected, evidence: Dataset) -> Iterator[NullError]:
    """Of the nulls that were found: a missing one has failed its check."""
    for each in match(inspected.nulls or (), evidence.nulls) if evidence.nulls else ():
        if each.found is not None:
            yield NullError(
                each.number, float(each.error), float(each.found.sigma / each.true.frequency)
            )
