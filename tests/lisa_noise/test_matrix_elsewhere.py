"""The matrix model on data that have nothing to do with LISA."""

import numpy as np
import pytest
import scipy.stats

import lisa_noise
from lisa_noise.conditioning import prepare
from validation.checks import scores


def coloured(transfer, size, dt, seed):
    """A series whose one-sided spectrum is transfer(f) transfer(f)^H."""
    filters = transfer(np.fft.rfftfreq(2 * size, dt))
    white = np.fft.rfft(np.random.default_rng(seed).standard_normal((filters.shape[-1], 2 * size)))
    return lisa_noise.TimeSeries(
        np.fft.irfft(np.einsum("nij,jn->in", filters, white))[:, :size] / np.sqrt(2 * dt), dt
    )


def score(transfer, series, fmin, fmax):
    fit, f = (
        lisa_noise.fit(series, fmin=fmin, fmax=fmax, sampler="laplace"),
        prepare(series, fmin, fmax).f,
    )
    assert fit.diagnostics.converged
    return fit, scores.kl(fit.spectrum(f), transfer(f) @ transfer(f).conj().mT)


def var2(f):
    """The three-channel autoregression of Vajpeyi et al. (2026)."""
    first, second = (
        np.diag([0.4, 0.3, 0.2]),
        np.array([[-0.2, 0.5, 0], [0.4, -0.1, 0], [0, 0, -0.1]]),
    )
    sigma = np.array([[0.25, 0, 0.08], [0, 0.25, 0.08], [0.08, 0.08, 0.25]])
    lag = np.exp(-2j * np.pi * f)[:, None, None]
    return np.linalg.inv(np.eye(3) - first * lag - second * lag**2) @ np.linalg.cholesky(2 * sigma)


def test_a_vector_autoregression():
    fits, kl = zip(
        *(score(var2, coloured(var2, 16384, 1.0, seed), 0.001, 0.499) for seed in range(12)),
        strict=True,
    )
    assert not any(fit.nulls or fit.lines for fit in fits)
    assert np.mean(kl) + 2 * scipy.stats.sem(kl) <= 35  # so the mean over all seeds is under 35


def test_a_weak_narrow_noise_that_two_channels_share_is_kept():
    """The splines take up half of it, and the rest is too faint for the search for knots."""

    def transfer(f):
        floor = np.sqrt(1 + (14 / np.maximum(f, 3)) ** 6)[:, None, None]
        bump = np.sqrt(1.5 * np.exp(-0.5 * ((f - 9) / 0.5) ** 2))[:, None, None]
        return floor * (np.eye(3, 4) + bump * np.outer([0, 1, 1], [0, 0, 0, 1]))

    def coherence(spectra):
        mean = spectra.mean(axis=0)
        return abs(mean[2, 1]) ** 2 / (mean[2, 2] * mean[1, 1]).real

    f = np.linspace(8.5, 9.5, 33)
    fits = [
        score(transfer, coloured(transfer, 8192, 1 / 256, seed), 5, 120)[0] for seed in range(9)
    ]
    found = np.median([coherence(fit.spectrum(f)) for fit in fits])
    # One estimate from 31 bins scatters by 0.09, and the median of nine by 0.04.
    assert found == pytest.approx(coherence(transfer(f) @ transfer(f).mT), abs=0.15)


def test_two_channels_with_notches_that_are_not_harmonics():
    notches = np.array([[0.11, 0.1101], [0.29, 0.2897]])  # (notch, channel)

    def transfer(f):
        offset = f[:, None, None] - notches
        gain = np.prod((offset + 2e-5j) / (offset + 0.05j), axis=1)
        return gain[..., None] * np.array([[1, 0], [0.5j, 2]])

    fit, kl = score(transfer, coloured(transfer, 65536, 1.0, 0), 0.01, 0.45)
    np.testing.assert_allclose([null.frequency for null in fit.nulls], notches.ravel(), rtol=3e-4)
    assert kl <= 150


def test_ground_based_strain_whitens():
    rng = np.random.default_rng(0)
    lines = rng.uniform(15, 480, 14), 10 ** rng.uniform(1, 5, 14), 10 ** rng.uniform(-2.3, -1, 14)

    def transfer(f):
        f = np.maximum(f, 8)[:, None]
        peaks = np.sum(lines[1] / (1 + ((f - lines[0]) / lines[2]) ** 2), axis=1, keepdims=True)
        return np.sqrt(1e-47 * (1 + (f / 200) ** 2 + (40 / f) ** 4 + (16 / f) ** 24 + peaks))[
            ..., None
        ]

    noise = coloured(transfer, 65536, 1 / 1024, 1)
    mains = sum(
        3e-22 / k * np.sin(2 * np.pi * 60.013 * k * noise.dt * np.arange(noise.size))
        for k in (1, 2, 3)
    )
    series = lisa_noise.TimeSeries(noise.values + mains, noise.dt)
    fit, data = (
        lisa_noise.fit(series, fmin=12, fmax=500, sampler="laplace"),
        prepare(series, 12, 500),
    )
    power = np.abs(lisa_noise.whiten(fit, data.f, data.d)[0]) ** 2
    assert scipy.stats.kstest(power[::2], "expon").pvalue > 1e-3
    assert power.max() < np.log(len(power) / 1e-3)
    assert abs(power[:500].mean() - 1) < 4 / np.sqrt(500)  # on the wall
    assert min(abs(line.frequency - 60.013) for line in fit.lines) < data.df


def test_too_many_parameters_are_refused_at_once():
    series = lisa_noise.TimeSeries(np.random.default_rng(0).standard_normal((6, 4096)), dt=1.0)
    with pytest.raises(ValueError, match="limit is 1500"):
        lisa_noise.fit(series, fmin=0.01, fmax=0.4, matrix={"knots": 100})
