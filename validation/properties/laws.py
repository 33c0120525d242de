"""Laws that the library obeys on any input. pytest and `validate` both run these definitions.

Each law takes a fit of the matrix model to start from, and a function that draws from a strategy.
It returns by how much it was broken.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from hypothesis import strategies as st

import lisa_noise
from lisa_noise import bins, conditioning
from lisa_noise import periodogram as fourier
from lisa_noise.fitting import Fit
from lisa_noise.inference import likelihood
from lisa_noise.linalg.algebra import RealImag
from lisa_noise.linalg.matrices import coherency, definite
from lisa_noise.periodogram import Periodogram
from lisa_noise.series import TimeSeries
from validation.properties import strategies as given
from validation.properties.strategies import LISA_ASD, Noise

type Draw = Callable[[str, st.SearchStrategy], Any]  # the name is for the report


@dataclass(frozen=True)
class Law:
    """A law, and how far it may seem broken."""

    question: str
    violation: Callable[[Fit, Draw], float]
    tolerance: float
    basis: str  # of the tolerance
    examples: int = 10  # in a run of `validate`


def _whittle(spectrum: np.ndarray, data: Periodogram) -> float:
    return float(likelihood.whittle(RealImag.of(spectrum), bins.unbinned(data)))


def _transform(noise: Noise) -> Periodogram:
    return fourier.periodogram(noise.series(), *noise.band)


def _data_and_spectrum(draw: Draw, least_channels: int = 1) -> tuple[Noise, np.ndarray]:
    p = draw("channels", given.channel_counts(least_channels))
    noise = draw("noise", given.noises(p))
    return noise, draw("spectrum", given.spectra(p)).on(len(_transform(noise).f))


def _frequencies(fit: Fit, draw: Draw) -> np.ndarray:
    """Some across a part of the fit's band, with its ends, its nulls and its lines [Hz]."""
    low, high = 2 * np.array(draw("band", given.bands()))
    part = fit.fmin * (fit.fmax / fit.fmin) ** np.linspace(low, high, 50)
    features = [null.frequency for null in fit.nulls] + [line.frequency for line in fit.lines]
    return np.clip([*part, 0, np.inf, *features], fit.fmin, fit.fmax)


def positive_definite(fit: Fit, draw: Draw) -> float:
    """Parameters that each lie some standard deviations from the fit still give a covariance."""
    assert fit.model is not None
    rng = np.random.default_rng(draw("seed", given.seeds))
    offset = draw("standard deviations", st.floats(0, 3)) * rng.normal(size=fit.theta.shape[1])
    theta = fit.theta.mean(axis=0) + offset * fit.theta.std(axis=0)
    spectrum = fit.model.spectral.evaluate(theta, _frequencies(fit, draw), fit.stretch).joined()
    if not definite(spectrum).all():
        return np.inf
    scaled = coherency(spectrum)
    return float(np.abs(scaled - scaled.conj().swapaxes(1, 2)).max())


def scaling(_: Fit, draw: Draw) -> float:
    """Gains on the channels, down to LISA's scale, change ln L by their Jacobian."""
    noise, spectrum = _data_and_spectrum(draw)
    gains = LISA_ASD * 10 ** draw("decades", given.numbers(len(noise.mixing), 10.0))
    data, scaled = _transform(noise), _transform(noise.through(np.diag(gains)))
    jacobian = 2 * np.log(gains).sum() * len(data.f) / data.inflation
    after = _whittle(spectrum * np.outer(gains, gains), scaled) + jacobian
    return abs(after - _whittle(spectrum, data)) / len(data.f)


def permuting(_: Fit, draw: Draw) -> float:
    """The order of the channels does not matter."""
    noise, spectrum = _data_and_spectrum(draw, least_channels=2)
    p = len(noise.mixing)
    swap = np.eye(p)[draw("order", st.permutations(range(p)))]
    data, moved = _transform(noise), _transform(noise.through(swap))
    return abs(_whittle(swap @ spectrum @ swap.T, moved) - _whittle(spectrum, data)) / len(data.f)


