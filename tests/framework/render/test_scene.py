import attrs
import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st

from nextview.geometry import Surface, apply, back_project, look_at, rigid
from nextview.geometry.occlusion import blocked
from nextview.render import Light, Model, Pinhole, Scene, expose, noisy_depth

SPHERE = trimesh.creation.icosphere(3, 0.1)
BALL = Model(Surface(np.array(SPHERE.vertices), np.array(SPHERE.faces)))
ABOVE = Pinhole.of(96, 64, 30, look_at((0, 0, 1), (0, 0, 0)))
FLAT = Light(lamp=0, ambient=1)
BLACK = np.zeros((64, 96, 3), np.float32)


def square(half, **paint):
    corners = half * np.array([(-1, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0)], float)
    return Model(Surface(corners, np.array([(0, 1, 2), (0, 2, 3)]), **paint))


def photo(bodies, camera=ABOVE, light=FLAT):
    return expose(Scene(bodies).draw(camera, light, BLACK), np.random.default_rng(0))


@given(st.tuples(*[st.floats(-1, 1)] * 3).filter(lambda eye: np.linalg.norm(eye) > 0.4))
def test_depth_from_any_camera_lies_on_the_surface(eye):
    centre = np.array([0.03, -0.02, 0.01])
    camera = Pinhole(np.array([[90, 0, 40], [0, 110, 35], [0, 0, 1.0]]), 96, 64, look_at(eye, (0, 0, 0)))
    sight = Scene([(BALL, rigid(None, centre))]).look(camera)
    points = apply(camera.world_from_camera, back_project(sight.depth_m, camera.intrinsics)[sight.body == 0])
    assert len(points) > 50
    assert np.linalg.norm(points - centre, axis=1) == pytest.approx(0.1, abs=1e-3)


def test_the_nearer_body_hides_the_further_and_a_floor_may_reach_behind_the_camera():
    camera = Pinhole.of(96, 64, 60, look_at((0, -0.5, 0.2), (0, 0, 0.1)))
    sight = Scene([(square(5), np.eye(4)), (BALL, rigid(None, (0, 0, 0.1)))]).look(camera)
    assert (sight.body[32, 48], sight.body[-1, 0], sight.body[0, 0], sight.depth_m[0, 0]) == (1, 0, -1, 0)


def nearest_by_trying_every_face(corners, origins, directions):
    """(N,) the distance along each ray, in lengths of its direction; infinite where it meets nothing."""
    edges = (corners[:, 1:] - corners[:, :1]).swapaxes(1, 2)
    systems = np.concatenate(np.broadcast_arrays(edges, -directions[:, None, :, None].repeat(2, 3)), 3)[..., :3]
    u, v, along = np.linalg.solve(systems, (origins[:, None] - corners[:, 0])[..., None])[..., 0].transpose(2, 0, 1)
    return np.where((u >= 0) & (v >= 0) & (u + v <= 1) & (along > 0), along, np.inf).min(1)


@pytest.mark.parametrize("count", [1, 5, 70])
def test_rays_meet_what_trying_every_face_finds_even_from_among_the_faces(count):
    rng = np.random.default_rng(count)
    corners = rng.normal(0, 0.3, (count, 1, 3)) + rng.normal(0, 0.4, (count, 3, 3))
    soup = Model(Surface(corners.reshape(-1, 3), np.arange(3 * count).reshape(-1, 3)))
    camera = Pinhole.of(40, 30, 90, look_at((0.1, -0.5, 0.3), corners[0].mean(0)))
    rays = camera.rays(*np.mgrid[:30, :40].reshape(2, -1)[::-1]).astype(float)
    depths = nearest_by_trying_every_face(corners, np.tile(camera.eye, (len(rays), 1)), rays)
    assert np.isfinite(depths).any()
    assert Scene([(soup, np.eye(4))]).look(camera).depth_m.ravel() == pytest.approx(
        np.nan_to_num(depths, posinf=0), 1e-4
    )
    origins, directions = rng.normal(0, 0.3, (2, 1000, 3))
    met = np.isfinite(nearest_by_trying_every_face(corners, origins, directions))
    assert met.any() and np.array_equal(blocked(corners, origins, directions), met)


def test_no_ray_slips_along_an_edge_between_two_faces():
    assert (Scene([(square(5), np.eye(4))]).look(ABOVE.resized(65, 65)).body == 0).all()


def test_an_empty_scene_is_its_background():
    assert not photo([]).any()
    assert (Scene([]).look(ABOVE).body == -1).all()


def test_a_texture_is_neither_flipped_nor_mirrored():
    texture = np.zeros((32, 32, 3), np.uint8)
    texture[:16, :16, 0] = 255
    image = photo([(square(0.2, uv=np.array([(0, 0), (1, 0), (1, 1), (0, 1.0)]), texture=texture), np.eye(4))])
    assert [image[row, column, 0] > 200 for row in (20, 44) for column in (36, 60)] == [True, False, False, False]


def test_a_fine_texture_far_away_is_grey_and_not_speckled():
    checks = np.dstack([np.indices((512, 512)).sum(0) % 2 * 255] * 3).astype(np.uint8)
    image = photo([(square(0.2, uv=np.array([(0, 0), (1, 0), (1, 1), (0, 1.0)]), texture=checks), np.eye(4))])
    assert np.ptp(image[16:48, 32:64]) < 5


def test_edges_are_anti_aliased():
    def light(half):
        white = square(half, colours=np.full((4, 3), 255, np.uint8))
        return Scene([(white, np.eye(4))]).draw(ABOVE, FLAT, BLACK)[32, :, 0].sum()

    halves = np.linspace(0.1, 0.11, 9)  # a little over one pixel
    assert [light(half) for half in halves] == pytest.approx(2 * halves * ABOVE.intrinsics[0, 0], abs=0.45)


def test_inverted_normals_look_the_same():
    inverted = Model(attrs.evolve(BALL.surface, faces=BALL.faces[:, ::-1]))
    first, second = (photo([(model, np.eye(4))], light=Light()).astype(int) for model in (BALL, inverted))
    assert np.abs(first - second).max() <= 2 < first.max()


def test_a_shadow_falls_away_from_the_lamp_unless_shadows_are_off():
    scene, light = Scene([(BALL, rigid(None, (0, 0, 0.2)))]), Light(towards=(1, 0, 1))
    kept = scene.floor_light(ABOVE, light)
    assert kept[32, 24] < 0.6 < 0.99 < kept[32, 72]
    assert scene.floor_light(ABOVE, attrs.evolve(light, shadows=False)).min() == 1


def test_depth_noise_grows_with_the_square_of_distance_and_grazing_surfaces_give_none():
    depth, facing = np.float32([[1], [2], [1]]).repeat(5000, 1), np.float32([[1], [1], [0.05]])
    assert noisy_depth(depth, facing, np.random.default_rng(0)).std(1) == pytest.approx([0.0025, 0.01, 0], rel=0.05)
