"""Numbers, bands and outcomes in words, the same in the terminal, the summary and the report."""

import math
from collections import Counter
from collections.abc import Sequence

from validation.check import Band, Check, unconverged, verdict, worst_first

STATUS = {
    "pass": "pass",
    "fail": "FAIL",
    "inconclusive": "inconclusive",
    "not_applicable": "not applicable",
}
FAMILIES = {
    "convergence": "Did the fit finish?",
    "properties": "Is the estimate a covariance?",
    "whitening": "Does it whiten the data?",
    "nulls": "Are its nulls in the right places?",
    "accuracy": "Is it close to the truth?",
    "regression": "Is it as good as the baseline?",
    "budget": "Does the physical model agree?",
    "findings": "Are the data free of surprises?",
    "blocked": "Does the paper's model hold up?",
    "selftest": "Does the library pass its self-test?",
}
CALIBRATION_FAMILIES = {
    "false_alarms": "Does it pass as often as it should?",
    "power": "Are planted faults caught?",
    "coverage": "Do its bands hold the truth?",
    "parameters": "Do its parameters' intervals?",
    "ranks": "Does the sampler draw the posterior?",
    "realisations": "Did every run finish?",
}


def family_name(family: str) -> str:
    """What a family of checks asks, in plain words."""
    return (FAMILIES | CALIBRATION_FAMILIES).get(family, family)


def number(value: str | float | None) -> str:
    """Four digits at most, and thousands written out."""
    if isinstance(value, str):
        return value
    if value is None or math.isnan(value):
        return "\N{EN DASH}"
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e7 else f"{value:.4g}"


def rounded(value: float) -> str:
    """Three digits, or for a ratio near 1, enough for two of its difference from 1."""
    digits = 3
    if 0 < abs(value - 1) < 0.1:
        digits = min(1 - math.floor(math.log10(abs(value - 1))), 8) + (value > 1)
    return number(float(f"{value:.{digits}g}"))


def frequency_unit(highest: float) -> tuple[str, float]:
    """The unit for frequencies up to `highest` [Hz], and its size [Hz]."""
    return ("mHz", 1e-3) if highest < 1 else ("Hz", 1.0)


def band_name(band: Band) -> str:
    """As "1 to 2 mHz", with the digits that it takes to tell the ends apart."""
    name, unit = frequency_unit(band[1])
    digits = 3 if band[1] > 1.05 * band[0] else 5
    low, high = (f"{float(f'{edge / unit:.{digits}g}'):g}" for edge in band)
    return f"{low} {name}" if low == high else f"{low} to {high} {name}"


def days_name(days: tuple[float, float]) -> str:
    """As "Days 7 to 14"."""
    return f"Days {days[0]:.4g} to {days[1]:.4g}"


def status_name(check: Check) -> str:
    """The status as a reader sees it."""
    return "finding" if check.finding else STATUS[check.status]


def _with_unit(value: float, unit: str) -> str:
    if unit == "sigma":
        return f"{value:.1f} sigma"
    return f"{rounded(value)}{'' if unit == '%' else ' '}{unit}".strip()


def measured(check: Check) -> str:
    """The quantity that a check measured."""
    if check.measured is not None:
        return f"{check.measured.quantity} {rounded(check.measured.value)}"
    return number(None) if check.value is None else _with_unit(check.value, check.unit)


def allowed(check: Check) -> str:
    """The range in which that quantity passes."""
    low, high = check.measured.allowed if check.measured else (None, None)
    if low is not None and high is not None:
        return f"{rounded(low)} to {rounded(high)}"
    if low is not None:
        return f"at least {rounded(low)}"
    if high is not None:
        return f"at most {rounded(high)}"
    if check.limit is None:
        return number(None)
    return f"{'at least' if check.at_least else 'at most'} {_with_unit(check.limit, check.unit)}"


def place(check: Check) -> str:
    """The channel and band of a check, as far as it has them."""
    return ", ".join(part for part in (check.channel, check.band and band_name(check.band)) if part)


def against_limit(check: Check) -> str:
    """The measured quantity with its allowed range, or nothing for a count that `detail` tells."""
    if check.value is None or check.limit is None or (check.limit == 0 and check.detail):
        return ""
    return f"{measured(check)}; {allowed(check)} is allowed."


def outcome(check: Check) -> str:
    """A check in one line."""
    where = f" ({place(check)})" if place(check) else ""
    return " ".join(filter(None, [f"{check.topic}{where}:", against_limit(check), check.detail]))


def verdict_sentence(checks: Sequence[Check]) -> str:
    """The verdict on the estimate with its count. The self-test is named only if it went wrong."""
    on_estimate = _estimate_sentence([check for check in checks if not check.selftest])
    selftest = verdict(check for check in checks if check.selftest)
    if selftest == "pass":
        return on_estimate
    opening = "Fail: the library failed" if selftest == "fail" else "The library could not finish"
    return f"{opening} its self-test, so the estimate's verdict is in doubt. ({on_estimate})"


def _estimate_sentence(checks: Sequence[Check]) -> str:
    counts = Counter(c.status for c in checks if c.required and c.status != "not_applicable")
    total = counts.total()
    if unconverged(checks):
        return (
            "Inconclusive: the fit has not converged, so its other checks describe an unfinished "
            "sampler."
        )
    return {
        "pass": f"Pass: all {total} required checks passed.",
        "fail": f"Fail: {counts['fail']} of {total} required checks failed.",
        "inconclusive": f"Inconclusive: {counts['inconclusive']} of {total} required checks could "
        "not be judged.",
    }[verdict(checks)]


def worst_sentence(checks: Sequence[Check]) -> str:
    """The worst check of a run that did not pass, and nothing for one that did."""
    overall = verdict(checks)
    if overall == "pass":
        return ""
    return f"Worst: {outcome(next(c for c in worst_first(checks) if c.status == overall))}"
