"""Laws that the library obeys on any input. pytest and `validate` both run these definitions.

Each law takes a matrix-model fit to start from and a random generator, and returns by how much it was broken.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import lisa_noise
from lisa_noise import bins
from lisa_noise import periodogram as fourier
from lisa_noise.fitting import Fit
from lisa_noise.inference import likelihood
from lisa_noise.linalg.algebra import RealImag
from lisa_noise.linalg.matrices import coherency, definite
from lisa_noise.periodogram import Periodogram
from lisa_noise.series import TimeSeries

type Generator = np.random.Generator


@dataclass(frozen=True)
class Law:
    question: str
    violation: Callable[[Fit, Generator], float]
    tolerance: float
    basis: str  # of the tolerance
    examples: int = 10  # in a run of `validate`


def _complex(rng: Generator, *shape: int) -> np.ndarray:
    return (rng.normal(size=shape) + 1j * rng.normal(size=shape)) / np.sqrt(2)


def _matrices(rng: Generator, count: int, p: int) -> np.ndarray:
    """Lopsided covariances: complex, and with unequal channels at LISA's scale."""
    root = _complex(rng, count, p, p + 2) * 1e-20 * rng.lognormal(size=(p, 1))
    return root @ root.conj().swapaxes(1, 2)


def _data(rng: Generator, f: np.ndarray, spectrum: np.ndarray) -> Periodogram:
    d = (np.linalg.cholesky(spectrum) @ _complex(rng, *spectrum.shape[:2], 1))[..., 0].T
    return Periodogram(
        f, d, tuple(map(str, range(len(d)))), f[1] - f[0], inflation=rng.uniform(1, 2)
    )


def _whittle(spectrum: np.ndarray, data: Periodogram) -> float:
    return float(likelihood.whittle(RealImag.of(spectrum), bins.unbinned(data)))


def _series(rng: Generator, size: int, p: int) -> TimeSeries:
    return TimeSeries(rng.normal(size=(p, p)) @ rng.normal(size=(p, size)), dt=rng.uniform(0.1, 5))


def _transform(series: TimeSeries) -> Periodogram:
    return fourier.periodogram(series, 0.02 / series.dt, 0.48 / series.dt)


def _far_from(fit: Fit, rng: Generator, reach: float) -> np.ndarray:
    """Parameters `reach` posterior standard deviations from the fit, each on its own."""
    return fit.theta.mean(axis=0) + reach * fit.theta.std(axis=0) * rng.normal(
        size=fit.theta.shape[1]
    )


def positive_definite(fit: Fit, rng: Generator) -> float:
    assert fit.model is not None
    f = np.concatenate(
        [
            rng.uniform(fit.fmin, fit.fmax, 200),
            [fit.fmin, fit.fmax],
            [n.frequency for n in fit.nulls],
        ]
    )
    spectrum = fit.model.spectral.evaluate(_far_from(fit, rng, rng.uniform(0, 3)), f).joined()
    scaled = coherency(spectrum)
    return (
        float(np.abs(scaled - scaled.conj().swapaxes(1, 2)).max())
        if definite(spectrum).all()
        else np.inf
    )


def scaling(_: Fit, rng: Generator) -> float:
    p = int(rng.integers(1, 5))
    series, gains = _series(rng, 128, p), 10 ** rng.uniform(-22, 3, p) * rng.choice([-1, 1], p)
    data, scaled = (
        _transform(series),
        _transform(replace(series, values=series.values * gains[:, None])),
    )
    spectrum = _matrices(rng, len(data.f), p) * 1e40
    jacobian = 2 * np.log(np.abs(gains)).sum() * len(data.f) / data.inflation
    return abs(
        (_whittle(spectrum * np.outer(gains, gains), scaled) + jacobian) / _whittle(spectrum, data)
        - 1
    )


def permuting(_: Fit, rng: Generator) -> float:
    p = int(rng.integers(2, 5))
    series, order = _series(rng, 128, p), np.roll(np.arange(p), rng.integers(1, p))
    data, moved = _transform(series), _transform(replace(series, values=series.values[order]))
    spectrum = _matrices(rng, len(data.f), p) * 1e40
    return abs(_whittle(spectrum[:, order][:, :, order], moved) / _whittle(spectrum, data) - 1)


def binning(_: Fit, rng: Generator) -> float:
    p, f = int(rng.integers(1, 5)), np.arange(1, 201) * 1e-3
    edges = np.concatenate([[0], np.sort(rng.uniform(0, 0.2, rng.integers(1, 30))), [0.21]])
    steps = _matrices(rng, len(edges) - 1, p)
    spectrum = steps[np.searchsorted(edges, f) - 1]
    data = _data(rng, f, spectrum)
    return abs(
        float(likelihood.whittle(RealImag.of(steps), bins.average(data, edges)))
        / _whittle(spectrum, data)
        - 1
    )


