"""Files that the real MojitoProcessor wrote."""

import numpy as np
import pytest
from MojitoProcessor import process_pipeline
from MojitoProcessor.io.write import write

from lisa_noise import InputError
from lisa_noise.conditioning import prepare
from lisa_noise.readers import read

WHITE = np.random.default_rng(0).standard_normal((3, 4 * 86400))  # a day at 4 Hz: S = 0.5
PRESET = {
    "filter_kwargs": {"highpass_cutoff": 5e-6, "lowpass_cutoff": 0.16, "order": 2},
    "downsample_kwargs": {"target_fs": 0.2},
    "truncate_kwargs": {"days": 0.25},
}


def raw(values, rate):
    tdis = dict(zip("XYZ", values * 1e14, strict=True))
    return {"tdis": tdis, "fs": rate, "t_tdi": [500.0], "metadata": {"laser_frequency": 1e14}}


def process(**settings):
    return process_pipeline(raw(WHITE, 4.0), **PRESET, **settings)


@pytest.fixture(scope="module")
def bare():
    return np.hstack([[segment.data[name] for name in "XYZ"] for segment in process().values()])


@pytest.mark.parametrize(
    "window",
    [
        {"window": "tukey", "alpha": 0.0125},
        {"window": "tukey"},
        {"window": "planck"},
        {"window": "hamming"},
    ],
)
def test_the_window_is_the_one_that_was_applied(tmp_path, bare, window):
    write(tmp_path / "a.h5", process(window_kwargs=window), window_kwargs=window, **PRESET)
    series = read(tmp_path / "a.h5")
    assert (series.dt, series.t0, series.channels) == (5.0, 500.0, ("X", "Y", "Z"))
    np.testing.assert_allclose(series.values, bare * series.window, atol=1e-12)
    for part in (series, read(tmp_path / "a.h5", start=0.1, stop=0.9)):
        assert np.mean(np.abs(prepare(part, 1e-3, 0.05).d) ** 2) == pytest.approx(
            0.5, rel=0.05
        )  # 4 sigma, and 0.5% loss


def test_the_band_that_the_filter_left_is_named(tmp_path):
    write(tmp_path / "a.h5", process(), **PRESET)
    series = read(tmp_path / "a.h5")
    assert series.window is None
    with pytest.raises(InputError, match=r"usable band is .* to 0\.05\d Hz"):
        prepare(series)
    kept, raw = (
        prepare(series, 0.05, series.passband[1]),
        np.fft.rfft(WHITE) * np.sqrt(0.5 / WHITE.shape[1]),
    )
    gain = np.mean(np.abs(kept.d) ** 2) / np.mean(
        np.abs(raw[:, np.rint(kept.f * 86400).astype(int)]) ** 2
    )
    assert 0.93 < gain < 1  # 0.98 falling to 0.95; the two tapers differ by 1%


def test_a_segment_left_out_is_a_gap(tmp_path, bare):
    write(tmp_path / "a.h5", process(), segment_ids=[1, 3], **PRESET)
    series = read(tmp_path / "a.h5")
    expected = bare[:, 4320:].copy()
    expected[:, 4320:8640] = np.nan
    np.testing.assert_array_equal(series.values, expected)
    assert series.t0 == 500 + 21600


@pytest.mark.parametrize("name", ["tukey", "hann", "hamming", "blackman", "blackmanharris"])
def test_an_unrecorded_window_is_not_guessed(tmp_path, name):
    write(tmp_path / "a.h5", process(window_kwargs={"window": name}))
    with pytest.raises(InputError, match="does not say how"):
        read(tmp_path / "a.h5")


def test_a_recorded_window_that_was_not_applied_is_refused(tmp_path):
    write(tmp_path / "a.h5", process(), window_kwargs={"window": "hann"})
    with pytest.raises(InputError, match="the same window_kwargs"):
        read(tmp_path / "a.h5")


@pytest.mark.parametrize(("rate", "target"), [(0.4, 0.4), (0.4, None), (4.0, 0.4)])
def test_the_passband_ends_where_the_filter_keeps_92_percent(tmp_path, rate, target):
    settings = {
        "filter_kwargs": PRESET["filter_kwargs"],
        "downsample_kwargs": {"target_fs": target},
    }
    impulse = np.zeros((3, round(40_000 * rate)))
    impulse[:, impulse.shape[1] // 2] = rate / 0.4
    filtered = process_pipeline(raw(impulse, rate), **settings)["segment0"].data["X"]
    response = np.abs(np.fft.rfft(filtered)) ** 2
    edge = np.flatnonzero(response > 0.92)[-1] / 40_000
    write(tmp_path / "b.h5", process_pipeline(raw(WHITE[:, :50_000], rate), **settings), **settings)
    assert read(tmp_path / "b.h5").passband[1] == pytest.approx(edge, rel=0.01)


def test_light_travel_times_are_read_across_the_segments(tmp_path):
    def arms(t):
        return 8.3 + 0.01 * np.arange(6) + 0.05 * np.sin(t[:, None] / 3e6 + np.arange(6))

    t = 500 + np.arange(0, 86400, 10.0)
    links = dict(zip(("12", "23", "31", "13", "32", "21"), arms(t).T, strict=True))
    write(tmp_path / "a.h5", process(), {"ltts": links, "ltt_times": t}, **PRESET)
    np.testing.assert_allclose(read(tmp_path / "a.h5").light_travel_times(t), arms(t), rtol=1e-12)
