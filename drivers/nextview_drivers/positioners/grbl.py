"""A turntable on one axis of Grbl 1.1 or grblHAL. Stored settings are read, and never written."""

import asyncio
import contextlib
import re
import time
from typing import Literal

import attrs

from nextview import DeviceError, DriverContext, setting
from nextview_drivers.positioners.controller import HOLD, REPLY_S, Controller, ControllerSettings

_POLL_S = 0.2  # the fastest that Grbl should be asked for its status
_REPORTS_PER_OFFSET = 30
_BRAKE_S = 1.5
_HOME_S = 90.0
_JOG_CANCEL = b"\x85"
_OFF_GOAL_DEG = 2.0  # more than a full step of a direct drive
_AXES = "XYZA"


@attrs.frozen
class GrblSettings(ControllerSettings):
    axis: Literal["X", "Y", "Z", "A"] = setting("X", doc="The table's axis. Only grblHAL has A.")
    home: bool = setting(False, doc="Find the homing switch on connecting, and take that as zero.")


class Grbl(Controller):
    """Zero is the controller's machine zero, or where the table stands after homing or unlocking."""

    BANNER = "Grbl"

    def __init__(self, settings: GrblSettings, context: DriverContext) -> None:
        super().__init__(settings, context)
        self._settings, self._axis = settings, _AXES.index(settings.axis)
        self.homes = settings.home
        self.patience_s = _HOME_S if settings.home else 0.0
        self._stored: dict[int, float] = {}
        self._report: dict[str, str] = {}  # the last status report's fields
        self._state, self._asked_s = "", 0.0
        self._zero = 0.0
        self._offset: float | None = None  # the work offset, which only some reports carry
        self._homing = False

    async def prepare(self, booted: bool) -> None:
        self._zero, self._offset = 0.0, None
        for _ in range(_REPORTS_PER_OFFSET):
            await self._status()
            if "WPos" not in self._report or self._offset is not None:
                break
        if self._state.startswith(("Run", "Hold", "Jog")):  # left so by a program that was killed
            await self.brake()
        await self.send("")  # ends a half-sent line, and grblHAL's repeating of its last error
        if await self.send("$$") != "ok":
            await self.send("")
        per_deg = abs(self.units_per_deg)
        if top_rate := self._stored.get(110 + self._axis):
            self.speed_deg_s = min(self._settings.speed_deg_s, top_rate / 60 / per_deg)
        if acceleration := self._stored.get(120 + self._axis):
            self.acceleration_deg_s2 = acceleration / per_deg
        if self._settings.home:
            await self._find_zero()
        self._locate()

    def hear(self, line: str) -> None:
        if stored := re.fullmatch(r"\$(\d+)=(-?\d+\.?\d*)( .*)?", line):
            self._stored[int(stored[1])] = float(stored[2])
        elif line.startswith("<") and line.endswith(">"):
            self._state, *fields = line[1:-1].split("|")
            self._report = {name: value for name, _, value in (field.partition(":") for field in fields)}

    async def check(self) -> None:
        reported = self.lost
        if self.lost or not self._state or time.monotonic() > self._asked_s + _POLL_S:
            try:
                await self._status()
            except DeviceError:
                if not self.lost:  # after a hard limit, Grbl is silent until it is reset
                    raise
                self.write(b"")  # but one that is unplugged must be opened again
                raise self.alarm() from None
        if self._state.startswith("Alarm"):
            self.lost = self.lost or "is locked by an alarm"
        elif reported and not (self._settings.home or self._settings.limits_deg):
            self.lost = None  # a table that can turn for ever may take its zero anywhere
        if self.lost:
            raise self.alarm()
        if not self._state.startswith("Idle"):
            raise DeviceError(f"the controller is in the state {self._state}, not Idle; check its hold and door inputs")
        self._locate()

    async def turn(self, goal_deg: float) -> None:
        if self.lost:
            raise self.alarm()
        # Relative, so that no work offset matters. It starts from the measured position, so rounding does not add up.
        distance, feed = (goal_deg - self.at_deg) * self.units_per_deg, self.speed_deg_s * abs(self.units_per_deg) * 60
        self.in_motion = True
        await self.command(f"G21 G91 G1 {self._settings.axis}{distance:.4f} F{feed:.2f}")
        await self.command("G4 P0", self.patience_for(goal_deg))  # `ok` to a move only means that it is queued
        self.in_motion, self.at_deg = False, goal_deg

    async def measure(self) -> None:
        goal_deg = self.at_deg
        await self._status()
        if self.lost:
            raise self.alarm()
        self._locate()
        if abs(self.at_deg - goal_deg) > _OFF_GOAL_DEG:
            raise DeviceError(f"the controller stopped at {self.at_deg:.1f} degrees, not at {goal_deg:.1f}")

    async def halt(self) -> None:
        if not self.in_motion:
            with contextlib.suppress(DeviceError):
                self.write(_JOG_CANCEL)  # a hold would leave an idle Grbl waiting for a resume
        await super().halt()

    async def brake(self) -> None:
        self.write(HOLD)
        if self.lost:
            return
        if not self._homing:  # which ignores a hold
            deadline_s = time.monotonic() + _BRAKE_S
            await self._status()
            while self._state.startswith(("Run", "Hold:1", "Jog")) and time.monotonic() < deadline_s:
                await self._status()
        await self.reset()
        await self._status()
        self._locate()

    async def unlock(self) -> None:
        await self.reset()
        await self._find_zero()

    async def _find_zero(self) -> None:
        self._homing = self.in_motion = self._settings.home
        await self.command("$H" if self._homing else "$X", _HOME_S if self._homing else REPLY_S)
        self._homing = self.in_motion = False
        await self._status()
        self.lost, self._zero, self.at_deg = None, self._position(), 0.0

    async def _status(self) -> None:
        await asyncio.sleep(self._asked_s + _POLL_S - time.monotonic())
        self._state, self._asked_s = "", time.monotonic()
        self.write(b"?")
        if not await self.within(REPLY_S, lambda: self._state):
            raise self.silence("a status request", REPLY_S)
        if "WCO" in self._report:
            self._offset = self._number("WCO")

    def _position(self) -> float:
        position = self._number("MPos") if "MPos" in self._report else self._number("WPos") + (self._offset or 0)
        return position * (25.4 if self._stored.get(13) else 1)  # $13: reports are in inches

    def _number(self, field: str) -> float:
        try:
            return float(self._report[field].split(",")[self._axis])
        except (KeyError, IndexError, ValueError):
            raise DeviceError(
                f"the controller reports no {self._settings.axis} axis; it must be Grbl 1.1 or later"
            ) from None

    def _locate(self) -> None:
        before_deg, self.at_deg = self.at_deg, (self._position() - self._zero) / self.units_per_deg
        if abs(self.at_deg - before_deg) > _OFF_GOAL_DEG:
            self.goal_deg = None
