"""A whole calibration: plan the realisations, run those that are not stored, and report on all."""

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
from validation import cluster, wording
from validation.calibration.records import Realisation, Store
from validation.calibration.sections import sections
from validation.calibration.settings import DEFAULTS, CalibrationSettings
from validation.calibration.tasks import Task, plan
from validation.check import Check
from validation.cluster import ClusterSettings
from validation.content import Section
from validation.report.folder import check_folder
from validation.results import Results
from validation.settings import config, layered

TITLE = "LISA noise calibration"
SETTINGS = (CalibrationSettings, ClusterSettings, simulate.Scenario, FitSettings)

log = logging.getLogger(__name__)


def run(options: Mapping[str, Any], out: PathLike) -> Results:
    """Validate an estimator on many simulations, and measure the checks and its error bars.

    Call it under ``if __name__ == "__main__":``, since it starts worker processes.

    Parameters
    ----------
    options : mapping
        The options of `lisa-noise calibrate`, as in a settings file, such as ``{"runs": 100}``.
    out : path
        The run folder. Each realisation is stored there as soon as it finishes, and a later call
        with the same folder resumes.

    Returns
    -------
    Results
        With the `verdict`, the `checks`, and every realisation in ``data["realisations"]``.
    """
    began = time.perf_counter()
    options = layered(DEFAULTS, options)
    require_known(options, config.names(*SETTINGS) | {"out"})
    settings = config.build(CalibrationSettings, options)
    where = config.build(ClusterSettings, options)
    fit = config.build(FitSettings, options)
    checked = simulate.check(config.build(simulate.Scenario, options).for_band(fit.fmax))
    tasks = plan(settings, checked.scenario, fit)
    sources = [path for name in settings.estimator for path in _estimator_sources(name, fit)]
    store = Store(check_folder(out, TITLE), sources)

    realisations, errors = _gather(tasks, where, store)
    parts = sections(realisations, settings.limits.false_alarms, checked.scenario.days)
    if errors:
        parts.insert(0, _unfinished(errors))
    records = [asdict(each) for each in realisations]
    cpu_seconds = sum(record.pop("seconds") for record in records)
    return Results(
        TITLE,
        _subject(tasks),
        tuple(parts),
        notices=checked.notices,
        settings=config.options_of(settings, where, checked.scenario, fit),
        timings={"wall": time.perf_counter() - began, "CPU of all realisations": cpu_seconds},
        data={"realisations": records},
    )


def _estimator_sources(name: str, fit: FitSettings) -> list[Path]:
    """A user's file and its neighbours, which it may import. Refuses one that does not load."""
    from validation import estimators

    estimators.named(name, fit)
    file = name.rpartition(":")[0]
    return [path for path in Path(file).parent.glob("*.py") if file and path.is_file()]


def _subject(tasks: Sequence[Task]) -> str:
    scenario, fit = tasks[0].scenario, tasks[0].fit
    days = [task.scenario.start_day for task in tasks]
    return (
        f"{len(tasks)} realisations of {scenario.days:g} days on the {scenario.orbits} orbits, "
        f"from days {min(days):.0f} to {max(days):.0f}; {wording.band_name((fit.fmin, fit.fmax))}. "
        f"Estimator: {tasks[0].estimator or f'{fit.model} model'}."
    )


def _realise(task: Task) -> Realisation:
    from validation.calibration.realisation import realise  # only the workers need JAX

    return realise(task)


def _gather(
    tasks: Sequence[Task], where: ClusterSettings, store: Store
) -> tuple[list[Realisation], list[str]]:
    """The realisations in the order of `tasks`, and a line for each that raised."""
    stored = {task.name: store.load(task) for task in tasks}
    done = {name: found for name, found in stored.items() if found is not None}
    if done:
        log.info("%d of %d realisations are stored already", len(done), len(tasks))
    waiting = [task for task in tasks if task.name not in done]
    # The long ones go first, so that no worker is left alone with one at the end.
    waiting.sort(key=lambda task: (task.group != "thorough", not task.power))
    errors: dict[str, str] = {}
    with closing(cluster.completed(_realise, waiting, where)) as finished:
        for task, result in finished:
            if isinstance(result, Exception):
                place = f"{task.name} (seed {task.scenario.seed}, day {task.scenario.start_day})"
                line = f"{place} raised {type(result).__name__}: {str(result)[:300]}"
                log.warning("%s", line, exc_info=None if errors else result)
                errors[task.name] = line
            else:
                store.save(task, result)
                done[task.name] = result
                log.info("%d of %d: %s, %s", len(done), len(tasks), task.name, result.verdict)
    return [done[task.name] for task in tasks if task.name in done], sorted(errors.values())


def _unfinished(errors: Sequence[str]) -> Section:
    check = Check(
        "realisations.finished",
        "Did every realisation finish?",
        "inconclusive",
        len(errors),
        0,
        unit="lost",
        detail=" ".join([*errors[:3], "Run the command again to retry only these."]),
        causes="A worker that keeps dying, or that lacks this package, the estimator's file or "
        "the orbits; or a fault in the fit.",
    )
    return Section("Unfinished realisations", checks=(check,))
