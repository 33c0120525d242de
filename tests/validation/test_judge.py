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
        ("scaled", ["whitening.fitted.variance", "whitening.independent.variance"]),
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
    """On unequal arms. Keplerian ones are so alike that the cross-spectra are real, within the errors."""
    run, found = day
    assert not troubles(judge(oracle(run.truth), found))
    assert "whitening.fitted.conjugation" in troubles(
        judge(faults.plant("conjugated", oracle(run.truth)), found)
    )


def test_a_fit_of_other_data_is_caught_ignoring_these(week_fit, week_evidence):
    other = lisa_noise.fit(week_evidence.independent, sampler="laplace")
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
    assert "whitening.fitted.variance" not in found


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
    assert found.series.duration == 0.75 * week.series.duration
    right = SimpleNamespace(spectrum=week.truth.over(found.series).spectrum)
    judgement = judge(right, found)
    assert not troubles(judgement)
    assert "whitening.held_out.matrix" in {
        check.id for check in judgement.checks if check.status == "pass"
    }
    assert "whitening.held_out.variance" in troubles(
        judge(faults.plant("scaled", right, 0.06), found)
    )
