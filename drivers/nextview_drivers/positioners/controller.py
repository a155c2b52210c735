"""The serial layer under Grbl and its relatives: a line in, `ok` or `error` out, and a banner at each reset."""

import abc
import asyncio
import contextlib
import errno
import time
from collections.abc import Callable

import attrs

from nextview import DeviceError, DriverContext, Viewpoint, setting
from nextview.rig import Alarm, Leg
from nextview_drivers.hardware import sdk
from nextview_drivers.positioners.position_file import Position, PositionFile
from nextview_drivers.positioners.serial_port import SerialPort
from nextview_drivers.positioners.turntable import TableSettings, Turntable

HOLD, RESET = b"!", b"\x18"
REPLY_S = 3.0
RETRY_S = 1.0
WAS_RESET = "was reset"
_BOOT_S = 2.5  # opening the port resets most boards, and a boot loader must be sent nothing
_SLOW_BOOT_S = 10.0  # as of a board that joins a Wi-Fi network first
_SAME_PLACE_DEG = 1.0  # half a full step of a direct drive
_ALARMS = {
    "ALARM:1": "a limit switch",
    "ALARM:2": "a soft limit: set $20=0",
    "ALARM:3": "a reset in a move",
    "ALARM:9": "no homing switch was found: a stock Grbl homes Z first, so rebuild it with only the table's axis in "
    "HOMING_CYCLE_0, or set home = false and $22=0",
}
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
    """Opening one never moves the table, and never clears an alarm."""

    BANNER: str
    homes = False  # whether it finds its zero by a switch

    def __init__(self, settings: ControllerSettings, context: DriverContext) -> None:
        super().__init__(settings, context)
        self._serialx, self._name, self._baud = sdk("serialx", "serial"), settings.port, settings.baud
        self.units_per_deg = settings.gear_ratio * (-1 if settings.reverse else 1) / self.scale
        self.banner = ""
        self.lost: str | None = None  # why the position is unknown
        self.zero: float | None = 0.0  # the controller's count at the table's zero; None until it is homed
        self.in_motion = False
        self.leg: Leg | None = None  # the sweep that the controller has been sent, until it has come to rest
        self.adrift = False  # a halt left it somewhere short of its goal, and the controller does not say where
        self._file = PositionFile(context.state and context.state / f"{context.rig}.position")
        self._port: SerialPort | None = None
        self._broken: str | None = "is not open"
        self._heard = asyncio.Event()
        self._braking: asyncio.Task[None] | None = None
        self.replies: list[str] = []
        self.halts = self._losses = self._banners = 0
        self._resetting = False  # a banner is expected
        self._prepared = self._has_moved = False

    @abc.abstractmethod
    async def prepare(self) -> float:
        """Make a newly opened controller ready, and give its count."""

    @abc.abstractmethod
    async def brake(self) -> None:
        """Bring a motion to rest, and discard the remainder."""

    async def answers(self) -> bool:
        """Whether a controller that gave no banner can be used without a reset."""
        return False

    def hear(self, line: str) -> None:
        """Take in a line that is neither a reply, an alarm nor a banner."""

    @property
    def needs_zero(self) -> bool:
        """A table that can turn for ever, and has no switch, may take its zero anywhere."""
        return self.homes or self.table.limits_deg is not None

    @property
    def patience_s(self) -> float:
        return 2 * min(self.speed_deg_s / self.acceleration_deg_s2, self.travel_s(360) / 2)  # for braking

    async def open(self) -> None:
        port = SerialPort(self._serialx, self._name, self._baud)
        try:
            await port.open()
        except OSError as error:
            remedy = _REMEDIES.get(error.errno or 0, "check that it is a serial port")
            raise DeviceError(f"cannot open {self._name}: {error.strerror or error}; {remedy}") from None
        before = self._file.load()
        self._port, self._broken, self.lost, self.goal_deg = port, None, before.alarm if before else None, None
        self._banners, self._resetting, self._has_moved, self.adrift = 0, False, False, False
        self._reader = asyncio.create_task(self._read(port))
        booted = await self._wake()
        self._resume(before, await self.prepare(), booted)
        self._prepared = True
        self._remember(insist=True)

    async def close(self) -> None:
        if self._port is None:
            return
        try:
            with contextlib.suppress(DeviceError):
                await self.halt()
        finally:
            self._has_moved = self.in_motion
            self._remember()
            port, self._port, self._broken = self._port, None, "is not open"
            self.in_motion, self._prepared, self.leg = False, False, None
            for task in filter(None, (self._reader, self._braking)):
                task.cancel()
            self._braking = None
            await port.close()

    async def move(self, viewpoint: Viewpoint) -> Viewpoint:
        await self.get_ready()
        await self.before_move()
        return await super().move(viewpoint)

    async def get_ready(self) -> None:
        """For any motion."""
        await self.at_rest()
        self.raise_if_lost()
        self._has_moved = True
        self._remember(insist=True)

    def raise_if_lost(self) -> None:
        self._raise_if_broken()
        if self.lost:
            raise self.alarm()

    async def before_move(self) -> None:
        """The one place where a controller may move of its own accord, since a move has been asked for."""

    async def halt(self) -> None:
        if self.in_motion and not self._broken and not self._braking:
            self.halts += 1
            self.goal_deg, self._braking = None, asyncio.create_task(self._come_to_rest())
            self._announce()
        await self.at_rest()

    async def at_rest(self) -> None:
        """Braking goes on though its caller gives up, since a table that is left in a hold has to be reset."""
        if self._braking:
            await asyncio.shield(self._braking)

    def lose(self, why: str) -> None:
        self.lost, self.goal_deg, self._losses = why, None, self._losses + 1
        self._remember()

    def found(self, zero: float) -> None:
        """The table stands at its zero, where the controller counts `zero`."""
        self.lost, self.zero, self.at_deg, self.goal_deg, self.adrift = None, zero, 0.0, None, False
        self._remember()

    def readings(self) -> dict[str, object]:
        return {
            "firmware": self.banner or "no banner",
            "at_deg": "lost" if self.lost else "not homed yet" if self.zero is None else round(self.at_deg, 2),
            "speed_deg_s": round(self.speed_deg_s, 2),
        }

    async def _come_to_rest(self) -> None:
        try:
            await self.brake()
            self.in_motion = False
        finally:
            self._braking = self.leg = None

    async def _wake(self) -> bool:
        """Wait until it listens, and say whether opening the port restarted it."""
        if await self.within(_BOOT_S, lambda: self._banners):
            return True
        deadline_s = time.monotonic() + _SLOW_BOOT_S - _BOOT_S
        while time.monotonic() < deadline_s:  # what a board is sent while it boots is lost
            if await self.answers() or self._banners:
                return bool(self._banners)
            self.write(RESET)  # the one thing that Grbl hears after a hard limit; its alarm outlasts it
            if await self.within(RETRY_S, lambda: self._banners):
                return False
        raise self.silence("a reset", _SLOW_BOOT_S)

    def _resume(self, before: Position | None, count: float, booted: bool) -> None:
        """Find the zero again, where that is certain. A new one would let the cables wind up."""
        slack, left = _SAME_PLACE_DEG * abs(self.units_per_deg), before.from_zero if before else None
        if not self.needs_zero:
            self.zero, left = 0.0, count
        elif before and left is not None and before.count and not booted and abs(count - before.count) < slack:
            self.zero = before.count - left
        elif self.homes:
            self.zero = None
        elif count == 0 and (before is None or (left is not None and abs(left) < slack)):
            self.zero = -(left or 0.0)
        else:
            self.lost = self.lost or "was reconnected with the table away from its zero"
        self.at_deg = (left or 0.0) / self.units_per_deg

    def _remember(self, insist: bool = False) -> None:
        """From its first move until it closes, the file says that the table may be anywhere, in case of a crash."""
        if not self._prepared:
            return
        from_zero = self.at_deg * self.units_per_deg
        position: Position | None = Position(from_zero, None if self.zero is None else self.zero + from_zero)
        if self.lost and (self.needs_zero or self.lost != WAS_RESET):
            position = Position(alarm=self.lost)
        elif not self.needs_zero:
            position = None
        elif self._has_moved or self.adrift:
            position = Position()
        try:
            self._file.save(position)
        except OSError as error:
            if insist and self.table.limits_deg and not self.homes:
                raise DeviceError(
                    f"cannot keep the table's position in {self._file.path}: {error.strerror}; "
                    "set state in the config to a folder that can be written"
                ) from None

    def write(self, data: bytes) -> None:
        self._raise_if_broken()
        assert self._port
        self._port.write(data)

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
        self.replies.clear()
        halts, losses = self.halts, self._losses
        self.write(line.encode() + b"\n")  # "\r\n" would get two replies
        answered = await self.within(limit_s, lambda: self.replies or self.halts != halts or self._losses != losses)
        if self.halts != halts:
            raise DeviceError("the table was halted")
        if self._losses != losses:
            raise self.alarm()
        if not answered:
            raise self.silence(repr(line), limit_s)
        return self.replies[0]

    async def command(self, line: str, limit_s: float = REPLY_S) -> None:
        if (reply := await self.send(line, limit_s)) != "ok":
            if reply == "error:9" or "alarm" in reply.lower():
                self.lose(self.lost or "is locked by an alarm")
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

    async def _read(self, port: SerialPort) -> None:
        with contextlib.suppress(OSError):
            while lines := await port.lines():
                for line in lines:
                    self._take(line.decode("ascii", "ignore").strip())
                self._announce()
        self._broken = "was unplugged; check its cable"
        self._announce()

    def _take(self, line: str) -> None:
        if line == "ok" or line.startswith("error"):
            self.replies.append(line)
        elif line.startswith("ALARM"):
            self.lose(f"raised {line} ({_ALARMS[line]})" if line in _ALARMS else f"raised {line}")
        elif self.BANNER in line and not line.startswith("["):
            self.banner = line[line.index(self.BANNER) :].partition(" [")[0]
            if self._prepared and not self._resetting:
                self.lose(self.lost or WAS_RESET)
            self._banners, self._resetting = self._banners + 1, False
        else:
            self.hear(line)

    def _announce(self) -> None:
        heard, self._heard = self._heard, asyncio.Event()
        heard.set()
