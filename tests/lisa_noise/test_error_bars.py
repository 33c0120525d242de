"""What keeps the credible bands honest: spare freedom, narrowed Gaussians and draws of lines."""

import numpy as np
import pytest
import scipy.sparse

import lisa_noise
from lisa_noise.bins import Bins
from lisa_noise.inference.evidence import WeightTuner
from lisa_noise.inference.mode import find_mode
from lisa_noise.inference.samplers import laplace
from lisa_noise.linalg.algebra import RealImag
from lisa_noise.linalg.runtime import jnp
from lisa_noise.models.lines.draws import LineErrors
from lisa_noise.models.lines.profiles import Lines
from lisa_noise.models.lines.search import search
from lisa_noise.models.prior import Penalty, Prior
from lisa_noise.periodogram import periodogram


@pytest.mark.parametrize(
    ("signal", "spare", "weight"), [(0, 0, 1e9), (0, 1, 9), (2, 0, 1 / 3), (2, 1, 0.27882)]
)
def test_a_penalty_weight_settles_where_the_closed_form_says(signal, spare, weight):
    """Ten means, each measured as `signal` +- 1.

    With h = 1 / (1 + weight), 10 h = 10 signal^2 h (1 - h) + spare.
    """
    penalty = Penalty(scipy.sparse.csr_array(np.eye(10)), np.ones((10, 1)), np.ones(1), spare)
    prior = Prior(np.zeros(10), np.full(10, 1e6), penalty)
    tuned = prior
    for _ in range(30):
        score = np.full(10, float(signal))
        tuned, _ = WeightTuner(tuned.penalty).improved(tuned, np.zeros(10), score, np.eye(10))
    assert tuned.penalty.weights[0] == pytest.approx(weight, rel=1e-3)


def level_and_squared_slope(theta, f):
    return (jnp.exp(theta[0]) + (theta[1] * f) ** 2)[:, None, None] + 0j


def test_laplace_sees_the_curvature_that_the_fisher_matrix_misses():
    """S does not change with a slope of zero, so the Gaussian there has the prior's width."""
    series = lisa_noise.TimeSeries(np.random.default_rng(0).standard_normal(4096), dt=1.0)

    def model(data):
        return lisa_noise.Model.from_function(
            level_and_squared_slope, [0, 0], [3, 30], np.linspace(0.01, 0.5, 20)
        )

    fit = lisa_noise.fit(series, model=model, fmin=0.01, fmax=0.5, sampler="laplace")
    assert fit.model.start[1] == 0
    assert fit.spectrum([0.5])[0, 0, 0].real == pytest.approx(2, rel=0.2)  # 227 with that Gaussian


def linear_level(theta, f):
    return (theta[0] + 0 * f)[:, None, None] + 0j


def test_laplace_stays_finite_when_a_probe_has_no_likelihood():
    """One bin leaves the level so loose that some probes are negative."""
    model = lisa_noise.Model.from_function(linear_level, [1.0], [10.0], [0, 1])
    bins = Bins(np.ones(1), np.full(1, 1.5), floor(np.ones(1)))
    chains = laplace.sample(find_mode(model, bins), bins, lisa_noise.FitSettings())
    assert np.isfinite(chains.theta).all() and 0 < chains.theta.std() < 2


SIZE = 2**13
ACROSS = 0.2 + np.array([-16, -8, 0, 8, 16]) / SIZE  # the resonance's half width is 8 bins


def resonance(f):
    return 2 + 60 / (1 + ((f - 0.2) * SIZE / 8) ** 2)


def resonating(seed):
    white = np.fft.rfft(np.random.default_rng(seed).standard_normal(2 * SIZE))
    coloured = white * np.sqrt(resonance(np.fft.rfftfreq(2 * SIZE)) / 2)
    return lisa_noise.TimeSeries(np.fft.irfft(coloured)[:SIZE], dt=1.0)


def floor(f, *draws):
    return RealImag(np.full((*draws, 1, 1, len(f)), 2.0), np.zeros((*draws, 1, 1, len(f))))


def test_the_bands_across_a_resonance_cover_it():
    covered = []
    for seed in range(1000, 1200):
        data = periodogram(resonating(seed), 0.01, 0.5)
        lines = search(data, floor(data.f), Lines.none(data), np.ones(len(data.f), bool))
        errors = LineErrors.of(lines, floor, (0.01, 0.5))
        draws = errors.added_to(floor(ACROSS, 200), ACROSS, np.random.default_rng(seed))
        low, high = np.quantile(draws.re[:, 0, 0], [0.05, 0.95], axis=0)
        covered.append((low < resonance(ACROSS)) & (resonance(ACROSS) < high))
    # A line has about three free parameters, so these are 600 values, with a standard error of
    # 1.4%. The range is three of those around the 87% in docs/lines.md.
    assert 0.83 < np.mean(covered) < 0.92


def test_a_fits_draws_carry_the_errors_of_its_lines():
    fit = lisa_noise.fit(resonating(0), fmin=0.01, fmax=0.5, sampler="laplace")
    assert len(fit.lines) == 1
    peak = fit.draws(ACROSS, 200)[:, 2, 0, 0].real
    assert 0.15 < np.log(peak).std() < 0.5  # about 15 Fourier bins set the peak's height
