"""Accepting a baseline, and what later runs say against it."""

import re
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from lisa_noise.inference import likelihood
from validation import faults, testing
from validation.baselines.changes import Change, changes
from validation.baselines.file import accept, read_baseline, write_baseline
from validation.baselines.regression import regression_section
from validation.baselines.snapshot import Snapshot, snapshot
from validation.check import verdict
from validation.checks.inspection import inspect
from validation.data.dataset import with_truth
from validation.report.folder import write_run
from validation.request import resolve
from validation.run import run
from validation.settings.limits import Limits

SMALL = """
orbits = 'keplerian'
quick = true
days = 0.5
dt = 10
fmin = 1e-3
fmax = 0.02
self_test = false
"""
SCALED = """
from types import SimpleNamespace
import simulate

def f(data):
    scenario = simulate.Scenario(0.5, orbits="keplerian", fidelity="spectral", dt=10)
    truth = simulate.check(scenario).truth
    return SimpleNamespace(spectrum=lambda f: {} * truth.spectrum(f), diagnostics={})
"""
WHITE = """
from types import SimpleNamespace
import numpy as np

def f(data):
    return SimpleNamespace(spectrum=lambda f: (0 * f + {})[:, None, None] * 2 * np.eye(2))
"""
pytestmark = pytest.mark.usefixtures("no_drawing", "no_physical_fit")


@pytest.fixture(scope="module")
def accepted(week, week_fit, tmp_path_factory):
    """The baseline of our fit, as a path."""
    folder = tmp_path_factory.mktemp("accepted")
    options = {name: getattr(week.scenario, name) for name in ("orbits", "start_day", "dt", "seed")}
    results = run(resolve(options | {"quick": True}, [lambda data: week_fit]))
    write_run(
        folder,
        replace(results, sections=tuple(replace(part, figures=()) for part in results.sections)),
    )
    write_baseline(accept(folder, "the first"), folder / "baseline.json")
    return folder / "baseline.json"


@pytest.fixture
def compare(accepted, week_fit, week_evidence):
    def against(estimate=week_fit, evidence=week_evidence):
        baseline = read_baseline(accepted)
        now = Snapshot.joined([snapshot(evidence, inspect(estimate, evidence), week_fit.settings)])
        return {
            check.id: check
            for check in regression_section(baseline, baseline.scenario, now, Limits()).checks
        }

    return against


def test_a_baseline_is_small_repeatable_and_runs_its_own_scenario(cli, accepted):
    assert (
        cli("baseline", accepted.parent, "--out", "again.json", "--reason", "the first").status == 0
    )
    assert Path("again.json").read_bytes() == accepted.read_bytes()
    assert accepted.stat().st_size < 10_000
    done = cli("validate", "--baseline", "again.json", "--quick")
    assert done.status == 0
    assert done.checks["regression.overall"]["detail"].startswith(
        "Unchanged. First stage that moved: none."
    )
    assert Path("again.json").read_bytes() == accepted.read_bytes()


def test_another_scenario_is_incomparable_and_is_not_accepted(cli, accepted):
    done = cli("validate", "--baseline", accepted, "--days", 1, "--estimator", "parametric")
    assert done.status == 3
    assert "Incomparable: days is 1.0 here and 7.0 in the baseline" in done.out
    refused = cli("baseline", done.folder, "--out", "new.json", "--reason", "no")
    assert (refused.status, Path("new.json").exists()) == (2, False)
    assert "did not pass its own baseline" in refused.err


def test_a_regression_is_named_by_channel_and_band(compare, week_fit):
    gains = lambda f: 1 + 0.04 * np.outer((f >= 8e-3) & (f < 16e-3), [0, 1, 0])  # noqa: E731
    checks = compare(
        faults.Planted(week_fit, lambda s, f: s * gains(f)[:, :, None] * gains(f)[:, None, :])
    )
    assert checks["regression.overall"].detail.startswith(
        "Regressed. First stage that moved: posterior."
    )
    assert [checks[f"regression.posterior.{name}"].status for name in "XYZ"] == [
        "pass",
        "fail",
        "pass",
    ]


def test_the_truth_is_an_improvement(compare, week):
    checks = compare(SimpleNamespace(spectrum=week.truth.spectrum))
    assert checks["regression.overall"].detail.startswith("Improved.")
    assert verdict(checks.values()) == "pass"


def test_another_machines_rounding_moves_nothing(compare, week):
    values = week.series.values * (
        1 + 1e-9 * np.random.default_rng(0).normal(size=week.series.values.shape)
    )
    checks = compare(
        evidence=with_truth(replace(week.series, values=values), week.truth, 1e-4, 0.1)
    )
    assert verdict(checks.values()) == "pass"


@pytest.mark.parametrize("stage", ["orbits", "data", "periodogram", "likelihood"])
def test_the_first_stage_that_moved_is_named(compare, week, monkeypatch, stage):
    series, truth = week.series, week.truth
    if stage == "orbits":
        arms = truth.response.light_travel_times
        truth = replace(
            truth, response=replace(truth.response, light_travel_times=lambda t: arms(t) + 1e-5)
        )
    elif stage == "data":
        series = replace(series, values=np.roll(series.values, 1, axis=1))
    elif stage == "periodogram":
        series = replace(series, window=np.full(series.size, 0.99))
    else:
        terms = likelihood.whittle_terms
        monkeypatch.setattr(
            likelihood, "whittle_terms", lambda spectrum, bins: terms(spectrum.conj(), bins)
        )
    checks = compare(evidence=with_truth(series, truth, 1e-4, 0.1))
    assert f"First stage that moved: {stage}." in checks["regression.overall"].detail
    assert verdict(checks.values()) == "fail"


