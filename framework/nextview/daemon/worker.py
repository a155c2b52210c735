"""Perception in a child process, so that a plugin can neither freeze the event loop nor crash the daemon."""

import asyncio
import contextlib
import functools
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from multiprocessing.connection import Connection, Listener
from typing import Any, cast

from nextview.base import logs
from nextview.base.errors import NextviewError, PluginError
from nextview.core.messages import Request
from nextview.core.views import Frame, Setup, Viewpoint
from nextview.library.store import Library
from nextview.pipeline.search import Step
from nextview.plugin.method import MethodChoice
from nextview.rig import DeviceThread, Timeouts


class _Died(PluginError):
    """The process ended by itself, or somebody killed it."""


class _Child:
    """Not a `multiprocessing.Process`, which would run the main script again, and get the terminal's Ctrl-C."""

    def __init__(self) -> None:
        self._open = contextlib.ExitStack()
        address = None  # Windows names a pipe
        if os.name == "posix":  # a socket's path may have only about 100 bytes, which TMPDIR can exceed
            address = self._open.enter_context(tempfile.TemporaryDirectory(prefix="nextview-", dir="/tmp")) + "/worker"
        self._listener = self._open.enter_context(Listener(address))
        # -P keeps the working folder off its path.
        command = [sys.executable, "-P", "-m", "nextview.daemon.perceiver", str(self._listener.address)]
        self.process = self._open.enter_context(
            subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, start_new_session=True)
        )
        self.thread = DeviceThread("perception")
        self.loaded: str | None = None  # the library's revision
        self.failed = False  # a call has failed since the library was last looked at

    @functools.cached_property
    def _connection(self) -> Connection:
        assert self.process.stdout
        if not self.process.stdout.read():  # it has died, and `accept` would wait for ever
            raise EOFError
        connection = self._open.enter_context(self._listener.accept())
        self._listener.close()
        connection.send(logs.options)
        return connection

    def exchange(self, name: str, arguments: tuple[object, ...]) -> Any:
        self._connection.send((name, arguments))
        return self._connection.recv()

    async def end(self) -> None:
        self.process.kill()
        await self.thread.finish(self._open.close)


class Worker:
    """A `loop.Perception`. A process that dies or hangs is ended, and the next `load` starts another."""

    def __init__(self, choice: MethodChoice, timeouts: Timeouts, on_change: Callable[[], object]) -> None:
        self._choice, self._timeouts, self._on_change = choice, timeouts, on_change
        self._child: _Child | None = None
        self._snapshot: tuple[Library, bool]  # as `load` was last given it
        self._loading = asyncio.Lock()
        self.error: NextviewError | None = None
        self.extractors: tuple[str, ...] = ()
        self.damage: NextviewError | None = None  # names the objects that cannot be read; runs go on

    def start(self) -> _Child:
        self._child = self._child or _Child()
        return self._child

    async def load(self, library: Library, has_depth: bool) -> None:
        """Have a live process ready for this snapshot of the library. Quick when nothing has changed."""
        async with self._loading:
            self._snapshot = library, has_depth
            if self._child and self._child.process.poll() is not None:
                await self.close()
            child = self.start()
            try:
                failed, child.failed = child.failed, False
                if child.loaded and (failed or self.damage) and await self.call("outdated", failed, patient=True):
                    child.loaded = None
                if library.entries and child.loaded != library.revision:
                    child.loaded = None
                    # Patient, as a first start may download a model.
                    self.extractors, damage = await self.call("load", library, self._choice, has_depth, patient=True)
                    child.loaded, self.damage = library.revision, NextviewError(damage) if damage else None
                    self._on_change()
                elif self.damage and not library.entries:
                    child.loaded = self.damage = None
                    self._on_change()
            except NextviewError as error:
                self._report(error)
                raise
            self._report(None)

    async def begin(self, setup: Setup, request: Request) -> Step:
        """A process that dies before the first view has lost nothing, so another takes its place."""
        with contextlib.suppress(_Died):
            return cast(Step, await self.call("begin", setup, request))
        await self.load(*self._snapshot)
        return cast(Step, await self.call("begin", setup, request))

    async def observe(self, frame: Frame, viewpoint: Viewpoint, last: bool) -> Step:
        return cast(Step, await self.call("observe", frame, viewpoint, last))

    async def refuse(self, viewpoint: Viewpoint, last: bool) -> Step:
        return cast(Step, await self.call("refuse", viewpoint, last))

    async def call(self, name: str, *arguments: object, patient: bool = False) -> Any:
        """Call a method of the `Perceiver`."""
        child, limit_s = self._child, self._timeouts.prepare_s if patient else self._timeouts.view_s
        if child is None:
            raise self.error or PluginError("the perception process is not running")
        try:
            async with asyncio.timeout(limit_s):
                reply = await child.thread.call(child.exchange, name, arguments)
        except (OSError, EOFError) as cause:
            if self._child is child:
                await self.close()
            hung = isinstance(cause, TimeoutError)
            how = f"gave no answer in {limit_s:g} s" if hung else f"died with status {child.process.returncode}"
            error = (PluginError if hung else _Died)(f"the perception process {how}, and is being restarted")
            self._report(error)
            raise error from None
        if isinstance(reply, NextviewError):
            child.failed = True
            raise reply
        return reply

    async def close(self) -> None:
        child, self._child = self._child, None
        if child:
            await child.end()

    def _report(self, error: NextviewError | None) -> None:
        before, self.error = self.error, error
        if str(before) != str(error):
            self._on_change()
