from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

import simulate
from validation import budget
from validation.budget.tables import upper_limit
from validation.checks.judge import judge
from validation.data.dataset import without_truth


@pytest.fixture(scope="module")
def case():
    run = simulate.run(simulate.Scenario(days=2, dt=4, orbits="keplerian", fidelity="spectral"))
    dataset = without_truth(run.series, run.truth.response, 1e-4, 0.1)
    return dataset, run.truth, budget.physical_fit(dataset.conditioned, dataset.response)


@pytest.mark.parametrize(("factor", "status"), [(1.0, "pass"), (1.15, "fail")])
def test_a_wrong_estimate_disagrees_with_the_physical_fit_without_any_truth(case, factor, status):
    dataset, truth, physical = case
    estimate = SimpleNamespace(spectrum=lambda f: factor * truth.spectrum(f))
    (check,) = budget.section(judge(estimate, dataset), physical).checks
    assert check.status == status
    assert check.required or status == "pass"


def test_a_wrong_physical_fit_cannot_fail_a_right_estimate(case):
    dataset, truth, physical = case
    wrong = SimpleNamespace(
        spectrum=lambda f: 1.15 * physical.spectrum(f),
        **{name: getattr(physical, name) for name in ("channels", "lines", "diagnostics")},
    )
    assert budget.agreement_check(judge(truth, dataset), wrong).finding


@pytest.mark.parametrize("mean", [-3.0, 0.0, 2.0])
def test_an_upper_limit_is_that_of_the_positive_part(mean):
    draws = mean + np.array([-1.0, 1.0])
    assert upper_limit(draws) == pytest.approx(stats.truncnorm(-mean, np.inf, mean).ppf(0.95))
