"""A snapshot stays whole while other programs change the library."""

import os
import pickle
import shutil
import subprocess
import sys

import pytest

import nextview
from nextview import Library, NextviewError, Recogniser, read_image
from support.cans import teach_cans, write_spin


@pytest.fixture
def library(tmp_path):
    return teach_cans(tmp_path / "library", ["beans", "peas"])


def stored(library):
    return len(list(library.glob("objects/*")))


@pytest.mark.parametrize("change", ["forget", "replace"])
def test_a_run_outlasts_the_loss_of_its_object_and_the_files_go_afterwards(library, tmp_path, change):
    snapshot = Library.open(library)
    if change == "forget":
        subprocess.run([sys.executable, "-m", "nextview", "library", library, "--forget", "peas"], check=True)
    else:
        nextview.teach(library, write_spin(tmp_path / "peas", "plums"), replace=True)
    later = Library.open(library)
    nextview.forget(library)  # one more writer
    shutil.rmtree(library / "cache")
    sent = pickle.loads(pickle.dumps(snapshot))
    assert nextview.identify(sent, write_spin(tmp_path / "case", "peas", 40))[0].object == "peas"
    del snapshot
    later.tidy()
    assert stored(library) == len(later.entries)


def test_a_killed_reader_keeps_nothing(library):
    program = "import nextview, sys; kept = nextview.Library.open(sys.argv[1]); print(flush=True); input()"
    command = [sys.executable, "-c", program, library]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as reader:
        reader.stdout.readline()
        (lease,) = library.glob(".lease-*")
        os.utime(lease, (0, 0))  # it has been reading for long
        nextview.forget(library, "peas")
        assert stored(library) == 2
        reader.kill()
    Library.open(library).tidy()
    assert stored(library) == 1 and not lease.exists()


@pytest.mark.parametrize("failure", [NextviewError("out of memory"), KeyboardInterrupt()])
def test_a_replacement_that_cannot_be_learnt_leaves_the_old_object(library, tmp_path, monkeypatch, failure):
    def fail(*_):
        raise failure

    before = Library.open(library).entries
    monkeypatch.setattr(Recogniser, "advise", fail)
    with pytest.raises(type(failure)):
        nextview.teach(library, write_spin(tmp_path / "peas", "plums"), replace=True)
    after = Library.open(library)
    assert after.entries == before and stored(library) == 2
    assert all(read_image(after.folder(entry) / file).any() for entry in before for file in entry.files)
