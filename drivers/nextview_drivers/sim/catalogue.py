"""The objects that a simulated rig is taught, and those that it never is."""

import functools
from pathlib import Path

import attrs
import numpy as np

from nextview import NextviewError
from nextview.geometry import read_surface, rigid
from nextview.render import Model
from nextview_drivers.sim import families
from nextview_drivers.sim.household import Thing, household
from nextview_drivers.sim.settings import MAX_OBJECTS, SimSettings
from nextview_drivers.sim.solids import transformed

RESTING_POSES = ("upright", "on its side")

SUFFIXES = (".obj", ".glb", ".ply", ".stl")
_STRANGERS = 200
_LARGEST_M = 0.2  # of a generated object
_Z_FROM_Y = rigid([[1, 0, 0], [0, 0, -1], [0, 1, 0]])


class Catalogue:
    def __init__(self, settings: SimSettings) -> None:
        self._settings = settings
        self._meshes = _meshes(settings.meshes)
        self.count = len(self._meshes) or settings.count
        # The rig, and the generated objects, grow or shrink to suit a user's meshes.
        self.scale = max((thing.model.surface.size for thing in self._meshes), default=_LARGEST_M) / _LARGEST_M

    def taught(self, index: int) -> Thing:
        if self._meshes:
            return self._meshes[index]
        return self._generated(index, *divmod(index, families.MEMBERS))

    def stranger(self, rng: np.random.Generator, relatives: float = 0.0) -> Thing:
        index = MAX_OBJECTS + int(rng.integers(_STRANGERS))
        family, member = divmod(index, families.MEMBERS)
        if rng.random() < relatives:
            family, member = int(rng.integers(self.count)) // families.MEMBERS, member + families.MEMBERS
        return self._generated(index, family, member)

    def _generated(self, index: int, family: int, member: int) -> Thing:
        thing = _generate(self._settings.objects, self._settings.seed, index, family, member)
        return thing if self.scale == 1 else _transformed(thing, np.diag([self.scale] * 3 + [1]))


def resting(thing: Thing, pose: int) -> Thing:
    """An object in one of `RESTING_POSES`. No generated object is the same at its top and its foot."""
    if pose == 0:
        return thing
    return attrs.evolve(_standing(_transformed(thing, _Z_FROM_Y)), symmetry=None if thing.symmetry is None else 1)


@functools.lru_cache(256)
def _generate(objects: str, seed: int, index: int, family: int, member: int) -> Thing:
    if objects == "household":
        return household(seed, index)
    return (families.part if objects == "parts" else families.look_alike)(seed, family, member)


@functools.lru_cache(2)
def _meshes(paths: tuple[Path, ...]) -> list[Thing]:
    things: dict[str, Thing] = {}
    for path in paths:
        files = sorted(path.rglob("*")) if path.is_dir() else [path]
        files = [file for file in files if file.suffix.lower() in SUFFIXES and not file.name.startswith(".")]
        if not files:
            raise NextviewError(f"{path} is not a mesh, or a folder of meshes ({', '.join(SUFFIXES)})")
        for file in files:
            alone = file != path and sum(other.parent == file.parent for other in files) == 1
            name = file.parent.resolve().name if alone else file.stem
            if name in things:
                raise NextviewError(f"two meshes are named {name!r}; one is {file}")
            surface, _ = read_surface(file).in_metres(None, file)
            if surface.faces is None:
                raise NextviewError(f"{file} is a point cloud, and the simulator needs a mesh")
            y_up = file.suffix.lower() in (".glb", ".gltf")
            things[name] = _standing(Thing(name, Model(transformed(surface, _Z_FROM_Y) if y_up else surface), None))
    return list(things.values())


def _transformed(thing: Thing, matrix: np.ndarray) -> Thing:
    return attrs.evolve(thing, model=attrs.evolve(thing.model, surface=transformed(thing.model.surface, matrix)))


def _standing(thing: Thing) -> Thing:
    box = thing.model.box
    return _transformed(thing, rigid(None, -np.r_[box.mean(0)[:2], box[:, 2].min()]))