def dense_gaussian(_: Fit, rng: Generator) -> float:
    """A periodic series has a circulant covariance, for which Whittle's likelihood is exact."""
    p, size, dt = int(rng.integers(1, 4)), 2 * int(rng.integers(4, 12)) + 1, rng.uniform(0.1, 5)
    values = rng.normal(size=(p, size))
    data = fourier.periodogram(
        TimeSeries(values, dt, window=np.ones(size)), 0.5 / size / dt, 0.5 / dt
    )
    lags = np.subtract.outer(np.arange(size), np.arange(size))

    def excess(spectrum: np.ndarray) -> float:
        """The dense ln L less Whittle's, which must not depend on the spectrum."""
        by_lag = np.fft.irfft(np.concatenate([np.eye(p)[None], spectrum]), size, axis=0) / (2 * dt)
        covariance, x = by_lag[lags].transpose(2, 0, 3, 1).reshape(p * size, -1), values.ravel()
        return -(
            np.linalg.slogdet(covariance)[1] + x @ np.linalg.solve(covariance, x)
        ) / 2 - _whittle(spectrum, data)

    return abs(
        excess(_matrices(rng, size // 2, p) * 1e40) - excess(_matrices(rng, size // 2, p) * 1e40)
    )


def gradient(fit: Fit, rng: Generator) -> float:
    assert fit.model is not None
    shape, f = fit.model.spectral, (fit.model.edges[1:] + fit.model.edges[:-1]) / 2
    one, other = fit.theta[rng.choice(len(fit.theta), 2, replace=False)]
    weight = np.diff(fit.model.edges) / fit.df
    density = likelihood.Likelihood(shape, bins.Bins(f, weight, shape.evaluate(other, f)))
    score = density.expansion(one).score
    step = 2e-3 * (other - one)
    ahead, behind = (density(one + sign * step) for sign in (1, -1))
    return abs((ahead - behind) / (2 * score @ step) - 1)


def taper(_: Fit, rng: Generator) -> float:
    """Noise through a filter with a zero: away from it, any gentle taper shows the filter's spectrum."""
    size, null, dt = (
        2**16,
        rng.uniform(0.1, 0.4),
        rng.uniform(0.1, 5),
    )  # the null in cycles per sample
    values = np.convolve(rng.normal(size=size + 2), [1, -2 * np.cos(2 * np.pi * null), 1], "valid")
    window = np.sin(np.pi * (np.arange(size) + 0.5) / size) ** rng.uniform(1, 3)
    errors = []
    for series in (TimeSeries(values, dt), TimeSeries(values * window, dt, window=window)):
        data = _transform(series)
        expected = (
            2 * dt * (2 * np.cos(2 * np.pi * data.f * dt) - 2 * np.cos(2 * np.pi * null)) ** 2
        )
        outside = np.abs(data.f - null / dt) > 50 * data.df
        ratio = np.abs(data.d[0, outside]) ** 2 / expected[outside]
        errors.append(abs(ratio.mean() - 1) * np.sqrt(len(ratio) / data.inflation))
    return float(max(errors))


def delay(_: Fit, rng: Generator) -> float:
    """If the second channel lags the first by tau, the phase of S_12 is +2 pi f tau."""
    size, lag, dt = 4096, int(rng.integers(1, 9)), rng.uniform(0.1, 5)
    values = rng.normal(size=size + lag)
    data = _transform(TimeSeries([values[lag:], values[:-lag]], dt))
    cross = bins.unbinned(data).power.joined()[:, 0, 1]
    turned = np.sum(cross * np.exp(-2j * np.pi * data.f * lag * dt)) / np.abs(cross).sum()
    return float(abs(turned - 1))


def save_and_load(fit: Fit, rng: Generator) -> float:
    moved = replace(
        fit,
        start=fit.start + rng.uniform(0, 1e6),
        settings=replace(fit.settings, seed=int(rng.integers(99))),
    )
    with TemporaryDirectory() as folder:
        moved.save(Path(folder, "fit.nc"))
        loaded = lisa_noise.load(Path(folder, "fit.nc"))
    if any(
        getattr(loaded, name) != getattr(moved, name)
        for name in ("start", "settings", "channels", "nulls")
    ):
        return np.inf
    f = rng.uniform(fit.fmin, fit.fmax, 50)
    return float(np.abs(loaded.draws(f, 3) / fit.draws(f, 3) - 1).max())


ROUNDING = "rounding in float64, with room for ill-conditioned draws."
LAWS = {
    "positive_definite": Law(
        "Is the matrix model Hermitian and positive definite for any parameters?",
        positive_definite,
        1e-9,
        ROUNDING,
    ),
    "scaling": Law(
        "Does scaling the channels change ln L by the Jacobian alone?", scaling, 1e-8, ROUNDING
    ),
    "permuting": Law("Does permuting the channels leave ln L as it is?", permuting, 1e-8, ROUNDING),
    "binning": Law(
        "Is the binned ln L the unbinned one, where S is constant in each bin?",
        binning,
        1e-8,
        ROUNDING,
    ),
    "dense_gaussian": Law(
        "Is ln L that of a dense Gaussian in time?", dense_gaussian, 1e-7, ROUNDING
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
        "six standard errors of the mean power, which is 2.4% under the default taper; that taper takes away 6%.",
        examples=5,
    ),
    "delay": Law(
        "Does a delayed channel give the phase the right sign?",
        delay,
        0.02,
        "the taper moves by up to 8 samples in 4,096 between the channels; the wrong sign gives about 1.",
    ),
    "save_and_load": Law(
        "Is a fit the same after saving and loading?", save_and_load, 1e-12, ROUNDING, examples=2
    ),
}
