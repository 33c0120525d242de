"""The instrument model against simulations."""

from dataclasses import replace

import numpy as np
import pytest

import lisa_noise
import simulate
from lisa_noise import InputError, TimeSeries
from lisa_noise.basis import rotate_series, rotate_spectrum
from lisa_noise.conditioning import prepare
from lisa_noise.constants import AET, DAY, XYZ
from simulate import Bump, Injections, Noise, Scenario, Step
from validation.budget import background_detected, describe, true_parameters
from validation.checks.scores import kl
from validation.parametric import parametric

WEEK = Scenario(orbits="keplerian", fidelity="spectral", dt=4, noise=Noise.unequal(3), seed=11)
F = np.geomspace(1e-4, 0.1, 40)
# The KL of a fit is half a chi-squared with as many degrees of freedom as it has free parameters.
# That is about 14 on clean data, of which this is the tail of one in a thousand.
CLEAN_KL = 18
SIGMAS = 4


def fitted(series, **options):
    return lisa_noise.fit(series, model="instrument", sampler="laplace", **options)


def simulated(days=7, tdi="2", **inject):
    return simulate.run(replace(WEEK, days=days, tdi=tdi, inject=Injections(**inject)))


def kl_of(fit, truth):
    f = np.arange(np.ceil(fit.fmin / fit.df), fit.fmax / fit.df) * fit.df
    return kl(fit.spectrum(f), truth.spectrum(f))


def worst_pull(fit, truth):
    true = true_parameters(fit, truth)
    assert set(true) == set(fit.parameters)
    return max(abs(x.mean() - true[name]) / x.std() for name, x in fit.parameters.items())


def psd_pulls(component, truth, f):
    draws = component.draws(f, 100)[:, :, 0, 0].real
    return (draws.mean(axis=0) - truth.spectrum(f)[:, 0, 0].real) / draws.std(axis=0)


@pytest.fixture(scope="module")
def clean():
    run = simulated()
    return run, fitted(run.series)


def test_clean_data_give_twelve_levels_and_nothing_else(clean):
    run, fit = clean
    assert kl_of(fit, run.truth) < CLEAN_KL
    assert worst_pull(fit, run.truth) < SIGMAS
    for name in ("foreground", "background", "excess"):
        assert not fit.components[name].spectrum(F).any()
        assert not fit.components[name].draws(F, 3, t=[fit.start]).any()


def test_links_that_cannot_be_told_apart_are_reported_together(clean):
    lines = describe(clean[1]).splitlines()
    assert sum("cannot tell them apart" in line and "m/s²" in line for line in lines) == 3
    assert sum(line.split()[0] == "link" and "m/√Hz" in line for line in lines) == 6


def test_a_week_knows_its_days_and_instants(clean):
    run, fit = clean
    assert kl_of(fit.between(5, 6), run.truth.between(5, 6)) < CLEAN_KL / 7 + 1
    t = fit.start + DAY * np.array([0.5, 6.5])
    ratio = np.linalg.solve(run.truth.spectrum(F, t), fit.spectrum(F, t))
    np.testing.assert_allclose(np.linalg.eigvals(ratio).real, 1, atol=0.2)


def test_a_file_holds_the_arms_and_can_be_updated(clean, tmp_path):
    run, fit = clean
    fit.save(tmp_path / "fit.nc")
    loaded = lisa_noise.load(tmp_path / "fit.nc")
    np.testing.assert_allclose(loaded.spectrum(F), fit.spectrum(F), rtol=1e-12)
    louder = TimeSeries(1.1 * run.series.values, run.series.dt, run.series.t0)
    ratio = loaded.update(louder).parameters["oms"].mean() / fit.parameters["oms"].mean()
    assert ratio == pytest.approx(1.1, rel=2e-3)


def test_the_basis_and_the_unit_do_not_matter(clean):
    run, fit = clean
    hertz = rotate_series(replace(run.series, values=run.series.values * 2.8e14), AET)
    other = parametric(hertz, run.truth.response, per_link=True)
    expected = rotate_spectrum(fit.spectrum(F), XYZ, AET) * 2.8e14**2
    np.testing.assert_allclose(other.spectrum(F), expected, rtol=2e-3)
    np.testing.assert_allclose(other.oms / 2.8e14, WEEK.noise.oms, rtol=0.03)


def test_two_levels_cannot_describe_unequal_links(clean):
    run, _ = clean
    two = fitted(run.series, instrument={"per_link": False, "excess": False, "foreground": False})
    assert kl_of(two, run.truth) > 100


def test_the_foreground_and_a_bump_are_kept_out_of_the_levels():
    run = simulated(foreground=1.0, bumps=[Bump(0.01, "X")])
    fit = fitted(run.series)
    assert fit.model.spectral.kinds[2:] in {("foreground", "excess"), ("excess", "foreground")}
    assert worst_pull(fit, run.truth) < SIGMAS
    near = np.linspace(0.0095, 0.0105, 5)
    pulls = psd_pulls(fit.components["excess"], run.truth.components["bump 0"], near)
    assert np.abs(pulls).max() < SIGMAS
    parts = sum(component.spectrum(F) for component in fit.components.values())
    np.testing.assert_allclose(np.linalg.eigvals(np.linalg.solve(fit.spectrum(F), parts)), 1, 1e-3)


