"""A thread for blocking calls that may never return."""

import asyncio
import functools
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")


class DeviceThread:
    """Runs calls one at a time, in order. Unlike an executor's thread, a stuck one does not keep the process alive."""

    def __init__(self, name: str) -> None:
        self._calls = queue.SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None]()
        self._thread = threading.Thread(target=self._serve, name=name, daemon=True)
        self._thread.start()

    @property
    def alive(self) -> bool:
        return self._thread.is_alive()

    async def call(self, function: Callable[..., T], *arguments: Any) -> T:
        """If this is cancelled, a call that has begun runs on, and one that has not is dropped."""
        result = Future[T]()
        self._calls.put((result, functools.partial(function, *arguments)))
        return await asyncio.wrap_future(result)

    async def finish(self, last: Callable[[], object] = lambda: None) -> None:
        """End the thread with one last call, which is made even if nobody waits for it any longer."""
        result = Future[object]()
        self._calls.put((result, last))
        self._calls.put(None)
        await asyncio.shield(asyncio.wrap_future(result))

    def _serve(self) -> None:
        for result, call in iter(self._calls.get, None):
            if result.set_running_or_notify_cancel():
                try:
                    result.set_result(call())
                except BaseException as error:
                    result.set_exception(error)
            del result, call  # or the last frame would be held until the next call
