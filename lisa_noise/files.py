"""Writing files without losing any.

Three promises are kept here. A file that we did not write is replaced only if the user named it.
No file is left half written, under its final name or, for long, under a hidden one. A full disk
gives an `InputError`.
"""

import errno
import io
import os
import re
import shutil
import socket
import sys
import time
from collections.abc import Buffer, Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO
from uuid import uuid4

from lisa_noise.errors import InputError

type PathLike = str | os.PathLike[str]

DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
SCRATCH = ".lisa-noise-*.partial"  # the hidden folders in which files are finished
LOCK = ".lock"  # in such a folder: locked for as long as its process lives
ABANDONED_AFTER = 86400.0  # [s] without a write, where no lock can tell; writers pause for minutes
HEAD = 65536  # bytes of a text file that are searched for our mark


@dataclass(frozen=True)
class Kind:
    """A kind of output, and how to recognise an earlier one by its content."""

    name: str  # as a message should call it: "a fit"
    recognises: Callable[[Path], bool]

    @classmethod
    def text(cls, name: str, pattern: str) -> "Kind":
        """Text files whose start contains the regular expression `pattern`."""

        def recognises(path: Path) -> bool:
            with path.open("rb") as file:
                return re.search(pattern.encode(), file.read(HEAD)) is not None

        return cls(name, recognises)

    @classmethod
    def hdf5(cls, name: str, **attributes: str) -> "Kind":
        """HDF5 or netCDF files with these root `attributes`."""

        def recognises(path: Path) -> bool:
            import h5py

            with h5py.File(path, "r") as file:
                found = {key: file.attrs.get(key) for key in attributes}
            return all(found[key] in (value, value.encode()) for key, value in attributes.items())

        return cls(name, recognises)

    def holds(self, path: PathLike) -> bool:
        """Whether `path` is of this kind. A missing or unreadable file is not."""
        try:
            return self.recognises(Path(path))
        except (OSError, ValueError, LookupError, TypeError):
            return False


FIT = Kind.hdf5("a fit", format="lisa-noise-harness fit")
SIMULATION = Kind.hdf5("a simulation", pipeline_name="lisa-noise-harness")


def check_replaceable(path: PathLike, kind: Kind, *, typed: bool = False) -> Path:
    """Refuse to write where a file would be lost. Call it before any long work.

    Parameters
    ----------
    path : path-like
        The file that will be written. Its folder is made.
    kind : Kind
        What will be written. An earlier file of that kind may be replaced.
    typed : bool
        Whether the user typed this very path, in this command or call. Then any file may be
        replaced. A path from a settings file, or one that we derived, is not typed.
    """
    path = check_writable(path)
    if os.path.lexists(path) and not typed and not kind.holds(path):
        raise InputError(
            f"{path} would be replaced, but it is not {kind.name} that lisa-noise wrote. "
            "Move it away, or write somewhere else."
        )
    return path


def check_writable(path: PathLike, size: int = 0) -> Path:
    """Make the folder of `path`, and refuse a path that cannot take a file of `size` bytes."""
    path = Path(path)
    try:
        if path.exists() and not path.is_file():
            found = "a folder" if path.is_dir() else "a device or a pipe"
            raise InputError(f"{path} is {found}, but the name of an ordinary file is needed.")
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot make the folder {path.parent}, or {path.name} in it: {error.strerror}. "
            "Choose another path."
        ) from error
    if not os.access(path.parent, os.W_OK):
        raise InputError(f"The folder {path.parent} is not writable. Choose another path.")
    _remove_abandoned(path.parent)
    if size:
        free = shutil.disk_usage(path.parent).free
        if free < size:
            raise _no_room(path, f"it needs {size / 1e6:,.1f} MB, and {free / 1e6:,.1f} are free")
    return path


def check_version(name: object, version: int, newest: int) -> None:
    """Refuse the file `name` if a later release wrote it."""
    if version > newest:
        raise InputError(
            f"{name} has format version {version}, but this release reads up to {newest}. "
            "Upgrade lisa-noise-harness."
        )


