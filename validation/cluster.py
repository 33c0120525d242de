"""Mapping a function over tasks on dask.distributed, for `calibrate` and for suites."""

import logging
import os
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from tempfile import TemporaryDirectory
from typing import Any

from lisa_noise.errors import InputError

LOOPBACK = "127.0.0.1"
SCHEDULER_TIMEOUT = 10  # [s] for the user's scheduler to answer
MAX_WORKERS = 256  # on one machine
WORKER_MEMORY = 2**31  # [bytes]: twice the peak of a week's validation
LOCAL_CONFIG = {
    "distributed.scheduler.worker-ttl": None,  # a worker that compiles for minutes is not dead
    "distributed.worker.profile.enabled": False,
    # Dask has glibc hand freed arrays straight back to the system, and page faults then double a
    # realisation's time.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": 2**28,
    "distributed.nanny.pre-spawn-environ.MALLOC_MMAP_THRESHOLD_": 2**25,
}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ClusterSettings:
    """Where parallel work runs.

    Attributes
    ----------
    scheduler : str, optional
        The address of a Dask cluster. Its TLS certificates come from Dask's own configuration.
    workers : int, optional
        The size of the local cluster, by default one process for each core.
    """

    scheduler: str | None = None
    workers: int | None = None

    def __post_init__(self) -> None:
        if self.workers is None:
            return
        if not 1 <= self.workers <= MAX_WORKERS:
            raise InputError(f"workers is {self.workers}, but must be from 1 to {MAX_WORKERS}.")
        if self.scheduler is not None:
            raise InputError(
                "workers sizes the local cluster, but a scheduler is named too. "
                "Leave one of them out."
            )


def completed[A, B](
    function: Callable[[A], B], tasks: Sequence[A], settings: ClusterSettings
) -> Generator[tuple[A, B | Exception]]:
    """Yield each task as it finishes, with its result or what it raised.

    Tasks start in the order given. Those of a worker that dies are run again.
    """
    if not tasks:
        return
    from distributed import as_completed

    if settings.scheduler is None:
        connection = local_client(min(settings.workers or _cores(), len(tasks)))
    else:
        connection = _remote_client(settings.scheduler)
    with connection as client:
        futures = {
            client.submit(function, task, pure=False, priority=-rank): task
            for rank, task in enumerate(tasks)
        }
        for future in as_completed(futures, loop=client.loop):
            try:
                result = future.result()
            except Exception as error:  # the caller reports it, and the other tasks go on
                result = error
            yield futures.pop(future), result
            future.release()  # or it would be computed again if its worker died


@contextmanager
def local_client(workers: int) -> Iterator[Any]:
    """A client of new worker processes on this machine, which end with it."""
    import dask
    from distributed import Client, LocalCluster

    log.info("Starting %d worker(s) on %s", workers, LOOPBACK)
    with ExitStack() as stack:
        stack.enter_context(_environment_restored())
        stack.enter_context(dask.config.set(LOCAL_CONFIG))
        cluster = LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host=LOOPBACK,
            memory_limit=None,
            silence_logs=logging.CRITICAL,
            local_directory=stack.enter_context(TemporaryDirectory(ignore_cleanup_errors=True)),
            # Without an address, the scheduler serves HTTP on port 8787 of every interface.
            scheduler_kwargs={"dashboard": False, "dashboard_address": f"{LOOPBACK}:0"},
        )
        stack.enter_context(cluster)
        yield stack.enter_context(Client(cluster, set_as_default=False))


@contextmanager
def _remote_client(address: str) -> Iterator[Any]:
    from distributed import Client

    try:
        client = Client(address, timeout=SCHEDULER_TIMEOUT, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address!r} ({' '.join(str(error).split())}). Give its "
            "address as tls://HOST:PORT with its certificate in Dask's configuration "
            "(distributed.comm.tls), or leave --scheduler out for a local cluster."
        ) from error
    with client:
        if not client.scheduler_info()["workers"]:
            log.warning("The scheduler has no workers yet: waiting for some")
        yield client


@contextmanager
def _environment_restored() -> Iterator[None]:
    """Dask hands variables to its workers by setting them in the process that starts them."""
    before = dict(os.environ)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


def _cores() -> int:
    """Those that this process may use, as far as its memory reaches."""
    from dask.system import CPU_COUNT
    from distributed.system import MEMORY_LIMIT

    return max(min(CPU_COUNT, MEMORY_LIMIT // WORKER_MEMORY), 1)