def binning(_: Fit, draw: Draw) -> float:
    """Averaging the periodogram loses nothing where the spectrum is constant."""
    noise, spectrum = _data_and_spectrum(draw)
    data = _transform(noise)
    cuts = draw("cuts", st.sets(st.integers(1, len(data.f) - 1), max_size=len(data.f) // 2))
    first = np.array([0, *sorted(cuts)])
    edges = np.append(data.f[first], data.f[-1] + data.df) - data.df / 2
    binned = float(likelihood.whittle(RealImag.of(spectrum[first]), bins.average(data, edges)))
    steps = spectrum[first][np.searchsorted(edges, data.f) - 1]
    return abs(binned - _whittle(steps, data)) / len(data.f)


def dense_gaussian(_: Fit, draw: Draw) -> float:
    """A periodic series has a circulant covariance, for which Whittle's likelihood is exact."""
    p = draw("channels", given.channel_counts(most=3))
    noise = draw("noise", given.noises(p, 8, 24))
    size, dt = noise.size | 1, noise.dt  # an odd size has no bin at Nyquist
    values = replace(noise, size=size).series().values
    data = fourier.periodogram(
        TimeSeries(values, dt, window=np.ones(size)), 0.5 / size / dt, 0.5 / dt
    )
    lags, x = np.subtract.outer(np.arange(size), np.arange(size)), values.ravel()

    def excess(spectrum: np.ndarray) -> float:
        """The dense ln L less Whittle's, which must not depend on the spectrum."""
        by_lag = np.fft.irfft(np.concatenate([np.eye(p)[None], spectrum]), size, axis=0) / (2 * dt)
        covariance = by_lag[lags].transpose(2, 0, 3, 1).reshape(p * size, -1)
        dense = -(np.linalg.slogdet(covariance)[1] + x @ np.linalg.solve(covariance, x)) / 2
        return dense - _whittle(spectrum, data)

    white = np.tile(np.eye(p, dtype=complex), (size // 2, 1, 1))
    return abs(excess(draw("spectrum", given.spectra(p)).on(size // 2)) - excess(white)) / size


def gradient(fit: Fit, draw: Draw) -> float:
    """The score at one draw, for data that follow another, is the slope of ln L towards it."""
    assert fit.model is not None
    spectral, edges = fit.model.spectral, fit.model.edges
    two = st.lists(st.integers(0, len(fit.theta) - 1), min_size=2, max_size=2, unique=True)
    one, other = fit.theta[draw("draws", two)]
    if np.array_equal(one, other):  # a chain may repeat a draw
        return 0.0
    f = (edges[1:] + edges[:-1]) / 2
    data = bins.Bins(f, np.diff(edges) / fit.df, spectral.evaluate(other, f, fit.stretch))
    ln_l = likelihood.Likelihood(spectral, [bins.TimeSlice(fit.stretch, edges, data)])
    step = 2e-3 * (other - one)
    return abs((ln_l(one + step) - ln_l(one - step)) / (2 * ln_l.expansion(one).score @ step) - 1)


def taper(_: Fit, draw: Draw) -> float:
    """Away from the zero of a filter, any gentle taper shows the spectrum of its output."""
    size, dt = 2**16, draw("dt", given.sampling_intervals)
    null = draw("null [cycles per sample]", st.floats(0.1, 0.4))
    white = np.random.default_rng(draw("seed", given.seeds)).normal(size=size + 2)
    values = np.convolve(white, [1, -2 * np.cos(2 * np.pi * null), 1], "valid")
    window = np.sin(np.pi * (np.arange(size) + 0.5) / size) ** draw("power", st.floats(1, 3))
    errors = []
    for series in (TimeSeries(values, dt), TimeSeries(values * window, dt, window=window)):
        data = fourier.periodogram(series, 0.02 / dt, 0.48 / dt)
        gain = 2 * np.cos(2 * np.pi * data.f * dt) - 2 * np.cos(2 * np.pi * null)
        outside = np.abs(data.f - null / dt) > 50 * data.df
        ratio = np.abs(data.d[0, outside]) ** 2 / (2 * dt * gain[outside] ** 2)
        errors.append(abs(ratio.mean() - 1) * np.sqrt(len(ratio) / data.inflation))
    return float(max(errors))


def delay(_: Fit, draw: Draw) -> float:
    """If the second channel lags the first by tau, the phase of S_12 is +2 pi f tau."""
    noise, lag = draw("noise", given.noises(1, 4096, 8192)), draw("lag", st.integers(1, 8))
    (values,) = noise.series().values
    data = fourier.periodogram(TimeSeries([values[lag:], values[:-lag]], noise.dt), *noise.band)
    cross = bins.unbinned(data).power.joined()[:, 0, 1]
    turned = np.sum(cross * np.exp(-2j * np.pi * data.f * lag * noise.dt)) / np.abs(cross).sum()
    return float(abs(turned - 1))


def gaps(_: Fit, draw: Draw) -> float:
    """Conditioning lists the gaps, leaves no NaN, and does the same in any unit."""
    p = draw("channels", given.channel_counts(most=3))
    noise = draw("noise", given.noises(p, 2048, 4096))
    missing = draw("gaps", given.gaps(noise.size))
    series, scaled = noise.series(missing), noise.through(LISA_ASD * np.eye(p)).series(missing)
    low, high = noise.band
    one, other = (conditioning.condition(x, low, high, transients=False) for x in (series, scaled))
    listed = sum(gap.stop - gap.start for gap in one.gaps) / noise.dt
    if round(listed) != np.isnan(series.values[0]).sum():
        return np.inf
    d = one.periodogram.d
    return float(np.abs(other.periodogram.d / LISA_ASD - d).max() / d.std())


def save_and_load(fit: Fit, draw: Draw) -> float:
    """A fit that was loaded gives the draws of the one that was saved."""
    saved = replace(fit, settings=replace(fit.settings, seed=draw("seed", st.integers(0, 99))))
    with TemporaryDirectory() as folder:
        saved.save(Path(folder, "fit.nc"))
        loaded = lisa_noise.load(Path(folder, "fit.nc"))
    names = "start", "settings", "channels", "nulls", "lines", "transients"
    if any(getattr(loaded, name) != getattr(saved, name) for name in names):
        return np.inf
    f = _frequencies(fit, draw)
    expected = saved.draws(f, 3)
    size = np.abs(expected).max(axis=(-2, -1), keepdims=True)
    return float(np.abs((loaded.draws(f, 3) - expected) / size).max())


ROUNDING = "rounding in float64, with room for ill-conditioned matrices."
LAWS = {
    "positive_definite": Law(
        "Is the matrix model Hermitian and positive definite for any parameters?",
        positive_definite,
        1e-9,
        ROUNDING,
    ),
    "scaling": Law(
        "Does scaling the channels change ln L by the Jacobian alone?", scaling, 1e-6, ROUNDING
    ),
    "permuting": Law("Does permuting the channels leave ln L as it is?", permuting, 1e-6, ROUNDING),
    "binning": Law(
        "Is the binned ln L the unbinned one, where S is constant in each bin?",
        binning,
        1e-6,
        ROUNDING,
    ),
    "dense_gaussian": Law(
        "Is ln L that of a dense Gaussian in time?", dense_gaussian, 1e-6, ROUNDING
    ),
    "gradient": Law(
        "Does the gradient agree with finite differences?",
        gradient,
        1e-3,
        "the error of a central difference over 0.2% of the distance between two draws.",
        examples=4,
    ),
    "taper": Law(
        "Is the spectrum the same under any taper, outside the nulls' cores?",
        taper,
        6.0,
        "six standard errors of the mean power. That is 2.4% under the default taper, which takes "
        "away 6%.",
        examples=5,
    ),
    "delay": Law(
        "Does a delayed channel give the phase the right sign?",
        delay,
        0.02,
        "the taper moves by up to 8 samples in 4,096 between the channels. The wrong sign gives "
        "0.1 to 2.",
    ),
    "gaps": Law(
        "Does conditioning list every gap, and treat it alike in any unit?",
        gaps,
        1e-6,
        ROUNDING,
        examples=4,
    ),
    "save_and_load": Law(
        "Is a fit the same after saving and loading?", save_and_load, 1e-12, ROUNDING, examples=2
    ),
}
