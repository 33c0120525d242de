"""Known failures: the checks that an imperfect model failed when its baseline was accepted."""

from collections.abc import Iterable
from dataclasses import replace

from validation.baselines.file import Baseline
from validation.check import Check, Status
from validation.content import Section, Table
from validation.results import Results

KNOWN = "Known failure."  # starts the detail of a check that is excused
MAX_NAMED = 8  # checks named in a cell of the summary


def failures(checks: Iterable[Check]) -> dict[str, Status]:
    """Those that a baseline can record. A regression or a failed self-test is never accepted."""
    return {
        check.id: check.status
        for check in checks
        if check.required and check.troubled and check.family not in ("regression", "selftest")
    }


def with_known_failures(results: Results, baseline: Baseline | None) -> Results:
    """Record the run's failures for a later baseline, and excuse those that `baseline` knows."""
    failing = failures(results.checks)
    results = replace(results, data=results.data | {"known_failures": failing})
    if baseline is None or not baseline.known_failures:
        return results
    known = baseline.known_failures
    if baseline.snapshot is None:  # no check was reached then, so none can have got worse
        excused = list(failing)
    else:
        excused = [id for id, status in failing.items() if known.get(id) in (status, "fail")]
    new = [id for id in failing if id not in excused]
    passing = {check.id for check in results.checks if check.status == "pass"}
    gone = [id for id in known if id in passing]

    def excuse(check: Check) -> Check:
        if check.id not in excused:
            return check
        return replace(check, required=False, detail=f"{KNOWN} {check.detail}".strip())

    sections = [replace(part, checks=tuple(map(excuse, part.checks))) for part in results.sections]
    row = tuple(map(_named, (new, gone, excused)))
    table = Table("Known failures", ("New", "Gone", "Still failing"), (row,), summary=True)
    sections.insert(1, Section("Known failures", checks=(_check(new, gone),), tables=(table,)))
    results = replace(results, sections=tuple(sections))
    if results.verdict == "pass" and excused:
        return replace(
            results,
            headline=f"Pass: no worse than the baseline, with {len(excused)} known failures.",
        )
    return results


def _check(new: list[str], gone: list[str]) -> Check:
    """It only tells: a new failure fails the run by itself."""
    detail = f"New: {_named(new)}. Gone: {_named(gone)}."
    if gone:
        detail += " Accept a new baseline, so that they cannot come back unnoticed."
    question = "Which of the baseline's known failures have gone, and which are new?"
    status: Status = "fail" if new else "pass"
    return Check("regression.known_failures", question, status, detail=detail, required=False)


def _named(ids: list[str]) -> str:
    more = f" and {len(ids) - MAX_NAMED} more" if len(ids) > MAX_NAMED else ""
    return ", ".join(ids[:MAX_NAMED]) + more or "none"
