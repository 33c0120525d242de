"""Exported covariances whiten the pixels and tiles that other people's transforms make."""

import importlib.util  # noqa: F401 (pywavelet uses it without importing it)
from types import SimpleNamespace

import h5py
import numpy as np
import pytest
import scipy.signal
import scipy.stats

import simulate
from lisa_noise import InputError, Line
from lisa_noise.export import export, tile_covariance, tiles

DT, LAYERS, STEPS, ENDS = 5.0, 1024, 256, 16
XYZ = ("X", "Y", "Z")


def stand_in(spectrum, start=0.0, lines=(), channels=XYZ):
    stop = start + LAYERS * STEPS * DT
    return SimpleNamespace(
        spectrum=spectrum, lines=lines, channels=channels, fmin=1e-3, fmax=0.07,
        start=start, stop=stop, slices=[(start, stop)], dt=DT,
    )  # fmt: skip


@pytest.fixture(scope="module")
def record():
    days = LAYERS * STEPS * DT / 86400
    noise = simulate.Noise.unequal(1)
    run = simulate.run(
        simulate.Scenario(days=days, dt=DT, fidelity="spectral", orbits="keplerian", noise=noise)
    )
    # The wavelet transform joins the record's end to its start, so both are tapered and skipped.
    taper = scipy.signal.windows.tukey(run.series.size, ENDS / STEPS)
    return stand_in(run.truth.spectrum, run.series.t0), run.series.values * taper


def assert_white(values, stored, per_tile):
    """`values` (time, frequency, channel), each of which has `per_tile` degrees of freedom."""
    inner = slice(ENDS * len(values) // STEPS, -ENDS * len(values) // STEPS)
    values, covariance = values[inner, stored["index"][:]], stored["covariance"][inner]
    white = np.linalg.solve(np.linalg.cholesky(covariance), values[..., None])[..., 0]
    power = np.einsum("tfi,tfj->ij", white, white.conj()) / white[..., 0].size
    np.testing.assert_allclose(power, np.eye(3), atol=0.02)  # five standard errors or more

    psd = np.einsum("tfii->tfi", covariance).real
    f = stored["frequency"][:]
    for near in (np.abs(f - 0.03) < 2e-3, np.abs(f - 0.06) < 2e-3):
        ratio = np.abs(values[:, near]) ** 2 / psd[:, near]
        deepest = np.take_along_axis(ratio, psd[:, near].argmin(axis=1)[:, None], axis=1)
        assert deepest.mean() == pytest.approx(1, abs=4 * np.sqrt(2 / per_tile / deepest.size))


def test_pixels_of_wdm_transform_are_whitened(record, tmp_path):
    from wdm_transform import WDM, TimeSeries

    fit, values = record
    pixels = np.asarray(WDM.from_time_series(TimeSeries(values, DT), nt=STEPS).coeffs)
    with h5py.File(export(fit, "wdm", tmp_path / "a.h5", layers=LAYERS)[0]) as stored:
        assert_white(pixels.transpose(1, 2, 0), stored, 1)


def test_pixels_of_pywavelet_are_whitened(record, tmp_path, monkeypatch):
    monkeypatch.setenv("PYWAVELET_BACKEND", "numpy")
    monkeypatch.setenv("PYWAVELET_PRECISION", "float64")
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")  # compiling takes longer than running
    from pywavelet.types import TimeSeries

    fit, values = record
    t = np.arange(values.shape[1]) * DT
    pixels = np.array([TimeSeries(x, t).to_wavelet(Nf=LAYERS).data for x in values])
    (path,) = export(fit, "wdm", tmp_path / "a.h5", layers=LAYERS, package="pywavelet")
    with h5py.File(path) as stored:
        assert_white(pixels.transpose(2, 1, 0), stored, 1)


def test_tiles_of_scipy_are_whitened(record, tmp_path):
    fit, values = record
    transform = scipy.signal.ShortTimeFFT.from_window("hann", 1 / DT, 4096, 0)
    spectra = transform.stft(values, p0=0, p1=64, k_offset=2048)
    with h5py.File(export(fit, "stft", tmp_path / "a.h5", length=4096)[0]) as stored:
        assert_white(spectra.transpose(2, 1, 0), stored, 2)


def drifting_null(f, t):
    """With a step in level."""
    t = np.asarray(t)[:, None]
    return ((f - 0.03 - 3e-10 * t) ** 4 * np.where(t < 7e5, 1, 1.05))[..., None, None] + 0j


def test_a_null_has_the_floor_that_hann_s_window_leaves():
    fit = stand_in(lambda f, t: drifting_null(f, 0 * t), channels=("X",))
    found = tile_covariance(fit, "stft", length=4000)
    # The kernel's fourth moment is the window's mean squared curvature: a third of a bin^4.
    floor = found.covariance[0, found.index == 600].real.item() / (3 / 8 * 4000 / (2 * DT))
    assert floor * (4000 * DT) ** 4 == pytest.approx(1 / 3, rel=0.01)


def test_interpolation_in_time_keeps_moving_nulls_and_steps(monkeypatch):
    fit = stand_in(drifting_null, channels=("X",))
    quick = tile_covariance(fit, "wdm", layers=LAYERS).covariance
    monkeypatch.setattr(tiles, "MOST_TILES", 1)
    np.testing.assert_allclose(quick, tile_covariance(fit, "wdm", layers=LAYERS).covariance, 5e-3)


def test_a_narrow_line_keeps_its_power():
    def spectrum(f, t):
        line = 1e-3 * scipy.stats.norm.pdf(f, 0.0123456, 5e-7)
        return np.tile(1 + line, (len(t), 1))[..., None, None] + 0j

    fit = stand_in(spectrum, lines=[Line(0.0123456, (1e-3,), 100.0)], channels=("X",))
    found = tile_covariance(fit, "wdm", layers=LAYERS, package="pywavelet")
    power = np.sum(found.covariance[5] * DT - 1) / (2 * LAYERS * DT)
    assert power == pytest.approx(1e-3, rel=0.01)


def test_tiles_that_cannot_be_made_are_refused():
    fit = stand_in(lambda f, t: -drifting_null(f, t), channels=("X",))
    for transform, options, message in [
        ("wdm", {}, "not positive definite"),
        ("wdm", {"layers": 2}, "none lies wholly in the band"),
        ("wdm", {"layers": LAYERS, "steps": 2 * STEPS}, "from 2 to 256"),
        ("wdm", {"layer": 64}, "Did you mean 'layers'"),
        ("stft", {"window": np.ones(100), "length": 200}, "200 finite weights"),
    ]:
        with pytest.raises(InputError, match=message):
            tile_covariance(fit, transform, **options)
