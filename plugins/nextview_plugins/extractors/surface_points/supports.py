"""Finds supports: tables, floors, shelves and the walls of bins. Any number may show, or none.

A support is a plane that is larger than any face of a taught object, and is not merely the face of a large box.
"""

import itertools

import cv2
import numpy as np
from numpy.typing import NDArray

from nextview import Bools, Floats, Floats32, geometry, jit

_CELLS = 2500  # planes are sought on a grid of about so many pixels
_PLANES = 7  # a shelf shows five, with the floor and a wall
_LEAST_CELLS = 25
_WARP = 0.002  # times the squared depth: how far a real camera bends a plane, in metres
_PARALLEL = 0.85  # the cosine between a plane's normal and that of a point on it
_FURNITURE_M = 0.5  # a longer plane is a support even if it stands proud, as a table does of the floor
_PROUD = 0.4  # the share of its surroundings that is behind the face of a box, at the least
_LOAD = 0.1  # of its own area: one that carries as much is a support too
_LEAST_FILL = 0.2  # of the rectangle round it; a bin's rim fills less
_SPREADS = 3.0  # a point is on a plane within so many of that plane's standard deviations


def find_supports(
    points: Floats, noise: float, focal: float, face_m: tuple[float, float]
) -> tuple[Floats, Floats, NDArray[np.int8], Floats32]:
    """From an image of points whose standard deviation is `noise` z^2, and the longest and widest taught face:

    the planes (S, 4), largest first; each one's tolerance, over z^2; the plane that each pixel is on or before, or -1;
    and its height over that plane, in tolerances.
    """
    step = max(round(np.sqrt(np.count_nonzero(points[..., 2]) / _CELLS)), 1)
    grid = points[step // 2 :: step, step // 2 :: step]
    found, hulls = [], []
    if min(grid.shape[:2]) > 1:
        normals, squares = geometry.unit(np.cross(*np.gradient(grid, axis=(0, 1)))), np.square(grid[..., 2])
        tolerance_m, left = (_SPREADS * noise + _WARP) * squares, squares > 0
        proposed = geometry.ransac_planes(grid[left], tolerance_m[left], np.ones(left.sum()))
        for plane in itertools.islice(proposed, _PLANES):
            heights = grid @ plane[:3] + plane[3]
            on = left & (np.abs(heights) < tolerance_m) & (np.abs(normals @ plane[:3]) > _PARALLEL)
            if on.sum() >= _LEAST_CELLS and _supports(
                grid, plane, on, heights / (tolerance_m + 1e-9), step / focal, face_m
            ):
                left &= ~on
                found.append(_refitted(grid[on], plane))
                hulls.append(_extent(on, (heights < -2 * tolerance_m) & (squares > 0), step, points.shape[:2]))
    planes, tolerances = np.reshape(found, (-1, 5))[:, :4].copy(), np.reshape(found, (-1, 5))[:, 4].copy()
    tolerances = np.maximum(tolerances, _SPREADS * noise)
    inside = np.reshape(hulls, (len(hulls), *points.shape[:2])).astype(bool)
    return planes, tolerances, *_heights(points, planes, tolerances, inside)


def _supports(
    grid: Floats, plane: Floats, on: Bools, heights: Floats, cell: float, face_m: tuple[float, float]
) -> bool:
    """`heights` over the plane are in tolerances, and `cell` is the angle between the grid's points."""
    square = np.ones((3, 3), np.uint8)
    labels = cv2.connectedComponents(cv2.dilate(on.astype(np.uint8), square))[1]
    piece = labels == np.bincount(labels[on]).argmax()
    points = grid[piece & on]
    flat = (points @ geometry.level_frame(plane[:3])[:3, :2]).astype(np.float32)
    width_m, length_m = sorted(cv2.minAreaRect(flat)[1])
    area_m2 = (cell**2 * points[:, 2] ** 3 / max(plane[3], 1e-3)).sum()
    if (length_m < face_m[0] and width_m < face_m[1]) or area_m2 < _LEAST_FILL * width_m * length_m:
        return False
    around = (cv2.dilate(piece.astype(np.uint8), square) > 0) & ~piece & (grid[..., 2] > 0)
    proud = np.count_nonzero(heights[around] < -1) > _PROUD * around.sum()
    load = np.count_nonzero((_hull((piece & on).view(np.uint8)) > 0) & (heights > 3) & (grid[..., 2] > 0))
    return bool(not proud or length_m > _FURNITURE_M or load > _LOAD * len(points))


def _refitted(points: Floats, plane: Floats) -> Floats:
    """(5,) the plane through the points that are well on it, as sheet metal is not; and its tolerance."""
    squares = np.square(points[:, 2])
    for _ in range(3):
        errors = np.abs(points @ plane[:3] + plane[3]) / squares
        tolerance = _SPREADS * 1.48 * np.median(errors)  # from the median absolute deviation
        on = errors <= tolerance
        centre = np.average(points[on], 0, squares[on] ** -2)
        normal = np.linalg.eigh(np.cov(points[on].T, aweights=squares[on] ** -2))[1][:, 0]
        plane = np.append(normal, -normal @ centre) * np.copysign(1, -normal @ centre)
    return np.append(plane, tolerance)


def _extent(on: Bools, behind: Bools, step: int, shape: tuple[int, ...]) -> NDArray[np.uint8]:
    """The pixels where a plane is taken to be: near its own cells, and between them unless the camera sees past it."""
    labels, near = np.asarray(cv2.connectedComponents(on.view(np.uint8))[1], int), np.ones((5, 5), np.uint8)
    solid = (on & (np.bincount(labels.ravel())[labels] >= min(4, np.bincount(labels[on]).max()))).view(np.uint8)
    hull = cv2.dilate(_hull(solid), near)
    cells = (hull > cv2.dilate(behind.view(np.uint8), near)) | (cv2.dilate(solid, near) > 0)
    rows, columns = (np.minimum(np.arange(size) // step, most - 1) for size, most in zip(shape, on.shape, strict=True))
    return np.asarray(cells[rows][:, columns], np.uint8)


def _hull(mask: NDArray[np.uint8]) -> NDArray[np.uint8]:
    return np.asarray(cv2.fillConvexPoly(np.zeros_like(mask), cv2.convexHull(cv2.findNonZero(mask)), 1), np.uint8)


@jit
def _heights(points: Floats, planes: Floats, tolerances: Floats, inside: Bools) -> tuple[NDArray[np.int8], Floats32]:
    nearest, heights = np.full(points.shape[:2], -1, np.int8), np.full(points.shape[:2], 1e6, np.float32)
    for s in range(len(planes)):
        for v in range(points.shape[0]):
            for u in range(points.shape[1]):
                x, y, z = points[v, u, 0], points[v, u, 1], points[v, u, 2]
                if inside[s, v, u] and z > 0:
                    height = (x * planes[s, 0] + y * planes[s, 1] + z * planes[s, 2] + planes[s, 3]) / (z * z)
                    height /= tolerances[s]
                    if height > -2 and abs(height) < abs(heights[v, u]):
                        nearest[v, u], heights[v, u] = s, height
    return nearest, heights
