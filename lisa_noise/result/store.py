"""Fits on disk: netCDF, laid out as ArviZ expects. docs/fitting.md describes the format."""

import json
from dataclasses import asdict, fields
from importlib import import_module
from pathlib import Path
from typing import Any

import h5netcdf
import numpy as np

from lisa_noise.errors import InputError
from lisa_noise.files import PathLike, check_version, replacing_hdf5
from lisa_noise.inference.samplers.chains import Chains
from lisa_noise.models.lines.profiles import Lines
from lisa_noise.records import Diagnostics
from lisa_noise.result.result import Result
from lisa_noise.result.summary import Exact, Table
from lisa_noise.settings import FitSettings

FORMAT = "lisa-noise-harness fit"
VERSION = 1
# Stored parameters mean what these classes make of them: a change to their formulas needs a new version.
SHAPES = {"SplineModel": "lisa_noise.models.spline.model", "AkimaModel": "lisa_noise.akima.model"}


def save(fit: Result, path: PathLike) -> None:
    continuum = fit.continuum
    if isinstance(continuum, Exact) and type(continuum.shape).__name__ not in SHAPES:
        continuum = Table.of(continuum)
    described = continuum.shape if isinstance(continuum, Exact) else continuum
    header = {
        "model": type(described).__name__,
        "channels": fit.channels,
        "model_channels": fit.model_channels,
        "start": fit.start,
        "stop": fit.stop,
        "settings": asdict(fit.settings),
        "diagnostics": asdict(fit.diagnostics),
    }
    with replacing_hdf5(path) as stream, h5netcdf.File(stream, "w") as file:
        file.attrs.update(
            format=FORMAT,
            format_version=VERSION,
            header=json.dumps(header, default=np.generic.item),
        )
        _write_draws(file.create_group("posterior"), _posterior(fit))
        _write_draws(
            file.create_group("sample_stats"), {"log_likelihood": fit.chains.log_likelihood}
        )
        _write_fields(file.create_group("model"), _fields(described) | {"grid": continuum.grid})
        _write_fields(file.create_group("lines"), _fields(fit.narrow))


def load[R: Result](kind: type[R], path: PathLike) -> R:
    """Read what `save` wrote."""
    if not Path(path).is_file():
        raise InputError(f"There is no file {path}.")
    try:
        with h5netcdf.File(path, "r") as file:
            if file.attrs.get("format") != FORMAT:
                raise InputError(
                    f"{path} is not a fit. Fits are written by `lisa-noise fit` or `Fit.save`."
                )
            check_version(path, file.attrs["format_version"], VERSION)
            header = json.loads(file.attrs["header"])
            theta, log_likelihood = (
                file["posterior/theta"][...],
                file["sample_stats/log_likelihood"][...],
            )
            model, lines = _read_fields(file["model"]), _read_fields(file["lines"])
    except (OSError, KeyError) as error:
        raise InputError(f"{path} is not a fit, or is truncated or damaged: {error}") from error
    chains = Chains(theta, log_likelihood, Diagnostics(**header["diagnostics"]))
    if (
        name := {"MatrixShape": "SplineModel", "AkimaShape": "AkimaModel"}.get(
            header["model"], header["model"]
        )
    ) in SHAPES:
        grid = model.pop("grid")
        continuum: Exact | Table = Exact(
            getattr(import_module(SHAPES[name]), name)(**model), chains.pooled, grid
        )
    else:
        continuum = Table(**model)
    names = tuple(header["channels"]), tuple(header["model_channels"])
    return kind(
        continuum,
        Lines(**lines),
        chains,
        FitSettings(**header["settings"]),
        *names,
        header["start"],
        header["stop"],
    )


def _posterior(fit: Result) -> dict[str, np.ndarray]:
    """The parameters, and for people to read, the nulls' frequencies in the order of `Fit.nulls`."""
    draws = {"theta": fit.chains.theta}
    if nulls := fit.continuum.nulls():
        draws["null_frequency"] = np.stack([null.frequency for null in nulls], -1).reshape(
            *fit.chains.theta.shape[:2], -1
        )
    return draws


def _write_draws(group: h5netcdf.Group, draws: dict[str, np.ndarray]) -> None:
    for name, values in draws.items():
        axes = ("chain", "draw", f"{name}_index")[: values.ndim]
        for axis, size in zip(axes, values.shape, strict=True):
            if axis not in group.variables:
                group.dimensions[axis] = size
                group.create_variable(axis, (axis,), data=np.arange(size))
        group.create_variable(name, axes, data=values)


def _fields(record: Any) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in fields(record)}


def _write_fields(group: h5netcdf.Group, values: dict[str, Any]) -> None:
    """Arrays as flat real variables, since netCDF has no complex or empty ones; the rest as JSON."""
    plain, layout = {}, {}
    for name, value in values.items():
        if isinstance(value, np.ndarray):
            layout[name] = value.shape, value.dtype.name
            if value.size:
                flat = value.ravel().view(float) if np.iscomplexobj(value) else value.ravel()
                group.dimensions[f"{name}_index"] = len(flat)
                group.create_variable(
                    name, (f"{name}_index",), data=flat.astype(np.result_type(flat, np.int8))
                )
        else:
            plain[name] = value
    group.attrs.update(plain=json.dumps(plain, default=np.generic.item), layout=json.dumps(layout))


def _read_fields(group: h5netcdf.Group) -> dict[str, Any]:
    values = json.loads(group.attrs["plain"])
    for name, (shape, dtype) in json.loads(group.attrs["layout"]).items():
        flat = group[name][...] if name in group.variables else np.zeros(0)
        values[name] = (
            flat.view(complex) if dtype == "complex128" else flat.astype(dtype)
        ).reshape(shape)
    return values
