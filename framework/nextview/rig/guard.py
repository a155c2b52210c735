"""Keeps one device from hanging or crashing a rig, and tracks its health."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable

import attrs

from nextview.base.errors import Alarm, DeviceError, NextviewError, PluginError
from nextview.base.logs import get_logger
from nextview.base.settings import setting
from nextview.plugin.registry import FAILURES
from nextview.rig.devices import Camera, Checking, Patient, Positioner, Unlocking

_CLOSE_S = 2.0

_log = get_logger()


@attrs.frozen
class Timeouts:
    open_s: float = setting(15.0, doc="For a device to open.", low=0.01)
    device_s: float = setting(10.0, doc="For a frame, and for a move beyond twice the costliest one.", low=0.01)
    view_s: float = setting(60.0, doc="For perception to take in one view.", low=0.01)
    prepare_s: float = setting(1800.0, doc="For perception to load a library or to teach an object.", low=0.01)


class Guard:
    def __init__(
        self,
        name: str,
        driver: Camera | Positioner,
        timeouts: Timeouts,
        changed: Callable[[], None],
        label: str | None = None,
    ) -> None:
        self.label = label or f"the {name}"  # names the driver and its package, where the fault is in its code
        self.name, self.driver, self._timeouts, self._changed = name, driver, timeouts, changed
        self.is_open = False
        self.error: NextviewError | None = None
        self._lock = asyncio.Lock()

    @property
    def patience_s(self) -> float:
        return self.driver.patience_s if isinstance(self.driver, Patient) else 0.0

    async def ready(self) -> None:
        """Open the device if it is not open, and have it check itself."""
        if not self.is_open:
            async with self._lock:
                if not self.is_open:
                    async with self._watching("open", self._timeouts.open_s + self.patience_s):
                        try:
                            await self.driver.open()
                        except asyncio.CancelledError:
                            await self.close()
                            raise
                        self.is_open = True
        if isinstance(self.driver, Checking):
            async with self.using("answer", self._timeouts.device_s + self.patience_s):
                await self.driver.check()

    @contextlib.asynccontextmanager
    async def using(self, verb: str, timeout_s: float) -> AsyncIterator[None]:
        """Sole use of the open device. Any failure in the block leaves as a one-line error."""
        async with self._lock:
            if not self.is_open:
                raise self.error or DeviceError(f"the {self.name} is not open")
            async with self._watching(verb, timeout_s):
                yield

    async def unlock(self) -> None:
        """Clear the device's alarm, at a user's request."""
        if not isinstance(self.driver, Unlocking):
            raise NextviewError(f"this {self.name} has no alarm to clear")
        with contextlib.suppress(Alarm):
            await self.ready()
        async with self.using("unlock", self._timeouts.open_s + self.patience_s):
            await self.driver.unlock()
        self.report(None)

    def report(self, error: NextviewError | None) -> None:
        before, self.error = self.error, error
        if str(before) != str(error):
            self._changed()

    async def close(self) -> None:
        self.is_open = False
        try:
            async with asyncio.timeout(_CLOSE_S + self.patience_s):
                await self.driver.close()
        except FAILURES as error:
            _log.debug("a device did not close", device=self.name, cause=repr(error))

    @contextlib.asynccontextmanager
    async def _watching(self, verb: str, timeout_s: float) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(timeout_s):
                yield
        except FAILURES as cause:
            if isinstance(cause, NextviewError) and not isinstance(cause, DeviceError | PluginError) and self.is_open:
                raise  # a refusal, or a bad file: the device itself is well
            if isinstance(cause, NextviewError):
                error = cause
            elif isinstance(cause, TimeoutError):
                error = DeviceError(f"the {self.name} did not {verb} within {timeout_s:.3g} s; check its cable")
            else:
                error = DeviceError(f"{self.label} failed to {verb}: {cause!r}")
            self.report(error)
            if not (isinstance(error, Alarm) and self.is_open):
                await self.close()
            if error is cause:
                raise
            raise error from cause
