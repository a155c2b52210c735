"""SIFT keypoints (Lowe, 2004)."""

import attrs
import cv2
import numpy as np

from nextview import Context, Keypoints, NextviewError, Sighting, setting


@attrs.frozen
class SiftSettings:
    long_side: int = setting(640, doc="A larger image is first shrunk to this many pixels.", low=64, high=8192)
    max_keypoints: int = setting(2000, doc="Keep the strongest keypoints, up to this many.", low=1, high=100_000)
    contrast: float = setting(0.04, doc="The least contrast of a keypoint.", low=0, high=1)


class Sift:
    """Descriptors have unit length."""

    gives = Keypoints

    def __init__(self, settings: SiftSettings, context: Context) -> None:
        self._settings = settings

    def extract(self, sighting: Sighting) -> Keypoints:
        settings, image, region = self._settings, sighting.frame.colour, sighting.region.mask
        if image is None:
            raise NextviewError("extractor 'sift' needs colour or mono frames, and these have only depth")
        grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) if image.ndim == 3 else image
        if (shrink := settings.long_side / max(grey.shape)) < 1:
            size = [max(round(side * shrink), 1) for side in grey.shape[::-1]]
            grey = cv2.resize(grey, size, interpolation=cv2.INTER_AREA)
        mask = None if region is None else cv2.resize(region.astype(np.uint8), grey.shape[::-1])
        detector = cv2.SIFT.create(settings.max_keypoints, contrastThreshold=settings.contrast)
        found, raw = detector.detectAndCompute(grey, mask)
        table = np.array([(*point.pt, point.size, point.angle) for point in found], np.float32).reshape(-1, 4)
        descriptors = np.asarray(raw if found else np.zeros((0, 128)), np.float32)
        descriptors /= np.maximum(np.linalg.norm(descriptors, axis=1, keepdims=True), 1e-9)
        width = np.float32(grey.shape[1])
        return Keypoints(table[:, :2] / width, table[:, 2] / width, table[:, 3], descriptors)
