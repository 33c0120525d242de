"""What keeps the credible bands honest: spare freedom in the penalties, narrowed Gaussians, and draws of the lines."""

import numpy as np
import pytest
import scipy.sparse

import lisa_noise
from lisa_noise.inference.evidence import update_weights
from lisa_noise.linalg.runtime import jnp
from lisa_noise.models.prior import Penalty, Prior


@pytest.mark.parametrize(
    ("signal", "spare", "weight"), [(0, 0, 1e9), (0, 1, 9), (2, 0, 1 / 3), (2, 1, 0.27882)]
)
def test_a_penalty_weight_settles_where_the_closed_form_says(signal, spare, weight):
    """Ten means, each measured as `signal` +- 1. With h = 1 / (1 + weight), 10 h = 10 signal^2 h (1 - h) + spare."""
    penalty = Penalty(scipy.sparse.csr_array(np.eye(10)), np.ones((10, 1)), np.ones(1), spare)
    prior = Prior(np.zeros(10), np.full(10, 1e6), penalty)
    tuned = prior
    for _ in range(30):
        tuned = update_weights(tuned, np.zeros(10), np.full(10, float(signal)), np.eye(10))
    assert tuned.penalty.weights[0] == pytest.approx(weight, rel=1e-3)


def level_and_squared_slope(theta, f):
    return (jnp.exp(theta[0]) + (theta[1] * f) ** 2)[:, None, None] + 0j


def test_laplace_sees_the_curvature_that_the_fisher_matrix_misses():
    """At a slope of zero S does not change with it, so the Gaussian at the mode has the whole prior's width."""
    series = lisa_noise.TimeSeries(np.random.default_rng(0).standard_normal(4096), dt=1.0)

    def model(data):
        return lisa_noise.Model.from_function(
            level_and_squared_slope, [0, 0], [3, 30], np.linspace(0.01, 0.5, 20)
        )

    fit = lisa_noise.fit(series, model=model, fmin=0.01, fmax=0.5, sampler="laplace")
    assert fit.model.start[1] == 0
    assert fit.spectrum([0.5])[0, 0, 0].real == pytest.approx(2, rel=0.2)  # 227 with that Gaussian


def test_the_bands_across_a_resonance_carry_its_uncertainty():
    size, covered = 2**14, []
    f = np.fft.rfftfreq(2 * size)
    at = 0.2 + np.array([-8, 0, 8]) / size

    def psd(f):
        return 2 + 60 / (1 + ((f - 0.2) * size / 8) ** 2)

    for seed in range(30):
        white = np.fft.rfft(np.random.default_rng(seed).standard_normal(2 * size))
        series = lisa_noise.TimeSeries(np.fft.irfft(white * np.sqrt(psd(f) / 2))[:size], dt=1.0)
        fit = lisa_noise.fit(series, fmin=0.01, fmax=0.5, sampler="laplace")
        assert len(fit.lines) == 1
        low, high = np.quantile(fit.draws(at, 200)[..., 0, 0].real, [0.05, 0.95], axis=0)
        covered.append((low < psd(at)) & (psd(at) < high))
    # Four standard errors of 60 free values around the 82% in docs/fitting.md. The continuum's draws alone cover none.
    assert 0.62 < np.mean(covered) < 1
    np.testing.assert_array_equal(fit.draws(at, 5)[:, 1:], fit.draws(at[1:], 5))
