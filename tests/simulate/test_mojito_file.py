import json
import resource
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

import lisa_noise
import simulate
from lisa_noise import InputError
from lisa_noise.basis import XYZ_TO_AET
from simulate import Binary, Bump, Gap, Glitch, Injections, Noise, Step, Tone, mojito_file

F = np.geomspace(1e-4, 0.1, 400)


@pytest.fixture(scope="module")
def stored(scenario, tmp_path_factory):
    """A file of two blocks with one of everything, and the same run in memory."""
    inject = Injections(
        [Tone()],
        [Bump()],
        [Binary()],
        1.0,
        3e-12,
        glitches=[Glitch(4)],
        steps=[Step()],
        gaps=[Gap()],
        random_bend=0.2,
        pathfinder_glitches=True,
    )
    settings = scenario(days=8, tdi="1.5", noise=Noise.unequal(), inject=inject)
    path = tmp_path_factory.mktemp("file") / "data.h5"
    simulate.write(settings, path)
    return path, simulate.run(settings)


def test_the_file_rebuilds_the_truth(stored):
    path, simulation = stored
    truth = simulate.read_truth(path)
    assert (truth.scenario, truth.injected) == (simulation.scenario, simulation.injected)
    np.testing.assert_allclose(truth.spectrum(F), simulation.truth.spectrum(F), rtol=1e-12)


def test_a_stored_file_of_format_2_keeps_its_samples_and_truth():
    path = Path(__file__).parents[1] / "stored/simulation-2.h5"
    expected = json.loads(path.with_suffix(".json").read_text())
    series, truth = lisa_noise.read(path), simulate.read_truth(path)
    assert (series.t0, np.isnan(series.values[0]).sum()) == (expected["t0"], expected["missing"])
    np.testing.assert_allclose(np.nanstd(series.values, axis=1), expected["rms"], rtol=1e-12)
    assert {name: len(getattr(truth.injected, name)) for name in expected["counts"]} == expected[
        "counts"
    ]
    spectra = np.concat(
        [[truth.spectrum(expected["f"])], truth.spectrum(expected["f"], expected["t"])]
    )
    pinned = np.array(expected["re"]) + 1j * np.array(expected["im"])
    np.testing.assert_allclose(spectra[..., [0, 1, 2], [0, 2, 0]], pinned, rtol=1e-6)


def test_our_reader_gets_the_run_with_its_gap(stored):
    path, simulation = stored
    series = lisa_noise.read(path)
    assert (series.t0, series.dt) == (simulation.series.t0, 2.0)
    np.testing.assert_allclose(series.values, simulation.series.values, rtol=1e-14)


def test_mojito_reads_it(stored):
    from mojito import MojitoL1File

    path, simulation = stored
    values, response = simulation.series.values, simulation.truth.response
    with MojitoL1File(path) as file:
        np.testing.assert_allclose(file.tdis.xyz_doppler[:].T, np.nan_to_num(values), rtol=1e-14)
        np.testing.assert_allclose(
            file.tdis.aet_doppler[:99].T, XYZ_TO_AET @ values[:, :99], atol=1e-33
        )
        np.testing.assert_array_equal(file.tdis.xyz_flags[:], np.isnan(values[0]))
        np.testing.assert_allclose(
            file.ltts.ltts[:], response.light_travel_times(file.ltts.time_sampling.t())
        )
        assert np.linalg.norm(file.orbits.velocities[:], axis=-1) == pytest.approx(3e4, rel=0.05)
        first = simulation.truth.between(0, 4).continuum(file.noise_estimates.freq_sampling.f())
        np.testing.assert_allclose(
            file.noise_estimates.xyz[0], first * file.laser_frequency**2, rtol=1e-4
        )


def test_what_mojito_processor_makes_of_it_is_fitted(scenario, tmp_path):
    from MojitoProcessor import process_pipeline
    from MojitoProcessor.io.read import load_file
    from MojitoProcessor.io.write import write

    from validation.checks.scores import kl

    truth = simulate.write(scenario(fidelity="fast", days=8), tmp_path / "raw.h5").truth
    settings = {
        "trim_kwargs": {"fraction": 0.1},
        "truncate_kwargs": {"days": 7.0},
        "window_kwargs": {"window": "tukey", "alpha": 0.1},
    }
    write(
        tmp_path / "processed.h5",
        process_pipeline(load_file(tmp_path / "raw.h5"), **settings),
        **settings,
    )
    series = lisa_noise.read(tmp_path / "processed.h5")
    f = np.arange(61, 60481) / series.duration
    fit = lisa_noise.fit(series, sampler="laplace")
    assert (
        kl(fit.spectrum(f), truth.over(series).spectrum(f)) < 150
    )  # the limit for unprocessed data


def test_other_peoples_files_have_arms_but_no_truth(stored, tmp_path):
    path, simulation = stored
    foreign = shutil.copy(path, tmp_path / "foreign.h5")
    with h5py.File(foreign, "a") as file:
        del file["simulation"]
    assert simulate.read_truth(foreign) is None
    found, true = (
        response.nulls() for response in (simulate.read_response(foreign), simulation.truth)
    )
    assert [null.frequency for null in found] == pytest.approx(
        [null.frequency for null in true], rel=1e-9
    )
    np.save(tmp_path / "plain.npy", np.zeros(9))
    assert (
        simulate.read_truth(tmp_path / "plain.npy")
        is simulate.read_response(tmp_path / "plain.npy")
        is None
    )


def test_bad_files_are_named(stored, tmp_path):
    with pytest.raises(InputError, match="no file"):
        simulate.read_truth(tmp_path / "absent.h5")
    (tmp_path / "cut.h5").write_bytes(stored[0].read_bytes()[:100_000])
    with pytest.raises(InputError, match="truncated"):
        simulate.read_truth(tmp_path / "cut.h5")
    with h5py.File(shutil.copy(stored[0], tmp_path / "new.h5"), "a") as file:
        file["simulation"].attrs["format_version"] = 99
    with pytest.raises(InputError, match="format version 99"):
        simulate.read_truth(tmp_path / "new.h5")


def test_an_interrupted_run_leaves_the_earlier_file(stored, tmp_path):
    def blocks():
        yield slice(0, 10), np.ones((3, 10))
        raise KeyboardInterrupt

    (tmp_path / "data.h5").write_text("earlier")
    with pytest.raises(KeyboardInterrupt):
        mojito_file.write(tmp_path / "data.h5", stored[1].truth, blocks())
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.parametrize(("fidelity", "room"), [("spectral", 400_000), ("fast", 100_000)])
def test_a_full_disk_is_one_clear_error(scenario, tmp_path, fidelity, room):
    """A limit on the size of files stands for it."""
    settings = scenario(days=0.2, fidelity=fidelity)
    simulate.check(settings)  # the orbits' cache is written by now
    (tmp_path / "data.h5").write_text("earlier")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(InputError, match="no room"):
            simulate.write(settings, tmp_path / "data.h5")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]
