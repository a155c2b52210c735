"""Finds the faces of boxes that are packed side by side. Depth shows one plane, and only the image has the seams."""

from collections.abc import Iterable

import cv2
import numpy as np

from nextview import Floats, Image, Ints, geometry

_PARALLEL = 0.98  # a cosine
_BOX = 0.8  # the share of a box's surface that faces along one of three axes
_SEAM = 0.45  # of the length of the shortest face: a shorter line in the image is print
_REACH = 0.12  # of its length, by which a line is drawn out at each end, so that seams meet
_GAPS = np.ones((3, 3), np.uint8)  # closes what is left between them
_BEND = 0.7  # pixel widths from the mean of its neighbours, at which a pixel is at a step or a corner
_SIZE = 0.12  # the share by which a tile's sides may differ from a face's
_RECTANGULAR = 0.75  # the share of the rectangle round it that a tile fills
_LEAST_PIXELS = 60


def box_faces(shapes: Iterable[geometry.Shape]) -> Floats:
    """(F, 2) the length and width of the faces of those shapes that are boxes."""
    faces = []
    for shape in shapes:
        points, normals = shape.field.points[:500], shape.field.normals[:500]
        common = (np.abs(normals @ normals.T) > _PARALLEL).sum(1)
        first = normals[common.argmax()]
        second = geometry.unit(np.cross(first, normals[np.argmax(common * (np.abs(normals @ first) < 0.1))]))
        axes = np.array([first, second, np.cross(first, second)])
        low, middle, high = np.sort(np.ptp(points @ axes.T, axis=0))
        if np.mean(np.abs(normals @ axes.T).max(1) > 0.9) > _BOX and np.count_nonzero(shape.symmetric) >= 4:
            faces += [(high, middle), (high, low), (middle, low)]
    return np.reshape(faces, (-1, 2))


def find_tiles(image: Image, points: Floats, focal: float, faces_m: Floats) -> Ints:
    """(h, w) from 1, the number of each rectangle between the image's lines that has the size of a face, and lies
    level with another such. `image` may be larger than `points`."""
    depth, tiles = points[..., 2], np.zeros(points.shape[:2], np.int64)
    zoom = image.shape[1] / depth.shape[1]
    found = cv2.createLineSegmentDetector(scale=1.0, quant=1.0).detect(
        image if image.ndim < 3 else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    )[0]
    ends = np.reshape(() if found is None else found, (-1, 2, 2)) / zoom
    middles = np.minimum(ends.mean(1).astype(int).clip(0), np.subtract(depth.shape[::-1], 1))
    along = ends[:, 1] - ends[:, 0]
    seams = np.linalg.norm(along, axis=1) * depth[middles[:, 1], middles[:, 0]] / focal > _SEAM * faces_m[:, 0].min()
    lines = ends[seams] + _REACH * along[seams, None] * [[-1], [1]]
    flat = (depth > 0) & (np.abs(depth - cv2.blur(depth, (7, 7))) < _BEND * depth / focal)
    between = cv2.erode(cv2.polylines(flat.astype(np.uint8), list(lines.astype(np.int32)), False, 0), _GAPS)
    _, labels, stats, _ = cv2.connectedComponentsWithStats(between, connectivity=4)
    cells, largest = [], (1 + _SIZE) ** 2 * faces_m.prod(1).max() * (focal / depth[depth > 0].min(initial=9)) ** 2
    for label in (
        np.flatnonzero((stats[1:, cv2.CC_STAT_AREA] >= _LEAST_PIXELS) & (stats[1:, cv2.CC_STAT_AREA] < largest)) + 1
    ):
        pixels = np.argwhere(labels == label)
        own = points[*pixels.T]
        middle, pixel_m = own.mean(0), own[:, 2].mean() / focal
        axes = np.linalg.eigh(np.cov(own.T))[1]
        local = ((own - middle) @ axes).astype(np.float32)
        level = np.abs(local[:, 0]) < 1.5 * pixel_m
        if level.mean() > 0.9:
            sides_m = np.sort(cv2.minAreaRect(local[level, 1:])[1])[::-1]
            filled = cv2.contourArea(cv2.convexHull(local[level, 1:])) > _RECTANGULAR * sides_m.prod()
            alike = (np.abs((sides_m + (len(_GAPS) + 1) * pixel_m) / faces_m - 1) < _SIZE).all(1) & filled
            cells += [(pixels, middle, axes[:, 0], alike, pixel_m)] * bool(alike.any())
    for number, (pixels, middle, normal, alike, pixel_m) in enumerate(cells, 1):
        reach_m = 1.5 * faces_m[alike, 0].max()
        beside = [
            (alike & other).any()
            and np.linalg.norm(centre - middle) < reach_m
            and abs((centre - middle) @ normal) < 3 * pixel_m
            for _, centre, _, other, _ in cells
        ]
        if sum(beside) > 1:
            hull = cv2.fillConvexPoly(
                np.zeros(depth.shape, np.uint8), cv2.convexHull(pixels[:, ::-1].astype(np.int32)), 1
            )
            tiles[(cv2.dilate(cv2.dilate(hull, _GAPS), np.ones((3, 3), np.uint8)) > 0) & (tiles == 0) & (depth > 0)] = (
                number
            )
    return tiles
