"""The global-fit tools against LAPACK and scipy, on complex matrices at LISA's scale."""

from types import SimpleNamespace

import numpy as np
import pytest
import scipy.stats

from lisa_noise import InputError, globalfit
from lisa_noise.linalg import matrices


def random_spectra(channels, count=5000):
    rng = np.random.default_rng(channels)
    root = rng.standard_normal((count, channels, channels + 2, 2)) @ [1, 1j] * 1e-21
    d = rng.standard_normal((channels, count, 2)) @ [1, 1j] * 1e-21
    return np.linspace(1e-3, 0.1, count), root @ root.conj().mT, d


@pytest.mark.parametrize("channels", [1, 3, 9])
def test_they_agree_with_lapack(channels):
    f, spectrum, d = random_spectra(channels)
    estimate = SimpleNamespace(spectrum=lambda _: spectrum)
    white = np.linalg.solve(np.linalg.cholesky(spectrum), d.T[..., None])[..., 0].T
    np.testing.assert_allclose(globalfit.whiten(estimate, f, d), white, rtol=1e-9)
    np.testing.assert_allclose(
        globalfit.inverse_covariance(estimate, f), np.linalg.inv(spectrum), rtol=1e-9
    )
    np.testing.assert_allclose(
        globalfit.log_determinant(estimate, f), np.linalg.slogdet(spectrum)[1], rtol=1e-12
    )


def test_the_likelihood_is_that_of_the_real_and_imaginary_parts():
    f, spectrum, d = random_spectra(3, count=4)
    expected = sum(
        scipy.stats.multivariate_normal(
            cov=np.block([[s.real, -s.imag], [s.imag, s.real]]) / 2
        ).logpdf(np.concatenate([x.real, x.imag]))
        for s, x in zip(spectrum, d.T, strict=True)
    )
    assert globalfit.log_likelihood(spectrum, f, d) == pytest.approx(expected, rel=1e-12)


def test_indefinite_matrices_are_found_and_refused():
    f, spectrum, d = random_spectra(3)
    spectrum[10] = np.array(
        [[1, 0.9, -0.9], [0.9, 1, 0.9], [-0.9, 0.9, 1]]
    )  # each pair alone is valid
    spectrum[20], spectrum[4999] = 0, np.nan
    assert np.flatnonzero(~matrices.definite(spectrum)).tolist() == [10, 20, 4999]
    with pytest.raises(
        InputError, match=r"at 3 of 5,000 frequencies, between 0\.001198 and 0\.1 Hz"
    ):
        globalfit.whiten(spectrum, f, d)


def test_wrong_shapes_are_refused():
    f, spectrum, d = random_spectra(3)
    with pytest.raises(InputError, match="channel, frequency"):
        globalfit.whiten(spectrum, f, d.T)
    with pytest.raises(InputError, match="shape"):
        globalfit.log_determinant(spectrum, f[1:])
