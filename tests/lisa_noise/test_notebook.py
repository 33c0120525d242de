"""The two tutorials that end in a fit, and what a notebook then asks of those fits."""

import re
from contextlib import chdir
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pytest
import scipy.signal

import lisa_noise
import simulate
from lisa_noise import InputError, TimeSeries
from lisa_noise.models.lines.profiles import Lines
from lisa_noise.periodogram import periodogram

TUTORIALS = Path(__file__).parents[2] / "docs/tutorials"


def run_tutorial(name, folder):
    names = {}
    plt.switch_backend("agg")
    with chdir(folder):
        for block in re.findall(r"```python\n(.*?)```", (TUTORIALS / name).read_text(), re.DOTALL):
            exec(block, names)
    plt.close("all")
    return SimpleNamespace(**names, folder=folder)


@pytest.fixture(scope="module")
def short(tmp_path_factory):
    return run_tutorial("own-data.md", tmp_path_factory.mktemp("own-data"))


@pytest.fixture(scope="module")
def long(tmp_path_factory):
    return run_tutorial("global-fit.md", tmp_path_factory.mktemp("global-fit"))


def whitened_power(fit, series, fmin, fmax):
    data = periodogram(series, fmin, fmax)
    return np.mean(np.abs(lisa_noise.whiten(fit, data.f, data.d)) ** 2)


def test_the_first_tutorial_recovers_the_noise(short):
    true = simulate.check(short.scenario).truth.spectrum(short.f)[:, 0, 0].real
    assert np.all(np.abs(short.psd.mean(axis=0) - true) < 4 * short.psd.std(axis=0))
    assert (short.data.dt, short.data.values.shape) == (2.0, (3, 86400))
    assert (short.folder / "mine_Z.txt").exists()


def test_the_global_fit_tutorial_recovers_the_source(long):
    error = 1 / long.fit.snr(long.template)
    assert np.mean(long.amplitudes) == pytest.approx(3, abs=4 * error)
    again = [long.draw_amplitude(long.spectra, long.rng) for _ in range(200)]
    assert np.std(again) / error == pytest.approx(1, abs=0.2)  # four standard errors


def test_the_summary_names_what_was_found_and_keeps_names_as_text(short):
    text = repr(short.fit)
    assert re.search(r"gaps +1, of 600 s", text)
    assert re.search(r"nulls of Y +(29\.9|30\.0)", text)
    page = replace(short.fit, channels=("<b>", "Y", "Z"))._repr_html_()
    assert "&lt;b&gt;" in page and "<b>" not in page


def test_plots_go_on_the_given_axes_and_show_the_fit(short, long):
    axes = plt.Figure().subplots(3, 3)
    short.fit.plot("matrix", axes, f=[0.01, 0.0299], data=short.data)
    s = short.fit.spectrum([0.01, 0.0299])
    coherency = s[:, 0, 2] / np.sqrt(s[:, 0, 0] * s[:, 2, 2])
    expected = {(1, 1): s[:, 1, 1].real, (0, 2): coherency.real, (2, 0): coherency.imag}
    for place, values in expected.items():
        np.testing.assert_allclose(axes[place].lines[0].get_ydata(), values)

    ax = plt.Figure().subplots()
    assert long.fit.plot("time", ax, f=[0.008]) is ax
    days, level = ax.lines[0].get_data()
    assert (days[-1], level[-1] / level[0]) == pytest.approx((56, 4), rel=0.1)
    assert not plt.get_fignums()
    with pytest.raises(InputError, match="3 x 3 axes"):
        short.fit.plot("matrix", ax)


def test_a_comparison_gives_the_closed_form_in_any_basis(short):
    louder = SimpleNamespace(spectrum=lambda f: 1.1 * short.fit.spectrum(f), fmax=0.05)
    found = short.fit.in_basis("aet").compare(louder)
    np.testing.assert_allclose(found.ratio, 1 / 1.1, rtol=1e-6)
    assert found.kl == pytest.approx(3 * (8640 - 17) * (0.1 - np.log(1.1)), rel=1e-6)
    assert short.fit.compare(short.fit.in_basis("aet")).kl < 1e-6
    assert "KL" in found.plot(plt.Figure().subplots()).get_title()


def test_the_dataset_s_labels_pick_the_right_entries(long):
    table = long.fit.to_xarray([0.002, 0.005], long.middles, draws=2)
    entry = table.sel(time=long.middles[2], frequency=0.005, channel="X", other_channel="Z")
    exact = long.fit.spectrum([0.005], long.middles[2:3])[0, 0]
    np.testing.assert_allclose([entry.spectrum, entry.psd], [exact[0, 2], exact[0, 0]])
    assert entry.draws.shape == (2,)


def test_a_realisation_has_the_fit_s_spectrum_at_every_time(short, long):
    # The tolerances are four standard errors or more.
    noise = short.fit.realisation(0)
    assert (noise.t0, noise.dt, noise.size) == (0, 2, 86400)
    assert whitened_power(short.fit, noise, 1e-4, 0.1) == pytest.approx(1, abs=0.02)
    assert whitened_power(short.fit, noise, 0.0595, 0.0605) == pytest.approx(1, abs=0.2)
    noise = long.fit.realisation(0)
    for days in ((0, 7), (49, 56)):
        power = whitened_power(long.fit.between(*days), noise.between(*days), 1e-3, 0.01)
        assert power == pytest.approx(1, abs=0.035)


def test_a_realisation_has_the_lines(short):
    (fitted,) = short.fit.fitted_slices
    size, width = np.array([[1, 2j, 0]]) * 1e-21, np.array([[1e-7, 5e-4]])
    bump = Lines(fitted.lines.df, fitted.lines.window, np.array([0.01]), width, size, np.ones(1))
    fit = replace(short.fit, fitted_slices=(replace(fitted, lines=bump),)).in_basis("aet")
    noise = fit.realisation(1)
    assert whitened_power(fit, noise, 0.009, 0.011) == pytest.approx(1, abs=0.13)
    assert whitened_power(short.fit.in_basis("aet"), noise, 0.009, 0.011) > 2


def test_the_snr_of_a_sinusoid_is_the_closed_form(short, long):
    # The squared ratio is the integral over time of a^H S^-1 a, for the amplitudes a. S is
    # taken week by week.
    a = np.array([1, -0.6, -0.4]) * 1e-23
    weeks = [long.fit.between(day, day + 7).spectrum([0.004])[0] for day in range(0, 56, 7)]
    rates = np.linalg.solve(weeks, a).real @ a
    assert long.fit.snr(long.template) == pytest.approx(np.sqrt(rates.sum() * 604800), rel=0.01)

    envelope = scipy.signal.windows.gaussian(200_000, 3000)
    burst = TimeSeries(1e-22 * envelope * np.sin(0.05 * np.arange(200_000)), 2.0, 1e9, ["A"])
    level = short.fit.in_basis("aet").spectrum([0.05 / (4 * np.pi)])[0, 0, 0].real
    expected = np.sqrt(2 * np.sum(burst.values**2) * burst.dt / level)
    assert short.fit.snr(burst) == pytest.approx(expected, rel=0.01)
