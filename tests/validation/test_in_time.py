"""A long record is judged week by week. The truth stands in for a right estimate."""

from types import SimpleNamespace

import numpy as np
import pytest

import lisa_noise
import simulate
from lisa_noise.basis import find_convention
from lisa_noise.conditioning import Conditioned
from lisa_noise.inference.slicing import SliceReader, slice_bounds, span_of
from lisa_noise.linalg.algebra import RealImag
from lisa_noise.readers import Record
from validation import faults
from validation.check import share_budget
from validation.checks.tiles import CELLS, Tile, cell_edges, tile_check
from validation.report.drawing import svg
from validation.run import validate
from validation.wording import outcome

QUICK = {"quick": True, "self_test": False}
NULL_BAND = {"fmin": 0.025, "fmax": 0.035}
FOREGROUND = simulate.Injections(foreground=1.0)
LOW_BAND = {"fmin": 5e-4, "fmax": 3e-3}


@pytest.fixture(scope="module")
def month(tmp_path_factory, week):
    """Four weeks with the Galaxy's foreground, in a file."""
    scenario = simulate.Scenario(
        days=28, fidelity="spectral", orbits=week.scenario.orbits, dt=10, inject=FOREGROUND
    )
    path = tmp_path_factory.mktemp("month") / "month.h5"
    return SimpleNamespace(path=path, truth=simulate.write(scenario, path).truth)


@pytest.fixture(autouse=True)
def no_departures(monkeypatch):
    """Their search fits the instrument model to every week, and test_findings.py covers it."""

    def refuse(*arguments):
        raise RuntimeError("not fitted in these tests")

    monkeypatch.setattr("validation.findings.search.physical_fit", refuse)


def failures(results):
    return {c.id: outcome(c) for c in results.checks if c.required and c.troubled}


def test_a_right_estimate_passes_with_kl_by_week_and_figures_in_time(month):
    results = validate(lambda data: month.truth, data=month.path, fmax=0.035, **QUICK)
    assert not failures(results)
    assert "whitening.fitted.tiles" in [c.id for c in results.checks if c.status == "pass"]
    assert [score["days"][0] for score in results.data["scores"]] == [0, 7, 14, 21]
    (section,) = (section for section in results.sections if section.title == "Through time")
    assert np.shape(section.tables[0].rows) == (4, 7)
    spectrogram, levels, nulls = section.figures
    assert 0.7 < np.nanstd(spectrogram.panels[0].heatmap.values) < 1.3  # sigmas
    assert "<image" in svg(spectrogram) and len(levels.panels) == 5 and len(nulls.panels) == 1


@pytest.mark.parametrize(
    ("fault", "band", "caught_by"),
    [
        ("frozen", NULL_BAND, "whitening.fitted.nulls"),
        ("shifted", NULL_BAND, "whitening.fitted.nulls"),
        ("missed_step", {"fmin": 0.002, "fmax": 0.028}, "whitening.fitted.variance"),
    ],
)
def test_the_data_alone_catch_a_fault_in_time(month, fault, band, caught_by):
    def estimator(data):
        return faults.plant_in_time(fault, month.truth, data)

    results = validate(estimator, data=month.path, **band, **QUICK)
    assert caught_by in failures(results)


def test_the_data_alone_catch_a_foreground_without_its_modulation():
    options = {"orbits": "keplerian", "days": 91, "dt": 50, "fidelity": "spectral"}
    truth = simulate.check(simulate.Scenario(**options, inject=FOREGROUND)).truth
    results = validate(
        lambda data: faults.plant_in_time("unmodulated", truth, data),
        inject={"foreground": 1.0},
        **options | LOW_BAND | QUICK,
    )
    assert "whitening.fitted.tiles" in failures(results)


@pytest.mark.parametrize(("error", "status"), [(0.0, "pass"), (0.1, "fail")])
def test_an_error_too_small_for_a_week_is_caught_if_it_lasts(error, status):
    rng, count = np.random.default_rng(0), np.full(CELLS, 10.0)
    tiles = []
    for week in range(20):
        wrong = (week >= 8) * (np.abs(np.arange(CELLS) - 300) < 10)  # 3 nats in each such week
        z = rng.normal(size=(CELLS, 3, 10, 2)).view(complex)[..., 0] / np.sqrt(2)
        power = RealImag.of(z @ z.conj().mT).scaled(1 + error * wrong)
        tiles.append(Tile((week, week + 1), (1e-4, 0.1), count, power, {}, None, [], []))
    (check,) = share_budget([tile_check(tiles)])
    assert check.status == status
    if status == "fail":
        assert check.band[0] < cell_edges((1e-4, 0.1))[300] < check.band[1]


def test_without_a_truth_a_second_estimate_is_blind_to_stretches_all_over(month, monkeypatch):
    monkeypatch.setattr(simulate, "read_truth", lambda path: None)
    missing = []

    def memorising(data):
        """Right, except on days that it has not seen."""
        missing.append(np.isnan(data.values[0]))
        factor = 1.3 if missing[-1].any() else 1.0
        return SimpleNamespace(
            between=lambda *days: faults.scaled(month.truth.between(*days), factor)
        )

    found = failures(validate(memorising, data=month.path, fmin=0.005, fmax=0.02, **QUICK))
    assert "whitening.held_out.variance" in found
    assert all(id.startswith("whitening.held_out") for id in found)
    _, whole, blind = missing
    assert not whole.any()
    assert [week.mean() for week in np.array_split(blind, 4)] == pytest.approx([0.25] * 4, abs=0.01)


def test_a_stationary_estimator_gets_one_week_at_a_time_and_the_record_is_never_whole(
    month, monkeypatch
):
    read, days = Record.between, []

    def spied(self, *arguments, **keywords):
        series = read(self, *arguments, **keywords)
        days.append(series.duration / 86400)
        return series

    monkeypatch.setattr(Record, "between", spied)
    results = validate(
        lambda data: SimpleNamespace(spectrum=month.truth.over(data).spectrum),
        data=month.path,
        **LOW_BAND,
        **QUICK,
    )
    assert not failures(results)
    assert len(results.data["scores"]) == 4 and max(days) < 7.01


@pytest.mark.parametrize(
    ("days", "options", "stretches"),
    [
        (7, {}, 2),  # the week, and its independent realisation
        (14, {}, 4),
        (14, {"basis": "aet"}, 4),
        (7, {"truthless": True}, 4),  # the week, its middle, and its two ends
        (14, {"truthless": True, "basis": "aet"}, 8),
    ],
)
def test_a_run_conditions_each_stretch_once(month, monkeypatch, days, options, stretches):
    """The fit, the checks and the findings share it. The fit reads its slices, and no more."""
    made, of, options = [], Conditioned.of, dict(options)

    def fit(data, settings):
        find_convention(data)
        read = SliceReader(data, data.t0, ("X", "Y", "Z"), settings, may_skip=False)
        slices = [read(bounds) for bounds in slice_bounds(span_of(data), settings)]
        return month.truth if len(slices) > 1 else month.truth.over(data)

    if options.pop("truthless", False):
        monkeypatch.setattr(simulate, "read_truth", lambda path: None)
    monkeypatch.setattr(lisa_noise, "fit", fit)
    monkeypatch.setattr(Conditioned, "of", lambda x, **record: made.append(x) or of(x, **record))
    results = validate(data=month.path, stop=days, **options, **LOW_BAND, **QUICK)
    assert "basis" in options or not failures(results)  # the truth is that of X, Y and Z
    assert len(made) == stretches
