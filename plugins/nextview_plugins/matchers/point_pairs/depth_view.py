"""One frame's surface points, placed in the world."""

from functools import cached_property
from typing import NamedTuple

import attrs
import cv2
import numpy as np
from numpy.typing import NDArray

from nextview import Bools, Features, Floats, Floats32, Frame, Ints, Sighting, geometry, jit
from nextview_plugins.extractors.surface_points.extractor import SUPPORT, SurfacePoints
from nextview_plugins.matchers.point_pairs import looks

Owners = NDArray[np.int16]  # (h, w) the place whose fit explains each pixel, or FREE
FREE = -1
MOST_VIEWS = 40  # that a run remembers; older ones are dropped


class Images(NamedTuple):
    """`SurfacePoints`, in a form that compiled code can take."""

    intrinsics: Floats
    depth_m: Floats32
    nearest_m: Floats32  # the least depth round each pixel, and 0 beside a hole: edges are never quite in place
    noise_m: Floats32
    normals: Floats32
    segments: Ints
    borders: Bools
    looks: Floats32
    edges: Floats32
    supports: Floats
    support_tolerances: Floats
    support_at: NDArray[np.int8]
    walled: Bools  # where there is a rim


@attrs.frozen(eq=False)
class DepthView:
    """The rows are the pixels of segments within the sighting's mask; then, with no area, their rims' walls."""

    frame: Frame
    viewpoint: int
    surface: SurfacePoints
    world_from_camera: Floats
    searched: Bools  # (h, w) the sighting's mask
    pixels: Ints  # (N,) into the flattened images
    points: Floats  # (N, 3) in the world
    normals: Floats  # (N, 3)
    areas_m2: Floats  # (N,) across the line of sight

    @classmethod
    def of(cls, sighting: Sighting, features: Features[SurfacePoints]) -> "DepthView":
        """Without a camera pose, the camera is the world."""
        return sighting.once(("depth view", features.key), lambda: cls._placed(sighting, features.of(sighting)))

    @classmethod
    def _placed(cls, sighting: Sighting, surface: SurfacePoints) -> "DepthView":
        pose, mask, depth = sighting.viewpoint.world_from_camera, sighting.region.mask, surface.depth_m
        pose, searched = np.eye(4) if pose is None else pose, np.ones(depth.shape, bool)
        if mask is not None:
            searched = cv2.resize(mask.view(np.uint8), depth.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT) > 0
        faces = np.flatnonzero((surface.segments >= 0) & searched)
        normals, rims = surface.normals.reshape(-1, 3), surface.rims.reshape(-1, 3)
        walls = faces[rims[faces].any(1)]
        pixels = np.concatenate([faces, walls])
        points = geometry.back_project(depth, surface.intrinsics).reshape(-1, 3)[pixels]
        widths_m = points[:, 2] / surface.intrinsics[0, 0]
        points[len(faces) :] += widths_m[len(faces) :, None] * (0.5 * rims[walls] - 0.8 * normals[walls])
        return cls(
            sighting.frame,
            sighting.viewpoint.index,
            surface,
            pose,
            searched,
            pixels,
            geometry.apply(pose, points),
            np.vstack([normals[faces], rims[walls]]) @ pose[:3, :3].T,
            np.square(widths_m) * (np.arange(len(pixels)) < len(faces)),
        )

    @cached_property
    def camera_from_world(self) -> Floats:
        return np.asarray(np.linalg.inv(self.world_from_camera), np.float64)

    @cached_property
    def segments(self) -> Ints:
        """(N,)"""
        return np.asarray(self.surface.segments.ravel()[self.pixels])

    @cached_property
    def pixel_m(self) -> float:
        """The usual width of a row's pixel."""
        areas = self.areas_m2[self.areas_m2 > 0]
        return float(np.sqrt(np.median(areas))) if len(areas) else 1 / self.surface.intrinsics[0, 0]

    @cached_property
    def support(self) -> Floats | None:
        """(4,) in the world: the support that most of the rows stand on."""
        surface = self.surface
        if not len(surface.supports):
            return None
        at = surface.support_at.ravel()[self.pixels]
        planes = surface.supports @ self.camera_from_world
        # A wall behind the objects is before as many of them as the shelf under them, but the world's z tells.
        loads = (np.bincount(at[at >= 0], minlength=len(planes)) + 1) * np.where(planes[:, 2] > 0.9, 10, 1)
        return np.asarray(planes[loads.argmax()])

    @cached_property
    def support_points(self) -> Floats:
        """(M, 3) a sample of the supports, in the world."""
        points = geometry.back_project(self.surface.depth_m, self.surface.intrinsics)[::4, ::4]
        return geometry.apply(self.world_from_camera, points[self.surface.segments[::4, ::4] == SUPPORT])

    @cached_property
    def images(self) -> Images:
        surface = self.surface
        return Images(
            surface.intrinsics.astype(float),
            surface.depth_m.astype(np.float32),
            np.asarray(cv2.erode(surface.depth_m, np.ones((3, 3), np.uint8)), np.float32),
            surface.noise_m.astype(np.float32),
            surface.normals.astype(np.float32),
            surface.segments.astype(np.int64),
            surface.borders,
            looks.of_image(surface.colours, surface.segments >= 0, self.pixel_m),
            surface.edges.astype(np.float32),
            surface.supports.astype(float),
            surface.support_tolerances.astype(float),
            surface.support_at.astype(np.int8),
            np.asarray(surface.rims.any(2)),
        )


@jit
def tolerance_m(noise_m: float, pixel_m: float, diameter_m: float) -> float:
    """How far a reading may lie from the surface. A mesh's error and a camera's warp both grow with the object."""
    return 2 * noise_m + 0.3 * pixel_m + 0.015 * diameter_m


@jit
def vector_at(image: Floats32, v: int, u: int) -> geometry.Vector:
    return np.float64(image[v, u, 0]), np.float64(image[v, u, 1]), np.float64(image[v, u, 2])


@jit
def along(start: int, offset: float, size: int) -> int:
    """A row or column at an offset from another, kept within the image."""
    return min(max(int(start + offset + 0.5), 0), size - 1)
