"""JAX as this project needs it, without changing how it works for the program that calls us.

Spectra near 1e-47 are zero in 32 bits, which is JAX's default. Compile with `jit`, move arrays with
`device_put`, and run any other JAX code inside `double_precision`.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial, wraps
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from platformdirs import user_cache_path

__all__ = ["device_put", "double_precision", "in_threads", "jax", "jit", "jnp"]

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_cpu_enable_async_dispatch", False)
if jax.config.jax_compilation_cache_dir is None:
    jax.config.update(
        "jax_compilation_cache_dir", str(user_cache_path("lisa-noise-harness") / "jax")
    )
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)


@contextmanager
def double_precision() -> Iterator[None]:
    """JAX in 64 bits and with numpy's rules, for this thread and this block only.

    Use it as `with double_precision():` or as the decorator `@double_precision()`.
    """
    with (
        jax.enable_x64(True),
        jax.numpy_rank_promotion("allow"),
        jax.numpy_dtype_promotion("standard"),
        jax.debug_nans(False),  # NaN is how the algebra reports an indefinite matrix
        jax.debug_infs(False),
    ):
        yield


def jit(function: Any = None, *, static_argnums: int | tuple[int, ...] = ()) -> Any:
    """`jax.jit` in double precision, for positional arguments. Results are numpy arrays.

    Arithmetic on a JAX array would fall back to 32 bits once it has left `double_precision`.
    Inside another traced function the results are tracers, as usual.
    """
    if function is None:
        return partial(jit, static_argnums=static_argnums)
    compiled = jax.jit(function, static_argnums=static_argnums)

    @wraps(function)
    def call(*arguments: Any) -> Any:
        with double_precision():
            return jax.tree.map(_as_numpy, compiled(*arguments))

    return call


def _as_numpy(array: Any) -> Any:
    return array if isinstance(array, jax.core.Tracer) else np.asarray(array)


def device_put[T](arrays: T) -> T:
    """A pytree's arrays on JAX's device, in double precision. That spares each call a copy."""
    with double_precision():
        return jax.device_put(arrays)


def in_threads[A, B](function: Callable[[A], B], items: Iterable[A]) -> list[B]:
    """Map over `items` on all cores: compiled JAX code releases the interpreter while it runs."""
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(double_precision()(function), items))
