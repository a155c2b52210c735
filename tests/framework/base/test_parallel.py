import os
import socket
import time

import psutil
import pytest

from nextview import NextviewError, parallel_map, workers


def test_work_goes_to_other_processes_comes_back_in_order_and_leaves_none_running():
    def nested(item):
        return item, os.getpid(), parallel_map(lambda _: os.getpid(), range(3))

    with workers(jobs=2):
        results = parallel_map(nested, range(6))
    assert [item for item, _, _ in results] == list(range(6))
    assert all(pid != os.getpid() and inner == [pid] * 3 and not psutil.pid_exists(pid) for _, pid, inner in results)


def test_one_job_or_too_few_items_stay_in_this_process():
    with workers(jobs=1):
        assert parallel_map(lambda _: os.getpid(), range(5)) == [os.getpid()] * 5
    assert parallel_map(lambda _: os.getpid(), range(3), worth=4) == [os.getpid()] * 3


def test_a_workers_error_arrives_as_it_was_and_its_death_is_one_line():
    def refuse(item):
        raise NextviewError(f"bad {item}")

    with workers(jobs=2):
        with pytest.raises(NextviewError, match=r"^bad 0$"):
            parallel_map(refuse, range(2))
        with pytest.raises(NextviewError, match="a worker process died"):
            parallel_map(lambda _: os._exit(1), range(2))


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
def test_an_error_ends_the_work_that_is_still_waiting_and_the_workers_too(tmp_path):
    def stall(item):
        if item == 0:
            (tmp_path / str(os.getpid())).touch()
            raise NextviewError("bad")
        time.sleep(600)

    with pytest.raises(NextviewError, match="bad"), workers(jobs=2):
        parallel_map(stall, range(50))
    assert [psutil.pid_exists(int(mark.name)) for mark in tmp_path.iterdir()] == [False]


def test_a_scheduler_that_is_not_there_is_one_line(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("nextview.base.parallel._CONNECT_S", 0.5)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(NextviewError, match="cannot use the Dask scheduler"), workers(address):
            parallel_map(abs, [1])
