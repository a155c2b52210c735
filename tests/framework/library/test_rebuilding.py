"""The index can be lost or put back, and the objects outlast it."""

import json
import shutil
from pathlib import Path

import pytest

import nextview
from nextview import Library, NextviewError
from nextview.cli import main
from support.photos import write_spin


def teach(library, name, seed=1, **options):
    photos = write_spin(library.parent / f"photos-{seed}", seed, step_deg=90)
    return nextview.teach(library, photos, name=name, **options).advice


def rebuild(library):
    main(["library", str(library), "--rebuild"])
    return Library.open(library).entries


@pytest.fixture
def library(tmp_path):
    teach(tmp_path / "lib", "red", resting_pose="side", roi=(0.1, 0, 0.9, 1))
    return tmp_path / "lib"


@pytest.fixture
def format_1(tmp_path):
    return shutil.copytree(Path(__file__).parents[2] / "data/format-1/library", tmp_path / "old")


def test_an_older_index_loses_no_newer_object(library):
    older = (library / "library.json").read_bytes()
    teach(library, "blue", 2)
    (blue, _) = Library.open(library).entries
    (library / "library.json").write_bytes(older)
    assert any("--rebuild" in advice.text for advice in teach(library, "green", 3))
    nextview.forget(library, "red")
    assert rebuild(library)[0] == blue
    assert Library.open(library).names == ("blue", "green")
    assert all((Library.open(library).folder(blue) / file).exists() for file in blue.files)


@pytest.mark.parametrize("content", [None, b"", b"[]", b'{"format": 1, "entries": [{"id": 5}]}', bytes(range(256))])
def test_a_lost_index_is_named_and_made_again(library, content):
    before = Library.open(library).entries
    (library / "library.json").unlink() if content is None else (library / "library.json").write_bytes(content)
    with pytest.raises(NextviewError, match="--rebuild"):
        teach(library, "blue", 2)
    assert rebuild(library) == before


def test_what_was_forgotten_does_not_come_back_though_its_files_are_still_in_use(library):
    teach(library, "blue", 2)
    in_use = Library.open(library)
    nextview.forget(library, "blue")
    (library / "library.json").unlink()
    assert [entry.name for entry in rebuild(library)] == ["red"]
    assert in_use.jpeg(in_use.entries[0], 0, 32)


def test_an_index_from_before_a_replacement_gives_way_to_the_stored_object(library, capsys):
    older = (library / "library.json").read_bytes()
    teach(library, "red", 2, resting_pose="side", replace=True)
    newer = Library.open(library).entries
    (library / "library.json").write_bytes(older)
    assert rebuild(library) == newer
    assert "folder is gone" in capsys.readouterr().err


def test_two_stored_objects_of_one_name_are_kept_apart(library):
    (library / "library.json").write_text(json.dumps({"format": 1, "entries": []}))
    teach(library, "red", 2, resting_pose="side")
    (listed,) = Library.open(library).entries
    first, second = rebuild(library)
    assert first == listed and second.name.startswith("red (")


def test_a_library_without_records_keeps_its_photos_and_the_names_that_can_be_read(format_1):
    carton, teapot = Library.open(format_1).entries
    text = (format_1 / "library.json").read_text()
    (format_1 / "library.json").write_text(text[: text.index("teapot")])
    first, second = rebuild(format_1)
    assert first == carton
    assert (second.name, second.photos) == (f"unnamed {teapot.id[:6]}", teapot.photos)
    assert len(list(format_1.glob("library.json.damaged-*"))) == 1


def test_any_change_gives_such_a_library_its_records(format_1):
    left = nextview.forget(format_1, "blue-carton-0").entries
    (format_1 / "library.json").unlink()
    assert rebuild(format_1) == left


def test_a_newer_format_and_a_folder_of_other_things_are_left_alone(library, tmp_path):
    (library / "library.json").write_text(newer := json.dumps({"format": 2}))
    for folder, cause in ((library, "upgrade"), (tmp_path / "photos-1", "no library")):
        with pytest.raises(SystemExit, match=cause):
            rebuild(folder)
    assert (library / "library.json").read_text() == newer
    assert not (tmp_path / "photos-1/library.json").exists()
