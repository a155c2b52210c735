"""A mesh with a finish, ready to be drawn."""

import itertools
from functools import cached_property

import attrs
import cv2
import numpy as np

from nextview.base.arrays import Floats, Floats32, Image, Ints
from nextview.base.errors import NextviewError
from nextview.geometry import UNPAINTED, Surface, unit
from nextview.render.sensors import linear

_CREASE_DEG = 30  # a face further than this from its vertex's normal keeps its own
_ROW = 1024  # OpenCV looks up pixels for an image's worth of points, not for a list


@attrs.frozen(eq=False)
class Model:
    """A face shows the texture if its `uv` are finite, and otherwise the vertices' colours, or else grey."""

    surface: Surface
    gloss: float = 0.15  # the strength of highlights
    metal: float = 0.0  # the share of its colour that is a reflection of the room

    @property
    def faces(self) -> Ints:
        if self.surface.faces is None:
            raise NextviewError("a point cloud cannot be drawn; give a mesh")
        return self.surface.faces

    @cached_property
    def box(self) -> Floats:
        """(8, 3) the corners of its bounding box."""
        vertices = self.surface.vertices
        return np.array(list(itertools.product(*zip(vertices.min(0), vertices.max(0), strict=True))), np.float64)

    @cached_property
    def corners(self) -> Floats32:
        """(3, F, 8) at the corners of each face: the normal, the linear colour, and uv."""
        surface, faces = self.surface, self.faces
        # A vertex is repeated along a texture's seams. Its copies share a normal, and are found by a hash of position.
        _, welded = np.unique(np.round(surface.vertices * 1e6) @ [1, np.pi * 1e2, np.e * 1e4], return_inverse=True)
        at = welded[faces]
        summed = np.column_stack([np.bincount(at.ravel(), along.repeat(3)) for along in self._areas.T])
        smooth, flat = unit(summed)[at.T], unit(self._areas)
        rounded = (smooth * flat).sum(2, keepdims=True) > np.cos(np.radians(_CREASE_DEG))
        count = len(surface.vertices)
        colours = np.full((count, 3), UNPAINTED, np.uint8) if surface.colours is None else surface.colours
        uv = np.full((count, 2), np.nan) if surface.uv is None or surface.texture is None else surface.uv
        paint = np.hstack([linear(colours), uv])[faces.T]
        return np.concatenate([np.where(rounded, smooth, flat), paint], 2, dtype=np.float32)

    def texels(self, uv: Floats32, pixel_m: float) -> Floats32:
        """(N, 3) the texture's linear colours, filtered for pixels that are `pixel_m` wide on the surface."""
        level = int(np.clip(np.log2(max(pixel_m * self._texels_per_m, 1)), 0, len(self._pyramid) - 1))
        texture = self._pyramid[level]
        height, width = texture.shape[:2]
        where = np.zeros((-(-len(uv) // _ROW) * _ROW, 2), np.float32)
        where[: len(uv), 0], where[: len(uv), 1] = uv[:, 0] * width - 0.5, (1 - uv[:, 1]) * height - 0.5
        found = cv2.remap(texture, where.reshape(-1, _ROW, 2), None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
        return linear(found.reshape(-1, 3)[: len(uv)])

    @cached_property
    def _areas(self) -> Floats:
        """(F, 3) each face's normal, twice as long as the face's area."""
        first, second, third = self.surface.vertices[self.faces.T]
        return np.asarray(np.cross(second - first, third - first))

    @cached_property
    def _texels_per_m(self) -> float:
        height, width = self._pyramid[0].shape[:2]
        (u1, v1), (u2, v2) = (self.corners[1:, :, 6:] - self.corners[0, :, 6:]).transpose(0, 2, 1)
        texels = np.abs(u1 * v2 - u2 * v1) * height * width
        printed = np.isfinite(texels)
        return float(np.sqrt(texels[printed].sum() / np.linalg.norm(self._areas[printed], axis=1).sum()))

    @cached_property
    def _pyramid(self) -> list[Image]:
        levels = [np.ascontiguousarray(self.surface.texture, np.uint8)]
        while min(levels[-1].shape[:2]) >= 16:
            levels.append(np.asarray(cv2.resize(levels[-1], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)))
        return levels
