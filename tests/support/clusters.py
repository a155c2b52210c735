"""A real Dask scheduler and two workers, on loopback."""

import contextlib
import subprocess
import sys

import pytest


@contextlib.contextmanager
def two_workers():
    """Gives the scheduler's address, and the process of one worker. Their working folder is not the test's."""
    distributed = pytest.importorskip("distributed")
    on_loopback = {"host": "127.0.0.1", "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with (
        distributed.LocalCluster(n_workers=0, scheduler_port=0, dashboard_address=None, **on_loopback) as cluster,
        _worker(cluster.scheduler_address),
        _worker(cluster.scheduler_address) as second,
    ):
        cluster.wait_for_workers(2, 120)
        yield cluster.scheduler_address, second


@contextlib.contextmanager
def _worker(address):
    words = ["worker", address, "--host", "127.0.0.1", "--nthreads", "2", "--no-nanny", "--no-dashboard"]
    command = [sys.executable, "-m", "dask", *words, "--dashboard-address", "127.0.0.1:0"]
    with subprocess.Popen(command, cwd=sys.prefix) as worker:
        try:
            yield worker
        finally:
            worker.kill()
