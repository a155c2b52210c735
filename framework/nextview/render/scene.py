"""Models standing in a world, and the rays cast at them."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import attrs
import cv2
import numpy as np

from nextview.base.arrays import Bools, Floats, Floats32, Ints
from nextview.geometry import apply, level_frame, unit
from nextview.render.casting import Hits, cast
from nextview.render.model import Model
from nextview.render.pinhole import Pinhole
from nextview.render.shading import Light, dot

_CAST = 131_072  # rays cast at a time: each cast reads every face
_BATCH = 16_384  # rays shaded at a time, which bounds memory and stays in the processor's cache
_LIFT_M = np.float32(1e-3)  # shadow rays start this far off a surface
_EDGE_CONTRAST = 0.09  # pixels that differ from a neighbour by this share of white are sampled again
_SUBPIXELS = np.array([(-3, -1), (1, -3), (3, 1), (-1, 3)], np.float32) / 8  # a rotated grid
_SHADOW_WIDTH = 160  # the floor's shadows are soft, so they are found in an image this wide


@attrs.frozen(eq=False)
class Sight:
    """What the centre of each pixel meets."""

    depth_m: Floats32  # (H, W); 0 where nothing
    body: Ints  # (H, W) index into the scene's bodies; -1 where nothing
    facing: Floats32  # (H, W) the cosine between the ray and the surface's normal


class Scene:
    """Bodies that stand still, each a model and its world_from_model. To turn them, move the camera and the light."""

    def __init__(self, bodies: Sequence[tuple[Model, Floats]]) -> None:
        self._bodies = bodies
        self._boxes = np.array([apply(pose, model.box) for model, pose in bodies]).reshape(-1, 8, 3)
        placed = [apply(pose, model.surface.vertices) for model, pose in bodies]
        firsts = np.cumsum([0, *map(len, placed)])
        faces = [model.faces + first for (model, _), first in zip(bodies, firsts, strict=False)]
        vertices = np.vstack([np.zeros((0, 3)), *placed])
        self._vertices = np.column_stack([vertices, np.ones(len(vertices))])
        self._triangles = np.vstack([np.zeros((0, 3), np.int64), *faces]).astype(np.uint32, order="C")
        self._body = np.repeat(np.arange(len(bodies)), list(map(len, faces)))  # of each face
        first, second, third = vertices.take(self._triangles.T, 0)
        self._normals = np.cross(second - first, third - first).astype(np.float32)

    def look(self, camera: Pinhole) -> Sight:
        """Depth, without the cost of colour."""
        shape = camera.height, camera.width
        sight = Sight(np.zeros(shape, np.float32), np.full(shape, -1, np.int32), np.zeros(shape, np.float32))
        rows, columns = np.nonzero(camera.covered(self._boxes))
        hits = self._cast(camera, columns, rows)
        at = rows[hits.rays], columns[hits.rays]
        sight.depth_m[at], sight.body[at] = hits.distance, self._body[hits.face]
        sight.facing[at] = np.abs(dot(_unit(self._normals.take(hits.face, 0)), _unit(camera.rays(at[1], at[0]))))
        return sight

    def draw(self, camera: Pinhole, light: Light, background: Floats32) -> Floats32:
        """(H, W, 3) the light of the bodies over a `background` of that shape, anti-aliased. See `expose`."""
        image, covered = background.copy(), camera.covered(self._boxes)
        rows, columns = np.nonzero(covered)
        pixels, behind = image.reshape(-1, 3), background.reshape(-1, 3)
        at = rows * camera.width + columns
        pixels[at] = self._trace(camera, light, columns, rows, behind.take(at, 0))
        levels = cv2.convertScaleAbs(np.sqrt(image), alpha=200)
        contrast = cv2.morphologyEx(levels, cv2.MORPH_GRADIENT, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))
        edges = contrast.reshape(-1, 3).take(at, 0) > _EDGE_CONTRAST * 200
        edge = edges[:, 0] | edges[:, 1] | edges[:, 2]
        rows, columns, at = rows[edge], columns[edge], at[edge]
        across, down = (columns + _SUBPIXELS[:, :1]).ravel(), (rows + _SUBPIXELS[:, 1:]).ravel()
        samples = self._trace(camera, light, across, down, np.tile(behind.take(at, 0), (len(_SUBPIXELS), 1)))
        pixels[at] = (pixels.take(at, 0) + samples.reshape(len(_SUBPIXELS), -1, 3).sum(0)) / (len(_SUBPIXELS) + 1)
        return image

    def floor_light(self, camera: Pinhole, light: Light) -> Floats32:
        """(H, W) the share of its light that the plane z = 0 keeps, in the bodies' soft shadows."""
        small = camera.resized(_SHADOW_WIDTH, max(_SHADOW_WIDTH * camera.height // camera.width, 1))
        kept = np.ones((small.height, small.width), np.float32)
        # The lamp casts one shadow. The room's light, from above, leaves a softer one under each body.
        lamp_share = 1 - light.ambient / light.on_floor
        for towards, share, blur in ((light.direction, lamp_share, 0.9), ((0, 0, 1), 0.6 * (1 - lamp_share), 2.0)):
            direction = np.array(towards, np.float32)
            rows, columns = np.nonzero(small.covered(self._boxes - self._boxes[..., 2:] * direction / direction[2]))
            rays = small.rays(columns, rows)
            floor = small.eye - rays * ((small.eye[2] + _LIFT_M) / np.minimum(rays[:, 2:], -1e-6))
            shadow = np.zeros_like(kept)
            shadow[rows, columns] = self._blocked(floor, direction) * share * light.shadows
            kept -= cv2.GaussianBlur(shadow, (0, 0), blur)
        return np.asarray(cv2.resize(kept, (camera.width, camera.height)), np.float32)

    @cached_property
    def _faces(self) -> tuple[Floats32, Floats32]:
        """Each face's first corner and two steps, with normals in the world; and each body's finish."""
        tables = [model.corners.copy() for model, _ in self._bodies]
        for table, (_, pose) in zip(tables, self._bodies, strict=True):
            table[..., :3] = table[..., :3] @ pose[:3, :3].T
            table[1:] -= table[0]
        finish = np.array([(model.gloss, model.metal) for model, _ in self._bodies], np.float32)
        return np.concatenate(tables, 1), finish

    def _cast(self, camera: Pinhole, columns: Any, rows: Any) -> Hits:
        """Its distances are depths."""
        pixel_from_world = camera.intrinsics @ np.linalg.inv(camera.world_from_camera)[:3]
        rays = np.zeros((len(columns), 3), np.float32)
        rays[:, 0], rays[:, 1] = columns, rows
        return cast(self._vertices @ pixel_from_world[[0, 1, 2, 2]].T, self._triangles, rays)

    def _blocked(self, points: Floats32, direction: Floats32) -> Bools:
        along_from_world = level_frame(unit(direction.astype(np.float64))).T  # its z is the direction
        rays, blocked = points @ along_from_world[:3, :3].T.astype(np.float32), np.zeros(len(points), bool)
        blocked[cast(self._vertices @ along_from_world[[0, 1, 3, 2]].T, self._triangles, rays).rays] = True
        return blocked

    def _trace(self, camera: Pinhole, light: Light, columns: Any, rows: Any, colours: Floats32) -> Floats32:
        """Overwrite `colours` wherever a ray meets a body."""
        for start in range(0, len(colours), _CAST):
            hits = self._cast(camera, columns[start : start + _CAST], rows[start : start + _CAST])
            if not (met := start + hits.rays).size:
                continue
            rays, lit = camera.rays(columns[met], rows[met]), np.ones(len(met), np.float32)
            batches = [slice(first, first + _BATCH) for first in range(0, len(met), _BATCH)]
            surfaces = [self._surface(camera, rays[batch], hits, batch) for batch in batches]
            if light.shadows:
                lifts = np.vstack([normals for *_, normals in surfaces]) * _LIFT_M
                lit -= self._blocked(camera.eye + rays * hits.distance[:, None] + lifts, light.direction)
            for batch, surface in zip(batches, surfaces, strict=True):
                colours[met[batch]] = light.shade(*surface, _unit(rays[batch]), lit[batch])
        return colours

    def _surface(
        self, camera: Pinhole, rays: Floats32, hits: Hits, batch: slice
    ) -> tuple[Floats32, Floats32, Floats32]:
        """The paint, finish and normal at some of the hits."""
        (corners, finish), face = self._faces, hits.face[batch]
        body, flat = self._body[face], self._normals.take(face, 0)
        first, along_u, along_v = corners.take(face, 1)
        values = first + along_u * hits.u[batch, None] + along_v * hits.v[batch, None]
        paint, printed = values[:, 3:6].copy(), np.isfinite(values[:, 6])
        for index in np.flatnonzero(np.bincount(body[printed])).tolist():
            own = np.flatnonzero(printed & (body == index))
            pixel_m = np.linalg.norm(self._boxes[index].mean(0) - camera.eye) / camera.intrinsics[0, 0]
            paint[own] = self._bodies[index][0].texels(values.take(own, 0)[:, 6:], float(pixel_m))
        # Faces have two sides, so a mesh with inverted normals looks the same.
        normals = values[:, :3]
        normals = _unit(normals * np.copysign(np.float32(1), -dot(normals, flat) * dot(flat, rays))[:, None])
        return paint, finish.take(body, 0), normals


def _unit(vectors: Floats32) -> Floats32:
    """As `geometry.unit`, in single precision, which is several times quicker."""
    return np.asarray(vectors / np.sqrt(np.maximum(dot(vectors, vectors), 1e-30))[:, None])
