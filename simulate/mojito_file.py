"""Simulations as Mojito L1 files. The group `simulation` holds what rebuilds the truth: the scenario and the orbits."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

import h5py
import numpy as np

from lisa_noise.basis import XYZ_TO_AET
from lisa_noise.constants import AET, DAY, LASER_FREQUENCY, XYZ
from lisa_noise.errors import InputError
from lisa_noise.files import PathLike, check_version, replacing_hdf5
from lisa_noise.readers.estimate import write_noise_estimates
from lisa_noise.readers.mojito import light_travel_times
from simulate.injections import LINKS, Binary, Bump, Gap, Glitch, Injections, Step, Tone
from simulate.orbits import OrbitTable
from simulate.response import Response
from simulate.scenario import Noise, Scenario
from simulate.truth import Truth, make_truth

FORMAT_VERSION = 1
PIPELINE = "lisa-noise-harness"
BYTES_PER_SAMPLE = 6 * 8 + 1  # six channels and a flag
LTT_STEP = 100.0  # [s]; a straight line between such samples is good to 1e-11 s
ORBIT_STEP = 10000.0  # [s]
ESTIMATE_STEP = 7 * DAY  # at most, between noise estimates [s]
ESTIMATE_FREQUENCIES = 500
INJECTED = {
    "lines": Tone,
    "bumps": Bump,
    "binaries": Binary,
    "glitches": Glitch,
    "steps": Step,
    "gaps": Gap,
}


def write(path: PathLike, truth: Truth, blocks: Iterable[tuple[slice, np.ndarray]]) -> None:
    """Store X, Y and Z as they arrive. Samples that are NaN become zeros with a flag, as Mojito marks gaps."""
    response = truth.response
    size = BYTES_PER_SAMPLE * response.size
    with replacing_hdf5(path, size) as stream, h5py.File(stream, "w") as file:
        file.attrs.update(
            pipeline_name=PIPELINE, laser_frequency=LASER_FREQUENCY, lolipops_version="none"
        )
        _write_orbits(file, truth)
        own = file.create_group("simulation")
        own.attrs.update(
            format_version=FORMAT_VERSION,
            scenario=json.dumps(asdict(truth.scenario), default=float),
        )
        own.update(asdict(truth.orbit))
        _write_noise_estimates(file, truth)
        tdis = _sampled_group(file, "tdis", response.t0, response.dt, response.size)
        tdis.attrs["generation"] = response.tdi  # Mojito's names end in 2 whatever it is
        channels = [tdis.create_dataset(f"{name}2", (response.size,), "f8") for name in XYZ + AET]
        flags = tdis.create_dataset("tdi_flags", (response.size,), "i1")
        for samples, values in blocks:
            hertz = np.nan_to_num(values) * LASER_FREQUENCY
            for dataset, channel in zip(channels, [*hertz, *(XYZ_TO_AET @ hertz)], strict=True):
                dataset[samples] = channel
            flags[samples] = np.isnan(values[0]).astype("i1")


def read_truth(path: PathLike) -> Truth | None:
    """The truth of a file that `write` made, or None for anybody else's file."""
    with _opened(path) as file:
        if file is None or file.attrs.get("pipeline_name") != PIPELINE or "simulation" not in file:
            return None
        own = file["simulation"]
        check_version(path, own.attrs["format_version"], FORMAT_VERSION)
        orbit = OrbitTable(**{name: dataset[:] for name, dataset in own.items()})
        return make_truth(
            _scenario(own.attrs["scenario"]), orbit, float(file["tdis/sampling"].attrs["t0"])
        )


def read_response(path: PathLike) -> Response | None:
    """The arms of any Mojito L1 file, or None if the file has none. Other people's noise gets the textbook curves."""
    if (truth := read_truth(path)) is not None:
        return truth.response
    with _opened(path) as file:
        if file is None or "tdis/sampling" not in file:
            return None
        table, data = light_travel_times(file), file["tdis/sampling"].attrs
        if table is None:
            return None
        spline = table.spline
        generation = str(file["tdis"].attrs.get("generation", "2"))
        return Response(spline, float(data["t0"]), float(data["dt"]), int(data["size"]), generation)


@contextmanager
def _opened(path: PathLike) -> Iterator[h5py.File | None]:
    """The file, or None if it is not HDF5."""
    if not Path(path).is_file():
        raise InputError(f"There is no file {path}.")
    if not h5py.is_hdf5(path):
        yield None
        return
    try:
        with h5py.File(path) as file:
            yield file
    except (OSError, KeyError) as error:
        raise InputError(
            f"{path} is truncated or damaged ({error}). Make or fetch it again."
        ) from error


def _scenario(text: str) -> Scenario:
    fields = json.loads(text)
    inject = fields["inject"]
    inject |= {name: [kind(**item) for item in inject[name]] for name, kind in INJECTED.items()}
    return Scenario(**fields | {"noise": Noise(**fields["noise"]), "inject": Injections(**inject)})


def _sampled_group(file: h5py.File, name: str, t0: float, dt: float, size: int) -> h5py.Group:
    group = file.create_group(name)
    group.create_group("sampling").attrs.update(t0=t0, dt=dt, size=size)
    return group


def _write_orbits(file: h5py.File, truth: Truth) -> None:
    response, orbit = truth.response, truth.orbit
    tables = {
        "ltts": (LTT_STEP, orbit.light_travel_times, LINKS, ("ltt", "ltt_derivative")),
        "orbits": (ORBIT_STEP, orbit.positions, ("1", "2", "3"), ("sc_position", "sc_velocity")),
    }
    for name, (step, spline, labels, prefixes) in tables.items():
        t = response.t0 + np.arange(int(response.duration / step) + 2) * step
        group = _sampled_group(file, name, response.t0, step, len(t))
        for derivative, prefix in enumerate(prefixes):
            values = spline(t, derivative)
            group.update({f"{prefix}_{label}": values[:, i] for i, label in enumerate(labels)})


def _write_noise_estimates(file: h5py.File, truth: Truth) -> None:
    """MojitoProcessor needs them. They are the truth week by week, on a grid too coarse for the nulls."""
    response = truth.response
    count = int(np.ceil(response.duration / ESTIMATE_STEP))
    step = response.duration / count
    f = np.geomspace(1 / step, 0.5 / response.dt, ESTIMATE_FREQUENCIES)
    parts = (truth.between(i * step / DAY, (i + 1) * step / DAY) for i in range(count))
    xyz = np.array([part.continuum(f) for part in parts])
    write_noise_estimates(file, f, xyz, XYZ, response.t0 + step / 2, step)
