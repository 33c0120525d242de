"""Results as JUnit XML for a CI's test tab, and as Markdown for its summary page."""

import re
from collections.abc import Iterable
from typing import NamedTuple
from xml.etree import ElementTree

from validation import wording
from validation.check import Check, worst_first
from validation.results import Results

FAMILY_COLUMNS = ("Question", "Status", "Passed", "Worst")

HEADLINES = ("accuracy.kl", "regression.overall")  # these stand for a family that passes


class Family(NamedTuple):
    """A family of checks, as one row."""

    name: str
    worst: Check
    passed: str  # as "7 of 8"

    @property
    def question(self) -> str:
        """What it asks, in plain words."""
        return wording.family_name(self.name)

    @property
    def note(self) -> str:
        """Its worst check in a few words."""
        check = self.worst
        if check.finding or check.status == "not_applicable":
            return check.detail
        if not check.troubled and check.id not in HEADLINES and (check.selftest or not check.limit):
            return ""
        where = "KL" if check.id == "accuracy.kl" else wording.place(check)
        text = wording.against_limit(check) or check.detail
        return f"{where}: {text}" if where else text


def families(results: Results) -> list[Family]:
    """Those with trouble first, and otherwise in the order of `wording.FAMILIES`."""
    grouped: dict[str, list[Check]] = {name: [] for name in wording.FAMILIES}
    for check in worst_first(results.checks):
        grouped.setdefault(check.family, []).append(check)
    rows = []
    for name, checks in grouped.items():
        if checks:
            like = [c for c in checks if c.required == checks[0].required]
            statuses = [c.status for c in like if c.status != "not_applicable"]
            passed = f"{statuses.count('pass')} of {len(statuses)}" if statuses else ""
            shown = [c for c in like if c.troubled or (c.id in HEADLINES and c.status == "pass")]
            rows.append(Family(name, (shown or checks)[0], passed))
    return sorted(rows, key=lambda row: not (row.worst.required and row.worst.troubled))


def family_rows(results: Results) -> list[tuple[str, ...]]:
    """One row of `FAMILY_COLUMNS` for each family of checks."""
    return [(x.question, wording.status_name(x.worst), x.passed, x.note) for x in families(results)]


def troubles(results: Results) -> list[Check]:
    """The required checks that failed or could not be judged, worst first."""
    return [check for check in worst_first(results.checks) if check.required and check.troubled]


def junit(results: Results) -> str:
    """A test case per check. One that cannot fail the run is skipped, unless it passed."""
    root = ElementTree.Element("testsuites")
    count = str(len(results.checks))
    suite = ElementTree.SubElement(root, "testsuite", name=results.title, tests=count)
    properties = ElementTree.SubElement(suite, "properties")
    ElementTree.SubElement(properties, "property", name="verdict", value=results.verdict)
    tags = {"fail": "failure" if results.verdict == "fail" else "error", "inconclusive": "error"}
    for check in results.checks:
        case = ElementTree.SubElement(suite, "testcase", classname=check.family, name=check.id)
        if check.status != "pass":
            tag = tags.get(check.status, "skipped") if check.required else "skipped"
            reason = ElementTree.SubElement(case, tag, message=wording.outcome(check))
            reason.text = f"{check.question} {check.causes}"
    for attribute, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(attribute, str(len(suite.findall(f"testcase/{tag}"))))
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


def summary(results: Results, by_family: bool = True) -> str:
    """The report's first screen, with a row for each family of checks if asked."""
    parts = [
        f"# {_escaped(results.title)}",
        f"**{_escaped(results.sentence)}**",
        _escaped(results.subject),
    ]
    parts += [f"> {_escaped(notice)}" for notice in results.notices]
    if results.checks and by_family:
        parts += [f"Verdict: {results.verdict}", _table(FAMILY_COLUMNS, family_rows(results))]
    listed = [
        f"- {wording.status_name(check)}: {_escaped(wording.outcome(check))}"
        for check in worst_first(results.checks)
        if check.troubled
    ]
    parts.append("\n".join(listed))
    for table in results.summary_tables:
        parts += [f"## {_escaped(table.title)}", _table(table.columns, table.rows)]
        parts.append(_escaped(table.note))
    return "\n\n".join(part for part in parts if part) + "\n"
