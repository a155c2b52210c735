"""A depth frame, reduced to the table and the surfaces that stand on it."""

from typing import Any

import attrs
import cv2
import numpy as np
from numpy.typing import NDArray

from nextview.base.arrays import Bools, Floats, Floats32, Ints
from nextview.core.views import Frame
from nextview.geometry.depth_images import depth_of, shrunk, shrunk_colour, smooth_surfaces
from nextview.geometry.planes import find_table
from nextview.geometry.points import clusters
from nextview.geometry.transforms import apply, back_project, level_frame

PITCH_M = 0.0035  # frames are shrunk until a pixel covers about this much of an object
GAP_M = 0.015  # between clusters
_SLACK_M = 0.002  # for noise, between neighbouring pixels of one surface
_LEAST_POINTS = 12


def tolerance_m(depth_m: NDArray[Any]) -> Floats:
    """How far a structured-light camera's reading may lie from the surface, warp included."""
    return np.asarray(0.003 + 0.0025 * np.square(depth_m), np.float64)


@attrs.frozen
class Bounds:
    """Where objects may be."""

    range_m: tuple[float, float] = (0.1, 2.0)  # from the camera
    table_m: tuple[float, float, float, float] | None = None  # least x and y, then greatest, in the world
    largest_m: float = 0.4  # the diameter of the largest object; a larger flat surface is furniture


@attrs.frozen(eq=False)
class Scan:
    """The images are shrunk by `stride`. The rows are their pixels that may belong to objects."""

    depth_m: Floats32  # (h, w); 0 where there is no reading
    intrinsics: Floats
    stride: int
    world_from_camera: Floats
    table: Floats | None  # (4,) in the world; its dot product with (x, y, z, 1) is the height
    table_points: Floats  # (M, 3) a sample of the bare table
    pixels: Ints  # (N, 2) row and column
    points: Floats  # (N, 3) in the world
    normals: Floats  # (N, 3)
    colours: Floats  # (N, 3) 0 to 255; -1 without colour
    clusters: Ints  # (N,) Euclidean clusters

    @classmethod
    def of(cls, frame: Frame, world_from_camera: Floats, bounds: Bounds) -> "Scan":
        depth, colour, intrinsics, stride = _shrunk(frame, bounds)
        local = back_project(depth, intrinsics)
        in_range = (depth > bounds.range_m[0]) & (depth < bounds.range_m[1])
        step = max(int(np.sqrt(in_range.sum() / 1500)), 1)
        few = local[::step, ::step][in_range[::step, ::step]]
        plane = find_table(few, tolerance_m(few[:, 2]), bounds.largest_m, world_from_camera[2, :3])
        standing, table, table_points = in_range, None, np.zeros((0, 3))
        if plane is not None:
            heights = few @ plane[:3] + plane[3]
            on = np.abs(heights) < tolerance_m(few[:, 2])
            roughness = float(np.std(heights[on] / tolerance_m(few[on, 2])))
            # As low as this frame's table allows, so that flat objects show.
            margin = np.clip(4 * roughness, 0.8, 1.5)
            standing = in_range & (local @ plane[:3] + plane[3] > margin * tolerance_m(depth))
            table, table_points = plane @ np.linalg.inv(world_from_camera), apply(world_from_camera, few[on])
            table_points = table_points[_main_surface(table_points)]
        pixels = np.argwhere(standing)
        normals, segments, _ = smooth_surfaces(local, pixels, 1.0, np.full(len(pixels), _SLACK_M))
        points = apply(world_from_camera, local[standing])
        rows = np.flatnonzero(normals.any(1) & _inside(points, bounds) & ~_furniture(points, segments, bounds))
        groups = clusters(points[rows], GAP_M)
        keep = np.bincount(groups)[groups] >= _LEAST_POINTS
        if table is not None and len(rows):
            keep &= _over_table(points[rows], groups, table, table_points, margin * tolerance_m(depth[*pixels[rows].T]))
        rows = rows[keep]
        return cls(
            depth,
            intrinsics,
            stride,
            world_from_camera,
            table,
            table_points,
            pixels[rows],
            points[rows],
            normals[rows] @ world_from_camera[:3, :3].T,
            np.full((len(rows), 3), -1.0) if colour is None else colour[*pixels[rows].T].astype(float),
            np.unique(groups[keep], return_inverse=True)[1],
        )

    @property
    def areas_m2(self) -> Floats:
        """(N,) each pixel's area, across the line of sight."""
        return np.asarray(np.square(self.depth_m[*self.pixels.T] / self.intrinsics[0, 0]), np.float64)

    def mask(self, rows: Ints, frame: Frame) -> Bools:
        """Some rows, as a mask of the whole frame."""
        assert frame.depth_m is not None
        small, mask = np.zeros(self.depth_m.shape, np.uint8), np.zeros(frame.depth_m.shape, bool)
        small[*self.pixels[rows].T] = 1
        large = cv2.resize(small, None, fx=self.stride, fy=self.stride, interpolation=cv2.INTER_NEAREST)
        mask[: large.shape[0], : large.shape[1]] = large
        return mask


