"""The simulated table, and a depth camera on an arm over it."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import attrs
import cv2
import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from nextview import Floats, Floats32, Frame, Layout, Refused, Setup, Source, Viewpoint
from nextview.geometry import apply, level_frame, look_at, rigid, turn_z, unit, viewsphere
from nextview.render import Light, Model, Pinhole, Scene, expose, noisy_depth
from nextview_drivers.sim.catalogue import Catalogue
from nextview_drivers.sim.flaws import dulled_depth, flawed_colour, flawed_depth, shadowed_depth, smeared_depth
from nextview_drivers.sim.household import Thing
from nextview_drivers.sim.settings import SimSettings
from nextview_drivers.sim.solids import joined, moved, prism, rectangle
from nextview_drivers.sim.table_settings import TableSettings

_STREAM = 7  # of random numbers
_FIELD_DEG = 45.6  # a Kinect's, from top to bottom
_RADIUS_M = 0.7  # of the table
_CELL_M, _CELLS = 0.008, 256  # of the height map that objects are placed on
_USUAL_DISTANCE_M = 0.9  # for a nearer camera, the objects are laid closer together
_BASELINE_M = 0.05  # from the camera to its projector
_WALL_M = 0.006
_PACKING_GAPS_M = (0.001, 0.004)
_DROPS = 6  # an object falls into a bin at the lowest of so many places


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
    furniture: Model | None = None  # a bin or a shelf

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
        on_table, bare = (np.hypot(x, y) < _RADIUS_M) & (table.support != "none"), sight.body < 0
        depth_m = np.where(bare, to_table * on_table, sight.depth_m)
        facing = np.where(bare, -rays[..., 2], sight.facing)
        light, paint = self._lighting
        cloth = self._scene.floor_light(camera, light) * np.float32(light.on_floor)
        background = np.where(on_table, cloth, np.float32(0.08))[..., None] * paint
        colour = expose(self._scene.draw(camera, light, background), rng, settings.noise)
        if table.smear_deg:
            depth_m = smeared_depth(depth_m, np.radians(table.smear_deg) * camera.intrinsics[0, 0])
        if table.flaws:
            depth_m = dulled_depth(depth_m, sight, table.flaws, np.random.default_rng([*self.seed, 3]))
            depth_m = shadowed_depth(depth_m, camera.intrinsics[0, 0], table.flaws * _BASELINE_M)
            depth_m = flawed_depth(depth_m, np.where(sight.body < len(self.bodies), sight.body, -1), table.flaws, rng)
            colour = flawed_colour(colour, sight, table.flaws, np.random.default_rng([*self.seed, 2]))
        noise_m = 0.0025 - 0.0015 * table.flaws if table.noise_m is None else table.noise_m
        depth_m = noisy_depth(depth_m, facing, rng, noise_m)
        return Frame(colour.mean(2).astype(np.uint8) if settings.mono else colour, depth_m, camera.intrinsics)

    @cached_property
    def _scene(self) -> Scene:
        furniture = [(self.furniture, np.eye(4))] if self.furniture else []
        return Scene([(body.thing.model, body.pose) for body in self.bodies] + furniture)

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
        self._layout = Layout.sphere(_cameras(settings.table), free=True)

    def lessons(self, share: slice = slice(None)) -> list[Source]:
        things = map(self._catalogue.taught, range(self._catalogue.count)[share])
        return [Source(thing.name, surface=thing.model.surface) for thing in things]

    def episode(self, index: int) -> TableEpisode:
        settings, catalogue = self.settings, self._catalogue
        rng = np.random.default_rng((settings.seed, _STREAM, index))
        things = (
            (catalogue.taught(int(rng.integers(catalogue.count))), True)
            if rng.random() >= settings.strangers
            else (catalogue.stranger(rng, settings.relatives), False)
            for _ in range(settings.table.objects * (rng.random() >= settings.empty))
        )
        return self.laid(things, index, rng)

    def laid(self, things: Iterable[tuple[Thing, bool]], index: int, rng: np.random.Generator) -> TableEpisode:
        """An episode with just these objects, each with whether it was taught."""
        table, heights, furniture = self.settings.table, np.zeros((_CELLS, _CELLS)), None
        walled = table.support in ("bin", "shelf")
        if table.lying == "packed":
            bodies, corner = _packed(list(things), rng)
            furniture = _furniture(corner[:2] + _WALL_M, corner[2], table, rng) if walled else None
        elif walled:
            things = list(things)
            room_m = _room_m([thing for thing, _ in things], table)
            bodies = [Body(thing, _dropped(thing, heights, room_m, table, rng), taught) for thing, taught in things]
            furniture = _furniture(room_m, heights.max(), table, rng)
        else:
            bodies = [Body(thing, _placed(thing, heights, table, rng), taught) for thing, taught in things]
        layout = attrs.evolve(self._layout, start=int(rng.integers(len(self._layout.viewpoints))))
        seed = self.settings.seed, _STREAM, index
        return TableEpisode(Setup(layout, has_depth=True), bodies, self.settings, seed, furniture)


def _cameras(table: TableSettings) -> Floats:
    """All round a table, high over a bin, and in three rows of five before a shelf."""
    middle = np.array([0, 0, 0.05 * _scale(table)])
    if table.support == "shelf":
        eyes = unit([(x, -1, z) for z in (0.1, 0.3, 0.5) for x in np.linspace(-0.4, 0.4, 5)]) * table.distance_m
        return np.array([look_at(middle + eye, middle) for eye in eyes])
    if table.support == "bin":
        return viewsphere(middle, table.distance_m, 18, elevations_deg=(55.0, 75.0))
    return viewsphere(middle, table.distance_m)


def _scale(table: TableSettings) -> float:
    return table.distance_m / _USUAL_DISTANCE_M if table.distance_m < 0.7 else 1.0


def _lying(points: Floats, table: TableSettings, rng: np.random.Generator) -> Floats:
    return turn_z(rng.uniform(0, 360)) @ (
        np.eye(4) if table.lying == "upright" or rng.random() < 0.4 else _resting(points, rng)
    )


def _tilted(pose: Floats, rng: np.random.Generator) -> Floats:
    return rigid(Rotation.from_rotvec(np.append(rng.normal(0, 0.35, 2), 0)).as_matrix()) @ pose


def _cells(points: Floats, spot: Floats, table: TableSettings) -> tuple[Any, ...]:
    return tuple(((points[:, :2] + spot) / (_CELL_M * _scale(table)) + _CELLS // 2).astype(int).clip(0, _CELLS - 1).T)


def _lowered(pose: Floats, points: Floats, spot: Floats, heights: Floats, table: TableSettings) -> Floats:
    """The pose at which an object meets the height map, to which it is then added."""
    turned = apply(pose, points)
    cells = _cells(turned, spot, table)
    lift = float((heights[cells] - turned[:, 2]).max())
    np.maximum.at(heights, cells, turned[:, 2] + lift + 1e-6)
    return rigid(None, (*spot, lift)) @ pose


def _placed(thing: Thing, heights: Floats, table: TableSettings, rng: np.random.Generator) -> Floats:
    """A pose for one more object on a table."""
    points, piled, scale = _covering(thing, rng), table.lying == "piled", _scale(table)
    pose = _lying(points, table, rng)
    on_top = piled and heights.any() and rng.random() < 0.3
    if on_top and rng.random() < 0.6:
        pose = _tilted(pose, rng)
    turned, gap_cells = apply(pose, points), 1 if piled else 9
    taken = cv2.dilate(heights, np.ones((gap_cells, gap_cells), np.uint8))
    # It starts near the middle, and slides outwards until it is clear of the others.
    spot = rng.normal(0, scale * (0.03 if piled else 0.1), 2) - turned[:, :2].mean(0)
    outwards = unit(rng.normal(size=2))
    while not on_top and taken[_cells(turned, spot, table)].any() and np.abs(spot).max() <= _CELLS * _CELL_M:
        spot += scale * _CELL_M * outwards
    return _lowered(pose, points, spot, heights, table)


def _packed(things: list[tuple[Thing, bool]], rng: np.random.Generator) -> tuple[list[Body], Floats]:
    """Rows round the origin, in which objects of one kind lie alike; and the greatest corner of the whole."""
    turns, laid, spot, corner = dict[str, Floats](), [], np.zeros(3), np.zeros(3)
    for index, (thing, taught) in enumerate(sorted(things, key=lambda each: each[0].name)):
        turn = turns.setdefault(thing.name, rigid(Rotation.create_group("O").as_matrix()[rng.integers(24)]))
        box = apply(turn, thing.model.box)
        if index % max(round(np.sqrt(len(things))), 1) == 0:
            spot = corner * (0, 1, 0)
        laid.append(Body(thing, rigid(None, spot - box.min(0)) @ turn, taught))
        far = spot + np.ptp(box, axis=0) + rng.uniform(*_PACKING_GAPS_M)
        spot, corner = np.array([far[0], spot[1], 0]), np.maximum(corner, far)
    middle = corner * (0.5, 0.5, 0)
    return [attrs.evolve(body, pose=rigid(None, -middle) @ body.pose) for body in laid], np.maximum(
        corner - middle, 0.05
    )


def _room_m(things: list[Thing], table: TableSettings) -> Floats:
    """Half of the inside's length and width: a bin takes its objects in two layers, and a shelf in one."""
    sides = np.reshape([np.sort(np.ptp(thing.model.box, axis=0)) for thing in things], (-1, 3))
    area_m2 = (sides[:, 1] * sides[:, 2]).sum() * (0.9 if table.support == "bin" else 2.0)
    least_m = max(np.linalg.norm(sides[:, 1:], axis=1).max(initial=0), 0.2 * _scale(table))
    return np.asarray(np.maximum(np.sqrt(area_m2) * np.array([1.2, 0.83]), least_m) / 2)


