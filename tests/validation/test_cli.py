"""The commands, as a user types them."""

import re
import signal
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest

import lisa_noise
import simulate

EXAMPLES = Path(__file__).parents[2] / "examples"
SMALL = ("--orbits", "keplerian", "--days", 2, "--quick")
pytestmark = pytest.mark.usefixtures("no_drawing")


@pytest.fixture(scope="module")
def files(tmp_path_factory, week):
    """Good and bad input."""
    folder = tmp_path_factory.mktemp("files")
    simulate.write(week.scenario, folder / "week.h5")
    (folder / "truncated.h5").write_bytes((folder / "week.h5").read_bytes()[:100_000])
    values = week.series.values
    np.save(folder / "bare.npy", values)
    np.save(folder / "short.npy", values[:, :100])
    np.save(folder / "dead.npy", values * [[1], [0], [1]])
    np.save(folder / "nan.npy", values * [[1], [1], [np.nan]])
    for name, text in {
        "typo.toml": "sead = 3",
        "table.toml": "[nuts]\nchain = 2",
        "type.toml": "days = 'seven'",
        "range.toml": "[limits]\nkl = -1",
        "broken.toml": "days = ",
        "broken.py": "import no_such_module",
        "empty.py": "def other(data): ...",
        "future.json": '{"format_version": 99}',
        "other.json": '{"format_version": 1}',
    }.items():
        (folder / name).write_text(text)
    return folder


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("validate {}/missing.h5", "missing.h5"),
        ("validate {}/truncated.h5", "truncated"),
        ("validate {}/nan.npy --dt 4", "NaN"),
        ("validate {}/dead.npy --dt 4", "dead"),
        ("validate {}/short.npy --dt 4", "Too few samples"),
        ("validate {}/week.h5 --fmax 0.2", "Nyquist"),
        ("validate {}/week.h5 --stop 9", "day 7"),
        ("validate {}/week.h5 --days 3", "--days"),
        ("validate --orbits keplerian --start-day 30000", "start_day"),
        ("validate {}/bare.npy --dt 4 --orbits keplerian --tdi 1.5 --days 3", "--days"),
        ("validate --workers 2", "--suite"),
        ("validate --suite nothing", "'standard' or a TOML file"),
        ("validate --days 0.05", "Too few samples"),
        ("validate --fmin 0.2", "fmin < fmax"),
        ("validate --likelihood blocked", "akima"),
        ("validate --sampler gibbs", "gibbs"),
        ("validate --config {}/typo.toml", "Did you mean 'seed'"),
        ("validate --config {}/table.toml", "'nuts.chain'"),
        ("validate --config {}/type.toml", "'days' is 'seven'"),
        ("validate --config {}/range.toml", "limits.kl"),
        ("validate --config {}/broken.toml", "not TOML"),
        ("validate --config {}/missing.toml", "missing.toml"),
        ("validate --estimator {}/missing.py:f", "missing.py"),
        ("validate --estimator {}/broken.py:f", "no_such_module"),
        ("validate --estimator {}/empty.py:f", "It defines: other"),
        ("validate --estimator nothing", "FILE.py:FUNCTION"),
        ("validate --baseline {}/missing.json", "no baseline"),
        ("validate --baseline {}/future.json", "format version 99"),
        ("validate --baseline {}/other.json", "not a baseline"),
        ("validate {0}/week.h5 --fit {0}/typo.toml", "not a fit"),
        ("validate --orbits keplerian --out {}/typo.toml", "Cannot make the folder"),
        ("fit {}/dead.npy --dt 4 --out fit.nc", "dead"),
        ("fit {}/week.h5", "--out"),
        ("fit {0}/week.h5 --out {0}/week.h5", "also the input"),
        ("simulate --days -1 --out data.h5", "days"),
        ("simulate --config {}/table.toml --out data.h5", "'nuts.chain'"),
        ("baseline {} --out b.json --reason why", "results.json"),
        ("export {}/week.h5 --format psd --out psd.txt", "not a fit"),
        ("", "a command is needed"),
    ],
)
def test_bad_input_is_one_message_before_any_work(
    cli, files, monkeypatch, tmp_path, command, cause
):
    for slow in ("lisa_noise.fitting.sample", "simulate.run"):
        monkeypatch.setattr(slow, lambda *_: pytest.fail("long work began"))
    done = cli(*(word.format(files) for word in command.split()), *["--quiet"] * bool(command))
    assert done.status == 2
    assert cause in done.err
    assert len(done.err.splitlines()) == 1
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_help_imports_nothing_slow():
    code = "import sys, validation.cli as c; c.parser().format_help(); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not {"numpy", "pydantic", "rich", "jax"} & set(loaded)


