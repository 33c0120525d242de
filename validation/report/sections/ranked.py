"""Several estimators on the same data, best first."""

import math
from collections.abc import Sequence

from validation.check import SEVERITY, Check, verdict
from validation.checks.judge import Judgement
from validation.content import Section, Table


def ranking(
    names: Sequence[str],
    judgements: Sequence[Sequence[Judgement]],
    checks: Sequence[Sequence[Check]],
    others: Sequence[Check],
) -> Section:
    """By KL, or without a truth, by the log-likelihood of the held-out data.

    The first three arguments have an entry for each estimator. `others` are the verdicts on all but
    the first.
    """
    by_kl = any("kl" in one.scores for each in judgements for one in each)
    key = "kl" if by_kl else "held_out_loss"
    scored = [k for k in range(len(judgements[0])) if any(key in x[k].scores for x in judgements)]
    losses = [sum(each[k].scores.get(key, math.inf) for k in scored) for each in judgements]
    best = 0.0 if by_kl or math.isinf(min(losses)) else min(losses)
    verdicts = [verdict(each) for each in checks]
    order = sorted(range(len(names)), key=lambda i: (losses[i], -SEVERITY.index(verdicts[i])))
    rows = []
    for rank, i in enumerate(order, 1):
        loss = round(losses[i] - best, 1) if scored and math.isfinite(losses[i]) else None
        riae = max(one.scores.get("riae", math.nan) for one in judgements[i])
        failed = sum(check.required and check.status == "fail" for check in checks[i])
        seconds = round(sum(one.seconds for one in judgements[i]), 1)
        riae_text = None if math.isnan(riae) else f"{riae:.2%}"
        rows.append((rank, names[i], verdicts[i], loss, riae_text, failed, seconds))
    loss_name = "KL [nats]" if by_kl else "Held-out ln L behind the best"
    columns = ("Rank", "Estimator", "Verdict", loss_name, "RIAE", "Failed checks", "Time [s]")
    text = f"The verdict and the rest of this report are about the first one named: {names[0]}."
    table = Table("Ranking", columns, tuple(rows), summary=True)
    return Section("Other estimators", text, tuple(others), (table,))
