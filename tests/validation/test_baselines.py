"""Accepting a baseline, and what later runs say against it."""

import json
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from lisa_noise import periodogram
from lisa_noise.inference import likelihood
from validation import faults, testing
from validation.baselines.file import accept, read_baseline, write_baseline
from validation.baselines.regression import Change, changes, regression_section
from validation.baselines.snapshot import Snapshot, snapshot
from validation.check import verdict
from validation.checks.inspection import inspect
from validation.data.dataset import with_truth
from validation.report.folder import write_run
from validation.request import resolve
from validation.run import run
from validation.settings.limits import Limits

COMMITTED = sorted((Path(__file__).parents[2] / "reports" / "baselines").glob("*.json"))
pytestmark = pytest.mark.usefixtures("no_drawing")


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
    assert "Only a passing run" in refused.err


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
        monkeypatch.setattr(periodogram, "TAPER", 0.11)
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
        (3, 1, "unchanged"),
        (3, 4, "uncertain"),
        (6, 9, "uncertain"),
    ],
)
def test_a_change_must_be_significant_and_matter(size, error, word):
    assert Change(None, 50, 50 + size, error, margin=5).word == word


def test_a_noisy_chain_cannot_buy_a_pass(accepted):
    before = read_baseline(accepted).snapshot
    assert changes(before, replace(before, draws=250), "all", Limits())[0].word == "unchanged"
    assert changes(before, replace(before, draws=4), "all", Limits())[0].word == "uncertain"


@pytest.mark.parametrize("path", COMMITTED, ids=lambda path: path.stem)
def test_the_committed_baselines_still_open(path):
    assert (
        read_baseline(path).scenario["orbits"]
        == json.loads(path.read_text())["scenario"]["orbits"]
        == path.stem
    )


def test_the_pytest_suite_passes_skips_and_fails_by_family(accepted, week):
    class Doubled:
        def __init__(self, data):
            self.spectrum = lambda f: 2 * week.truth.spectrum(f)

    test = testing.suite(Doubled, baseline=accepted)
    assert test.pytestmark[0].args[1][-1] == "regression"
    test("properties")
    with pytest.raises(pytest.skip.Exception, match="no diagnostics"):
        test("convergence")
    for family in ("whitening", "accuracy", "regression"):
        with pytest.raises(pytest.fail.Exception, match=f"FAIL: {family}"):
            test(family)
