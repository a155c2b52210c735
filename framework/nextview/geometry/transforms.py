"""Rigid transforms and pinhole cameras. A camera's x is right, y down and z forward; the world's z is up."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nextview.base.arrays import Floats


def rigid(rotation: ArrayLike | None = None, translation: ArrayLike = (0, 0, 0)) -> Floats:
    """(4, 4) from a 3x3 rotation and a translation."""
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = np.eye(3) if rotation is None else rotation, translation
    return pose


def turn_z(angle_deg: float) -> Floats:
    """(4, 4) a turn about z, anticlockwise from above."""
    cos, sin = np.cos(np.radians(angle_deg)), np.sin(np.radians(angle_deg))
    return rigid([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


def apply(a_from_b: NDArray[Any], points: NDArray[Any]) -> Floats:
    """Points (..., 3) in frame b, as frame a has them."""
    return np.asarray(points @ a_from_b[:3, :3].T + a_from_b[:3, 3])


def unit(vectors: ArrayLike) -> Floats:
    vectors = np.asarray(vectors, np.float64)
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12))


def look_at(eye: ArrayLike, target: ArrayLike) -> Floats:
    """World from an upright camera at `eye` that faces `target`."""
    forward = unit(np.subtract(target, eye))
    right = unit(np.cross(forward, [0, 0, 1] if abs(forward[2]) < 0.9999 else [0, 1, 0]))
    return rigid(np.column_stack([right, np.cross(forward, right), forward]), eye)


def level_frame(up: Floats, origin: ArrayLike = (0, 0, 0)) -> Floats:
    """The pose of a frame whose z is `up`, with its x as near to the present x as it can be."""
    near = np.eye(3)[0 if abs(up[0]) < 0.9 else 1]
    (x, y, z), ahead = up, unit(near - near @ up * up)
    return rigid(np.array([ahead, np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]]) @ ahead, up]).T, origin)


def heading_deg(pose: Floats, up: Floats) -> float:
    """The yaw of a pose about `up`: that of its x axis, or if that is nearly upright, of its y axis less 90."""
    (xx, yx), (xy, yy), (xz, _) = level_frame(up)[:3, :3].T @ pose[:3, :2]
    return float(np.degrees(np.arctan2(xy, xx) if abs(xz) < 0.8 else np.arctan2(-yx, yy)))


def viewsphere(
    centre_m: ArrayLike,
    radius_m: float,
    count: int = 42,
    min_height_m: float = -np.inf,
    elevations_deg: tuple[float, ...] = (20.0, 40.0, 60.0),
) -> Floats:
    """(V, 4, 4) cameras that face a centre from rings round it, less those under `min_height_m`.

    Each ring holds a multiple of six, so the set is the same after a sixth of a turn. Their sum is near `count`.
    """
    elevations = np.radians(elevations_deg)
    sizes = 6 * np.maximum(np.round(count / 6 * np.cos(elevations) / np.cos(elevations).sum()), 1).astype(int)
    eyes = [
        np.add(centre_m, radius_m * np.array([np.cos(up) * np.cos(turn), np.cos(up) * np.sin(turn), np.sin(up)]))
        for up, size in zip(elevations, sizes, strict=True)
        for turn in np.arange(size) * 2 * np.pi / size
    ]
    return np.array([look_at(eye, centre_m) for eye in eyes if eye[2] >= min_height_m]).reshape(-1, 4, 4)


def back_project(depth_m: NDArray[Any], intrinsics: Floats) -> Floats:
    """(H, W, 3) each pixel's point in the camera's frame."""
    rows, columns = np.arange(depth_m.shape[0])[:, None], np.arange(depth_m.shape[1])
    (fx, _, cx), (_, fy, cy) = intrinsics[:2].tolist()
    return np.stack([(columns - cx) / fx * depth_m, (rows - cy) / fy * depth_m, depth_m], -1)


def project(points: Floats, intrinsics: Floats) -> Floats:
    """(..., 2) the column and row of points in the camera's frame. Those behind it land far outside the image."""
    depth = points[..., 2:]
    return np.where(depth > 1e-6, points @ intrinsics[:2].T / np.maximum(depth, 1e-6), -1e6)
