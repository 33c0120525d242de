"""The columns of a table, or the arrays of a file: which is time, and which are channels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

import numpy as np

from lisa_noise.errors import InputError
from lisa_noise.readers.contents import (
    Contents,
    Rows,
    channel_name,
    default_basis,
    distinct_names,
    matches,
    pick_channels,
    stack,
)
from lisa_noise.readers.metadata import Metadata, stated_names, stated_start, stated_step
from lisa_noise.readers.times import (
    Grid,
    column_grid,
    labelled_unit,
    names_time,
    seconds_per,
    words,
)
from lisa_noise.series import default_channels

FLAG_NAMES = ("flag", "flags", "gap", "gaps", "tdi_flags")
COUNTER_NAMES = ("index", "row", "sample", "id")  # they rise, but are neither time nor a channel
FREQUENCY_NAMES = ("f", "freq", "frequency", "frequencies")
ROOT = PurePosixPath()
LDC_OBSERVED = PurePosixPath("obs/tdi")  # the LISA Data Challenge keeps its ingredients beside it

SERIAL_DATES = (25_569, 73_051)  # the years 1970 to 2100 in the day numbers of spreadsheets
GLIMPSE = 1000  # rows looked at to tell a time column from a channel
RISING_SHARE = 0.9  # of a clock's steps; the rest may be faults, which are reported later
SHORTEST_STEP = 1e-7  # [s]: an unnamed column that rises more slowly is a channel with a trend
ROUGH_STEP = 0.1  # relative: how well an unnamed clock must agree with a stated step


@dataclass(frozen=True, eq=False)
class Column:
    """One value per row, read on demand."""

    label: str  # empty if the file gives none
    rows: Rows
    size: int
    group: PurePosixPath = ROOT  # the group, or the array, that it is a part of
    unit: str = ""  # as the file states it, apart from the label
    is_time: bool = False  # whatever its label: it holds dates, or is an axis in a unit of time
    axis: PurePosixPath | None = None  # the column that netCDF names as its coordinate

    @property
    def path(self) -> PurePosixPath:
        """Its full name."""
        return self.group / self.label


def columns_contents(
    columns: Sequence[Column], metadata: Metadata, dt: float | None, wanted: Sequence[str] | None
) -> Contents:
    """Sort `columns` into time, flags, window and channels, and check that they share a clock."""
    clocks = time_columns(columns, dt)
    clocks = [column for column in clocks if column.label not in (wanted or ())] or clocks
    flags = [column for column in columns if column.label.lower() in FLAG_NAMES]
    windows = [column for column in columns if column.label.lower() == "window"]
    counters = [column for column in columns if column.label.lower() in COUNTER_NAMES]
    axes = {column.axis for column in columns}
    special = {*clocks, *flags, *windows, *counters}
    data = [column for column in columns if column not in special and column.path not in axes]
    if not data:
        raise InputError("it has a time column, but no channel.")

    picked = _pick(data, metadata, wanted)
    channels = list(picked.values())
    for column in channels:
        _check_same_length(column, max(channels, key=lambda other: other.size))
    grid = _grid(channels, clocks, metadata, dt)

    gaps = {flag for column in channels for flag in _nearest(flags, column)}
    load = grid.spread(stack([column.rows for column in channels], [flag.rows for flag in gaps]))
    contents = Contents(load, grid.size, grid.dt, grid.t0, tuple(picked))
    windows = _nearest(windows, channels[0])
    if not windows:
        return contents
    taper = grid.spread(stack([windows[0].rows]))
    return replace(contents, window=lambda first, last: np.nan_to_num(taper(first, last)[0]))


def time_columns(columns: Sequence[Column], dt: float | None) -> list[Column]:
    """Those named as time, except TDI's T; else a first column that rises like a clock."""
    has_aet = {"a", "e"} <= {column.label.lower()[:1] for column in columns}

    def is_clock(column: Column) -> bool:
        if has_aet and channel_name(column.label) == "T":
            return _rises(column, None)
        return names_time(column.label)

    named = [column for column in columns if column.is_time or is_clock(column)]
    if named or len(columns) < 2:
        return named
    first = columns[0]
    if first.label.lower() in COUNTER_NAMES or not _rises(first, dt):
        return []
    if not set(FREQUENCY_NAMES).isdisjoint(words(first.label)):
        raise InputError(f"its first column is {first.label}, but samples in time are needed.")
    return [first]


def _rises(column: Column, dt: float | None) -> bool:
    steps = np.diff(np.ravel(column.rows(slice(GLIMPSE))).astype(float))
    if not len(steps) or np.mean(steps > 0) < RISING_SHARE:
        return False
    step = np.nanmedian(steps)
    return bool(step > SHORTEST_STEP if dt is None else abs(step / dt - 1) < ROUGH_STEP)


def _pick(
    data: Sequence[Column], metadata: Metadata, wanted: Sequence[str] | None
) -> dict[str, Column]:
    """The channels to read, by name."""
    if wanted and any("/" in name and not matches(_labels(data), name) for name in wanted):
        return _pick_by_path(data, metadata, wanted)
    data = _below(data, LDC_OBSERVED) or data
    labels = _labels(data)
    names = wanted or default_basis(labels)
    if not (names and all(matches(labels, name) for name in names)):
        data = _longest(data)
        labels = _labels(data)
        if not all(labels):
            labels = _names_for(data, metadata, wanted)
    paths = [str(column.group / label) for column, label in zip(data, labels, strict=True)]
    return {name: data[i] for name, i in pick_channels(labels, wanted, paths).items()}


