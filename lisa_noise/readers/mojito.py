"""Mojito L1 files, read with h5py alone: the mojito package is slow to import."""

from collections.abc import Sequence

import h5py

from lisa_noise.constants import LINKS
from lisa_noise.errors import InputError
from lisa_noise.readers.contents import Contents, pick_channels, stack
from lisa_noise.readers.travel_times import (
    TravelTimeTable,
    coarse_rows,
    plausible_table,
    read_links,
)

FLAGS = ("tdi_flags", "eta_flags")


def laser_frequency(file: h5py.File) -> float:
    """What turns the file's Hz into fractional frequency [Hz]."""
    value = float(file.attrs.get("laser_frequency", 0.0))
    if not value > 0:
        raise InputError(
            "it has no positive laser_frequency attribute, which turns its Hz into fractional "
            "frequency."
        )
    return value


def mojito_contents(file: h5py.File, channels: Sequence[str] | None) -> Contents:
    """The TDI channels in fractional frequency, with flagged samples as gaps."""
    group = file["tdis"]
    sampling = group["sampling"].attrs
    size, dt, t0 = int(sampling["size"]), float(sampling["dt"]), float(sampling["t0"])
    labels = [name for name in group if isinstance(group[name], h5py.Dataset) and name not in FLAGS]
    picked = pick_channels(labels, channels)
    datasets = [group[labels[i]] for i in picked.values()]
    flag_names = {"eta_flags" if name.startswith("eta") else "tdi_flags" for name in picked}
    flags = [group[name] for name in flag_names if name in group]
    for dataset in datasets + flags:
        if dataset.shape != (size,):
            raise InputError(
                f"{dataset.name} has shape {dataset.shape}, but tdis/sampling promises {size} "
                "samples."
            )
    load = stack(
        [dataset.__getitem__ for dataset in datasets],
        [dataset.__getitem__ for dataset in flags],
        laser_frequency(file),
    )
    return Contents(load, size, dt, t0, tuple(picked), light_travel_times=light_travel_times(file))


def light_travel_times(file: h5py.File) -> TravelTimeTable | None:
    """Those of the group `ltts`, or None if the file has none."""
    names = [f"ltts/ltt_{link}" for link in LINKS]
    if not all(name in file for name in [*names, "ltts/sampling"]):
        return None
    sampling = file["ltts/sampling"].attrs
    size, dt = int(sampling["size"]), float(sampling["dt"])
    rows = coarse_rows(size, size * dt)
    values = read_links([file[name] for name in names], rows)
    return plausible_table(sampling["t0"] + rows * dt, values)
