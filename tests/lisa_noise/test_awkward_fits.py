"""Data as people have them, all the way to a fit that is compared with the truth."""

import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import scipy.signal

import lisa_noise
import simulate
from lisa_noise import InputError, TimeSeries
from lisa_noise.export import export
from lisa_noise.readers.estimate import read_noise_estimate
from validation.checks.scores import kl

BINS = np.arange(61, 60481) / 604800
EXAMPLE = Path(__file__).parents[2] / "examples" / "sinusoid_and_noise.py"


@pytest.fixture(scope="module")
def week():
    return simulate.run(simulate.Scenario(fidelity="spectral", seed=21))


@pytest.fixture(scope="module")
def clean(week):
    return lisa_noise.fit(week.series, sampler="laplace")


def test_single_precision_with_other_units_and_a_trend_gives_the_clean_fit(week, clean):
    single = week.series.values.astype(np.float32).astype(float)
    values = 1e21 * single + np.outer([1e6, 2e5, -3e5], np.linspace(1, 2, week.series.size))
    fit = lisa_noise.fit(replace(week.series, values=values), sampler="laplace")
    assert (
        kl(fit.spectrum(BINS) / 1e42, clean.spectrum(BINS)) < 3
    )  # a twentieth of either's distance from the truth


@pytest.mark.parametrize("start_day", [30, 666], ids=["drifting nulls", "almost equal arms"])
def test_a_week_with_gaps(start_day):
    week = simulate.run(simulate.Scenario(fidelity="spectral", seed=21, start_day=start_day))
    values, rng = week.series.values.copy(), np.random.default_rng(0)
    for count, length in ((1, 12_600), (28, 50)):
        for start in rng.integers(0, week.series.size - length, count):
            values[:, start : start + length] = np.nan
    estimate = lisa_noise.fit(replace(week.series, values=values), sampler="laplace").spectrum(BINS)
    truth, low = week.truth.spectrum(BINS), BINS < 1e-3
    assert kl(estimate, truth) < 400
    bias = np.mean(
        np.log(np.linalg.eigvalsh(estimate[low])[:, 0] / np.linalg.eigvalsh(truth[low])[:, 0])
    )
    assert abs(bias) < 4 * np.sqrt(1.2 / low.sum())


def test_data_resampled_to_a_fifth_of_a_hertz(week):
    taps = scipy.signal.firwin(
        101, 0.1, fs=1.0, window=("kaiser", 31)
    )  # MojitoProcessor's resampler
    series = TimeSeries(
        scipy.signal.resample_poly(week.series.values, 2, 5, axis=1, window=taps), 5.0
    )
    f = BINS[BINS <= 0.055]  # above, the resampler aliases power into the null at 60 mHz
    assert (
        kl(
            lisa_noise.fit(series, fmax=0.055, sampler="laplace").spectrum(f),
            week.truth.spectrum(f),
        )
        < 150
    )


def test_a_bin_exactly_on_a_null_gives_finite_results():
    simulation = simulate.run(
        simulate.Scenario(days=2, fidelity="spectral", orbits="constant", arms=8.0)
    )
    fit = lisa_noise.fit(simulation.series, sampler="laplace")
    nulls = np.arange(1, 4) / 32  # bins 5400, 10800 and 16200
    assert np.isfinite(lisa_noise.log_determinant(fit, nulls)).all()
    assert np.isfinite(fit.draws(nulls, 5)).all()
    np.testing.assert_allclose(
        [null.frequency for null in fit.nulls], np.repeat(nulls, 3), rtol=3e-4
    )


def test_a_fit_does_not_extrapolate(clean):
    for f in (9e-5, 0.1001, np.nan):
        with pytest.raises(InputError, match="extrapolate"):
            lisa_noise.inverse_covariance(clean, [0.01, f])


def test_a_real_fit_survives_export(clean, tmp_path):
    exact = clean.spectrum(BINS)
    assert (
        kl(
            read_noise_estimate(*export(clean, "mojito", tmp_path / "noise.h5")).spectrum(BINS),
            exact,
        )
        < 1.1
    )
    np.testing.assert_allclose(
        np.load(*export(clean, "lisatools", tmp_path / "noise.npz"))["frequencies"], BINS
    )
    table = np.loadtxt(*export(clean, "psd", tmp_path / "noise.txt", channel="Z"))
    np.testing.assert_allclose(np.interp(BINS, *table.T), exact[:, 2, 2].real, rtol=2e-3)


def test_the_example_recovers_the_sinusoid_and_the_noise():
    example = runpy.run_path(str(EXAMPLE))
    draws, noise, truth = example["main"]()
    true = [example[name] for name in ("FREQUENCY", "AMPLITUDE", "PHASE")]
    assert np.all(np.abs(draws.mean(axis=0) - true) < 4 * draws.std(axis=0))
    assert draws[:, 1].std() < 0.03 * true[1]
    f = np.arange(18, 17281) / 172800
    assert kl(noise.spectrum(f), truth.spectrum(f)) < 150
    assert noise.spectrum(true[:1])[0, 0, 0].real / truth.spectrum(true[:1])[
        0, 0, 0
    ].real == pytest.approx(1, abs=0.15)
