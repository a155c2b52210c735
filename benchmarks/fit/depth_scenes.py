"""The simulated scenes that the depth default's confidence is fitted on: tables, bins, shelves and bare scans, under
exact, structured-light and stereo cameras."""

import functools

import attrs
import numpy as np

import nextview
from nextview import geometry
from nextview_drivers.sim import SimSettings
from nextview_drivers.sim.catalogue import Catalogue
from nextview_drivers.sim.solids import transformed
from nextview_drivers.sim.table import Table
from nextview_drivers.sim.table_settings import TableSettings

SEED = 100  # the benchmarks report on other seeds
PLAIN = " plain"  # ends the name of a mesh's copy without colours
REPRINTED = " reprinted"  # and that of its copy with other colours, or with its print moved about
FAMILIES = {"meshes": 0.5, "household": 0.22, "machined": 0.28}  # their shares of the scenes
GENERATED = 27  # taught objects of each generated family
MESH_ERROR = 0.012  # how far a real object's sides are from its mesh's, as a standard deviation of their length
RELATIVES = 0.08  # the share of strangers that are a taught object in another size, with the same print
CLUTTERED = 0.12  # the share of tables that are crowded with strangers, as a desk is
PRINTED = 50  # grey levels of spread in a texture that has a print
OTHER_SIZE = 0.15  # a copy with a side that differs by this much is another object


@functools.cache
def family(meshes, name):
    objects = {"meshes": (meshes,)} if name == "meshes" else {"objects": name, "count": GENERATED}
    catalogue = Catalogue(SimSettings(seed=SEED, **objects))
    return [catalogue.taught(index) for index in range(catalogue.count)]


@functools.cache
def untaught(name):
    catalogue = Catalogue(SimSettings(seed=SEED + 1, objects=name))
    return [catalogue.taught(index) for index in range(200, 272)]


def lessons(meshes):
    for name in FAMILIES:
        for index, thing in enumerate(family(meshes, name)):
            surface = thing.model.surface
            yield nextview.Source(thing.name, surface=surface)
            if name != "machined":
                yield nextview.Source(thing.name + PLAIN, surface=geometry.Surface(surface.vertices, surface.faces))
                yield nextview.Source(thing.name + REPRINTED, surface=reprinted(surface, index))


def reprinted(surface, index):
    """Tins and cartons come in standard sizes, so a stranger often has a taught shape exactly."""
    if index % 2 and surface.texture is not None and surface.texture.std((0, 1)).mean() > PRINTED:
        return attrs.evolve(surface, texture=np.roll(surface.texture, np.array(surface.texture.shape[:2]) // 3, (0, 1)))
    order = [[1, 2, 0], [2, 0, 1], [2, 1, 0]][index % 3]
    painted = {name: getattr(surface, name) for name in ("colours", "texture")}
    return attrs.evolve(surface, **{name: each[..., order] for name, each in painted.items() if each is not None})


def scaled(thing, scales, name):
    surface = transformed(thing.model.surface, np.diag([*scales, 1]))
    return attrs.evolve(thing, name=name, model=attrs.evolve(thing.model, surface=surface))


def stranger(kin, name, rng):
    """A relative of another size; or anything else, most often a box or a tin, as in any warehouse."""
    if rng.random() < RELATIVES:
        scales = np.ones(3)
        scales[rng.permutation(3)[: rng.choice([1, 3])]] += rng.choice([-1, 1]) * rng.uniform(OTHER_SIZE, 0.35)
        return scaled(kin[rng.integers(len(kin))], scales, "stranger")
    small = name == "machined"
    others = untaught("machined" if small and rng.random() < 0.6 else "household")
    if rng.random() < 0.5:
        others = [each for each in others if "carton" in each.name or "-can-" in each.name] or others
    thing, scales = others[rng.integers(len(others))], np.exp(rng.normal(0, 0.3, 3).clip(-0.6, 0.5))
    scales[1] = scales[1] if "carton" in thing.name else scales[0]
    return scaled(thing, scales * (0.6 if small and thing.model.surface.colours is not None else 1), "stranger")


def camera(near, rng):
    kind = rng.choice(["exact", "structured light", "stereo"], p=[0.35, 0.25, 0.4] if near else [0.22, 0.58, 0.2])
    if kind == "exact":
        return {"noise_m": rng.uniform(0.0003, 0.0028), "width": int(rng.choice([400, 640]))}
    if kind == "stereo":
        return {"noise_m": 0.001, "smear_deg": rng.uniform(0.3, 1.0), "flaws": rng.uniform(0.2, 1.0)}
    flaws, smear_deg = min(rng.uniform(0.4, 1.3), 1.0) * (0.7 if near else 1), max(rng.uniform(-0.15, 0.6), 0)
    return {"flaws": flaws, "smear_deg": smear_deg, "noise_m": rng.uniform(0.0005, 0.0015)}


def scene(meshes, index):
    """One scene's family, its objects as (name, pose, points on it), and its frames with their cameras."""
    rng = np.random.default_rng([SEED, index])
    name = str(rng.choice(list(FAMILIES), p=list(FAMILIES.values())))
    support = str(rng.choice(["table", "bin", "shelf", "none"], p=[0.52, 0.24, 0.12, 0.12]))
    kin, near = family(meshes, name), name == "machined" or rng.random() < 0.15
    table = TableSettings(
        support=support,
        lying=str(rng.choice(["any", "piled", "packed"], p=[0.32, 0.58, 0.1])),
        distance_m=rng.uniform(0.33, 0.65) + 0.1 * (name != "machined") if near else rng.uniform(0.7, 1.15),
        **camera(near, rng),
    )
    count = int(rng.integers(6, 15) if support == "bin" else rng.choice([1, 3, 4, 5, 6, 7, 9]))
    kinds = rng.choice(len(kin), rng.choice([1, 2, 20]) if support == "bin" else 20)
    strangers = rng.choice([0, 0, 0, 0.2, 0.4, 0.7, 1])
    if support == "table" and rng.random() < CLUTTERED:
        count, strangers = 16, rng.choice([0.7, 0.9, 1])
    things = [
        stranger(kin, name, rng)
        if rng.random() < strangers
        else scaled(thing, 1 + rng.normal(0, MESH_ERROR * rng.uniform(0, 1.5), 3), thing.name)
        for thing in (kin[each] for each in rng.choice(kinds, count))
    ]
    if table.lying == "packed":  # as goods are delivered: several of each
        things = [things[index % 2 % count] for index in range(max(count, 4))]
    episode = Table(SimSettings(seed=SEED, table=table)).laid([(each, True) for each in things], index, rng)
    viewpoints = rng.choice(episode.setup.layout.viewpoints, rng.choice([1, 1, 1, 1, 1, 1, 2, 3]), replace=False)
    bodies = [(body.thing.name, body.pose, _points(body, rng)) for body in episode.bodies]
    return name, bodies, [(episode.capture(each), each.world_from_camera) for each in viewpoints]


def _points(body, rng):
    corners = body.thing.model.surface.vertices[body.thing.model.faces]
    areas = np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1)
    inside = rng.dirichlet(np.ones(3), (3000, 1)) @ corners[rng.choice(len(areas), 3000, p=areas / areas.sum())]
    return geometry.apply(body.pose, inside[:, 0]).astype(np.float32)
