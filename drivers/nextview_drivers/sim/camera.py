"""The simulator as a camera and its positioner."""

import asyncio
import math
import time
from functools import cached_property
from typing import Any

import attrs

from nextview import DriverContext, Frame, Layout, Setup, Source, Viewpoint
from nextview.render import warm_up
from nextview.rig import Motion
from nextview_drivers.sim.motor import Clock, Motor
from nextview_drivers.sim.settings import SimSettings
from nextview_drivers.sim.table import Table
from nextview_drivers.sim.turntable import Turntable, TurntableEpisode
from nextview_drivers.sim.world import Episode, World


class Sim:
    """Each run is the world's next episode. Before the first run it shows the first."""

    def __init__(self, settings: SimSettings, context: DriverContext) -> None:
        self._world: World = Table(settings) if settings.scene == "table" else Turntable(settings)
        self._settings, self._next = settings, settings.first_episode
        self._at: int | None = None  # the viewpoint where it stands, once it has moved
        self._table = Motion(settings.speed_deg_s, settings.acceleration_deg_s2 or math.inf, settings.settle_s)
        self._fps = settings.fps if settings.scene == "turntable" else None
        self.clock = Clock(settings.real_time)
        self.motor = Motor(self._table, self.clock)
        self.has_depth = self._world.has_depth
        self.positioner = self
        warm_up()

    @cached_property
    def _episode(self) -> Episode:
        return self._world.episode(self._next)

    @property
    def motion(self) -> Motion | None:
        return self._table.filmed(self._settings.exposure_s, self._settings.readout_s) if self._fps else None

    def now_s(self) -> float:
        return self.clock.now_s() if self._fps else time.monotonic()

    def lessons(self, share: slice = slice(None)) -> list[Source]:
        return self._world.lessons(share)

    def truth(self) -> list[dict[str, Any]]:
        return self._episode.truth()

    async def open(self) -> None:
        pass

    async def next_scene(self) -> Setup:
        self._episode = await asyncio.to_thread(self._world.episode, self._next)
        self._next, self._at, self.motor = self._next + 1, None, Motor(self._table, self.clock)
        return self._episode.setup

    def layout(self) -> Layout:
        layout = self._episode.setup.layout
        return layout if self._at is None else attrs.evolve(layout, start=self._at)

    async def move(self, viewpoint: Viewpoint) -> Viewpoint:
        layout, reached = self.layout(), self._episode.reach(viewpoint)
        if reached.angle_deg is None:
            await self.motor.wait(self.clock.now_s() + layout.cost_s[layout.start, viewpoint.index])
        else:
            await self.motor.turn(reached.angle_deg)
        self._at = viewpoint.index
        return reached

    async def sweep(self, goal_deg: float, speed_deg_s: float) -> None:
        self.motor.set_out(goal_deg, speed_deg_s)

    async def angle_at(self, time_s: float) -> float:
        return self.motor.leg.angle_at(time_s)

    async def end_sweep(self) -> None:
        await self.motor.brake()

    async def capture(self, viewpoint: Viewpoint, after_s: float) -> Frame:
        if not (self._fps and isinstance(episode := self._episode, TurntableEpisode)):
            await asyncio.sleep(after_s - time.monotonic())
            return await asyncio.to_thread(self._episode.capture, viewpoint)
        settings, leg = self._settings, self.motor.leg
        half_s = (settings.exposure_s + settings.readout_s) / 2
        middle_s = math.ceil(after_s * self._fps) / self._fps + half_s
        if speed_deg_s := leg.speed_at(middle_s):
            viewpoint = Viewpoint(viewpoint.index, leg.angle_at(middle_s) % 360)
        # It is drawn ahead of its time, as a real camera takes none of this machine's.
        frame = await asyncio.to_thread(episode.capture, viewpoint, speed_deg_s)
        await self.clock.until(middle_s + half_s + settings.delay_s)
        self.clock.spend(settings.view_s)
        return attrs.evolve(frame, time_s=middle_s, exposure_s=settings.exposure_s)

    async def halt(self) -> None:
        await self.motor.halt()

    async def close(self) -> None:
        await self.halt()
