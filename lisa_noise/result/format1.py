"""Reading fits of format 1, which hold one stationary slice and no prior."""

import json
from typing import Any

import h5netcdf
import numpy as np

from lisa_noise.basis import rotation
from lisa_noise.bins import Bins
from lisa_noise.inference.slicing import FittedSlice
from lisa_noise.models.interface import Model
from lisa_noise.models.lines.profiles import Lines
from lisa_noise.models.prior import Prior
from lisa_noise.result.encoding import class_named
from lisa_noise.result.summary import Table
from lisa_noise.stretch import Stretch, Window


def read_content(file: h5netcdf.File, header: dict[str, Any], theta: np.ndarray) -> dict[str, Any]:
    """Return what format 2 keeps in its group `content`. `theta` is (draw, parameter)."""
    lines = Lines(**_read_fields(file["lines"]))
    stretch = Stretch(header["start"], header["stop"] - header["start"], Window(lines.window))
    fields = _read_fields(file["model"])
    grid = fields.pop("grid")
    model, table = None, None
    if header["model"] == "Table":
        names = tuple(f"theta[{k}]" for k in range(theta.shape[1]))
        starts = np.array([stretch.t0])
        table = Table(grid, starts, fields["spectrum"][None], fields["whitened"][None], names)
    elif header["model"] == "AkimaShape":
        prior = Prior.normal(np.zeros(theta.shape[1]), 1.0)
        model = Model(class_named("AkimaModel")(**fields), prior, theta.mean(axis=0), grid)
    else:
        model = _spline_model(fields, theta.mean(axis=0), grid, lines)
    return {
        "model": model,
        "table": table,
        "grid": grid,
        "slices": (FittedSlice(stretch, lines),),
        "to_channels": rotation(tuple(header["model_channels"]), tuple(header["channels"])),
        "view": None,
    }


def _spline_model(
    fields: dict[str, Any], theta: np.ndarray, grid: np.ndarray, lines: Lines
) -> Model:
    """Give the spline model its usual prior, which needs only the number of Fourier bins."""
    from lisa_noise.models.spline.prior import prior_of

    spline = class_named("SplineModel")(**fields)
    weight = np.gradient(grid) / lines.df / lines.inflation
    bins = Bins(grid, weight, power=None)  # type: ignore[arg-type]
    return Model(spline, prior_of(spline, theta, bins), theta, grid)


def _read_fields(group: h5netcdf.Group) -> dict[str, Any]:
    """Arrays are flat real variables, with their shapes in `layout`; the rest is in `plain`."""
    values = json.loads(group.attrs["plain"])
    for name, (shape, dtype) in json.loads(group.attrs["layout"]).items():
        flat = group[name][...] if name in group.variables else np.zeros(0)
        typed = flat.view(complex) if dtype == "complex128" else flat.astype(dtype)
        values[name] = typed.reshape(shape)
    return values
