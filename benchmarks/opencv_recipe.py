"""The usual OpenCV recipe, as a peer: SIFT, one FLANN index, a ratio test, and a homography for each taught view.

It takes views in a spread order, and stops at the first that gives enough inliers; failing that it pools them all.
"""

import time

import cv2
import numpy as np

from nextview import read_spin

ORDER_DEG = (0, 180, 80, 260, 40, 220, 120, 300, 20, 200, 100, 280, 60, 240, 140, 320, 160, 340)
STEP_DEG = 20
LEAST, ENOUGH, ENOUGH_POOLED = 6, 12, 8  # inliers


class OpenCvRecipe:
    def __init__(self, objects):
        self._sift = cv2.SIFT_create()
        folders = sorted(objects.iterdir())
        self._names = [folder.name for folder in folders]
        taught = [self._features(_grey(path)) for folder in folders for path in read_spin(folder)[0].values()]
        self._points, self._descriptors = (np.vstack(column) for column in zip(*taught, strict=True))
        self._view = np.repeat(np.arange(len(taught)), [len(points) for points, _ in taught])
        self._index = cv2.flann_Index(self._descriptors, {"algorithm": 1, "trees": 4})

    def identify(self, recording):
        """The name or None, the yaw, the number of views, and the time without reading files."""
        photos, pooled, compute_s, views = read_spin(recording)[0], 0, 0.0, 0
        for angle_deg in ORDER_DEG:
            image, started = _grey(photos[angle_deg]), time.perf_counter()
            inliers = self._inliers(image)
            pooled += np.roll(np.where(inliers >= LEAST, inliers, 0), -angle_deg // STEP_DEG, 1)
            compute_s, views = compute_s + time.perf_counter() - started, views + 1
            if inliers.max() >= ENOUGH:
                break
        best, step = np.unravel_index(pooled.argmax(), pooled.shape)
        return self._names[best] if pooled.max() >= ENOUGH_POOLED else None, STEP_DEG * step, views, compute_s

    def _features(self, image):
        keypoints, descriptors = self._sift.detectAndCompute(image, None)
        if descriptors is None:
            return np.zeros((0, 2), np.float32), np.zeros((0, 128), np.float32)
        return cv2.KeyPoint_convert(keypoints), descriptors

    def _inliers(self, image):
        """(objects, taught views)"""
        inliers = np.zeros((len(self._names), len(ORDER_DEG)))
        points, descriptors = self._features(image)
        if not len(points):
            return inliers
        nearest, squared = self._index.knnSearch(descriptors, 8, params={"checks": 64})
        # The ratio is against the nearest feature of another object, since one object's views repeat each other.
        objects = self._view[nearest] // len(ORDER_DEG)
        others = np.where(objects != objects[:, :1], squared, squared[:, -1:]).min(1, keepdims=True)
        seen, rank = np.nonzero(squared < 0.8**2 * others)
        taught = nearest[seen, rank]
        for view in np.flatnonzero(np.bincount(self._view[taught]) >= LEAST):
            own = self._view[taught] == view
            homography, kept = cv2.findHomography(self._points[taught[own]], points[seen[own]], cv2.RANSAC, 4.0)
            if homography is not None:
                inliers.flat[view] = len(np.unique(points[seen[own]][kept.ravel() > 0].round(), axis=0))
        return inliers


def _grey(path):
    return cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