def test_backlink_noise_widens_the_errors_of_the_levels_that_hide_it(clean):
    run = simulated(backlink=4e-12)
    fit = fitted(run.series)
    assert worst_pull(fit, run.truth) < SIGMAS
    assert fit.parameters["oms"].std() > 5 * clean[1].parameters["oms"].std()
    pulls = psd_pulls(fit.components["excess"], run.truth.components["backlink"], F[20:])
    assert np.abs(pulls).max() < SIGMAS


def test_two_terms_that_hide_in_the_bends_are_found_together():
    run = simulated(tdi="1.5", foreground=1.0, backlink=3e-12)
    fit = fitted(run.series)
    assert sorted(fit.model.spectral.kinds[2:]) == ["excess", "foreground"]
    assert worst_pull(fit, run.truth) < SIGMAS
    assert "dominates" not in describe(fit)


def test_a_budget_that_is_mostly_excess_says_so():
    series = simulated(days=1).series
    white = 1e-19 * np.random.default_rng(0).standard_normal(series.values.shape)
    fit = fitted(replace(series, values=series.values + white), fmin=1e-3, fmax=0.028)
    assert "dominates" in describe(fit)


@pytest.mark.parametrize("omega", [0.0, 2e-11])
def test_a_background_is_measured_but_bent_curves_make_none(omega):
    run = simulated(background=omega, random_bend=0.3)
    fit = fitted(run.series, background=True, instrument={"foreground": False, "excess": False})
    assert background_detected(fit) == (omega > 0)
    assert worst_pull(fit, run.truth) < SIGMAS
    assert "30% rms" in describe(fit) and "30% rms" in repr(fit)


def test_a_wider_prior_on_the_curves_widens_the_error_of_a_background():
    series = simulated().series
    safe, free = (
        fitted(series, fmax=0.028, background=True, instrument={"curve_sigma": sigma})
        for sigma in (0.3, 3.0)
    )
    # The Fisher matrix gives a factor of 1.3 or more, and 1,000 draws fix each error to 3%.
    assert free.parameters["background"].std() > 1.2 * safe.parameters["background"].std()


@pytest.mark.parametrize(
    "frequency", [0.0043, 0.037], ids=["nearly a line", "with a tail in a null"]
)
def test_an_awkward_bump_is_one_excess_in_its_channel(frequency):
    run = simulated(bumps=[Bump(frequency, "Y")])
    fit = fitted(run.series)
    (excess,) = fit.model.spectral.terms[2:]
    assert (excess.only, len(fit.lines)) == (1, 0)
    assert kl_of(fit, run.truth) < 2 * CLEAN_KL
    assert np.isfinite(fit.draws(frequency * np.linspace(0.9, 1.1, 50), 50)).all()


@pytest.mark.parametrize(("tdi", "transformed"), [("1.5", False), ("2", True)])
def test_arms_and_the_generation_of_tdi_are_found_in_the_data(tdi, transformed):
    run = simulated(tdi=tdi)
    series = replace(run.series, light_travel_times=None)
    fit = fitted(prepare(series) if transformed else series)
    assert fit.model.spectral.arms.generation == tdi
    assert worst_pull(fit, run.truth) < SIGMAS
    assert fit.parameters["arm_12"].std() < 1e-3
    # A whole week is the same if the arms move backwards, but its last day is not.
    assert 0 < kl_of(fit.between(6, 7), run.truth.between(6, 7)) < CLEAN_KL


def test_a_long_record_follows_the_modulation_and_a_step():
    run = simulated(days=28, foreground=1.0, steps=[Step(14, 1.2, "oms")])
    fit = fitted(run.series)
    assert worst_pull(fit, run.truth) < SIGMAS
    weeks = [(day, day + 7) for day in (0, 21)]
    assert sum(kl_of(fit.between(*week), run.truth.between(*week)) for week in weeks) < 2 * CLEAN_KL


def test_the_agnostic_model_never_sees_the_arms():
    def forbidden(t):
        raise AssertionError("The arms were looked at.")

    series = replace(simulated(days=1).series, light_travel_times=forbidden)
    assert lisa_noise.fit(series, sampler="laplace").diagnostics.converged
    with pytest.raises(AssertionError, match="looked at"):
        fitted(series)


def test_what_the_model_cannot_do_is_refused_with_the_cause(clean):
    series = clean[0].series.between(0, 1)
    with pytest.raises(InputError, match="some or all of X, Y and Z"):
        fitted(replace(series, channels=("a", "b", "c")))
    with pytest.raises(InputError, match="Use the instrument model"):
        lisa_noise.fit(series, background=True)
