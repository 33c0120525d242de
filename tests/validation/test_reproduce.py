"""`reproduce` and the comparison of models, with laplace fits to a week of spectral data."""

import json
from dataclasses import replace

import numpy as np
import pytest

import lisa_noise
import simulate
from lisa_noise.errors import InputError
from lisa_noise.export import export
from lisa_noise.settings.paper import ErynSettings
from validation import reproduce
from validation.check import verdict
from validation.checks import comparison
from validation.data.dataset import simulated
from validation.report.folder import write_run
from validation.reproduce import studies
from validation.reproduce.settings import ReproduceSettings
from validation.settings import config

QUICK = ReproduceSettings(days=7, fidelity="spectral", sample=False)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return reproduce.run(QUICK, tmp_path_factory.mktemp("reproduce"))


@pytest.fixture(scope="module")
def simulation():
    return simulate.run(simulate.Scenario(fidelity="spectral", seed=1))


def test_the_claims_come_out_as_the_physics_says(results):
    holds = {claim["id"]: claim["holds"] for claim in results.data["claims"]}
    assert all(
        holds[id] is True
        for id in ("null_1", "null_3", "nulls_full", "indefinite", "one_pair", "xyz_gap", "arms")
    )
    assert holds["aet_gap"] is False
    assert None not in (holds["whitening"], holds["blocked_better"])  # a better fit may turn these
    assert all(
        holds[id] is None for id in ("blocked_converges", "full_converges", "csd_widths")
    )  # nothing was sampled
    assert results.verdict == "pass"


def test_both_likelihoods_fit_in_both_bases(results):
    (table,) = next(section.tables for section in results.sections if section.title == "The fits")
    kl, indefinite = ({row[0]: row[column] for row in table.rows} for column in (1, 2))
    # A tenth over what docs/paper.md lists for the Akima model. Lower is always welcome.
    ceilings = {"Matrix": 100, "Full, q free": 18_000, "Full": 26_000, "Full, AET": 29_000}
    assert all(0 < kl[name] < ceiling for name, ceiling in ceilings.items()), kl
    assert indefinite["Full"] == indefinite["Full, AET"] == 0
    assert indefinite["Blocked, AET"] < indefinite["Blocked"] > 1


def test_the_report_has_five_figures_and_its_settings_repeat_it(results, tmp_path):
    page = write_run(tmp_path, results).read_text()
    assert all(f"Figure {number}." in page for number in range(1, 6)) and len(page) < 5e6
    assert json.loads((tmp_path / "results.json").read_text())["data"]["claims"]
    again = config.build(ReproduceSettings, config.read_toml(tmp_path / "config.toml"))
    assert replace(again, orbits=None) == QUICK


def test_the_comparison_reports_failures_as_findings(simulation):
    section = comparison.compare(simulated(simulation), 0)
    blocked, full, matrix = (
        dict(zip(comparison.COLUMNS, row, strict=True)) for row in section.tables[0].rows
    )
    assert matrix["KL [nats]"] < 100 and full["KL [nats]"] < 18_000
    assert blocked["Whitened variance"] == "refused" and abs(matrix["Whitened variance"] - 1) < 0.01
    errors = [float(error) for error in blocked["Null errors [%]"].split(",")]
    assert np.all(np.array(errors) <= [0.3, 0.05, 0.3])
    checks = {check.id: check for check in section.checks}
    assert checks["blocked.akima_blocked_definite"].status == "fail"
    assert checks["blocked.akima_full_definite"].status == "pass" == verdict(section.checks)


def test_an_indefinite_fit_is_stored_but_never_handed_on(simulation, tmp_path):
    lisa_noise.fit(simulation.series, model="akima", likelihood="blocked", sampler="laplace").save(
        tmp_path / "fit.nc"
    )
    fit, f = lisa_noise.load(tmp_path / "fit.nc"), np.geomspace(1e-4, 0.1, 300)
    assert fit.indefinite(f).any() and not fit.indefinite(f[f > 0.02]).any() and len(fit.nulls) == 9
    with pytest.raises(InputError, match="definite"):
        lisa_noise.whiten(fit, f, np.ones((3, 300)))
    with pytest.raises(InputError, match="definite"):
        export(fit, "lisatools", tmp_path / "noise.npz")


def test_the_sampler_study_sees_a_longer_run_narrow_the_band(monkeypatch):
    monkeypatch.setattr(studies.eryn.joblib, "cpu_count", lambda: 1)
    monkeypatch.setattr(studies, "REPEATS", 2)
    ladder = tuple(ErynSettings("paper", 56, 1, burn, 20, 20) for burn in (0, 400))
    settings = replace(QUICK, eryn=ErynSettings(burn=0, steps=100, max_steps=100))
    section, (claim,) = studies.sampler_study(settings, ladder)
    reference, lightest, strictest = (row[3] for row in section.tables[0].rows)
    assert (
        reference < strictest < lightest
        and f"width {lightest:.3g}% to {strictest:.3g}%" in claim.ours
    )


def test_bad_settings_are_refused_at_once():
    with pytest.raises(InputError, match="segment_days"):
        ReproduceSettings(days=3)
    assert ReproduceSettings(paper=True).scenario.fidelity == "full"
