"""A camera and a positioner, used together."""

import asyncio
import contextlib
import math
from collections.abc import AsyncIterator, Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Self

import attrs
import numpy as np

from nextview.base.arrays import wrap_deg
from nextview.base.errors import DeviceError, NextviewError, Refused
from nextview.base.logs import get_logger
from nextview.core.motion import Motion
from nextview.core.views import Frame, Layout, Setup, View, Viewpoint
from nextview.plugin import checks
from nextview.plugin.registry import FAILURES, Registry
from nextview.rig.calibration import Calibration
from nextview.rig.checked_camera import CheckedCamera
from nextview.rig.devices import Camera, Coasting, DriverContext, Mounted, Positioner, Simulated, Sweeping, Uncontrolled
from nextview.rig.guard import Guard, Timeouts
from nextview.rig.sweeper import Sweeper

if TYPE_CHECKING:
    from nextview.rig.follower import Follower

_HALT_S = 3.0
_FIRST_LAG_S = 0.1  # about what the default method takes for a view, until a run has shown what it takes here

_log = get_logger()


def no_positioner(registry: Registry) -> NextviewError:
    by_hand = registry.in_role("by-hand").name
    return NextviewError(f'this camera needs a [positioner]; with driver = "{by_hand}", you turn the table')


class Rig:
    """Open it with `async with`. A device that fails is closed, and the next run opens it again."""

    def __init__(
        self,
        name: str,
        camera: Camera,
        positioner: Positioner | None = None,
        *,
        calibration: Calibration | None = None,
        fixed_camera: bool = False,
        on_the_move: bool = True,
        timeouts: Timeouts | None = None,
        labels: Mapping[str, str] | None = None,
    ) -> None:
        self._mounted = camera if isinstance(camera, Mounted) else None
        self._driven = positioner is not None
        if positioner is None:
            if self._mounted is None:
                raise no_positioner(Registry.installed())
            positioner = self._mounted.positioner
        self.name, self.camera, self.positioner = name, camera, positioner
        self.calibration, self._fixed_camera = calibration or Calibration(), fixed_camera
        self._timeouts = timeouts or Timeouts()
        self.on_change: Callable[[], object] = lambda: None  # of health, motion or set-up
        labels = labels or {}
        self._eye = CheckedCamera(camera, self._timeouts, self.calibration, self._changed, labels.get("camera"))
        self._positioner = Guard("positioner", positioner, self._timeouts, self._changed, labels.get("positioner"))
        self.guards = self._eye.guard, self._positioner
        self.now_s = self._eye.now_s
        self._on_the_move, self._lag_s = on_the_move, _FIRST_LAG_S
        self._sweeper: Sweeper | None = None
        self.follower: Follower | None = None  # of the latest run on a table that is not controlled
        self.hint: str | None = None  # what a person should do; it needs no answer
        self._driving = False
        self._rested: Viewpoint | None = None  # the goal of the last move, while the table is still there
        self.at: Viewpoint | None = None
        self.setup: Setup | None = None  # of the latest run
        self.moves: list[tuple[Viewpoint, Viewpoint | None]] = []  # its goals, each with what was reached
        self._scene: Setup | None = None  # the same, as the devices gave it
        self._first_layout: Layout | None = None
        self._longest_move_s = 0.0
        self._keeps_scene = False  # so that what has just been taught can be identified

    @classmethod
    def replaying(cls, recording: str | Path, registry: Registry | None = None, **settings: object) -> Self:
        """A recording as a rig. `settings` are those of the camera that plays it."""
        plugin, path = (registry or Registry.installed()).in_role("plays-recordings"), Path(recording).expanduser()
        name = path.resolve().name
        return cls(name, plugin.build(plugin.configure({"path": path, **settings}), DriverContext(name)))

    @property
    def live(self) -> bool:
        """Whether the camera looks at the world, not at a recording or a simulation."""
        return self._mounted is None

    @property
    def moving(self) -> bool:
        return self._driving or bool(self._sweeper and self._sweeper.turning)

    @property
    def layout(self) -> Layout | None:
        """The viewpoints, once they are known."""
        return self.setup.layout if self.setup else self._first_layout

    @property
    def camera_late_s(self) -> float:
        return self._eye.late_s

    @property
    def last_frame(self) -> Frame | None:
        return self._eye.last

    async def __aenter__(self) -> Self:
        try:
            await self.open()
        except BaseException:
            await self.close()
            raise
        return self

    async def __aexit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure:
            await self.halt()
        await self.close()

    async def open(self) -> None:
        """Open and check each device. One error names all that fail."""
        errors = []
        for guard in self.guards:
            try:
                await guard.ready()
                if guard is self._positioner and self._first_layout is None:
                    async with guard.using("list its viewpoints", self._timeouts.device_s):
                        self._first_layout = self._offered()
                if guard is self._positioner or not self.live:  # a live camera is well once a frame is
                    guard.report(None)
            except NextviewError as error:
                errors.append(error)
        if errors:
            raise errors[0] if len(errors) == 1 else DeviceError("; and ".join(map(str, errors)))

    async def close(self) -> None:
        await asyncio.gather(*(guard.close() for guard in self.guards if guard.is_open))

    async def begin(self, *, same_scene: bool = False) -> Setup:
        """Get ready for a run. With `same_scene`, a simulator keeps its object for this run and for the next."""
        if self._sweeper and self._sweeper.lags_s:
            self._lag_s = round((self._lag_s + float(np.median(self._sweeper.lags_s))) / 2, 3)
        self.moves, self._sweeper = [], None
        await self.open()
        kept, self._keeps_scene = self._keeps_scene, same_scene and isinstance(self.camera, Simulated)
        if self._mounted and (same_scene or kept) and self._scene:
            setup = self._scene
        elif self._mounted:
            setup, self._rested = await self._mounted.next_scene(), None
            if self._driven:
                setup = attrs.evolve(setup, layout=_with_costs_of(self._offered(), setup.layout))
        else:
            setup = Setup(self._offered(), self.camera.has_depth)
            await self.glance()  # so that a frozen frame of the last object cannot pass for the first view
        self._scene, stored = setup, self.calibration
        self.setup = attrs.evolve(
            setup,
            fixed_camera=setup.fixed_camera or self._fixed_camera,
            empty_table=stored.empty_table if setup.empty_table is None else setup.empty_table,
            world_from_camera=stored.world_from_camera if setup.world_from_camera is None else setup.world_from_camera,
        )
        self._longest_move_s = float(setup.layout.cost_s.max(initial=0, where=np.isfinite(setup.layout.cost_s)))
        if self.live and isinstance(self.positioner, Uncontrolled):
            from nextview.rig.follower import Follower  # only such a table needs its imports

            self.follower = Follower(self, self.positioner, setup.layout)
        elif motion := self.motion():
            self.sweep_with(attrs.evolve(motion, lag_s=self._lag_s))
        self._changed()
        return self.setup

    def motion(self) -> Motion | None:
        """How the open rig takes views on the move; None if it stops and looks."""
        table, shutter, frame = self.positioner, self.calibration.shutter, self.last_frame
        if not (self._on_the_move and isinstance(table, Sweeping) and table.motion) or self.camera.has_depth:
            return None
        if not self.live:
            return None if self._driven else table.motion
        return shutter.allows(table.motion, frame.exposure_s) if shutter and frame and frame.time_s else None

    def sweep_with(self, motion: Motion) -> None:
        """Take the rest of this run's views so. The table must be at rest."""
        assert self.setup and self._scene and isinstance(self.positioner, Sweeping)
        self.setup = attrs.evolve(self.setup, layout=self._scene.layout.on_the_move(motion))
        self._sweeper = Sweeper(self, self.positioner, self.setup.layout, motion)

    @contextlib.asynccontextmanager
    async def turning(self) -> AsyncIterator[None]:
        """A block in which `look` may leave the table turning. However it ends, the table is then still."""
        try:
            yield
            if place := self._sweeper and self._sweeper.resting_place():
                await self.move(place)
        except BaseException:
            if self.moving:
                await self.halt()
            raise
        finally:
            if self.follower:
                await self.follower.stop()

    def advise(self, hint: str | None) -> None:
        before, self.hint = self.hint, hint
        if hint != before:
            self._changed()

    async def look(self, goal: Viewpoint) -> View:
        """A view from a goal, or from near it on the move. Call it within `turning`."""
        if passing := self.follower or (any(reached for _, reached in self.moves) and self._sweeper):
            try:
                view = await passing.look(goal)
            except Refused:
                self.moves.append((goal, None))
                raise
            if view:
                self.at = view[0]
                self.moves.append((goal, self.at))
                self._changed()
                return view
        elif self._sweeper and self._rested and self._rested.index == goal.index and not goal.still:
            reached = await self._move(goal, self._rested)  # a run that ends on the move stops between two viewpoints
            return reached, await self.capture(reached)
        reached = await self.move(goal)
        return reached, await self.capture(reached)

    def resting_place(self) -> Viewpoint | None:
        """Where a table that is still turning can stop."""
        if isinstance(self.camera, Coasting) and not self._driven:
            return self.camera.resting_place
        return self._sweeper.resting_place() if self._sweeper else None

    async def move(self, viewpoint: Viewpoint) -> Viewpoint:
        """Go there, and settle."""
        return await self._move(viewpoint, viewpoint)

    async def _move(self, goal: Viewpoint, exactly: Viewpoint) -> Viewpoint:
        if self._sweeper:
            await self._sweeper.brake()
        async with self.driving("finish its move"):
            try:
                self.at = checks.viewpoint(self._positioner.label, await self.positioner.move(exactly))
            except Refused:
                self.moves.append((goal, None))
                raise
            self.moves.append((goal, self.at))
            self._rested = exactly
        return self.at

    @contextlib.asynccontextmanager
    async def driving(self, verb: str) -> AsyncIterator[None]:
        """Sole use of the positioner, which is halted if the block fails or is cancelled."""
        limit_s = self._timeouts.device_s + 2 * self._longest_move_s + self._positioner.patience_s
        async with self._positioner.using(verb, limit_s):
            self._driving, self._rested = True, None
            self._changed()
            try:
                yield
            except Refused:
                raise
            except BaseException:
                await self.halt()
                raise
            finally:
                self._driving = False
                self._changed()

    async def capture(self, viewpoint: Viewpoint, after_s: float = -math.inf) -> Frame:
        return await self._eye.capture(viewpoint, after_s)

    async def glance(self) -> Frame:
        """A frame from wherever the rig stands."""
        return await self.capture(self.at or Viewpoint(0))

    async def halt(self) -> None:
        """Stop the positioner, whoever is using it. Never raises, as it runs while another error is on its way."""
        if self._sweeper:
            self._sweeper.halted()
        try:
            async with asyncio.timeout(_HALT_S + self._positioner.patience_s):
                await self.positioner.halt()
        except FAILURES as error:
            _log.warning("the positioner did not confirm its halt", cause=str(error) or repr(error))

    async def unlock(self) -> None:
        await self._positioner.unlock()

    def _offered(self) -> Layout:
        return checks.layout(self._positioner.label, self.positioner.layout())

    def _changed(self) -> None:
        self.on_change()


def _with_costs_of(real: Layout, scene: Layout) -> Layout:
    """A recorded or simulated scene's viewpoints, with the costs and the position of a real positioner."""
    if np.isnan(scene.angles_deg).any() or np.isnan(real.angles_deg).any():
        return scene
    apart = np.abs(wrap_deg(scene.angles_deg[:, None] - real.angles_deg))
    nearest = apart.argmin(axis=1)
    shortest_s = real.cost_s[real.cost_s > 0].min(initial=scene.cost_s.max())
    cost_s = np.maximum(real.cost_s[np.ix_(nearest, nearest)], shortest_s * (1 - np.eye(len(nearest))))
    return attrs.evolve(scene, cost_s=cost_s, start=int(apart[:, real.start].argmin()))