def test_typed_options_override_the_file_and_the_resolved_settings_repeat_the_run(cli):
    settings = "\ufeffdays = 5\r\nstart-day = 12\r\ntdi = 1.5\r\n"
    settings += "orbits = 'constant'\r\n[noise]\r\noms = 9e-12\r\n"
    Path("mine.toml").write_text(settings, encoding="utf-8")
    assert (
        cli(
            "simulate",
            "--config",
            "mine.toml",
            "--days",
            0.5,
            "--fidelity",
            "spectral",
            "--out",
            "a.h5",
        ).status
        == 0
    )
    resolved = tomllib.loads(Path("a.h5.toml").read_text())
    assert (resolved["days"], resolved["start_day"], resolved["tdi"], resolved["noise"]["oms"]) == (
        0.5,
        12,
        "1.5",
        9e-12,
    )
    assert cli("simulate", "--config", "a.h5.toml", "--out", "b.h5").status == 0
    np.testing.assert_array_equal(lisa_noise.read("a.h5").values, lisa_noise.read("b.h5").values)


def test_a_long_record_gives_one_fit_that_lists_its_glitch_and_is_judged_in_time(cli):
    settings = "days = 3\ndt = 10\nfmin = 1e-3\nfmax = 0.02\nslice_days = 1\norbits = 'keplerian'\n"
    Path("long.toml").write_text(
        f"{settings}quick = true\n[[inject.glitches]]\nday = 1.5\nsnr = 300"
    )
    assert "Injected glitches: 1" in cli("simulate", "--config", "long.toml", "--out", "a.h5").out
    done = cli("fit", "a.h5", "--config", "long.toml", "--start", 0.1, "--out", "a.nc")
    assert done.status == 0
    assert len(lisa_noise.load("a.nc").slices) == 3
    assert float(re.search(r"day (\S+), .* SNR", done.out)[1]) == pytest.approx(1.5, abs=0.02)
    assert cli("validate", "a.h5", "--fit", "a.nc").status == 0
    cli("fit", "a.h5", "--config", "long.toml", "--stop", 1, "--no-transients", "--out", "b.nc")
    assert not lisa_noise.load("b.nc").settings.transients


def test_orbits_give_the_users_own_data_their_arms(cli, week, monkeypatch):
    series = week.series.between(0, 1)
    np.savez(
        "mine.npz",
        t=series.t0 + series.dt * np.arange(series.size),
        X=series.values[0],
        Y=series.values[1],
        Z=series.values[2],
    )
    words = ("mine.npz", "--sampler", "laplace", "--orbits", week.scenario.orbits)
    done = cli("validate", *words, "--no-compare")
    assert {check["status"] for id, check in done.checks.items() if id.startswith("nulls.")} == {
        "pass"
    }
    assert tomllib.loads((done.folder / "config.toml").read_text())["orbits"] == words[-1]

    def fit(record, settings):
        assert (settings.model, settings.background) == ("instrument", True)
        times = np.array([series.t0 + 1000])
        np.testing.assert_allclose(
            record.light_travel_times(times), series.light_travel_times(times), rtol=1e-9
        )
        return lisa_noise.load(done.folder / "fit.nc")

    monkeypatch.setattr(lisa_noise, "fit", fit)
    monkeypatch.setattr("validation.budget.describe", lambda fit: "")
    assert cli("fit", *words, "--model", "instrument", "--background", "--out", "a.nc").status == 0


def test_fit_in_segments_then_judge_one_on_its_own_days_and_export_it(cli, files):
    done = cli(
        "fit", files / "week.h5", "--out", "fit.nc", "--sampler", "laplace", "--segment-days", 3.5
    )
    assert done.status == 0
    assert tomllib.loads(Path("fit.nc.toml").read_text())["segment_days"] == 3.5
    done = cli("validate", files / "week.h5", "--fit", "fit_2.nc")
    assert done.status == 0
    assert done.results["subject"].startswith("Days 3.5 to 7 ")
    assert (
        done.checks["whitening.given.matrix"]["status"]
        == done.checks["accuracy.kl"]["status"]
        == "pass"
    )
    other_days = cli("validate", *SMALL, "--fit", "fit_2.nc", "--start-day", 200)
    assert (other_days.status, other_days.checks["whitening.given.nulls"]["status"]) == (1, "fail")

    assert cli("export", "fit_2.nc", "--format", "mojito", "--out", "estimate.h5").status == 0
    done = cli(
        "validate", files / "week.h5", "--fit", "estimate.h5", "--start", 3.5, "--fmax", 0.02
    )
    assert (done.status, done.checks["nulls.frequency"]["status"]) == (0, "not_applicable")


