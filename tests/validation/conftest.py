"""One week of data and one fit of it, shared by the tests of the checks."""

import json
import os
from pathlib import Path
from types import SimpleNamespace

import pytest

import lisa_noise
import simulate
from validation.cli import main
from validation.data import dataset as evidence


@pytest.fixture(scope="session")
def week():
    """On ESA's orbits if they are at hand, whose nulls drift ten times as fast."""
    esa = (
        "LISA_NOISE_ORBITS" in os.environ
        and Path(os.environ["LISA_NOISE_ORBITS"], "esa-trailing").is_dir()
    )
    orbits = "esa-trailing" if esa else "keplerian"
    return simulate.run(simulate.Scenario(fidelity="spectral", orbits=orbits, dt=4))


@pytest.fixture(scope="session")
def week_evidence(week):
    return evidence.simulated(week)


@pytest.fixture(scope="session")
def week_fit(week):
    return lisa_noise.fit(week.series, sampler="laplace")


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Run `lisa-noise` in a folder of its own, for its status, output, and checks by id."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        try:
            status = main([str(word) for word in words])
        except SystemExit as exit:
            status = exit.code
        out, err = capsys.readouterr()
        found = SimpleNamespace(status=status, out=out, err=err)
        if "Report: " in out:
            found.folder = (tmp_path / out.rpartition("Report: ")[2].strip()).parent
            found.results = json.loads((found.folder / "results.json").read_text())
            found.checks = {
                check["id"]: check
                for kind in ("checks", "selftest", "findings")
                for check in found.results.get(kind, ())
            }
        return found

    return run


@pytest.fixture
def no_drawing(monkeypatch):
    """Drawing takes two seconds a report, and test_report.py covers it."""
    monkeypatch.setattr("validation.report.drawing.svg", lambda figure: "<svg/>")


@pytest.fixture
def no_cluster(monkeypatch):
    """Starting workers takes seconds, and test_cluster.py covers it."""

    def in_this_process(function, tasks, settings):
        return ((task, function(task)) for task in tasks)

    monkeypatch.setattr("validation.cluster.completed", in_this_process)


@pytest.fixture
def no_physical_fit(monkeypatch):
    """The findings' fit of the instrument takes a second a run, and test_findings.py covers it."""

    def refuse(*_):
        raise lisa_noise.InputError("Left out of this test.")

    monkeypatch.setattr("validation.findings.search.physical_fit", refuse)
