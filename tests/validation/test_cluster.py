"""Local and users' Dask clusters. Everything here listens on 127.0.0.1."""

import gc
import os
import re
import socket
import subprocess
from pathlib import Path

import dask
import psutil
import pytest
from distributed import LocalCluster, Security

from lisa_noise import InputError
from validation import cluster
from validation.cluster import ClusterSettings


def listening():
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    connections = [each for process in processes for each in process.net_connections()]
    return {each.laddr for each in connections if each.status == "LISTEN"}


def test_a_local_cluster_survives_a_killed_worker_and_leaves_no_trace(tmp_path, monkeypatch):
    def work(number):
        if number == 2 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return 12 // number

    monkeypatch.delenv("MKL_NUM_THREADS", raising=False)  # which Dask sets for its workers
    environment, before, results = dict(os.environ), listening(), {}
    for task, result in cluster.completed(work, range(5), ClusterSettings(workers=1)):
        results[task] = result
        if len(results) == 5:
            assert {address.ip for address in listening() - before} == {"127.0.0.1"}
    assert isinstance(results.pop(0), ZeroDivisionError)
    assert results == {1: 12, 2: 6, 3: 4, 4: 3}
    assert (tmp_path / "died").exists()
    assert dict(os.environ) == environment


def test_a_scheduler_that_does_not_answer_is_bad_input(monkeypatch):
    monkeypatch.setattr(cluster, "SCHEDULER_TIMEOUT", 0.3)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(InputError, match="No Dask scheduler answers"):
            list(cluster.completed(abs, [1], ClusterSettings(address)))
    gc.collect()  # the refused client: the next test says why


def test_the_docs_certificate_opens_a_tls_cluster_that_is_closed_without_it(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/calibration.md").read_text()
    recipe = re.search(r"```sh\n(.*?openssl.*?)```", page, re.DOTALL)[1]
    shell = subprocess.run(
        ["bash", "-ec", recipe + "env"], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    exported = dict(re.findall(r"^(DASK_\w+)=(.*)", shell.stdout, re.MULTILINE))
    certificates = dask.config.collect_env(exported)["distributed"]["comm"]
    assert (tmp_path / "cluster.pem").stat().st_mode & 0o077 == 0

    def with_certificates():
        tls = dask.config.merge(dask.config.get("distributed.comm"), certificates)
        return dask.config.set({"distributed.comm": tls})

    with with_certificates():
        security = Security()
    monkeypatch.setattr(cluster, "SCHEDULER_TIMEOUT", 1)
    monkeypatch.setattr(os, "environ", os.environ.copy())
    with LocalCluster(
        n_workers=1,
        threads_per_worker=1,
        host="127.0.0.1",
        security=security,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    ) as theirs:
        address = theirs.scheduler_address
        assert address.startswith("tls://127.0.0.1:")
        for attempt in (address, address.replace("tls:", "tcp:")):
            with pytest.raises(InputError, match="certificate"):
                list(cluster.completed(abs, [-1], ClusterSettings(attempt)))
            # Dask's refused client takes a lock when it is collected. If that happens in the next
            # client's new thread, whose starter holds the lock, that client fails to start.
            gc.collect()
        monkeypatch.setattr(cluster, "SCHEDULER_TIMEOUT", 30)
        with with_certificates():
            assert list(cluster.completed(abs, [-1], ClusterSettings(address))) == [(-1, 1)]
