"""The search for narrow lines, on white noise whose continuum is known."""

import numpy as np
import pytest

import lisa_noise
from lisa_noise.bins import unbinned
from lisa_noise.linalg.algebra import RealImag
from lisa_noise.models.lines import search as line_search
from lisa_noise.models.lines.draws import LineErrors
from lisa_noise.models.lines.profiles import Lines
from lisa_noise.periodogram import periodogram
from lisa_noise.stretch import tukey

SIZE = 2**14


def flat(f, *draws):
    re = np.broadcast_to(2 * np.eye(3)[..., None], (*draws, 3, 3, len(f))).copy()
    return RealImag(re, np.zeros_like(re))


def with_sinusoids(frequencies, snr, seed=0):
    """Each sinusoid has a direction of its own among the channels."""
    values = np.random.default_rng(seed).standard_normal((3, SIZE))
    for frequency, loudness in np.broadcast(frequencies, snr):
        a = np.random.default_rng(int(frequency * 1e9)).standard_normal((3, 2)) @ [1, 1j]
        a *= loudness * np.sqrt(2 / SIZE) / np.linalg.norm(a)
        values += (a[:, None] * np.exp(2j * np.pi * frequency * np.arange(SIZE))).real
    return periodogram(lisa_noise.TimeSeries(values, dt=1.0), 0.01, 0.49)


def search(data, earlier=None):
    earlier = Lines.none(data) if earlier is None else earlier
    return line_search.search(data, flat(data.f), earlier, np.ones(len(data.f), bool))


def test_new_residuals_drop_keep_and_add_lines():
    first = search(with_sinusoids([0.1234, 0.2345], 60))
    second = search(with_sinusoids([0.2345, 0.3456], 60), first)
    np.testing.assert_allclose(np.sort(first.frequency), [0.1234, 0.2345], atol=0.2 / SIZE)
    np.testing.assert_allclose(np.sort(second.frequency), [0.2345, 0.3456], atol=0.2 / SIZE)
    assert not len(search(with_sinusoids([], []), second))


@pytest.mark.parametrize("snr", [300, 1e5])
def test_a_loud_sinusoid_has_its_power(snr):
    """The noise in its sidelobes moves the fitted power by 6%, and by 25% at an SNR of 30."""
    power = np.sum(np.abs(search(with_sinusoids([0.1234], snr)).amplitude) ** 2)
    assert power / (snr**2 / SIZE) == pytest.approx(1, abs=0.25)


def test_crowded_lines_stay_narrow_and_leave_the_continuum_its_data():
    """One line in every 50 Fourier bins. Fitted one by one, the first would cover the others."""
    rng = np.random.default_rng(1)
    true = 0.1 + (50 * np.arange(40) + rng.uniform(0, 40, 40)) / SIZE
    data = with_sinusoids(true, 10 ** rng.uniform(1.3, 2.3, 40))
    lines = search(data, search(data))
    assert np.abs(lines.frequency[:, None] - true).min(axis=0).max() < 1 / SIZE
    assert lines.width.sum(axis=1).max() < 2 / SIZE
    rest = line_search.without(lines, flat(data.f), unbinned(data))
    weight = rest.weight * (true[0] < data.f) * (data.f < true[-1])
    assert weight.sum() > 500
    level = np.average(np.trace(rest.power.re) / 6, weights=weight)
    assert abs(level - 1) < 4 / np.sqrt(3 * weight.sum())


def test_too_many_lines_are_refused_by_the_limit(monkeypatch):
    monkeypatch.setattr(line_search, "MAX_LINES", 5)
    with pytest.raises(lisa_noise.InputError, match="more than 5 narrow lines"):
        search(with_sinusoids(np.linspace(0.1, 0.4, 6), 60))


@pytest.mark.filterwarnings("error")
def test_a_line_that_hides_the_noise_to_the_last_digit_is_refused():
    with pytest.raises(lisa_noise.InputError, match="too loud or too crowded"):
        search(with_sinusoids([0.1234, 0.125], 1e13))


def test_a_sinusoids_profile_is_the_windows_kernel():
    lines, offset = Lines.none(with_sinusoids([], [])), (np.arange(-8, 9) + 0.3) / SIZE
    window = tukey(SIZE)
    kernel = np.abs(np.exp(2j * np.pi * offset[:, None] * np.arange(SIZE)) @ window) ** 2
    expected, width = kernel / np.sum(window**2), np.full(2, 1e-9 / SIZE)
    np.testing.assert_allclose(lines.profile_and_slopes(offset, width)[0], expected, rtol=0.02)
    np.testing.assert_allclose(lines.profile(offset, width), expected, atol=0.003 * expected.max())


@pytest.mark.parametrize("width", [(0.3, 0.7), (6.0, 2.0)])
def test_the_slopes_of_a_profile_are_its_differences(width):
    lines, offset = Lines.none(with_sinusoids([], [])), (np.arange(-30, 31) + 0.3) / SIZE
    width, step = np.array(width) / SIZE, 1e-6
    rows = lines.profile_and_slopes(offset, width)
    for slope, (shift, *wider) in zip(rows[1:], step * np.eye(3), strict=True):
        moved = lines.profile_and_slopes(offset - shift / SIZE, width * np.exp(wider))[0]
        np.testing.assert_allclose((moved - rows[0]) / step, slope, atol=1e-3 * rows[0].max())


def test_the_same_generator_draws_the_same_lines_at_any_frequencies():
    errors = LineErrors.of(search(with_sinusoids([0.1, 0.3], [60, 30])), flat, (0.01, 0.49))
    both, last, other = (
        errors.added_to(flat(f, 5), np.array(f), np.random.default_rng(seed)).re[..., -1]
        for f, seed in (([0.1, 0.3], 0), ([0.3], 0), ([0.3], 1))
    )
    np.testing.assert_array_equal(both, last)
    assert not np.any(last == other)
