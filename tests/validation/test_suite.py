"""`validate --suite`: its file, its plan, its page and its baseline."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

from validation.baselines.file import read_baseline
from validation.suite.file import read_suite
from validation.suite.plan import plan

SHARED = "orbits = 'keplerian'\ndays = 0.5\ndt = 10\nfmin = 1e-3\nfmax = 0.02\nself_test = false\n"
SUITE = f"""{SHARED}
[[scenario]]
name = "clean"
description = "<b>Nothing</b> added."
[[scenario]]
name = "other"
start_day = 100
"""
# Right on the scenario "clean". On "other" it is what `{}` says.
MODEL = """
from types import SimpleNamespace
import simulate

def estimate(data, seed):
    scenarios = [simulate.Scenario(0.5, day, orbits="keplerian", fidelity="spectral", dt=10)
                 for day in (30, 100)]
    clean, other = (simulate.check(scenario).truth for scenario in scenarios)
    if data.t0 == clean.response.t0:
        return SimpleNamespace(spectrum=clean.spectrum)
    return {}
"""
RIGHT = "SimpleNamespace(spectrum=other.spectrum)"
DOUBLED = "SimpleNamespace(spectrum=lambda f: 2 * other.spectrum(f))"
UNCONVERGED = DOUBLED[:-1] + ", diagnostics=SimpleNamespace(converged=False))"
pytestmark = pytest.mark.usefixtures("no_drawing", "no_physical_fit")


@pytest.fixture
def validate(cli):
    Path("suite.toml").write_text(SUITE)

    def run(model, *words):
        Path("model.py").write_text(MODEL.format(model))
        command = "validate --quick --suite suite.toml --estimator model.py:estimate"
        return cli(*command.split(), *words)

    return run


def test_the_standard_suite_can_be_copied_and_shares_one_budget(cli):
    Path("mine.toml").write_text(cli("suite").out)
    assert read_suite("mine.toml") == read_suite("standard")
    options = {"suite": "standard", "quick": True, "orbits": "keplerian", "seed": 3}
    requests = plan(options).requests
    assert len(requests) == 13
    budgets = [request.settings.limits.false_alarms for request in requests.values()]
    assert sum(budgets) == pytest.approx(0.01)
    assert sum(request.settings.self_test for request in requests.values()) == 1
    assert len({request.scenario["seed"] for request in requests.values()}) == 13
    alone = plan(options | {"only": "step"}).requests["step"]
    assert alone.scenario == requests["step"].scenario
    assert alone.settings.limits == requests["step"].settings.limits
    assert plan(options | {"only": "step", "seed": 4}).requests["step"].scenario != alone.scenario


def test_the_committed_baseline_is_of_the_standard_suite():
    baseline = read_baseline(Path(__file__).parents[2] / "reports/baselines/standard.json")
    assert list(baseline.scenarios) == [entry.name for entry in read_suite("standard").entries]


@pytest.mark.parametrize(
    ("text", "words", "cause"),
    [
        ("days = 1", "", "no [[scenario]]"),
        ("[[scenario]]\nname = '../up'", "", "'../up'"),
        ("[[scenario]]\nname = 'a'\n[[scenario]]\nname = 'A'", "", "Two scenarios"),
        ("[[scenario]]\nname = 'a'\ndayz = 1", "", "In the scenario a: Unknown setting 'dayz'"),
        ("[[scenario]]\nname = 'a'\nlimits.false_alarms = 0.5", "", "one budget"),
        ("[[scenario]]\nname = 'a'\nout = 'x'", "", "'out'"),
        ("[[scenario]]\nname = 'a'", "--only b", "no scenario 'b'"),
        ("[[scenario]]\nname = 'a'", "data.h5", "its own data"),
    ],
)
def test_a_bad_suite_is_one_message_before_any_work(cli, text, words, cause):
    Path("bad.toml").write_text(f"orbits = 'keplerian'\n{text}")
    done = cli("validate", "--suite", "bad.toml", *words.split())
    assert (done.status, len(done.err.splitlines())) == (2, 1)
    assert cause in done.err


def test_a_suite_runs_on_workers_and_each_cell_leads_to_its_report(validate, cli):
    done = validate(DOUBLED, "--workers", 2)
    assert done.status == 1
    scenarios = done.results["data"]["scenarios"]
    assert [each["verdict"] for each in scenarios.values()] == ["pass", "fail"]
    bins = 3 * 0.019 * 43200
    assert scenarios["other"]["kl"] == pytest.approx(bins * (0.5 + 0.693 - 1), rel=0.01)

    page = (done.folder / "report.html").read_text()
    assert "&lt;b&gt;Nothing" in page
    links = set(re.findall(r'href="([\w/.]+)#([\w-]+)"', page))
    assert ("other/report.html", "family-whitening") in links
    for path, anchor in links:
        assert f'id="{anchor}"' in (done.folder / path).read_text()
    cases = ElementTree.parse(done.folder / "junit.xml").findall(".//testcase")
    assert {case.get("classname") for case in cases} == {"clean", "other"}
    assert {case.get("classname") for case in cases if case.findall("failure")} == {"other"}
    assert cli("report", done.folder).status == 0
    assert (done.folder / "report.html").read_text() == page

    (done.folder / "other/notes.txt").write_text("mine")
    again = cli(
        "validate", "--config", done.folder / "config.toml", "--only", "clean", "--workers", 1
    )
    assert again.status == 0
    assert [path.name for path in (done.folder / "other").iterdir()] == ["notes.txt"]


def test_an_unconverged_scenario_makes_the_suite_inconclusive(validate, no_cluster):
    assert validate(UNCONVERGED).status == 3


def test_one_baseline_holds_a_crash_as_a_known_failure_until_it_is_gone(validate, cli, no_cluster):
    accept = ("baseline", "reports/latest", "--out", "b.json", "--reason", "why")
    assert validate("1 / 0", "--seed", 5).status == 1
    assert "--known-failures" in cli(*accept).err
    assert cli(*accept, "--known-failures").status == 0
    assert validate("1 / 0", "--baseline", "b.json").status == 0  # with the baseline's seed

    mended = validate(RIGHT, "--baseline", "b.json")
    assert mended.status == 0
    assert "Improved" in mended.checks["other.regression"]["detail"]
    assert cli(*accept).status == 0
    assert json.loads(Path("b.json").read_text())["scenarios"]["other"]["known_failures"] == {}

    Path("suite.toml").write_text(SUITE.replace('"clean"', '"renamed"'))
    renamed = validate(RIGHT, "--baseline", "b.json", "--only", "renamed")
    assert renamed.status == 3
    assert "the suite lacks: clean" in renamed.out
    assert "baseline of a suite" in cli("validate", "--baseline", "b.json").err
