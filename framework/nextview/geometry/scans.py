"""A depth frame, reduced to the table and the surfaces that stand on it."""

from typing import Any

import attrs
import cv2
import numpy as np
from numpy.typing import NDArray

from nextview.base.arrays import Bools, Floats, Floats32, Ints, jit
from nextview.base.errors import NextviewError
from nextview.core.views import Frame
from nextview.geometry.planes import find_table
from nextview.geometry.points import clusters, components
from nextview.geometry.transforms import apply, back_project, level_frame
from nextview.geometry.vectors import dot, minus, row

PITCH_M = 0.0035  # frames are shrunk until a pixel covers about this much of an object
GAP_M = 0.015  # between clusters
_CREASE = -0.45  # how far normals must converge, in radians across five pixels, for two surfaces to be told apart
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
    roughness: float  # the spread of those about the plane, in tolerances: 0.1 if noise is all, 0.4 for a real camera
    pixels: Ints  # (N, 2) row and column
    points: Floats  # (N, 3) in the world
    normals: Floats  # (N, 3)
    colours: Floats  # (N, 3) 0 to 255; -1 without colour
    clusters: Ints  # (N,) Euclidean clusters
    segments: Ints  # (N,) the parts of clusters between concave creases and steps in depth

    @classmethod
    def of(cls, frame: Frame, world_from_camera: Floats, bounds: Bounds) -> "Scan":
        depth, colour, intrinsics, stride = _shrunk(frame, bounds)
        local = back_project(depth, intrinsics)
        in_range = (depth > bounds.range_m[0]) & (depth < bounds.range_m[1])
        step = max(int(np.sqrt(in_range.sum() / 1500)), 1)
        few = local[::step, ::step][in_range[::step, ::step]]
        plane = find_table(few, tolerance_m(few[:, 2]), bounds.largest_m, world_from_camera[2, :3])
        standing, table, table_points, roughness = in_range, None, np.zeros((0, 3)), 0.4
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
        normals, creases, edges = _surfaces(local, np.ascontiguousarray(pixels))
        segments, points = _segments(creases, edges), apply(world_from_camera, local[standing])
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
            roughness,
            pixels[rows],
            points[rows],
            normals[rows] @ world_from_camera[:3, :3].T,
            np.full((len(rows), 3), -1.0) if colour is None else colour[*pixels[rows].T].astype(float),
            np.unique(groups[keep], return_inverse=True)[1],
            np.unique(segments[rows], return_inverse=True)[1],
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
    if frame.depth_m is None or frame.intrinsics is None:
        raise NextviewError("a frame came without depth or without the camera's intrinsics")
    depth = np.nan_to_num(frame.depth_m.astype(np.float32, order="C"), copy=False, posinf=0, neginf=0)
    few = depth[::8, ::8][(depth[::8, ::8] > bounds.range_m[0]) & (depth[::8, ::8] < bounds.range_m[1])]
    stride = max(round(PITCH_M * frame.intrinsics[0, 0] / np.percentile(few if len(few) else [1], 35)), 1)
    stride = min(stride, max(min(depth.shape) // 8, 1))
    depth = _block_means(depth, stride)
    if stride == 1:  # shrinking would have averaged the noise away
        depth = np.asarray(cv2.bilateralFilter(depth, 3, 0.01, 2), np.float32) * (depth > 0)
    intrinsics = np.array(frame.intrinsics, np.float64)
    intrinsics[:2, 2] -= (stride - 1) / 2
    intrinsics[:2] /= stride
    colour: NDArray[Any] | None = None
    if frame.colour is not None and frame.colour.ndim == 3 and frame.colour.any():
        colour = cv2.resize(frame.colour, frame.depth_m.shape[::-1], interpolation=cv2.INTER_AREA)
        colour = colour[: depth.shape[0] * stride, : depth.shape[1] * stride]
        colour = cv2.resize(colour, depth.shape[::-1], interpolation=cv2.INTER_AREA)
    return depth, colour, intrinsics, stride


@jit
def _block_means(depth: Floats32, stride: int) -> Floats32:
    """The mean of each block, but of one surface only where an edge crosses it."""
    small = np.zeros((depth.shape[0] // stride, depth.shape[1] // stride), np.float32)
    for v in range(small.shape[0]):
        for u in range(small.shape[1]):
            middle, total, count = depth[v * stride + stride // 2, u * stride + stride // 2], 0.0, 0
            for y in range(v * stride, (v + 1) * stride):
                for x in range(u * stride, (u + 1) * stride):
                    if middle <= 0:
                        middle = depth[y, x]
                    if depth[y, x] > 0 and abs(depth[y, x] - middle) < 0.015 * middle:
                        total, count = total + depth[y, x], count + 1
            small[v, u] = total / max(count, 1)
    return small


@jit
def _surfaces(local: Floats, pixels: Ints) -> tuple[Floats, Bools, Ints]:
    """For some pixels of an image of points: normals (0 if there is none), concave creases, and who touches whom."""
    height, width = local.shape[:2]
    index = np.full((height + 4, width + 4), -1)  # padded by two
    points, normals = np.zeros((len(pixels), 3)), np.zeros((len(pixels), 3))
    for i in range(len(pixels)):
        index[pixels[i, 0] + 2, pixels[i, 1] + 2] = i
        for k in range(3):
            points[i, k] = local[pixels[i, 0], pixels[i, 1], k]
    for i in range(len(pixels)):
        # A plane is linear in inverse depth: 1/z = a x/z + b y/z + c, and (a, b, c) is its normal.
        x0, y0, z0 = row(points, i)
        n = sx = sy = sw = sxx = sxy = syy = sxw = syw = 0.0
        for dv in range(5):
            for du in range(5):
                j = index[pixels[i, 0] + dv, pixels[i, 1] + du]
                if j >= 0 and abs(points[j, 2] - z0) < z0 * (0.004 + 0.008 * max(abs(dv - 2), abs(du - 2))) + 0.002:
                    w = 1 / points[j, 2]
                    x, y, w = points[j, 0] * w - x0 / z0, points[j, 1] * w - y0 / z0, w - 1 / z0
                    n, sx, sy, sw = n + 1, sx + x, sy + y, sw + w
                    sxx, sxy, syy, sxw, syw = sxx + x * x, sxy + x * y, syy + y * y, sxw + x * w, syw + y * w
        sxx, sxy, syy = sxx - sx * sx / n, sxy - sx * sy / n, syy - sy * sy / n
        sxw, syw, determinant = sxw - sx * sw / n, syw - sy * sw / n, sxx * syy - sxy * sxy
        if n >= 6 and determinant > 1e-3 * (sxx + syy) ** 2:
            a, b = (sxw * syy - syw * sxy) / determinant, (syw * sxx - sxw * sxy) / determinant
            c = (1 - a * x0 - b * y0) / z0
            length = -np.sqrt(a * a + b * b + c * c)
            normals[i, 0], normals[i, 1], normals[i, 2] = a / length, b / length, c / length
    creases, edges, count = np.zeros(len(pixels), np.bool_), np.empty((2 * len(pixels), 2), np.int64), 0
    for i in range(len(pixels)):
        v, u = pixels[i, 0] + 2, pixels[i, 1] + 2
        for dv, du in ((0, 2), (2, 0), (2, 2), (2, -2)):
            j, k = index[v - dv, u - du], index[v + dv, u + du]
            if j >= 0 and k >= 0:
                across = minus(row(points, j), row(points, k))
                length = np.sqrt(dot(across, across))
                bend = dot(minus(row(normals, j), row(normals, k)), across) / length
                creases[i] |= bend < _CREASE and length < 0.04
        for j in (index[v, u + 1], index[v + 1, u]):
            if j >= 0:
                across = minus(row(points, j), row(points, i))
                step = max(abs(dot(across, row(normals, i))), abs(dot(across, row(normals, j))))
                if step < 0.002 + 0.003 * points[i, 2] and abs(across[2]) < 0.015 * points[i, 2] + 0.003:
                    edges[count, 0], edges[count, 1], count = i, j, count + 1
    return normals, creases, edges[:count]


def _segments(creases: Bools, edges: Ints) -> Ints:
    """The smooth pieces between creases, grown until they meet."""
    segments = components(len(creases), *edges[~creases[edges].any(1)].T)
    loose = np.bincount(segments)[segments] < _LEAST_POINTS
    edges = np.vstack([edges, edges[:, ::-1]])
    for _ in range(4):
        edges = edges[loose[edges[:, 0]]]
        takers, givers = edges[~loose[edges[:, 1]]].T
        segments[takers], loose[takers] = segments[givers], False
    return segments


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
