import json

import attrs
import numpy as np
import pytest
import trimesh

import nextview
from nextview import NextviewError, geometry
from support.tables import block, body, error_m, found, laid, lessons, record, surface

BODIES = body("step", -0.1, 0, 30), body("tin", 0.12, 0.05)
EPISODE = laid(*BODIES)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return nextview.teach(tmp_path_factory.mktemp("library"), *lessons("step", "tin")).library


def test_a_scene_with_camera_poses_is_answered_in_the_world_by_frame_number(library, tmp_path):
    decisions = nextview.identify(library, record(tmp_path, EPISODE, (7, 24, 33), depth_scale=0.1, colour=False))
    assert found(library, decisions, BODIES)
    assert decisions[0].views[0] == 7
    assert set(decisions[0].views) <= {7, 24, 33}


def test_without_camera_poses_the_first_frames_camera_is_the_world(library, tmp_path):
    decisions = nextview.identify(library, record(tmp_path, EPISODE, (24, 33), poses=False))
    [step] = [each for each in decisions if each.object == "step"]
    camera_from_world = np.linalg.inv(EPISODE.setup.layout.viewpoints[24].world_from_camera)
    assert step.views == (24,)
    assert error_m(library, step, camera_from_world @ BODIES[0].pose) < 0.004


@pytest.mark.parametrize(("moved_m", "tins"), [(0, 2), (0.15, 1)])
def test_a_later_frame_without_a_pose_counts_only_if_nothing_has_moved(library, tmp_path, moved_m, tins):
    def table(ball_x):
        wall = body("wall", 0.05, -0.3, shape=surface(block((0.03, 0.2, 0.2))))
        behind_the_wall = body("tin", -0.05, -0.24)
        return laid(body("step", 0, 0.05, 30), body("tin", 0, 0.22), behind_the_wall, wall, body("ball", ball_x, 0.1))

    first = table(-0.2)
    record(tmp_path, first, (0,), poses=False)
    decisions = nextview.identify(library, record(tmp_path, table(-0.2 - moved_m), (26,), poses=False))
    camera_from_world = np.linalg.inv(first.setup.layout.viewpoints[0].world_from_camera)
    bodies = [attrs.evolve(each, pose=camera_from_world @ each.pose) for each in first.bodies[: 1 + tins]]
    assert decisions[0].views == (0, 26)
    assert found(library, decisions, bodies, 0.008)


@pytest.mark.parametrize(("frame", "scale"), [("camera", 1), ("camera looking down -z", 1000), ("table", 1)])
def test_one_shuffled_cloud_is_answered_in_its_own_frame(library, tmp_path, frame, scale):
    viewpoint = EPISODE.setup.layout.viewpoints[34]
    seen = EPISODE.capture(viewpoint)
    cloud_from_camera = {"camera": np.eye(4), "table": viewpoint.world_from_camera}.get(frame, np.diag([1, -1, -1, 1]))
    points = geometry.apply(cloud_from_camera, geometry.back_project(seen.depth_m, seen.intrinsics)[seen.depth_m > 0])
    trimesh.PointCloud(np.random.default_rng(0).permutation(points) * scale).export(tmp_path / "scene.ply")
    decisions = nextview.identify(library, tmp_path / "scene.ply", request=nextview.Request(max_error=0.05))
    [step] = [each for each in decisions if each.object == "step"]
    cloud_from_world = cloud_from_camera @ np.linalg.inv(viewpoint.world_from_camera)
    assert error_m(library, step, cloud_from_world @ BODIES[0].pose) < 0.006  # under one of its pixels


def test_the_milk_carton_is_found_in_a_real_cloud_from_its_own(data, tmp_path):
    library = nextview.teach(tmp_path, data / "pcl" / "milk.pcd").library
    scene = data / "pcl" / "milk_cartoon_all_small_clorox.pcd"
    [milk] = [each for each in nextview.identify(library, scene) if each.object]
    carton = geometry.apply(np.array(milk.pose), geometry.read_surface(data / "pcl" / "milk.pcd").vertices[::100])
    points = geometry.read_surface(scene).vertices
    assert np.mean([np.nanmin(np.linalg.norm(points - each, axis=1)) for each in carton[::5]]) < 0.003


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"cam_K": [1, 2]}, "cam_K"),
        ({"cam_K": [0] * 9}, "positive"),
        ({"depth_scale": "big"}, "BOP"),
        ({"cam_R_w2c": [1] * 9}, "not a rotation"),
        ({"cam_t_w2c": None}, "cam_t_w2c"),
    ],
)
def test_a_bad_camera_is_named_with_its_cause(library, tmp_path, change, cause):
    path = record(tmp_path, laid(width=160), (0,)) / "scene_camera.json"
    path.write_text(json.dumps({"0": json.loads(path.read_text())["0"] | change}))
    with pytest.raises(NextviewError, match=rf"scene_camera\.json.*{cause}"):
        nextview.identify(library, tmp_path)


def test_a_list_of_cameras_saved_by_notepad_is_read_and_a_damaged_frame_is_named(library, tmp_path):
    path = record(tmp_path, laid(width=160), (0,)) / "scene_camera.json"
    path.write_text(path.read_text(), "utf-8-sig")
    assert [each.outcome for each in nextview.identify(library, tmp_path)] == ["empty"]
    (tmp_path / "depth" / "000000.png").write_bytes(b"not a picture")
    with pytest.raises(NextviewError, match=r"000000\.png"):
        nextview.identify(library, tmp_path)
