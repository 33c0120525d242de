"""The sections about the estimator under test and about the library, in reading order."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from validation.check import Check
from validation.checks.costs import Cost
from validation.checks.judge import Judgement
from validation.content import Section, Table
from validation.report.sections.accuracy import accuracy_section
from validation.report.sections.blocked import blocked_section
from validation.report.sections.spectrum import null_figure, spectrum_figures
from validation.report.sections.whitening import whitening_section
from validation.wording import days_name

SELFTEST = (
    "These checks test the library, whatever the estimate, so they are not counted in the verdict "
    "on it. A failure still fails the run. Hypothesis draws the inputs, from the definitions that "
    "the test suite uses."
)


def _family(checks: Sequence[Check], *names: str) -> tuple[Check, ...]:
    return tuple(check for check in checks if check.family in names)


def of_estimate(
    checks: Sequence[Check],
    shown: Judgement,
    welch: np.ndarray | None,
    costs: Sequence[Cost],
    whole: bool,
) -> list[Section]:
    """The `checks` on the estimate, with figures of the stretch `shown`.

    `welch` is Welch's estimate of that stretch, and `whole` says that it is the whole record.
    """
    dataset, inspected = shown.dataset, shown.inspected
    assert dataset is not None
    if inspected is None:
        others = tuple(c for c in checks if c.family not in ("properties", "selftest"))
        return [
            Section("The estimate", checks=_family(checks, "properties")),
            Section("Not judged", checks=others),
        ]
    data = shown.data
    main, *further = spectrum_figures(dataset, inspected, data)
    if not whole:
        main = replace(main, caption=f"{days_name(shown.days)}, the worst stretch. {main.caption}")
    return [
        whitening_section(
            _family(checks, "whitening"),
            shown.whitened,
            dataset.nulls or shown.nulls or dataset.dips,
        ),
        accuracy_section(_family(checks, "accuracy"), shown, welch, costs, whole),
        Section(
            "Nulls",
            checks=_family(checks, "nulls"),
            tables=_null_tables(shown),
            figures=null_figure(dataset, inspected, data),
        ),
        Section(
            "The estimate",
            checks=_family(checks, "properties", "convergence"),
            figures=(main, *further),
        ),
    ]


def of_library(checks: Sequence[Check], shown: Judgement) -> list[Section]:
    """The self-test, if it was run, and the gap of the blocked likelihood that it checks."""
    selftest = _family(checks, "selftest")
    if not selftest:
        return []
    parts = [Section("The library's self-test", SELFTEST, selftest)]
    if shown.dataset is not None and shown.inspected is not None:
        parts.insert(0, blocked_section(shown.dataset.data, shown.inspected.spectrum))
    return parts


def _null_tables(shown: Judgement) -> tuple[Table, ...]:
    matches = {each.found: each for each in shown.matches}
    rows = []
    for null in shown.nulls:
        estimate = f"{1e3 * null.frequency:.5f} ± {1e3 * null.sigma:.5f}"
        orbits, error, pull = None, None, None
        if null in matches:
            true = matches[null].true.frequency
            orbits, error = f"{1e3 * true:.5f}", f"{100 * matches[null].error:+.4f}"
            pull = f"{(null.frequency - true) / null.sigma:+.1f}" if null.sigma else None
        rows.append((null.channel, null.order, estimate, orbits, error, pull))
    columns = ("Channel", "Order", "Estimate [mHz]", "Orbits [mHz]", "Error [%]", "Error [sigma]")
    return (Table("The estimate's nulls", columns, tuple(rows)),) if rows else ()
