"""One verdict from the weeks or segments of a long record."""

from collections.abc import Sequence
from dataclasses import replace

from validation import wording
from validation.check import (
    SEVERITY,
    Check,
    not_applicable,
    share_budget,
    verdict,
    worst_first,
    worst_of,
)
from validation.checks import accuracy
from validation.checks.judge import Judgement
from validation.checks.tiles import tile_check
from validation.data.dataset import HELD_OUT

MAX_NAMED = 5  # refused segments in a check's detail


def badness(judgement: Judgement) -> tuple[int, float]:
    """Highest for the stretch that the report should show."""
    p_values = [check.p_value for check in judgement.checks if check.p_value is not None]
    return -SEVERITY.index(judgement.verdict), -min(p_values, default=1.0)


def merged(judgements: Sequence[Judgement], jumps: Sequence[float] = ()) -> list[Check]:
    """Each check in its worst stretch, and those across stretches, under one false-alarm budget.

    `jumps` are the days on which the noise was found to change its level abruptly.
    """
    judgements = [_where_steady(judgement, jumps) for judgement in judgements]
    budget = judgements[0].limits.false_alarms
    if len(judgements) == 1:
        return share_budget(judgements[0].checks, budget)
    groups: dict[str, list[Check]] = {}
    for judgement in judgements:
        for check in judgement.checks:
            days = (
                "" if check.status == "not_applicable" else f"{wording.days_name(judgement.days)}."
            )
            detail = f"{days} {check.detail}".strip()
            groups.setdefault(check.id, []).append(replace(check, detail=detail))
    checks = {id: _worst(group) for id, group in groups.items()}
    if "whitening.held_out.variance" in checks:  # some weeks may have had nothing to hold out
        checks.pop("whitening.held_out", None)
    across = []
    if all("gain" in judgement.scores for judgement in judgements):
        names = "gain", "gain_if_blind", "gain_variance"
        totals = {name: sum(each.scores[name] for each in judgements) for name in names}
        across.append(accuracy.follows_data_check(totals))
    tiles = [judgement.tile for judgement in judgements if judgement.tile is not None]
    if len(tiles) > 1 and "whitening.fitted.variance" in checks:
        across.append(tile_check(tiles))
    checks |= {check.id: check for check in across}
    return share_budget(list(checks.values()), budget)


def _worst(group: Sequence[Check]) -> Check:
    tests = [check for check in group if check.p_value is not None]
    others = worst_first(check for check in group if check.p_value is None)
    if not tests or (others and others[0].status == "fail"):
        return others[0]
    # A week that gaps have left too little of says nothing against the others.
    return worst_of(len(tests), max(tests, key=lambda check: check.value or 0))


def _where_steady(judgement: Judgement, jumps: Sequence[float]) -> Judgement:
    """Without the held-out checks, if the level changes where no blind estimate could know it."""
    start, stop = judgement.days
    reach = HELD_OUT * (stop - start)  # the neighbours' ends are held out too
    if not any(start - reach <= day <= stop + reach for day in jumps):
        return judgement
    why = "The noise changes its level here, so the held-out days are no test of the others."
    checks = [
        replace(not_applicable(check.id, check.question, why), channel=check.channel)
        if check.id.startswith("whitening.held_out")
        else check
        for check in judgement.checks
    ]
    return replace(judgement, checks=tuple(checks))


def refusal_check(refused: Sequence[tuple[tuple[float, float], Exception]]) -> Check:
    """For the segments that conditioning refused, each given by its days and the reason."""
    reasons = [f"{wording.days_name(days)}: {error}" for days, error in refused[:MAX_NAMED]]
    question = "Could every segment be judged?"
    return Check(
        "whitening.segments",
        question,
        "inconclusive",
        len(refused),
        0,
        unit="refused",
        detail=" ".join(reasons),
    )


def other_estimator_check(number: int, name: str, checks: Sequence[Check]) -> Check:
    """The verdict on an estimator that is ranked beside the one under test."""
    return Check(
        f"accuracy.estimator_{number}",
        f"Does {name} pass too?",
        verdict(checks),
        detail=f"{wording.verdict_sentence(checks)} {wording.worst_sentence(checks)}".strip(),
        required=False,
    )
