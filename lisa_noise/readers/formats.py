"""Tell a file's format from its first bytes, and open it."""

import zipfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import h5py
import numpy as np

from lisa_noise.errors import InputError
from lisa_noise.files import PathLike
from lisa_noise.readers.arrays import classic_netcdf_contents, hdf5_contents, numpy_contents
from lisa_noise.readers.contents import Contents
from lisa_noise.readers.mojito import mojito_contents
from lisa_noise.readers.processed import processed_contents

NPY = b"\x93NUMPY"
ZIP = b"PK\x03\x04"
CLASSIC_NETCDF = (b"CDF\x01", b"CDF\x02")
BEATNOTES = ("sci_carrier", "isi_carrier")  # lisainstrument's names, since version 2 and before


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
            f"Cannot read {path}: it is neither HDF5, netCDF, .npy, .npz nor UTF-8 text. "
            "If it is a table, save it as UTF-8."
        ) from error
    except PermissionError as error:
        raise InputError(f"Cannot read {path}: permission is denied.") from error
    except BlockingIOError as error:
        raise InputError(f"Cannot read {path}: another program is still writing it.") from error
    except (OSError, KeyError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(
            f"Cannot read {path}: it is truncated, damaged or incomplete ({str(error).strip()})."
        ) from error


def open_contents(
    path: Path, dt: float | None, channels: Sequence[str] | None, handles: ExitStack
) -> Contents:
    """The record in `path`. Its `load` works until `handles` is closed."""
    with path.open("rb") as stream:
        magic = stream.read(len(NPY))
    if h5py.is_hdf5(path):
        return _open_hdf5(handles.enter_context(h5py.File(path, "r")), dt, channels)
    if magic.startswith(CLASSIC_NETCDF):
        return classic_netcdf_contents(path, dt, channels)
    if magic == NPY:
        return numpy_contents({"": np.load(path, mmap_mode="r")}, dt, channels)
    if magic.startswith(ZIP):
        with path.open("rb") as stream, np.load(stream) as archive:
            members = dict(archive)
        arrays = {name: one for name, one in members.items() if isinstance(one, np.ndarray)}
        if not arrays:
            raise InputError("it is a zip archive or a spreadsheet. Unpack it, or save it as CSV.")
        return numpy_contents(arrays, dt, channels)
    from lisa_noise.readers.text import text_contents  # pandas is slow to import

    return text_contents(path, dt, channels)


def _open_hdf5(file: h5py.File, dt: float | None, channels: Sequence[str] | None) -> Contents:
    if "tdis/sampling" in file:
        return mojito_contents(file, channels)
    if "processed" in file and "pipeline_params" in file:
        return processed_contents(file, channels)
    if "noise_estimates" in file or "posterior" in file:
        raise InputError("it holds a noise estimate, but a time series is needed.")
    picks_by_path = any("/" in name for name in channels or ())
    if any(name.startswith(BEATNOTES) for name in file) and not picks_by_path:
        raise InputError(
            "it holds the raw beatnotes of lisainstrument, which laser noise swamps. Put them "
            "through time-delay interferometry first, with pytdi, and save X, Y and Z."
        )
    return hdf5_contents(file, dt, channels)
