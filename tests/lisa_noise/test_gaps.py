"""Missing samples are integrated out as a dense Gaussian calculation would do it."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.signal
from hypothesis import example, given, settings
from hypothesis import strategies as st

import lisa_noise
import simulate
from lisa_noise import TimeSeries
from lisa_noise.basis import rotate_series
from lisa_noise.conditioning import Conditioned, condition
from lisa_noise.conditioning.missing import find_missing
from lisa_noise.conditioning.precision import Precision
from lisa_noise.constants import AET
from lisa_noise.inference.gaps import whitened_bins, without_gaps
from lisa_noise.inference.likelihood import whittle
from lisa_noise.linalg.matrices import smallest_eigenvalue, split

SIZE = 256
QUICK = settings(max_examples=15, deadline=None, derandomize=True, database=None)


def gaps(size, most=5, longest=8):
    """Masks of missing samples. They shrink towards one sample at the start."""

    def mask(spans):
        missing = np.zeros(size, bool)
        for start, length in spans:
            missing[start : start + length] = True
        return missing

    span = st.tuples(st.integers(0, size - 1), st.integers(1, longest))
    return st.lists(span, min_size=1, max_size=most).map(mask)


def with_a_null(channels):
    """A lopsided complex spectrum (bin, p, p) from zero to Nyquist, with a null 40 dB deep."""
    z = np.exp(-2j * np.pi * np.fft.rfftfreq(SIZE))[:, None, None]
    now, before = np.random.default_rng(channels).normal(size=(2, channels, channels))
    transfer = (3 * np.eye(channels) + now + 0.5 * before * z) * (1 - z + 0.98 * z**2)
    return transfer @ transfer.conj().mT


def dense_covariance(spectrum):
    """Of all samples, with the channel as the faster index."""
    by_lag = np.fft.irfft(spectrum, SIZE, axis=0)
    blocks = by_lag[np.subtract.outer(np.arange(SIZE), np.arange(SIZE))]
    return blocks.swapaxes(1, 2).reshape(SIZE * spectrum.shape[1], -1)


def draw(spectrum):
    covariance = dense_covariance(spectrum)
    return np.linalg.cholesky(covariance) @ np.random.default_rng(0).normal(size=len(covariance))


def with_gaps(series, starts, length):
    values = series.values.copy()
    values[:, np.add.outer(starts, np.arange(length))] = np.nan
    return replace(series, values=values)


@QUICK
@given(st.integers(1, 3), gaps(SIZE))
def test_the_holes_get_their_conditional_mean_and_covariance(channels, missing):
    spectrum, lost = with_a_null(channels), np.repeat(missing, channels)
    covariance, x = dense_covariance(spectrum), draw(spectrum)
    regression = np.linalg.solve(covariance[~lost][:, ~lost], covariance[~lost][:, lost]).T
    error = covariance[lost][:, lost] - regression @ covariance[~lost][:, lost]
    holes = np.flatnonzero(missing)
    precision = Precision(np.linalg.inv(spectrum).transpose(1, 2, 0), holes, SIZE, coupled=True)

    d = np.fft.rfft(np.where(lost, 0, x).reshape(SIZE, -1).T, norm="ortho")
    miss = precision.solve(d, 1e-12).ravel() - regression @ x[~lost]
    assert miss @ np.linalg.solve(error, miss) < 1e-8

    waves = np.exp(-2j * np.pi * np.outer(np.fft.rfftfreq(SIZE), holes)) / np.sqrt(SIZE)
    error = error.reshape(len(holes), channels, len(holes), channels)
    expected = np.einsum("fs,sitj,ft->fij", waves, error, waves.conj(), optimize=True)
    found = precision.error_spectrum(np.ones(len(holes)), slice(None)).transpose(2, 0, 1)
    assert np.abs(np.linalg.solve(spectrum, found - expected)).max() < 0.03  # of a bin


@QUICK
@given(st.integers(1, 3), gaps(SIZE, most=3))
@example(2, np.arange(SIZE) % 12 < 2)  # so many gaps that they hide the null
def test_the_bins_have_the_gradient_of_the_exact_likelihood(channels, missing):
    spectrum, seen = with_a_null(channels), ~np.repeat(missing, channels)
    x = draw(spectrum)
    spectrum[0] *= 1e4  # nothing below the band is trusted
    bump = 1e-4 * np.exp(-(((np.arange(len(spectrum)) - 45) / 10) ** 2))[:, None, None]
    column = spectrum[:, :, :1]
    changed = spectrum + bump * column @ column.conj().mT / spectrum[:, :1, :1]

    def exact(matrix):
        covariance = dense_covariance(matrix)[seen][:, seen]
        chi_squared = x[seen] @ np.linalg.solve(covariance, x[seen])
        return -(np.linalg.slogdet(covariance)[1] + chi_squared) / 2

    series = TimeSeries(np.where(seen, x, 0).reshape(SIZE, -1).T, dt=0.5, window=np.ones(SIZE))
    data = Conditioned.of(series, band=(1e-3, 1.0), holes=np.flatnonzero(missing))
    bins = without_gaps(data, split(spectrum[1:])).bins
    ours = whittle(split(changed[1:]), bins) - whittle(split(spectrum[1:]), bins)
    scatter = np.sqrt(np.sum(bump**2))
    assert abs(ours - (exact(changed) - exact(spectrum))) < 0.05 * scatter


@QUICK
@given(gaps(4000, longest=300), st.sampled_from(["zeros", "last value", "line"]))
def test_a_gap_that_was_papered_over_is_found(missing, filler):
    missing = np.convolve(missing, np.ones(20), "same") > 0
    missing[[0, -1]] = False
    x, there = np.random.default_rng(0).normal(size=4000), np.flatnonzero(~missing)
    fillers = {
        "zeros": 0.0,
        "last value": x[there[np.searchsorted(there, np.arange(4000), "right") - 1]],
        "line": np.interp(np.arange(4000), there, x[there]),
    }
    papered = np.where(missing, fillers[filler], x).astype(np.float32)
    found = find_missing(TimeSeries(papered, 1.0))
    short = np.convolve(missing, np.ones(16), "same") < 16  # cut off by an end of the record
    assert found[missing & ~short].all()
    assert not found[np.convolve(missing, np.ones(3), "same") == 0].any()


@pytest.mark.parametrize("sigma", [0.17, 0.25, 1.0, 4.0])
def test_coarse_digitising_is_no_gap_but_a_long_silence_is(sigma):
    x = np.round(sigma * np.random.default_rng(0).normal(size=100_000))
    assert not find_missing(TimeSeries(x, 1.0)).any()
    x[50_000:70_000] = 0.0
    assert find_missing(TimeSeries(x, 1.0))[50_000:70_000].all()


def test_a_fifth_of_the_samples_may_be_missing_at_random():
    rng = np.random.default_rng(1)
    x = scipy.signal.lfilter([1], [1, -0.9], rng.normal(size=8192))
    data = condition(TimeSeries(np.where(rng.random(8192) < 0.2, np.nan, x), 1.0), 5e-3, 0.5)
    truth = 2 / np.abs(1 - 0.9 * np.exp(-2j * np.pi * data.periodogram.f)) ** 2
    white, kept = whitened_bins(data, truth[:, None, None] + 0j)
    assert kept.mean() == pytest.approx(0.8, abs=0.02)
    power = np.average(np.abs(white) ** 2, weights=kept)
    assert power == pytest.approx(1, abs=4 / np.sqrt(kept.sum()))


def test_a_conditioned_series_is_not_conditioned_twice():
    gappy = with_gaps(
        TimeSeries(np.random.default_rng(0).normal(size=(3, 20_000)), 2.0), [5000], 50
    )
    data = condition(gappy)
    assert condition(data) is data
    assert [(gap.start, gap.stop) for gap in data.gaps] == [(10_000, 10_100)]
    np.testing.assert_array_equal(condition(data, 1e-3, 0.1).holes, np.arange(5000, 5050))
    assert np.isnan(gappy.values).sum() == 150
    np.testing.assert_allclose(
        condition(rotate_series(gappy, AET)).values, rotate_series(data, AET).values, atol=0.05
    )


@pytest.fixture(scope="module")
def week():
    """A week with one gap of 7 hours and 28 of 100 s, and its true spectrum."""
    run = simulate.run(simulate.Scenario(fidelity="spectral", orbits="keplerian", seed=11))
    starts = np.random.default_rng(2).integers(0, run.series.size - 50, 28)
    data = condition(with_gaps(with_gaps(run.series, starts, 50), [120_000], 12_600))
    return data, run.truth.over(data).spectrum(data.periodogram.f)


def test_a_week_with_gaps_whitens_under_the_truth_and_not_under_a_wrong_estimate(week):
    data, truth = week
    assert not data.transients
    f, (white, kept) = data.periodogram.f, whitened_bins(data, truth)
    for top in (3e-4, 1e-3, 0.1):  # the last row is the quietest combination
        power = np.average(np.abs(white[-1, f < top]) ** 2, weights=kept[-1, f < top])
        assert abs(power - 1) < 4 * np.sqrt(data.periodogram.inflation / kept[-1, f < top].sum())
    low = f < 2e-4
    assert kept[-1, low].mean() < 0.85 < kept[0, low].mean()
    white, kept = whitened_bins(data, truth * np.where(f < 1e-3, 2, 1)[:, None, None])
    assert np.mean(np.abs(white[-1, f < 8e-4]) ** 2) == pytest.approx(0.5, abs=0.11)  # four sigma


def test_a_week_with_gaps_is_fitted_and_updated(week):
    data, truth = week
    f = data.periodogram.f
    fit = lisa_noise.fit(data, sampler="laplace")
    for estimate in (fit.spectrum(f), fit.update(data).spectrum(f)):
        ratio = np.linalg.solve(estimate, truth)
        assert np.sum(np.einsum("fii->f", ratio).real - np.linalg.slogdet(ratio)[1] - 3) < 150
        quietest = np.log(smallest_eigenvalue(estimate) / smallest_eigenvalue(truth))[f < 1e-3]
        assert abs(quietest.mean()) < 4 * np.sqrt(data.periodogram.inflation / len(quietest))
