"""The camera that a scene is drawn from."""

from typing import Any

import attrs
import cv2
import numpy as np
from numpy.typing import NDArray

from nextview.base.arrays import Floats, Floats32, Image
from nextview.geometry import project


@attrs.frozen(eq=False)
class Pinhole:
    """Its x is right, y down and z forward. Whole coordinates are the centres of pixels."""

    intrinsics: Floats  # (3, 3)
    width: int
    height: int
    world_from_camera: Floats  # (4, 4)

    @classmethod
    def of(cls, width: int, height: int, field_deg: float, world_from_camera: Floats) -> "Pinhole":
        """A centred camera that sees `field_deg` across its shorter side."""
        focal = min(width, height) / 2 / np.tan(np.radians(field_deg) / 2)
        intrinsics = np.array([[focal, 0, (width - 1) / 2], [0, focal, (height - 1) / 2], [0, 0, 1]])
        return cls(intrinsics, width, height, world_from_camera)

    @property
    def eye(self) -> Floats32:
        return self.world_from_camera[:3, 3].astype(np.float32)

    def resized(self, width: int, height: int) -> "Pinhole":
        """The same view, with other pixels."""
        x, y = width / self.width, height / self.height
        scale = np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])
        return Pinhole(scale @ self.intrinsics, width, height, self.world_from_camera)

    def rays(self, columns: NDArray[Any], rows: NDArray[Any]) -> Floats32:
        """(N, 3) directions in the world, scaled so that the distance along one is a depth."""
        world_from_pixel = self.world_from_camera[:3, :3] @ np.linalg.inv(self.intrinsics)
        pixels = np.ones((len(columns), 3), np.float32)
        pixels[:, 0], pixels[:, 1] = columns, rows
        return pixels @ world_from_pixel.T.astype(np.float32)

    def pixels(self, points_m: Floats) -> Floats:
        """(..., 2) the column and row of points in the world."""
        return project((points_m - self.world_from_camera[:3, 3]) @ self.world_from_camera[:3, :3], self.intrinsics)

    def covered(self, hulls_m: Floats) -> Image:
        """(H, W) nonzero wherever the convex hull of any of some (K, N, 3) sets of points may be seen."""
        covered = np.zeros((self.height, self.width), np.uint8)
        for pixels in self.pixels(hulls_m):
            if np.abs(pixels).max() > 30_000:  # some of it is behind the camera, or nearly so
                return covered + 1
            cv2.fillConvexPoly(covered, cv2.convexHull(pixels.round().astype(np.int32)), 1)
        return np.asarray(cv2.dilate(covered, np.ones((3, 3), np.uint8)))
