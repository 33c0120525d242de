"""Right estimates pass, and each check fails on a planted fault."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import lisa_noise
import simulate
from lisa_noise import Diagnostics, Null
from validation import faults
from validation.checks.judge import judge
from validation.data import dataset as evidence
from validation.settings.limits import Limits
from validation.wording import outcome


def troubles(judgement):
    return {
        check.id: outcome(check)
        for check in judgement.checks
        if check.status in ("fail", "inconclusive")
    }


def oracle(truth, **more):
    return SimpleNamespace(**{"spectrum": truth.spectrum, "nulls": truth.nulls()} | more)


@pytest.fixture(scope="module")
def day():
    """A day, and its evidence: enough for faults that are not about statistical power."""
    run = simulate.run(
        simulate.Scenario(
            days=1, fidelity="spectral", orbits="constant", arms=(8.2, 8.3, 8.4), dt=4
        )
    )
    return run, evidence.simulated(run)


def test_our_fit_passes_and_every_family_applies(week_fit, week_evidence):
    judgement = judge(week_fit, week_evidence)
    assert not troubles(judgement)
    passed = {check.family for check in judgement.checks if check.status == "pass"}
    assert passed == {"convergence", "properties", "nulls", "whitening", "accuracy"}


@pytest.mark.parametrize(
    "other",
    [
        {"tdi": "1.5", "days": 3},
        {"orbits": "keplerian", "arms": 7.0, "days": 2},
        {"days": 3, "inject": simulate.Injections(gaps=(simulate.Gap(1, 9000),))},
    ],
    ids=["tdi 1.5", "short arms", "a gap"],
)
def test_the_truth_of_other_instruments_passes(week, other):
    found = evidence.simulated(simulate.run(replace(week.scenario, **other)))
    judgement = judge(oracle(found.truth), found)
    assert not troubles(judgement)
    assert judgement.scores["kl"] < 1e-6


@pytest.mark.parametrize(
    ("fault", "caught_by"),
    [
        ("scaled", ["whitening.fitted.variance"]),
        ("octave", ["whitening.fitted.variance"]),
        (
            "cross_dropped",
            ["whitening.fitted.matrix", "whitening.independent.matrix", "accuracy.kl"],
        ),
        ("swapped", ["whitening.fitted.nulls.X", "whitening.independent.nulls.Y"]),
        (
            "null_moved",
            ["nulls.null_1.X", "nulls.null_1.Y", "nulls.null_1.Z", "whitening.fitted.nulls"],
        ),
        ("asd", ["whitening.fitted.variance.X", "whitening.fitted.normality"]),
        ("two_sided", ["whitening.fitted.normality.Z", "whitening.independent.normality"]),
        ("narrow_bands", ["accuracy.coverage"]),
    ],
)
def test_a_week_catches_the_planted_fault(week_fit, week_evidence, fault, caught_by):
    judgement = judge(faults.plant(fault, week_fit), week_evidence)
    assert judgement.verdict == "fail"
    assert set(caught_by) <= set(troubles(judgement))
    if fault == "octave":
        low, high = next(check.band for check in judgement.checks if check.id == caught_by[0])
        assert low < 1.5e-3 < high < 3e-3


def test_conjugated_cross_spectra_are_caught(day):
    """On unequal arms. Keplerian ones are so alike that the cross-spectra are all but real."""
    run, found = day
    assert not troubles(judge(oracle(run.truth), found))
    assert "whitening.fitted.conjugation" in troubles(
        judge(faults.plant("conjugated", oracle(run.truth)), found)
    )


def test_a_fit_of_other_data_is_caught_ignoring_these(week_fit, week_evidence):
    other = lisa_noise.fit(week_evidence.twin.conditioned, sampler="laplace")
    assert "accuracy.follows_data" in troubles(
        judge(faults.plant("ignores_data", week_fit, other=other), week_evidence)
    )
    # As a stored fit, it is not asked to have come from these data.
    assert not troubles(judge(other, replace(week_evidence, fitted=False, unseen=())))


def test_errors_that_cancel_in_wide_bands_are_caught(week, week_evidence):
    def rippled(f):  # 360 nats wrong, which lifts chi-squared by ten standard deviations
        return (
            week.truth.spectrum(f)
            * (1 + 0.1 * np.sin(2 * np.pi * f / 4e-3) * (f > 0.02))[:, None, None]
        )

    found = troubles(judge(SimpleNamespace(spectrum=rippled), week_evidence))
    assert "narrow bands" in found["whitening.fitted.matrix"]


def test_an_estimate_that_memorises_its_data_fails_on_others(day):
    run, found = day
    d = found.data.d.T[..., None]
    memory = SimpleNamespace(
        spectrum=lambda f: 0.5 * run.truth.spectrum(f) + 0.5 * d * d.conj().swapaxes(1, 2)
    )
    assert "whitening.independent.variance" in troubles(judge(memory, found))


def test_a_line_left_out_is_an_outlier(day):
    run, _ = day
    loud = simulate.run(
        replace(run.scenario, inject=simulate.Injections(lines=(simulate.Tone(0.012, snr=15),)))
    )
    found = troubles(
        judge(SimpleNamespace(spectrum=loud.truth.continuum), evidence.simulated(loud))
    )
    assert (
        "(12." in found["whitening.fitted.outliers"]
        or "(11.9" in found["whitening.fitted.outliers"]
    )


def test_missing_and_spurious_nulls_fail(day):
    run, found = day
    nulls = [null for null in run.truth.nulls() if (null.channel, null.order) != ("Y", 4)] + [
        Null("X", 0.01, 0, 2)
    ]
    assert set(troubles(judge(oracle(run.truth, nulls=nulls), found))) == {
        "nulls.null_2.Y",
        "nulls.spurious",
    }


def test_nulls_found_in_aet_must_lie_among_those_of_xyz(day):
    run, found = day
    for factor, expected in ((1.0, 0), (1.03, 3)):
        nulls = [
            replace(n, channel="A", frequency=factor * n.frequency)
            for n in run.truth.nulls()
            if n.channel == "Z"
        ]
        assert len(troubles(judge(oracle(run.truth, nulls=nulls), found))) == expected


@pytest.mark.parametrize(
    ("diagnostics", "expected"),
    [
        (Diagnostics(1.2, 900, True), "convergence.rhat"),
        (Diagnostics(1.0, 90, True), "convergence.ess"),
        (Diagnostics(np.nan, 900, True), "convergence.rhat"),
        (Diagnostics(np.nan, np.nan, False), "convergence.finished"),
    ],
)
def test_an_unfinished_fit_is_inconclusive(day, diagnostics, expected):
    judgement = judge(oracle(day[0].truth, diagnostics=diagnostics), day[1])
    assert (judgement.verdict, set(troubles(judgement))) == ("inconclusive", {expected})


def test_limits_are_settings_and_whitening_is_not(day):
    run, found = day
    high = faults.plant("scaled", oracle(run.truth), 0.3)
    assert "accuracy.kl" in troubles(judge(high, found))
    lenient = troubles(judge(high, found, Limits(kl=np.inf)))
    assert "accuracy.kl" not in lenient
    assert "whitening.fitted.variance" in lenient


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda s: 1 / 0, "ZeroDivisionError"),
        (
            lambda s: s * np.where(np.arange(len(s)) == 7, np.nan, 1)[:, None, None],
            "NaN or infinity at 1 of",
        ),
        (lambda s: s.transpose(1, 2, 0), "shape (3, 3, "),
        (lambda s: None, "shape ()"),
        (np.tril, "not Hermitian"),
        (lambda s: s * (2 - np.eye(3)), "indefinite"),
        (lambda s: -s, "indefinite"),
    ],
)
def test_a_misbehaving_estimate_fails_with_the_cause(day, spoil, cause):
    run, found = day
    judgement = judge(SimpleNamespace(spectrum=lambda f: spoil(run.truth.spectrum(f))), found)
    assert judgement.verdict == "fail"
    assert cause in troubles(judgement)["properties.estimate"]
    assert not any(
        c.status == "pass"
        for c in judgement.checks
        if c.family == "whitening" and c.channel is None
    )


@pytest.mark.parametrize(
    ("factors", "expected"),
    [([1.0], "accuracy.coverage"), ([1.0, 1.0, 1.0, -1.0], "properties.draws")],
)
def test_draws_without_width_or_indefinite_fail(day, factors, expected):
    run, found = day
    estimate = oracle(
        run.truth,
        draws=lambda f, n: np.resize(factors, n)[:, None, None, None] * run.truth.spectrum(f),
    )
    assert expected in troubles(judge(estimate, found))


def test_held_out_ends_pass_the_middles_truth_although_the_nulls_drift(week):
    found = evidence.held_out(week.series, None, 1e-4, 0.1)
    assert found.training.series.duration == 0.75 * found.series.duration
    right = SimpleNamespace(spectrum=week.truth.spectrum)
    blind = week.truth.over(found.training.series)
    judgement = judge(right, found, blind=[blind] * 2)
    assert not troubles(judgement)
    assert "whitening.held_out.matrix" in {c.id for c in judgement.checks if c.status == "pass"}
    wrong = troubles(judge(right, found, blind=[faults.scaled(blind, 1.06)] * 2))
    assert "whitening.held_out.variance" in wrong and "whitening.fitted.variance" not in wrong


@pytest.mark.parametrize(
    ("factors", "band", "caught_by"),
    [
        (1e6, (10.0e-3, 10.1e-3), "variance"),
        (1e6, (5.0e-3, 5.05e-3), "variance"),
        (1e6, (50.0e-3, 50.2e-3), "variance"),
        (100, (0.1e-3, 0.115e-3), "variance"),
        ([1, 1e4, 1], (70.0e-3, 70.01e-3), "variance.Y"),
        ([1, 1, 0.1], (45.0e-3, 45.03e-3), "variance.Z"),
        ([1.01, 1, 1], (0.5e-3, 0.6e-3), "matrix"),
    ],
)
def test_a_narrow_error_is_caught_where_it_is(week, week_evidence, factors, band, caught_by):
    estimate = faults.scaled(oracle(week.truth), factors, band)
    checks = judge(estimate, replace(week_evidence, unseen=())).checks
    (check,) = (check for check in checks if check.id == f"whitening.fitted.{caught_by}")
    low, high = check.measured.allowed
    assert check.status == "fail" and not low <= check.measured.value <= high
    assert check.band[0] < band[1] and check.band[1] > band[0]
    assert check.band[1] - check.band[0] < 2 * (band[1] - band[0])


def test_errors_of_50_nats_in_random_windows_are_caught(day):
    run, found = day
    found, missed = replace(found, unseen=()), 0
    for seed in range(20):
        estimate = faults.plant("window", oracle(run.truth), rng=seed, f=found.data.f)
        judgement = judge(estimate, found)
        assert judgement.scores["kl"] == pytest.approx(50, rel=1e-3)
        missed += judgement.verdict == "pass"
    assert missed <= 3  # a power of 95% misses more in under 2% of such tests


def test_a_gap_costs_the_kl_limit_nothing_and_the_independent_data_share_it_alone(day):
    run, clean = day
    gaps = simulate.Injections(gaps=(simulate.Gap(0.4, 100),))
    found = evidence.simulated(simulate.run(replace(run.scenario, inject=gaps)))
    assert judge(oracle(found.truth), found).limits == judge(oracle(run.truth), clean).limits
    one, other = found.conditioned, found.unseen[0]
    assert len(one.holes) and np.array_equal(one.holes, other.holes)
    np.testing.assert_array_equal(one.window, other.window)
    assert abs(np.corrcoef(one.values[0], other.values[0])[0, 1]) < 0.05
