"""The serial layer under Grbl and its relatives: a line in, `ok` or `error` out, and a banner at each reset."""

import abc
import asyncio
import contextlib
import errno
from collections.abc import Callable
from typing import Any

import attrs

from nextview import DeviceError, DriverContext, setting
from nextview.rig import Alarm
from nextview_drivers.hardware import sdk
from nextview_drivers.positioners.turntable import TableSettings, Turntable

HOLD, RESET = b"!", b"\x18"
REPLY_S = 3.0
_BOOT_S = 2.5  # opening the port resets most boards
_REMEDIES = {
    errno.ENOENT: "check the cable, and the port's name (see /dev/serial/by-id/)",
    errno.EACCES: "join the group that owns it, as with: sudo usermod -aG dialout $USER; then log in again",
    errno.EBUSY: "another program has it open",
    errno.EAGAIN: "another program has it open",
}


@attrs.frozen
class ControllerSettings(TableSettings):
    port: str = setting("/dev/ttyUSB0", doc="The serial port. A name under /dev/serial/by-id/ survives replugging.")
    baud: int = setting(115200, doc="The port's speed.", low=300)
    gear_ratio: float = setting(1.0, doc="The controller's units for each degree of the table.", low=1e-4, high=1e4)
    reverse: bool = setting(False, doc="The controller's positive direction is clockwise from above.")


class Controller(Turntable):
    BANNER: str
    homes = False  # whether it finds its zero by a switch

    def __init__(self, settings: ControllerSettings, context: DriverContext) -> None:
        super().__init__(settings, context)
        self._serialx, self._name, self._baud = sdk("serialx", "serial"), settings.port, settings.baud
        self.units_per_deg = settings.gear_ratio * (-1 if settings.reverse else 1) / self.scale
        self.banner = ""
        self.lost: str | None = None  # why the position is unknown
        self.in_motion = False
        self._port: Any = None
        self._broken: str | None = "is not open"
        self._heard = asyncio.Event()
        self._halting = asyncio.Lock()
        self._replies: list[str] = []
        self._halts = 0
        self._resetting = False  # a banner is expected

    @abc.abstractmethod
    async def prepare(self, booted: bool) -> None:
        """Make a newly opened controller ready."""

    @abc.abstractmethod
    async def brake(self) -> None:
        """Bring a motion to rest, and discard the remainder."""

    def hear(self, line: str) -> None:
        """Take in a line that is neither a reply, an alarm nor a banner."""

    async def open(self) -> None:
        port = self._serialx.async_serial_for_url(self._name, baudrate=self._baud)
        try:
            await port.open()
        except OSError as error:
            remedy = _REMEDIES.get(error.errno or 0, "check that it is a serial port")
            raise DeviceError(f"cannot open {self._name}: {error.strerror or error}; {remedy}") from None
        self._port, self._broken, self.lost, self.goal_deg, self._resetting = port, None, None, None, True
        self._reader = asyncio.create_task(self._read(port))
        booted = await self.within(_BOOT_S, lambda: not self._resetting)
        self._resetting = False
        before_deg = self.at_deg
        await self.prepare(booted)
        if self.table.limits_deg and not self.homes and before_deg and abs(self.at_deg - before_deg) > 1:
            self.lost = "was reconnected"  # a new zero would let the cables wind up

    async def close(self) -> None:
        if self._port is None:
            return
        try:
            with contextlib.suppress(DeviceError):
                await self.halt()
        finally:
            port, self._port, self._broken, self.in_motion = self._port, None, "is not open", False
            self._reader.cancel()
            with contextlib.suppress(OSError):
                await port.close()

    async def halt(self) -> None:
        async with self._halting:
            if self.in_motion and not self._broken:
                self._halts += 1
                self.goal_deg = None
                await self.brake()
                self.in_motion = False

    def readings(self) -> dict[str, object]:
        return {
            "firmware": self.banner or "no banner",
            "at_deg": round(self.at_deg, 2),
            "speed_deg_s": self.speed_deg_s,
        }

    def write(self, data: bytes) -> None:
        self._raise_if_broken()
        self._port.write_nowait(data)

    async def within(self, limit_s: float, condition: Callable[[], object]) -> bool:
        """Wait for a line that makes the condition true."""
        try:
            async with asyncio.timeout(limit_s):
                while not condition():
                    self._raise_if_broken()
                    await self._heard.wait()
        except TimeoutError:
            return False
        return True

    async def send(self, line: str, limit_s: float = REPLY_S) -> str:
        """Send a line, and return `ok` or the error."""
        self._replies.clear()
        halts, lost = self._halts, self.lost
        self.write(line.encode() + b"\n")  # "\r\n" would get two replies
        answered = await self.within(limit_s, lambda: self._replies or self._halts != halts or self.lost != lost)
        if self._halts != halts:
            raise DeviceError("the table was halted")
        if self.lost != lost:
            raise self.alarm()
        if not answered:
            raise self.silence(repr(line), limit_s)
        return self._replies[0]

    async def command(self, line: str, limit_s: float = REPLY_S) -> None:
        if (reply := await self.send(line, limit_s)) != "ok":
            if reply == "error:9" or "alarm" in reply.lower():
                self.lost = self.lost or "is locked by an alarm"
                raise self.alarm()
            raise DeviceError(f"the controller on {self._name} answered {line!r} with {reply}")

    async def reset(self) -> None:
        """A soft reset. It empties the controller's queue, and keeps the position of a table that is still."""
        self._resetting = True
        self.write(RESET)
        if not await self.within(REPLY_S, lambda: not self._resetting):
            raise self.silence("a reset", REPLY_S)

    def patience_for(self, goal_deg: float) -> float:
        return 2 * self.travel_s(goal_deg - self.at_deg) + REPLY_S

    def alarm(self) -> Alarm:
        return Alarm(
            f"the controller on {self._name} {self.lost}, so its position is lost; free the table, unwind any cables, "
            "and send request/unlock, or run nextview doctor --unlock"
        )

    def silence(self, what: str, limit_s: float) -> DeviceError:
        return DeviceError(
            f"the controller on {self._name} did not answer {what} within {limit_s:.1f} s; "
            "check its power, the baud rate and the driver"
        )

    def _raise_if_broken(self) -> None:
        if self._broken:
            raise DeviceError(f"the controller on {self._name} {self._broken}")

    async def _read(self, port: Any) -> None:
        with contextlib.suppress(OSError, ValueError):  # ValueError: endless noise with no end of line
            while data := await port.readline():
                line = data.decode("ascii", "ignore").strip()
                if line == "ok" or line.startswith("error"):
                    self._replies.append(line)
                elif line.startswith("ALARM"):
                    self.lost = f"raised {line}"
                elif self.BANNER in line and not line.startswith("["):
                    self.banner = line[line.index(self.BANNER) :].partition(" [")[0]
                    self.lost = self.lost if self._resetting else self.lost or "was reset"
                    self._resetting = False
                else:
                    self.hear(line)
                if self.lost:
                    self.goal_deg = None
                self._announce()
        self._broken = "was unplugged; check its cable"
        self._announce()

    def _announce(self) -> None:
        heard, self._heard = self._heard, asyncio.Event()
        heard.set()
