"""Poses from a flat face. All point pairs on a plane are alike, so only its outline tells where a shape lies on it."""

from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from nextview import Floats, geometry

_PARALLEL = 0.94  # the cosine between the normals of one face
_FLAT = 0.5  # the share of a surface that is one face, at the least
_SHORTEST, _LONGEST = 0.7, 1.15  # a face's sides, for those of the box round a shape; corners are rounded off
_TURNS = Rotation.create_group("O").as_matrix()


class Box(NamedTuple):
    pose: Floats  # (4, 4) of its middle and its axes
    halves_m: Floats  # (3,) of its sides


def largest_face(points: Floats, normals: Floats) -> Box | None:
    """The rectangle round it, as a box with no height whose z is the normal."""
    parallel = normals[:20] @ normals.T > _PARALLEL
    own = parallel[parallel.sum(1).argmax()]
    if own.mean() < _FLAT:
        return None
    level = geometry.level_frame(geometry.unit(normals[own].mean(0)), points[own].mean(0))
    middle, sides_m, turn_deg = cv2.minAreaRect(((points[own] - level[:3, 3]) @ level[:3, :2]).astype(np.float32))
    return Box(level @ geometry.rigid(None, (*middle, 0)) @ geometry.turn_z(turn_deg), np.array([*sides_m, 0]) / 2)


def poses_on(face: Box, box: Box) -> Floats:
    """(N, 4, 4) the poses of a shape that lay a side of its box on a face. Where the face is narrower, as when it is
    partly hidden, they share one edge or the other."""
    halves_m = np.abs(_TURNS) @ box.halves_m
    shares = face.halves_m[:2] / halves_m[:, :2]
    poses = []
    for index in np.flatnonzero((shares.max(1) < _LONGEST) & (shares.max(1) > _SHORTEST) & (shares.min(1) > 0.3)):
        spare_m = (halves_m[index] - face.halves_m) * np.append(shares[index] < _SHORTEST, 0)
        for side in (-1, 1) if spare_m.any() else (0,):
            poses.append(geometry.rigid(_TURNS[index], side * spare_m - (0, 0, halves_m[index, 2])))
    return np.asarray(face.pose @ np.reshape(poses, (-1, 4, 4)) @ np.linalg.inv(box.pose))
