"""A camera that shows a test card. For a real one, put its SDK's calls in `_connect`, `_expose` and `_disconnect`."""

import asyncio
import time

import attrs
import numpy as np

from nextview import DeviceError, DriverContext, Frame, Image, Viewpoint, setting
from nextview.rig import DeviceThread

_BARS = (200, 200, 200), (200, 200, 30), (30, 200, 200), (30, 200, 30), (200, 30, 200), (200, 30, 30), (30, 30, 200)


@attrs.frozen
class Settings:
    width: int = setting(640, doc="Of a frame, in pixels.", low=16, high=8192)
    height: int = setting(480, doc="Of a frame, in pixels.", low=16, high=8192)
    exposure_s: float = setting(0.01, doc="How long a frame takes.", low=0, high=5)


class CardCamera:
    """Building it touches no device. After a `DeviceError`, nextview closes it and opens it again."""

    has_depth = False

    def __init__(self, settings: Settings, context: DriverContext) -> None:
        self._settings = settings
        self._thread: DeviceThread | None = None  # blocking calls must stay off the event loop
        self._card: Image | None = None

    async def open(self) -> None:
        self._thread = DeviceThread("camera")
        await self._thread.call(self._connect)

    async def capture(self, viewpoint: Viewpoint, after_s: float) -> Frame:
        """The exposure must begin after `after_s`: a frame from a buffer may show the table still turning."""
        if self._thread is None:
            raise DeviceError("the camera is not open")
        await asyncio.sleep(after_s - time.monotonic())
        return Frame(await self._thread.call(self._expose))

    async def close(self) -> None:
        thread, self._thread = self._thread, None
        if thread:
            await thread.finish(self._disconnect)

    def _connect(self) -> None:
        width, height = self._settings.width, self._settings.height
        self._card = np.tile(np.array(_BARS, np.uint8)[np.arange(width) * len(_BARS) // width], (height, 1, 1))

    def _expose(self) -> Image:
        """(H, W, 3) RGB, in an array of its own. nextview takes identical frames for a frozen camera."""
        if self._card is None:
            raise DeviceError("the camera is not connected")
        time.sleep(self._settings.exposure_s)
        return np.asarray(self._card + np.random.default_rng().integers(0, 4, self._card.shape), np.uint8)

    def _disconnect(self) -> None:
        self._card = None
