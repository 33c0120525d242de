"""`prepare` gives the clean result for awkward data, or refuses them by name."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.signal

import simulate
from lisa_noise import InputError, TimeSeries
from lisa_noise.conditioning import condition, prepare
from lisa_noise.globalfit import whiten
from lisa_noise.inference.gaps import whitened_bins
from lisa_noise.periodogram import periodogram

LOPSIDED = np.array([[1.0], [-0.3], [0.6]])
NOISE = np.random.default_rng(0).standard_normal((3, 20_000))


@pytest.fixture(scope="module")
def week():
    return simulate.run(simulate.Scenario(fidelity="spectral", orbits="keplerian", seed=11))


@pytest.fixture(scope="module")
def truth(week):
    return week.truth.spectrum(periodogram(week.series).f)


def distance(one, other, truth):
    """Chi-squared between two periodograms: the noise of one bin in one channel has 1."""
    return np.sum(np.abs(whiten(truth, one.f, one.d - other.d)) ** 2)


def assert_white(data, truth):
    """The quietest combination has the truth's power in three bands, to four sigma."""
    power = np.abs(whiten(truth, data.f, data.d)[-1]) ** 2
    for top in (3e-4, 1e-3, 0.1):
        part = power[data.f <= top]
        assert abs(part.mean() - 1) < 4 * np.sqrt(data.inflation / len(part))


def added(series, extra):
    return replace(series, values=series.values + series.values.std() * extra)


def with_gaps(series, *gaps):
    values = series.values.copy()
    for start, length in gaps:
        values[:, start : start + length] = np.nan
    return replace(series, values=values)


def test_clean_data_keep_their_fourier_bins(week, truth):
    plain, prepared = periodogram(week.series), prepare(week.series)
    np.testing.assert_array_equal(prepared.f, plain.f)
    assert (prepared.inflation, prepared.kernel_width) == (plain.inflation, plain.kernel_width)
    assert distance(prepared, plain, truth) < 1e-4


def test_float32_and_other_units_give_the_clean_result(week, truth):
    clean = prepare(week.series)
    single = prepare(replace(week.series, values=week.series.values.astype(np.float32)))
    assert distance(single, clean, truth) < 3  # what the rounding itself adds is about 1
    scale = np.array([[2.816e14], [1.0], [1e30]])
    scaled = prepare(replace(week.series, values=week.series.values * scale))
    assert distance(replace(scaled, d=scaled.d / scale), clean, truth) < 1e-6


TRENDS = {
    "offset": lambda day: 1e6 + 0 * day,
    "drift": lambda day: 1e5 * day - 1e4 * day**2,
    "yearly": lambda day: 1e6 * np.sin(2 * np.pi * day / 365 + 1),
    "settling": lambda day: 1e4 * np.exp(-day / 2),
    "daily": lambda day: 10 * np.sin(2 * np.pi * day + 1),
}


@pytest.mark.parametrize("name", TRENDS)
def test_a_trend_far_above_the_noise_gives_the_clean_result(week, truth, name):
    dirty = added(week.series, LOPSIDED * TRENDS[name](np.arange(week.series.size) / 43200))
    assert distance(prepare(dirty), prepare(week.series), truth) < 1
    assert distance(periodogram(dirty), periodogram(week.series), truth) > 1e6


@pytest.mark.parametrize("slope", [4, 6])
def test_steep_noise_below_the_band_does_not_leak_into_it(slope):
    size = 16_384
    f = np.maximum(np.fft.rfftfreq(16 * size), 1 / (16 * size))
    white = np.fft.rfft(np.random.default_rng(slope).normal(size=(3, 16 * size)))
    for values in np.fft.irfft(white * f ** (-slope / 2))[:, :size]:
        data = prepare(TimeSeries(values, 1.0), 2e-3, 0.45)
        ratio = np.abs(data.d[0]) ** 2 / (2 * data.f**-slope)
        for part in (ratio[:100], ratio):
            assert abs(part.mean() - 1) < 4 * np.sqrt(data.inflation / len(part))


@pytest.mark.parametrize("window", [("tukey", 0.0125), "hamming", "blackmanharris"])
def test_windowed_data_are_not_windowed_twice(week, truth, window):
    weights = scipy.signal.get_window(window, week.series.size, fftbins=False)
    trending = added(week.series, 1e3 * LOPSIDED)
    data = prepare(replace(trending, values=trending.values * weights, window=weights))
    assert_white(data, truth)
    assert data.inflation == pytest.approx(2.76 if window == "blackmanharris" else 1.055, rel=0.01)