def _shrunk(frame: Frame, bounds: Bounds) -> tuple[Floats32, NDArray[Any] | None, Floats, int]:
    depth, intrinsics = depth_of(frame)
    few = depth[::8, ::8][(depth[::8, ::8] > bounds.range_m[0]) & (depth[::8, ::8] < bounds.range_m[1])]
    stride = max(round(PITCH_M * intrinsics[0, 0] / np.percentile(few if len(few) else [1], 35)), 1)
    stride = min(stride, max(min(depth.shape) // 8, 1))
    depth, intrinsics = shrunk(depth, intrinsics, stride)
    if stride == 1:  # shrinking would have averaged the noise away
        depth = np.asarray(cv2.bilateralFilter(depth, 3, 0.01, 2), np.float32) * (depth > 0)
    colour = shrunk_colour(frame, stride)
    return depth, colour if colour is not None and colour.ndim == 3 else None, intrinsics, stride


def _main_surface(points: Floats) -> Bools:
    """Leaves out the strips where the table's plane happens to cut a wall or the furniture."""
    groups = clusters(points, 0.06)
    sizes = np.bincount(groups)
    return np.asarray(sizes[groups] >= 0.15 * sizes.max(initial=0))


def _inside(points: Floats, bounds: Bounds) -> Bools:
    if bounds.table_m is None:
        return np.ones(len(points), bool)
    return np.asarray(((points[:, :2] >= bounds.table_m[:2]) & (points[:, :2] <= bounds.table_m[2:])).all(1))


def _furniture(points: Floats, segments: Ints, bounds: Bounds) -> Bools:
    """The points of segments that are far too large to be objects."""
    found = np.zeros(len(points), bool)
    for segment in np.flatnonzero(np.bincount(segments) > 500):
        members = segments == segment
        found[members] = np.ptp(points[members], axis=0).max() > max(1.5 * bounds.largest_m, 0.5)
    return found


def _over_table(points: Floats, groups: Ints, table: Floats, table_points: Floats, roughness_m: Floats) -> Bools:
    """The points of clusters that reach over the table's outline, and rise clear of its roughness."""
    level = level_frame(table[:3])[:3, :2]
    hull = cv2.convexHull((table_points @ level).astype(np.float32))
    over = np.zeros(groups.max() + 1, bool)
    for group in np.flatnonzero(np.bincount(groups) >= _LEAST_POINTS):
        members = points[groups == group]
        spots = (members[:: len(members) // 20 + 1] @ level).tolist()
        inside = np.percentile([cv2.pointPolygonTest(hull, spot, True) for spot in spots], 75)
        rise = np.percentile((members @ table[:3] + table[3]) / roughness_m[groups == group], 85)
        over[group] = inside > -0.06 and rise > 1.6
    return over[groups]
