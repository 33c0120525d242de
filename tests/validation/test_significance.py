"""The whitening tests' p-values, against simulation."""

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


def scatter(rng, bins, p):
    z = normal(rng, 4000, p, bins)
    return z @ z.conj().swapaxes(1, 2) / bins


@pytest.mark.parametrize("p", [1, 3])
@pytest.mark.parametrize("fitted", [None, 40])
def test_the_deviance_is_chi_squared_in_small_windows(p, fitted):
    rng = np.random.default_rng(p)
    seen = scatter(rng, 24, p)
    ratios = np.linalg.eigvals(
        np.linalg.solve(scatter(rng, fitted, p), seen) if fitted else seen
    ).real
    deviance = significance.deviance(
        ratios, np.full(4000, 24.0), fitted and np.full(4000, float(fitted))
    )
    assert stats.kstest(deviance, stats.chi2(p * p).cdf).pvalue > 1e-3


@pytest.mark.parametrize(("power", "expected"), [(0, 1.0), (1, 1.8)])
def test_the_inflation_of_a_drifting_null_is_measured(power, expected):
    z = modulated(np.random.default_rng(0), np.linspace(-1, 1, 2**16) ** power)
    # Never under, beyond its own scatter: blocks of 32 bins bias it to the safe side, by a quarter of the excess.
    assert (
        expected - 0.02
        < significance.local_inflation(z[:, None]).mean()
        < 1.02 + 1.3 * (expected - 1)
    )


def test_band_powers_of_drifting_noise_scatter_as_allowed_for():
    size = 2**18
    d = modulated(np.random.default_rng(1), np.linspace(-1, 1, size))
    white = whiten(
        Periodogram(np.arange(1.0, size + 1), d[None], ("1",), 1.0), np.ones((size, 1, 1)), ()
    )[None]
    spans = np.arange(0, size, 256)[:, None] + [0, 256]
    pulls = (means(white.power, spans) - 1) * np.sqrt(white.worth(spans)[0])
    assert (
        0.9 < pulls.std() < 1.12
    )  # 1.34 if the bins were taken as independent; 2% is the standard error


def test_too_few_bins_are_inconclusive():
    data = Periodogram(np.arange(1.0, 11), normal(np.random.default_rng(2), 1, 10), ("1",), 1.0)
    checks = whitening_checks("fitted", whiten(data, np.ones((10, 1, 1)), ()), ())
    assert {check.status for check in checks} == {"inconclusive", "not_applicable"}


def test_kolmogorovs_distance_is_scipys():
    z = 1.1 * normal(np.random.default_rng(3), 500)
    expected = stats.kstest(np.sqrt(2) * z.view(float), "norm").statistic
    assert significance.normal_distance(z) == pytest.approx(expected)
