"""Exports, read back by their real readers. The truth stands in for a fit: its nulls are sharp."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import h5py
import numpy as np
import pytest

import lisa_noise
import simulate
from lisa_noise import InputError
from lisa_noise.basis import XYZ_TO_AET
from lisa_noise.export import export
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
        fmin=1e-4, fmax=0.1, start=1e6, stop=1e6 + DURATION, slices=[(1e6, 1e6 + DURATION)],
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
        assert estimates.time_sampling.t0 == fit.start + DURATION / 2
        assert file.lolipops_version == "none"
        assert loss(estimates.xyz[:][0], exact) < 1e-6
        assert loss(XYZ_TO_AET.T @ estimates.aet[:][0] @ XYZ_TO_AET, exact) < 1e-6


def test_a_mojito_estimate_comes_back_with_its_nulls(fit, tmp_path):
    (path,) = export(fit, "mojito", tmp_path / "noise.h5")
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
    np.testing.assert_array_equal(stored["complex_covariance"][0, 2], fit.spectrum(BINS)[:, 0, 2])


def test_the_lisatools_array_suits_an_inner_product_that_drops_imaginary_parts(fit, tmp_path):
    covariance = np.load(export(fit, "lisatools", tmp_path / "noise")[0])["covariance"]
    inverse = np.linalg.inv(covariance.transpose(2, 0, 1))
    # As in lisatools, Re(conj(d_i) d_j) is weighted by the inverse. Its mean should be 3 a bin.
    expected = np.einsum("fji,fij->f", fit.spectrum(BINS).real, inverse)
    np.testing.assert_allclose(expected, 3, rtol=1e-6)


def test_lisatools_inverts_it_as_we_do(fit, tmp_path):
    sensitivity = pytest.importorskip("lisatools.sensitivity")
    stored = np.load(export(fit, "lisatools", tmp_path / "noise.npz")[0])
    matrix = sensitivity.SensitivityMatrix(stored["frequencies"], stored["complex_covariance"])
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


@pytest.mark.parametrize("format", ["mojito", "lisatools", "psd", "asd"])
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
    with pytest.raises(InputError, match="no channel Q"):
        export(fit, "psd", tmp_path / "a", channel="Q")
    with pytest.raises(InputError, match="takes no layers"):
        export(fit, "psd", tmp_path / "a", layers=64)
    with pytest.raises(InputError, match="another format"):
        export(changed(fit, channels=("1", "2", "3")), "mojito", tmp_path / "a")


def test_a_file_beside_the_typed_one_is_replaced_only_if_it_is_ours(fit, tmp_path):
    (tmp_path / "tdi_Z.txt").write_text("my data")
    with pytest.raises(InputError, match=r"tdi_Z\.txt would be replaced"):
        export(fit, "psd", tmp_path / "tdi.txt", f=[0.01])
    assert [file.read_text() for file in tmp_path.iterdir()] == ["my data"]
    for f in (0.01, 0.02):
        paths = export(fit, "psd", tmp_path / "noise.txt", f=[f])
    assert np.loadtxt(paths[2])[0] == 0.02


def test_a_fit_of_x_y_and_z_gives_a_e_and_t_and_back(tmp_path):
    stored = lisa_noise.load(Path(__file__).parents[1] / "stored/fit-1-matrix.nc")
    f = np.geomspace(stored.fmin, stored.fmax, 50)
    exact = stored.spectrum(f)
    _, t = np.loadtxt(export(stored, "psd", tmp_path / "t.txt", "T", f)[0], unpack=True)
    np.testing.assert_allclose(t, exact.sum(axis=(1, 2)).real / 3, rtol=1e-7)

    thirds = replace(stored, settings=replace(stored.settings, aet_convention="thirds"))
    _, t = np.loadtxt(export(thirds, "psd", tmp_path / "t.txt", f=f, basis="aet")[2], unpack=True)
    np.testing.assert_allclose(t, exact.sum(axis=(1, 2)).real / 9, rtol=1e-7)
    (path,) = export(thirds.in_basis("aet"), "mojito", tmp_path / "a.h5", frequencies=50)
    assert loss(read_noise_estimate(path).matrices, exact) < 1e-9


def test_mojito_estimates_follow_the_weeks_of_a_long_record(tmp_path):
    from mojito import MojitoL1File

    truth = simulate.check(
        simulate.Scenario(days=21, fidelity="spectral", orbits="keplerian")
    ).truth
    start, week = truth.response.t0, 7 * 86400
    long = SimpleNamespace(
        between=truth.between, channels=("X", "Y", "Z"), fmin=1e-4, fmax=0.1,
        start=start, stop=start + 3 * week, slices=[(start, start + week)],
    )  # fmt: skip
    (path,) = export(long, "mojito", tmp_path / "noise.h5", frequencies=3000)
    with MojitoL1File(path) as file:
        times = file.noise_estimates.time_sampling.t()
    np.testing.assert_allclose((times - start) / week, [0.5, 1.5, 2.5])
    last = read_noise_estimate(path, start + 2.1 * week)
    assert loss(last.matrices, truth.between(14, 21).spectrum(last.f)) < 1e-6


def test_export_is_there_after_a_plain_import():
    subprocess.run(
        [sys.executable, "-c", "import lisa_noise; lisa_noise.export.export"], check=True
    )
