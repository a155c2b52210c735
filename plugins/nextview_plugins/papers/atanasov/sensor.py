"""The simulated depth sensor that templates and the observation model come from."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nextview import Floats, Frame, Region, Sighting, Viewpoint, geometry
from nextview.render import Model, Pinhole, Scene, noisy_depth

RADIUS_M = 1.0  # of the viewsphere
_FOCAL = 200.0  # a Kinect's frame, shrunk about as a scan shrinks it
_NOISE = 0.0025 / 2  # the sensor's 0.0025 d^2, less what shrinking averages away
_TABLE_M = 0.006  # what is this near to the table is removed with it


def standing(surface: geometry.Surface) -> Model:
    """A surface with its middle over the origin and its foot on z = 0."""
    mesh = geometry.drawable(surface)
    low, high = mesh.vertices.min(0), mesh.vertices.max(0)
    return Model(geometry.Surface(mesh.vertices - np.append((low + high)[:2] / 2, low[2]), mesh.faces))


def composites() -> list[Model]:
    """Stand-ins for random clutter: a heap of balls, and a group of bottles and boxes."""
    from trimesh import creation, util

    rng = np.random.default_rng(0)
    heap = [creation.icosphere(2, rng.uniform(0.03, 0.045)) for _ in range(5)]
    group = [
        creation.box(rng.uniform(0.04, 0.14, 3))
        if index % 2
        else creation.capsule(*rng.uniform(0.5, 1, 2) * (0.18, 0.04))
        for index in range(5)
    ]
    for parts, spread_m in ((heap, 0.07), (group, 0.1)):
        for turn, part in zip(np.arange(5) * 2 * np.pi / 5, parts, strict=True):
            part.apply_translation((spread_m * np.cos(turn), spread_m * np.sin(turn), -part.bounds[0, 2]))
    meshes: list[Any] = [util.concatenate(parts) for parts in (heap, group)]
    return [standing(geometry.Surface(np.array(mesh.vertices), np.array(mesh.faces))) for mesh in meshes]


def placed(models: Sequence[Model], yaws_deg: Sequence[float], rng: np.random.Generator) -> list[tuple[Model, Floats]]:
    """The first model at the origin, and the others at random round it, with none touching another."""
    bodies, discs = [], list[tuple[Floats, float]]()
    for model, yaw_deg in zip(models, yaws_deg, strict=True):
        radius_m, spot = float(np.linalg.norm(model.surface.vertices[:, :2], axis=1).max()), np.zeros(2)
        outwards = geometry.unit(rng.normal(size=2))
        while any(np.linalg.norm(spot - other) < radius_m + other_m + 0.02 for other, other_m in discs):
            spot = spot + outwards * rng.uniform(0, 0.15)
        discs.append((spot, radius_m))
        bodies.append((model, geometry.rigid(None, (*spot, 0)) @ geometry.turn_z(yaw_deg)))
    return bodies


def sense(scene: Scene, body: int, model: Model, camera: Floats, rng: np.random.Generator) -> Sighting:
    """The cloud of one body of a scene, from a camera that faces it. Segmentation is taken to be right."""
    side = int(_FOCAL * np.linalg.norm(np.ptp(model.box, axis=0)) / RADIUS_M * 1.15) + 4
    intrinsics = np.array([[_FOCAL, 0, side / 2], [0, _FOCAL, side / 2], [0, 0, 1]])
    sight = scene.look(Pinhole(intrinsics, side, side, camera))
    depth_m = noisy_depth(sight.depth_m, sight.facing, rng, _NOISE)
    points = geometry.apply(camera, geometry.back_project(depth_m, intrinsics)[(sight.body == body) & (depth_m > 0)])
    region = Region(0, None, points[points[:, 2] > _TABLE_M].astype(np.float32))
    return Sighting(Frame(), Viewpoint(0, None, camera), region)


def cameras(model: Model, sphere: Floats, at_m: Floats | None = None) -> Floats:
    """(V, 4, 4) a viewsphere, moved to the middle of a model."""
    return geometry.rigid(None, model.box.mean(0) + (0 if at_m is None else at_m)) @ sphere