def test_data_without_a_truth_get_held_out_checks_and_a_ranking(cli, files):
    words = ("--estimator", "matrix", "--estimator", "welch", "--estimator", "parametric")
    done = cli(
        "validate", files / "bare.npy", "--dt", 4, "--quick", "--start", 1, "--basis", "aet", *words
    )
    assert done.status == 0
    assert done.checks["whitening.held_out.variance.T"]["status"] == "pass"
    assert (
        done.checks["accuracy.kl"]["status"]
        == done.checks["nulls.frequency"]["status"]
        == "not_applicable"
    )
    assert "light travel times" in done.checks["accuracy.estimator_3"]["detail"]
    ranked = [row[1].split()[0] for row in done.results["sections"][0]["tables"][0]["rows"]]
    assert ranked == ["matrix", "welch", "parametric"]
    fit = lisa_noise.load(done.folder / "fit.nc")
    assert (fit.start / 86400, fit.stop / 86400) == (1, 7)


def test_the_other_models_failures_are_findings(cli, monkeypatch):
    monkeypatch.setattr("validation.checks.comparison.compare", lambda *_: 1 / 0)
    done = cli(
        "validate",
        "--orbits",
        "keplerian",
        "--days",
        2,
        "--fidelity",
        "spectral",
        "--sampler",
        "laplace",
    )
    assert done.status == 0
    assert "ZeroDivisionError" in done.checks["blocked.comparison"]["detail"]


def test_a_segment_lost_to_a_gap_is_inconclusive(cli, week):
    values = week.series.values[:, :43200].copy()
    values[:, 21600:] = np.nan
    np.save("half.npy", values)
    done = cli("validate", "half.npy", "--dt", 4, "--quick", "--segment-days", 1, "--fmax", 0.02)
    assert done.status == 3
    assert "Days 1 to 2" in done.checks["whitening.segments"]["detail"]


def test_the_examples_rank_as_they_should(cli):
    examples = [f"{EXAMPLES / name}.py:estimate" for name in ("welch", "parametric")]
    done = cli("validate", *SMALL, "--estimator", examples[0], "--estimator", examples[1])
    assert (done.status, done.checks["whitening.independent.variance"]["status"]) == (1, "fail")
    assert done.checks["accuracy.coverage"]["status"] == "not_applicable"
    floor, welch = done.results["sections"][0]["tables"][0]["rows"]
    assert (floor[1:3], welch[1:3]) == ([examples[1], "pass"], [examples[0], "fail"])
    assert floor[3] < 10  # two parameters score 1 on average
    ours = next(
        t
        for s in done.results["sections"]
        for t in s["tables"]
        if t["title"] == "Scores against the truth"
    )
    assert welch[3] == pytest.approx(ours["rows"][0][1], rel=0.02)  # scipy's Welch is our own


def test_a_new_model_of_under_40_lines_gets_our_samplers(cli):
    assert len(list(filter(None, (EXAMPLES / "jax_model.py").read_text().splitlines()))) < 40
    done = cli(
        "validate", *SMALL, "--fmax", 0.01, "--estimator", f"{EXAMPLES / 'jax_model.py'}:estimate"
    )
    assert (done.status, done.checks["accuracy.coverage"]["status"]) == (0, "pass")


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ("raise RuntimeError('out of coffee')", 1, "RuntimeError: out of coffee (mine.py, line 4)"),
        ("raise SystemExit(0)", 1, "SystemExit"),
        ("return data.values", 1, "no method spectrum"),
        (
            "return Any(spectrum=welch(data).spectrum, diagnostics=Any(converged=False))",
            3,
            "not converged",
        ),
    ],
)
def test_a_users_estimator_that_misbehaves_gets_a_report(cli, body, status, cause):
    head = (
        "from types import SimpleNamespace as Any\nfrom validation.estimators.welch import welch\n"
    )
    Path("mine.py").write_text(f"{head}def f(data):\n    {body}\n")
    done = cli(
        "validate", "--quick", "--orbits", "constant", "--days", 0.3, "--estimator", "mine.py:f"
    )
    assert done.status == status
    assert cause in done.out
    assert cause in (done.folder / "report.html").read_text()


def test_kill_leaves_no_half_written_file(tmp_path):
    (tmp_path / "data.h5").write_text("earlier")
    words = [
        "simulate",
        "--orbits",
        "constant",
        "--days",
        "300",
        "--fidelity",
        "spectral",
        "--out",
        "data.h5",
    ]
    with subprocess.Popen(
        [sys.executable, "-m", "validation", *words], cwd=tmp_path, stderr=subprocess.PIPE
    ) as process:
        assert b"Simulating" in process.stderr.readline()
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 130
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"data.h5": "earlier"}
