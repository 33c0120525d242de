"""Named arrays, as plain HDF5, .npz, .npy and text tables hold them: which is time, which are channels."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lisa_noise.errors import InputError
from lisa_noise.limits import MAX_VALUES
from lisa_noise.readers.contents import Contents, pick_channels, stack
from lisa_noise.readers.times import even_grid, spread, time_unit
from lisa_noise.series import default_channels

STEP_NAMES = ("dt", "delta_t", "deltat", "xspacing", "dx")
RATE_NAMES = ("fs", "sample_rate", "sampling_rate", "sampling_frequency")
START_NAMES = ("t0", "start_time", "xstart", "x0")
FLAG_NAMES = ("flag", "flags", "gap", "gaps", "tdi_flags")
SHORTEST_STEP = 1e-7  # an unnamed column that rises more slowly is a channel with a trend
MAX_COLUMNS = 1000
GLIMPSE = 1000  # rows looked at to tell a time column from a channel


@dataclass(frozen=True)
class Column:
    """One value per row, read on demand. `label` is empty if the file gives none."""

    label: str
    rows: Callable[[slice], np.ndarray]
    size: int


def arrays_record(
    arrays: Mapping[str, Any],
    attributes: Mapping[str, Any],
    dt: float | None,
    channels: Sequence[str] | None,
) -> Contents:
    """The longest arrays are the record. Single numbers and lists of names among them count as attributes."""
    facts = {name.lower(): value for name, value in attributes.items()}
    columns: list[Column] = []
    for path, array in arrays.items():
        name = path.rsplit("/", 1)[-1]
        if not array.shape or array.size == 1 or array.dtype.kind in "SUO":
            facts[name.lower()] = array[()]
        else:
            columns += _columns(name, array)
    if not columns:
        raise InputError("it holds no array of samples.")
    longest = max(column.size for column in columns)
    short = [column for column in columns if column.size < longest and _is_series(column, longest)]
    if short and (
        channels is None or any(column.label in channels or _is_special(column) for column in short)
    ):
        raise InputError(
            f"{short[0].label} has {short[0].size:,} samples, but another array has {longest:,}."
        )
    return columns_record(
        [column for column in columns if column.size == longest], facts, dt, channels
    )


def columns_record(
    columns: Sequence[Column],
    facts: Mapping[str, Any],
    dt: float | None,
    channels: Sequence[str] | None,
) -> Contents:
    """Sort columns of equal length into time, flags, window and channels."""
    dt = _step(facts, dt)
    time = _time_column(columns, dt)
    flags = next((column for column in columns if column.label.lower() in FLAG_NAMES), None)
    window = next((column for column in columns if column.label.lower() == "window"), None)
    data = [
        column for column in columns if not any(column is other for other in (time, flags, window))
    ]
    if not data:
        raise InputError("it has a time column, but no channel.")
    labels = [column.label for column in data]
    if not all(labels):
        labels = _listed_names(facts, len(data), channels)
    picked = pick_channels(labels, channels)
    load = stack([data[i].rows for i in picked.values()], flags.rows if flags else None)
    taper = None if window is None else stack([window.rows], None)
    size, t0 = data[0].size, _number(facts, START_NAMES) or 0.0
    if time is not None:
        size, dt, t0, index = _sampling(time, dt)
        if index is not None:
            load, taper = spread(load, index), taper and spread(taper, index)
    if dt is None:
        raise InputError(
            "it has no rising time column and does not say how far apart its samples are. Give dt, in seconds."
        )
    weights = None if taper is None else lambda first, last: np.nan_to_num(taper(first, last)[0])
    return Contents(load, size, dt, t0, tuple(picked), weights)


def _columns(name: str, array: Any) -> list[Column]:
    """RealImag an array, of numpy or h5py, along its short axis or by its fields."""
    if array.dtype.names:
        fields = getattr(array, "fields", array.__getitem__)
        return [Column(field, fields(field).__getitem__, array.size) for field in array.dtype.names]
    if (
        array.dtype.kind not in "fiub"
        or array.ndim > 2
        or (array.ndim == 2 and min(array.shape) > MAX_COLUMNS)
    ):
        raise InputError(
            f"{name or 'its array'} is {array.dtype} of shape {array.shape}, but real samples are needed, "
            "as (sample,), (channel, sample) or (sample, channel)."
        )
    if array.ndim == 1:
        return [Column(name, array.__getitem__, array.size)]

    def rows(i: int) -> Callable[[slice], np.ndarray]:
        return lambda part: array[i, part] if array.shape[0] < array.shape[1] else array[part, i]

    return [
        Column(name if min(array.shape) == 1 else "", rows(i), max(array.shape))
        for i in range(min(array.shape))
    ]


def _is_special(column: Column) -> bool:
    return column.label.lower() in (*FLAG_NAMES, "window") or time_unit(column.label) is not None


def _is_series(column: Column, longest: int) -> bool:
    """Whether a shorter array is a damaged part of the record, and not something else kept beside it."""
    return (
        column.size > longest // 2
        or column.label.upper() in ("X", "Y", "Z", "A", "E")
        or _is_special(column)
    )


def _time_column(columns: Sequence[Column], dt: float | None) -> Column | None:
    """The one named as time, unless that is TDI's T; else an unnamed first column that rises like a clock."""
    named = [column for column in columns if time_unit(column.label) is not None]
    has_aet = {"a", "e"} <= {column.label.lower()[:1] for column in columns}
    for column in named:
        if not (has_aet and column.label.lower().split()[0] == "t") or _rises(column, None):
            return column
    return columns[0] if len(columns) > 1 and _rises(columns[0], dt) else None