def _pick_by_path(
    data: Sequence[Column], metadata: Metadata, wanted: Sequence[str]
) -> dict[str, Column]:
    """Each of `wanted` is the full name of a channel, or of a group of them."""
    found: list[tuple[str, Column]] = []
    for path in wanted:
        below = _below(data, PurePosixPath(path.lstrip("/")))
        if not below:
            groups = dict.fromkeys(str(column.group) for column in data)
            raise InputError(f"it has no channel {path}. Its arrays are in {', '.join(groups)}.")
        found += _pick(below, metadata, None).items()
    paths = [str(column.group / name) for name, column in found]
    names = distinct_names([name for name, _ in found], paths)
    return {name: column for name, (_, column) in zip(names, found, strict=True)}


def _labels(columns: Sequence[Column]) -> list[str]:
    return [column.label for column in columns]


def _below(columns: Sequence[Column], path: PurePosixPath) -> list[Column]:
    return [column for column in columns if column.path.is_relative_to(path)]


def _longest(data: Sequence[Column]) -> list[Column]:
    """A much shorter array is something else. One nearly as long is a damaged channel."""
    longest = max(data, key=lambda column: column.size)
    for column in data:
        if column.size > longest.size // 2 or column.label.upper() in ("X", "Y", "Z", "A", "E"):
            _check_same_length(column, longest)
    return [column for column in data if column.size == longest.size]


def _names_for(
    data: Sequence[Column], metadata: Metadata, wanted: Sequence[str] | None
) -> list[str]:
    """Names for unlabelled channels: the file's, else those wanted, else the default ones."""
    arrays = dict.fromkeys(str(column.group) for column in data if not column.label)
    if len(arrays) > 1:
        raise InputError(
            f"any of {', '.join(arrays)} could be the data. Give one as channels, such as "
            f"/{next(iter(arrays))}."
        )
    stated = stated_names(metadata, data[0].path, len(data))
    if stated is not None:
        return stated
    default = default_channels(len(data))
    renames = wanted is not None and len(wanted) == len(data) and set(wanted) != set(default)
    return list(wanted if wanted and renames else default)


def _check_same_length(column: Column, other: Column) -> None:
    if column.size != other.size:
        raise InputError(
            f"{column.path} has {column.size:,} samples, but {other.path} has {other.size:,}."
        )


def _nearest(candidates: Sequence[Column], channel: Column) -> list[Column]:
    """The times, flags or windows that belong to `channel`: those stored closest to it."""

    def closeness(column: Column) -> tuple[bool, int, int, bool]:
        shared = set(column.path.parents) & {channel.path, *channel.path.parents}
        names_it = channel.label.lower() in words(column.label)[1:]  # as "time_X" does
        return column.path == channel.axis, len(shared), -len(column.group.parts), names_it

    fitting = [column for column in candidates if column.size == channel.size]
    if not fitting:
        for column in candidates:
            if channel.path.is_relative_to(column.group):
                _check_same_length(column, channel)
        return []
    best = max(closeness(column) for column in fitting)
    return [column for column in fitting if closeness(column) == best]


def _grid(
    channels: Sequence[Column], clocks: Sequence[Column], metadata: Metadata, dt: float | None
) -> Grid:
    """The times of the rows, which must be the same for all `channels`."""
    paths = [column.path for column in channels]
    nearest = [_nearest(clocks, column) for column in channels]
    used = list(dict.fromkeys(found[0] for found in nearest if found))
    if used:  # then no other group has a say
        own = {place for path in paths for place in (path, *path.parents)}
        metadata = {place: metadata[place] for place in own if place in metadata}
    dt, t0 = stated_step(metadata, paths, dt), stated_start(metadata, paths)
    if not used:
        if dt is None:
            raise InputError(
                "it has no rising time column and does not say how far apart its samples are. "
                "Give dt, in seconds."
            )
        return Grid(channels[0].size, dt, t0 or 0.0)
    grids = [column_grid(clock.rows, clock.size, _unit(clock), dt) for clock in used]
    for clock, grid in zip(used, grids, strict=True):
        if not grid.equals(grids[0]):
            raise InputError(
                f"its channels follow the different times {used[0].path} and {clock.path}, but "
                "must be sampled together. Read them one at a time with channels, and align them."
            )
    return grids[0]


def _unit(clock: Column) -> float:
    """Seconds per unit of a time column."""
    if not clock.unit and clock.label.lower() in ("date", "datetime"):
        first = np.ravel(clock.rows(slice(1)))[0]
        if SERIAL_DATES[0] < first < SERIAL_DATES[1]:
            raise InputError(
                f"its {clock.label} column starts at {first:g}, which may count days, as "
                f"spreadsheets do, or seconds. Name it '{clock.label} [days]' or 'time [s]'."
            )
    return seconds_per(clock.unit) if clock.unit else labelled_unit(clock.label)
