"""A camera and a positioner, used together."""

import time
from pathlib import Path
from typing import Self

from nextview.errors import NextviewError
from nextview.registry import Registry
from nextview.rig.devices import Camera, DriverContext, Mounted, Positioner
from nextview.views import Frame, Setup, Viewpoint


class Rig:
    """Open it with `async with`."""

    def __init__(self, name: str, camera: Camera, positioner: Positioner | None = None) -> None:
        if positioner is None:
            if not isinstance(camera, Mounted):
                raise NextviewError("this camera needs a [positioner]")
            positioner = camera.positioner
        self.name, self.camera, self.positioner = name, camera, positioner

    @classmethod
    def replaying(cls, recording: str | Path, registry: Registry | None = None) -> Self:
        """A recording as a rig."""
        plugin, path = (registry or Registry.installed()).plugin("camera", "replay"), Path(recording).expanduser()
        name = path.resolve().name
        return cls(name, plugin.build(plugin.configure({"path": path}), DriverContext(name)))

    async def __aenter__(self) -> Self:
        await self.camera.open()
        await self.positioner.open()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.positioner.close()
        await self.camera.close()

    async def begin(self) -> Setup:
        """Get ready for a run."""
        if isinstance(self.camera, Mounted):
            return await self.camera.next_scene()
        return Setup(self.positioner.layout(), self.camera.has_depth)

    async def move(self, viewpoint: Viewpoint) -> Viewpoint:
        try:
            return await self.positioner.move(viewpoint)
        except BaseException:
            await self.positioner.halt()
            raise

    async def capture(self, viewpoint: Viewpoint) -> Frame:
        return await self.camera.capture(viewpoint, time.monotonic())