@contextmanager
def replacing(path: PathLike, size: int = 0) -> Iterator[Path]:
    """Yield a scratch path, which takes the place of `path` only if the block completes.

    `size` is the number of bytes expected, if known. For HDF5, use `replacing_hdf5`.
    """
    path = check_writable(path, size)
    with scratch_folder(path.parent, path) as folder:
        scratch = folder / path.name
        yield scratch
        with suppress(OSError):
            shutil.copymode(path, scratch)  # a private file stays private
        scratch.replace(path)


@contextmanager
def replacing_hdf5(path: PathLike, size: int = 0) -> Iterator[IO[bytes]]:
    """As `replacing`, but yield a stream for `h5py.File` or `h5netcdf.File` to write to."""
    with replacing(path, size) as scratch, _PatientFile(scratch, "w+") as stream:
        try:
            yield stream
        finally:
            if stream.failure is not None:
                raise stream.failure


@contextmanager
def scratch_folder(parent: Path, target: Path | None = None) -> Iterator[Path]:
    """Yield a hidden folder in `parent`, in which to finish files before they are moved out.

    It holds a hidden lock file, and goes when the block ends. If the process is killed, the next
    write to `parent` removes it. A full disk is reported as a failure to write `target`.
    """
    folder = parent / SCRATCH.replace("*", f"{socket.gethostname()}-{uuid4().hex[:8]}")
    try:
        folder.mkdir()
        with (folder / f"{LOCK}.new").open("wb") as lock:
            if _take_lock(lock):  # named only now, so that nobody finds it unlocked
                Path(lock.name).rename(folder / LOCK)
            yield folder
    except OSError as error:
        if error.errno not in DISK_FULL:
            raise
        raise _no_room(target or parent, os.strerror(error.errno).lower()) from error
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def move_in(scratch: Path, names: Collection[str]) -> None:
    """Move finished files from a scratch folder to its parent. Once begun, Ctrl-C has to wait."""
    try:
        for name in names:
            (scratch / name).replace(scratch.parent / name)
    except KeyboardInterrupt:
        move_in(scratch, [name for name in names if (scratch / name).exists()])
        raise


class _PatientFile(io.FileIO):
    """Keeps the first failed write for later, since HDF5 crashes if it sees one."""

    failure: OSError | None = None

    def write(self, data: Buffer, /) -> int:
        remaining = memoryview(data).cast("B")
        size = len(remaining)
        try:
            while remaining and self.failure is None:
                remaining = remaining[super().write(remaining) :]
        except OSError as error:
            self.failure = error
        return size

    def truncate(self, size: int | None = None, /) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.failure = self.failure or error
            return size or 0


def _no_room(path: Path, reason: str) -> InputError:
    shown = Path(*(part for part in path.parts if not Path(part).match(SCRATCH)))
    return InputError(
        f"There is no room for {shown}: {reason}. Nothing was replaced. "
        "Free some space, or write to another disk."
    )


def _take_lock(file: IO[bytes]) -> bool | None:
    """Lock `file` until it is closed. False if another has the lock, None if there are no locks."""
    if sys.platform == "win32":
        return None
    import fcntl

    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:
        return None
    return True


def _remove_abandoned(parent: Path) -> None:
    """Remove the scratch folders of killed runs."""
    for folder in parent.glob(SCRATCH):
        with suppress(OSError):  # it has just gone, or is another user's
            if _is_abandoned(folder):
                shutil.rmtree(folder)


def _is_abandoned(folder: Path) -> bool:
    """Locks do not always reach across machines, so another machine's folder must be old too."""
    if (folder / LOCK).exists():
        with (folder / LOCK).open("r+b") as lock:
            if not _take_lock(lock):
                return False
        if folder.match(SCRATCH.replace("*", f"{socket.gethostname()}-????????")):
            return True
    last_write = max(path.stat().st_mtime for path in [folder, *folder.rglob("*")])
    return time.time() - last_write > ABANDONED_AFTER