@pytest.mark.parametrize(
    ("size", "error", "word"),
    [
        (6, 1, "regressed"),
        (-6, 1, "improved"),
        (3, 1, "moved"),
        (0.3, 0, "unchanged"),
        (3, 4, "uncertain"),
        (6, 9, "uncertain"),
    ],
)
def test_a_change_must_be_significant_and_matter(size, error, word):
    assert Change(None, 50, 50 + size, error, margin=5).outcome == word


def test_a_noisy_chain_cannot_buy_a_pass(accepted):
    before = read_baseline(accepted).snapshot
    assert changes(before, replace(before, draws=250), "all", Limits())[0].outcome == "unchanged"
    assert changes(before, replace(before, draws=4), "all", Limits())[0].outcome == "uncertain"


def test_a_move_within_the_margin_passes_and_says_where(compare, week_fit):
    def higher(spectrum, f):
        return spectrum * np.where(f < 2.5e-4, 1.1, 1)[:, None, None]

    checks = compare(faults.Planted(week_fit, higher))
    detail = checks["regression.overall"].detail
    assert detail.startswith("Moved within the margin. First stage that moved: posterior.")
    assert "0.1 to 0.25 mHz: its level changed by +10.0%" in detail
    assert verdict(checks.values()) == "pass"


def test_known_failures_pass_until_one_is_new_or_the_score_is_worse(cli):
    def against(factor, diagnostics="None", *words):
        Path("model.py").write_text(SCALED.format(factor, diagnostics))
        return cli("validate", "--config", "small.toml", "--estimator", "model.py:f", *words)

    Path("small.toml").write_text(SMALL + "[limits]\nkl = 20")
    accept = ("baseline", "reports/latest", "--out", "b.json", "--reason", "rough")
    assert against(1.3).status == 1
    assert (cli(*accept).status, cli(*accept, "--known-failures").status) == (2, 0)
    baseline = ("--baseline", "b.json")

    same = against(1.3, "None", *baseline)
    assert (same.status, same.checks["accuracy.kl"]["status"]) == (0, "fail")
    assert cli(*accept).status == 2  # its failures are still failures
    worse = against(1.4, "None", *baseline)
    assert (worse.status, worse.checks["regression.overall"]["status"]) == (1, "fail")
    assert cli(*accept, "--known-failures").status == 2
    new = against(1.3, "SimpleNamespace(converged=False)", *baseline)
    assert new.status == 3
    assert "New: convergence" in new.checks["regression.known_failures"]["detail"]
    mended = against(1, "None", *baseline)
    assert mended.status == 0
    assert "New: none. Gone: whitening" in mended.checks["regression.known_failures"]["detail"]


def test_without_a_truth_the_held_out_likelihood_is_compared(cli):
    def against(level, *words):
        Path("model.py").write_text(WHITE.format(level))
        return cli("validate", "--config", "white.toml", "--estimator", "model.py:f", *words)

    values = np.random.default_rng(0).standard_normal((2, 40_000))
    np.save("white.npy", values)
    Path("white.toml").write_text("data = 'white.npy'\ndt = 1\nfmin = 0.01\nself_test = false")
    assert against("1").status == 0
    assert cli("baseline", "reports/latest", "--out", "b.json", "--reason", "white").status == 0
    baseline = ("--baseline", "b.json")

    def outcome(*arguments):
        return against(*arguments).checks["regression.overall"]["detail"]

    assert outcome("1", *baseline).startswith("Unchanged")
    assert outcome("1.03", *baseline).startswith("Moved within the margin")
    worse = outcome("np.where((f > 0.04) & (f < 0.08), 0.5, 1)", *baseline)
    assert worse.startswith("Regressed")
    # Half the power costs 1 - ln 2 nats in each held-out bin and channel, with a scatter of 1.
    terms = 2 * 0.04 * 10_000
    nats = float(re.search(r"loss changed by (\S+) nats", worse)[1])
    assert abs(nats - terms * (1 - np.log(2))) < 4 * np.sqrt(terms)
    np.save("other.npy", values[::-1])
    assert "First stage that moved: data" in outcome("1", "other.npy", *baseline)


def test_the_pytest_suite_passes_skips_and_fails_by_family(accepted, week):
    class Doubled:
        def __init__(self, data):
            self.spectrum = lambda f: 2 * week.truth.spectrum(f)

    test = testing.suite(Doubled, baseline=accepted)
    assert "regression" in test.pytestmark[0].args[1]
    test("properties")
    with pytest.raises(pytest.skip.Exception, match="no diagnostics"):
        test("convergence")
    for family in ("whitening", "accuracy", "regression"):
        with pytest.raises(pytest.fail.Exception, match=f"FAIL: {family}"):
            test(family)
