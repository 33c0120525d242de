"""Everything that a run found. The terminal, JSON, JUnit, Markdown and HTML are views of this one value."""

import json
import platform
import shlex
import sys
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from lisa_noise.errors import InputError
from lisa_noise.files import check_version
from validation import wording
from validation.check import Check, Verdict, verdict
from validation.content import Figure, Section, Table

FORMAT_VERSION = 1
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


@dataclass(frozen=True, eq=False)
class Results:
    """A report's content, and where it came from."""

    title: str
    subject: str  # the data and the estimator, in a line
    sections: tuple[Section, ...]
    headline: str = ""  # the first sentence; by default the verdict
    notices: tuple[str, ...] = ()  # what a reader must know, such as other orbits than usual
    settings: dict[str, Any] = field(default_factory=dict)  # as in config.toml
    timings: dict[str, float] = field(default_factory=dict)  # [s] per step
    data: dict[str, Any] = field(
        default_factory=dict
    )  # further numbers for programs; JSON's types only
    command: str = field(
        default_factory=lambda: shlex.join([Path(sys.argv[0]).name, *sys.argv[1:]])
    )
    versions: dict[str, str] = field(default_factory=_versions)
    created: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))

    @property
    def checks(self) -> list[Check]:
        return [check for section in self.sections for check in section.checks]

    @property
    def verdict(self) -> Verdict:
        return verdict(self.checks)

    @property
    def summary_tables(self) -> list[Table]:
        return [table for section in self.sections for table in section.tables if table.summary]

    @property
    def sentence(self) -> str:
        return self.headline or wording.verdict_sentence(self.checks)


def _plain(kind: Any, value: Any) -> Any:
    """`value` in JSON's types: numpy's scalars become Python's, and NaN None."""
    return json.loads(
        TypeAdapter(kind).dump_json(value, warnings=False, fallback=lambda number: number.tolist())
    )


def results_json(results: Results) -> str:
    """The verdict, the checks that it follows from, and the findings; the sections name theirs by id."""
    bare = replace(
        results, sections=tuple(replace(section, figures=()) for section in results.sections)
    )
    stored = _plain(Results, bare)
    records = [check for section in stored["sections"] for check in section["checks"]]
    lists: dict[str, list] = {"checks": [], "findings": []}
    for check, record in zip(results.checks, records, strict=True):
        lists["findings" if check.finding else "checks"].append(record)
    for section in stored["sections"]:
        section["checks"] = [check["id"] for check in section["checks"]]
        del section["figures"]
    head = {"format_version": FORMAT_VERSION, "verdict": results.verdict}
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
        checks = {check["id"]: check for check in stored["checks"] + stored["findings"]}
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
