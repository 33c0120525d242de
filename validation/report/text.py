"""Results as JUnit XML for a CI's test tab, and as Markdown for its summary page."""

import re
from collections import Counter
from collections.abc import Iterable
from xml.etree import ElementTree

from validation import wording
from validation.check import Check, worst_first
from validation.results import Results

FAMILY_COLUMNS = ("Family", "Status", "Passed", "Worst", "Value", "Allowed")


def family_rows(results: Results) -> list[tuple[str, ...]]:
    """One row of `FAMILY_COLUMNS` for each family of checks, worst first."""
    families: dict[str, list[Check]] = {}
    for check in worst_first(results.checks):
        families.setdefault(check.family, []).append(check)
    rows: list[tuple[str, ...]] = []
    for family, checks in families.items():
        worst = checks[0]
        counted = [check for check in checks if check.required == worst.required]
        counts = Counter(check.status for check in counted if check.status != "not_applicable")
        passed = f"{counts['pass']}/{counts.total()}"
        name = worst.id.partition(".")[2]
        rows.append(
            (
                family,
                wording.status_name(worst),
                passed,
                name,
                wording.measured(worst),
                wording.allowed(worst),
            )
        )
    return rows


def junit(results: Results) -> str:
    """A test case per check: a failure, an error if inconclusive, or skipped if it cannot move the verdict."""
    suite = ElementTree.Element("testsuite", name=results.title, tests=str(len(results.checks)))
    ElementTree.SubElement(
        ElementTree.SubElement(suite, "properties"),
        "property",
        name="verdict",
        value=results.verdict,
    )
    failed = "failure" if results.verdict == "fail" else "error"
    for check in results.checks:
        case = ElementTree.SubElement(suite, "testcase", classname=check.family, name=check.id)
        if check.status != "pass":
            tag = (
                {"fail": failed, "inconclusive": "error"}.get(check.status, "skipped")
                if check.required
                else "skipped"
            )
            ElementTree.SubElement(
                case, tag, message=wording.outcome(check)
            ).text = f"{check.question} {check.causes}"
    for attribute, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(attribute, str(len(suite.findall(f"testcase/{tag}"))))
    root = ElementTree.Element("testsuites")
    root.append(suite)
    ElementTree.indent(root)
    text = ElementTree.tostring(root, encoding="unicode")
    return '<?xml version="1.0" encoding="utf-8"?>\n' + xml_safe(text) + "\n"


def xml_safe(text: str) -> str:
    """Without the control characters that XML cannot hold, even escaped."""
    return re.sub(r"[\x00-\x08\x0b-\x1f]", " ", text)


def _escaped(text: str) -> str:
    return re.sub(r"([\\`*\[\]<>|&#~$]|\b_|_\b)", r"\\\1", " ".join(text.split()))


def _table(columns: Iterable[str], rows: Iterable[Iterable[str | float | None]]) -> str:
    cells = [[_escaped(wording.number(cell)) for cell in row] for row in (columns, *rows)]
    return "\n".join(
        f"| {' | '.join(row)} |" for row in (cells[0], ["---"] * len(cells[0]), *cells[1:])
    )


def summary(results: Results) -> str:
    """The report's first screen."""
    parts = [
        f"# {_escaped(results.title)}",
        f"**{_escaped(results.sentence)}**",
        _escaped(results.subject),
    ]
    parts += [f"> {_escaped(notice)}" for notice in results.notices]
    if results.checks:
        parts += [f"Verdict: {results.verdict}", _table(FAMILY_COLUMNS, family_rows(results))]
    troubles = [
        check for check in worst_first(results.checks) if check.status in ("fail", "inconclusive")
    ]
    parts.append(
        "\n".join(
            f"- {wording.status_name(check)}: {_escaped(wording.outcome(check))}"
            for check in troubles
        )
    )
    for table in results.summary_tables:
        parts += [f"## {_escaped(table.title)}", _table(table.columns, table.rows)]
    return "\n\n".join(part for part in parts if part) + "\n"
