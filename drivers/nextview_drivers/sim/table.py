"""The simulated table, and a depth camera on an arm over it."""

from functools import cached_property
from typing import Any

import attrs
import cv2
import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from nextview import Floats, Floats32, Frame, Layout, Refused, Setup, Source, Viewpoint
from nextview.geometry import apply, level_frame, rigid, turn_z, unit, viewsphere
from nextview.render import Light, Pinhole, Scene, expose, noisy_depth
from nextview_drivers.sim.catalogue import Catalogue
from nextview_drivers.sim.flaws import flawed_colour, flawed_depth
from nextview_drivers.sim.household import Thing
from nextview_drivers.sim.settings import SimSettings

_STREAM = 7  # of random numbers
_FIELD_DEG = 45.6  # a Kinect's, from top to bottom
_RADIUS_M = 0.7  # of the table
_CELL_M, _CELLS = 0.008, 256  # of the height map that objects are placed on


@attrs.frozen(eq=False)
class Body:
    thing: Thing
    pose: Floats  # (4, 4) world from object
    taught: bool


@attrs.define(eq=False)
class TableEpisode:
    setup: Setup
    bodies: list[Body]
    settings: SimSettings
    seed: tuple[int, ...]

    def truth(self) -> list[dict[str, Any]]:
        return [
            {"object": body.thing.name if body.taught else None, "pose": body.pose.tolist(), "note": body.thing.name}
            for body in self.bodies
        ]

    def reach(self, viewpoint: Viewpoint) -> Viewpoint:
        pose, table = viewpoint.world_from_camera, self.settings.table
        if pose is None or pose[2, 3] < 0.05 or np.linalg.norm(pose[:3, 3]) > table.reach_m:
            raise Refused("the simulated arm cannot reach that pose")
        return viewpoint

    def capture(self, viewpoint: Viewpoint) -> Frame:
        settings, table, pose = self.settings, self.settings.table, np.asarray(viewpoint.world_from_camera)
        rng = np.random.default_rng([*self.seed, *np.abs(pose * 1e4).astype(int).ravel()])
        turn, shift = unit(rng.normal(size=(2, 3)))
        error = rigid(
            Rotation.from_rotvec(turn * table.arm_error_deg, degrees=True).as_matrix(), shift * table.arm_error_m
        )
        camera = Pinhole.of(table.width, table.width * 3 // 4, _FIELD_DEG, pose @ error)
        sight = self._scene.look(camera)
        rows, columns = np.indices(sight.depth_m.shape)
        rays = camera.rays(columns.ravel(), rows.ravel()).reshape(*rows.shape, 3)
        to_table = -camera.eye[2] / np.minimum(rays[..., 2], np.float32(-1e-6))
        x, y = (camera.eye[axis] + to_table * rays[..., axis] for axis in (0, 1))
        on_table, bare = np.hypot(x, y) < _RADIUS_M, sight.body < 0
        depth_m = np.where(bare, to_table * on_table, sight.depth_m)
        facing = np.where(bare, -rays[..., 2], sight.facing)
        light, paint = self._lighting
        cloth = self._scene.floor_light(camera, light) * np.float32(light.on_floor)
        background = np.where(on_table, cloth, np.float32(0.08))[..., None] * paint
        colour = expose(self._scene.draw(camera, light, background), rng, settings.noise)
        if table.flaws:
            depth_m = flawed_depth(depth_m, sight.body, table.flaws, rng)
            colour = flawed_colour(colour, sight, table.flaws, np.random.default_rng([*self.seed, 2]))
        depth_m = noisy_depth(depth_m, facing, rng, 0.0025 - 0.0015 * table.flaws)
        return Frame(colour.mean(2).astype(np.uint8) if settings.mono else colour, depth_m, camera.intrinsics)

    @cached_property
    def _scene(self) -> Scene:
        return Scene([(body.thing.model, body.pose) for body in self.bodies])

    @cached_property
    def _lighting(self) -> tuple[Light, Floats32]:
        """The light, and the table's colour."""
        rng, settings = np.random.default_rng([*self.seed, 1]), self.settings
        stops = rng.uniform(-1, 1) * settings.exposure + rng.uniform(-1, 1, 3) * [1, 0, 1] * settings.white_balance
        light = Light(tuple(np.append(rng.normal(0, 0.5, 2), 0.8)), colour=tuple(2**stops), shadows=settings.shadows)
        light = attrs.evolve(light, ambient=light.ambient * (1 - 0.5 * settings.table.flaws))
        return light, (rng.uniform(0.1, 0.6) * rng.uniform(0.8, 1.2, 3)).astype(np.float32)


class Table:
    has_depth = True

    def __init__(self, settings: SimSettings) -> None:
        self.settings, self._catalogue = settings, Catalogue(settings)
        self._layout = Layout.sphere(viewsphere((0, 0, 0.05), settings.table.distance_m), free=True)

    def lessons(self, share: slice = slice(None)) -> list[Source]:
        things = map(self._catalogue.taught, range(self._catalogue.count)[share])
        return [Source(thing.name, surface=thing.model.surface) for thing in things]

    def episode(self, index: int) -> TableEpisode:
        settings, seed = self.settings, (self.settings.seed, _STREAM, index)
        rng, heights, bodies = np.random.default_rng(seed), np.zeros((_CELLS, _CELLS)), list[Body]()
        for _ in range(settings.table.objects * (rng.random() >= settings.empty)):
            taught = rng.random() >= settings.strangers
            thing = (
                self._catalogue.taught(int(rng.integers(self._catalogue.count)))
                if taught
                else self._catalogue.stranger(rng, settings.relatives)
            )
            bodies.append(Body(thing, self._placed(thing, heights, bodies, rng), taught))
        layout = attrs.evolve(self._layout, start=int(rng.integers(len(self._layout.viewpoints))))
        return TableEpisode(Setup(layout, has_depth=True), bodies, settings, seed)

    def _placed(self, thing: Thing, heights: Floats, bodies: list[Body], rng: np.random.Generator) -> Floats:
        """A pose for one more object, which is added to the height map."""
        lying, points = self.settings.table.lying, _covering(thing, rng)
        pose = turn_z(rng.uniform(0, 360)) @ (
            np.eye(4) if lying == "upright" or rng.random() < 0.4 else _resting(points, rng)
        )
        on_top = lying == "piled" and bool(bodies) and rng.random() < 0.3
        if on_top and rng.random() < 0.6:
            pose = rigid(Rotation.from_rotvec(np.append(rng.normal(0, 0.35, 2), 0)).as_matrix()) @ pose
        turned = apply(pose, points)
        gap_cells = 1 if lying == "piled" else 9
        taken = cv2.dilate(heights, np.ones((gap_cells, gap_cells), np.uint8))
        # It starts near the middle, and slides outwards until it is clear of the others.
        spot, outwards = (
            rng.normal(0, 0.03 if lying == "piled" else 0.1, 2) - turned[:, :2].mean(0),
            unit(rng.normal(size=2)),
        )
        while True:
            cells = ((turned[:, :2] + spot) / _CELL_M + _CELLS // 2).astype(int).clip(0, _CELLS - 1)
            if on_top or not taken[*cells.T].any() or np.abs(spot).max() > _CELLS * _CELL_M:
                break
            spot += _CELL_M * outwards
        lift = float((heights[*cells.T] - turned[:, 2]).max())
        np.maximum.at(heights, tuple(cells.T), turned[:, 2] + lift + 1e-6)
        return rigid(None, (*spot, lift)) @ pose


def _covering(thing: Thing, rng: np.random.Generator) -> Floats:
    """Points all over an object."""
    vertices = thing.model.surface.vertices
    corners = vertices[thing.model.faces]
    areas = np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1)
    inside = rng.dirichlet(np.ones(3), (4000, 1)) @ corners[rng.choice(len(areas), 4000, p=areas / areas.sum())]
    return np.vstack([inside[:, 0], vertices[:: len(vertices) // 1000 + 1]])


def _resting(points: Floats, rng: np.random.Generator) -> Floats:
    """The turn that lays an object on a face of its hull from which no small tilt lowers its middle."""
    hull = ConvexHull(points - points[:4000].mean(0), qhull_options="QJ")
    corners = hull.points[hull.vertices]
    down = unit(rng.normal(size=3))
    for spread in np.geomspace(0.3, 0.005, 40):
        tilts = np.vstack([down, unit(down + rng.normal(0, spread, (12, 3)))])
        down = tilts[(corners @ tilts.T).max(0).argmin()]
    return np.asarray(np.linalg.inv(level_frame(-down)))
