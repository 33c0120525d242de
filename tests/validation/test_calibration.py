"""The statistics of `calibrate`, each against a known answer, and its cluster."""

import json
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import scipy.stats

import simulate
from lisa_noise import FitSettings, InputError, Model, TimeSeries
from lisa_noise.bins import average
from lisa_noise.linalg.runtime import jnp
from lisa_noise.periodogram import periodogram
from validation import calibration, cluster
from validation.calibration import power, ranks, statistics
from validation.calibration.records import (
    Catch,
    Coverage,
    NullError,
    ParameterError,
    Realisation,
    Store,
)
from validation.calibration.sections import sections
from validation.calibration.sections.ranks import uniformity
from validation.calibration.settings import CalibrationSettings
from validation.calibration.tasks import plan
from validation.check import verdict
from validation.cli import main
from validation.faults import FAULTS

SCENARIO = simulate.Scenario(orbits="keplerian", fidelity="spectral")
QUICK = FitSettings(sampler="laplace")
PASSED = Realisation(
    "runs-0", "spectral, nuts", "nuts", 0, 30.0, "pass", (), 50.0, (), (), {}, None, 1.0
)


def statuses(realisations):
    return {
        check.id: check.status
        for section in sections(realisations, 0.01)
        for check in section.checks
    }


