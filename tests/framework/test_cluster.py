"""`teach`, and learning an observation model, on a cluster. tests/framework/evaluation has `evaluate` on one."""

import os
import signal

import numpy as np
import pytest

import nextview
from nextview.cli import main
from support.clusters import two_workers
from support.photos import write_spin

distributed = pytest.importorskip("distributed")


def cached(library, entry):
    folder = library.path / "cache" / (entry.id if entry else library.revision)
    return {path.name: dict(np.load(path)) for path in folder.glob("*.npz")}


def test_a_cluster_that_loses_a_worker_teaches_and_learns_as_this_machine_does(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for seed in range(17):
        write_spin(tmp_path / "photos" / f"can {seed}", seed, step_deg=120)

    def learn(library, **where):
        method = nextview.MethodChoice.parse("binary-b", planner="least-time")
        with nextview.workers(**where):
            assert nextview.Recogniser(nextview.Library.open(tmp_path / library), method).learnt_model

    with two_workers() as (address, doomed), distributed.Client(address, set_as_default=False) as client:
        doomed_pid, stored = doomed.pid, tmp_path / "far" / "objects"

        class DiesOnceThePhotosAreStored(distributed.WorkerPlugin):
            def transition(self, key, start, finish, **_):
                if finish == "executing" and os.getpid() == doomed_pid and stored.exists():
                    os.kill(doomed_pid, signal.SIGKILL)

        client.register_plugin(DiesOnceThePhotosAreStored())
        main(["teach", "far", "photos", "--scheduler", address])
        assert doomed.wait(60) == -signal.SIGKILL
        printed = capsys.readouterr().out
        learn("far", scheduler=address)
    main(["teach", "near", "photos", "--jobs", "1"])
    assert capsys.readouterr().out == printed
    learn("near", jobs=1)

    far, near = map(nextview.Library.open, ("far", "near"))
    for one, other in zip((*far.entries, None), (*near.entries, None), strict=True):
        assert cached(far, one)
        np.testing.assert_equal(cached(far, one), cached(near, other))
