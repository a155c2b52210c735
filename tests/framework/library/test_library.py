import errno
import json
import multiprocessing
import os
import random
import time

import numpy as np
import pytest

import nextview
from nextview import Entry, Library, NextviewError, Photo
from nextview.cli import main
from support.photos import write_spin


def stored(library):
    """Everything but the cache."""
    return {path: path.read_bytes() for path in [library / "library.json", *library.glob("objects/*/*")]}


@pytest.fixture
def library(tmp_path):
    nextview.teach(tmp_path / "lib", write_spin(tmp_path / "red", 1))
    return tmp_path / "lib"


def test_teaching_keeps_the_source_photos(library, tmp_path):
    snapshot = Library.open(library)
    (entry,) = snapshot.entries
    assert [photo.angle_deg for photo in entry.photos] == list(range(0, 360, 20))
    assert (snapshot.folder(entry) / entry.photos[2].file).read_bytes() == (tmp_path / "red/040.png").read_bytes()


def test_flat_and_nested_folders_are_taught(tmp_path):
    write_spin(tmp_path / "flat", 1, name="a__{}.png", step_deg=30)
    write_spin(tmp_path / "flat", 2, name="b_c__{}.png", step_deg=30)
    write_spin(tmp_path / "nested/茶 é", 3, step_deg=30)
    assert nextview.teach(tmp_path / "lib", tmp_path / "flat", tmp_path / "nested").library.names == (
        "a",
        "b_c",
        "茶 é",
    )


def test_one_more_object_leaves_the_others_features_alone(library, tmp_path):
    before = {path: path.stat().st_mtime_ns for path in library.glob("cache/*/*")}
    nextview.teach(library, write_spin(tmp_path / "blue", 2))
    assert before
    assert before == {path: path.stat().st_mtime_ns for path in before}


def test_only_replace_overwrites(library, tmp_path):
    before, other = stored(library), write_spin(tmp_path / "new/red", 2, step_deg=30)
    with pytest.raises(NextviewError, match="--replace"):
        nextview.teach(library, other)
    assert stored(library) == before
    assert [len(entry.photos) for entry in nextview.teach(library, other, replace=True).library.entries] == [12]
    assert len(list(library.glob("objects/*"))) == 1


def test_one_unreadable_photo_leaves_the_library_as_it_was(library, tmp_path):
    before = stored(library)
    write_spin(tmp_path / "more/good", 2)
    (write_spin(tmp_path / "more/worse", 3) / "100.png").write_bytes(b"junk")
    with pytest.raises(NextviewError, match=r"worse.100\.png"):
        nextview.teach(library, tmp_path / "more")
    assert stored(library) == before


def test_forgetting_one_pose_or_the_whole_object(library, tmp_path):
    nextview.teach(library, write_spin(tmp_path / "side", 2), name="red", resting_pose="side")
    with pytest.raises(NextviewError, match="did you mean 'red'"):
        nextview.forget(library, "redd", "red")
    assert [entry.resting_pose for entry in nextview.forget(library, "red", resting_pose="side").entries] == [None]
    nextview.teach(library, tmp_path / "side", name="red", resting_pose="side")
    assert [entry.resting_pose for entry in nextview.forget(library, "red", resting_pose="").entries] == ["side"]
    assert not nextview.forget(library, "red").entries
    assert not [*library.glob("objects/*"), *library.glob("cache/*")]


@pytest.mark.parametrize("name", ["../../out", "a/b", "#", "<b>+", "CON"])
def test_a_name_is_never_a_path(tmp_path, name):
    photos = write_spin(tmp_path / "photos", 1, step_deg=120)
    assert nextview.teach(tmp_path / "in/lib", photos, name=name).library.names == (name,)
    assert {path.name for path in [*tmp_path.iterdir(), *(tmp_path / "in").iterdir()]} == {"photos", "in", "lib"}


def test_a_folder_of_other_things_is_not_made_a_library(tmp_path):
    with pytest.raises(NextviewError, match="not a library"):
        nextview.teach(write_spin(tmp_path / "photos", 1), tmp_path / "photos")


