"""A whole suite: run its scenarios in parallel, and put their rows together."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from lisa_noise.errors import InputError
from lisa_noise.files import PathLike
from validation import cluster
from validation.check import Check, verdict
from validation.content import Section
from validation.report.folder import VALIDATION, check_folder, replace_run, write_run
from validation.results import Results
from validation.suite import page
from validation.suite.plan import DATA_OPTIONS, Plan, Task, plan
from validation.suite.scenario import Row, run_scenario, unfinished

TITLE = f"{VALIDATION} suite"

log = logging.getLogger(__name__)


def run_suite(
    options: Mapping[str, Any],
    functions: Sequence[Callable[..., Any]] = (),
    out: PathLike | None = None,
) -> Results:
    """Validate an estimator on every scenario of a suite.

    Parameters
    ----------
    options : mapping
        As in a settings file, such as ``{"suite": "standard", "quick": True}``.
    functions : sequence of callable
        Estimators, of which the first is under test. By default, it is the one that `options`
        name, or our own fit. Functions run in this process, one scenario after another, unless
        `options` name `workers` or a `scheduler`.
    out : path, optional
        The folder for the suite's page, with a run folder inside it for each scenario.

    Returns
    -------
    Results
        With a check for each scenario and family, the `verdict` of the worst scenario, and each
        scenario's KL [nats] and times [s] in ``data["scenarios"]``.
    """
    began = time.perf_counter()
    planned = plan(options, functions)
    if out is not None:
        check_folder(out)
        for name, request in planned.requests.items():
            check_folder(Path(out, name), fits=request.fit_names)

    rows: dict[str, Row] = {}
    with closing(_finished(planned)) as finished:
        for task, result in finished:
            if isinstance(result, Exception):
                trace = None if isinstance(result, InputError) else result
                log.warning("%s did not finish: %s", task.name, result, exc_info=trace)
                result = unfinished(task, result)
            rows[task.name] = _noting_no_baseline(planned, task, result)
            done = f"{len(rows)} of {len(planned.tasks)}"
            log.info("%s: %s, %s", done, task.name, rows[task.name].verdict)
    results = _results(planned, rows, time.perf_counter() - began)
    if out is not None:
        for name, row in rows.items():
            replace_run(Path(out, name), VALIDATION, row.files)
        write_run(out, results, page=page.render)
    return results


def _finished(planned: Plan) -> Generator[tuple[Task, Row | Exception]]:
    where = planned.cluster
    serial = planned.tasks[0].functions or len(planned.tasks) == 1
    if where.workers == 1 or (serial and where == cluster.ClusterSettings()):
        for task in planned.tasks:
            try:
                yield task, run_scenario(task)
            except InputError as error:
                yield task, error
        return

    def days(task: Task) -> float:
        return sum(stop - start for start, stop in planned.requests[task.name].source.bounds)

    # The long ones go first, so that no worker is left alone with one at the end.
    yield from cluster.completed(run_scenario, sorted(planned.tasks, key=days, reverse=True), where)


def _noting_no_baseline(planned: Plan, task: Task, row: Row) -> Row:
    """A scenario that the baseline lacks is not shown to be as good as before."""
    if planned.baseline is None or task.baseline is not None:
        return row
    check = Check(
        f"{task.name}.regression",
        "Is it as good as the baseline?",
        "inconclusive",
        detail="The baseline lacks this scenario. Run the suite without it, and accept a new one.",
    )
    cells = (*row.cells, check)
    return replace(row, verdict=verdict(cells), cells=cells)


def _results(planned: Plan, rows: Mapping[str, Row], seconds: float) -> Results:
    tasks = planned.tasks
    estimator = planned.requests[tasks[0].name].estimators[0].name
    scenarios = {
        task.name: {"description": task.description, "verdict": rows[task.name].verdict}
        | rows[task.name].data
        for task in tasks
    }
    cells = tuple(cell for task in tasks for cell in rows[task.name].cells)
    shared = {key: value for key, value in planned.options.items() if key in DATA_OPTIONS}
    cpu_seconds = sum(row.data.get("cpu_seconds", 0.0) for row in rows.values())
    return Results(
        TITLE,
        f"{len(tasks)} scenarios of the suite {planned.suite}, under one false-alarm budget of "
        f"{100 * planned.budget:.3g}%. Estimator: {estimator}.",
        (Section("Scenarios", checks=cells, tables=(page.grid(scenarios, cells),)),),
        headline=_headline(scenarios),
        notices=planned.notices,
        settings=planned.options,
        timings={"wall": seconds, "CPU of all scenarios": cpu_seconds},
        data={
            "estimator": estimator,
            "shared": shared,
            "scenarios": scenarios,
            "folders": list(scenarios),
        },
    )


def _headline(scenarios: Mapping[str, Mapping[str, Any]]) -> str:
    counts, total = Counter(each["verdict"] for each in scenarios.values()), len(scenarios)
    if counts["fail"]:
        return f"Fail: {counts['fail']} of {total} scenarios failed."
    if counts["inconclusive"]:
        return f"Inconclusive: {counts['inconclusive']} of {total} scenarios could not be judged."
    imperfect = sum(bool(each["known_failures"]) for each in scenarios.values())
    if imperfect:
        known = f"known failures in {imperfect} of {total} scenarios"
        return f"Pass: no worse than the baseline, with {known}."
    return f"Pass: all {total} scenarios passed."
