"""Whole fits of the Akima model. Those to LISA data are in test_reproduce.py."""

from dataclasses import replace

import numpy as np
import pytest

import lisa_noise
from lisa_noise.settings.paper import AkimaSettings, ErynSettings
from validation.reproduce import difficulty

MIXING = np.array([[1.0, 0.0], [1.5, 2.0]])
F = np.array([0.05, 0.2, 0.4])
SMALL = {
    "model": "akima",
    "fmin": 0.02,
    "fmax": 0.45,
    "akima": AkimaSettings(knots=3, ghosts=2, bins=32, max_rhat=1.1),
}


@pytest.fixture(scope="module")
def series():
    """White noise in units far from LISA's, with no nulls; the second channel lags by a sample."""
    first, second = MIXING @ np.random.default_rng(0).normal(size=(2, 8001))
    return lisa_noise.TimeSeries([first[1:], second[:-1]], dt=1.0)


def assert_right(fit):
    truth = (
        2 * MIXING @ MIXING.T * np.exp(2j * np.pi * F[:, None, None] * np.array([[0, 1], [-1, 0]]))
    )
    scale = 2 * np.sqrt(np.outer([1, 6.25], [1, 6.25]))
    assert fit.diagnostics.converged and fit.nulls == []
    assert (
        np.abs((fit.spectrum(F) - truth) / scale).max() < 0.2
    )  # four standard errors for 400 bins


def test_blocks_in_processes_under_eryn(series, tmp_path):
    """A short run: test_eryn.py judges the sampler itself."""
    schedule = ErynSettings(
        walkers=16,
        temperatures=1,
        burn=1000,
        steps=500,
        max_rhat=1.2,
        min_ess=50,
        checkpoint=str(tmp_path),
    )
    fit = lisa_noise.fit(series, likelihood="blocked", sampler="eryn", eryn=schedule, **SMALL)
    assert_right(fit)
    assert fit.theta.shape[1] == 2 * 7 + 14 and len(list(tmp_path.iterdir())) == 3


def test_the_full_likelihood_under_nuts_agrees_with_the_gaussian_at_its_mode(series):
    """Narrow priors keep the ghost knots' funnels short. NUTS is often lost in long ones."""
    narrow = SMALL | {"akima": replace(SMALL["akima"], amplitude=(0.5, 50), coherency=(-2, 2))}
    fit = lisa_noise.fit(series, sampler="nuts", **narrow)
    assert_right(fit)
    quick = lisa_noise.fit(series, sampler="laplace", **narrow)
    sampled, gaussian = (each.draws(F[1], 200)[:, 0, 0, 0].real for each in (fit, quick))
    assert abs(sampled.mean() - gaussian.mean()) < sampled.std()
    assert 0.6 < sampled.std() / gaussian.std() < 1.6
    measures = dict(difficulty.section(fit).tables[0].rows)
    assert measures["Draws that are indefinite [%]"] == 0 and measures["R-hat of ln L"] < 1.1


def test_one_channel(series):
    fit = lisa_noise.fit(
        lisa_noise.TimeSeries(series.values[0], dt=1.0), sampler="laplace", **SMALL
    )
    np.testing.assert_allclose(fit.spectrum(F)[:, 0, 0], 2, rtol=0.2)


@pytest.mark.parametrize("likelihood", ["blocked", "full"])
def test_a_line_and_gaps_are_taken_out_as_for_any_model(series, likelihood):
    """The line has about ten times the noise's power, and a twentieth of the samples is missing."""
    values = series.values + np.outer([4, 10], np.sin(2 * np.pi * 0.2113 * np.arange(series.size)))
    values[:, (np.arange(series.size) + 200) % 400 < 20] = np.nan
    data = lisa_noise.TimeSeries(values, dt=1.0)
    fit = lisa_noise.fit(data, likelihood=likelihood, sampler="laplace", **SMALL)
    assert len(fit.gaps) == 20 and np.isfinite(fit.draws([0.2113], 5)).all()
    loudest = max(fit.lines, key=lambda line: sum(line.power))
    assert abs(loudest.frequency - 0.2113) < fit.df
    assert_right(fit)


@pytest.mark.parametrize("likelihood", ["blocked", "full"])
def test_a_stored_fit_is_updated_and_names_its_parameters(series, tmp_path, likelihood):
    first = lisa_noise.fit(series, likelihood=likelihood, sampler="laplace", **SMALL)
    first.save(tmp_path / "fit.nc")
    louder = lisa_noise.TimeSeries(3 * series.values, dt=1.0)
    second = lisa_noise.load(tmp_path / "fit.nc").update(louder)
    np.testing.assert_allclose(second.spectrum(F) / first.spectrum(F), 9, rtol=0.05)
    top_knot = second.parameters["ln_psd_1[4]"]
    assert np.exp(top_knot.mean()) / second.spectrum([0.45])[0, 1, 1].real == pytest.approx(1, 0.02)
