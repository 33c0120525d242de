"""Files of ours: none is left half written under its final name, and none from a later release is misread."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from lisa_noise.errors import InputError

type PathLike = str | os.PathLike[str]


def check_writable(path: PathLike) -> Path:
    """Make the folder of `path`, and refuse a path that cannot take a file. Call it before any long work."""
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder, but a file name is needed.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot make the folder {path.parent}: {error.strerror}. Choose another path."
        ) from error
    if not os.access(path.parent, os.W_OK):
        raise InputError(f"The folder {path.parent} is not writable. Choose another path.")
    return path


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path, which takes the place of `path` only if the block completes."""
    path = check_writable(path)
    scratch = path.with_name(f".{path.name}.{uuid4().hex[:8]}.partial")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def check_version(name: object, version: int, newest: int) -> None:
    """Refuse the file `name` if a later release wrote it."""
    if version > newest:
        raise InputError(
            f"{name} has format version {version}, but this release reads up to {newest}. Upgrade lisa-noise-harness."
        )
