"""Mojito L1 files, read with h5py alone: the mojito package is slow to import."""

from collections.abc import Sequence

import h5py

from lisa_noise.errors import InputError
from lisa_noise.readers.record import Record, pick_channels, stack

FLAGS = ("tdi_flags", "eta_flags")


def laser_frequency(file: h5py.File) -> float:
    """[Hz]: what turns the file's Hz into fractional frequency."""
    value = float(file.attrs.get("laser_frequency", 0.0))
    if not value > 0:
        raise InputError(
            "it has no positive laser_frequency attribute, which turns its Hz into fractional frequency."
        )
    return value


def mojito_record(file: h5py.File, channels: Sequence[str] | None) -> Record:
    """The TDI channels in fractional frequency, with flagged samples as gaps."""
    group = file["tdis"]
    sampling = group["sampling"].attrs
    labels = [
        name for name, item in group.items() if isinstance(item, h5py.Dataset) and name not in FLAGS
    ]
    picked = pick_channels(labels, channels)
    datasets = [group[labels[i]] for i in picked.values()]
    flags = group.get(
        "eta_flags" if all(name.startswith("eta") for name in picked) else "tdi_flags"
    )
    size = int(sampling["size"])
    for dataset in datasets if flags is None else [*datasets, flags]:
        if dataset.shape != (size,):
            raise InputError(
                f"{dataset.name} has shape {dataset.shape}, but tdis/sampling promises {size} samples."
            )
    load = stack(
        [dataset.__getitem__ for dataset in datasets],
        flags and flags.__getitem__,
        laser_frequency(file),
    )
    return Record(load, size, float(sampling["dt"]), float(sampling["t0"]), tuple(picked))
