"""A baseline: an accepted run or suite, as a small JSON file."""

import json
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from lisa_noise.errors import InputError
from lisa_noise.files import PathLike, replacing
from lisa_noise.series import segment_bounds
from validation import wording
from validation.baselines.snapshot import Snapshot
from validation.check import Status
from validation.results import Results, read_results, read_versioned

FORMAT_VERSION = 2


@dataclass(frozen=True)
class Accepted:
    """What one run leaves for later ones to be compared with."""

    scenario: dict[str, Any]  # as in config.toml
    snapshot: Snapshot | None  # None if the estimate was unusable
    known_failures: dict[str, Status] = field(default_factory=dict)  # by the check's id


@dataclass(frozen=True, kw_only=True)
class Baseline(Accepted):
    """An accepted run."""

    reason: str
    estimator: str  # for the reader: it is what gets compared, so it need not match
    format_version: int = FORMAT_VERSION  # of the file that it was read from


@dataclass(frozen=True)
class SuiteBaseline:
    """An accepted suite."""

    reason: str
    estimator: str
    shared: dict[str, Any]  # the options that chose the data of all scenarios, such as the seed
    scenarios: dict[str, Accepted]

    def of(self, name: str) -> Baseline | None:
        """The baseline of one scenario, if it has one."""
        if name not in self.scenarios:
            return None
        return Baseline(**vars(self.scenarios[name]), reason=self.reason, estimator=self.estimator)


def accept(folder: Path, reason: str, known_failures: bool = False) -> Baseline | SuiteBaseline:
    """The baseline of the run in `folder`, which may have failed only with `known_failures`."""
    if not reason.strip():
        raise InputError("The reason is empty, but a baseline must say why it was accepted.")
    results = read_results(folder)
    stored: dict[str, Any] = results.data | {"reason": reason.strip()}
    runs = list(stored["scenarios"].values()) if "scenarios" in stored else [stored]
    if not any(run.get("snapshot") for run in runs):
        raise InputError(f"{folder} holds no validation of a usable estimate, which is needed.")
    _refuse_failures(results, folder, runs, known_failures)
    return _parsed(stored)


def _parsed(stored: dict[str, Any]) -> Baseline | SuiteBaseline:
    if "scenarios" in stored:
        return TypeAdapter(SuiteBaseline).validate_python(stored)
    return TypeAdapter(Baseline).validate_python(stored)


def _refuse_failures(results: Results, folder: Path, runs: list[dict], allowed: bool) -> None:
    troubles = [check for check in results.checks if check.required and check.troubled]
    for check in troubles:
        if "regression" in check.id.split(".")[:2]:
            raise InputError(
                f"The run in {folder} did not pass its own baseline. {wording.outcome(check)} "
                "To accept the change, validate without that baseline."
            )
        if check.selftest or check.id.endswith(".finished"):
            raise InputError(f"The run in {folder} cannot be a baseline. {wording.outcome(check)}")
    if not allowed and (troubles or any(run.get("known_failures") for run in runs)):
        raise InputError(
            f"Only a passing run can be a baseline, but checks failed in {folder}. "
            f"{wording.worst_sentence(results.checks)} To keep to an imperfect model, record its "
            "failures with --known-failures."
        )


def write_baseline(baseline: Baseline | SuiteBaseline, path: PathLike) -> None:
    """One list of numbers a line, and no date, so that a diff shows only what changed."""
    head = {"format_version": FORMAT_VERSION, "reason": "", "estimator": ""}
    text = json.dumps(head | asdict(baseline), indent=1, ensure_ascii=False)
    text = re.sub(r"\[\n[-+.,\de\s]+\]", lambda found: json.dumps(json.loads(found[0])), text)
    with replacing(path) as scratch:
        scratch.write_text(text + "\n", encoding="utf-8", errors="replace")


def read_baseline(path: Path) -> Baseline | SuiteBaseline:
    """A file of any format that `write_baseline` has written."""
    if not path.is_file():
        raise InputError(f"There is no baseline {path}. Make one with `lisa-noise baseline`.")
    stored = read_versioned(path, "a baseline", FORMAT_VERSION)
    try:
        baseline = _parsed(stored)
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"]))
        raise InputError(
            f"{path} is not a baseline: {where} {problem['msg']}. Make it again."
        ) from error
    if isinstance(baseline, Baseline) and baseline.format_version == 1:
        _drop_idle_segment_days(baseline.scenario)
    return baseline


def _drop_idle_segment_days(scenario: dict[str, Any]) -> None:
    """Format 1 named `segment_days` even where it left the record whole."""
    if {"days", "segment_days"} <= scenario.keys():
        days = scenario.get("start", 0.0), scenario.get("stop", scenario["days"])
        if len(segment_bounds(*days, scenario["segment_days"])) == 1:
            del scenario["segment_days"]
