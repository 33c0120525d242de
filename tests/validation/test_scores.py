import numpy as np
import pytest
import scipy.signal

from lisa_noise import TimeSeries
from lisa_noise.linalg.matrices import cholesky, definite
from validation.checks import scores
from validation.estimators.welch import welch


def covariances(seed, *shape):
    root = np.random.default_rng(seed).normal(size=(*shape, 3, 5, 2)).view(complex)[..., 0] * [
        [1e-20],
        [3e-20],
        [1e-21],
    ]
    return root @ root.conj().swapaxes(-1, -2)


def test_cholesky_is_lapacks_and_nan_where_indefinite():
    matrices = covariances(0, 4, 6)
    np.testing.assert_allclose(cholesky(matrices), np.linalg.cholesky(matrices), rtol=1e-10, atol=0)
    matrices[1, 2, 2, 2] *= 1e-3
    assert np.argwhere(~definite(matrices)).tolist() == [[1, 2]]


def test_divergence_is_the_dense_formula():
    estimate, truth = covariances(1, 20), covariances(2, 20)
    ratio = np.linalg.solve(estimate, truth)
    dense = np.trace(ratio, axis1=1, axis2=2).real - np.linalg.slogdet(ratio)[1] - 3
    np.testing.assert_allclose(scores.divergence(estimate, truth), dense, rtol=1e-10)


def test_scores_of_a_scaled_truth_have_closed_forms():
    f, truth = np.linspace(1e-4, 0.1, 500), covariances(3, 500)
    assert scores.bands(f) == [(1e-4, 1e-3), (1e-3, 1e-2), (1e-2, 0.1)]
    assert np.bincount(scores.band_index(f, scores.bands(f))).tolist() == [5, 45, 450]
    assert scores.kl(1.1 * truth, truth) == pytest.approx(1500 * (1 / 1.1 + np.log(1.1) - 1))
    assert scores.riae(1.1 * truth, truth) == pytest.approx(0.1)
    assert scores.kl(-truth, truth) == np.inf


def test_a_draw_is_covered_as_often_as_the_level_says():
    draws = covariances(4, 41, 2000)
    for covered in scores.coverage(draws[1:], draws[0], 0.9).values():
        assert abs(covered.mean() - 0.9) < 4 * np.sqrt(0.09 / 2000)


def test_welch_is_scipys_in_our_convention():
    noise = np.random.default_rng(5).normal(size=4099)
    series = TimeSeries([noise[3:], noise[:-3] + 0.3 * noise[3:]], dt=2.0)
    f, cross = scipy.signal.csd(series.values[1], series.values[0], fs=0.5, nperseg=256)
    np.testing.assert_allclose(
        welch(series, 512 / 86400).spectrum(f[1:-1])[:, 0, 1], cross[1:-1], rtol=1e-9
    )
