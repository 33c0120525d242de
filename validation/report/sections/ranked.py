"""Several estimators on the same data, best first."""

import math
from collections.abc import Sequence

from validation import wording
from validation.check import SEVERITY, Check, verdict
from validation.checks.segments import Outcome
from validation.content import Section, Table


def ranking(
    names: Sequence[str], outcomes: Sequence[Sequence[Outcome]], checks: Sequence[Sequence[Check]]
) -> Section:
    """By KL, or without a truth, by the log-likelihood of the held-out data. Each argument has one entry each."""
    key = (
        "kl"
        if any("kl" in outcome.scores for each in outcomes for outcome in each)
        else "held_out_loss"
    )
    losses = [sum(outcome.scores.get(key, math.inf) for outcome in each) for each in outcomes]
    best = min(losses) if key != "kl" and math.isfinite(min(losses)) else 0.0
    order = sorted(
        range(len(names)), key=lambda i: (losses[i], -SEVERITY.index(verdict(checks[i])))
    )
    rows = []
    for rank, i in enumerate(order, 1):
        whitening = [
            check.value
            for check in checks[i]
            if check.family == "whitening" and check.value is not None
        ]
        riae = max(outcome.scores.get("riae", math.nan) for outcome in outcomes[i])
        loss = round(losses[i] - best, 1) if math.isfinite(losses[i]) else None
        seconds = round(sum(outcome.seconds for outcome in outcomes[i]), 1)
        worst = round(max(whitening), 1) if whitening else None
        rows.append(
            (
                rank,
                names[i],
                verdict(checks[i]),
                loss,
                None if math.isnan(riae) else f"{riae:.2%}",
                worst,
                seconds,
            )
        )
    loss_name = "KL [nats]" if key == "kl" else "Held-out ln L behind the best"
    columns = (
        "Rank",
        "Estimator",
        "Verdict",
        loss_name,
        "RIAE",
        "Worst whitening [sigma]",
        "Time [s]",
    )
    findings = tuple(
        Check(
            f"accuracy.estimator_{i + 1}",
            f"Does {names[i]} pass too?",
            verdict(checks[i]),
            detail=f"{wording.verdict_sentence(checks[i])} {wording.worst_sentence(checks[i])}",
            required=False,
        )
        for i in range(1, len(names))
    )
    text = f"The run's verdict, and the rest of this report, are about the first estimator named: {names[0]}."
    return Section(
        "Other estimators", text, findings, (Table("Ranking", columns, tuple(rows), summary=True),)
    )
