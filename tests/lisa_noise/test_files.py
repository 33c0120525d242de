"""No file is lost, and none is left half written."""

import os
import subprocess
import sys

import h5py
import pytest

from lisa_noise import InputError
from lisa_noise.files import FIT, SIMULATION, Kind, check_replaceable, check_writable, replacing

HALF_WRITTEN = """
import sys
from lisa_noise.files import replacing
with replacing(sys.argv[1]) as scratch:
    scratch.write_text("half")
    print(flush=True)
    input()
"""

FULL_DISK = """
import resource, sys
import h5netcdf, h5py, numpy as np
from lisa_noise import InputError
from lisa_noise.files import replacing, replacing_hdf5

def text(path):
    with replacing(path) as scratch:
        scratch.write_text("x" * 10**6)

def hdf5(path):
    with replacing_hdf5(path) as stream, h5py.File(stream, "w") as file:
        for i in range(50):
            file.create_group(str(i))["x"] = np.ones(3000)

def netcdf(path):
    with replacing_hdf5(path) as stream, h5netcdf.File(stream, "w") as file:
        for i in range(20):
            file.dimensions[f"n{i}"] = 6000
            file.create_variable(f"x{i}", (f"n{i}",), data=np.ones(6000))

for limit in (0, 100, 5000, 70_000, 900_000):
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, -1))
    for write in (text, hdf5, netcdf):
        try:
            write(sys.argv[1])
        except InputError as error:
            print(error)
"""


def test_only_our_own_kind_or_the_typed_file_is_replaced(tmp_path):
    with h5py.File(tmp_path / "data.h5", "w") as file:
        file.attrs["pipeline_name"] = "lisa-noise-harness"
    (tmp_path / "notes.md").write_text("# My notes")
    (tmp_path / "summary.md").write_text("<!-- ours -->")
    summary = Kind.text("a summary", "^<!-- ours")
    check_replaceable(tmp_path / "new" / "fit.nc", FIT)
    check_replaceable(tmp_path / "data.h5", SIMULATION)
    check_replaceable(tmp_path / "summary.md", summary)
    for name, kind in [("data.h5", FIT), ("notes.md", FIT), ("notes.md", summary)]:
        with pytest.raises(InputError, match=f"{name} would be replaced, .* not {kind.name}"):
            check_replaceable(tmp_path / name, kind)
        check_replaceable(tmp_path / name, kind, typed=True)


def test_what_cannot_take_the_file_is_refused_at_once(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for path, size, message in [
        (tmp_path, 0, "a folder"),
        (tmp_path / "pipe", 0, "a pipe"),
        (tmp_path / ("x" * 300), 0, "too long"),
        (tmp_path / "large", 10**18, "no room"),
    ]:
        with pytest.raises(InputError, match=message):
            check_writable(path, size)


def test_the_next_write_clears_up_after_a_killed_run_but_not_a_living_one(tmp_path):
    def write():
        with replacing(tmp_path / "other") as scratch:
            scratch.write_text("whole")

    command = [sys.executable, "-c", HALF_WRITTEN, tmp_path / "out"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
        run.stdout.readline()
        write()
        assert [path.read_text() for path in tmp_path.glob("*/out")] == ["half"]
        run.kill()
    write()
    assert [path.name for path in tmp_path.iterdir()] == ["other"]


def test_another_machine_s_scratch_folder_goes_only_when_old(tmp_path):
    folder = tmp_path / ".lisa-noise-elsewhere-0123abcd.partial"
    folder.mkdir()
    (folder / ".lock").touch()
    check_writable(tmp_path / "out")
    assert folder.exists()
    for path in (folder / ".lock", folder):
        os.utime(path, (0, 0))
    check_writable(tmp_path / "out")
    assert not folder.exists()


def test_a_full_disk_is_one_message_and_loses_nothing(tmp_path):
    path = tmp_path / "out"
    path.write_text("earlier")
    run = subprocess.run([sys.executable, "-c", FULL_DISK, path], capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (0, "")
    assert run.stdout.count(f"There is no room for {path}:") == 15
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "earlier"
