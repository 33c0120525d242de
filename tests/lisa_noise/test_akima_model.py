"""The Akima model against scipy and against the paper's equations written out plainly."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.interpolate import Akima1DInterpolator

import simulate
from lisa_noise.akima import spline
from lisa_noise.akima.blocks import Block, coherency_blocks, psd_blocks
from lisa_noise.akima.builder import AkimaBuilder, locate_nulls, place_knots
from lisa_noise.akima.model import AkimaModel
from lisa_noise.akima.modes import psd_mode
from lisa_noise.bins import Bins, TimeSlice, average, unbinned
from lisa_noise.errors import InputError
from lisa_noise.inference.blocked import block_terms, blocked_terms
from lisa_noise.inference.likelihood import Likelihood, whittle, whittle_terms
from lisa_noise.inference.mode import find_mode
from lisa_noise.inference.posterior import Posterior
from lisa_noise.inference.quasi_newton import log_posterior
from lisa_noise.inference.solution import coarse_slice
from lisa_noise.linalg.algebra import RealImag
from lisa_noise.linalg.matrices import split
from lisa_noise.periodogram import periodogram
from lisa_noise.settings import FitSettings
from lisa_noise.settings.paper import AkimaSettings, ErynSettings

BAND = (1e-4, 0.1)
DEFAULT = AkimaSettings()
KNOTS = place_knots(BAND, DEFAULT)


@pytest.fixture(scope="module")
def data():
    return periodogram(
        simulate.run(simulate.Scenario(days=2, fidelity="spectral", orbits="keplerian")).series
    )


def guessed(data, settings=DEFAULT):
    model = AkimaBuilder(data, FitSettings(akima=settings)).first_guess(unbinned(data))
    return model, average(data, model.edges)


def first_psd(data, settings=DEFAULT):
    return psd_blocks(*guessed(data, settings))[0]


@pytest.fixture(scope="module")
def whole(data):
    """The whole model, and a lopsided point where it is positive definite."""
    model, bins = guessed(data)
    return Block("", model, bins), model.start + np.random.default_rng(0).normal(0, 0.02, 162)


def plain_psd(values, f):
    g = Akima1DInterpolator(KNOTS, values[:14])
    total = g(np.log(f))
    for (f0, q, low, high), order in zip(values[14:].reshape(3, 4), (2, 4, 2), strict=True):
        ends = np.array([low, high])
        floor = stats.gmean(np.exp(g(np.log(ends))) / (1 + (2 * q * (ends - f0) / f0) ** order))
        taper = np.sin(np.pi / 2 * np.interp(f, [low, f0, high], [0, 1, 0])) ** 2
        total += taper * (np.log(floor * (1 + (2 * q * (f - f0) / f0) ** order)) - g(np.log(f)))
    return np.exp(total)


@pytest.mark.parametrize(
    "y", [np.random.default_rng(1).normal(size=9), [0, 0, 0, 0, 1, 1, 1, 3, 2.0], None]
)
def test_the_spline_is_scipys(y):
    x = np.cumsum(np.random.default_rng(2).uniform(0.2, 2, 9))
    y = (
        np.minimum(x, x[4]) if y is None else np.array(y)
    )  # two straight lines: both weights vanish at the corner
    at = np.linspace(x[0], x[-1], 500)
    np.testing.assert_allclose(
        spline.coefficients(x, y) @ spline.basis(x, at),
        Akima1DInterpolator(x, y)(at),
        atol=1e-4 if y[-1] == y[-2] else 1e-10,
    )


def test_the_knots_are_the_papers():
    f = np.exp(KNOTS)
    np.testing.assert_allclose(f[[0, 3, 10, 13]], [1e-6, 5e-5, 0.1, 1.0])
    np.testing.assert_allclose(np.diff(KNOTS[3:11]), np.log(2000) / 7)


def test_the_matrix_follows_the_equations(data, whole):
    block, theta = whole
    values, f = block.model.spectral.physical(theta), data.f[::7]
    assert (len(theta), block.model.spectral.psd_size, list(block.model.spectral.orders)) == (
        162,
        26,
        [2, 4, 2],
    )
    spectrum = block.model.spectral.evaluate(theta, f).joined()
    psds = [plain_psd(own, f) for own in values[:78].reshape(3, 26)]
    for i in range(3):
        np.testing.assert_allclose(spectrum[:, i, i], psds[i], rtol=1e-9)
    for (i, j), own in zip([(0, 1), (0, 2), (1, 2)], values[78:].reshape(3, 2, 14), strict=True):
        r = Akima1DInterpolator(KNOTS, own.T)(np.log(f)) @ [1, 1j]
        np.testing.assert_allclose(
            spectrum[:, i, j], r * np.tanh(abs(r)) / abs(r) * np.sqrt(psds[i] * psds[j]), rtol=1e-8
        )
        np.testing.assert_array_equal(spectrum[:, j, i], spectrum[:, i, j].conj())


def test_every_prior_draw_has_coherencies_below_one(data, whole):
    spectrum = (
        whole[0]
        .model.spectral.evaluate(np.random.default_rng(0).normal(size=(50, 162)), data.f[::50])
        .joined()
    )
    assert np.all(
        np.abs(spectrum[..., 0, 2]) < np.sqrt(spectrum[..., 0, 0].real * spectrum[..., 2, 2].real)
    )


def test_the_preset_has_the_papers_uniform_priors(data):
    paper = AkimaSettings("paper")
    block = first_psd(data, paper)
    prior = block.model.prior
    values = block.model.spectral.physical(
        np.random.default_rng(0).normal(prior.mean, prior.sigma, (4000, 26))
    )
    for index, (low, high) in {
        5: np.log([1e-47, 1e-37]),
        15: (10, 30),
        19: (2, 30),
        23: (10, 30),
    }.items():
        assert stats.kstest(values[:, index], stats.uniform(low, high - low).cdf).pvalue > 1e-3
    f0, _, low, high = values[:, 14:].reshape(-1, 4).T
    assert np.all((low > 0) & (low < f0) & (f0 < high))


def test_priors_and_nulls_can_be_set(data):
    settings = AkimaSettings(
        "paper", knots=5, amplitude=(1e-50, 1e-30), quality_4=(5, 500), nulls=((0.06, 4),)
    )
    shape = first_psd(data, settings).model.spectral
    np.testing.assert_allclose(shape.low[10:13], [np.log(1e-50), 0.057, 5])
    np.testing.assert_allclose(shape.high[10:13], [np.log(1e-30), 0.063, 500])


def test_by_default_the_nulls_are_deeper_than_the_paper_allows(data):
    modes = {}
    for preset in ("default", "paper"):
        settings = AkimaSettings(preset)
        modes[preset] = psd_mode(first_psd(data, settings))
    free, bound = (
        mode.model.spectral.null_parameters(mode.theta)[0, :, 1] for mode in modes.values()
    )
    assert free[0] > 300 and np.all(bound > 28)
    assert modes["default"].log_likelihood > modes["paper"].log_likelihood + 100


def test_binning_moves_the_likelihood_little_across_the_posterior(data):
    one = replace(data, d=data.d[:1], channels=("X",))
    block = first_psd(data)
    mode = psd_mode(block)
    coarse = coarse_slice(mode.model, TimeSlice(one.stretch, one.f, unbinned(one))).bins
    held = replace(
        mode,
        precision=mode.precision + np.diag(1e6 * np.isin(np.arange(26), [0, 1, 2, 3, 11, 12, 13])),
    )
    thetas = mode.theta + np.random.default_rng(0).normal(size=(10, 26)) @ held.root().T
    errors = [
        np.diff(
            [
                whittle(block.model.spectral.evaluate(theta, bins.f), bins)
                for bins in (coarse, unbinned(one))
            ]
        )
        for theta in thetas
    ]
    assert np.std(errors) < 1  # ln L itself has a spread of 3.6


def test_the_fisher_matrix_is_the_dense_one(whole):
    block, theta = whole
    f, weight = block.bins.f, block.bins.weight
    steps = 1e-7 * np.eye(162)
    slopes = (
        block.model.spectral.evaluate(theta + steps, f).joined()
        - block.model.spectral.evaluate(theta - steps, f).joined()
    ) / 2e-7
    relative = np.linalg.inv(block.model.spectral.evaluate(theta, f).joined()) @ slopes
    dense = np.einsum("afij,bfji,f->ab", relative, relative, weight, optimize=True).real
    scale = np.sqrt(np.diag(dense) + 1)
    np.testing.assert_allclose(
        (Likelihood(block.model.spectral, block.bins).expansion(theta).fisher - dense)
        / np.outer(scale, scale),
        0,
        atol=1e-4,
    )


def test_a_complex_coherency_is_recovered_with_its_sign(data):
    rng, true = np.random.default_rng(0), 0.3 + 0.5j
    first, own = (rng.normal(size=(2, len(data.f), 2)) @ [1, 1j]) / np.sqrt(2)
    d = np.array([true * first + np.sqrt(1 - abs(true) ** 2) * own, first]) * [[2], [5]]
    model, bins = guessed(replace(data, d=d, channels=("X", "Y")))
    (block,) = coherency_blocks(model, bins, np.outer([4.0, 25.0], np.ones(len(bins.f))))
    mode = find_mode(block.model, block.bins)
    found = block.model.spectral.evaluate(mode.theta, np.array([0.01, 0.03, 0.08])).joined()[
        :, 0, 1
    ]
    assert (
        mode.converged and np.abs(found - true).max() < 0.06
    )  # four standard errors for 2,000 bins a knot
    assert np.isfinite(
        log_posterior(Posterior.of(block.model, block.bins), block.model.start)[1]
    ).all()  # at r = 0


@pytest.mark.parametrize("size", [1, 2, 3, 4])
def test_the_blocked_likelihood_is_the_full_one_for_one_coherent_pair(data, size):
    rng = np.random.default_rng(size)
    bins = unbinned(replace(data, f=data.f[:20], d=rng.normal(size=(size, 20, 2)) @ [1, 1j]))
    matrix = np.diag(np.arange(1.0, size + 1)).astype(complex)
    if size > 1:
        matrix[0, -1], matrix[-1, 0] = 0.5 + 0.7j, 0.5 - 0.7j
    spectrum = RealImag.of(np.tile(matrix, (20, 1, 1)))
    np.testing.assert_allclose(blocked_terms(spectrum, bins), whittle_terms(spectrum, bins))


def test_the_blocked_likelihood_accepts_an_indefinite_matrix(data):
    bins = unbinned(replace(data, f=data.f[:5], d=data.d[:, :5] * 1e21))
    spectrum = RealImag.of(np.tile(1.6 * np.eye(3) - 0.6 + 0j, (5, 1, 1)))
    with np.errstate(invalid="ignore"):
        assert (
            np.isfinite(blocked_terms(spectrum, bins)).all() and whittle(spectrum, bins) == -np.inf
        )
    np.testing.assert_allclose(
        block_terms(spectrum, bins, (1,)), -bins.weight * bins.power.re[1, 1]
    )


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: AkimaSettings(preset="Paper"), "akima.preset"),
        (lambda: AkimaSettings(knots=1), "knots=1"),
        (lambda: AkimaSettings(amplitude=(1e-37, 1e-47)), "akima.amplitude"),
        (lambda: AkimaSettings(quality_2=(float("nan"), 3)), "akima.quality_2"),
        (lambda: AkimaSettings(coherency=(1, 2)), "include 0"),
        (lambda: AkimaSettings(centre=0.3), "f_low < f0"),
        (lambda: AkimaSettings(nulls=((0.03, 3),)), "order 2 or 4"),
        (lambda: place_knots(BAND, AkimaSettings(window=(1e-3, 0.1))), "inside the next"),
        (lambda: ErynSettings(walkers=0), "0 walkers"),
        (lambda: ErynSettings(steps=500, max_steps=100), "max_steps=100"),
        (lambda: ErynSettings(moves="walk"), "eryn.moves"),
    ],
)
def test_bad_settings_are_refused(make, message):
    with pytest.raises(InputError, match=message):
        make()


def test_settings_that_do_not_suit_the_data_are_refused(data):
    with pytest.raises(InputError, match="in hertz"):
        locate_nulls(data, AkimaSettings(nulls=((30.0, 2),)))
    with pytest.raises(InputError, match="data's units"):
        guessed(replace(data, d=data.d * 2.8e14), AkimaSettings("paper"))


def test_a_shape_without_nulls_has_none():
    shape = AkimaModel(1, KNOTS, np.zeros(0, int), np.zeros(14), np.ones(14))
    assert shape.nulls(np.zeros((5, 14))) == []


def test_the_floor_of_gaps_does_not_hide_a_negative_spectrum_from_the_guards():
    f, ones = np.arange(1.0, 21), split(np.ones((20, 1, 1), complex))
    bins = Bins(f, np.ones(20), ones, floor=ones)
    guarded = bins.guarded(bins)
    assert np.isfinite(whittle(ones.scaled(-0.5), bins))
    with np.errstate(invalid="ignore"):
        assert whittle(split(np.full((len(guarded.f), 1, 1), -0.5 + 0j)), guarded) == -np.inf
