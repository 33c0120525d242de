"""Finding orbits. The OEM files are written here, and the download is a stand-in."""

import shutil
from datetime import datetime, timedelta
from threading import Event

import numpy as np
import platformdirs
import pytest

import simulate
from lisa_noise import InputError
from lisa_noise.instrument.links import EMITTER, RECEIVER, SPEED_OF_LIGHT
from simulate import Scenario, orbit_lookup, orbits

ARM = 9.0  # [s], so that these orbits cannot be mistaken for the fallback


@pytest.fixture(scope="module")
def oem_root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("oem") / "esa-trailing"
    folder.mkdir()
    days = np.arange(0, 100, 2)
    positions = (
        orbits.import_lisaorbits()
        .KeplerianOrbits(L=ARM * SPEED_OF_LIGHT)
        .compute_position(days * 86400.0)
        / 1e3
    )
    epochs = [(datetime(2037, 1, 1) + timedelta(int(day))).isoformat() for day in days]
    header = (
        "CCSDS_OEM_VERS = 2.0\nCREATION_DATE = 2024-01-01T00:00:00\nORIGINATOR = TEST\n"
        "META_START\nOBJECT_NAME = LISA\n"
        "OBJECT_ID = 1\nCENTER_NAME = SUN\nREF_FRAME = EME2000\nTIME_SYSTEM = TCB\n"
        f"START_TIME = {epochs[0]}\nSTOP_TIME = {epochs[-1]}\nMETA_STOP\n"
    )
    for i in range(3):
        rows = (
            f"{epoch} {x:.6f} {y:.6f} {z:.6f} 0 0 0\n"
            for epoch, (x, y, z) in zip(epochs, positions[:, i], strict=True)
        )
        (folder / f"lisa{i + 1}.oem").write_text(header + "".join(rows))
    return folder.parent


@pytest.fixture(autouse=True)
def download(tmp_path, monkeypatch):
    """Empty caches, no folder of orbits, and a download that fails unless a test replaces it."""
    monkeypatch.delenv("LISA_NOISE_ORBITS", raising=False)
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda name: tmp_path / name)

    def replace(function):
        monkeypatch.setattr(orbits.import_lisaorbits().OEMOrbits, "from_included", function)

    def offline(name, version):
        raise ConnectionError

    replace(offline)
    return replace


def mean_arm(plan):
    return plan.truth.orbit.ltt.mean()


def test_a_folder_gives_lisaorbits_light_travel_times(oem_root):
    response = simulate.check(Scenario(orbits=oem_root / "esa-trailing")).truth.response
    direct = orbits.import_lisaorbits().OEMOrbits(
        *sorted(map(str, (oem_root / "esa-trailing").iterdir()))
    )
    t = response.t0 + np.array([0.3, 4.6]) * 86400
    assert response.t0 == pytest.approx(direct.t_start + 30 * 86400, abs=1)
    np.testing.assert_allclose(response.light_travel_times(t), direct.compute_ltt(t), rtol=1e-9)


def test_the_variable_names_the_folder(oem_root, monkeypatch):
    monkeypatch.setenv("LISA_NOISE_ORBITS", str(oem_root))
    plan = simulate.check(Scenario())
    assert (plan.scenario.orbits, plan.notices) == ("esa-trailing", ())
    assert mean_arm(plan) == pytest.approx(ARM, rel=0.01)
    with pytest.raises(InputError, match="esa-leading orbits need three OEM files"):
        simulate.check(Scenario(orbits="esa-leading"))


def test_version_2_is_downloaded_once(oem_root, download):
    asked = []

    def fetch(name, version):
        asked.append((name, version))
        shutil.copytree(oem_root / name, orbit_lookup._download_folder(name))

    download(fetch)
    assert [mean_arm(simulate.check(Scenario())) for _ in range(2)] == pytest.approx(
        [ARM] * 2, rel=0.01
    )
    assert asked == [("esa-trailing", "2.0.0")]


