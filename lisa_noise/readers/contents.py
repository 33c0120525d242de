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

SAME_STEP = 1e-6  # relative difference within which two steps are one: float32 holds 1e-7
TDI_LABEL = re.compile(r"(?:tdi[ _-]?)?([xyzaet])(?:_?2)?\s*(?:[(\[].*[)\]])?", re.IGNORECASE)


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
    """X for x, X2, "tdi_x" or "X [Hz]", and so on for the TDI channels. Other labels stay."""
    match = TDI_LABEL.fullmatch(label.strip())
    return match[1].upper() if match else label.strip()


def default_basis(labels: Sequence[str]) -> tuple[str, ...] | None:
    """X/Y/Z if `labels` has all three, else A/E/T if it has those, else None."""
    names = {channel_name(label) for label in labels}
    return next((basis for basis in (XYZ, AET) if names.issuperset(basis)), None)


def matches(labels: Sequence[str], name: str) -> list[int]:
    """The positions of the labels that `name` means: itself if present, else its spellings."""
    exact = [i for i, label in enumerate(labels) if label == name]
    plain = channel_name(name).lower()
    return exact or [i for i, label in enumerate(labels) if channel_name(label).lower() == plain]


def pick_channels(
    labels: Sequence[str], wanted: Sequence[str] | None, paths: Sequence[str] | None = None
) -> dict[str, int]:
    """The name, and the position among `labels`, of each channel to read.

    Those `wanted` are picked; by default X/Y/Z, else A/E/T, else all. `paths` tell equal labels
    apart in a message.
    """
    paths = paths or labels
    if wanted is None:
        wanted = default_basis(labels) or labels
    positions = []
    for name in wanted:
        found = matches(labels, name)
        if not found:
            raise InputError(f"it has no channel {name}, only {', '.join(labels)}.")
        if len(found) > 1:
            raise InputError(
                f"{name} could mean any of {', '.join(paths[i] for i in found)}. Each channel "
                "needs a name of its own: give the full ones as channels."
            )
        positions += found
    if not positions or len(set(positions)) < len(positions):
        raise InputError(
            f"the channels {list(wanted)} were asked for, but one or more different ones are "
            "needed."
        )
    names = distinct_names([labels[i] for i in positions], [paths[i] for i in positions])
    return dict(zip(names, positions, strict=True))


def distinct_names(labels: Sequence[str], paths: Sequence[str]) -> Sequence[str]:
    """The shortest names that tell the channels apart."""
    for names in ([channel_name(label) for label in labels], labels, paths):
        if len(set(names)) == len(names):
            return names
    raise InputError(f"the channels are {', '.join(paths)}, but each is needed only once.")


def stack(columns: Sequence[Rows], flags: Sequence[Rows] = (), unit: float = 1.0) -> Loader:
    """Load `columns` side by side in multiples of `unit`, with NaN where a flag is not zero."""

    def load(first: int, last: int) -> np.ndarray:
        part = slice(first, last)
        values = np.array([np.ravel(column(part)) for column in columns], dtype=np.float64)
        values /= unit
        for flag in flags:
            values[:, np.ravel(flag(part)) != 0] = np.nan
        return values

    return load
