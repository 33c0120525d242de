"""The sections about the estimator under test, in reading order."""

from collections.abc import Sequence

from lisa_noise.records import Null
from validation.check import Check
from validation.checks.judge import Judgement
from validation.checks.nulls import match
from validation.content import Section, Table
from validation.data.dataset import Dataset
from validation.report.sections.accuracy import accuracy_section
from validation.report.sections.blocked import blocked_section
from validation.report.sections.spectrum import null_figure, spectrum_figure
from validation.report.sections.whitening import whitening_section

PROPERTIES = (
    "First the estimate itself, then laws that the library must obey on any input. Hypothesis draws those inputs, "
    "from the definitions that the test suite uses."
)


def of_estimate(
    checks: Sequence[Check], evidence: Dataset, judgement: Judgement, findings: Section, whole: bool
) -> list[Section]:
    """`whole` says that `evidence` is the whole record, so that its scores may head the report."""

    def family(name: str) -> tuple[Check, ...]:
        return tuple(check for check in checks if check.family == name)

    properties = Section("Properties", PROPERTIES, family("properties"))
    if (inspected := judgement.inspected) is None:
        return [
            properties,
            Section("Not judged", checks=tuple(c for c in checks if c.family != "properties")),
            findings,
        ]
    nulls = inspected.nulls or ()
    return [
        Section("The estimate", figures=(spectrum_figure(evidence, inspected),)),
        accuracy_section(family("accuracy"), evidence, judgement, whole),
        whitening_section(
            family("whitening"),
            judgement.whitened,
            evidence.nulls or nulls or evidence.dips,
            evidence.held_out,
        ),
        Section(
            "Nulls",
            "",
            family("nulls"),
            _null_tables(evidence, nulls),
            null_figure(evidence, inspected),
        ),
        findings,
        Section("Convergence", checks=family("convergence")),
        blocked_section(evidence, inspected.spectrum),
        properties,
    ]


def _null_tables(evidence: Dataset, nulls: Sequence[Null]) -> tuple[Table, ...]:
    true = {each.found: each for each in match(nulls, evidence.nulls)} if evidence.nulls else {}
    rows = []
    for null in nulls:
        row: tuple = (
            null.channel,
            null.order,
            f"{1e3 * null.frequency:.5f} ± {1e3 * null.sigma:.5f}",
        )
        if each := true.get(null):
            pull = (null.frequency - each.true.frequency) / null.sigma if null.sigma else None
            row += (
                f"{1e3 * each.true.frequency:.5f}",
                f"{100 * each.error:+.4f}",
                pull and f"{pull:+.1f}",
            )
        rows.append((*row, None, None, None)[:6])
    columns = ("Channel", "Order", "Estimate [mHz]", "Orbits [mHz]", "Error [%]", "Error [sigma]")
    return (Table("The estimate's nulls", columns, tuple(rows)),) if rows else ()
