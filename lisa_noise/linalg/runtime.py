"""JAX as this project needs it. Import `jax` and `jnp` from here, so that these settings come first."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
from platformdirs import user_cache_path

__all__ = ["in_threads", "jax", "jnp"]

jax.config.update("jax_enable_x64", True)  # spectra near 1e-47 are zero in float32
jax.config.update(
    "jax_cpu_enable_async_dispatch", False
)  # run on the calling thread, so that threads run in parallel
if jax.config.jax_compilation_cache_dir is None:
    jax.config.update(
        "jax_compilation_cache_dir", str(user_cache_path("lisa-noise-harness") / "jax")
    )
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)


def in_threads[A, B](function: Callable[[A], B], items: Iterable[A]) -> list[B]:
    """Map over `items` on all cores: compiled JAX code releases the interpreter while it runs."""
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(function, items))
