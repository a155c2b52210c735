"""The objects that a simulated rig is taught, and those that it never is."""

import functools
from pathlib import Path

import attrs
import numpy as np

from nextview import Floats, NextviewError, find_sources
from nextview.geometry import rigid
from nextview.render import Model
from nextview_drivers.sim import families
from nextview_drivers.sim.household import Thing, household
from nextview_drivers.sim.machined import machined
from nextview_drivers.sim.settings import MAX_OBJECTS, SimSettings
from nextview_drivers.sim.solids import transformed

RESTING_POSES = ("upright", "on its side")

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


@functools.lru_cache(32)  # 0.3 MB each, and a long run meets hundreds of strangers
def _generate(objects: str, seed: int, index: int, family: int, member: int) -> Thing:
    if objects == "household":
        return household(seed, index)
    if objects == "machined":
        return machined(seed, index)
    return (families.part if objects == "parts" else families.look_alike)(seed, family, member)


@functools.lru_cache(2)
def _meshes(paths: tuple[Path, ...]) -> list[Thing]:
    things = []
    for source in find_sources(paths):
        surface, _ = source.surface_m()
        if surface is None or surface.faces is None:
            raise NextviewError(f"the simulator needs a mesh, and {source.name!r} is photos or a point cloud")
        y_up = str(source.surface).lower().endswith((".glb", ".gltf"))
        things.append(_standing(Thing(source.name, Model(transformed(surface, _Z_FROM_Y) if y_up else surface), None)))
    return things


def _transformed(thing: Thing, matrix: Floats) -> Thing:
    return attrs.evolve(thing, model=attrs.evolve(thing.model, surface=transformed(thing.model.surface, matrix)))


def _standing(thing: Thing) -> Thing:
    box = thing.model.box
    return _transformed(thing, rigid(None, -np.r_[box.mean(0)[:2], box[:, 2].min()]))
