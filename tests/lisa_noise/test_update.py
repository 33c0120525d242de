"""`update` in a Gibbs loop, written as users write it."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

import lisa_noise

SIZE, F = 8192, [0.2]
OPTIONS = {"fmin": 0.01, "fmax": 0.45, "sampler": "laplace"}
NOISE = lisa_noise.TimeSeries(np.random.default_rng(0).standard_normal(SIZE), dt=1.0)


@pytest.fixture(scope="module")
def fit():
    return lisa_noise.fit(NOISE, **OPTIONS)


def sweeps(fit, count, keep_the_first=False):
    draws = []
    for sweep in range(count):
        residuals = replace(NOISE, values=NOISE.values * (1 + 1e-6 * sweep * keep_the_first))
        new = fit.update(residuals)
        draws.append(new.draws(F, 1)[0, 0, 0, 0].real)
        fit = fit if keep_the_first else new
    return np.array(draws)


@pytest.mark.parametrize("keep_the_first", [False, True])
def test_a_plain_loop_scatters_as_the_posterior_does_and_repeats(fit, keep_the_first):
    draws = sweeps(fit, 30, keep_the_first)
    posterior = fit.draws(F, 1000)[:, 0, 0, 0].real
    assert abs(draws.std() / posterior.std() - 1) < 4 / np.sqrt(2 * 30)  # four standard errors
    assert np.array_equal(draws[:3], sweeps(fit, 3, keep_the_first))


def test_a_generator_picks_other_draws_in_each_call(fit):
    rng = np.random.default_rng(0)
    draws = np.array([fit.draws(F, 1, rng=rng)[0, 0, 0, 0].real for _ in range(200)])
    posterior = fit.draws(F, 1000)[:, 0, 0, 0].real
    assert abs(draws.std() / posterior.std() - 1) < 4 / np.sqrt(2 * 200)


def test_a_subtracted_signal_leaves_the_noise_and_a_new_one_enters():
    def tone(frequency):  # of SNR 60
        return 60 * np.sqrt(2 / SIZE) * np.sin(2 * np.pi * frequency * np.arange(SIZE))

    first = lisa_noise.fit(replace(NOISE, values=NOISE.values + tone(0.1234)), **OPTIONS)
    assert [line.frequency for line in first.lines] == pytest.approx([0.1234], abs=1 / SIZE)
    assert first.snr(tone(0.1234)[None]) < 20

    second = first.update(replace(NOISE, values=NOISE.values + tone(0.3)))
    assert [line.frequency for line in second.lines] == pytest.approx([0.3], abs=1 / SIZE)
    assert second.snr(tone(0.1234)[None]) / 60 == pytest.approx(1, abs=0.1)


def test_fourier_residuals_give_what_their_samples_give(fit):
    data = lisa_noise.conditioning.prepare(NOISE, 0.001, 0.5)
    direct = lisa_noise.fit(data, **OPTIONS)
    np.testing.assert_allclose(direct.spectrum(F), fit.spectrum(F), rtol=1e-3)
    louder = fit.update(replace(data, d=2 * data.d))
    error = fit.draws(F, 1000).real.std()  # the penalty weights are tuned further in an update
    assert abs(louder.spectrum(F) / 4 - fit.spectrum(F)).item() < error / 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: {"d": data.d.T}, "shape"),
        (lambda data: {"d": data.d * np.nan}, "finite"),
        (lambda data: {"f": data.f**2}, "even steps"),
        (lambda data: {"f": data.f[:500], "d": data.d[:, :500]}, "inside them"),
    ],
)
def test_bad_fourier_data_are_refused(fit, change, message):
    data = lisa_noise.conditioning.prepare(NOISE, 0.01, 0.45)
    with pytest.raises(lisa_noise.InputError, match=message):
        fit.update(replace(data, **change(data)))


def changed(glitch=0.0, gaps=(3000,), gain=1.0):
    values = gain * NOISE.values.copy()
    values[0, 5000] += glitch
    for start in gaps:
        values[0, start : start + 20] = np.nan
    return replace(NOISE, values=values)


@pytest.fixture(scope="module")
def scarred():
    return lisa_noise.fit(changed(glitch=40), **OPTIONS)


def precedent(fit):
    return fit.fitted_slices[0].precedent


def test_like_residuals_are_fitted_by_the_precedent_as_they_would_be_afresh(scarred):
    residuals = changed(glitch=45, gain=1.005)
    residuals = replace(residuals, values=residuals.values + 1e3)
    quick, forgetful = scarred.update(residuals), pickle.loads(pickle.dumps(scarred))
    assert precedent(quick) is precedent(scarred) and precedent(forgetful) is None
    afresh = forgetful.update(residuals)
    assert quick.gaps == afresh.gaps
    assert quick.transients[0].snr == pytest.approx(afresh.transients[0].snr, rel=0.05)
    error = afresh.draws(F, 1000).real.std()
    assert abs(quick.spectrum(F) - afresh.spectrum(F)).item() < error / 10


def test_a_glitch_or_a_gap_that_comes_or_goes_is_noticed(fit, scarred):
    assert len(scarred.transients) == 1 and not scarred.update(changed()).transients
    assert len(scarred.update(changed(glitch=40, gaps=(3000, 6000))).gaps) == 2
    (transient,) = fit.update(changed(glitch=12, gaps=())).transients
    assert transient.start <= 5000 < transient.stop


def test_a_spectrum_that_has_moved_renews_the_precedent(scarred):
    louder = scarred.update(changed(glitch=80, gain=2.0))
    assert precedent(louder) not in (None, precedent(scarred))
    assert (louder.spectrum(F) / scarred.spectrum(F)).real.item() == pytest.approx(4, rel=0.02)
