"""Files that hold a whole scene: depth images, and clouds as the frames that a camera took."""

from pathlib import Path

import cv2
import numpy as np
import PIL.Image
from scipy.spatial import KDTree

from nextview.base.arrays import Floats, Floats32
from nextview.base.errors import NextviewError
from nextview.base.images import MAX_PIXELS
from nextview.core.views import Frame
from nextview.geometry.planes import ransac_planes
from nextview.geometry.surfaces import read_surface
from nextview.geometry.transforms import apply, level_frame, project, unit

_WIDEST_DEG = 70  # from the line of sight
_MAX_SIDE = 1280
_FURTHEST_M = 30  # a cloud that is mostly further than this is in millimetres


def read_depth(path: Path) -> Floats32:
    """(H, W) a depth image's values, in its own units; 0 where there is no reading."""
    try:
        with PIL.Image.open(path) as file:
            if file.width * file.height > MAX_PIXELS:
                raise ValueError(f"it is larger than the limit of {MAX_PIXELS // 10**6} megapixels")
            if len(file.getbands()) > 1:
                raise ValueError("it is in colour, and depth has one channel")
            return np.maximum(np.nan_to_num(np.array(file, np.float32), posinf=0), 0)
    except (OSError, ValueError, SyntaxError, PIL.Image.DecompressionBombError) as error:
        raise NextviewError(f"cannot read the depth image {path}: {error}") from None


def read_scene(path: Path) -> tuple[Frame, Floats]:
    """A PCD or PLY cloud as a frame, and the cloud's frame from the camera's.

    The camera is at the cloud's origin, as sensors save them, whichever way its axes point. If the origin is on the
    table instead, the cloud is seen from above.
    """
    surface = read_surface(path)
    valid = np.isfinite(surface.vertices).all(1) & surface.vertices.any(1)
    points = surface.vertices[valid]
    if len(points) < 100:
        raise NextviewError(f"{path} has only {len(points)} points, which is too few for a scene")
    if np.median(np.linalg.norm(points - np.median(points, 0), axis=1)) > _FURTHEST_M:
        points = points / 1000
    eye = _eye(points)
    world_from_camera = level_frame(unit(unit(points - eye).mean(0)), eye)
    local = apply(np.linalg.inv(world_from_camera), points)
    rows = np.flatnonzero(unit(local)[:, 2] > np.cos(np.radians(_WIDEST_DEG)))
    if len(rows) < len(points) / 2:
        raise NextviewError(f"{path} surrounds its origin; give a cloud that one camera saw")
    rays = project(local[rows], np.eye(3))
    # A pixel is a little wider than the gap between neighbouring rays, so that surfaces have no holes.
    gap = np.median(KDTree(rays).query(rays[:: len(rays) // 1000 + 1], 9)[0][:, -1])
    focal = min(1.1 / max(gap, 1e-9), _MAX_SIDE / np.ptp(rays, axis=0).max())
    corner = -rays.min(0) * focal
    intrinsics = np.array([[focal, 0, corner[0]], [0, focal, corner[1]], [0, 0, 1]])
    rows = rows[np.argsort(-local[rows, 2])]  # the nearest is written last
    u, v = project(local[rows], intrinsics).round().astype(int).T
    source = np.zeros((v.max() + 1, u.max() + 1), np.float32)  # 1 + the place in `rows`
    source[v, u] = np.arange(1, len(rows) + 1)
    closed = cv2.morphologyEx(source, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    depths = np.append(0, local[rows, 2])
    # Gaps in a surface, through which nothing or something far behind shows, take a neighbour's point.
    gaps = (source == 0) | (depths[source.astype(int)] > depths[closed.astype(int)] + 0.03)
    chosen = np.where(gaps, closed, source).astype(int)
    colour = None if surface.colours is None else surface.colours[valid][rows[chosen - 1]]
    return Frame(colour, depths[chosen].astype(np.float32), intrinsics), world_from_camera


def _eye(points: Floats) -> Floats:
    few = points[:: len(points) // 3000 + 1]
    plane = next(ransac_planes(few, np.full(len(few), 0.008), np.ones(len(few))), None)
    if plane is None or abs(plane[3]) > 0.05:
        return np.zeros(3)
    up = plane[:3] * np.copysign(1, np.mean(few @ plane[:3] + plane[3]))
    return np.asarray(few.mean(0) + up * max(1.0, np.ptp(few, axis=0).max()))
