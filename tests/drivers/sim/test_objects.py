import itertools

import cv2
import numpy as np
import pytest
import trimesh
from PIL import Image

from nextview import NextviewError
from nextview_drivers.sim import SimSettings, Turntable


def world(**settings):
    return Turntable(SimSettings(**{"count": 1000, "noise": 0, "width": 128, "height": 96, **settings}))


def unlike(first, second):
    """How many pixels clearly differ."""
    difference = np.abs(cv2.blur(first, (2, 2)).astype(int) - cv2.blur(second, (2, 2)))
    return int((np.atleast_3d(difference).max(2) > 30).sum())


def test_household_objects_have_the_symmetry_that_they_claim_and_no_more():
    household, found = world(), set()
    for spin in map(household.teaching_spin, range(48)):
        thing = spin.placed[0].thing
        found.add(thing.symmetry)
        if thing.symmetry != 1:
            assert unlike(spin.photo(10), spin.photo(10 + 360 / (thing.symmetry or 7))) <= 2, thing.name
        if thing.symmetry:
            halfway = 180 / thing.symmetry
            assert any(unlike(spin.photo(a), spin.photo(a + halfway)) > 8 for a in (0, 45, 90)), thing.name
    assert found >= {0, 1, 2, 4}


def test_even_the_plain_round_objects_among_a_thousand_all_differ():
    spins = list(map(world(width=64, height=48).teaching_spin, range(7, 1000, 12)))
    assert {spin.placed[0].thing.symmetry for spin in spins} == {0}
    assert min(itertools.starmap(unlike, itertools.combinations([spin.photo(0) for spin in spins], 2))) > 15


@pytest.mark.parametrize("family", [0, 1, 2, 249])
def test_look_alikes_differ_on_one_side_only(family):
    spins = [world(objects="look-alikes").teaching_spin(4 * family + member) for member in range(4)]
    counts = np.array([[unlike(spins[0].photo(a), other.photo(a)) for a in range(0, 360, 45)] for other in spins[1:]])
    assert (counts.max(1) > 50).all()
    assert (counts.max(0) <= 2).sum() >= 3


def test_parts_are_grey_mirror_pairs_in_sizes_twelve_percent_apart():
    parts = world(objects="parts")
    spins = [parts.teaching_spin(index) for index in range(996, 1000)]
    left, right, larger, _ = (spin.placed[0].thing.model.surface.vertices for spin in spins)
    assert np.allclose(right, left * [1, -1, 1])
    assert np.allclose(larger, left * 1.12)
    assert min(unlike(spins[0].photo(0), spins[1].photo(angle)) for angle in range(0, 360, 20)) > 15
    assert spins[0].photo(0).ndim == 2
    assert parts.episode(0).setup.fixed_camera


@pytest.mark.parametrize("objects", ["household", "look-alikes", "parts"])
def test_strangers_are_never_taught_objects(objects):
    some = world(objects=objects, count=6, strangers=1, occluders=0)
    names = {some.teaching_spin(index).placed[0].thing.name for index in range(6)}
    truths = [some.episode(index).truth()[0] for index in range(10)]
    assert len(names) == 6
    assert all(truth["object"] is None and truth["note"] not in names for truth in truths)


def test_a_users_mesh_is_stood_on_the_axis_with_its_texture_whatever_its_origin_and_size(tmp_path):
    box = trimesh.creation.box((400, 300, 900)).apply_translation((2000, 0, -70))
    green = Image.new("RGB", (8, 8), (0, 200, 0))
    box.visual = trimesh.visual.TextureVisuals(uv=np.full((8, 2), 0.5), image=green)
    (tmp_path / "crate").mkdir()
    box.export(tmp_path / "crate" / "textured.obj")
    own = world(meshes=(tmp_path,), strangers=0)
    assert [lesson.name for lesson in own.lessons()] == [own.episode(0).truth()[0]["object"]] == ["crate"]
    spin = own.teaching_spin(0)
    rows, columns = np.nonzero(spin.mask(0))
    assert columns.mean() == pytest.approx(63.5, abs=0.5)
    assert 0 < rows.min() < 20 < 70 < rows.max() < 95
    red, green, _ = np.median(spin.photo(0)[rows, columns], 0)
    assert green > 3 * red


def test_a_mesh_that_is_not_there_is_refused_by_name(tmp_path):
    with pytest.raises(NextviewError, match=r"gone\.obj does not exist"):
        world(meshes=(tmp_path / "gone.obj",))
