"""`prepare` gives the clean result for awkward data, or refuses them by name."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.signal

import simulate
from lisa_noise import InputError, TimeSeries
from lisa_noise.conditioning import condition, prepare
from lisa_noise.globalfit import whiten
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
    """Chi-squared between two periodograms: 1 is as much as the noise of one bin in one channel, of 180,000."""
    return np.sum(np.abs(whiten(truth, one.f, one.d - other.d)) ** 2)


def assert_white(data, truth):
    """The quietest combination has the truth's power under 0.3 mHz, under 1 mHz and overall, to four sigma."""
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
    assert distance(single, clean, truth) < 1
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


# Each with the share of the record that may be dropped: about twice the time that it takes to sink under the noise.
TRANSIENTS = {
    "tdi": (lambda n: 1e13 * (n < 35) * np.cos(n**2), 0.001),
    "filter": (lambda n: 1e6 * np.exp(-n / 1000), 0.25),
    "under the rms": (lambda n: 0.01 * np.exp(-n / 3000), 0.2),
    "at the end": (lambda n: 1e3 * np.exp(-n[::-1] / 300), 0.1),
}


@pytest.mark.parametrize("name", TRANSIENTS)
def test_a_transient_is_dropped(week, truth, name):
    shape, most = TRANSIENTS[name]
    dirty = added(week.series, LOPSIDED * shape(np.arange(week.series.size)))
    assert_white(prepare(dirty), truth)
    assert np.mean(condition(dirty).window == 0) < most
    with pytest.raises(AssertionError):
        assert_white(periodogram(dirty), truth)


@pytest.mark.parametrize(("day", "factor"), [(5.4, 2), (4.4, 3), (1.5, 0.1)])
def test_a_step_in_level_is_no_transient(week, day, factor):
    level = 1 + (factor - 1) * (1 + np.tanh((np.arange(week.series.size) / 43200 - day) * 10)) / 2
    assert (
        np.count_nonzero(
            condition(replace(week.series, values=week.series.values * level)).window == 0
        )
        == 2
    )


def test_the_drift_of_the_arms_over_ten_weeks_is_no_transient():
    series = simulate.run(simulate.Scenario(days=70, dt=30, fidelity="spectral")).series
    assert np.count_nonzero(condition(series, 1e-4, 0.013).window == 0) == 2


@pytest.mark.parametrize("seed", range(4))
def test_strain_with_a_steep_wall_and_narrow_lines_is_kept_whole(seed):
    rng, size = np.random.default_rng(seed), 2**17
    f = np.fft.rfftfreq(2 * size, 1 / 2048)
    psd = 1 + (f / 200) ** 2 + (40 / np.maximum(f, 8)) ** 4 + (16 / np.maximum(f, 8)) ** 24
    lines = zip(
        rng.uniform(15, 900, 30),
        10 ** rng.uniform(1, 5, 30),
        10 ** rng.uniform(-2.3, -1, 30),
        strict=True,
    )
    psd = psd + sum(
        np.interp(f0, f, psd) * height / (1 + ((f - f0) / width) ** 2)
        for f0, height, width in lines
    )
    values = 1e-22 * np.fft.irfft(np.fft.rfft(rng.standard_normal(2 * size)) * np.sqrt(psd))[:size]
    assert np.count_nonzero(condition(TimeSeries(values, 1 / 2048), 12, 1000).window == 0) == 2


def test_coloured_noise_has_no_transients():
    rng = np.random.default_rng(1)
    for channels, pole in [(1, 0.0), (2, 0.99), (3, -0.9), (6, 0.5)] * 10:
        values = scipy.signal.lfilter([1], [1, -pole], rng.standard_normal((channels, 6000)))[
            :, 1000:
        ]
        assert np.count_nonzero(condition(TimeSeries(values, 1.0), 0.002, 0.5).window == 0) == 2


@pytest.mark.parametrize("window", [("tukey", 0.0125), "hamming", "blackmanharris"])
def test_windowed_data_are_not_windowed_twice(week, truth, window):
    weights = scipy.signal.get_window(window, week.series.size, fftbins=False)
    trending = added(week.series, 1e3 * LOPSIDED)
    data = prepare(replace(trending, values=trending.values * weights, window=weights))
    assert_white(data, truth)
    assert data.inflation == pytest.approx(2.76 if window == "blackmanharris" else 1.055, rel=0.01)


