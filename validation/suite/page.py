"""The grid of scenarios against families of checks, as a table and as a page of links."""

from collections.abc import Mapping, Sequence
from typing import Any

import jinja2

from validation import wording
from validation.baselines.known import KNOWN
from validation.check import Check, worst_first
from validation.content import Table
from validation.results import Results
from validation.settings.config import to_toml

NOTE = (
    "KL is the log-likelihood lost against the truth over the whole record. The fit's time is "
    "wall time, and includes any compilation."
)


def grid(scenarios: Mapping[str, Mapping[str, Any]], cells: Sequence[Check]) -> Table:
    """The grid for the terminal and summary.md."""
    by_id, families = {cell.id: cell for cell in cells}, _families(cells)
    rows = []
    for name, scenario in scenarios.items():
        labels = (_label(by_id.get(f"{name}.{family}")) for family in families)
        rows.append((name, wording.STATUS[scenario["verdict"]], *labels, *_numbers(scenario)))
    columns = ("Scenario", "Verdict", *families, "KL [nats]", "Fit [s]")
    return Table("Scenarios", columns, tuple(rows), NOTE, summary=True)


def render(results: Results) -> str:
    """The suite's page. All text in `results` is escaped."""
    loaders = [
        jinja2.PackageLoader(name, ".") for name in ("validation.suite", "validation.report")
    ]
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader(loaders),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    troubles = [
        cell
        for cell in worst_first(results.checks)
        if cell.troubled and (cell.required or _label(cell) == "known")
    ]
    return environment.get_template("suite.html").render(
        results=results,
        cells={cell.id: cell for cell in results.checks},
        families=_families(results.checks),
        troubles=troubles,
        settings=to_toml(results.settings),
        note=NOTE,
        label=_label,
        numbers=_numbers,
        wording=wording,
    )


def _families(cells: Sequence[Check]) -> list[str]:
    """The grid's columns. The self-test runs once, and is no part of it."""
    found = {cell.id.partition(".")[2] for cell in cells if not cell.selftest}
    return [
        family for family in dict.fromkeys([*wording.FAMILIES, *sorted(found)]) if family in found
    ]


def _label(cell: Check | None) -> str:
    if cell is None or cell.status == "not_applicable":
        return wording.number(None)
    return "known" if cell.finding and KNOWN in cell.detail else wording.status_name(cell)


def _numbers(scenario: Mapping[str, Any]) -> list[str]:
    kl, seconds = scenario.get("kl"), scenario.get("fit_seconds")
    return [
        wording.number(None) if kl is None else wording.rounded(kl),
        wording.number(None) if seconds is None else f"{seconds:.1f}",
    ]
