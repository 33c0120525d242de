"""The matrix model on simulated LISA data. The limits are those of docs/checks.md, or tighter."""

from dataclasses import replace

import arviz
import h5py
import numpy as np
import pytest

import lisa_noise
import simulate
from lisa_noise.basis import CONVENTIONS, rotate_series, rotate_spectrum
from lisa_noise.conditioning import prepare
from lisa_noise.constants import AET
from lisa_noise.models.spline.basis import LOGARITHMIC
from simulate.injections import Binary, Bump, Tone
from validation.checks import scores


def simulated(**scenario):
    return simulate.run(simulate.Scenario(fidelity="spectral", **scenario))


def kl(fit, run):
    f = prepare(run.series, fit.fmin, fit.fmax).f
    return scores.kl(fit.spectrum(f), run.truth.spectrum(f))


def null_errors(fit, run):
    true = sorted(
        run.truth.nulls(fit.fmin, fit.fmax), key=lambda null: (null.channel, null.frequency)
    )
    found = sorted(fit.nulls, key=lambda null: (null.channel, null.frequency))
    assert [(null.channel, null.order) for null in found] == [
        (null.channel, null.order) for null in true
    ]
    return np.abs(
        [one.frequency / other.frequency - 1 for one, other in zip(found, true, strict=True)]
    )


@pytest.fixture(scope="module")
def week():
    return simulated()


@pytest.fixture(scope="module")
def fit(week):
    return lisa_noise.fit(week.series)


def test_the_default_fit_converges_near_the_truth(fit, week):
    assert (
        fit.diagnostics.converged
        and fit.diagnostics.max_rhat <= 1.01
        and fit.diagnostics.min_ess >= 400
    )
    assert kl(fit, week) <= 120
    assert len(fit.nulls) == 9 and null_errors(fit, week).max() <= 3e-4
    assert fit.lines == []


def test_every_draw_is_positive_definite_even_on_the_nulls(fit):
    f = np.concatenate([np.geomspace(1e-4, 0.1, 200), [null.frequency for null in fit.nulls]])
    assert np.linalg.eigvalsh(fit.draws(f, 200)).min() > 0


def test_the_spectrum_is_the_mean_of_the_draws(fit):
    f = np.concatenate([np.geomspace(1e-4, 0.1, 30), [null.frequency for null in fit.nulls]])
    draws = np.einsum("dnii->dni", fit.draws(f, len(fit.theta))).real
    error = np.einsum("nii->ni", fit.spectrum(f)).real - draws.mean(axis=0)
    assert np.max(np.abs(error) / draws.std(axis=0)) < 0.1


@pytest.mark.parametrize(
    ("scenario", "limit"),
    [
        ({"start_day": 600, "seed": 1}, 120),
        ({"start_day": 666, "seed": 2}, 120),
        ({"noise": simulate.Noise.unequal(3), "seed": 3}, 200),
        ({"orbits": "keplerian", "arms": 7.0}, 300),
        ({"orbits": "constant", "arms": 8.0}, 300),
        ({"orbits": "constant", "arms": (8.2, 8.33, 8.46)}, 120),
    ],
    ids=[
        "still nulls",
        "almost equal arms",
        "unequal noises",
        "short arms",
        "a bin on each null",
        "lopsided arms",
    ],
)
def test_other_epochs_and_instruments_need_no_settings(scenario, limit):
    run = simulated(**scenario)
    fit = lisa_noise.fit(run.series, sampler="laplace")
    assert fit.diagnostics.converged and kl(fit, run) <= limit
    assert null_errors(fit, run).max() <= 3e-4
    assert (
        fit.continuum.spectral.linearity == LOGARITHMIC
    )  # the spectrum is steep at the bottom of the band


def test_tdi_1_5_has_one_null_of_second_order():
    run = simulated(tdi="1.5")
    fit = lisa_noise.fit(run.series, sampler="laplace")
    assert kl(fit, run) <= 300 and len(null_errors(fit, run)) == 3


@pytest.mark.parametrize("arms", [10.0, 11.3], ids=["on the band's edge", "inside the band"])
def test_the_null_where_one_combination_vanishes_faster(arms):
    run = simulated(orbits="keplerian", arms=arms)
    assert kl(lisa_noise.fit(run.series, sampler="laplace"), run) <= 400


@pytest.mark.parametrize(
    "inject",
    [
        {"lines": (Tone(),)},
        {"bumps": (Bump(),)},
        {"bumps": (Bump(0.002, "Y"),)},
        {"foreground": 1.0},
    ],
    ids=["line", "bump", "bump over the quietest combination", "foreground"],
)
def test_what_is_injected_is_fitted(inject):
    run = simulated(inject=simulate.Injections(**inject))
    assert kl(lisa_noise.fit(run.series, sampler="laplace"), run) <= 300


def test_without_added_knots_and_lines_a_bump_is_missed():
    run = simulated(inject=simulate.Injections(bumps=(Bump(0.002, "Y"),)))
    assert kl(lisa_noise.fit(run.series, sampler="laplace", matrix={"adapt": False}), run) > 300


