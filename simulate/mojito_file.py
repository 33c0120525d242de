"""Simulations as Mojito L1 files. The group `simulation` holds what rebuilds the truth."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from lisa_noise.basis import XYZ_TO_AET
from lisa_noise.constants import AET, DAY, LASER_FREQUENCY, LINKS, XYZ
from lisa_noise.errors import InputError
from lisa_noise.files import PathLike, check_version, replacing_hdf5
from lisa_noise.readers.estimate import write_noise_estimates
from lisa_noise.readers.mojito import light_travel_times
from simulate.injections import ITEMS, Injections
from simulate.orbits import OrbitTable
from simulate.response import Response
from simulate.scenario import FULL_DT, FULL_UPSAMPLING, Noise, Scenario
from simulate.sources.curves import FilteredCurves
from simulate.truth import Truth, make_truth

FORMAT_VERSION = 2
PIPELINE = "lisa-noise-harness"
BYTES_PER_SAMPLE = 6 * 8 + 1  # six channels and a flag
LTT_STEP = 100.0  # [s]; a straight line between such samples is good to 1e-11 s
ORBIT_STEP = 10000.0  # [s]
ESTIMATE_STEP = 7 * DAY  # at most, between noise estimates [s]
ESTIMATE_FREQUENCIES = 500


def write(path: PathLike, truth: Truth, blocks: Iterable[tuple[slice, np.ndarray]]) -> None:
    """Store X, Y and Z as they arrive. NaN becomes zero with a flag, as Mojito marks gaps."""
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
            injected=json.dumps(asdict(truth.injected), default=float),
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
    """The truth of a file that `simulate.write` made, or None for anybody else's file.

    Parameters
    ----------
    path : str or path
        Any existing file.
    """
    with _opened(path) as file:
        if file is None or file.attrs.get("pipeline_name") != PIPELINE or "simulation" not in file:
            return None
        own = file["simulation"]
        check_version(path, own.attrs["format_version"], FORMAT_VERSION)
        orbit = OrbitTable(**{name: dataset[:] for name, dataset in own.items()})
        scenario = _scenario(json.loads(own.attrs["scenario"]))
        t0 = float(file["tdis/sampling"].attrs["t0"])
        if own.attrs["format_version"] == 1:
            return _format_1_truth(scenario, orbit, t0)
        return make_truth(scenario, _injections(json.loads(own.attrs["injected"])), orbit, t0)


def _format_1_truth(scenario: Scenario, orbit: OrbitTable, t0: float) -> Truth:
    """Format 1 has lisainstrument's curves, an isotropic foreground, and a truth without steps."""
    rate = FULL_UPSAMPLING / FULL_DT if scenario.fidelity == "full" else 1 / scenario.dt
    injected = replace(scenario.inject, modulation=False)
    truth = make_truth(scenario, replace(injected, steps=()), orbit, t0, FilteredCurves(rate))
    return replace(truth, injected=injected)


def read_response(path: PathLike) -> Response | None:
    """The instrument of a Mojito L1 file, or None if the file has no light travel times.

    Parameters
    ----------
    path : str or path
        Any existing file. If it is not ours, its noises are given the textbook curves.
    """
    truth = read_truth(path)
    if truth is not None:
        return truth.response
    with _opened(path) as file:
        if file is None or "tdis/sampling" not in file:
            return None
        table, data = light_travel_times(file), file["tdis/sampling"].attrs
        if table is None:
            return None
        t0, dt, size = float(data["t0"]), float(data["dt"]), int(data["size"])
        return Response(table.spline, t0, dt, size, str(file["tdis"].attrs.get("generation", "2")))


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


def _scenario(fields: dict[str, Any]) -> Scenario:
    fields |= {"noise": Noise(**fields["noise"]), "inject": _injections(fields["inject"])}
    return Scenario(**fields)


def _injections(fields: dict[str, Any]) -> Injections:
    for name, kind in ITEMS.items():
        fields[name] = [kind(**item) for item in fields.get(name, ())]
    return Injections(**fields)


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
    """The truth week by week, stamped with each week's middle. MojitoProcessor needs the group."""
    response = truth.response
    count = int(np.ceil(response.duration / ESTIMATE_STEP))
    step = response.duration / count
    f = np.geomspace(1 / step, 0.5 / response.dt, ESTIMATE_FREQUENCIES)
    parts = (truth.between(i * step / DAY, (i + 1) * step / DAY) for i in range(count))
    xyz = np.array([part.continuum(f) for part in parts])
    write_noise_estimates(file, f, xyz, XYZ, response.t0 + step / 2, step)