def _rises(column: Column, dt: float | None) -> bool:
    steps = np.diff(np.ravel(column.rows(slice(GLIMPSE))).astype(float))
    if not len(steps) or np.mean(steps > 0) < 0.9:
        return False
    step = np.nanmedian(steps)
    return bool(step > SHORTEST_STEP if dt is None else abs(step / dt - 1) < 0.1)


def _sampling(time: Column, dt: float | None) -> tuple[int, float, float, np.ndarray | None]:
    """Size, dt and t0 of the even grid, and the sample number of each row if some are missing."""
    unit = time_unit(time.label) or 1.0

    def seconds(first: int, last: int) -> np.ndarray:
        return np.ravel(time.rows(slice(first, last))).astype(float) * unit

    piece = MAX_VALUES // 25  # a year of times at 4 Hz is never held whole, unless rows are missing
    if time.size > piece:
        step, t0 = even_grid(seconds(0, piece), dt)[1:]
        ranges = ((first, min(first + piece, time.size)) for first in range(0, time.size, piece))
        if all(
            np.all(np.abs((seconds(*span) - t0) / step - np.arange(*span)) < 0.25)
            for span in ranges
        ):
            return time.size, step, t0, None
    index, step, t0 = even_grid(seconds(0, time.size))
    if dt is not None and abs(step / dt - 1) > 1e-3:
        raise InputError(
            f"its time column steps by {step:g} s, but dt is given as {dt:g} s. Correct one of them."
        )
    size = int(index[-1]) + 1
    return size, dt or step, t0, None if size == time.size else index


def _step(facts: Mapping[str, Any], given: float | None) -> float | None:
    rate = _number(facts, RATE_NAMES)
    stored = _number(facts, STEP_NAMES) or (1 / rate if rate else None)
    if given is not None and stored is not None and abs(stored / given - 1) > 1e-6:
        raise InputError(
            f"it says that its samples are {stored:g} s apart, but dt is given as {given:g} s."
        )
    return stored or given


def _number(facts: Mapping[str, Any], names: Sequence[str]) -> float | None:
    return next((float(np.ravel(facts[name])[0]) for name in names if name in facts), None)


def _listed_names(facts: Mapping[str, Any], count: int, wanted: Sequence[str] | None) -> list[str]:
    """The names in a `channels` entry, as a list, "A,E,T" or "AET"; else those wanted, else the default ones."""
    if "channels" not in facts:
        default = default_channels(count)
        return list(
            wanted if wanted and len(wanted) == count and set(wanted) != set(default) else default
        )
    names = [
        name.decode() if isinstance(name, bytes) else str(name)
        for name in np.ravel(facts["channels"])
    ]
    if len(names) == 1 < count:
        names = names[0].replace(",", " ").split()
        names = list(names[0]) if len(names) == 1 else names
    if len(names) != count:
        raise InputError(f"it has {count} channels, but names {len(names)}: {', '.join(names)}.")
    return names
