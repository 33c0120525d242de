"""JAX as this project needs it, without changing how it works for the program that calls us.

Spectra near 1e-47 are zero in 32 bits, which is JAX's default. Compile with `jit`, move arrays with
`device_put`, and run any other JAX code inside `double_precision`.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial, wraps
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxlib import xla_client

from lisa_noise.linalg import code_cache

__all__ = ["device_put", "double_precision", "in_threads", "jax", "jit", "jnp"]


@cache
def _own_processor() -> Any:
    """The CPU as a device that runs code on the calling thread.

    JAX's own hands each call to a queue, which triples the cost of a small call and makes our
    threads take turns. The setting that stops this would hold for the caller's whole process.
    """
    return xla_client.make_cpu_client(asynchronous=False).local_devices()[0]


def _device() -> Any:
    """The caller's choice of device or their accelerator, or else `_own_processor`."""
    chosen = jax.config.jax_default_device
    return _own_processor() if chosen is None and jax.default_backend() == "cpu" else chosen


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

    def executable(signature: tuple, arrays: list) -> Callable:
        fixed, structure, _ = signature

        def flat(*leaves: Any) -> Any:
            arguments = structure.unflatten(leaves)
            for position, value in zip(static, fixed, strict=True):
                arguments[position] = value
            return function(*arguments)

        # The name of a function that was defined inside another says nothing of its closure.
        ours = function.__module__.startswith("lisa_noise.") and "<" not in function.__qualname__
        name = (function.__module__, function.__qualname__) if ours else function
        with compiling:
            if signature not in executables:
                trace = partial(jax.jit(flat, keep_unused=True).trace, *arrays)
                executables[signature] = code_cache.compiled((name, signature), trace)
        return executables[signature]

    @wraps(function)
    def call(*arguments: Any) -> Any:
        varying = [None if k in static else value for k, value in enumerate(arguments)]
        arrays, structure = jax.tree.flatten(varying)
        with double_precision():
            if any(isinstance(array, jax.core.Tracer) for array in arrays):
                return nested(*arguments)
            fixed = tuple(arguments[k] for k in static)
            signature = fixed, structure, tuple(map(_kind, arrays))
            run = executables.get(signature) or executable(signature, arrays)
            return jax.tree.map(np.asarray, run(*arrays))

    return call


def _kind(array: Any) -> Any:
    """What compiled code needs to know of an array or a Python number."""
    if hasattr(array, "dtype"):
        return array.shape, array.dtype.char, getattr(array, "weak_type", False)
    return type(array)


def device_put[T](arrays: T) -> T:
    """A pytree's arrays on JAX's device, in double precision. That spares each call a copy."""
    with double_precision():
        return jax.device_put(arrays)


def in_threads[A, B](function: Callable[[A], B], items: Iterable[A]) -> list[B]:
    """Map over `items` on all cores: compiled JAX code releases the interpreter while it runs."""
    device = _device()

    def call(item: A) -> B:
        with jax.default_device(device), double_precision():
            return function(item)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(call, items))
