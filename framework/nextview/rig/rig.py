"""A camera and a positioner, used together."""

import asyncio
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Self

import attrs
import numpy as np

from nextview.base.arrays import wrap_deg
from nextview.base.errors import DeviceError, NextviewError, Refused
from nextview.base.logs import get_logger
from nextview.core.views import Frame, Layout, Setup, Viewpoint
from nextview.plugin import checks
from nextview.plugin.registry import FAILURES, Registry
from nextview.rig.calibration import Calibration
from nextview.rig.checked_camera import CheckedCamera
from nextview.rig.devices import Camera, DriverContext, Mounted, Positioner, Simulated
from nextview.rig.guard import Guard, Timeouts

_HALT_S = 3.0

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
        self.moving = False
        self.at: Viewpoint | None = None
        self.setup: Setup | None = None  # of the latest run
        self.moves: list[tuple[Viewpoint, Viewpoint | None]] = []  # its goals, each with what was reached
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
    def layout(self) -> Layout | None:
        """The viewpoints, once they are known."""
        return self.setup.layout if self.setup else self._first_layout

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
        self.moves = []
        await self.open()
        kept, self._keeps_scene = self._keeps_scene, same_scene and isinstance(self.camera, Simulated)
        if self._mounted and (same_scene or kept) and self.setup:
            setup = self.setup
        elif self._mounted:
            setup = await self._mounted.next_scene()
            if self._driven:
                setup = attrs.evolve(setup, layout=_with_costs_of(self._offered(), setup.layout))
        else:
            setup = Setup(self._offered(), self.camera.has_depth)
            await self.glance()  # so that a frozen frame of the last object cannot pass for the first view
        stored = self.calibration
        self.setup = attrs.evolve(
            setup,
            fixed_camera=setup.fixed_camera or self._fixed_camera,
            empty_table=stored.empty_table if setup.empty_table is None else setup.empty_table,
            world_from_camera=stored.world_from_camera if setup.world_from_camera is None else setup.world_from_camera,
        )
        self._longest_move_s = float(setup.layout.cost_s.max(initial=0, where=np.isfinite(setup.layout.cost_s)))
        self._changed()
        return self.setup

    async def move(self, viewpoint: Viewpoint) -> Viewpoint:
        limit_s = self._timeouts.device_s + 2 * self._longest_move_s + self._positioner.patience_s
        async with self._positioner.using("finish its move", limit_s):
            self.moving = True
            self._changed()
            try:
                self.at = checks.viewpoint(self._positioner.label, await self.positioner.move(viewpoint))
                self.moves.append((viewpoint, self.at))
            except Refused:
                self.moves.append((viewpoint, None))
                raise
            except BaseException:
                await self.halt()
                raise
            finally:
                self.moving = False
                self._changed()
        return self.at

    async def capture(self, viewpoint: Viewpoint) -> Frame:
        return await self._eye.capture(viewpoint)

    async def glance(self) -> Frame:
        """A frame from wherever the rig stands."""
        return await self.capture(self.at or Viewpoint(0))

    async def halt(self) -> None:
        """Stop the positioner, whoever is using it. Never raises, as it runs while another error is on its way."""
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
