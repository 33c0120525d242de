"""What the sections share: groups of realisations, numbers in words, and two kinds of check."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from validation.calibration.records import Realisation
from validation.calibration.statistics import interval
from validation.check import Check, Measurement, bounded

KIND = "Data, sampler"  # the heading of a column of `Realisation.kind`
ERROR_RATE = 0.01  # chance that right error bars fail one section's test

type Row = tuple[str | int | float | None, ...]


def by_kind(realisations: Sequence[Realisation]) -> dict[str, list[Realisation]]:
    """The realisations of each kind of data and sampler."""
    kinds: dict[str, list[Realisation]] = {}
    for each in realisations:
        kinds.setdefault(each.kind, []).append(each)
    return kinds


def plus_minus(value: float, error: float, digits: int) -> str:
    """A value with its error, if it has one."""
    if math.isnan(error):
        return f"{value:.{digits}f}"
    return f"{value:.{digits}f} \N{PLUS-MINUS SIGN} {error:.{digits}f}"


def rate(count: int, total: int) -> str:
    """A percentage with its 95% interval."""
    low, high = interval(count, total)
    return f"{count / total:.1%} ({low:.1%} to {high:.1%})"


def rate_check(
    id: str, question: str, count: int, total: int, allowed: float, **about: Any
) -> Check:
    """Fail when the whole interval of `count / total` lies above the rate `allowed`."""
    most = next(k for k in reversed(range(total)) if interval(k, total)[0] <= allowed)
    basis = (
        f"the most that {total} runs can show with a 95% interval that still reaches down to "
        f"{100 * allowed:.3g}%."
    )
    detail = f"{count} of {total}: {rate(count, total)}."
    return bounded(id, question, count, most, basis=basis, detail=detail, **about)


def cells_check(id: str, question: str, p_values: Mapping[str, float], causes: str) -> Check:
    """Fail when any cell of a table misses its target significantly.

    `p_values` has one entry for each cell, under a text that describes it.
    """
    worst = min(p_values, key=p_values.__getitem__)
    p_value = min(len(p_values) * p_values[worst], 1.0)
    return bounded(
        id,
        question,
        p_value,
        ERROR_RATE,
        at_least=True,
        measured=Measurement("p-value", p_value, (ERROR_RATE, None)),
        detail=f"Least likely to meet the target: {worst}.",
        basis=f"error bars that meet the target in all {len(p_values)} cells fail at most "
        f"{ERROR_RATE:.0%} of calibrations (Bonferroni).",
        causes=causes,
    )
