"""The simulator as a camera and its positioner."""

import asyncio
import contextlib
import time
from functools import cached_property
from typing import Any

import attrs

from nextview import DeviceError, DriverContext, Frame, Layout, Setup, Source, Viewpoint
from nextview_drivers.sim.settings import SimSettings
from nextview_drivers.sim.table import Table
from nextview_drivers.sim.turntable import Turntable
from nextview_drivers.sim.world import Episode, World


class Sim:
    """Each run is the world's next episode. Before the first run it shows the first."""

    def __init__(self, settings: SimSettings, context: DriverContext) -> None:
        self._world: World = Table(settings) if settings.scene == "table" else Turntable(settings)
        self._next, self._real_time = settings.first_episode, settings.real_time
        self._at: int | None = None  # the viewpoint where it stands, once it has moved
        self._halted = asyncio.Event()
        self.has_depth = self._world.has_depth
        self.positioner = self

    @cached_property
    def _episode(self) -> Episode:
        return self._world.episode(self._next)

    def lessons(self, share: slice = slice(None)) -> list[Source]:
        return self._world.lessons(share)

    def truth(self) -> list[dict[str, Any]]:
        return self._episode.truth()

    async def open(self) -> None:
        pass

    async def next_scene(self) -> Setup:
        self._episode = await asyncio.to_thread(self._world.episode, self._next)
        self._next, self._at = self._next + 1, None
        return self._episode.setup

    def layout(self) -> Layout:
        layout = self._episode.setup.layout
        return layout if self._at is None else attrs.evolve(layout, start=self._at)

    async def move(self, viewpoint: Viewpoint) -> Viewpoint:
        layout, reached = self.layout(), self._episode.reach(viewpoint)
        self._halted = halted = asyncio.Event()
        if self._real_time:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(halted.wait(), layout.cost_s[layout.start, viewpoint.index])
        if halted.is_set():
            raise DeviceError("the simulated positioner was halted")
        self._at = viewpoint.index
        return reached

    async def capture(self, viewpoint: Viewpoint, after_s: float) -> Frame:
        await asyncio.sleep(after_s - time.monotonic())
        return await asyncio.to_thread(self._episode.capture, viewpoint)

    async def halt(self) -> None:
        self._halted.set()

    async def close(self) -> None:
        await self.halt()
