"""A serial port that works from any event loop."""

import asyncio
import contextlib
import threading
from collections.abc import Coroutine
from typing import Any, TypeVar

T = TypeVar("T")

_CLOSE_S = 2.0
_LONGEST = 2**16  # endless noise with no end of line counts as the port's end


class SerialPort:
    """Runs serialx on a loop of its own: on Windows it needs the default loop, and the MQTT client the other kind."""

    def __init__(self, serialx: Any, name: str, baud: int) -> None:
        self._port = serialx.async_serial_for_url(name, baudrate=baud)
        self._unread = b""

    async def open(self) -> None:
        """If it fails, or is cancelled, there is nothing to close."""
        self._loop, self._closing = asyncio.new_event_loop(), asyncio.Event()
        self._thread = threading.Thread(target=self._serve, name="serial", daemon=True)
        self._thread.start()
        try:
            await self._call(self._port.open())
        except BaseException:
            await self.close()
            raise

    async def lines(self) -> list[bytes]:
        """All the whole lines that have come, so that a reply is heard along with a banner that explains it."""
        while b"\n" not in self._unread:
            if not (data := await self._call(self._port.read(_LONGEST))) or len(self._unread) > _LONGEST:
                return []
            self._unread += data
        *lines, self._unread = self._unread.split(b"\n")
        return lines

    def write(self, data: bytes) -> None:
        """Writes go out in order, and before a later `close`. A broken port shows in `lines`."""

        def write() -> None:
            with contextlib.suppress(OSError):
                self._port.write_nowait(data)

        self._loop.call_soon_threadsafe(write)

    async def close(self) -> None:
        self._loop.call_soon_threadsafe(self._closing.set)
        await asyncio.to_thread(self._thread.join, _CLOSE_S)

    async def _call(self, work: Coroutine[Any, Any, T]) -> T:
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self._loop))

    def _serve(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner, contextlib.suppress(OSError):
            runner.run(self._closing.wait())
            runner.run(self._port.close())
