import math

import numpy as np
import pytest
from scipy import stats

from validation import check
from validation.check import Check, bounded, not_applicable, share_budget, verdict, worst_first
from validation.wording import verdict_sentence


def with_p(p_value, tests=1):
    return check.tested(f"whitening.{p_value}", "?", stats.norm.isf(p_value / 2), tests)


def test_holm_steps_down_and_stops_at_the_first_acceptance():
    decided = share_budget([with_p(p) for p in (0.006, 0.002, 0.0032, 0.009)], budget=0.01)
    # Against 0.01/4, 0.01/3 and 0.01/2 in turn. 0.009 is under 0.01, but follows an acceptance.
    assert [each.status for each in decided] == ["pass", "fail", "fail", "pass"]
    assert all((each.value > each.limit) == (each.status == "fail") for each in decided)


def test_thirty_right_tests_spend_the_budget_and_no_more():
    scores = np.random.default_rng(0).normal(size=(1000, 30))
    alarms = [
        verdict(share_budget([check.tested("whitening.x", "?", z) for z in run], 0.1)) == "fail"
        for run in scores
    ]
    assert abs(np.mean(alarms) - (1 - (1 - 0.1 / 30) ** 30)) < 4 * math.sqrt(0.1 * 0.9 / 1000)


def test_a_scan_pays_for_its_windows_even_where_p_underflows():
    assert with_p(1e-4, tests=50).p_value == pytest.approx(5e-3)
    assert 99 < check.tested("whitening.x", "?", 100, 50).value < 100


@pytest.mark.parametrize(
    "made", [bounded("accuracy.x", "?", math.nan, 1), check.tested("whitening.x", "?", math.nan)]
)
def test_nan_never_passes(made):
    assert verdict(share_budget([made])) == "inconclusive"


def test_infinity_fails_and_is_stored_as_no_value():
    made = bounded("accuracy.x", "?", math.inf, 1)
    assert (made.status, made.value) == ("fail", None)


def test_findings_and_what_does_not_apply_never_move_the_verdict():
    assert (
        verdict(
            [
                bounded("blocked.x", "?", 2, 1, required=False),
                not_applicable("nulls.x", "?", "None."),
            ]
        )
        == "pass"
    )


def test_an_unfinished_fit_is_inconclusive_whatever_else_fails():
    failed = bounded("accuracy.kl", "?", 2, 1)
    assert verdict([failed, Check("convergence.rhat", "?", "inconclusive")]) == "inconclusive"
    assert verdict([failed, Check("whitening.x", "?", "inconclusive")]) == "fail"


def test_worst_first():
    checks = [
        bounded("a.near", "?", 0.9, 1),
        bounded("a.bad", "?", 2, 1),
        bounded("a.worse", "?", 1, 9, at_least=True),
    ]
    assert [each.id for each in worst_first(checks)] == ["a.worse", "a.bad", "a.near"]


def test_the_self_test_is_not_counted_but_its_failure_fails_the_run():
    unfinished = Check("convergence.rhat", "?", "inconclusive")
    right = bounded("accuracy.x", "?", 0, 1)
    held, broken = (bounded("properties.x", "?", value, 1, selftest=True) for value in (0, 2))
    assert verdict_sentence([right, held]) == "Pass: all 1 required checks passed."
    assert verdict([right, broken]) == verdict([unfinished, broken]) == "fail"
    assert verdict_sentence([right, broken]).startswith("Fail: the library failed its self-test")
