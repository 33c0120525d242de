"""One fit of a long record, against the simulation's truth and against slow direct sums."""

from dataclasses import replace

import numpy as np
import pytest

import lisa_noise
import simulate
from lisa_noise.constants import DAY
from lisa_noise.inference.steps import CELLS, Levels, find_steps, with_cuts
from lisa_noise.linalg.runtime import jnp
from lisa_noise.models.evolving.wandering import wandering_terms
from lisa_noise.stretch import Stretch, Window
from validation.checks.scores import kl

STEP_DAY, STEP_FACTOR, LOST_WEEK = 10.0, 1.05, (21, 28)


@pytest.fixture(scope="module")
def run():
    steps = [simulate.Step(STEP_DAY, STEP_FACTOR)]
    gaps = [simulate.Gap(LOST_WEEK[0], 7 * DAY)]
    inject = simulate.Injections(steps=steps, gaps=gaps)
    scenario = simulate.Scenario(days=35, start_day=200, dt=4, fidelity="spectral", inject=inject)
    return simulate.run(scenario)


@pytest.fixture(scope="module")
def fit(run):
    return lisa_noise.fit(run.series, sampler="laplace")


def fourier_bins(days):
    return np.arange(np.ceil(1e-4 * days * DAY), 0.1 * days * DAY) / (days * DAY)


@pytest.mark.parametrize(("start", "stop"), [(0, 7), (7, 14), (28, 35), (16, 17), (2.5, 5)])
def test_any_stretch_is_nearer_its_truth_than_a_weeks_own_fit(run, fit, start, stop):
    f = fourier_bins(stop - start)
    score = kl(fit.between(start, stop).spectrum(f), run.truth.between(start, stop).spectrum(f))
    assert score < 50 * (stop - start) / 7  # a week on its own scores about that


def test_another_window_gives_that_windows_spectrum(run, fit):
    day = run.series.between(16, 17)
    hann = replace(day, window=np.hanning(day.size))
    f, truth = fourier_bins(1), run.truth.over(hann)
    assert kl(fit.over(hann).spectrum(f), truth.spectrum(f)) < 50 / 7
    assert kl(fit.over(day).spectrum(f), truth.spectrum(f)) > 50 / 7


def test_the_step_is_found_and_sharp(run, fit):
    cuts = (np.ravel(fit.slices) - run.series.t0) / DAY
    assert np.abs(cuts - STEP_DAY).min() < 0.25
    t = run.series.t0 + DAY * (STEP_DAY + np.array([-0.3, 0.3]))
    before, after = fit.spectrum(np.linspace(0.005, 0.025, 50), t)[..., 0, 0].real
    # Each side has 100,000 Fourier bins of its own there, so 2% is about five standard errors.
    assert abs(np.mean(after / before) / STEP_FACTOR**2 - 1) < 0.02


def test_a_lost_week_is_bridged_with_wider_bands(run, fit):
    assert [(gap.stop - gap.start) / DAY for gap in fit.gaps] == pytest.approx([7], abs=0.01)
    t = run.series.t0 + DAY * np.array([24.5, 17.5])
    psd = fit.draws(np.linspace(0.005, 0.025, 50), 400, t)[..., 0, 0].real
    spread_inside, spread_before = np.log(psd).mean(axis=2).std(axis=0)
    assert spread_inside > spread_before
    inside = fit.between(24, 25).nulls[0]
    true = run.truth.between(24, 25).nulls()[0]
    assert abs(inside.frequency - true.frequency) < 4 * inside.sigma


def test_instants_have_the_truths_shape_and_no_window(run, fit):
    f, t = np.geomspace(1e-3, 0.1, 2000), run.series.t0 + DAY * np.array([3.0, 17.0])
    spectrum, truth = fit.spectrum(f, t), run.truth.spectrum(f, t)
    assert spectrum.shape == (2, 2000, 3, 3) and fit.draws(f[:5], 4, t).shape == (4, 2, 5, 3, 3)
    assert np.median(np.abs(spectrum[..., 0, 0] / truth[..., 0, 0] - 1)) < 0.02
    null = [fit.between(2.5, 3.5).nulls[0].frequency]
    assert (
        fit.spectrum(null, t[:1])[0, 0, 0, 0] < 0.1 * fit.between(2.5, 3.5).spectrum(null)[0, 0, 0]
    )


