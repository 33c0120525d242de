"""The whitening tests' p-values, against simulation."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from lisa_noise.periodogram import Periodogram
from validation.checks import significance
from validation.checks.whitened import whiten
from validation.checks.whitening import whitening_checks


def normal(rng, *shape):
    return rng.normal(size=(*shape, 2)).view(complex)[..., 0] / np.sqrt(2)


def modulated(rng, amplitude):
    """Unit-power Fourier bins of noise whose amplitude changes through the record."""
    return np.fft.fft(normal(rng, len(amplitude)) * amplitude) / np.linalg.norm(amplitude)


def whitened(d):
    data = Periodogram(np.arange(1.0, len(d) + 1), d[None], ("1",), 1.0)
    conditioned = SimpleNamespace(periodogram=data, holes=(), window=np.ones(9))
    return whiten(conditioned, np.ones((len(d), 1, 1)), ())


@pytest.mark.parametrize(("power", "expected"), [(0, 1.0), (1, 1.8)])
def test_the_inflation_of_a_drifting_null_is_measured(power, expected):
    z = modulated(np.random.default_rng(0), np.linspace(-1, 1, 2**16) ** power)
    measured = significance.block_inflation(z[:, None], 512)[0].mean()
    assert measured == pytest.approx(expected, abs=0.08)  # six lags miss a tenth of the excess


def test_narrow_windows_of_noise_with_a_loud_day_stray_no_more_often_than_allowed():
    size = 2**19
    amplitude = np.where(np.arange(size) < size / 7, 2.0, 1.0)
    white = whitened(modulated(np.random.default_rng(1), amplitude))[None]
    spans = np.arange(0, size, 16)[:, None] + [0, 16]
    ratios, count = white.means(white.power, spans), white.n_effective(spans)[0].mean()
    expected = len(spans) * stats.norm.sf(3.5)  # 7.6
    assert np.sum(ratios > significance.ratio_range(3.5, count)[1]) <= 2 * expected
    assert np.sum(ratios > significance.ratio_range(3.5, 16)[1]) > 10 * expected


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
