"""No command loses a file of the user's, and none leaves a stale one of its own."""

import errno
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import lisa_noise
from validation.report.folder import VALIDATION, VIEWS, write_run
from validation.results import Results

STORED = Path(__file__).parents[1] / "stored"
FIT = STORED / "fit-1-matrix.nc"
SIMULATE = ("simulate", "--orbits", "constant", "--fidelity", "spectral", "--days", 0.3)
RESULTS = Results(VALIDATION, "Nothing.", (), settings={"seed": 0})
pytestmark = pytest.mark.usefixtures("no_drawing")


def copy_fit(path):
    shutil.copyfile(FIT, path)


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@pytest.fixture
def no_long_work(monkeypatch):
    for slow in ("simulate.run", "validation.cluster.completed"):
        monkeypatch.setattr(slow, lambda *_: pytest.fail("long work began"))


@pytest.fixture
def instant_fit(monkeypatch):
    monkeypatch.setattr(lisa_noise, "fit", lambda *_: lisa_noise.load(FIT))


@pytest.mark.parametrize(
    ("command", "name"),
    [
        *(("validate", name) for name in (*VIEWS, "fit.nc")),
        ("calibrate", "summary.md"),
        ("reproduce", "report.html"),
    ],
)
def test_a_file_that_no_run_wrote_is_refused_at_once(cli, no_long_work, command, name):
    Path(name).write_text("seed = 1  # mine")
    done = cli(command, "--orbits", "keplerian", "--out", ".")
    assert (done.status, len(done.err.splitlines())) == (2, 1)
    assert f"{name} would be replaced" in done.err
    assert contents(".") == {name: b"seed = 1  # mine"}


@pytest.mark.parametrize("name", ["summary.md", "config.toml", "fit.nc"])
def test_nor_is_one_lost_that_was_put_beside_an_earlier_run(cli, no_long_work, name):
    write_run("run", RESULTS)
    if name == "fit.nc":
        copy_fit("run/fit.nc")
    else:
        Path("run", name).write_text("seed = 1  # mine")
    before = contents("run")
    assert cli("validate", "--orbits", "keplerian", "--out", "run").status == 2
    assert contents("run") == before


def test_one_commands_run_does_not_replace_anothers(cli, no_long_work):
    write_run("run", replace(RESULTS, title="LISA noise calibration"))
    assert cli("validate", "--orbits", "keplerian", "--out", "run").status == 2


def test_a_run_replaces_one_of_release_0_2(tmp_path):
    folder = shutil.copytree(STORED / "run-1", tmp_path / "run")
    write_run(folder, RESULTS)
    assert "Nothing." in (folder / "results.json").read_text()


def test_a_new_run_removes_the_earlier_ones_fits_and_nothing_else(tmp_path):
    write_run(tmp_path, RESULTS, {"fit_1.nc": copy_fit, "fit_2.nc": copy_fit})
    copy_fit(tmp_path / "fit_3.nc")
    write_run(tmp_path, RESULTS, {"fit.nc": copy_fit})
    assert set(contents(tmp_path)) == {*VIEWS, "fit.nc", "fit_3.nc"}


def test_a_run_keeps_the_stored_fit_that_it_judged(tmp_path):
    write_run(tmp_path, RESULTS, {"fit.nc": copy_fit})
    write_run(tmp_path, replace(RESULTS, settings={"fit": str(tmp_path / "fit.nc")}))
    assert (tmp_path / "fit.nc").read_bytes() == FIT.read_bytes()


@pytest.mark.parametrize(
    ("error", "raised"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, ""), lisa_noise.InputError)],
)
def test_an_interruption_or_a_full_disk_leaves_the_earlier_run_whole(tmp_path, error, raised):
    def failing(path):
        path.write_text("half")
        raise error

    write_run(tmp_path, RESULTS, {"fit.nc": copy_fit})
    before = contents(tmp_path)
    with pytest.raises(raised):
        write_run(tmp_path, replace(RESULTS, subject="New."), {"fit.nc": failing})
    assert contents(tmp_path) == before


def test_out_in_a_shared_settings_file_replaces_only_its_own_kind(cli, instant_fit):
    Path("shared.toml").write_text("out = 'thing'")
    for _ in range(2):
        assert cli(*SIMULATE, "--config", "shared.toml").status == 0
    assert cli(*SIMULATE, "--out", "other.h5").status == 0
    before = contents(".")
    done = cli("fit", "other.h5", "--config", "shared.toml")
    assert (done.status, contents(".")) == (2, before)
    assert "thing would be replaced" in done.err
    assert cli("fit", "other.h5", "--out", "thing").status == 0
    assert cli(*SIMULATE, "--config", "shared.toml").status == 2


def test_a_users_settings_beside_an_output_are_kept(cli):
    Path("data.h5.toml").write_text("days = 0.3")
    assert cli(*SIMULATE, "--out", "data.h5").status == 2
    assert cli(*SIMULATE, "--config", "data.h5.toml", "--out", "data.h5.toml").status == 2
    assert contents(".") == {"data.h5.toml": b"days = 0.3"}


def test_fitting_again_removes_the_earlier_segments_and_nothing_else(cli, instant_fit):
    def fitted(days):
        assert cli("fit", "data.h5", "--out", "out/a.nc", "--segment-days", days).status == 0
        return set(contents("out")) - {"a.nc.toml"}

    cli(*SIMULATE, "--out", "data.h5")
    assert fitted(0.1) == {"a_1.nc", "a_2.nc", "a_3.nc"}
    copy_fit("out/a_4.nc")
    assert fitted(0.15) == {"a_1.nc", "a_2.nc", "a_4.nc"}
    assert fitted(0.3) == {"a.nc", "a_4.nc"}
    assert fitted(0.15) == {"a_1.nc", "a_2.nc", "a_4.nc"}
    Path("out/a_3.nc").write_text("mine")
    assert cli("fit", "data.h5", "--out", "out/a.nc", "--segment-days", 0.1).status == 2
