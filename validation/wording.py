"""Numbers, bands and outcomes in words, the same in the terminal, the summary and the report."""

import math
from collections import Counter
from collections.abc import Sequence

from validation.check import Band, Check, verdict, worst_first

STATUS = {
    "pass": "pass",
    "fail": "FAIL",
    "inconclusive": "inconclusive",
    "not_applicable": "not applicable",
}


def number(value: str | float | None) -> str:
    """Four digits at most, and thousands written out."""
    if isinstance(value, str):
        return value
    if value is None or math.isnan(value):
        return "\N{EN DASH}"
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e7 else f"{value:.4g}"


def frequency_unit(highest: float) -> tuple[str, float]:
    """The unit for frequencies up to `highest` [Hz], and its size [Hz]."""
    return ("mHz", 1e-3) if highest < 1 else ("Hz", 1.0)


def band_name(band: Band) -> str:
    """As "1 to 2 mHz", with the digits that it takes to tell the ends apart."""
    name, unit = frequency_unit(band[1])
    digits = 3 if band[1] > 1.05 * band[0] else 6
    low, high = (f"{float(f'{edge / unit:.{digits}g}'):g}" for edge in band)
    return f"{low} {name}" if low == high else f"{low} to {high} {name}"


def status_name(check: Check) -> str:
    return "finding" if check.finding else STATUS[check.status]


def _with_unit(value: float, unit: str) -> str:
    return (
        f"{value:.1f} sigma"
        if unit == "sigma"
        else f"{number(value)}{'' if unit == '%' else ' '}{unit}".strip()
    )


def measured(check: Check) -> str:
    return number(None) if check.value is None else _with_unit(check.value, check.unit)


def allowed(check: Check) -> str:
    if check.limit is None:
        return number(None)
    return f"{'at least' if check.at_least else 'at most'} {_with_unit(check.limit, check.unit)}"


def place(check: Check) -> str:
    """The channel and band of a check, as far as it has them."""
    return ", ".join(part for part in (check.channel, check.band and band_name(check.band)) if part)


def outcome(check: Check) -> str:
    """A check in one line."""
    where = f" ({place(check)})" if place(check) else ""
    numbers = (
        ""
        if check.value is None or check.limit is None
        else f" {measured(check)}; {allowed(check)} is allowed."
    )
    return f"{check.topic}{where}:{numbers} {check.detail}".strip()


def verdict_sentence(checks: Sequence[Check]) -> str:
    counts = Counter(
        check.status for check in checks if check.required and check.status != "not_applicable"
    )
    total = counts.total()
    if verdict(checks) == "pass":
        return f"Pass: all {total} required checks passed."
    if verdict(checks) == "fail":
        return f"Fail: {counts['fail']} of {total} required checks failed."
    if any(
        check.family == "convergence" and check.status == "inconclusive"
        for check in checks
        if check.required
    ):
        return "Inconclusive: the fit has not converged, so its other checks describe an unfinished sampler."
    return f"Inconclusive: {counts['inconclusive']} of {total} required checks could not be judged."


def worst_sentence(checks: Sequence[Check]) -> str:
    """The worst finding, or in a run that passed, the significance test that came closest to failing."""
    overall = verdict(checks)
    if overall != "pass":
        return f"Worst: {outcome(next(check for check in worst_first(checks) if check.status == overall))}"
    tests = worst_first(check for check in checks if check.required and check.p_value is not None)
    return f"Closest call: {outcome(tests[0])}" if tests else ""
