from dataclasses import replace

import numpy as np
import pytest

import simulate
from lisa_noise.basis import rotate_series, rotate_spectrum
from lisa_noise.constants import AET, XYZ
from simulate import Noise, Scenario
from validation.checks.scores import kl
from validation.parametric import parametric

SCENARIO = Scenario(days=2, orbits="keplerian", fidelity="spectral", noise=Noise.scirdv1())
F = np.arange(18, 17281) / 172800


def test_levels_and_their_errors_are_right():
    truth = simulate.check(SCENARIO).truth
    fits = [parametric(truth.draw(seed), truth.response) for seed in range(12)]
    errors = [fit.log_levels - 2 * np.log([3e-15, 15e-12]) for fit in fits]
    chi_squared = sum(
        error @ np.linalg.solve(fit.covariance, error)
        for fit, error in zip(fits, errors, strict=True)
    )
    assert 7 < chi_squared < 55  # the 3e-4 tails for 24 degrees of freedom
    assert all(fit.diagnostics.converged for fit in fits)
    draws = fits[0].draws(np.array([0.08]), 2000)[:, 0, 0, 0].real
    assert draws.std() / draws.mean() == pytest.approx(np.sqrt(fits[0].covariance[1, 1]), rel=0.1)


def test_unequal_links_need_twelve_levels():
    simulation = simulate.run(replace(SCENARIO, noise=Noise.unequal(1)))
    series, truth = simulation.series, simulation.truth
    two, twelve = (
        parametric(series, truth.response, per_link=per_link) for per_link in (False, True)
    )
    assert (
        kl(twelve.spectrum(F), truth.spectrum(F))
        < 20
        < 100
        < kl(two.spectrum(F), truth.spectrum(F))
    )  # 6 expected
    np.testing.assert_allclose(twelve.oms, Noise.unequal(1).oms, rtol=0.05)


def test_the_basis_and_the_unit_do_not_matter():
    simulation = simulate.run(SCENARIO)
    series, response = simulation.series, simulation.truth.response
    hertz = rotate_series(replace(series, values=series.values * 2.8e14), AET)
    expected = (
        rotate_spectrum(parametric(series, response).spectrum(F[::500]), XYZ, AET) * 2.8e14**2
    )
    np.testing.assert_allclose(parametric(hertz, response).spectrum(F[::500]), expected, rtol=2e-3)
