"""A/E/T data tell their convention, and either one is fitted as X/Y/Z are."""

from dataclasses import replace

import numpy as np
import pytest

import lisa_noise
import simulate
from lisa_noise.basis import find_convention, rotate_series


def simulated(**scenario):
    return simulate.run(simulate.Scenario(days=2, fidelity="spectral", **scenario)).series


def as_aet(series, convention):
    x, y, z = series.values
    values = {
        "orthonormal": [(z - x) / 2**0.5, (x - 2 * y + z) / 6**0.5, (x + y + z) / 3**0.5],
        "thirds": [(2 * x - y - z) / 3, (z - y) / 3**0.5, (x + y + z) / 3],
    }
    return replace(series, values=values[convention], channels=("A", "E", "T"))


@pytest.fixture(scope="module")
def longer_arms():
    """Unlike LISA's, so that only the nulls can tell."""
    return simulated(orbits="constant", arms=(10, 10.1, 9.93))


def test_the_convention_is_found_from_the_nulls_or_from_the_level_of_t(longer_arms):
    equal_arms = simulated(orbits="constant")
    broken = replace(equal_arms, values=equal_arms.values.copy())
    broken.values[:, ::1800] = np.nan
    first_generation = simulated(orbits="keplerian", tdi="1.5", start_day=200)
    for series in (longer_arms, equal_arms, broken, first_generation):
        for convention in ("orthonormal", "thirds"):
            data = rotate_series(as_aet(series, convention), ("T", "A", "E"))
            assert find_convention(data) == convention
            back = rotate_series(data, ("X", "Y", "Z")).values
            np.testing.assert_allclose(back, series.values, atol=1e-12 * np.nanstd(back))


def test_data_that_show_neither_sign_are_not_given_a_convention():
    rng = np.random.default_rng(0)
    mixed = rng.normal(size=(3, 3)) @ rng.normal(size=(3, 50_000))
    assert find_convention(lisa_noise.TimeSeries(mixed, 2.0, channels="AET")) is None
    # With these arms, an orthonormal T has the level that the other convention gives LISA's.
    short_arms = simulated(orbits="keplerian", arms=5.9, tdi="1.5")
    assert find_convention(as_aet(short_arms, "orthonormal")) is None


def test_the_second_convention_gives_the_fit_of_x_y_and_z(longer_arms, tmp_path):
    f, options = np.geomspace(1e-3, 0.04, 300), {"sampler": "laplace", "fmin": 1e-3, "fmax": 0.04}
    data = as_aet(longer_arms, "thirds")
    expected = lisa_noise.fit(longer_arms, **options)
    lisa_noise.fit(data, **options).save(tmp_path / "fit.nc")
    own = lisa_noise.load(tmp_path / "fit.nc")
    t = own.spectrum(f)[:, 2, 2].real
    np.testing.assert_allclose(t, expected.spectrum(f).sum(axis=(1, 2)).real / 9, rtol=0.01)
    np.testing.assert_allclose(own.in_basis("xyz").spectrum(f), expected.spectrum(f), rtol=0.02)
    updated = lisa_noise.fit(data, basis="xyz", **options).update(data, seed=1)
    ratio = np.linalg.eigvals(
        np.linalg.solve(expected.update(longer_arms, seed=1).spectrum(f), updated.spectrum(f))
    )
    np.testing.assert_allclose(ratio, 1, atol=0.02)
