"""The samplers and the store, on a user's model whose posterior has a closed form."""

import numpy as np
import pytest
import scipy.special

import lisa_noise
from lisa_noise.conditioning import prepare
from lisa_noise.linalg.runtime import jnp

BAND = {"fmin": 0.1, "fmax": 0.11}
SERIES = lisa_noise.TimeSeries(3e-21 * np.random.default_rng(0).standard_normal((1, 4096)), dt=1.0)


def level(theta, f):
    return jnp.exp(theta[0]) * jnp.ones((len(f), 1, 1), complex)


def white(data):
    return lisa_noise.Model.from_function(
        level, [-90.0], [100.0], np.linspace(data.f[0], data.f[-1], 5)
    )


@pytest.fixture(scope="module")
def fit():
    return lisa_noise.fit(SERIES, model=white, nuts={"draws": 2000}, **BAND)


def test_nuts_draws_the_inverse_gamma_posterior_of_a_white_level(fit):
    data = prepare(SERIES, **BAND)
    n, power = len(data.f) / data.inflation, np.mean(np.abs(data.d) ** 2)
    sigma = np.sqrt(scipy.special.polygamma(1, n))
    error = 4 / np.sqrt(fit.diagnostics.min_ess)  # four standard errors, in units of sigma
    assert abs(fit.theta.mean() - (np.log(n * power) - scipy.special.digamma(n))) < error * sigma
    assert abs(fit.theta.std() / sigma - 1) < error
    assert abs(fit.spectrum([0.105])[0, 0, 0].real / (n * power / (n - 1)) - 1) < error * sigma
    np.testing.assert_allclose(
        fit.chains.log_likelihood.ravel(), -n * (fit.theta[:, 0] + power * np.exp(-fit.theta[:, 0]))
    )


def test_chains_run_on_to_their_target_and_say_when_the_cap_stops_them():
    longer = lisa_noise.fit(SERIES, model=white, nuts={"draws": 25, "min_ess": 1000}, **BAND)
    assert longer.diagnostics.converged and longer.diagnostics.min_ess >= 1000
    capped = lisa_noise.fit(
        SERIES, model=white, nuts={"draws": 25, "max_draws": 50}, **BAND
    ).diagnostics
    assert not capped.converged and "50 draws" in capped.message


def test_the_seed_decides_the_draws():
    first, again, other = (
        lisa_noise.fit(SERIES, model=white, seed=seed, **BAND).theta[:50] for seed in (1, 1, 2)
    )
    assert np.array_equal(first, again) and not np.array_equal(first, other)


def test_a_stored_fit_needs_none_of_the_models_code(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    loaded, f = lisa_noise.load(tmp_path / "fit.nc"), np.linspace(0.1, 0.11, 7)
    np.testing.assert_allclose(loaded.spectrum(f), fit.spectrum(f), rtol=1e-9)
    np.testing.assert_allclose(loaded.draws(f, 100), fit.draws(f, 100), rtol=1e-6)
    assert np.array_equal(loaded.theta, fit.theta)
