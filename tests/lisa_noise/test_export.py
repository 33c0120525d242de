"""Exports, read back by their real readers. The exact covariance stands in for a fit: its nulls are the sharpest."""

from types import SimpleNamespace

import h5py
import numpy as np
import pytest

import simulate
from lisa_noise import InputError
from lisa_noise.basis import XYZ_TO_AET, rotate_spectrum
from lisa_noise.constants import AET
from lisa_noise.export import FORMATS, export
from lisa_noise.globalfit import inverse_covariance
from lisa_noise.linalg.matrices import whitener
from lisa_noise.readers.estimate import is_noise_estimate, read_noise_estimate

DURATION = 2 * 86400
BINS = np.arange(18, 17281) / DURATION


@pytest.fixture(scope="module")
def fit():
    scenario = simulate.Scenario(
        days=2, fidelity="spectral", orbits="keplerian", noise=simulate.Noise.unequal(1)
    )
    truth = simulate.check(scenario).truth
    return SimpleNamespace(
        spectrum=truth.spectrum, nulls=truth.nulls(), lines=(), channels=("X", "Y", "Z"),
        fmin=1e-4, fmax=0.1, start=1e6, stop=1e6 + DURATION,
    )  # fmt: skip


def changed(fit, **changes):
    return SimpleNamespace(**vars(fit) | changes)


def loss(estimate, exact):
    """KL to second order [nats]."""
    white = whitener(exact)
    return np.sum(np.abs(white @ (estimate - exact) @ white.conj().mT) ** 2) / 2


def test_mojito_reads_the_estimate_in_hertz(fit, tmp_path):
    from mojito import MojitoL1File

    (path,) = export(fit, "mojito", tmp_path / "noise.h5")
    with MojitoL1File(path) as file:
        estimates = file.noise_estimates
        exact = fit.spectrum(estimates.freq_sampling.f()) * file.laser_frequency**2
        assert estimates.time_sampling.t0 == fit.start
        assert loss(estimates.xyz[:][0], exact) < 1e-6
        assert loss(XYZ_TO_AET.T @ estimates.aet[:][0] @ XYZ_TO_AET, exact) < 1e-6


def test_a_mojito_estimate_comes_back_with_its_nulls(fit, tmp_path):
    rotated = changed(
        fit, channels=AET, spectrum=lambda f: rotate_spectrum(fit.spectrum(f), fit.channels, AET)
    )
    (path,) = export(rotated, "mojito", tmp_path / "noise.h5")
    estimate = read_noise_estimate(path)
    assert is_noise_estimate(path)
    assert (estimate.channels, estimate.fmin, estimate.fmax) == (fit.channels, 1e-4, 0.1)
    assert loss(estimate.spectrum(BINS), fit.spectrum(BINS)) < 1
    with pytest.raises(InputError, match="does not extrapolate"):
        estimate.spectrum([0.11])
    with h5py.File(path, "r+") as file:
        file["noise_estimates"].attrs["lisa_noise_format"] = 2
    with pytest.raises(InputError, match="format version 2"):
        read_noise_estimate(path)


def test_an_estimate_is_picked_by_time(tmp_path):
    path = tmp_path / "other.h5"
    with h5py.File(path, "w") as file:
        file.attrs["laser_frequency"] = 10.0
        file["noise_estimates/XYZ"] = (
            np.array([100, 200, 600])[:, None, None, None] * np.ones((5, 1, 1)) * np.eye(3)
        )
        file.create_group("noise_estimates/sampling").attrs.update(t0=50.0, dt=10.0, size=3)
        file.create_group("noise_estimates/log_frequency_sampling").attrs.update(
            fmin=1e-4, fmax=1.0, size=5
        )
    levels = [
        read_noise_estimate(path, time).spectrum(0.02)[0, 1, 1] for time in (0, 62, 1e9, None)
    ]
    np.testing.assert_allclose(levels, [1, 2, 6, 3])


