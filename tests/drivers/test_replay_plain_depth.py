"""Depth frames as other programs save them."""

import json
import shutil

import numpy as np
import PIL.Image
import pytest

from nextview import NextviewError
from nextview.rig import Rig
from support.tables import step

RANDOM = np.random.default_rng(0)
COLOURS = RANDOM.integers(0, 255, (2, 48, 64, 3), np.uint8)
MILLIMETRES = RANDOM.integers(500, 900, (2, 48, 64), np.uint16) * (RANDOM.random((48, 64)) > 0.05)
LENS = np.array([[60.0, 0, 32], [0, 61, 24], [0, 0, 1]])


async def frames(path):
    async with Rig.replaying(path) as rig:
        setup = await rig.camera.next_scene()
        assert setup.has_depth
        return {each.number: await rig.camera.capture(each, 0) for each in setup.layout.viewpoints}


def save(path, pixels):
    path.parent.mkdir(exist_ok=True)
    PIL.Image.fromarray(pixels).save(path)


@pytest.fixture
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scene")
    save(folder / "rgb.png", COLOURS[0])
    save(folder / "depth.png", MILLIMETRES[0] * 10)
    (folder / "camera.json").write_text(json.dumps({"cam_K": LENS.ravel().tolist(), "depth_scale": 0.1}))
    step().export(folder / "obj_000005.ply")
    return folder


def assert_is(frame, index):
    assert np.array_equal(frame.colour, COLOURS[index]) and np.array_equal(frame.intrinsics, LENS)
    assert np.allclose(frame.depth_m, MILLIMETRES[index] / 1000)


@pytest.mark.parametrize("given", ["", "depth.png"])
async def test_one_frame_is_read_and_the_mesh_beside_it_is_not(folder, given):
    [frame] = (await frames(folder / given)).values()
    assert_is(frame, 0)


@pytest.mark.parametrize(
    ("depths", "colours", "numbers"),
    [
        (("9", "10"), ("9", "10"), [9, 10]),
        (("1581120424100262102", "1581120424148532296"), ("1581120424100262555", "1581120424148532555"), [0, 1]),
        (("depth_1", "depth_2"), ("color_1", "color_2"), [0, 1]),
    ],
)
async def test_folders_of_frames_are_paired_by_name_or_else_by_order(tmp_path, depths, colours, numbers):
    np.savetxt(tmp_path / "cam_K.txt", LENS)
    for index in range(2):
        save(tmp_path / "depth" / f"{depths[index]}.png", MILLIMETRES[index])
        save(tmp_path / "rgb" / f"{colours[index]}.png", COLOURS[index])
    read = await frames(tmp_path)
    assert list(read) == numbers
    for index, frame in enumerate(read.values()):
        assert_is(frame, index)


@pytest.mark.parametrize("given", ["", "depth.png", "0001.png"])
async def test_a_depth_image_alone_asks_for_its_intrinsics(folder, given):
    (folder / "camera.json").unlink()
    shutil.copy(folder / "depth.png", folder / "0001.png")
    with pytest.raises(NextviewError, match=r"needs its camera's intrinsics.*camera\.json"):
        await frames(folder / given)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{}", "no cam_K"),
        ("[" * 100_000, "nested"),
        ('{"cam_K": [1, 2]}', "9 finite numbers"),
        (json.dumps({"cam_K": LENS.tolist(), "depth_scale": 0.0001}), "must be millimetres"),
    ],
    ids=range(4),
)
async def test_a_bad_camera_is_named_with_its_cause(folder, text, cause):
    (folder / "camera.json").write_text(text)
    with pytest.raises(NextviewError, match=cause):
        await frames(folder)


async def test_a_mesh_among_pictures_is_not_taken_for_the_scene(folder):
    (folder / "depth.png").unlink()
    with pytest.raises(NextviewError, match=r"both pictures and the mesh obj_000005\.ply"):
        await frames(folder)