def test_the_pattern_of_a_step_may_wander_if_it_is_significant(fit):
    model = fit.model.spectral
    centres = np.mean(fit.slices, axis=1)
    levels = np.zeros(model.spline.size)
    for channel in range(3):
        model.spline.unpack(levels).coefficients[channel, channel] = 1.0
    fisher = 1e4 * np.eye(len(levels))  # every coefficient is known to 1% in a slice
    main, *_ = wandering_terms(model, fit.model.start, centres, fisher)
    pattern = main.patterns[:, 0]
    assert abs(pattern @ levels) > 0.9 * np.linalg.norm(pattern) * np.linalg.norm(levels)
    assert wandering_terms(model, fit.model.start, centres, 1e-4 * fisher) == []


def test_a_stored_long_fit_answers_and_updates_alike(run, fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    loaded, f = lisa_noise.load(tmp_path / "fit.nc"), fourier_bins(1)
    assert loaded.slices == fit.slices
    np.testing.assert_allclose(loaded.between(3, 4).spectrum(f), fit.between(3, 4).spectrum(f))
    louder = loaded.update(replace(run.series, values=1.1 * run.series.values))
    assert kl(louder.between(3, 4).spectrum(f), 1.21 * fit.between(3, 4).spectrum(f)) < 1


@pytest.mark.parametrize("ask", [(30, 40), (-1, 3), (5, 5)])
def test_times_outside_the_record_are_refused(fit, ask):
    with pytest.raises(lisa_noise.InputError, match=r"extrapolate|empty"):
        fit.between(*ask)


def test_a_users_model_can_depend_on_time():
    size, slope = 2**16, 1.5
    noise = np.random.default_rng(0).standard_normal(size)
    series = lisa_noise.TimeSeries(noise * np.exp(slope * np.arange(size) / size / 2), dt=1.0)

    def drifting(theta, t, f):
        return jnp.exp(theta[0] + theta[1] * t / size) * jnp.ones((len(f), 1, 1), complex)

    def builder(data):
        edges, names = np.linspace(data.f[0], data.f[-1], 5), ["level", "slope"]
        return lisa_noise.Model.from_function(drifting, [0, 0], 10, edges, names, True)

    options = {"fmin": 0.05, "fmax": 0.45, "slice_days": size / 8 / DAY, "sampler": "laplace"}
    found = lisa_noise.fit(series, model=builder, **options).parameters
    for name, true in (("level", np.log(2)), ("slope", slope)):
        assert abs(found[name].mean() - true) < 4 * found[name].std() < 0.1


def test_the_time_rule_is_a_direct_sum_under_the_squared_window():
    window = np.hanning(20_000) * np.linspace(1, 3, 20_000)
    stretch, t = Stretch(100.0, 50.0, Window(window)), np.linspace(100, 150, 20_000)

    def function(t):
        return (t - 120) ** 5 * (t > 130) + t**2

    nodes, weights = stretch.time_rule(3, breaks=[130])
    direct = np.average(function(t), weights=window**2)
    assert weights @ function(nodes) / direct == pytest.approx(1, abs=1e-4)


def weeks_of_levels(level, weeks, seed):
    """One band of 180,000 values a week, with `level(t)` in ln S for t in weeks."""
    rng, precision = np.random.default_rng(seed), np.full((1, CELLS), 180_000 / CELLS)
    times = (np.arange(weeks * CELLS).reshape(weeks, CELLS) + 0.5) / CELLS
    return [
        Levels(t, level(t) + rng.normal(size=(1, CELLS)) / np.sqrt(precision), precision, 1.0)
        for t in times
    ]


@pytest.mark.parametrize("seed", range(5))
def test_a_step_of_five_percent_is_told_from_a_yearly_swing(seed):
    def swing(t):
        return 0.5 * np.sin(4 * np.pi * t / 52)

    assert find_steps(weeks_of_levels(swing, 52, seed)) == []
    steps = find_steps(weeks_of_levels(lambda t: swing(t) + 0.05 * (t > 20.4), 52, seed))
    assert steps == pytest.approx([20.4], abs=0.15)


def test_a_step_replaces_a_bound_that_is_near():
    bounds = [(0, 7), (7, 14), (14, 21)]
    assert with_cuts(bounds, [7.5, 17]) == [(0, 7.5), (7.5, 14), (14, 17), (17, 21)]
