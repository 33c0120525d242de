"""The report's sections on the checks themselves: their false alarms, and their power."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import special

from validation.calibration.records import Realisation
from validation.check import Check, bounded
from validation.content import Curve, Figure, Panel, Section, Table
from validation.faults import FAULTS, Fault

POWER = 0.95
STATED_DAYS = 7.0  # the record that the faults' sizes are stated for; on a shorter one, a miss is only a finding
LISTED = 40  # runs that did not pass


def interval(count: int, total: int) -> tuple[float, float]:
    """Clopper and Pearson's 95% interval for a rate."""
    low = special.betaincinv(count, total - count + 1, 0.025) if count else 0.0
    high = special.betaincinv(count + 1, total - count, 0.975) if count < total else 1.0
    return float(low), float(high)


def by_kind(realisations: Sequence[Realisation]) -> dict[str, list[Realisation]]:
    kinds: dict[str, list[Realisation]] = {}
    for each in realisations:
        kinds.setdefault(each.kind, []).append(each)
    return kinds


def _rate(count: int, total: int) -> str:
    low, high = interval(count, total)
    return f"{count / total:.1%} ({low:.1%} to {high:.1%})"


def _at_most(
    id: str, question: str, count: int, total: int, rate: float, unit: str, causes: str
) -> Check:
    """Fails when the whole interval of count / total lies above `rate`."""
    most = next(k for k in range(total - 1, -1, -1) if interval(k, total)[0] <= rate)
    basis = f"the most that {total} runs can show with a 95% interval that still reaches down to {100 * rate:.3g}%."
    detail = f"{count} of {total}: {_rate(count, total)}."
    return bounded(id, question, count, most, unit=unit, basis=basis, detail=detail, causes=causes)


def false_alarms(realisations: Sequence[Realisation], budget: float) -> Section:
    kinds = by_kind(realisations)
    rows = []
    for kind, group in (kinds | ({"all": list(realisations)} if len(kinds) > 1 else {})).items():
        counts = Counter(each.verdict for each in group)
        rows.append(
            (
                kind,
                len(group),
                counts["fail"],
                _rate(counts["fail"], len(group)),
                counts["inconclusive"],
            )
        )
    counts, total = Counter(each.verdict for each in realisations), len(realisations)
    question = "Does a right fit fail no more often than the false-alarm budget allows?"
    causes = "A test whose p-values are too small, a limit that is too tight, or a fit that is wrong at some epochs."
    checks = [
        _at_most("false_alarms.failed", question, counts["fail"], total, budget, "runs", causes)
    ]
    question = "Is a right fit as seldom inconclusive?"
    causes = "An optimiser or chains that do not converge at some epochs."
    checks.append(
        _at_most(
            "false_alarms.inconclusive",
            question,
            counts["inconclusive"],
            total,
            budget,
            "runs",
            causes,
        )
    )
    columns = ("Data, sampler", "Runs", "Failed", "Rate (95% interval)", "Inconclusive")
    tables = [Table("False alarms", columns, tuple(rows), summary=True)]
    if unpassed := [each for each in realisations if each.verdict != "pass"][:LISTED]:
        listed = tuple(
            (e.kind, str(e.seed), f"{e.start_day:.3f}", e.verdict, " ".join(e.troubles[:2]))
            for e in unpassed
        )
        note = "`validate` repeats one, given its seed, start day, fidelity and sampler."
        tables.append(
            Table(
                "Runs that did not pass",
                ("Data, sampler", "Seed", "Start day", "Verdict", "Why"),
                listed,
                note,
            )
        )
    text = (
        "Each run is a validation of our own fit, at its own epoch and seed, so each failure is a false alarm or a bad "
        "fit. The tests of the library's properties do not depend on the data, and are not repeated."
    )
    return Section("False alarms", text, tuple(checks), tuple(tables))


def _size(size: float, fault: Fault) -> str:
    if size >= 1:
        return "whole" if size == 1 else "not reached"
    return f"{100 * size:.2g}% {fault.unit}" if size >= 1e-5 else f"{size:.1e} {fault.unit}"


def power(realisations: Sequence[Realisation], days: float = STATED_DAYS) -> Section:
    planted = [each.catches for each in realisations if each.catches]
    checks, rows, panels = [], [], []
    for name, fault in FAULTS.items():
        catches = [each[name] for each in planted if name in each]
        if not (total := len(catches)):
            continue
        caught = sum(bool(catch.by) for catch in catches)
        sizes = np.sort([catch.smallest or math.inf for catch in catches])
        smallest = sizes[math.ceil(POWER * total) - 1]
        stated = _size(fault.size, fault)
        reached = _size(smallest, fault)
        topics = Counter(topic for catch in catches for topic in catch.by)
        by = ", ".join(
            sorted(
                {topic.partition(".")[0] for topic, count in topics.items() if count > total / 2}
            )
        )
        rows.append((fault.description, stated, f"{caught}/{total}", reached, by))
        question = f"{fault.description} ({stated}): is it caught in {POWER:.0%} of runs?"
        causes = "A check that has lost its reach, or a record shorter than the week that the sizes are stated for."
        check = _at_most(
            f"power.{name}", question, total - caught, total, 1 - POWER, "missed", causes
        )
        checks.append(replace(check, required=days >= STATED_DAYS))
        if fault.sized and len(found := sizes[np.isfinite(sizes)]):
            x = np.repeat(found, 2)
            share = (np.arange(len(x)) + 1) // 2 / total
            curve = Curve("", np.r_[x[0] / 2, x, 2 * x[-1]], np.r_[0, share, share[-1]])
            marks = (fault.size,) if fault.size < 1 else ()
            label = f"size [share {fault.unit}]"
            panels.append(
                Panel(
                    (curve,),
                    fault.description,
                    label,
                    "share caught",
                    xlog=True,
                    hlines=(POWER,),
                    vlines=marks,
                )
            )
    columns = ("Fault", "Size", "Caught", f"Smallest caught in {POWER:.0%}", "Mostly by")
    note = '"Of the way" runs from the right estimate to the mistaken one. Sizes are tried 19% apart; those, twofold.'
    text = (
        f"Each fault is planted in the fits of the first {len(planted)} runs. It is caught if it fails a required "
        "check that the fit passed without it."
    )
    figures = (
        Figure(
            "Power against size. An upright line marks the size that must be caught.", tuple(panels)
        ),
    )
    table = Table("Power", columns, tuple(rows), note, summary=True)
    return Section("Power", text, tuple(checks), (table,), figures if panels else ())
