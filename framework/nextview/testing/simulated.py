"""A simulated rig, with its objects taught, on which a plugin can be tried in one line."""

import asyncio
import hashlib
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any, cast

import attrs

from nextview.base.errors import Refused
from nextview.core.contracts import State
from nextview.core.messages import Decision, Request
from nextview.core.views import Frame, Viewpoint
from nextview.library.store import Library
from nextview.pipeline import loop
from nextview.pipeline.recogniser import Recogniser
from nextview.pipeline.search import Step
from nextview.pipeline.teaching import teach
from nextview.plugin.method import MethodChoice
from nextview.plugin.registry import Plugin, Registry
from nextview.rig import DriverContext, Positioner, Rig, Simulated

Table = Mapping[str, Any]

_CLEAR_SCENES = {"count": 4, "strangers": 0, "occluders": 0, "real_time": False}


@attrs.frozen
class Run:
    decisions: list[Decision]
    truth: list[dict[str, Any]]  # what the scene held, as in a data set's truth.json
    state: State  # as the plugins left it: the tracks, their beliefs and sightings, and the viewpoints


@attrs.frozen
class SimRig:
    """An episode depends only on the simulator's settings and on its number, so tests on it repeat exactly."""

    library: Library
    sim: Table  # the simulator's settings

    @classmethod
    def taught(cls, folder: Path, **sim: Any) -> "SimRig":
        """Teach the simulator's objects into a library under `folder`, unless an earlier call has."""
        sim = _CLEAR_SCENES | sim
        path = folder / f"sim-{hashlib.sha256(repr(sorted(sim.items())).encode()).hexdigest()[:12]}"
        library = Library.open(path, missing_ok=True)
        return cls(library if library.entries else teach(path, *_camera(sim).lessons()).library, sim)

    def rig(self, episode: int = 0, positioner: Positioner | None = None, **sim: Any) -> Rig:
        """A rig for `nextview.identify`, not yet open. Its first run shows `episode`; `sim` changes the scene."""
        return Rig("sim", _camera({**self.sim, **sim, "first_episode": episode}), positioner)

    def recogniser(
        self, plugin: Plugin | None = None, method: str | MethodChoice = "default", **settings: Any
    ) -> Recogniser:
        """A method, with `plugin` in place of its own part of that kind. The plugin need not be installed."""
        choice = MethodChoice(method) if isinstance(method, str) else method
        changes = dict(choice.changes)
        if plugin and plugin.kind == "extractor":
            changes["extractor"] = {**changes.get("extractor", {}), plugin.name: settings}
            changes["likelihood"] = {**changes.get("likelihood", {}), "extractor": plugin.name}
        elif plugin:
            changes[plugin.kind] = {"name": plugin.name, **settings}
        choice, has_depth = attrs.evolve(choice, changes=changes), self.rig().camera.has_depth
        return Recogniser(self.library, choice, has_depth=has_depth, registry=registry_with(plugin))

    def run(
        self,
        recogniser: Recogniser,
        episode: int = 0,
        request: Request | None = None,
        *,
        alter: Callable[[Frame], Frame] = lambda frame: frame,
        unreachable: Collection[int] = (),
        **sim: Any,
    ) -> Run:
        """One run, from a test that is not async.

        Perception sees each frame through `alter`. After the first view, the viewpoints whose indexes are in
        `unreachable` are refused. `sim` changes the scene, as strangers=1 and occluders=3 do.
        """
        camera = _camera({**self.sim, **sim, "first_episode": episode})
        perception = _Altered(recogniser, alter)

        async def identify() -> list[Decision]:
            async with _Limited(camera, unreachable) as rig:
                return await loop.run(rig, perception, request or Request())

        return Run(asyncio.run(identify()), cast(Simulated, camera).truth(), perception.state)


def registry_with(plugin: Plugin | None) -> Registry:
    """What is installed, with `plugin` in place of any other of its kind and name."""
    return Registry.installed(attrs.evolve(plugin, package="")) if plugin else Registry.installed()


def _camera(sim: Table) -> Any:
    plugin = Registry.installed().in_role("simulator")
    return plugin.build(plugin.configure(sim, where="sim"), DriverContext("sim"))


class _Limited(Rig):
    def __init__(self, camera: Any, unreachable: Collection[int]) -> None:
        super().__init__("sim", camera)
        self._unreachable = unreachable

    async def move(self, viewpoint: Viewpoint) -> Viewpoint:
        if self.at and viewpoint.index in self._unreachable:
            raise Refused("out of reach")
        return await super().move(viewpoint)


@attrs.define
class _Altered(loop.InThread):
    _alter: Callable[[Frame], Frame]

    @property
    def state(self) -> State:
        return self._search.state

    async def observe(self, frame: Frame, viewpoint: Viewpoint, last: bool) -> Step:
        return self._search.observe(self._alter(frame), viewpoint, last)