def test_a_loud_binary_is_listed_and_leaves_its_neighbourhood_alone():
    run = simulated(inject=simulate.Injections(binaries=(Binary(0.006, snr=1000),)))
    fit = lisa_noise.fit(run.series, sampler="laplace")
    assert [line.frequency for line in fit.lines] == [pytest.approx(0.006, abs=2 * fit.df)]
    f = np.linspace(0.0055, 0.0065, 50)
    ratio = np.einsum("nii->ni", fit.spectrum(f, lines=False) / run.truth.continuum(f)).real
    assert (
        np.abs(ratio - 1).max() < 0.06
    )  # four standard errors of the 4,000 values within a knot's reach


def test_aet_data_give_the_rotated_fit(week):
    xyz, aet = (
        lisa_noise.fit(data, sampler="laplace")
        for data in (week.series, rotate_series(week.series, AET))
    )
    f = prepare(week.series).f
    assert (
        aet.channels == AET
        and scores.kl(aet.spectrum(f), rotate_spectrum(xyz.spectrum(f), xyz.channels, AET)) < 1
    )


@pytest.mark.parametrize("convention", CONVENTIONS)
def test_a_and_e_alone_are_fitted_as_two_rows_of_three_channels(week, convention):
    rows = CONVENTIONS[convention][:2]
    fit = lisa_noise.fit(
        replace(week.series, values=rows @ week.series.values, channels=("A", "E")),
        sampler="laplace",
    )
    f = prepare(week.series).f
    # Two channels with nulls of their own score about 300 nats, and these 20 to 40.
    assert scores.kl(fit.spectrum(f), rows @ week.truth.spectrum(f) @ rows.T) <= 60
    assert sorted(null.channel for null in fit.nulls) == list("AAAEEE")


def test_an_update_follows_new_residuals(fit, week):
    other = simulated(seed=9)
    louder = fit.update(replace(other.series, values=1.1 * other.series.values))
    f = prepare(week.series).f
    assert (
        louder.diagnostics.converged
        and scores.kl(louder.spectrum(f), 1.21 * other.truth.spectrum(f)) <= 120
    )
    with pytest.raises(ValueError, match="same stretch"):
        fit.update(week.series.between(0, 3))


def test_segments_know_their_times(week):
    fits = lisa_noise.fit_segments(week.series, days=3, sampler="laplace")
    days = (np.array([(one.start, one.stop) for one in fits]) - week.series.t0) / 86400
    np.testing.assert_allclose(days, [(0, 3), (3, 7)], atol=1e-6)


def test_a_fit_does_not_extrapolate(fit):
    for f in (5e-5, 0.11, np.nan):
        with pytest.raises(ValueError, match="does not extrapolate"):
            fit.spectrum([0.01, f])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"fmx": 0.1}, "'fmx'. Did you mean 'fmax'"),
        ({"sampler": "gibbs"}, "'nuts', 'eryn', 'laplace'"),
        ({"model": 3}, "'matrix', 'instrument', 'akima'"),
        ({"fmin": 0.2}, "fmin < fmax"),
        ({"fmax": 0.3}, "stop at 0.25 Hz"),
        ({"likelihood": "blocked"}, "akima"),
        ({"nuts": {"walkers": 3}}, "nuts.walkers"),
        ({"matrix": {"knots": 10_000}}, "knots"),
    ],
)
def test_bad_settings_name_their_cause(week, options, cause):
    with pytest.raises(ValueError, match=cause):
        lisa_noise.fit(week.series, **options)


def test_a_saved_fit_loads_unchanged_and_opens_in_arviz(fit, week, tmp_path):
    fit.save(path := tmp_path / "fit.nc")
    loaded, f = lisa_noise.load(path), np.geomspace(1e-4, 0.1, 99)
    assert np.array_equal(loaded.spectrum(f), fit.spectrum(f)) and np.array_equal(
        loaded.draws(f, 5), fit.draws(f, 5)
    )
    assert (loaded.nulls, loaded.settings, loaded.diagnostics) == (
        fit.nulls,
        fit.settings,
        fit.diagnostics,
    )
    assert kl(loaded.update(week.series), week) <= 120
    with arviz.from_netcdf(path) as tree:
        assert float(arviz.rhat(tree)["theta"].max()) == pytest.approx(fit.diagnostics.max_rhat)
        np.testing.assert_allclose(
            tree.posterior["null_frequency"].mean(("chain", "draw")),
            [n.frequency for n in fit.nulls],
        )


def test_damaged_and_future_files_are_refused(fit, tmp_path):
    fit.save(path := tmp_path / "fit.nc")
    (cut := tmp_path / "cut.nc").write_bytes(path.read_bytes()[:100_000])
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = 99
    for bad, cause in (
        (cut, "truncated"),
        (path, "format version 99"),
        (tmp_path / "none.nc", "no file"),
    ):
        with pytest.raises(ValueError, match=cause):
            lisa_noise.load(bad)
