"""The whitening tests' p-values, against simulation."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from lisa_noise.periodogram import Periodogram
from validation.checks import significance
from validation.checks.whitened import means, whiten
from validation.checks.whitening import whitening_checks


def normal(rng, *shape):
    return rng.normal(size=(*shape, 2)).view(complex)[..., 0] / np.sqrt(2)


def modulated(rng, amplitude):
    """Unit-power Fourier bins of noise whose amplitude changes through the record."""
    return np.fft.fft(normal(rng, len(amplitude)) * amplitude) / np.linalg.norm(amplitude)


def whitened(d):
    data = Periodogram(np.arange(1.0, len(d) + 1), d[None], ("1",), 1.0)
    conditioned = SimpleNamespace(periodogram=data, holes=())
    return whiten(conditioned, np.ones((len(d), 1, 1)), ())


@pytest.mark.parametrize(("power", "expected"), [(0, 1.0), (1, 1.8)])
def test_the_inflation_of_a_drifting_null_is_measured(power, expected):
    z = modulated(np.random.default_rng(0), np.linspace(-1, 1, 2**16) ** power)
    # Never under, beyond its own scatter. Short blocks raise it by a quarter of the excess.
    measured = significance.local_inflation(z[:, None]).mean()
    assert expected - 0.02 < measured < 1.02 + 1.3 * (expected - 1)


def test_band_powers_of_drifting_noise_scatter_as_allowed_for():
    size = 2**18
    white = whitened(modulated(np.random.default_rng(1), np.linspace(-1, 1, size)))[None]
    spans = np.arange(0, size, 256)[:, None] + [0, 256]
    pulls = (means(white.power, spans) - 1) * np.sqrt(white.n_effective(spans)[0])
    assert 0.9 < pulls.std() < 1.06  # 1.34 for independent bins; the standard error is 0.02


def test_too_few_bins_are_inconclusive():
    checks = whitening_checks("fitted", whitened(normal(np.random.default_rng(2), 10)), ())
    assert {check.status for check in checks} == {"inconclusive", "not_applicable"}


@pytest.mark.parametrize(("count", "other"), [(4, None), (300, None), (20, 60)])
def test_the_allowed_range_holds_what_the_exact_law_says(count, other):
    law = stats.f(2 * count, 2 * other) if other else stats.gamma(count, scale=1 / count)
    low, high = significance.ratio_range(6.0, count, other)
    outside = law.cdf(low) + law.sf(high)
    assert 0.5 < outside / (2 * stats.norm.sf(6)) < 1.05  # Bartlett's factor errs on the safe side


def test_kolmogorovs_distance_is_scipys():
    z = 1.1 * normal(np.random.default_rng(3), 500)
    expected = stats.kstest(np.sqrt(2) * z.view(float), "norm").statistic
    assert significance.normal_distance(z) == pytest.approx(expected)
