"""Fits on disk: netCDF, laid out as ArviZ expects. docs/fitting.md describes the format."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import h5netcdf
import numpy as np

from lisa_noise.errors import InputError
from lisa_noise.files import PathLike, check_version, replacing_hdf5
from lisa_noise.inference.samplers.chains import Chains
from lisa_noise.records import Diagnostics
from lisa_noise.result import format1
from lisa_noise.result.encoding import decode, encode, is_storable
from lisa_noise.result.result import Result
from lisa_noise.result.summary import Exact, Table
from lisa_noise.settings import FitSettings

FORMAT = "lisa-noise-harness fit"
VERSION = 2


def save(fit: Result, path: PathLike) -> None:
    """Write `fit` to `path`. A model that is not one of ours is stored as a table."""
    header = {
        "channels": fit.channels,
        "model_channels": fit.model_channels,
        "start": fit.span[0],
        "stop": fit.span[1],
        "dt": fit.dt,
        "settings": asdict(fit.settings),
        "diagnostics": asdict(fit.diagnostics),
    }
    tree, numbers = encode(_content(fit))
    with replacing_hdf5(path) as stream, h5netcdf.File(stream, "w") as file:
        header_text = json.dumps(header, default=np.generic.item)
        file.attrs.update(format=FORMAT, format_version=VERSION, header=header_text)
        _write_draws(file.create_group("posterior"), _posterior(fit))
        statistics = {"log_likelihood": fit.chains.log_likelihood}
        _write_draws(file.create_group("sample_stats"), statistics)
        content = file.create_group("content")
        content.attrs["tree"] = json.dumps(tree)
        for kind, values in numbers.items():
            content.dimensions[f"{kind}_index"] = len(values)
            content.create_variable(kind, (f"{kind}_index",), data=values)


def load[R: Result](kind: type[R], path: PathLike) -> R:
    """Read what `save` wrote, in this release or an earlier one, as a result of this `kind`."""
    if not Path(path).is_file():
        raise InputError(f"There is no file {path}.")
    try:
        with h5netcdf.File(path, "r") as file:
            header, chains, content = _read(file, path)
    except (OSError, KeyError) as error:
        raise InputError(f"{path} is not a fit, or is truncated or damaged: {error}") from error
    model = content["model"]
    return kind(
        continuum=content["table"] or Exact(model.spectral, chains.pooled, content["grid"]),
        fitted_slices=content["slices"],
        chains=chains,
        settings=FitSettings(**header["settings"]),
        channels=tuple(header["channels"]),
        model_channels=tuple(header["model_channels"]),
        to_channels=content["to_channels"],
        span=(header["start"], header["stop"]),
        model=model,
        dt=header.get("dt"),
        view=content["view"],
    )


def _read(file: h5netcdf.File, path: PathLike) -> tuple[dict[str, Any], Chains, dict[str, Any]]:
    if file.attrs.get("format") != FORMAT:
        raise InputError(
            f"{path} is not a fit. Fits are written by `lisa-noise fit` or `Fit.save`."
        )
    version = file.attrs["format_version"]
    check_version(path, version, VERSION)
    header = json.loads(file.attrs["header"])
    theta, log_likelihood = file["posterior/theta"][...], file["sample_stats/log_likelihood"][...]
    chains = Chains(theta, log_likelihood, Diagnostics(**header["diagnostics"]))
    if version == 1:
        return header, chains, format1.read_content(file, header, chains.pooled)
    numbers = {name: variable[...] for name, variable in file["content"].variables.items()}
    return header, chains, decode(json.loads(file["content"].attrs["tree"]), numbers)


def _content(fit: Result) -> dict[str, Any]:
    """Return all that turns the draws into a spectrum."""
    model, table = fit.model, None
    if isinstance(fit.continuum, Table):
        table = fit.continuum
    elif model is None or not is_storable(model.spectral):
        model, table = None, Table.of(fit.continuum, [one.stretch for one in fit.fitted_slices])
    return {
        "model": model,
        "table": table,
        "grid": fit.continuum.grid,
        "slices": fit.fitted_slices,
        "to_channels": fit.to_channels,
        "view": fit.view,
    }


def _posterior(fit: Result) -> dict[str, np.ndarray]:
    """Return the parameters, and for people to read, the nulls' frequencies."""
    draws = {"theta": fit.chains.theta}
    if fit.null_draws:
        frequencies = np.stack([null.frequency for null in fit.null_draws], axis=-1)
        draws["null_frequency"] = frequencies.reshape(*fit.chains.theta.shape[:2], -1)
    return draws


def _write_draws(group: h5netcdf.Group, draws: dict[str, np.ndarray]) -> None:
    for name, values in draws.items():
        axes = ("chain", "draw", f"{name}_index")[: values.ndim]
        for axis, size in zip(axes, values.shape, strict=True):
            if axis not in group.variables:
                group.dimensions[axis] = size
                group.create_variable(axis, (axis,), data=np.arange(size))
        group.create_variable(name, axes, data=values)
