import csv
import json

import numpy as np
import pytest
import trimesh

import nextview
from nextview import NextviewError
from support.tables import SHAPES, body, laid, record

STEP = body("step", 0, 0, 30)
EPISODE = laid(STEP)
IMAGES = (20, 24, 30)


def camera_from_step(image):
    return np.linalg.inv(EPISODE.setup.layout.viewpoints[image].world_from_camera) @ STEP.pose


@pytest.fixture
def published(tmp_path):
    root = tmp_path / "toy"
    scene = record(root / "test_kinect" / "000002", EPISODE, IMAGES)
    (root / "models").mkdir()
    trimesh.Trimesh(SHAPES["step"].vertices * 1000, SHAPES["step"].faces).export(root / "models" / "obj_000007.ply")
    truths, infos = {}, {image: [{"visib_fract": 1.0}, {"visib_fract": 0.02}] for image in IMAGES}
    for image in IMAGES:
        pose = camera_from_step(image)
        shown = {"obj_id": 7, "cam_R_m2c": pose[:3, :3].ravel().tolist(), "cam_t_m2c": (pose[:3, 3] * 1000).tolist()}
        truths[image] = [shown, shown | {"cam_t_m2c": [0, 0, 3000]}]
    (scene / "scene_gt.json").write_text(json.dumps(truths))
    (scene / "scene_gt_info.json").write_text(json.dumps(infos))
    targets = [{"scene_id": 2, "im_id": image, "obj_id": 7, "inst_count": 1} for image in IMAGES[:2]]
    (root / "test_targets_bop19.json").write_text(json.dumps(targets))
    return root


@pytest.mark.parametrize("truth", [True, False])
def test_each_target_image_is_answered_in_its_cameras_frame_and_written_as_bop_reads_it(published, tmp_path, truth):
    if not truth:
        (published / "test_kinect" / "000002" / "scene_gt.json").unlink()
    report = nextview.evaluate(published if truth else published / "test_kinect", out=tmp_path / "out", jobs=1)
    found = report["methods"]["default"]["measures"].get("found")
    assert (found and (found["value"], found["count"])) == ((1, 2) if truth else None)
    with (tmp_path / "out" / "nextview-default_toy-test-kinect.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [(row["scene_id"], row["im_id"], row["obj_id"]) for row in rows] == [("2", "20", "7"), ("2", "24", "7")]
    for row in rows:
        pose = camera_from_step(int(row["im_id"]))
        assert np.array(row["R"].split(" "), float) == pytest.approx(pose[:3, :3].ravel(), abs=0.03)
        assert np.array(row["t"].split(" "), float) == pytest.approx(pose[:3, 3] * 1000, abs=3)
        assert float(row["score"]) > 0.9
        assert float(row["time"]) > 0


def test_a_damaged_truth_is_one_line(published):
    (published / "test_kinect" / "000002" / "scene_gt.json").write_text('{"20": [{"obj_id": 7}, {}]}')
    with pytest.raises(NextviewError, match="not as BOP lays a data set out"):
        nextview.evaluate(published)
