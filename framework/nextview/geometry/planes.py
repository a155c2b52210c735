"""Finds the table."""

from collections.abc import Iterator

import cv2
import numpy as np

from nextview.base.arrays import Floats
from nextview.geometry.transforms import apply, level_frame, unit

_TRIALS = 120
_LEAST_POINTS = 40
_TALLEST_M = 0.4


def ransac_planes(points: Floats, tolerance_m: Floats, weights: Floats) -> Iterator[Floats]:
    """RANSAC planes (4,), heaviest first. The dot product with (x, y, z, 1) is a height; the origin's is positive."""
    rng = np.random.default_rng(0)
    while len(points) >= _LEAST_POINTS:
        # Points that are near in the list are near in the image, and so likelier to share a plane.
        first = rng.choice(len(points), (_TRIALS, 1), p=weights / weights.sum())
        a, b, c = points[(first + rng.integers(0, len(points) // 4, (_TRIALS, 3))) % len(points)].swapaxes(0, 1)
        normals = unit(np.cross(b - a, c - a))
        inliers = np.abs(normals @ points.T - (normals * a).sum(1)[:, None]) < tolerance_m
        on = inliers[(inliers @ weights * normals.any(1)).argmax()]
        for _ in range(3):
            if on.sum() < _LEAST_POINTS:
                return
            trust = weights[on] / tolerance_m[on] ** 2
            centre = np.average(points[on], 0, trust)
            normal = np.linalg.eigh(np.cov(points[on].T, aweights=trust))[1][:, 0]
            on = np.abs((points - centre) @ normal) < tolerance_m
        yield np.append(normal, -normal @ centre) * np.copysign(1, -normal @ centre)
        points, tolerance_m, weights = points[~on], tolerance_m[~on], weights[~on]


def find_table(points: Floats, tolerance_m: Floats, largest_m: float, up: Floats) -> Floats | None:
    """The plane that the objects stand on, from points in the camera's frame; None if none shows.

    It is the plane that fills most of the middle of the view, among those that carry something or are too large to
    be the face of an object. One whose normal is `up`, the world's z, is preferred to a wall.
    """
    weights = np.exp(-0.5 * np.square(points[:, :2] / points[:, 2:]).sum(1) / 0.25**2) + 0.02
    best, best_score = None, 0.05 * weights.sum()
    for plane, _ in zip(ransac_planes(points, tolerance_m, weights), range(3), strict=False):
        heights = points @ plane[:3] + plane[3]
        on = np.abs(heights) < tolerance_m
        flat = apply(np.linalg.inv(level_frame(plane[:3])), points)[:, :2].astype(np.float32)
        if on.sum() < _LEAST_POINTS:
            continue
        hull = cv2.convexHull(flat[on])
        above = np.flatnonzero((heights > 2 * tolerance_m) & (heights < _TALLEST_M))
        carried = [
            cv2.pointPolygonTest(hull, spot, False) > 0 for spot in flat[above[:: len(above) // 100 + 1]].tolist()
        ]
        load = np.mean(carried) * len(above) if carried else 0
        if load < 0.03 * on.sum() and 2 * cv2.minEnclosingCircle(hull)[1] < 1.2 * largest_m:
            continue
        score = weights[on].sum() * (1 if load > 3 else 0.3)
        score *= 2 if plane[:3] @ up > 0.95 else 1
        if score > best_score:
            best, best_score = plane, score
        if best_score > weights[~on].sum():
            break
    return best
