import numpy as np
import pytest
import scipy.signal

from lisa_noise import TimeSeries
from lisa_noise.bins import Bins, average, rebin_whitened, unbinned
from lisa_noise.inference.likelihood import whittle
from lisa_noise.linalg import wide
from lisa_noise.linalg.algebra import RealImag, inverse_factor, lower_factor, whitened
from lisa_noise.linalg.runtime import double_precision, jax
from lisa_noise.models.spline.formula import Grid, formula
from lisa_noise.periodogram import Periodogram, periodogram
from lisa_noise.stretch import tukey


def matrices(size, seed=0):
    root = np.random.default_rng(seed).standard_normal((5, size, 2 * size, 2)).view(complex)[..., 0]
    return 1e-40 * root @ root.conj().mT


@pytest.mark.parametrize("size", [1, 2, 3, 5])
def test_factorisations_agree_with_lapack(size):
    s, other = matrices(size), matrices(size, 1)
    lower = np.linalg.cholesky(s)
    white = np.linalg.inv(lower)
    np.testing.assert_allclose(
        1e20 * lower_factor(RealImag.of(s)).joined(), 1e20 * lower, atol=1e-12
    )
    np.testing.assert_allclose(inverse_factor(RealImag.of(s))[1], np.linalg.slogdet(s)[1])
    np.testing.assert_allclose(
        whitened(RealImag.of(s), RealImag.of(other)).joined(), white @ other @ white.conj().mT
    )


@double_precision()
def test_whole_matrices_give_the_spectrum_and_the_gradient_that_entries_give():
    p, rng = wide.MIN_CHANNELS, np.random.default_rng(0)
    grid = Grid(
        rng.uniform(size=(2, 5)),
        rng.uniform(size=5),
        1e-20 * rng.normal(size=(p, p)),
        [],
        [],
        None,
        None,
        None,
    )
    bins = Bins(np.arange(5.0), rng.uniform(1, 9, 5), RealImag.of(matrices(p)))
    theta, direction = rng.normal(size=(2, grid.layout.size)) / 3

    def ln_l(at):
        return whittle(formula(at, grid), bins)

    value, gradient = jax.jit(jax.value_and_grad(ln_l))(theta)  # only compiled code is wide
    slope = (ln_l(theta + 1e-5 * direction) - ln_l(theta - 1e-5 * direction)) / 2e-5
    np.testing.assert_allclose(value, ln_l(theta), rtol=1e-10)
    np.testing.assert_allclose(gradient @ direction, slope, rtol=1e-6)


def test_an_indefinite_matrix_has_no_log_determinant():
    with np.errstate(invalid="ignore"):
        assert np.isnan(inverse_factor(RealImag.of(np.array([[[1, 2j], [-2j, 1]]])))[1]).all()


def test_the_periodogram_is_the_conjugate_of_scipys():
    x = np.random.default_rng(0).standard_normal((2, 1001))
    data = periodogram(TimeSeries(x, dt=2.0), 1e-3, 0.2)
    f, csd = scipy.signal.csd(
        *x, fs=0.5, window=scipy.signal.windows.tukey(1001, 0.1), detrend=False
    )
    np.testing.assert_allclose(tukey(1001), scipy.signal.windows.tukey(1001, 0.1), atol=1e-12)
    np.testing.assert_allclose(data.d[0] * data.d[1].conj(), csd[(f >= 1e-3) & (f <= 0.2)].conj())


def test_flattening_removes_the_bias_of_wide_bins():
    f = np.arange(1.0, 401.0)
    data, edges = Periodogram(f, f[None] ** 2 + 0j, ("X",), 1.0), np.array([0.5, 100.5, 400.5])

    def steep(f):
        return RealImag(f[None, None] ** 4, 0 * f[None, None])

    plain, flat = average(data, edges), rebin_whitened(unbinned(data), edges, steep)
    assert np.all(plain.power.re / steep(plain.f).re > 1.5)
    np.testing.assert_allclose(flat.power.re, steep(flat.f).re)
