"""One object that cannot be read stops no other, and is never called unknown."""

import os
import shutil

import pytest

import nextview
from nextview import Library, NextviewError, Recogniser, Request
from nextview.cli import main
from support.brokers import eventually
from support.cans import write_spin
from support.stations import cans, client, daemon, library, mosquitto  # noqa: F401

pytestmark = pytest.mark.usefixtures("library")


def folder_of(path, name):
    snapshot = Library.open(path)
    return snapshot.folder(next(entry for entry in snapshot.entries if entry.name == name))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "library"


@pytest.mark.parametrize("method", ["default", "independent-a"])
def test_a_cut_photo_is_named_and_every_object_is_still_identified(path, tmp_path, capsys, method):
    os.truncate(folder_of(path, "soup") / "000.000.png", 500)
    shutil.rmtree(path / "cache")
    cases = [str(write_spin(tmp_path / name, name, 100)) for name in ("peas", "soup")]
    main(["identify", str(path), *cases, "--method", method, "--json"])
    out, err = capsys.readouterr()
    assert '"object": "peas"' in out.splitlines()[0] and '"object": "soup"' in out.splitlines()[1]
    (line,) = err.splitlines()
    assert "'soup'" in line and "000.000.png" in line


def test_nothing_is_unknown_until_the_lost_object_is_dealt_with(path, tmp_path):
    shutil.rmtree(folder_of(path, "soup"))
    soup = write_spin(tmp_path / "soup", "soup")
    assert nextview.identify(path, soup, request=Request(prior={"soup": 0.5}))[0].outcome == "undecided"
    nextview.forget(path, "soup")
    assert nextview.identify(path, soup)[0].outcome == "unknown"


def test_teaching_goes_on_and_can_mend_it(path, tmp_path):
    os.truncate(folder_of(path, "beans") / "000.000.png", 500)
    shutil.rmtree(path / "cache")
    taught = nextview.teach(path, write_spin(tmp_path / "plums", "plums"))
    assert "plums" in taught.library.names and taught.advice[0].objects == ("beans",)
    assert not Recogniser(nextview.teach(path, write_spin(tmp_path / "beans", "beans"), replace=True).library).damage


def test_what_is_derived_from_part_of_an_object_is_not_kept_for_the_whole(path):
    os.truncate(folder_of(path, "beans") / "020.000.png", 500)
    whole = Library.open(path)
    for snapshot, photos in ((Recogniser(whole).library, 17), (whole, 18)):
        for entry in (snapshot.entries[0], None):
            assert snapshot.cached(entry, "count", lambda photos=photos: {"photos": photos})["photos"] == photos


def test_a_library_with_nothing_readable_says_so(path):
    shutil.rmtree(path / "objects")
    with pytest.raises(NextviewError, match=r"cannot read files of 'beans'.*'soup'"):
        Recogniser(Library.open(path))


def test_the_daemon_reports_it_and_recovers_when_the_photo_is_restored(path, daemon, client):  # noqa: F811
    photo = folder_of(path, "soup") / "040.000.png"
    whole = photo.read_bytes()
    photo.write_bytes(whole[:500])
    daemon()
    client.online()
    assert "'soup'" in client.wait("device/perception", ok=False)["error"]
    assert client.run()["decisions"][0]["object"] == "peas"
    photo.write_bytes(whole)
    client.until("device/perception", lambda health: health["ok"])
    client.ask("forget", name="soup")
    eventually(lambda: not photo.exists(), "the deletion")
