"""Mapping a function over tasks on dask.distributed. No other module imports it."""

import logging
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from tempfile import TemporaryDirectory
from typing import Any

from lisa_noise.errors import InputError

LOOPBACK = "127.0.0.1"
PATIENCE = 10  # for the user's scheduler to answer [s]
LOCAL = {
    "distributed.scheduler.worker-ttl": None,  # a worker that compiles for minutes is not dead
    "distributed.worker.profile.enabled": False,
    # Dask has glibc hand freed arrays straight back to the system, and page faults then double a realisation's time.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": 2**28,
    "distributed.nanny.pre-spawn-environ.MALLOC_MMAP_THRESHOLD_": 2**25,
}

log = logging.getLogger(__name__)


@contextmanager
def connect(scheduler: str | None, workers: int) -> Iterator[Any]:
    """A client of the cluster at `scheduler`, or else of a local one of `workers` processes, which ends with it."""
    import dask
    from distributed import Client, LocalCluster

    with ExitStack() as stack:
        if scheduler is None:
            log.info("Starting %d worker(s) on %s", workers, LOOPBACK)
            stack.enter_context(dask.config.set(LOCAL))
            cluster = LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                host=LOOPBACK,
                memory_limit=None,
                silence_logs=logging.CRITICAL,
                local_directory=stack.enter_context(TemporaryDirectory(ignore_cleanup_errors=True)),
                scheduler_kwargs={
                    "dashboard": False,
                    "dashboard_address": f"{LOOPBACK}:0",
                },  # None would take 8787
            )
            client = Client(stack.enter_context(cluster), set_as_default=False)
        else:
            try:
                client = Client(scheduler, timeout=PATIENCE, set_as_default=False)
            except (OSError, ValueError, TypeError) as error:
                raise InputError(
                    f"No Dask scheduler answers at {scheduler!r} ({error}). Give its address as tcp://HOST:PORT, "
                    "or leave --scheduler out for a local cluster."
                ) from error
            if not client.scheduler_info()["workers"]:
                log.warning("The scheduler has no workers yet: waiting for some")
        yield stack.enter_context(client)


def completed[A, B](
    function: Callable[[A], B],
    tasks: Sequence[A],
    scheduler: str | None = None,
    workers: int | None = None,
) -> Generator[tuple[A, B | Exception]]:
    """Each task as it finishes, with its result or what it raised. The tasks of a worker that dies are run again."""
    if not tasks:
        return
    from distributed import as_completed

    with connect(scheduler, min(workers or _cores(), len(tasks))) as client:
        futures = {
            client.submit(function, task, pure=False, priority=-i): task
            for i, task in enumerate(tasks)
        }
        for future in as_completed(futures, loop=client.loop):
            try:
                result = future.result()
            except Exception as error:  # the caller reports it, and the other tasks go on
                result = error
            yield futures.pop(future), result
            future.release()  # or it would be computed again if its worker died


def _cores() -> int:
    """Those that this process may use, and no more than one for each 2 GB of memory."""
    from dask.system import CPU_COUNT
    from distributed.system import MEMORY_LIMIT

    return max(min(CPU_COUNT, MEMORY_LIMIT // 2**31), 1)
