"""What every format is reduced to: a description of the record, and a way to load part of it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from lisa_noise.constants import AET, XYZ
from lisa_noise.errors import InputError
from lisa_noise.readers.travel_times import TravelTimeTable
from lisa_noise.series import UNFILTERED

type Rows = Callable[[slice], np.ndarray]
type Loader = Callable[[int, int], np.ndarray]


@dataclass(frozen=True)
class Contents:
    """An open file, of which nothing large need have been read."""

    load: Loader  # samples first to last: (channel, sample), float64, NaN in gaps
    size: int
    dt: float  # [s]
    t0: float  # [s]
    channels: tuple[str, ...]
    window: Loader | None = None  # samples first to last of the taper already applied
    passband: tuple[float, float] = UNFILTERED  # [Hz]
    light_travel_times: TravelTimeTable | None = None


def channel_name(label: str) -> str:
    """X for x, X2, "tdi_x" or "X [Hz]", and so on for the other TDI channels. Any other label stays as it is."""
    match = re.fullmatch(
        r"(?:tdi[ _-]?)?([xyzaet])(?:_?2)?\s*(?:[(\[].*[)\]])?", label.strip(), re.IGNORECASE
    )
    return match[1].upper() if match else label.strip()


def pick_channels(labels: Sequence[str], wanted: Sequence[str] | None) -> dict[str, int]:
    """Name and position among `labels` of each channel to read: those wanted, else X/Y/Z, else A/E/T, else all."""
    names = [channel_name(label) for label in labels]
    if len(set(names)) < len(names):
        names = list(labels)
    if len(set(names)) < len(names):
        raise InputError(f"its channels are {', '.join(names)}, but each needs a name of its own.")
    if wanted is None:
        wanted = next((basis for basis in (XYZ, AET) if set(basis) <= set(names)), names)
    picked = {}
    for name in wanted:
        found = [i for i, known in enumerate(names) if known == name] or [
            i for i, known in enumerate(names) if known.lower() == channel_name(name).lower()
        ]
        if not found:
            raise InputError(f"it has no channel {name}, only {', '.join(names)}.")
        picked[names[found[0]]] = found[0]
    if not picked or len(picked) < len(wanted):
        raise InputError(
            f"the channels {list(wanted)} were asked for, but one or more different ones are needed."
        )
    return picked


def stack(columns: Sequence[Rows], flags: Rows | None, unit: float = 1.0) -> Loader:
    """Load `columns` side by side in multiples of `unit`, with NaN where `flags` is not zero."""

    def load(first: int, last: int) -> np.ndarray:
        values = np.array(
            [np.ravel(column(slice(first, last))) for column in columns], dtype=np.float64
        )
        values /= unit
        if flags is not None:
            values[:, np.ravel(flags(slice(first, last))) != 0] = np.nan
        return values

    return load
