"""The stages of `default` for depth, each alone."""

import attrs
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import nextview
from nextview import Context, Sighting, geometry
from nextview_plugins.extractors.surface_points.extractor import SUPPORT, SurfacePoints
from nextview_plugins.likelihoods.surface_fit import confidence, cues
from nextview_plugins.matchers.point_pairs import faces
from nextview_plugins.matchers.point_pairs.rendering import rendered
from support.tables import body, laid, lessons


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return nextview.teach(tmp_path_factory.mktemp("library"), *lessons("step")).library


def extracted(library, episode, index=24):
    viewpoint = episode.setup.layout.viewpoints[index]
    features = Context(library).features("surface-points", SurfacePoints)
    return features.of(Sighting(episode.capture(viewpoint), viewpoint)), viewpoint.world_from_camera


def test_the_table_is_a_support_and_an_object_is_not(library):
    surface, camera = extracted(library, laid(body("step")))
    heights = geometry.apply(camera, geometry.back_project(surface.depth_m, surface.intrinsics))[..., 2]
    [plane] = surface.supports @ np.linalg.inv(camera)
    assert plane == pytest.approx((0, 0, 1, 0), abs=0.005)
    assert (surface.segments[(surface.depth_m > 0) & (heights > 0.02)] != SUPPORT).all()
    assert np.mean(surface.segments[(surface.depth_m > 0) & (np.abs(heights) < 0.003)] == SUPPORT) > 0.98


def test_an_objects_own_face_is_no_support(library):
    assert not len(extracted(library, laid(body("step"), support="none"))[0].supports)


def test_a_noisier_camera_is_measured_as_such_and_gets_coarser_pixels(library):
    quiet, noisy = (extracted(library, laid(noise_m=noise_m))[0] for noise_m in (0.0005, 0.005))
    assert np.median((quiet.noise_m / np.square(quiet.depth_m + 1e-9))[quiet.depth_m > 0]) == pytest.approx(
        0.0004, rel=0.4
    )
    assert noisy.depth_m.size < quiet.depth_m.size


@pytest.mark.parametrize("seed", range(3))
def test_a_shapes_samples_render_as_its_mesh_does(library, seed):
    rng = np.random.default_rng(seed)
    step = body("step", 0, 0, *rng.uniform(0, 360, 2))
    episode = laid(step, support="none", noise_m=0)
    viewpoint = episode.setup.layout.viewpoints[rng.integers(42)]
    frame, pose = episode.capture(viewpoint), np.linalg.inv(viewpoint.world_from_camera) @ step.pose
    depth_m = rendered(
        geometry.Shape.of(library, library.entries[0]).field, pose, frame.intrinsics, frame.depth_m.shape
    )
    both = (depth_m > 0) & (frame.depth_m > 0)
    assert both.sum() > 0.95 * np.count_nonzero(frame.depth_m)
    assert both.sum() > 0.75 * np.count_nonzero(depth_m)
    assert np.median(np.abs(depth_m - frame.depth_m)[both]) < 0.001


def test_no_cue_ever_speaks_against_its_own_sign():
    weights, rng = confidence.Weights.load(), np.random.default_rng(0)
    signs = np.array(list(cues.FIT.values()))
    for start in rng.normal(0, 2, (50, len(signs))):
        scores = confidence.scores(weights.score, np.vstack([start, start + 0.1 * np.diag(signs)]))
        assert (scores[1:] >= scores[0] - 1e-9).all()


def test_a_place_among_taught_objects_has_better_odds_than_one_among_strangers_unless_they_are_far_off():
    def around(best, apart_m):
        blank = cues.Cues(*[np.zeros(0)] * 6, np.zeros(3), 1.0, 0.0)
        places = [blank] + [attrs.evolve(blank, centre=np.array([apart_m, 0, 0]))] * 4
        return confidence.neighbours(places, np.array([0.0] + [best] * 4), 0.5)[0]

    assert around(8, 0.1) > 1 > -1 > around(-8, 0.1)
    assert around(8, 2) == pytest.approx(0, abs=0.01)


def test_only_sure_and_near_neighbours_with_the_same_name_are_kin():
    def kin(score, apart_m, entry):
        blank = cues.Cues(np.zeros(0), np.array([0]), *[np.zeros(0)] * 4, np.zeros(3), 1.0, 0.0)
        places = [blank] + [attrs.evolve(blank, entries=np.array([entry]), centre=np.array([apart_m, 0, 0]))] * 4
        return np.expm1(confidence.kin(places, [np.array([score])] * 5)[0][0])

    assert kin(8, 0, 0) == pytest.approx(4, abs=0.05)
    assert kin(0, 0, 0) < 0.2
    assert kin(8, 2, 0) == pytest.approx(0, abs=0.01)
    assert kin(8, 0, 1) == 0


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("shown", [1, 0.5])
def test_a_face_gives_the_pose_of_its_box_even_if_half_of_it_is_hidden(seed, shown):
    rng = np.random.default_rng(seed)
    pose, object_from_box = (geometry.rigid(Rotation.random(rng=rng).as_matrix(), rng.normal(size=3)) for _ in range(2))
    box = faces.Box(object_from_box, rng.uniform(0.02, 0.1, 3))
    top = rng.uniform((-1, 1 - 2 * shown, 1), (1, 1, 1), (2000, 3)) * box.halves_m
    world_from_box = pose @ object_from_box
    face = faces.largest_face(geometry.apply(world_from_box, top), np.tile(world_from_box[:3, 2], (len(top), 1)))
    assert np.abs(faces.poses_on(face, box) - pose).max((1, 2)).min() < 0.03


def test_a_ball_has_no_face():
    normals = geometry.unit(np.random.default_rng(0).normal(size=(300, 3)))
    assert faces.largest_face(0.05 * normals, normals) is None