def test_a_task_depends_only_on_the_seed_its_group_and_its_number():
    few = plan(CalibrationSettings(runs=3, thorough=1), SCENARIO, QUICK)
    many = {
        task.name: task
        for task in plan(CalibrationSettings(runs=50, thorough=2, unequal=2), SCENARIO, QUICK)
    }
    assert all(many[task.name] == task for task in few)
    assert len({task.scenario.seed for task in many.values()}) == 54
    assert np.ptp([task.scenario.start_day for task in many.values()]) > 365
    assert many["thorough-1"].kind == "fast, nuts"
    assert many["unequal-0"].scenario.noise != many["unequal-1"].scenario.noise
    assert (
        plan(CalibrationSettings(runs=1), replace(SCENARIO, seed=1), QUICK)[0].scenario.seed
        != few[0].scenario.seed
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"runs": 0}, "runs is 0"),
        ({"runz": 3}, "Did you mean 'runs'"),
        ({"last_start_day": 30_000}, "orbits end"),
        ({"last_start_day": 3}, "before start_day"),
        ({"days": 0.01}, "Too few samples"),
        ({"workers": 2, "scheduler": "tcp://127.0.0.1:1"}, "Leave one"),
    ],
)
def test_bad_settings_are_refused_before_a_cluster_starts(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        calibration.run({"orbits": "keplerian"} | options, tmp_path)


@pytest.mark.parametrize(("count", "total"), [(0, 300), (3, 300), (20, 20)])
def test_the_interval_is_the_exact_binomial_one(count, total):
    np.testing.assert_allclose(
        statistics.interval(count, total), scipy.stats.binomtest(count, total).proportion_ci()
    )


@pytest.mark.parametrize(("verdict", "id"), [("fail", "failed"), ("inconclusive", "inconclusive")])
def test_too_many_false_alarms_fail(verdict, id):
    for count, status in (
        (7, "pass"),
        (8, "fail"),
    ):  # at 1%, 8 or more of 300 happen 1.1% of the time
        runs = [replace(PASSED, verdict=verdict)] * count + [PASSED] * (300 - count)
        assert statuses(runs)[f"false_alarms.{id}"] == status


def test_power_is_the_size_that_95_of_100_runs_catch():
    def runs(missed):
        catches = [Catch(("whitening.x",) * (i >= missed), (100 - i) * 1e-4) for i in range(100)]
        return [replace(PASSED, catches={"scaled": catch}) for catch in catches]

    assert sections(runs(2), 0.01)[1].tables[0].rows[0][2:] == (
        "98/100",
        "0.95% of the power",
        "whitening",
    )
    assert (statuses(runs(2))["power.scaled"], statuses(runs(15))["power.scaled"]) == (
        "pass",
        "fail",
    )


def test_the_search_finds_the_first_size_past_a_threshold():
    for threshold in (0.004, 0.0199, 0.03):
        found = power.smallest_caught(FAULTS["scaled"], lambda size, least=threshold: size > least)
        assert threshold < found < 1.19 * threshold
    assert power.smallest_caught(FAULTS["swapped"], lambda size: size > 1e-5) == 2.0**-16
    assert power.smallest_caught(FAULTS["scaled"], lambda size: False) is None
    assert power.smallest_caught(FAULTS["asd"], lambda size: True) == 1


def gaussian_runs(rng, runs, width, correlation=0.5):
    """Realisations whose errors are correlated unit normals, and whose sigmas are `width`."""
    shared, own = rng.normal(size=(runs, 1)), rng.normal(size=(runs, 12))
    errors = math.sqrt(correlation) * shared + math.sqrt(1 - correlation) * own
    edges = {level: width * scipy.stats.norm.ppf(0.5 + level / 2) for level in (0.5, 0.9)}
    return [
        replace(
            PASSED,
            coverage=tuple(
                Coverage("PSDs", (1e-3, 1e-2), level, np.mean(np.abs(run) < edge))
                for level, edge in edges.items()
            ),
            nulls=tuple(NullError(1, 1e-5 * error, 1e-5 * width) for error in run[:3]),
        )
        for run in errors
    ]


@pytest.mark.parametrize(("width", "expected"), [(1, "pass"), (0.7, "fail"), (1.5, "fail")])
def test_error_bars_of_the_wrong_width_fail_a_calibration(width, expected):
    parts = sections(gaussian_runs(np.random.default_rng(0), 200, width), 0.01)
    checks = {check.id: check for part in parts for check in part.checks}
    assert verdict([checks["coverage.bands"]]) == verdict([checks["nulls.pulls"]]) == expected


@pytest.mark.parametrize("runs", [2, 20, 200])
@pytest.mark.parametrize("correlation", [0.0, 0.8, 1.0])
def test_error_bars_at_the_edge_of_their_target_fail_at_most_1_in_100(runs, correlation):
    trials, rng = 1000, np.random.default_rng(runs)
    shared, own = rng.normal(size=(trials, runs, 1)), rng.normal(size=(trials, runs, 8))
    errors = math.sqrt(correlation) * shared + math.sqrt(1 - correlation) * own
    most = scipy.stats.binom.ppf(0.999, trials, 0.01)
    for covered in (0.87, 0.93):
        shares = np.mean(np.abs(errors) < scipy.stats.norm.ppf(0.5 + covered / 2), axis=-1)
        assert sum(statistics.coverage_p_value(row, 0.87, 0.93) < 0.01 for row in shares) <= most
    for rms in (0.85, 1.15):
        squares = np.mean((rms * errors) ** 2, axis=-1)
        assert sum(statistics.pull_p_value(row, 0.85, 1.15) < 0.01 for row in squares) <= most


@pytest.mark.parametrize(("scatter", "expected"), [(1, "pass"), (2, "fail")])
def test_too_narrow_intervals_and_false_backgrounds_fail(scatter, expected):
    runs = [
        replace(PASSED, parameters=(ParameterError("background", 0, x, 1, abs(x) < 1.645, x > 3),))
        for x in np.random.default_rng(0).normal(0, scatter, 200)
    ]
    found = statuses(runs)
    assert found["parameters.intervals"] == found["parameters.false_detections"] == expected


def test_uniform_ranks_give_uniform_p_values():
    draws = np.random.default_rng(0).integers(100, size=(500, 60))
    p_values = [uniformity("nuts", "PSDs", row).p_value for row in draws]
    assert scipy.stats.kstest(p_values, "uniform").pvalue > 1e-3


def two_channels(theta, f):
    first, second, cross = (
        jnp.exp(theta[0] + theta[1] * f),
        jnp.exp(theta[2]),
        theta[3] + 1j * theta[4] * f,
    )
    rows = [[first, first * jnp.conj(cross)], [first * cross, second + first * jnp.abs(cross) ** 2]]
    return jnp.moveaxis(jnp.array(rows), -1, 0)


@pytest.fixture(scope="module")
def toy():
    data = periodogram(
        TimeSeries(np.random.default_rng(0).standard_normal((2, 8000)), 1.0), 0.01, 0.5
    )
    model = Model.from_function(two_channels, [0, 1, -1, 0.5, 1], 1.0, np.linspace(0.01, 0.5, 17))
    return model, data


def test_drawn_bins_have_the_moments_of_an_average_of_periodograms(toy):
    spectrum, bins = np.array([[2, 1 - 1j], [1 + 1j, 3]]), average(toy[1], toy[0].edges)
    count, weight = 20_000, 3.5
    bins = bins._replace(weight=np.full(count, weight))
    power = ranks.drawn_bins(
        np.tile(spectrum, (count, 1, 1)), bins, np.random.default_rng(1)
    ).power.joined()
    np.testing.assert_allclose(power.mean(axis=0), spectrum, atol=4 * math.sqrt(9 / weight / count))
    np.testing.assert_allclose(
        power.var(axis=0), np.outer([2, 3], [2, 3]) / weight, rtol=0.06
    )  # four sigma


def ignoring_the_data(model, bins, settings):
    rng = np.random.default_rng(settings.seed)
    return rng.multivariate_normal(model.prior.mean, np.linalg.inv(model.prior.precision()), 99)


def too_narrow(model, bins, settings):
    draws = ranks.posterior_draws(model, bins, settings)
    return (draws + draws.mean(axis=0)) / 2


def ranked(toy, infer):
    found = [ranks.replicate(*toy, replace(QUICK, seed=seed), infer) for seed in range(50)]
    return {
        id: status
        for id, status in statuses([replace(PASSED, ranks=one) for one in found]).items()
        if "ranks" in id
    }


def test_ranks_pass_a_right_posterior(toy):
    assert list(ranked(toy, ranks.posterior_draws).values()) == ["pass"] * 5


def test_ranks_fail_a_posterior_half_as_wide(toy):
    assert ranked(toy, too_narrow)["ranks.nuts.parameters"] == "fail"


def test_only_the_log_likelihood_shows_a_posterior_that_ignores_its_data(toy):
    failed = [id for id, status in ranked(toy, ignoring_the_data).items() if status == "fail"]
    assert failed == ["ranks.nuts.log_likelihood"]


def test_the_store_serves_only_what_the_same_settings_made(tmp_path):
    task = plan(CalibrationSettings(runs=1, power_runs=0), SCENARIO, QUICK)[0]
    store = Store(tmp_path)
    store.save(task, PASSED)
    assert store.load(task) == PASSED
    assert store.load(replace(task, fit=replace(task.fit, fmax=0.05))) is None
    assert store.load(replace(task, power=True)) is None
    store.path(task).write_text("{")
    assert store.load(task) is None


def test_a_campaign_resumes_on_another_cluster_with_the_same_results(tmp_path):
    """On a local cluster; then a realisation is lost, and a user's cluster makes it again."""
    (tmp_path / "short.toml").write_text(
        "days = 1\ndt = 4\norbits = 'keplerian'\nruns = 3\npower_runs = 1\n"
    )
    command = [
        "calibrate",
        "--config",
        str(tmp_path / "short.toml"),
        "--out",
        str(tmp_path / "out"),
        "--quiet",
    ]

    def results():
        return json.loads((tmp_path / "out" / "results.json").read_text())

    assert main([*command, "--workers", "1"]) == 0
    first = results()
    catches = first["data"]["realisations"][0]["catches"]
    assert set(catches) == set(FAULTS)
    assert catches["two_sided"]["by"]
    assert 1e-3 < catches["scaled"]["smallest"] < 0.07  # a day measures the power to 0.6%
    summary = (tmp_path / "out" / "summary.md").read_text()
    assert all(
        f"## {title}" in summary
        for title in ("False alarms", "Power", "Coverage", "Null", "Simulation-based")
    )

    *kept, lost = sorted((tmp_path / "out" / "realisations").iterdir())
    lost.unlink()
    stamps = [path.stat().st_mtime_ns for path in kept]
    with cluster.local_client(1) as client:
        assert main([*command, "--scheduler", client.scheduler.address]) == 0
    assert [path.stat().st_mtime_ns for path in kept] == stamps
    assert (results()["data"], results()["checks"]) == (first["data"], first["checks"])


def test_a_users_estimator_is_calibrated_and_an_edit_is_noticed(cli, no_cluster, no_drawing):
    source = """
from types import SimpleNamespace
from validation.parametric import parametric

def estimate(data, response, fmin, fmax):
    fit = parametric(data, response, fmin, fmax)
    return SimpleNamespace(spectrum=lambda f: {} * fit.spectrum(f))
"""
    command = "calibrate --estimator mine.py:estimate --runs 3 --power-runs 0 --orbits keplerian"
    for factor, status in ((1, 0), (2, 1)):
        Path("mine.py").write_text(source.format(factor))
        done = cli(*command.split(), "--days", 0.5, "--fmin", 1e-3, "--fmax", 0.02)
        assert (done.status, done.checks["false_alarms.failed"]["value"]) == (status, 3 * status)
    assert "coverage.bands" not in done.checks
    assert done.results["subject"].endswith("Estimator: mine.py:estimate.")