def _dropped(thing: Thing, heights: Floats, room_m: Floats, table: TableSettings, rng: np.random.Generator) -> Floats:
    """A pose for one more object between walls."""
    points, tries = _covering(thing, rng), []
    level = _lying(points, table, rng)
    for _ in range(_DROPS if table.support == "bin" else 5 * _DROPS):
        pose = turn_z(rng.uniform(0, 360)) @ level
        pose = _tilted(pose, rng) if table.support == "bin" and rng.random() < 0.6 else pose
        turned = apply(pose, points[::4])
        low, high = -room_m - turned[:, :2].min(0), room_m - turned[:, :2].max(0)
        spot = low + rng.random(2) * (high - low)
        tries.append(((heights[_cells(turned, spot, table)] - turned[:, 2]).max() + turned[:, 2].mean(), pose, spot))
    _, pose, spot = min(tries, key=lambda each: each[0])
    return _lowered(pose, points, spot, heights, table)


def _furniture(room_m: Floats, filled_m: float, table: TableSettings, rng: np.random.Generator) -> Model:
    """A bin's four walls; or a shelf's sides, its back and the board above."""
    (x, y), colour, shelf = room_m + _WALL_M, tuple(rng.integers(30, 220, 3)), table.support == "shelf"
    high = filled_m + 0.1 if shelf else max(0.7 * filled_m, 0.05 * _scale(table))

    def board(half_x: float, half_y: float, low: float, high: float) -> Any:
        return prism(half_x, low, high, colour, rectangle(half_y / half_x))

    sides = [moved(board(_WALL_M / 2, y, 0, high), side * x) for side in (-1, 1)]
    back = board(x, _WALL_M / 2, 0, high)
    last = board(x, y, high, high + _WALL_M) if shelf else moved(back, 0, -y)
    return Model(joined([*sides, moved(back, 0, y), last]))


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
