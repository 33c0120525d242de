"""Keeping BLAS to one thread: our matrices are small, and the samplers use the cores."""

from contextlib import AbstractContextManager
from functools import cache

import scipy.linalg  # noqa: F401  It has a BLAS of its own, which must be loaded to be found.
from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)  # finding the loaded libraries takes 2 ms


def one_blas_thread() -> AbstractContextManager:
    """Return a context in which numpy's and scipy's linear algebra use one thread."""
    return _controller().limit(limits=1, user_api="blas")
