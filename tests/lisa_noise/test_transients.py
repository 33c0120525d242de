"""Transients are found and cut out, and nothing else is."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.signal

import simulate
from lisa_noise import TimeSeries
from lisa_noise.conditioning import condition
from lisa_noise.globalfit import whiten
from lisa_noise.periodogram import periodogram
from simulate.injections import Injections, Kick

DAYS = simulate.Scenario(days=3, fidelity="spectral", orbits="keplerian", seed=11)
LOPSIDED = np.array([[1.0], [-0.3], [0.6]])
BAND = (2e-3, 0.45)


@pytest.fixture(scope="module")
def run():
    return simulate.run(DAYS)


def added(series, extra):
    return replace(series, values=series.values + series.values.std() * extra)


def is_white(data, run):
    """Whether each whitened channel has the truth's power in three bands, to four sigma."""
    below = data.f < 0.025  # the first null, whose core the holes blur
    power = np.abs(whiten(run.truth, data.f[below], data.d[:, below])) ** 2
    parts = np.split(power, np.searchsorted(data.f, [1e-3, 5e-3]), axis=1)
    return all(
        np.abs(part.mean(axis=1) - 1).max() < 4 * np.sqrt(data.inflation / part.shape[1])
        for part in parts
    )


def is_untouched(data):
    return not (data.transients or any(data.dropped) or data.heavy_tailed or len(data.holes))


def test_kicks_are_cut_and_listed_with_their_snr_and_channels():
    kicks = [
        Kick(0.5, 5e-13, "12", 0.5),
        Kick(1.0, -3e-10, "23", 0.5),
        Kick(1.6, 2e-11, "31", 800.0),
        Kick(2.4, 3e-12, "21", 20.0),
    ]
    run = simulate.run(replace(DAYS, inject=Injections(kicks=kicks)))
    data = condition(run.series)
    assert len(data.transients) == len(kicks)
    for kick, found in zip(kicks, data.transients, strict=True):
        assert found.start - 60 < run.series.t0 + 86400 * kick.day + kick.decay < found.stop
        assert found.stop - found.start < 200 + 30 * kick.decay
        assert found.snr == pytest.approx(run.snr(kick), rel=0.25)
    assert [one.channels for one in data.transients[:2]] == [("X", "Y"), ("Y", "Z")]
    assert is_white(data.periodogram, run)
    left_in = condition(run.series, transients=False)
    assert is_untouched(left_in)
    assert not is_white(left_in.periodogram, run)


@pytest.mark.parametrize("size", [1, 1000])
def test_one_bad_sample_costs_a_few_samples(run, size):
    spike = np.zeros(run.series.values.shape)
    spike[1, 50_000] = size
    data = condition(added(run.series, spike))
    assert len(data.transients) == 1
    assert 50_000 in data.holes
    assert len(data.holes) < 5
    assert is_white(data.periodogram, run)


def test_a_chirp_of_three_hours_is_tapered_out(run):
    t = np.clip(2.0 * np.arange(run.series.size) - 1e5, 0, 1e4)
    chirp = 0.3 * np.sin(2 * np.pi * (1e-3 * t + 2e-7 * t**2)) * np.sin(np.pi * t / 1e4) ** 2
    data = condition(added(run.series, LOPSIDED * chirp))
    (found,) = data.transients
    assert 5e3 < found.stop - found.start < 3e4
    assert is_white(data.periodogram, run)


# Each with the share of the record that may be dropped: about twice the time that it takes to sink
# under the noise.
START_UPS = {
    "tdi": (lambda n: 1e13 * (n < 35) * np.cos(n**2), 0.001),
    "filter": (lambda n: 1e6 * np.exp(-n / 400), 0.25),
    "under the rms": (lambda n: 0.01 * np.exp(-n / 1200), 0.2),
    "at the end": (lambda n: 1e3 * np.exp(-n[::-1] / 200), 0.1),
}


@pytest.mark.parametrize("name", START_UPS)
def test_a_start_up_transient_is_dropped_and_not_listed(run, name):
    shape, most = START_UPS[name]
    dirty = added(run.series, LOPSIDED * shape(np.arange(run.series.size)))
    data = condition(dirty, transients=name != "tdi")
    assert not data.transients
    assert 0 < sum(data.dropped) < most * dirty.duration
    assert is_white(data.periodogram, run)
    assert not is_white(periodogram(dirty), run)


@pytest.mark.parametrize(("day", "factor"), [(2.3, 2), (1.9, 3), (0.6, 0.1)])
def test_a_step_in_level_is_no_transient(run, day, factor):
    rise = (1 + np.tanh((np.arange(run.series.size) / 43200 - day) * 100)) / 2
    stepped = replace(run.series, values=run.series.values * (1 + (factor - 1) * rise))
    assert is_untouched(condition(stepped))


def test_the_drift_of_the_arms_over_ten_weeks_is_no_transient():
    series = simulate.run(simulate.Scenario(days=70, dt=30, fidelity="spectral")).series
    assert is_untouched(condition(series, 1e-4, 0.013))


@pytest.mark.parametrize("seed", range(4))
def test_strain_with_a_steep_wall_and_narrow_lines_is_kept_whole(seed):
    rng, size = np.random.default_rng(seed), 2**17
    f = np.fft.rfftfreq(2 * size, 1 / 2048)
    smooth = 1 + (f / 200) ** 2 + (40 / np.maximum(f, 8)) ** 4 + (16 / np.maximum(f, 8)) ** 24
    psd = smooth.copy()
    for centre in rng.uniform(15, 900, 30):
        height, width = 10 ** rng.uniform([1, -2.3], [5, -1])
        psd += np.interp(centre, f, smooth) * height / (1 + ((f - centre) / width) ** 2)
    values = 1e-22 * np.fft.irfft(np.fft.rfft(rng.normal(size=2 * size)) * np.sqrt(psd))[:size]
    assert is_untouched(condition(TimeSeries(values, 1 / 2048), 12, 1000))


def test_gaussian_noise_seldom_loses_anything():
    rng, touched = np.random.default_rng(1), 0
    for channels, pole in [(1, 0.0), (2, 0.99), (3, -0.9), (6, 0.5)] * 8:
        values = scipy.signal.lfilter([1], [1, -pole], rng.normal(size=(channels, 6000)))
        touched += not is_untouched(condition(TimeSeries(values[:, 1000:], 1.0), *BAND))
    assert touched <= 2  # a rate of 1% gives more once in 250 runs


@pytest.mark.parametrize("freedom", [3, 5])
def test_heavy_tails_stay_in_and_a_warning_says_so(freedom, caplog):
    x = np.random.default_rng(0).standard_t(freedom, 16_384)
    x[9000] = 1e4  # far out even for these tails
    data = condition(TimeSeries(x, 1.0), *BAND)
    assert data.heavy_tailed
    assert "heavy-tailed" in caplog.text
    assert [one.start <= 9000 < one.stop for one in data.transients] == [True]
    power = np.mean(np.abs(data.periodogram.d) ** 2)
    assert power == pytest.approx(2 * np.delete(x, 9000).var(), rel=0.05)


def test_twenty_spikes_are_no_heavy_tail():
    rng = np.random.default_rng(0)
    x, places = rng.normal(size=16_384), np.arange(1000, 15_000, 700)
    x[places] += np.geomspace(12, 1000, 20)
    data = condition(TimeSeries(x, 1.0), *BAND)
    assert not data.heavy_tailed
    assert np.isin(places, data.holes).all()
    assert len(data.holes) < 100