@pytest.mark.parametrize("name", orbit_lookup.ESA_FOLDERS)
def test_we_look_where_lisaorbits_puts_its_downloads(name, monkeypatch):
    monkeypatch.undo()
    oem = orbits.import_lisaorbits().oem
    paths = oem.OEMOrbits._get_included_paths(name, version=orbit_lookup.ESA_VERSION)
    assert {(oem._ESA_REPOSITORY.abspath / path).parent for path in paths} == {
        orbit_lookup._download_folder(name)
    }


def test_without_a_download_the_default_is_keplerian_and_says_so():
    plan = simulate.check(Scenario())
    assert plan.scenario.orbits == "keplerian"
    assert "Keplerian orbits" in plan.notices[0] and "ConnectionError" in plan.notices[0]


def test_a_silent_server_is_not_waited_for(download, monkeypatch):
    release = Event()
    download(lambda name, version: release.wait(60))
    monkeypatch.setattr(orbit_lookup, "DEFAULT_PATIENCE", 0.05)
    notices = simulate.check(Scenario()).notices
    release.set()
    assert "no answer in 0.05 s" in notices[0]


def test_named_orbits_are_never_replaced():
    with pytest.raises(InputError, match="could not be downloaded"):
        simulate.check(Scenario(orbits="esa-trailing"))


def test_a_run_past_the_orbits_is_refused(oem_root):
    with pytest.raises(InputError, match=r"day 95 to day 102, but .* end on day 98"):
        simulate.check(Scenario(orbits=oem_root / "esa-trailing", start_day=95))


def test_bad_folders_are_named(oem_root, tmp_path):
    with pytest.raises(InputError, match="orbits is 'esa-traling'"):
        simulate.check(Scenario(orbits="esa-traling"))
    with pytest.raises(InputError, match="holds 0 OEM files"):
        simulate.check(Scenario(orbits=oem_root))
    folder = shutil.copytree(oem_root / "esa-trailing", tmp_path / "own")
    simulate.check(Scenario(orbits=folder))
    (folder / "lisa2.oem").write_text(
        (folder / "lisa2.oem").read_text()[:2000]
    )  # the cache must not hide this
    with pytest.raises(InputError, match="not three matching OEM orbits"):
        simulate.check(Scenario(orbits=folder))


def test_the_cache_is_used_and_a_damaged_one_is_rebuilt(tmp_path, monkeypatch):
    first = orbits.keplerian(7.0)
    (stored,) = tmp_path.rglob("*.npz")
    stored.write_bytes(stored.read_bytes()[:500])
    np.testing.assert_array_equal(orbits.keplerian(7.0).ltt, first.ltt)
    monkeypatch.setattr(orbits, "import_lisaorbits", None)
    np.testing.assert_array_equal(orbits.keplerian(7.0).ltt, first.ltt)


def test_constant_arms_form_their_triangle():
    table = orbits.constant((8.0, 8.5, 9.0))
    distances = np.linalg.norm(table.position[0, RECEIVER] - table.position[0, EMITTER], axis=1)
    np.testing.assert_allclose(
        [distances / SPEED_OF_LIGHT, table.ltt[0]], [[8, 8.5, 9, 9, 8.5, 8]] * 2
    )


def test_a_lisaorbits_file_gives_its_light_travel_times(tmp_path):
    model = orbits.import_lisaorbits().KeplerianOrbits(L=ARM * SPEED_OF_LIGHT)
    model.write(str(tmp_path / "orbits.h5"), t0=5e6, dt=1e5, size=12)
    t = np.array([5.13e6, 5.77e6])
    arms = simulate.light_travel_times(tmp_path / "orbits.h5", t[0], t[1] - t[0])
    np.testing.assert_allclose(arms(t), model.compute_ltt(t, [12, 23, 31, 13, 32, 21]), rtol=1e-10)
    with pytest.raises(InputError, match="Name the orbits"):
        simulate.light_travel_times(tmp_path / "orbits.h5", 0.0, 86400.0)
    (tmp_path / "one.oem").write_text("CCSDS_OEM_VERS = 2.0")
    with pytest.raises(InputError, match="name the folder"):
        simulate.light_travel_times(tmp_path / "one.oem", t[0], 10.0)
