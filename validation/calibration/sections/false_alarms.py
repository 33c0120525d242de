"""How often the checks fail an estimator that is taken to be right."""

from collections import Counter
from collections.abc import Sequence

from validation.calibration.records import Realisation
from validation.calibration.sections.common import KIND, by_kind, rate, rate_check
from validation.content import Section, Table

MAX_LISTED = 40  # runs that did not pass


def section(realisations: Sequence[Realisation], budget: float) -> Section:
    """The shares of failed and of inconclusive runs, each against `budget`."""
    counts, total = Counter(each.verdict for each in realisations), len(realisations)
    failed = rate_check(
        "false_alarms.failed",
        "Does the estimator fail no more often than the false-alarm budget allows?",
        counts["fail"],
        total,
        budget,
        unit="runs",
        causes="A fit that is wrong at some epochs, a limit that is too tight, or a test whose "
        "p-values are too small.",
    )
    inconclusive = rate_check(
        "false_alarms.inconclusive",
        "Is it as seldom inconclusive?",
        counts["inconclusive"],
        total,
        budget,
        unit="runs",
        causes="An optimiser or chains that do not converge at some epochs.",
    )
    tables = [_rates(realisations)]
    if counts["pass"] < total:
        tables.append(_unpassed(realisations))
    text = (
        "Each run is a validation at its own epoch and seed, so each failure is a false alarm or a "
        "bad fit. The library's self-test does not depend on the data, and is not repeated."
    )
    return Section("False alarms", text, (failed, inconclusive), tuple(tables))


def _rates(realisations: Sequence[Realisation]) -> Table:
    groups = by_kind(realisations)
    if len(groups) > 1:
        groups["all"] = list(realisations)
    rows = []
    for kind, group in groups.items():
        counts = Counter(each.verdict for each in group)
        failed = counts["fail"]
        rows.append((kind, len(group), failed, rate(failed, len(group)), counts["inconclusive"]))
    columns = (KIND, "Runs", "Failed", "Rate (95% interval)", "Inconclusive")
    return Table("False alarms", columns, tuple(rows), summary=True)


def _unpassed(realisations: Sequence[Realisation]) -> Table:
    rows = [
        (each.kind, str(each.seed), f"{each.start_day:.3f}", each.verdict, each.troubles[0])
        for each in realisations
        if each.troubles
    ]
    return Table(
        "Runs that did not pass",
        (KIND, "Seed", "Start day", "Verdict", "Why"),
        tuple(rows[:MAX_LISTED]),
        "`validate` repeats one, given its seed, start day, fidelity and sampler.",
        summary=True,
    )
