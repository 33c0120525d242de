"""Tell a file's format from its first bytes, and open it."""

import zipfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from lisa_noise.errors import InputError
from lisa_noise.files import PathLike
from lisa_noise.readers.arrays import arrays_record
from lisa_noise.readers.contents import Contents
from lisa_noise.readers.mojito import mojito_record
from lisa_noise.readers.processed import processed_record


def existing_file(path: PathLike) -> Path:
    """`path`, if it is a file."""
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder, but a file is needed.")
    if not path.is_file():
        raise InputError(f"{path} does not exist.")
    return path


@contextmanager
def blaming(path: PathLike) -> Iterator[None]:
    """Turn whatever a damaged or foreign file raises into one message that names the file."""
    try:
        yield
    except InputError as error:
        raise InputError(f"Cannot read {path}: {error}") from error
    except UnicodeDecodeError as error:
        raise InputError(
            f"Cannot read {path}: it is neither HDF5, .npy, .npz nor UTF-8 text. If it is a table, save it as UTF-8."
        ) from error
    except (OSError, KeyError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(
            f"Cannot read {path}: it is truncated, damaged or incomplete ({str(error).strip()})."
        ) from error


def open_contents(
    path: Path, dt: float | None, channels: Sequence[str] | None, handles: ExitStack
) -> Contents:
    """The record in `path`. Its `load` works until `handles` is closed."""
    with path.open("rb") as stream:
        magic = stream.read(6)
    if h5py.is_hdf5(path):
        return _hdf5_record(handles.enter_context(h5py.File(path, "r")), dt, channels)
    if magic == b"\x93NUMPY":
        return arrays_record({"": np.load(path, mmap_mode="r")}, {}, dt, channels)
    if magic.startswith(b"PK\x03\x04"):
        with path.open("rb") as stream, np.load(stream) as archive:
            arrays = {
                name: array for name, array in archive.items() if isinstance(array, np.ndarray)
            }
        return arrays_record(arrays, {}, dt, channels)
    from lisa_noise.readers.text import text_record  # pandas is slow to import

    return text_record(path, dt, channels)


def _hdf5_record(file: h5py.File, dt: float | None, channels: Sequence[str] | None) -> Contents:
    if "tdis/sampling" in file:
        return mojito_record(file, channels)
    if "processed" in file and "pipeline_params" in file:
        return processed_record(file, channels)
    if "noise_estimates" in file or "posterior" in file:
        raise InputError("it holds a noise estimate, but a time series is needed.")
    datasets: dict[str, Any] = {}
    file.visititems(
        lambda name, item: datasets.update({name: item}) if isinstance(item, h5py.Dataset) else None
    )
    longest = max(datasets.values(), key=lambda dataset: dataset.size or 0, default=file)
    attributes = dict(file.attrs) | dict(longest.parent.attrs) | dict(longest.attrs)
    return arrays_record(datasets, attributes, dt, channels)
