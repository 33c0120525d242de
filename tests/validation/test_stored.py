"""Files written by every released format still give what they gave then."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import lisa_noise
import simulate
from validation.results import plots_json, read_results, results_json

STORED = Path(__file__).parents[1] / "stored"
FITS = json.loads((STORED / "fits.json").read_text())


def assert_same_spectrum(estimate, expected):
    """S_XX, S_YZ and S_ZX."""
    spectrum = estimate.spectrum(expected["f"])[:, [0, 1, 2], [0, 2, 0]]
    np.testing.assert_allclose(
        spectrum, np.array(expected["re"]) + 1j * np.array(expected["im"]), rtol=1e-7
    )


@pytest.mark.parametrize("name", FITS)
def test_a_fit_gives_its_spectrum_and_nulls(name):
    fit = lisa_noise.load(STORED / name)
    assert_same_spectrum(fit, FITS[name])
    np.testing.assert_allclose(
        [null.frequency for null in fit.nulls], FITS[name]["nulls"], rtol=1e-10
    )


def test_a_simulation_with_every_injection_gives_its_samples_and_truth():
    path, expected = (
        STORED / "simulation-1.h5",
        json.loads((STORED / "simulation-1.json").read_text()),
    )
    series = lisa_noise.read(path)
    assert (series.t0, np.isnan(series.values[0]).sum()) == (expected["t0"], expected["missing"])
    np.testing.assert_allclose(
        np.sqrt(np.nanmean(series.values**2, axis=1)), expected["rms"], rtol=1e-12
    )
    assert_same_spectrum(simulate.read_truth(path), expected)


def holds(new, old):
    """Whether `new` is `old`, but for further keys."""
    if isinstance(old, dict):
        return all(holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def test_results_lose_nothing_and_render(cli, tmp_path, no_drawing):
    folder = shutil.copytree(STORED / "run-1", tmp_path / "run")
    results = read_results(folder)
    old, new = json.loads((folder / "results.json").read_text()), json.loads(results_json(results))
    assert len(new["selftest"]) == 13
    by_id = {check["id"]: check for check in new["checks"] + new["selftest"]}
    new["checks"] = [by_id[check["id"]] for check in old["checks"]]
    assert holds(new, old | {"format_version": 2})
    plots = json.loads((folder / "plots.json").read_text())
    assert holds(json.loads(plots_json(results))["figures"], plots["figures"])
    assert cli("report", folder).status == 0
    assert "Pass: all 25 required checks passed." in (folder / "report.html").read_text()


def test_stored_settings_run_and_a_stored_baseline_says_how_to_renew_it(cli, no_drawing):
    config, baseline = STORED / "run-1/config.toml", STORED / "baseline-1.json"
    run = cli("validate", "--config", config, "--baseline", baseline)
    assert run.checks["regression.scenario"]["status"] == "pass"
    assert run.checks["regression.orbits"]["status"] == "pass"
    detail = run.checks["regression.overall"]["detail"]
    assert (
        run.status == 1 and "First stage that moved: data. The baseline is from release" in detail
    )
    assert "validate without --baseline" in detail
