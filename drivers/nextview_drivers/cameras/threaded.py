"""A camera whose SDK blocks."""

import abc
import asyncio
import contextlib
import time
from collections.abc import Callable

from nextview import DeviceError, Frame, Viewpoint
from nextview.rig import DeviceThread

Grab = Callable[[float], Frame]  # a frame exposed after this time on `time.monotonic()`

FRESH_S = 5.0  # how long to wait for a fresh frame
_MOST_STUCK = 5  # threads that never came back from the SDK


class ThreadedCamera(abc.ABC):
    """Each opening has a thread and handles of its own, so one that is stuck in the SDK cannot spoil the next."""

    has_depth = False

    def __init__(self) -> None:
        self.read_back: dict[str, object] = {}
        self._session: tuple[DeviceThread, contextlib.ExitStack] | None = None
        self._grab: Grab | None = None
        self._ended: list[DeviceThread] = []

    @abc.abstractmethod
    def connect(self, cleanup: contextlib.ExitStack) -> Grab:
        """Open the device, lock its exposure and white balance, and fill `read_back`."""

    async def open(self) -> None:
        self._ended = [thread for thread in self._ended if thread.alive]
        if len(self._ended) >= _MOST_STUCK:
            raise DeviceError("the camera's SDK is stuck; reconnect the camera, or restart nextview")
        thread, cleanup = self._session = DeviceThread("camera"), contextlib.ExitStack()
        self._grab = await thread.call(self.connect, cleanup)

    async def capture(self, viewpoint: Viewpoint, after_s: float) -> Frame:
        await asyncio.sleep(after_s - time.monotonic())
        if not (self._session and self._grab):
            raise DeviceError("the camera is not open")
        return await self._session[0].call(self._grab, after_s)

    def readings(self) -> dict[str, object]:
        return self.read_back

    async def close(self) -> None:
        session, self._session, self._grab = self._session, None, None
        if session:
            self._ended.append(session[0])
            await session[0].finish(session[1].close)
