"""One verdict from the segments of a long record, and the nulls' motion through it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lisa_noise.records import Null
from validation.check import BUDGET, SEVERITY, Check, share_budget, verdict, worst_first, worst_of
from validation.checks.nulls import Match, ordinal
from validation.content import Curve, Figure, Panel, Section, Table


@dataclass(frozen=True, eq=False)
class Outcome:
    """What is kept of one estimator on one segment."""

    days: tuple[float, float]  # from the record's first sample
    checks: tuple[Check, ...]
    scores: dict[str, float]
    seconds: float = 0.0  # that the estimator took
    nulls: Sequence[Null] = ()
    matches: Sequence[Match] = ()

    @property
    def name(self) -> str:
        return f"Days {self.days[0]:.4g} to {self.days[1]:.4g}"

    @property
    def badness(self) -> tuple[int, float]:
        smallest = min(
            (check.p_value for check in self.checks if check.p_value is not None), default=1.0
        )
        return -SEVERITY.index(verdict(self.checks)), -smallest


def merged(outcomes: Sequence[Outcome], budget: float) -> list[Check]:
    """Each check in its worst segment. All segments share the run's one false-alarm budget."""
    if len(outcomes) == 1:
        return list(outcomes[0].checks)
    groups: dict[str, list[Check]] = {}
    for outcome in outcomes:
        for check in outcome.checks:
            groups.setdefault(check.id, []).append(
                replace(check, detail=f"{outcome.name}. {check.detail}".strip())
            )
    checks = []
    for group in groups.values():
        tests = [check for check in group if check.p_value is not None]
        others = worst_first(check for check in group if check.p_value is None)
        if not tests or (others and others[0].status in ("fail", "inconclusive")):
            checks.append(others[0])
            continue
        checks.append(worst_of(len(tests), max(tests, key=lambda check: check.value or 0)))
    return share_budget(checks, budget)


def joined_section(parts: Sequence[Section], outcomes: Sequence[Outcome]) -> Section:
    """One section from a like one per segment: the worst of each check, and the tables that say something was found."""
    if len(parts) == 1:
        return parts[0]
    pairs = list(zip(parts, outcomes, strict=True))
    checks = merged([replace(outcome, checks=part.checks) for part, outcome in pairs], BUDGET)
    tables = [
        replace(table, title=f"{outcome.name}: {table.title}")
        for part, outcome in pairs
        for table in part.tables
        if table.summary or part is parts[0]
    ]
    return replace(parts[0], checks=tuple(checks), tables=tuple(tables))


def segments_section(outcomes: Sequence[Outcome], shown: Outcome) -> Section:
    rows = tuple(
        (
            outcome.name,
            outcome.scores.get("kl"),
            _largest(outcome, "whitening"),
            _largest(outcome, "nulls"),
        )
        for outcome in outcomes
    )
    table = Table(
        "Segments",
        ("Segment", "KL [nats]", "Worst whitening [sigma]", "Worst null [%]"),
        rows,
        summary=len(rows) <= 12,
    )
    text = (
        "The arms change, so each segment has a fit of its own. Each check gives its worst segment, and all segments "
        f"share one false-alarm budget. The figures in the other sections show the worst one: {shown.name.lower()}."
    )
    panels = _null_panels(outcomes)
    caption = "The nulls move with the arms. Bars are the estimate's two standard deviations."
    return Section(
        "Segments", text, tables=(table,), figures=(Figure(caption, panels),) if panels else ()
    )


def _largest(outcome: Outcome, family: str) -> float | None:
    values = [
        check.value
        for check in outcome.checks
        if check.family == family and check.unit in ("sigma", "%")
    ]
    return max((value for value in values if value is not None), default=None)


def _null_panels(outcomes: Sequence[Outcome]) -> tuple[Panel, ...]:
    tracks: dict[
        int, dict[str, list[tuple[float, ...]]]
    ] = {}  # by number and channel: day, found, sigma, true
    for outcome in outcomes:
        day = sum(outcome.days) / 2
        rows = [
            (each.number, each.true.channel, each.found, each.true.frequency)
            for each in outcome.matches
        ]
        rows = rows or [
            (ordinal(null, outcome.nulls), null.channel, null, np.nan) for null in outcome.nulls
        ]
        for number, channel, found, true in rows:
            estimate = (np.nan, np.nan) if found is None else (found.frequency, found.sigma)
            tracks.setdefault(number, {}).setdefault(channel, []).append((day, *estimate, true))
    panels = []
    for number, channels in sorted(tracks.items())[:9]:
        curves = []
        for channel, track in channels.items():
            days, frequency, sigma, orbits = np.array(track).T * [[1], [1e3], [1e3], [1e3]]
            curves.append(
                Curve(channel, days, frequency - 2 * sigma, "errorbars", frequency + 2 * sigma)
            )
            if np.isfinite(orbits).any():
                curves.append(Curve("orbits", days, orbits, "dashed", colour="#111111"))
        panels.append(
            Panel(tuple(curves), f"Null {number}", "Day of the record", "Frequency [mHz]")
        )
    return tuple(panels)
