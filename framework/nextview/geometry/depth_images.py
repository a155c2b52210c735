"""Operations on depth images: shrinking, normals, and the cut into smooth surfaces."""

import cv2
import numpy as np

from nextview.base.arrays import Bools, Floats, Floats32, Image, Ints, jit
from nextview.base.errors import NextviewError
from nextview.core.views import Frame
from nextview.geometry.points import components
from nextview.geometry.vectors import dot, minus, row

USUAL_PIXEL = 0.0035  # the angle, in radians, for which the limits between neighbouring pixels are written
_CREASE = -0.45  # how far normals must converge, in radians across five pixels, for two surfaces to be told apart
_LEAST_POINTS = 12  # of a surface; a smaller piece joins a neighbour


def depth_of(frame: Frame) -> tuple[Floats32, Floats]:
    """A frame's depth, with 0 for every kind of missing reading, and its intrinsics."""
    if frame.depth_m is None or frame.intrinsics is None:
        raise NextviewError("a frame came without depth or without the camera's intrinsics")
    depth = frame.depth_m.astype(np.float32, order="C")
    depth[~np.isfinite(depth)] = 0
    return depth, np.array(frame.intrinsics, np.float64)


def shrunk(depth_m: Floats32, intrinsics: Floats, stride: int) -> tuple[Floats32, Floats]:
    """The depth with one pixel for each block of `stride` by `stride`, and its intrinsics."""
    intrinsics = intrinsics.copy()
    intrinsics[:2, 2] -= (stride - 1) / 2
    intrinsics[:2] /= stride
    return _block_means(depth_m, stride), intrinsics


def shrunk_colour(frame: Frame, stride: int, zoom: int = 1) -> Image | None:
    """The colour or grey image that goes with `shrunk`, or one `zoom` times as wide. None if there is none."""
    if frame.colour is None or frame.depth_m is None or not frame.colour.any():
        return None
    height, width = (side // stride for side in frame.depth_m.shape)
    colour = cv2.resize(frame.colour, frame.depth_m.shape[::-1], interpolation=cv2.INTER_AREA)
    colour = colour[: height * stride, : width * stride]
    return np.asarray(cv2.resize(colour, (zoom * width, zoom * height), interpolation=cv2.INTER_AREA), np.uint8)


def smooth_surfaces(local: Floats, pixels: Ints, scale: float, slack_m: Floats) -> tuple[Floats, Ints, Bools]:
    """For some pixels (N, 2) of an image of points: normals (0 if there is none), the smooth surface that each is on,
    and whether it is at a concave crease or a step. A pixel spans `scale` times `USUAL_PIXEL`."""
    normals, creases, edges = _surfaces(local, np.ascontiguousarray(pixels), scale, slack_m)
    return normals, _segments(creases, edges), creases | (np.bincount(edges.ravel(), minlength=len(pixels)) < 4)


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
def _surfaces(local: Floats, pixels: Ints, scale: float, slack_m: Floats) -> tuple[Floats, Bools, Ints]:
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
                reach_m = scale * z0 * (0.004 + 0.008 * max(abs(dv - 2), abs(du - 2))) + slack_m[i]
                if j >= 0 and abs(points[j, 2] - z0) < reach_m:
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
                z = scale * points[i, 2]
                if step < slack_m[i] + 0.003 * z and abs(across[2]) < 0.015 * z + 1.5 * slack_m[i]:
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
