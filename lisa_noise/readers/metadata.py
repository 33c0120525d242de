"""What a file says about its arrays: their step, their start and their names.

An array is described by its own attributes, else by those of the nearest group above it, else by
any others in the file. Single numbers stored as arrays count as attributes of their group.
"""

from collections.abc import Callable, Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from lisa_noise.errors import InputError
from lisa_noise.readers.contents import SAME_STEP
from lisa_noise.readers.times import seconds_per

# The attributes of each group and array, by its path. Their names are in lower case.
type Metadata = Mapping[PurePosixPath, Mapping[str, Any]]

STEP_NAMES = ("dt", "delta_t", "deltat", "xspacing", "dx")
RATE_NAMES = ("fs", "sample_rate", "sampling_rate", "sampling_frequency")
START_NAMES = ("t0", "start_time", "xstart", "x0")
AXIS_UNIT_NAMES = ("xunit", "xunits")  # gwpy and GWOSC: the unit of the step and the start
CHANNEL_NAMES = ("channels", "channel")


def stated_step(
    metadata: Metadata, paths: Sequence[PurePosixPath], given: float | None
) -> float | None:
    """The time between the samples of the arrays at `paths` [s]; else the one `given`."""
    steps = _statements(metadata, paths, _step)
    if not steps:
        return given
    (first_path, step), *others = steps.items()
    for path, other in others:
        if abs(other / step - 1) > SAME_STEP:
            raise _different_clocks("step", first_path, step, path, other)
    if given is not None and abs(step / given - 1) > SAME_STEP:
        raise InputError(
            f"it says that its samples are {step:g} s apart, but dt is given as {given:g} s."
        )
    return step


def stated_start(metadata: Metadata, paths: Sequence[PurePosixPath]) -> float | None:
    """The time of the first sample of the arrays at `paths` [s], if the file states it."""
    starts = _statements(metadata, paths, _start)
    if not starts:
        return None
    (first_path, start), *others = starts.items()
    for path, other in others:
        if other != start:
            raise _different_clocks("start", first_path, start, path, other)
    return start


def stated_names(metadata: Metadata, path: PurePosixPath, count: int) -> list[str] | None:
    """The names of the `count` rows of an array, given as a list, as "A,E,T" or as "AET"."""
    listed = _statements(metadata, [path], lambda attributes: _entry(attributes, CHANNEL_NAMES))
    if not listed:
        return None
    names = [as_text(name) for name in np.ravel(next(iter(listed.values())))]
    if len(names) == 1 and count > 1:
        names = names[0].replace(",", " ").split()
        names = list(names[0]) if len(names) == 1 else names
    if len(names) != count:
        raise InputError(f"it has {count} channels, but names {len(names)}: {', '.join(names)}.")
    return names


def as_text(value: Any) -> str:
    """A string, which HDF5 may hand over as bytes."""
    return value.decode() if isinstance(value, bytes) else str(value)


def _statements[T](
    metadata: Metadata,
    paths: Sequence[PurePosixPath],
    read: Callable[[Mapping[str, Any]], T | None],
) -> dict[PurePosixPath, T]:
    """What `read` finds nearest to each of `paths`; failing that, what the whole file agrees on."""
    found = {}
    for path in paths:
        for place in (path, *path.parents):
            value = read(metadata.get(place, {}))
            if value is not None:
                found[path] = value
                break
    if found:
        return found
    values = (read(attributes) for attributes in metadata.values())
    elsewhere = [value for value in values if value is not None]
    if elsewhere and all(np.array_equal(value, elsewhere[0]) for value in elsewhere):  # type: ignore[arg-type]
        return {paths[0]: elsewhere[0]}
    return {}


def _entry(attributes: Mapping[str, Any], names: Sequence[str]) -> Any:
    return next((attributes[name] for name in names if name in attributes), None)


def _number(attributes: Mapping[str, Any], names: Sequence[str]) -> float | None:
    value = _entry(attributes, names)
    if value is None:
        return None
    text = as_text(np.ravel(value)[0])
    try:
        return float(text)
    except ValueError as error:
        raise InputError(f"it gives {names[0]} as {text!r}, but a number is needed.") from error


def _axis_unit(attributes: Mapping[str, Any]) -> float:
    unit = _entry(attributes, AXIS_UNIT_NAMES)
    return seconds_per(as_text(unit)) if unit else 1.0


def _step(attributes: Mapping[str, Any]) -> float | None:
    step, rate = _number(attributes, STEP_NAMES), _number(attributes, RATE_NAMES)
    if not step:
        return 1 / rate if rate else None
    step *= _axis_unit(attributes)
    if rate and abs(step * rate - 1) > SAME_STEP:
        raise InputError(f"it gives a step of {step:g} s, but also a rate of {rate:g} Hz.")
    return step


def _start(attributes: Mapping[str, Any]) -> float | None:
    start = _number(attributes, START_NAMES)
    return None if start is None else start * _axis_unit(attributes)


def _different_clocks(
    what: str, first: PurePosixPath, value: float, second: PurePosixPath, other: float
) -> InputError:
    return InputError(
        f"the {what} of {first} is {value:.15g} s and that of {second} is {other:.15g} s, but "
        "channels must be sampled together. Read them one at a time with channels, and align them."
    )
