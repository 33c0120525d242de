"""Compiled functions kept on disk, so that a later process neither traces nor compiles them.

JAX's own cache would be a setting of the caller's whole process, and it saves no tracing, which
takes longer than a fit. Ours has two kinds of file. A `.code` file holds machine code, and is named
after the traced program. A `.link` file names a `.code` file, and is itself named after the call
and this package's source. A call that involves a user's function has no link, since we cannot
tell when that function has changed: it is traced again, but not compiled again.
"""

import hashlib
import io
import logging
import os
import pickle
import platform
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from types import FunctionType
from typing import Any

import jax
import numpy as np
from jax.experimental.serialize_executable import deserialize_and_load, serialize
from platformdirs import user_cache_path

# Packages whose code the name of a link vouches for, through their source or their version.
KNOWN_PACKAGES = {"lisa_noise", "builtins", "copyreg", "functools", "jax", "jaxlib", "numpy"}

log = logging.getLogger(__name__)


def _digest(*parts: bytes | str) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(hashlib.sha256(part.encode() if isinstance(part, str) else part).digest())
    return digest.hexdigest()[:32]


_SOURCE = _digest(*(path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py"))))


def folder() -> Path:
    """Where the files are. They can be deleted at any time."""
    return user_cache_path("lisa-noise-harness") / "compiled"


def get(call: Any, trace: Callable[[], jax.stages.Traced]) -> jax.stages.Compiled:
    """The compiled function for `call`, from the disk if it is there.

    Parameters
    ----------
    call
        All that decides the program: the function, its static arguments and the arrays' shapes.
    trace
        Traces that program.
    """
    device = jax.device_put(0).device
    link = _link_name(call, device)
    found = _load(_read(link).decode(), device) if link else None
    if found:
        return found
    lowered = trace().lower()
    program = lowered.as_text()
    # A call back into Python is only valid in this process. If the caller has given JAX a cache,
    # the code may come from there, and such code cannot be written again.
    if "callback" in program or jax.config.jax_compilation_cache_dir:
        return lowered.compile()
    # Large constants are not in the program's text. JAX has no public way to ask for them.
    constants = [np.asarray(constant).tobytes() for constant in lowered._lowering.const_args]
    name = _digest(_machine(device), program, str(lowered.out_tree), *constants) + ".code"
    found = _load(name, device)
    if not found:
        found = lowered.compile()
        with suppress(ValueError, jax.errors.JaxRuntimeError):  # some devices cannot
            _write(name, pickle.dumps(serialize(found)))
    if link:
        _write(link, name.encode())
    return found


@cache
def _machine(device: Any) -> str:
    """All that decides the machine code of a program. A cluster's nodes may share one folder."""
    features = np._core._multiarray_umath.__cpu_features__  # type: ignore[attr-defined]
    libraries = [version(name) for name in ("jax", "jaxlib", "blackjax", "numpy")]
    hardware = device.id, device.device_kind, device.client.platform_version, platform.machine()
    return repr((libraries, hardware, features, os.environ.get("XLA_FLAGS")))


class _KnownCodePickler(pickle.Pickler):
    """Refuses functions and classes from outside `KNOWN_PACKAGES`. Pickle refuses closures."""

    def reducer_override(self, value: Any) -> Any:
        is_code = isinstance(value, FunctionType | type)
        if is_code and value.__module__.partition(".")[0] not in KNOWN_PACKAGES:
            raise pickle.PicklingError(f"{value} is not ours")
        return NotImplemented


def _link_name(call: Any, device: Any) -> str | None:
    description = io.BytesIO()
    pickler = _KnownCodePickler(description)
    pickler.fast = True  # equal values then give equal bytes
    try:
        pickler.dump(call)
    except (pickle.PicklingError, AttributeError, TypeError, ValueError) as error:
        log.debug("This call is traced in every process: %s", error)
        return None
    return _digest(_SOURCE, _machine(device), description.getvalue()) + ".link"


def _load(name: str, device: Any) -> jax.stages.Compiled | None:
    content = _read(name) if name else None
    if not content:
        return None
    try:
        code, arguments, results = pickle.loads(content)
    except (ImportError, AttributeError):  # another release kept the results' class elsewhere
        return None
    return deserialize_and_load(code, arguments, results, device.client, [device])


def _read(name: str) -> bytes:
    """The file's content, or nothing if it is missing or damaged."""
    try:
        checksum, _, content = (folder() / name).read_bytes().partition(b"\n")
    except OSError:
        return b""
    return content if checksum == _digest(content).encode() else b""


def _write(name: str, content: bytes) -> None:
    """A full or read-only disk only costs time. Readers tell a partial file by its checksum."""
    with suppress(OSError):
        folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        (folder() / name).write_bytes(_digest(content).encode() + b"\n" + content)