def test_4_hz_data_with_a_laser_residual_a_transient_and_a_gap(week):
    day = week.series.between(0, 1)
    clean = scipy.signal.resample(
        condition(day).values, 8 * day.size, axis=1
    )  # tapered, so that it is periodic
    fast = np.random.default_rng(4).standard_normal((3, clean.shape[1] + 24))
    values = clean + 1e6 * clean.std() * np.diff(fast, 24) / 2**22
    values[:, :300] *= 1e7
    values[:, 150_000:150_400] = np.nan
    data = condition(TimeSeries(values, 0.25))
    f = data.periodogram.f
    white, _ = whitened_bins(data, week.truth.between(0, 1).spectrum(f))
    for top in (1e-3, 0.1):  # under 0.3 mHz, a day that was tapered twice is not the truth's
        power = np.abs(white[-1, (f > 3e-4) & (f < top)]) ** 2
        assert abs(power.mean() - 1) < 4 * np.sqrt(data.periodogram.inflation / len(power))


def test_a_band_edge_on_a_fourier_bin_keeps_that_bin():
    data = prepare(TimeSeries(NOISE[:, :5000], 2.0), 3e-4, 0.0603)
    np.testing.assert_allclose(data.f, np.arange(3, 604) * 1e-4, rtol=1e-14)


def test_a_stopband_is_refused_and_the_band_it_names_is_right(week, truth):
    taps = scipy.signal.firwin(401, 0.075, fs=0.5, window=("kaiser", 14))
    filtered = replace(
        week.series, values=scipy.signal.fftconvolve(week.series.values, taps[None], "same")
    )
    with pytest.raises(InputError, match=r"usable band ends near 0\.07[0-4]? Hz"):
        prepare(filtered)
    data = prepare(filtered, 1e-4, 0.069)
    assert_white(data, truth[: len(data.f)])


@pytest.mark.parametrize(
    "taps", [np.poly([-1, -1]), np.poly([1j, -1j, 1, -1, 1, -1]).real, np.ones(8)]
)
def test_a_null_on_nyquist_is_no_stopband(taps):
    values = scipy.signal.lfilter(np.kron(taps, [1, 0, 0, 0, 0]), [1], NOISE)
    assert prepare(TimeSeries(values, 1.0), 1e-3, 0.5).f[-1] == 0.5


def test_a_loud_line_or_a_broad_peak_is_no_filter():
    line = NOISE[0] + 1000 * np.sin(2 * np.pi * 0.12345 * np.arange(20_000))
    f = np.maximum(np.fft.rfftfreq(20_000), 1e-5)
    peak = np.fft.irfft(np.fft.rfft(NOISE[0]) * (1 + 3e3 * np.exp(-5 * np.log(f / 0.03) ** 2)))
    for values in (line, peak):
        data = condition(TimeSeries(values, 1.0), 2e-3, 0.45)
        assert not data.transients
        floor = data.periodogram.d[:, data.periodogram.f > 0.25]
        assert np.mean(np.abs(floor) ** 2) == pytest.approx(2, rel=0.07)  # four sigma


def changed(channel, values):
    result = NOISE.copy()
    result[channel] = values
    return TimeSeries(result, 2.0)


@pytest.mark.parametrize(
    ("series", "band", "message"),
    [
        (changed(1, 0.0), (), "Y is dead"),
        (changed(2, np.arange(20_000) * 0.1), (), "Z is dead"),
        (changed(0, np.nan), (), "X is NaN throughout"),
        (changed((1, 77), np.inf), (), "Y is infinite at sample 77"),
        (changed(2, NOISE[0]), (), "X and Z are identical"),
        (with_gaps(changed(2, NOISE[0]), (900, 5)), (), "X and Z are identical"),
        (changed(2, (-NOISE[0] - NOISE[1]).astype(np.float32)), (), "linearly dependent"),
        (TimeSeries(NOISE, 10.0), (), "stop at 0.05 Hz"),
        (TimeSeries(NOISE[:, :100], 2.0), (), "Too few samples"),
        (TimeSeries(NOISE, 2.0), (0.01, 0.0101), "Too few samples"),
        (TimeSeries(NOISE, 2.0), (0.1, 0.01), "fmin < fmax"),
        (TimeSeries(NOISE, 2.0), (np.nan, 0.1), "fmin < fmax"),
        (with_gaps(TimeSeries(NOISE, 2.0), (1000, 17_000)), (), "Too little is left"),
        (with_gaps(TimeSeries(NOISE, 2.0), (0, 19_999)), (), "Too little is left|dead"),
        (TimeSeries(NOISE, 2.0, window=np.zeros(20_000)), (), "window"),
        (TimeSeries(np.broadcast_to(1.0, (3, 10**9)), 2.0), (), "limit"),
        (TimeSeries(np.ones((17, 100)), 2.0), (), "17 channels"),
    ],
)
def test_bad_data_are_refused_by_name(series, band, message):
    with pytest.raises(InputError, match=message):
        prepare(series, *band)
