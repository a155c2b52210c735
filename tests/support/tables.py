"""Small meshes, tables laid with them, and recordings of those."""

import json

import attrs
import numpy as np
import PIL.Image
import trimesh
from trimesh.transformations import euler_matrix

from nextview import DriverContext, Layout, Rig, Setup, Source, geometry
from nextview.render import Model
from nextview_drivers.sim import Sim, SimSettings
from nextview_drivers.sim.household import Thing
from nextview_drivers.sim.table import Body, TableEpisode
from nextview_drivers.sim.table_settings import TableSettings


def block(size, at=(0, 0, 0)):
    return trimesh.creation.box(bounds=[at, np.add(at, size)])


def step():
    """A shape with no symmetry."""
    parts = (
        block((0.14, 0.06, 0.04)),
        block((0.05, 0.06, 0.08), (0, 0, 0.04)),
        block((0.04, 0.05, 0.04), (0.1, 0.06, 0)),
    )
    return trimesh.util.concatenate(parts).apply_translation((-0.07, -0.04, 0))


def bowl():
    """Half of a sphere, with no thickness."""
    mesh = trimesh.creation.icosphere(3, 0.07)
    return mesh.submesh([mesh.triangles_center[:, 2] < 0])[0]


def surface(mesh, colour=None):
    """With a colour, the upper half has it and the lower half is darker."""
    if colour is None:
        return geometry.Surface(np.array(mesh.vertices), np.array(mesh.faces))
    upper = mesh.vertices[:, 2:] > mesh.bounds[:, 2].mean()
    return attrs.evolve(surface(mesh), colours=(np.where(upper, 1, 0.6) * colour).astype(np.uint8))


SHAPES = {
    "step": surface(step()),
    "box": surface(block((0.12, 0.05, 0.17), (-0.06, -0.025, 0))),
    "tin": surface(trimesh.creation.cylinder(0.04, segment=[(0, 0, 0), (0, 0, 0.11)])),
    "cone": surface(trimesh.creation.cone(0.06, 0.15)),
    "bowl": surface(bowl()),
    "ball": surface(trimesh.creation.icosphere(3, 0.05).apply_translation((0, 0, 0.05))),
}


def lessons(*names):
    return [Source(name, surface=SHAPES[name]) for name in names]


def body(name, x=0.0, y=0.0, yaw_deg=0.0, roll_deg=0.0, z=0.0, shape=None):
    """An object whose lowest point is at `z`."""
    shape = shape or SHAPES[name]
    turn = euler_matrix(np.radians(roll_deg), 0, np.radians(yaw_deg))
    pose = geometry.rigid(None, (x, y, z - geometry.apply(turn, shape.vertices)[:, 2].min())) @ turn
    return Body(Thing(name, Model(shape), None), pose, True)


def laid(*bodies, free=True, start=0, **table):
    """An episode of the simulated table. The arm errs only if asked to."""
    settings = SimSettings(table=TableSettings(**{"width": 320, "arm_error_m": 0, "arm_error_deg": 0} | table))
    layout = Layout.sphere(geometry.viewsphere((0, 0, 0.05), 0.8), free=free, start=start)
    return TableEpisode(Setup(layout, has_depth=True), list(bodies), settings, (0,))


def rig_over(episode):
    """The simulated arm, over just this episode."""

    @attrs.frozen
    class OneTable:
        has_depth = True

        def episode(self, index):
            return episode

    camera = Sim(SimSettings(scene="table", real_time=False), DriverContext("table"))
    camera._world = OneTable()
    return Rig("table", camera)


def record(folder, episode, viewpoints=(0, 9, 24, 33), *, poses=True, depth_scale=1.0, colour=True):
    """Some of an episode's views, in the BOP layout. They join any that the folder already holds."""
    listed = folder / "scene_camera.json"
    cameras = json.loads(listed.read_text()) if listed.exists() else {}
    for kind in ("rgb", "depth"):
        (folder / kind).mkdir(parents=True, exist_ok=True)
    for number in viewpoints:
        viewpoint = episode.setup.layout.viewpoints[number]
        frame, camera_from_world = episode.capture(viewpoint), np.linalg.inv(viewpoint.world_from_camera)
        depth = np.round(frame.depth_m * 1000 / depth_scale).astype(np.uint16)
        PIL.Image.fromarray(depth).save(folder / "depth" / f"{number:06}.png")
        if colour:
            PIL.Image.fromarray(frame.colour).save(folder / "rgb" / f"{number:06}.jpg")
        cameras[number] = {"cam_K": frame.intrinsics.ravel().tolist(), "depth_scale": depth_scale}
        if poses:
            cameras[number]["cam_R_w2c"] = camera_from_world[:3, :3].ravel().tolist()
            cameras[number]["cam_t_w2c"] = (camera_from_world[:3, 3] * 1000).tolist()
    listed.write_text(json.dumps(cameras))
    return folder


def error_m(library, decision, true_pose):
    """The mean distance of a decision's object from where it belongs, up to symmetry."""
    shape = geometry.Shape.of(library, library.entries[library.names.index(decision.object)])
    return shape.error(np.array(decision.pose), np.array(true_pose))[0]


def found(library, decisions, bodies, within_m=0.005):
    """Whether the named decisions are just these bodies, each in its place."""
    named = [each for each in decisions if each.object]
    return sorted(each.object for each in named) == sorted(each.thing.name for each in bodies) and all(
        any(
            error_m(library, decision, each.pose) < within_m for decision in named if decision.object == each.thing.name
        )
        for each in bodies
    )
