"""A whole calibration: plan the realisations, run those that are not stored yet, and report on all of them."""

import logging
import time
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import Any

import simulate
from lisa_noise.errors import require_known
from lisa_noise.files import PathLike
from lisa_noise.settings import FitSettings
from validation import wording
from validation.calibration import cluster, error_bars, rates
from validation.calibration.records import Realisation, Store
from validation.calibration.settings import DEFAULTS, CalibrationSettings
from validation.calibration.tasks import Task, plan
from validation.check import Check
from validation.content import Section
from validation.report.folder import check_folder
from validation.results import Results
from validation.settings import config, layered

SETTINGS = (CalibrationSettings, simulate.Scenario, FitSettings)

log = logging.getLogger(__name__)


def run(options: Mapping[str, Any], out: PathLike) -> Results:
    """Calibrate with `options` as in config.toml. Each realisation is stored under `out` as soon as it finishes."""
    began = time.perf_counter()
    options = layered(DEFAULTS, options)
    require_known(options, config.names(*SETTINGS) | {"out"})
    settings, fit = config.build(CalibrationSettings, options), config.build(FitSettings, options)
    checked = simulate.check(config.build(simulate.Scenario, options).for_band(fit.fmax))
    tasks = plan(settings, checked.scenario, fit)
    realisations, errors = _gather(tasks, settings, Store(check_folder(Path(out))))
    days = [task.scenario.start_day for task in tasks]
    return Results(
        "LISA noise calibration",
        f"{len(tasks)} realisations of {checked.scenario.days:g} days on the {checked.scenario.orbits} orbits, "
        f"from days {min(days):.0f} to {max(days):.0f}; {wording.band_name((fit.fmin, fit.fmax))}; {fit.model} model.",
        (
            *_errors(errors),
            *sections(realisations, settings.limits.false_alarms, checked.scenario.days),
        ),
        notices=checked.notices,
        settings=config.options_of(settings, checked.scenario, fit),
        timings={
            "wall": time.perf_counter() - began,
            "CPU of all realisations": sum(e.seconds for e in realisations),
        },
        data={
            "realisations": [
                {k: v for k, v in asdict(each).items() if k != "seconds"} for each in realisations
            ]
        },
    )


def sections(
    realisations: Sequence[Realisation], budget: float, days: float = rates.STATED_DAYS
) -> list[Section]:
    """Those that have something to show."""
    if not realisations:
        return []
    parts = [rates.false_alarms(realisations, budget)]
    for needs, section in (
        ("catches", lambda each: rates.power(each, days)),
        ("name", error_bars.accuracy),
        ("coverage", error_bars.coverage),
        ("nulls", error_bars.null_pulls),
        ("ranks", error_bars.ranks),
    ):
        if any(getattr(each, needs) for each in realisations):
            parts.append(section(realisations))
    return parts


def _realise(task: Task) -> Realisation:
    from validation.calibration.realisation import realise  # only the workers need JAX

    return realise(task)


def _gather(
    tasks: list[Task], settings: CalibrationSettings, store: Store
) -> tuple[list[Realisation], list[str]]:
    """The realisations in the order of `tasks`, and a line for each that raised."""
    done = {task.name: found for task in tasks if (found := store.load(task))}
    if done:
        log.info("%d of %d realisations are stored already", len(done), len(tasks))
    # The long ones go first, so that no worker is left alone with one at the end.
    waiting = sorted(
        (task for task in tasks if task.name not in done),
        key=lambda t: (t.group != "thorough", not t.power),
    )
    errors = {}
    with closing(
        cluster.completed(_realise, waiting, settings.scheduler, settings.workers)
    ) as finished:
        for task, result in finished:
            if isinstance(result, Exception):
                place = f"{task.name} (seed {task.scenario.seed}, day {task.scenario.start_day})"
                errors[task.name] = f"{place} raised {type(result).__name__}: {str(result)[:300]}"
                log.warning("%s", errors[task.name], exc_info=None if len(errors) > 1 else result)
            else:
                store.save(task, result)
                done[task.name] = result
                log.info("%d of %d: %s, %s", len(done), len(tasks), task.name, result.verdict)
    return [done[task.name] for task in tasks if task.name in done], [
        errors[name] for name in sorted(errors)
    ]


def _errors(errors: list[str]) -> list[Section]:
    if not errors:
        return []
    causes = "A worker that keeps dying, or that lacks this package or the orbits; or a fault in the fit."
    question = "Did every realisation finish?"
    detail = " ".join([*errors[:3], "Run the command again to retry only these."])
    check = Check(
        "realisations.finished",
        question,
        "inconclusive",
        len(errors),
        0,
        unit="lost",
        detail=detail,
        causes=causes,
    )
    return [Section("Unfinished realisations", checks=(check,))]
