import resource

import pytest
import structlog

from nextview import NextviewError
from nextview.config import RigFile
from nextview.daemon import journal as module
from nextview.daemon.journal import Journal
from nextview.mqtt.messages import Done
from support.cans import write_config


@pytest.fixture
def journal(tmp_path):
    journal = Journal(tmp_path / "bench.journal", lambda: None)
    with journal.opened():
        yield journal


def done(request_id, run, error=None):
    return Done(request_id, run, "identify", "2027-01-01T10:00:00Z", error=error)


def test_the_oldest_are_forgotten_and_runs_without_an_id_push_out_none_that_has_one(journal, monkeypatch):
    monkeypatch.setattr(module, "KEPT", 3)
    for number, request_id in enumerate([1, "1", "\ud800", 10**40, *[None] * 5]):
        journal.accept("identify", request_id, "terms", done(request_id, f"{number}", "cut"))
        journal.end(done(request_id, f"{number}"))
    assert [each.id for each in journal.history(100)] == ["1", "\ud800", 10**40, None, None, None]
    assert journal.find("identify", 1) is journal.find("identify", None) is journal.find("teach", "1") is None
    assert journal.find("identify", 10**40).done == done(10**40, "3")


def test_it_lies_where_the_config_says_or_else_where_systemd_lets_it_or_else_beside_the_config(tmp_path, monkeypatch):
    def path(**keys):
        config = write_config(tmp_path / "rig.toml", library="library", camera={"driver": "sim"}, **keys)
        return RigFile.load(config).journal_path

    monkeypatch.delenv("STATE_DIRECTORY", raising=False)
    assert path() == tmp_path / "bench.journal"
    monkeypatch.setenv("STATE_DIRECTORY", str(tmp_path / "unit"))
    assert path() == tmp_path / "unit" / "bench.journal"
    assert path(state="mine") == tmp_path / "mine" / "bench.journal"


def test_on_a_full_disk_nothing_new_is_accepted_and_the_last_result_is_not_lost(journal, monkeypatch):
    monkeypatch.setattr(module, "_log", structlog.ReturnLogger())  # the captured output is a file too
    journal.accept("identify", 1, "terms", done(1, "a", "cut"))
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1, before[1]))
    try:
        journal.end(done(1, "a"))
        with pytest.raises(NextviewError, match="cannot write"):
            journal.accept("identify", 2, "terms", done(2, "b", "cut"))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert journal.error and journal.find("identify", 1).done == done(1, "a")
    journal.accept("identify", 3, "terms", done(3, "c", "cut"))
    assert not journal.error and journal.owed() == [done(1, "a"), done(3, "c", "cut")]
