"""Named arrays, as netCDF, plain HDF5, .npz and .npy hold them, turned into columns."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Any

import h5py
import numpy as np

from lisa_noise.errors import InputError
from lisa_noise.readers.columns import LDC_OBSERVED, Column, columns_contents
from lisa_noise.readers.contents import Contents
from lisa_noise.readers.metadata import START_NAMES, STEP_NAMES, as_text
from lisa_noise.readers.times import SECONDS, seconds_per

MAX_COLUMNS = 1000  # an array that is wider both ways is an image
# The attributes by which the Climate and Forecast conventions of netCDF pack and mask values.
PACKING = ("_FillValue", "missing_value", "scale_factor", "add_offset", "_Unsigned")
DATE_UNIT = re.compile(r"\w+ since \d")
BARE_DIMENSION = "This is a netCDF dimension but not a netCDF variable"  # as netCDF marks them


@dataclass(frozen=True, eq=False)
class Array:
    """One array of a file, not yet read."""

    path: PurePosixPath
    stored: Any  # of numpy, h5py or xarray
    attributes: Mapping[str, Any] = field(default_factory=dict)
    axes: Sequence[PurePosixPath | None] = ()  # the coordinate of each dimension, in netCDF

    @property
    def unit(self) -> str:
        """As its attributes state it."""
        return as_text(self.attributes.get("units", self.attributes.get("unit", "")))

    def decoded(self, values: Any) -> np.ndarray:
        """Stored `values` as what they stand for. Dates become seconds since 1970."""
        values = np.asarray(values)
        conventions = {key: self.attributes[key] for key in PACKING if key in self.attributes}
        if DATE_UNIT.match(self.unit):
            calendar = as_text(self.attributes.get("calendar", "standard"))
            conventions |= {"units": self.unit, "calendar": calendar}
        if conventions and values.dtype.kind in "fiu":
            values = _decode_netcdf(values, conventions)
        if values.dtype.kind == "M":
            values = values - np.datetime64(0, "s")
        return values / np.timedelta64(1, "s") if values.dtype.kind == "m" else values


def hdf5_contents(file: h5py.File, dt: float | None, channels: Sequence[str] | None) -> Contents:
    """The time series in a plain HDF5 file, or in netCDF-4, which is one."""
    arrays, groups = [], {PurePosixPath(): dict(file.attrs)}

    def visit(name: str, item: h5py.HLObject) -> None:
        if isinstance(item, h5py.Group):
            groups[PurePosixPath(name)] = dict(item.attrs)
        elif isinstance(item, h5py.Dataset) and item.size:
            if as_text(item.attrs.get("NAME", "")).startswith(BARE_DIMENSION):
                return
            axes = [PurePosixPath(axis[0].name[1:]) if len(axis) else None for axis in item.dims]
            arrays.append(Array(PurePosixPath(name), item, dict(item.attrs), axes))

    file.visititems(visit)
    return arrays_contents(arrays, groups, dt, channels)


def classic_netcdf_contents(
    path: Path, dt: float | None, channels: Sequence[str] | None
) -> Contents:
    """The time series in a netCDF-3 file, which is read whole."""
    import xarray

    dataset = xarray.load_dataset(
        path, engine="scipy", mask_and_scale=False, decode_times=False, decode_timedelta=False
    )
    arrays = []
    for name, variable in dataset.variables.items():
        axes = [PurePosixPath(str(axis)) if axis != name else None for axis in variable.dims]
        arrays.append(Array(PurePosixPath(str(name)), variable.values, variable.attrs, axes))
    return arrays_contents(arrays, {PurePosixPath(): dataset.attrs}, dt, channels)


def numpy_contents(
    arrays: Mapping[str, np.ndarray], dt: float | None, channels: Sequence[str] | None
) -> Contents:
    """The time series in the arrays of a .npz or .npy file."""
    found = [Array(PurePosixPath(name), array) for name, array in arrays.items() if array.size]
    return arrays_contents(found, {}, dt, channels)


def arrays_contents(
    arrays: Sequence[Array],
    groups: Mapping[PurePosixPath, Mapping[str, Any]],
    dt: float | None,
    channels: Sequence[str] | None,
) -> Contents:
    """Single numbers and lists of names describe the other arrays, which hold the samples."""
    metadata: dict[PurePosixPath, dict[str, Any]] = defaultdict(dict)
    for path, attributes in [*groups.items(), *((one.path, one.attributes) for one in arrays)]:
        metadata[path] = {name.lower(): value for name, value in attributes.items()}
    samples = []
    for array in arrays:
        if array.stored.size == 1 or array.stored.dtype.kind in "SUOT":
            metadata[array.path.parent][array.path.name.lower()] = _fact(array)
        else:
            samples.append(array)
    if not samples:
        raise InputError("it holds no array of samples.")
    largest = max(samples, key=lambda array: (array.path == LDC_OBSERVED, array.stored.size))
    if not _holds_columns(largest.stored):
        raise InputError(
            f"{largest.path.name or 'its array'} is {largest.stored.dtype} of shape "
            f"{largest.stored.shape}, but real samples are needed, as (sample,), (channel, sample) "
            "or (sample, channel)."
        )
    columns = [one for array in samples if _holds_columns(array.stored) for one in _columns(array)]
    axes = {column.axis for column in columns}
    columns = [
        replace(one, is_time=True) if one.path in axes and one.unit in SECONDS else one
        for one in columns
    ]
    return columns_contents(columns, metadata, dt, channels)


def _fact(array: Array) -> Any:
    """The value of a small array. A step or a start is in seconds."""
    value = array.stored[()]
    if array.path.name.lower() not in STEP_NAMES + START_NAMES:
        return value
    if array.unit and not DATE_UNIT.match(array.unit):
        return array.decoded(value) * seconds_per(array.unit)
    return array.decoded(value)


def _holds_columns(stored: Any) -> bool:
    if stored.dtype.names:
        is_table = stored.size == max(stored.shape)
        return is_table and all(stored.dtype[name].kind != "c" for name in stored.dtype.names)
    is_narrow = stored.ndim == 1 or (stored.ndim == 2 and min(stored.shape) <= MAX_COLUMNS)
    return is_narrow and stored.dtype.kind in "fiubmM"


def _columns(array: Array) -> list[Column]:
    """Split an array by its fields, or along its short axis."""
    stored, shape = array.stored, array.stored.shape
    long_axis = 1 if len(shape) == 2 and shape[0] < shape[1] else 0

    def column(
        label: str, group: PurePosixPath, source: Any, dtype: np.dtype, across: int = 0
    ) -> Column:
        def rows(part: slice) -> np.ndarray:
            index = (across, part) if long_axis else (part, across)
            return array.decoded(source[index[: len(shape)]])

        is_date = dtype.kind in "mM" or DATE_UNIT.match(array.unit) is not None
        unit = array.unit if group != array.path else ""  # a table's unit is that of its channels
        return Column(
            label,
            rows,
            shape[long_axis],
            group,
            unit="s" if is_date else unit,
            is_time=is_date,
            axis=array.axes[long_axis] if array.axes else None,
        )

    if stored.dtype.names:
        fields = getattr(stored, "fields", stored.__getitem__)
        numeric = [name for name in stored.dtype.names if stored.dtype[name].kind in "fiubmM"]
        return [column(name, array.path, fields(name), stored.dtype[name]) for name in numeric]
    if stored.size == shape[long_axis]:
        return [column(array.path.name, array.path.parent, stored, stored.dtype)]
    return [column("", array.path, stored, stored.dtype, i) for i in range(min(shape))]


def _decode_netcdf(values: np.ndarray, conventions: Mapping[str, Any]) -> np.ndarray:
    import xarray

    attributes = {key: np.squeeze(value)[()] for key, value in conventions.items()}
    variable = xarray.Variable([f"axis{i}" for i in range(values.ndim)], values, attributes)
    dates = xarray.coders.CFDatetimeCoder(use_cftime=False)
    try:
        return xarray.decode_cf(xarray.Dataset({"v": variable}), decode_times=dates)["v"].values
    except ValueError as error:
        raise InputError(
            f"the netCDF attributes {dict(conventions)} cannot be decoded. Save plain values, and "
            "times in seconds."
        ) from error
