"""JAX as this project needs it, without changing how it works for the program that calls us.

Spectra near 1e-47 are zero in 32 bits, which is JAX's default. Compile with `jit`, move arrays with
`device_put`, and run any other JAX code inside `double_precision`.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial, wraps
from itertools import count
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxlib import xla_client

from lisa_noise.linalg import code_cache

__all__ = ["device_put", "double_precision", "in_threads", "jax", "jit", "jnp"]

MAX_THREADS = 8  # each loads the compiled code for itself
ALIGNMENT = 64  # [bytes]: XLA copies an argument that starts anywhere else

_cores: dict[int, Any] = {}
_making_a_core = threading.Lock()
_this_thread = threading.local()


def _core(number: int) -> Any:
    """A JAX device of our own, which computes on one core of the CPU.

    JAX's own CPU device queues each call and shares its pieces out among all cores. For arrays as
    small as ours that doubles the work, and the settings that stop it hold for the whole process.
    """
    with _making_a_core:
        if number not in _cores:
            before = os.environ.get("PJRT_NPROC")
            os.environ["PJRT_NPROC"] = "1"
            client: Any = xla_client.make_cpu_client(asynchronous=False)
            _cores[number] = client.local_devices()[0]
            del os.environ["PJRT_NPROC"]
            os.environ.update({} if before is None else {"PJRT_NPROC": before})
        return _cores[number]


def _device() -> Any:
    """The caller's choice of device, or their accelerator (None), or else this thread's core."""
    chosen = jax.config.jax_default_device
    if chosen is None and jax.default_backend() == "cpu":
        return _core(getattr(_this_thread, "number", 0))
    return chosen


@contextmanager
def double_precision() -> Iterator[None]:
    """JAX in 64 bits and with numpy's rules, for this thread and this block only.

    Use it as `with double_precision():` or as the decorator `@double_precision()`.
    """
    with (
        jax.enable_x64(True),
        jax.default_device(_device()),
        jax.numpy_rank_promotion("allow"),
        jax.numpy_dtype_promotion("standard"),
        jax.debug_nans(False),  # NaN is how the algebra reports an indefinite matrix
        jax.debug_infs(False),
    ):
        yield


def jit(function: Any = None, *, static_argnums: int | tuple[int, ...] = ()) -> Any:
    """`jax.jit` in double precision, for positional arguments, with its code kept on disk.

    Results are numpy arrays: arithmetic on a JAX array would fall back to 32 bits once it has left
    `double_precision`. Inside another traced function they are tracers, as usual.
    """
    if function is None:
        return partial(jit, static_argnums=static_argnums)
    static = np.atleast_1d(static_argnums).astype(int).tolist()
    nested = jax.jit(function, static_argnums=static)
    executables: dict[Any, Callable] = {}
    compiling = threading.Lock()
    # The name of a function that was defined inside another says nothing of its closure.
    ours = function.__module__.startswith("lisa_noise.") and "<" not in function.__qualname__
    name = (function.__module__, function.__qualname__) if ours else function

    def executable(signature: tuple, arrays: list) -> Callable:
        fixed, structure, _ = signature

        def flat(*leaves: Any) -> Any:
            arguments = structure.unflatten(leaves)
            for position, value in zip(static, fixed, strict=True):
                arguments[position] = value
            return function(*arguments)

        def trace() -> jax.stages.Traced:
            return jax.jit(flat, keep_unused=True).trace(*arrays)

        with double_precision():
            return code_cache.get((name, signature), trace)

    @wraps(function)
    def call(*arguments: Any) -> Any:
        varying = [None if k in static else value for k, value in enumerate(arguments)]
        arrays, structure = jax.tree.flatten(varying)
        kinds = tuple(map(_kind, arrays))
        if jax.core.Tracer in kinds:
            with double_precision():
                return nested(*arguments)
        signature = tuple(arguments[k] for k in static), structure, kinds
        key = signature, _device()
        run = executables.get(key)
        if run is None:
            with compiling:
                run = executables[key] = executables.get(key) or executable(signature, arrays)
        # Compiled code heeds only these settings, and the others would take longer than it does.
        debugging = jax.config.jax_debug_nans or jax.config.jax_debug_infs
        with double_precision() if debugging else jax.enable_x64(True):
            return jax.tree.map(np.asarray, run(*arrays))

    return call


def _kind(array: Any) -> Any:
    """What compiled code needs to know of an array or a Python number."""
    if isinstance(array, (np.ndarray, np.generic)):
        return array.shape, array.dtype.char
    if isinstance(array, jax.core.Tracer):
        return jax.core.Tracer
    if isinstance(array, jax.Array):
        return array.shape, array.dtype.char, *(["weak"] if array.weak_type else [])
    return type(array)


def device_put[T](arrays: T) -> T:
    """A pytree's arrays where compiled code reads them without a copy, in double precision.

    On the CPU they stay numpy arrays, aligned in memory, so that every thread's core can use them.
    """
    if _device() in _cores.values():
        return jax.tree.map(_aligned, arrays)
    with double_precision():
        return jax.device_put(arrays)


def _aligned(values: Any) -> np.ndarray:
    """A contiguous copy of `values` that starts at a multiple of `ALIGNMENT`."""
    values = np.asarray(values)
    room = np.empty(values.nbytes + ALIGNMENT, np.uint8)
    copy = np.ndarray(values.shape, values.dtype, room, -room.ctypes.data % ALIGNMENT)
    copy[...] = values
    return copy


def in_threads[A, B](function: Callable[[A], B], items: Iterable[A]) -> list[B]:
    """Map over `items` on all cores: compiled JAX code releases the interpreter while it runs."""
    chosen, numbers = jax.config.jax_default_device, count()
    inherited = None if chosen in _cores.values() else chosen

    def number_thread() -> None:
        _this_thread.number = next(numbers)

    def call(item: A) -> B:
        with jax.default_device(inherited), double_precision():
            return function(item)

    threads = min(os.cpu_count() or 1, MAX_THREADS)
    with ThreadPoolExecutor(threads, initializer=number_thread) as pool:
        return list(pool.map(call, items))
