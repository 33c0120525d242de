"""The record of one check, the false-alarm budget that the tests share, and the verdict."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from statistics import NormalDist
from typing import Annotated, Any, Literal

from pydantic import Field

type Status = Literal["pass", "fail", "inconclusive", "not_applicable"]
type Verdict = Literal["pass", "fail", "inconclusive"]
type Band = tuple[float, float]  # [Hz]
type Range = tuple[float | None, float | None]  # None for an open end

BUDGET = 0.01  # chance that a right estimate fails any significance test of a run
SEVERITY: tuple[Status, ...] = ("fail", "inconclusive", "pass", "not_applicable")
TINY_P = 1e-300  # near the smallest float: below it, only the normal score is meaningful
MAX_SIGMAS = 1e9  # so that an infinite score can be squared and stored


@dataclass(frozen=True)
class Measurement:
    """What a significance test measured, and the range in which it passes."""

    quantity: str  # its name, such as "power ratio"
    value: float
    allowed: Range = (None, None)  # set by `share_budget`
    # The range that lies within so many sigmas. It is not stored.
    within: Annotated[Callable[[float], Range] | None, Field(exclude=True)] = field(
        default=None, compare=False, repr=False
    )


@dataclass(frozen=True)
class Check:
    """One question about an estimate, the data or the library, with its answer."""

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
    required: bool = True  # if not, it is shown, but cannot fail the run
    p_value: float | None = None  # of a significance test
    tests: int = 1  # how many windows it scanned; `value` and `p_value` allow for that
    measured: Measurement | None = None  # what lies behind a value in sigmas
    selftest: bool = False  # it tests the library, and no estimate can make it fail

    def __post_init__(self) -> None:
        for name in ("value", "limit"):
            number = getattr(self, name)
            finite = number is not None and math.isfinite(number)
            object.__setattr__(self, name, float(number) if finite else None)

    @property
    def troubled(self) -> bool:
        """Whether it failed or could not be judged."""
        return self.status in ("fail", "inconclusive")

    @property
    def finding(self) -> bool:
        """Whether something is amiss that cannot fail the run."""
        return self.troubled and not self.required

    @property
    def family(self) -> str:
        """The first part of its id, or "selftest"."""
        return "selftest" if self.selftest else self.id.partition(".")[0]

    @property
    def topic(self) -> str:
        """The id without its channel: checks of one topic share a card in the report."""
        return self.id.removesuffix(f".{self.channel}") if self.channel else self.id


def bounded(
    id: str, question: str, value: float, limit: float, at_least: bool = False, **about: Any
) -> Check:
    """Compare `value` with a fixed limit. NaN is inconclusive. `about` holds fields of `Check`."""
    within = value >= limit if at_least else value <= limit
    status: Status = "pass" if within else "fail"
    if math.isnan(value):
        status = "inconclusive"
    return Check(id, question, status, value, limit, at_least, **about)


def tested(id: str, question: str, z: float, tests: int = 1, **about: Any) -> Check:
    """A two-sided test whose worst of `tests` normal scores is `z`. `share_budget` decides it."""
    if math.isnan(z):
        about.pop("measured", None)
        return Check(id, question, "inconclusive", unit="sigma", **about)
    z = min(abs(z), MAX_SIGMAS)
    return worst_of(tests, Check(id, question, "inconclusive", z, unit="sigma", **about))


def worst_of(tests: int, check: Check) -> Check:
    """A significance test, allowing for its having been picked from so many (Bonferroni)."""
    assert check.value is not None
    p_value = min(1.0, tests * math.erfc(check.value / math.sqrt(2)))
    z = _sigmas(p_value) if p_value > TINY_P else math.sqrt(check.value**2 - 2 * math.log(tests))
    return replace(check, value=z, p_value=p_value, tests=check.tests * tests)


def _sigmas(p_value: float) -> float:
    return abs(NormalDist().inv_cdf(p_value / 2))


def not_applicable(id: str, question: str, why: str) -> Check:
    """A check that needs something which this estimate or these data do not offer."""
    return Check(id, question, "not_applicable", detail=why)


def share_budget(checks: Sequence[Check], budget: float = BUDGET) -> list[Check]:
    """Decide the significance tests by Holm's method, which holds however they are correlated."""
    decided = list(checks)
    ranked = sorted(
        (check.p_value, index) for index, check in enumerate(checks) if check.p_value is not None
    )
    rejected = 0
    for p_value, index in ranked:
        level = budget / (len(ranked) - rejected)
        failed = p_value < level
        rejected += failed
        check, measured = checks[index], checks[index].measured
        if measured is not None and measured.within is not None:
            measured = replace(measured, allowed=measured.within(_sigmas(level / check.tests)))
        status: Status = "fail" if failed else "pass"
        decided[index] = replace(check, status=status, limit=_sigmas(level), measured=measured)
    return decided


def unconverged(checks: Iterable[Check]) -> bool:
    """Whether the checks say that the fit has not converged."""
    return any(
        check.required and check.family == "convergence" and check.status == "inconclusive"
        for check in checks
    )


def verdict(checks: Iterable[Check]) -> Verdict:
    """What the required checks say together.

    A failed self-test comes first: nothing else can then be trusted. A fit that has not converged
    is inconclusive whatever else fails, since its other checks describe an unfinished sampler.
    """
    required = [check for check in checks if check.required]
    if any(check.selftest and check.status == "fail" for check in required):
        return "fail"
    if unconverged(required):
        return "inconclusive"
    statuses = {check.status for check in required}
    if "fail" in statuses:
        return "fail"
    return "inconclusive" if "inconclusive" in statuses else "pass"


def worst_first(checks: Iterable[Check]) -> list[Check]:
    """Required checks before findings, then by status, then by the value over its limit."""

    def excess(check: Check) -> float:
        if check.value is None or not check.limit:
            return math.inf if check.status == "fail" else 0.0
        if check.at_least:
            return check.limit / max(check.value, TINY_P)
        return check.value / check.limit

    return sorted(checks, key=lambda c: (not c.required, SEVERITY.index(c.status), -excess(c)))
