import numpy as np
import pytest
from scipy import stats

from lisa_noise.linalg import scan
from lisa_noise.linalg.algebra import RealImag


def normal(rng, *shape):
    return rng.normal(size=(*shape, 2)).view(complex)[..., 0] / np.sqrt(2)


def scatter(rng, bins, p, count=4000):
    z = normal(rng, count, p, bins)
    return z @ z.conj().swapaxes(1, 2) / bins


@pytest.mark.parametrize("p", [1, 3])
@pytest.mark.parametrize("other", [None, 40])
def test_the_deviance_is_chi_squared_in_the_smallest_windows(p, other):
    rng = np.random.default_rng(p)
    bins = scan.MIN_BINS_PER_CHANNEL * p
    seen = scatter(rng, bins, p)
    if other:
        root = np.linalg.inv(np.linalg.cholesky(scatter(rng, other, p)))
        seen = root @ seen @ root.conj().swapaxes(1, 2)
    count = np.full(len(seen), float(bins))
    deviance = scan.deviance(RealImag.of(seen), count, other and count * other / bins)
    assert stats.kstest(deviance, stats.chi2(p * p).cdf).pvalue > 1e-3


def test_some_window_covers_most_of_any_range_and_little_else():
    spans = scan.windows(5000, 4)
    rng = np.random.default_rng(0)
    for width in rng.integers(4, 5000, 50):
        first = rng.integers(0, 5000 - width + 1)
        shared = np.minimum(spans[:, 1], first + width) - np.maximum(spans[:, 0], first)
        assert np.max(shared.clip(0) ** 2 / (width * np.ptp(spans, axis=1))) > 0.8


def test_a_loud_and_a_quiet_stretch_are_found_and_one_without_weight_is_not():
    z, weight = normal(np.random.default_rng(1), 3, 4000), np.ones(4000)
    z[1, 500:540] *= 3
    z[2, 2000:2300] *= 0.6
    z[0, 3000:3020], weight[3000:3020] = 100, 0
    found = scan.scan(scan.outer(z), weight, scan.windows(4000, 4))
    worst = scan.disjoint(found.spans, found.deviance, stats.chi2(9).isf(1e-8))
    np.testing.assert_allclose(found.spans[worst], [[500, 540], [2000, 2300]], atol=50)
    assert found.p_values[worst].max() < 1e-8
