"""From the options of a suite to a task for each scenario. Bad input is refused here."""

import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import simulate
from lisa_noise.errors import InputError
from lisa_noise.settings import FitSettings
from validation.baselines.file import Baseline, SuiteBaseline, read_baseline
from validation.cluster import ClusterSettings
from validation.request import Request, resolve
from validation.settings import ValidateSettings, config, layered
from validation.suite.file import WHOLE_SUITE_ONLY, Entry, SuiteSettings, read_suite

DEFAULTS = {"compare": False}  # the paper's model would take longer than all the rest
DATA_OPTIONS = config.names(simulate.Scenario) | {"fmin", "fmax"}  # a baseline remembers these


@dataclass(frozen=True)
class Task:
    """The validation of one scenario, in a form that can be sent to a worker."""

    name: str
    description: str
    options: config.Options
    functions: tuple[Callable[..., Any], ...]  # estimators
    baseline: Baseline | None

    def request(self) -> Request:
        """Resolve the options."""
        return replace(resolve(self.options, self.functions), baseline=self.baseline)


@dataclass(frozen=True)
class Plan:
    """A suite that can start."""

    suite: str
    options: config.Options  # from which the run can be repeated
    cluster: ClusterSettings
    budget: float  # of false alarms, for the whole suite
    tasks: list[Task]
    requests: dict[str, Request]  # by name
    baseline: SuiteBaseline | None
    notices: tuple[str, ...]


def plan(options: Mapping[str, Any], functions: Sequence[Callable[..., Any]] = ()) -> Plan:
    """Resolve `options`, as in config.toml. `functions` are estimators."""
    options = layered(options)
    for name in options.keys() & {"data", "fit"}:
        raise InputError(
            f"A suite makes its own data and estimates, but {options[name]} was given. "
            "Leave it out."
        )
    settings = config.build(SuiteSettings, options)
    assert settings.suite is not None
    suite = read_suite(settings.suite)
    entries = suite.chosen(settings.only)
    baseline = _baseline(config.build(ValidateSettings, options).baseline)
    if baseline is not None:
        options = layered(baseline.shared, options)
    notices = _dropped(baseline, suite.entries)
    if not all(
        layered(suite.options, options, each.options).keys() & {"orbits", "data"}
        for each in entries
    ):
        default = simulate.check(simulate.Scenario())  # may try a download, so it is done once
        options["orbits"] = default.scenario.orbits
        notices += default.notices

    common = layered(DEFAULTS, suite.options, options)
    common = {key: value for key, value in common.items() if key not in WHOLE_SUITE_ONLY}
    budget = config.build(ValidateSettings, common).limits.false_alarms
    seed = config.build(FitSettings, common).seed
    tasks = []
    for entry in entries:
        share = {
            "seed": _own_seed(seed, entry.name),
            "limits": {"false_alarms": budget / len(suite.entries)},  # Bonferroni
            "self_test": common.get("self_test", True) and entry is entries[0],
        }
        own = layered(common, share, entry.options)
        accepted = baseline.of(entry.name) if baseline else None
        tasks.append(Task(entry.name, entry.description, own, tuple(functions), accepted))
    requests = {task.name: _request(task) for task in tasks}
    cluster = config.build(ClusterSettings, options)
    return Plan(settings.suite, options, cluster, budget, tasks, requests, baseline, notices)


def _own_seed(seed: int, name: str) -> int:
    """Each scenario has noise of its own, whichever others the suite holds."""
    return zlib.crc32(f"{seed} {name}".encode())


def _request(task: Task) -> Request:
    try:
        return task.request()
    except InputError as error:
        raise InputError(f"In the scenario {task.name}: {error}") from error


def _baseline(path: str | None) -> SuiteBaseline | None:
    baseline = None if path is None else read_baseline(Path(path))
    if isinstance(baseline, Baseline):
        raise InputError(
            f"{path} is the baseline of a single run. Leave --suite out, or make a baseline from "
            "a suite's folder."
        )
    return baseline


def _dropped(baseline: SuiteBaseline | None, entries: Sequence[Entry]) -> tuple[str, ...]:
    accepted = baseline.scenarios.keys() if baseline else set()
    names = sorted(accepted - {entry.name for entry in entries})
    return (f"The baseline has scenarios that the suite lacks: {', '.join(names)}.",) * bool(names)
