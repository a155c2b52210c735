"""All that does not turn with the table: the camera, the light, the backdrop and the plain platter."""

import functools
from functools import cached_property

import attrs
import cv2
import numpy as np

from nextview import Floats, Floats32, Image
from nextview.geometry import apply, look_at, turn_z
from nextview.render import Light, Pinhole, Scene, Sight, linear
from nextview_drivers.sim import prints
from nextview_drivers.sim.settings import SimSettings
from nextview_drivers.sim.solids import oval

PLATTER_RADIUS_M = 0.25

_FIELD_DEG, _DISTANCE_M, _ELEVATION_DEG, _AIM_M = 24.0, 0.72, 20.0, (0.0, 0.0, 0.068)
_WALL = 960, 720  # pixels of the backdrop, which is a little over twice as wide as the frame
_GREYS = {"light": (228, 205), "dark": (30, 44), "busy": (0, 165)}  # of the backdrop and the platter


@attrs.frozen(eq=False)
class Studio:
    """Its frame is the table's at angle 0."""

    camera: Pinhole
    light: Light
    backdrop: str
    scale: float
    seed: int

    @classmethod
    def as_taught(cls, settings: SimSettings, scale: float, backdrop: str) -> "Studio":
        camera = Pinhole.of(settings.width, settings.height, _FIELD_DEG, _camera_pose(scale))
        return cls(camera, Light(shadows=settings.shadows), backdrop, scale, settings.seed)

    def relit(self, settings: SimSettings, rng: np.random.Generator) -> "Studio":
        stops, red, blue, moved = rng.uniform(-1, 1, 4)
        gains = 2 ** (stops * settings.exposure + np.array([red, 0, blue]) * settings.white_balance)
        towards = apply(turn_z(moved * settings.lamp_deg), np.array(self.light.towards))
        return attrs.evolve(self, light=attrs.evolve(self.light, towards=tuple(towards), colour=tuple(gains)))

    def nudged(self, settings: SimSettings, rng: np.random.Generator) -> "Studio":
        larger, higher, across, down = rng.uniform(-1, 1, 4)
        pose = _camera_pose(self.scale, 1 + larger * settings.nudge_scale, higher * settings.nudge_elevation_deg)
        shift = np.array([across * settings.width, down * settings.height]) * settings.nudge_shift
        aim = pose[:3, :3] @ [*shift, self.camera.intrinsics[0, 0]]
        pose = look_at(pose[:3, 3], pose[:3, 3] + aim)
        return attrs.evolve(self, camera=attrs.evolve(self.camera, world_from_camera=pose))

    def light_from(self, scene: Scene, table_deg: float) -> Floats32:
        """(H, W, 3) the light that reaches the camera."""
        camera, (bare, platter) = self._turned(table_deg), self._bare
        light = attrs.evolve(self.light, towards=tuple(apply(turn_z(-table_deg), np.array(self.light.towards))))
        kept = 1 - platter * (1 - scene.floor_light(camera, light))
        return scene.draw(camera, light, bare * cv2.merge([kept] * 3))

    def look(self, scene: Scene, table_deg: float) -> Sight:
        """With the platter, which is no body. The backdrop is out of range."""
        sight = scene.look(self._turned(table_deg))
        rows, columns = np.nonzero((self._bare[1] > 0.5) & (sight.body < 0))
        rays = self.camera.rays(columns, rows)
        sight.depth_m[rows, columns] = -self.camera.eye[2] / rays[:, 2]
        sight.facing[rows, columns] = -rays[:, 2] / np.linalg.norm(rays, axis=1)
        return sight

    def _turned(self, table_deg: float) -> Pinhole:
        """Turning the table by +a moves the camera by -a."""
        return attrs.evolve(self.camera, world_from_camera=turn_z(-table_deg) @ self.camera.world_from_camera)

    @cached_property
    def _bare(self) -> tuple[Floats32, Floats32]:
        """The light from the bare table, and how much of each pixel is platter."""
        camera, (width, height) = self.camera, _WALL
        corners = np.array([(0, 0), (width, 0), (width, height), (0, height)], np.float32)
        wall = np.column_stack([(corners - (width / 2, height / 2)) * 1.3 / width, np.full(4, _DISTANCE_M + 0.35)])
        seen = camera.pixels(apply(_camera_pose(self.scale), wall * self.scale)).astype(np.float32)
        warp, size = cv2.getPerspectiveTransform(corners, seen), (camera.width, camera.height)
        image = linear(cv2.warpPerspective(_wall(self.backdrop, self.seed), warp, size, borderMode=cv2.BORDER_REFLECT))
        grey = linear(_GREYS[self.backdrop][1]) * np.float32(self.light.on_floor)
        for z_m, shade in ((-0.012, 0.55), (0, 1)):  # its rim, then its top
            disc = np.zeros(size[::-1], np.uint8)
            edge = camera.pixels(np.insert(oval(corners=180) * PLATTER_RADIUS_M, 2, z_m, 1) * self.scale)
            cv2.fillPoly(disc, [np.round(edge * 16).astype(np.int32)], 255, cv2.LINE_AA, 4)
            platter = cv2.GaussianBlur(disc, (0, 0), 0.7) / np.float32(255)
            image += platter[..., None] * (grey * np.float32(shade) - image)
        return image * np.array(self.light.colour, np.float32), platter


def _camera_pose(scale: float, magnification: float = 1.0, higher_deg: float = 0.0) -> Floats:
    aim, up = np.array(_AIM_M), np.radians(_ELEVATION_DEG + higher_deg)
    return look_at(scale * (aim + _DISTANCE_M / magnification * np.array([0, -np.cos(up), np.sin(up)])), scale * aim)


@functools.lru_cache(6)
def _wall(backdrop: str, seed: int) -> Image:
    width, height = _WALL
    if backdrop == "busy":
        return np.asarray(cv2.GaussianBlur(prints.poster(np.random.default_rng([seed, 4]), width, height), (0, 0), 0.6))
    falloff = 1 - 0.3 * np.linspace(-1, 1, width) ** 2 - 0.1 * np.linspace(1, 0, height)[:, None] + 0.06
    return np.dstack([np.round(_GREYS[backdrop][0] * falloff).astype(np.uint8)] * 3)
