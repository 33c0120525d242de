"""The record that every check returns, the false-alarm budget that the tests share, and the verdict."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Any, Literal

type Status = Literal["pass", "fail", "inconclusive", "not_applicable"]
type Verdict = Literal["pass", "fail", "inconclusive"]
type Band = tuple[float, float]  # [Hz]

BUDGET = 0.01  # chance that a right estimate fails any significance test of a run
SEVERITY: tuple[Status, ...] = ("fail", "inconclusive", "pass", "not_applicable")


@dataclass(frozen=True)
class Check:
    """One question about an estimate, with its answer."""

    id: str  # "family.name", and ".channel" if it is about one
    question: str
    status: Status
    value: float | None = None  # None if there is no finite value
    limit: float | None = None  # the largest value that passes
    at_least: bool = False  # the limit is the smallest value that passes instead
    unit: str = ""
    basis: str = ""  # where the limit came from
    detail: str = ""  # what was seen, in a sentence
    causes: str = ""  # what usually makes this check fail
    channel: str | None = None
    band: Band | None = None  # where the value was worst
    required: bool = True  # if not, it is shown, but is no part of the verdict
    p_value: float | None = None  # of a significance test
    tests: int = 1  # how many cells it scanned; `value` and `p_value` allow for that

    def __post_init__(self) -> None:
        for name in ("value", "limit"):
            number = getattr(self, name)
            object.__setattr__(
                self, name, float(number) if number is not None and math.isfinite(number) else None
            )

    @property
    def finding(self) -> bool:
        """Something is amiss, but not with the estimate under test."""
        return not self.required and self.status in ("fail", "inconclusive")

    @property
    def family(self) -> str:
        return self.id.partition(".")[0]

    @property
    def topic(self) -> str:
        """The id without its channel: checks of one topic share a row of the report's grid."""
        return self.id.removesuffix(f".{self.channel}") if self.channel else self.id


def bounded(
    id: str, question: str, value: float, limit: float, at_least: bool = False, **about: Any
) -> Check:
    """Compare `value` with a fixed limit. NaN is inconclusive. `about` holds further fields of `Check`."""
    within = value >= limit if at_least else value <= limit
    status: Status = "inconclusive" if math.isnan(value) else "pass" if within else "fail"
    return Check(id, question, status, value, limit, at_least, **about)


def tested(id: str, question: str, z: float, tests: int = 1, **about: Any) -> Check:
    """A two-sided significance test: `z` is the worst of `tests` normal scores. `share_budget` decides it."""
    if math.isnan(z):
        return Check(id, question, "inconclusive", unit="sigma", **about)
    return worst_of(
        tests, Check(id, question, "inconclusive", min(abs(z), 1e9), unit="sigma", **about)
    )


def worst_of(tests: int, check: Check) -> Check:
    """A significance test, allowing for its having been picked from so many (Bonferroni)."""
    assert check.value is not None
    p_value = min(1.0, tests * math.erfc(check.value / math.sqrt(2)))
    z = _sigmas(p_value) if p_value > 1e-300 else math.sqrt(check.value**2 - 2 * math.log(tests))
    return replace(check, value=z, p_value=p_value, tests=check.tests * tests)


def _sigmas(p_value: float) -> float:
    return abs(NormalDist().inv_cdf(p_value / 2))


def not_applicable(id: str, question: str, why: str) -> Check:
    """A check that needs something which this estimate or these data do not offer."""
    return Check(id, question, "not_applicable", detail=why)


def share_budget(checks: Sequence[Check], budget: float = BUDGET) -> list[Check]:
    """Decide the significance tests among `checks` by Holm's method, which holds however they are correlated."""
    decided = list(checks)
    ranked = sorted(
        (check.p_value, index) for index, check in enumerate(checks) if check.p_value is not None
    )
    rejected = 0
    for p_value, index in ranked:
        level = budget / (len(ranked) - rejected)
        failed = p_value < level
        rejected += failed
        decided[index] = replace(
            checks[index], status="fail" if failed else "pass", limit=_sigmas(level)
        )
    return decided


def verdict(checks: Iterable[Check]) -> Verdict:
    """What the required checks say together.

    A fit that has not converged is inconclusive whatever else fails: its other checks describe an unfinished sampler.
    """
    required = [check for check in checks if check.required]
    statuses = {check.status for check in required}
    if any(check.family == "convergence" and check.status == "inconclusive" for check in required):
        return "inconclusive"
    return (
        "fail" if "fail" in statuses else "inconclusive" if "inconclusive" in statuses else "pass"
    )


def worst_first(checks: Iterable[Check]) -> list[Check]:
    """By status, required before findings, then by how close the value comes to its limit, or how far past."""

    def rank(check: Check) -> tuple[bool, int, float]:
        if check.value is None or not check.limit:
            excess = math.inf if check.status == "fail" else 0.0
        else:
            excess = (
                check.limit / max(check.value, 1e-300)
                if check.at_least
                else check.value / check.limit
            )
        return not check.required, SEVERITY.index(check.status), -excess

    return sorted(checks, key=rank)
