import functools

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from nextview import geometry
from support.tables import SHAPES, block, surface

UP = np.array([0.0, 0.0, 1.0])
small = st.tuples(*[st.floats(-1, 1)] * 3).map(np.array)


@functools.cache
def shape(name):
    return geometry.Shape.from_surface(SHAPES[name])


@pytest.mark.parametrize(("name", "times"), [("step", 1), ("box", 2), ("tin", 0), ("cone", 0), ("ball", 0)])
def test_symmetry_about_the_upright_axis(name, times):
    assert shape(name).symmetry(UP, colour=False) == times


def test_colour_breaks_a_symmetry_only_for_a_camera_that_sees_it():
    painted = geometry.Shape.from_surface(surface(block((0.06, 0.06, 0.06)), (250, 30, 30)))
    side = np.array([1.0, 0.0, 0.0])
    assert (painted.symmetry(side, colour=False), painted.symmetry(side, colour=True)) == (4, 1)


def test_a_handle_breaks_a_round_bodys_symmetry():
    mug = trimesh.util.concatenate(trimesh.creation.cylinder(0.04, 0.09), block((0.03, 0.012, 0.06), (0.04, 0, -0.03)))
    assert geometry.Shape.from_surface(surface(mug)).symmetric.sum() <= 2  # it may be turned over


@given(st.floats(0, 360))
def test_a_round_shape_has_no_error_at_any_yaw(yaw_deg):
    mean_m, _, turn_deg = shape("tin").error(geometry.turn_z(yaw_deg), np.eye(4))
    assert mean_m < 0.002
    assert turn_deg < 2


def test_a_half_turn_is_an_error_only_without_that_symmetry():
    assert shape("box").error(geometry.turn_z(180), np.eye(4))[0] < 0.002
    assert shape("step").error(geometry.turn_z(180), np.eye(4))[0] > 0.05


def test_samples_face_outwards_and_leave_out_what_is_inside():
    nested = trimesh.util.concatenate(trimesh.creation.icosphere(3, 0.05), trimesh.creation.icosphere(2, 0.03))
    nested.invert()
    field = geometry.Shape.from_surface(surface(nested)).field
    assert np.allclose(field.points, 0.05 * field.normals, atol=0.005)


def test_both_sides_of_a_bowl_are_sampled_and_found_however_thin_its_wall():
    field = shape("bowl").field
    assert np.mean((field.points * field.normals).sum(1) < 0) == pytest.approx(0.5, abs=0.05)
    assert np.mean((field.normals[field.backs] * field.normals).sum(1) < -0.9) > 0.95


@given(small, small, small)
def test_alignment_recovers_a_pose_although_each_view_is_shifted(turn, shift, arm_error):
    field = shape("step").field
    truth = geometry.rigid(Rotation.from_rotvec(turn * 0.1).as_matrix(), shift * 0.006)
    views, shifts, pose = np.arange(600) % 2, np.zeros((2, 3)), np.eye(4)
    points = geometry.apply(truth, field.points[:600]) + np.outer(2 * views - 1, arm_error * 0.003)
    geometry.align(
        field, pose, shifts, points, field.normals[:600] @ truth[:3, :3].T, views, np.geomspace(0.025, 0.006, 12)
    )
    assert shape("step").error(pose, truth)[0] < 0.001
    assert np.allclose(shifts[1], arm_error * 0.003, atol=0.001)


@given(st.floats(0, 359), st.sampled_from([0, 90]))
def test_heading_follows_a_turn_about_the_vertical_however_the_object_lies(yaw_deg, pitch_deg):
    pose = geometry.turn_z(yaw_deg) @ geometry.rigid(Rotation.from_euler("y", pitch_deg, degrees=True).as_matrix())
    assert np.cos(np.radians(geometry.heading_deg(pose, UP) - yaw_deg)) == pytest.approx(1)


def test_a_viewsphere_faces_its_centre_and_keeps_above_the_least_height():
    poses = geometry.viewsphere((0.1, 0, 0), 1.0, 42, min_height_m=0.5)
    assert len(poses) == 24
    assert np.allclose(poses[:, :3, 3] + poses[:, :3, 2], (0.1, 0, 0))


def test_faces_without_texture_coordinates_keep_their_vertex_colours():
    box = surface(block((0.1, 0.1, 0.1)))
    uv = np.where(box.vertices[:, 2:] > 0, np.full((8, 2), 0.5), np.nan)
    mixed = geometry.Surface(
        box.vertices, box.faces, np.full((8, 3), 40, np.uint8), uv, np.full((4, 4, 3), 200, np.uint8)
    )
    field = geometry.Shape.from_surface(mixed).field
    assert np.allclose(field.colours[:, 0], np.where(field.normals[:, 2] > 0.9, 200, 40))