def test_the_lisatools_array_is_on_the_fourier_bins(fit, tmp_path):
    stored = np.load(export(fit, "lisatools", tmp_path / "noise")[0])
    np.testing.assert_array_equal(stored["frequencies"], BINS)
    np.testing.assert_array_equal(stored["covariance"][0, 2], fit.spectrum(BINS)[:, 0, 2])


def test_lisatools_inverts_it_as_we_do(fit, tmp_path):
    sensitivity = pytest.importorskip("lisatools.sensitivity")
    stored = np.load(export(fit, "lisatools", tmp_path / "noise.npz")[0])
    matrix = sensitivity.SensitivityMatrix(stored["frequencies"], stored["covariance"])
    np.testing.assert_allclose(
        matrix.invC.transpose(2, 0, 1), inverse_covariance(fit, BINS), rtol=1e-5
    )


@pytest.mark.parametrize(("format", "power"), [("psd", 1), ("asd", 2)])
def test_text_holds_the_nulls_under_either_interpolation(fit, tmp_path, format, power):
    paths = export(fit, format, tmp_path / "noise.txt")
    assert [path.name for path in paths] == ["noise.txt", "noise_Y.txt", "noise_Z.txt"]
    f = np.linspace(1e-4, 0.1, 100_001)
    for i, (path, exact) in enumerate(
        zip(paths, np.einsum("fii->if", fit.spectrum(f)).real, strict=True)
    ):
        grid, values = np.loadtxt(path, unpack=True)
        assert f"channel {fit.channels[i]!r}" in path.read_text()
        np.testing.assert_allclose(np.interp(f, grid, values) ** power, exact, rtol=2e-3)
        np.testing.assert_allclose(
            np.exp(np.interp(np.log(f), np.log(grid), np.log(values)) * power), exact, rtol=2e-3
        )


@pytest.mark.parametrize("format", ["psd", "asd"])
def test_bilby_reads_the_text(fit, tmp_path, format):
    detector = pytest.importorskip("bilby.gw.detector")
    (path,) = export(fit, format, tmp_path / "noise.txt", channel="Y")
    psd = detector.PowerSpectralDensity(**{f"{format}_file": str(path)})
    exact = fit.spectrum(BINS)[:, 1, 1].real
    np.testing.assert_allclose(psd.power_spectral_density_interpolated(BINS), exact, rtol=2e-3)


@pytest.mark.parametrize("format", ["psd", "asd"])
def test_pycbc_reads_the_text(fit, tmp_path, format):
    pycbc_psd = pytest.importorskip("pycbc.psd")
    (path,) = export(fit, format, tmp_path / "noise.txt", channel="Z")
    psd = pycbc_psd.from_txt(str(path), 17280, 1 / DURATION, BINS[1], is_asd_file=format == "asd")
    np.testing.assert_allclose(psd.numpy()[19:], fit.spectrum(BINS[1:-1])[:, 2, 2].real, rtol=2e-3)


@pytest.mark.parametrize("format", FORMATS)
def test_an_indefinite_fit_is_refused_and_nothing_is_overwritten(fit, tmp_path, format):
    path = tmp_path / "earlier"
    path.write_text("kept")
    with pytest.raises(InputError, match="not positive definite"):
        export(
            changed(fit, spectrum=lambda f: fit.spectrum(f) * (1.001 - 0.001 * np.eye(3))),
            format,
            path,
        )
    assert [file.read_text() for file in tmp_path.iterdir()] == ["kept"]


def test_bad_requests_are_refused(fit, tmp_path):
    with pytest.raises(InputError, match="Choose from"):
        export(fit, "csv", tmp_path / "a")
    with pytest.raises(InputError, match="no channel A"):
        export(fit, "psd", tmp_path / "a", channel="A")
    with pytest.raises(InputError, match="another format"):
        export(changed(fit, channels=("1", "2", "3")), "mojito", tmp_path / "a")
