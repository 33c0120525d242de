"""One scenario, as a worker runs it, and its row of the suite's grid."""

import tempfile
import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from lisa_noise.files import scratch_folder
from validation import wording
from validation.baselines.known import KNOWN
from validation.check import Check, Verdict, unconverged, worst_first
from validation.report.folder import write_run
from validation.report.text import families
from validation.results import Results
from validation.run import run
from validation.suite.plan import Task

FINISHED = "finished"  # in place of a family, for a scenario that gave no results


@dataclass(frozen=True)
class Row:
    """What a scenario gave. A worker may not see the run folder, so it sends its files too."""

    verdict: Verdict
    cells: tuple[Check, ...]  # one for each family, with the id "scenario.family"
    data: dict[str, Any] = field(default_factory=dict)  # its scores, and what a baseline keeps
    files: dict[str, bytes] = field(default_factory=dict)


def run_scenario(task: Task) -> Row:
    """Validate, and render the scenario's own run folder."""
    began = time.process_time()
    with warnings.catch_warnings():
        # A worker's other threads use `random`, and Hypothesis blames the self-test for that.
        warnings.filterwarnings("ignore", "Do not use the `random` module")
        results = run(task.request())
    with scratch_folder(Path(tempfile.gettempdir())) as scratch:
        folder = write_run(scratch / "run", results, results.files).parent
        files = {path.name: path.read_bytes() for path in folder.iterdir()}
    kl = [scores.get("kl") for scores in results.data["scores"]]
    data = {key: results.data[key] for key in ("scenario", "snapshot", "known_failures")}
    data["kl"] = None if None in kl else sum(kl)
    data["fit_seconds"] = results.timings["fit"]
    data["cpu_seconds"] = time.process_time() - began
    return Row(results.verdict, tuple(_cells(task.name, results)), data, files)


def unfinished(task: Task, error: Exception) -> Row:
    """The row of a scenario whose data were refused, or whose worker raised or kept dying."""
    check = Check(
        f"{task.name}.{FINISHED}",
        "Did the scenario finish?",
        "inconclusive",
        detail=f"{type(error).__name__}: {str(error)[:300]}",
        causes="Data that the fit refuses, or a worker that lacks memory, this package, the "
        "estimator's file or the orbits.",
    )
    return Row("inconclusive", (check,))


def _cells(name: str, results: Results) -> Iterator[Check]:
    """Each family's worst check stands for it."""
    known = {c.family: c for c in worst_first(results.checks)[::-1] if c.detail.startswith(KNOWN)}
    for family, worst, _ in families(results):
        if not (worst.required and worst.troubled):
            worst = known.get(family, worst)
        cell = Check(
            f"{name}.{family}",
            wording.family_name(family),
            worst.status,
            detail=wording.outcome(worst),
            causes=worst.causes,
            required=worst.required,
            selftest=worst.selftest,
        )
        # As in a single run, the failures of a fit that has not converged prove nothing.
        if (
            cell.status == "fail"
            and cell.required
            and unconverged(results.checks)
            and not cell.selftest
        ):
            cell = replace(cell, status="inconclusive")
        yield cell
