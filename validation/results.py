"""Everything that a run found. The terminal, JSON, JUnit, Markdown and HTML are views of it."""

import json
import platform
import shlex
import sys
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, TypeAdapter

from lisa_noise.errors import InputError
from lisa_noise.files import check_version
from validation import wording
from validation.check import Check, Verdict, verdict
from validation.content import Figure, Section, Table

FORMAT_VERSION = 2
# Format 1 did not mark the library's self-test. Its checks were these, and the laws.
SELFTEST_IN_FORMAT_1 = ("blocked.one_pair", "blocked.closed_form", "blocked.gap_", "properties.")
ON_ESTIMATE_IN_FORMAT_1 = ("properties.estimate", "properties.draws")
PACKAGES = (
    "lisa-noise-harness",
    "numpy",
    "scipy",
    "jax",
    "blackjax",
    "eryn",
    "lisainstrument",
    "lisaorbits",
    "pytdi",
)


def _versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {
        name: metadata.version(name) for name in PACKAGES
    }


def _command() -> str:
    return shlex.join([Path(sys.argv[0]).name, *sys.argv[1:]])


@dataclass(frozen=True, eq=False)
class Results:
    """A report's content, and where it came from.

    Attributes
    ----------
    title, subject : str
        What kind of run it was, and its data and estimator in a line.
    sections : tuple of Section
        The checks, tables and figures, in reading order.
    headline : str
        The report's first sentence; by default the verdict.
    notices : tuple of str
        What a reader must know, such as other orbits than usual.
    settings : dict
        As in config.toml.
    timings : dict
        The wall time of each step [s].
    data : dict
        Further numbers for programs, such as "scores" and "costs".
    command, versions, created
        The command line, the packages' versions, and the time of the run in UTC.
    files : dict
        The fits by file name, each as the function that saves it. They are not stored here.
    """

    title: str
    subject: str
    sections: tuple[Section, ...]
    headline: str = ""
    notices: tuple[str, ...] = ()
    settings: dict[str, Any] = field(default_factory=dict)
    timings: dict[str, float] = field(default_factory=dict)
    data: dict[str, Any] = field(default_factory=dict)
    command: str = field(default_factory=_command)
    versions: dict[str, str] = field(default_factory=_versions)
    created: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))
    files: Annotated[dict[str, Callable[[Path], object]], Field(exclude=True)] = field(
        default_factory=dict, repr=False
    )

    @property
    def checks(self) -> list[Check]:
        """All checks of the run: on the estimate, on the data, and the library's self-test."""
        return [check for section in self.sections for check in section.checks]

    @property
    def verdict(self) -> Verdict:
        """The verdict on the run, which a failed self-test fails too."""
        return verdict(self.checks)

    @property
    def estimate_verdict(self) -> Verdict:
        """The verdict on the estimate alone."""
        return verdict(check for check in self.checks if not check.selftest)

    @property
    def summary_tables(self) -> list[Table]:
        """The tables that the terminal and summary.md show too."""
        return [table for section in self.sections for table in section.tables if table.summary]

    @property
    def sentence(self) -> str:
        """The report's first sentence."""
        return self.headline or wording.verdict_sentence(self.checks)


def _plain(kind: Any, value: Any) -> Any:
    """`value` in JSON's types: numpy's scalars become Python's, and NaN None."""
    return json.loads(
        TypeAdapter(kind).dump_json(value, warnings=False, fallback=lambda number: number.tolist())
    )


def results_json(results: Results) -> str:
    """The verdicts and the checks in three lists. The sections name their checks by id."""
    bare = tuple(replace(section, figures=()) for section in results.sections)
    stored = _plain(Results, replace(results, sections=bare))
    records = [check for section in stored["sections"] for check in section["checks"]]
    lists: dict[str, list] = {"checks": [], "selftest": [], "findings": []}
    for check, record in zip(results.checks, records, strict=True):
        kind = "selftest" if check.selftest else "checks"
        lists["findings" if check.finding else kind].append(record)
    for section in stored["sections"]:
        section["checks"] = [check["id"] for check in section["checks"]]
        del section["figures"]
    head = {
        "format_version": FORMAT_VERSION,
        "verdict": results.verdict,
        "estimate_verdict": results.estimate_verdict,
    }
    return json.dumps(head | lists | stored, indent=1) + "\n"


def plots_json(results: Results) -> str:
    """The curves of each section's figures, kept apart so that results.json stays readable."""
    figures = _plain(list[tuple[Figure, ...]], [section.figures for section in results.sections])
    return json.dumps({"format_version": FORMAT_VERSION, "figures": figures}, separators=(",", ":"))


def read_versioned(path: Path, what: str, newest: int = FORMAT_VERSION) -> dict[str, Any]:
    """A JSON file of ours. `what` names it in errors."""
    try:
        stored = json.loads(path.read_bytes())
        version = int(stored["format_version"])
    except OSError as error:
        raise InputError(f"Cannot read {what} {path}: {error.strerror}.") from error
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{path} is not {what}: JSON with a format_version is needed ({error})."
        ) from error
    check_version(path, version, newest)
    return stored


def read_results(folder: Path) -> Results:
    """What `write_run` stored in `folder`. Without plots.json, it has no figures."""
    stored = read_versioned(folder / "results.json", "a run's results")
    plots = folder / "plots.json"
    try:
        figures = read_versioned(plots, "a run's plots")["figures"] if plots.exists() else None
        if stored["format_version"] == 1:
            stored = _from_format_1(stored)
        listed = stored["checks"] + stored["selftest"] + stored["findings"]
        checks = {check["id"]: check for check in listed}
        for index, section in enumerate(stored["sections"]):
            section["checks"] = [checks[id] for id in section["checks"]]
            section["figures"] = figures[index] if figures else ()
        return TypeAdapter(Results).validate_python(stored)
    except InputError:
        raise
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(
            f"The results in {folder} are damaged ({type(error).__name__}). Run again."
        ) from error


def _from_format_1(stored: dict[str, Any]) -> dict[str, Any]:
    def marked(check: dict[str, Any]) -> dict[str, Any]:
        id = check["id"]
        selftest = id.startswith(SELFTEST_IN_FORMAT_1) and id not in ON_ESTIMATE_IN_FORMAT_1
        return check | {"selftest": selftest}

    return stored | {"checks": list(map(marked, stored["checks"])), "selftest": []}