def test_a_week_with_gaps_is_unbiased_in_its_quietest_combination(week, truth):
    starts = np.random.default_rng(2).integers(0, week.series.size, 28)
    gappy = with_gaps(week.series, (120_000, 12_600), *((start, 50) for start in starts))
    data = prepare(gappy)
    assert_white(data, truth)
    assert 1.1 < data.inflation < 1.25
    cores = np.any([np.abs(data.f - null.frequency) < 1e-4 for null in week.truth.nulls()], axis=0)
    power = np.abs(whiten(truth, data.f, data.d)[:, cores]) ** 2
    assert power.mean() == pytest.approx(
        1, abs=4 * np.sqrt(5 / power.size)
    )  # in a core, five bins are worth one
    zeros = periodogram(replace(gappy, values=np.nan_to_num(gappy.values)))
    assert np.mean(np.abs(whiten(truth, zeros.f, zeros.d)[-1, zeros.f < 1e-3]) ** 2) > 1e6


def test_a_filled_sample_has_the_conditional_distribution():
    """For x_n = a x_(n-1) + e_n, its mean is a (x_(n-1) + x_(n+1)) / (1 + a^2) and its variance 1 / (1 + a^2)."""
    values = scipy.signal.lfilter([1], [1, -0.9], np.random.default_rng(3).standard_normal(100_000))
    holes = np.arange(6000, 94_000, 110)
    filled = condition(
        with_gaps(TimeSeries(values, 1.0), *((hole, 1) for hole in holes)), 1e-3, 0.5
    ).values[0]
    residual = filled[holes] - 0.9 * (filled[holes - 1] + filled[holes + 1]) / 1.81
    assert np.var(residual) * 1.81 == pytest.approx(1, abs=4 * np.sqrt(2 / len(holes)))


def test_filling_follows_the_seed_and_takes_zeros_for_a_gap():
    gappy = with_gaps(TimeSeries(NOISE, 2.0), (5000, 50))
    first = prepare(gappy, seed=1)
    np.testing.assert_array_equal(
        prepare(replace(gappy, values=np.nan_to_num(gappy.values)), seed=1).d, first.d
    )
    assert np.isnan(gappy.values).sum() == 150


def test_4_hz_data_with_a_laser_residual_a_transient_and_a_gap(week):
    day = week.series.between(0, 1)
    clean = scipy.signal.resample(
        condition(day).values, 8 * day.size, axis=1
    )  # tapered, so that it is periodic
    fast = np.random.default_rng(4).standard_normal((3, clean.shape[1] + 24))
    values = clean + 1e6 * clean.std() * np.diff(fast, 24) / 2**22
    values[:, :300] *= 1e7
    values[:, 150_000:150_400] = np.nan
    data = prepare(TimeSeries(values, 0.25))
    assert_white(data, week.truth.between(0, 1).spectrum(data.f))


def test_gaps_that_hide_the_low_band_are_refused_with_the_band_that_is_left(week):
    part = week.series.between(0, 2)
    gappy = with_gaps(
        part, *((start, 1) for start in np.random.default_rng(5).integers(0, part.size, 600))
    )
    with pytest.raises(InputError, match="usable band starts near") as refusal:
        prepare(gappy)
    data = prepare(gappy, float(str(refusal.value).split("near ")[1].split()[0]))
    power = np.abs(whiten(week.truth.between(0, 2), data.f, data.d)[-1, :400]) ** 2
    assert power.mean() == pytest.approx(1, abs=0.3)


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
        (
            with_gaps(TimeSeries(NOISE, 2.0), *((i, 1) for i in range(0, 20_000, 2))),
            (),
            "Too little is left",
        ),
        (TimeSeries(NOISE, 2.0, window=np.zeros(20_000)), (), "window"),
        (TimeSeries(np.broadcast_to(1.0, (3, 10**9)), 2.0), (), "limit"),
        (TimeSeries(np.ones((17, 100)), 2.0), (), "17 channels"),
    ],
)
def test_bad_data_are_refused_by_name(series, band, message):
    with pytest.raises(InputError, match=message):
        prepare(series, *band)