def test_a_damaged_cache_is_rebuilt(library, tmp_path):
    for path in library.glob("cache/*/*"):
        path.write_bytes(path.read_bytes()[:-100])
    assert nextview.identify(library, write_spin(tmp_path / "case", 1, yaw_deg=50))[0].object == "red"


def test_a_newer_format_is_refused(library):
    (library / "library.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(NextviewError, match=r"format 2.*upgrade"):
        Library.open(library)


def test_a_damaged_list_loses_no_photos(library, tmp_path):
    (library / "library.json").write_text("{")
    with pytest.raises(NextviewError, match="damaged"):
        nextview.teach(library, write_spin(tmp_path / "blue", 2))
    assert len(list(library.glob("objects/*/*.png"))) == 18


@pytest.mark.parametrize("writes", [0, 7, 18])
def test_a_full_disk_leaves_the_library_as_it_was(library, tmp_path, monkeypatch, writes):
    before, left = stored(library), iter(range(writes))

    def fsync(_):
        if next(left, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(NextviewError, match="No space left"):
        nextview.teach(library, write_spin(tmp_path / "blue", 2))
    assert stored(library) == before


def keep_replacing(path, name, times):
    for _ in range(times):
        with Library.changing(path) as change:
            change.entries[:] = [entry for entry in change.entries if entry.name != name]
            photos = tuple(Photo(f"{angle}.png", angle) for angle in range(5))
            change.add(Entry("0", name, photos=photos), {photo.file: name.encode() for photo in photos})


@pytest.mark.filterwarnings("ignore:.*fork")
def test_two_writers_killed_at_a_hundred_random_moments_leave_each_object_whole(tmp_path):
    rng, path = random.Random(0), tmp_path / "lib"
    for name in "ab":
        keep_replacing(path, name, 1)
    revisions = set()
    for _ in range(50):
        writers = [
            multiprocessing.get_context("fork").Process(target=keep_replacing, args=(path, n, 999)) for n in "ab"
        ]
        for writer in writers:
            writer.start()
        for writer in writers:
            time.sleep(rng.uniform(0, 0.06))
            writer.kill()
            writer.join()
        snapshot = Library.open(path)
        revisions.add(snapshot.revision)
        assert snapshot.names == ("a", "b")
        for entry in snapshot.entries:
            assert [(snapshot.folder(entry) / photo.file).read_text() for photo in entry.photos] == [entry.name] * 5
    assert len(revisions) > 3
    del snapshot
    keep_replacing(path, "a", 1)
    assert len(list(path.glob("objects/*"))) == 2


def test_masks_and_a_region_of_interest_are_stored(tmp_path):
    photos, mask = write_spin(tmp_path / "red", 1, step_deg=120), np.zeros((120, 160), np.uint8)
    (photos / "120.mask.png").write_bytes(nextview.encode_image(mask))
    with pytest.raises(NextviewError, match=r"120\.mask\.png has no white"):
        nextview.teach(tmp_path / "lib", photos)
    mask[25:95, 52:108] = 255
    (photos / "120.mask.png").write_bytes(nextview.encode_image(mask))
    main(["teach", str(tmp_path / "lib"), str(photos), "--roi", "0.2,0,0.8,1", "--reference-yaw-deg", "120"])
    snapshot = Library.open(tmp_path / "lib")
    (entry,) = snapshot.entries
    assert entry.roi == (0.2, 0, 0.8, 1) and [bool(photo.mask) for photo in entry.photos] == [True, False, False]
    assert (nextview.read_image(snapshot.folder(entry) / entry.photos[0].mask) == mask).all()


@pytest.mark.parametrize("roi", ["0.8,0,0.2,1", "10,10,200,200", "0,0,1", "left", "0,0,nan,1"])
def test_a_region_of_interest_must_lie_in_the_frame(tmp_path, roi):
    with pytest.raises(SystemExit, match="fractions"):
        main(["teach", str(tmp_path / "lib"), str(tmp_path), "--roi", roi])
