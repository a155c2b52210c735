"""A turntable on one axis of Grbl 1.1 or grblHAL. Stored settings are read, and never written."""

import asyncio
import contextlib
import math
import re
import time
from collections.abc import Iterator
from typing import Literal

import attrs
import numpy as np

from nextview import DeviceError, DriverContext, setting
from nextview.rig import Diagnosis, Motion
from nextview_drivers.positioners.controller import HOLD, REPLY_S, RETRY_S, WAS_RESET, Controller, ControllerSettings

_POLL_S = 0.2  # the fastest that Grbl should be asked for its status
_REPORTS_PER_OFFSET = 30
_BRAKING_S = {"Run": 1.0, "Jog": 1.0, "Hold:1": 60.0}  # how long after a hold it may stay in each state of motion
_SLOW_BRAKING_S = 1.0
_HOME_S = 90.0
_JOG_CANCEL = b"\x85"
_OFF_GOAL_DEG = 2.0  # more than a full step of a direct drive
_PROMPT_S = 0.03  # a report that took longer to come tells too little of when it was true
_ASTRAY_S = 0.25  # by how much a sweep may be ahead or behind
_AXES = "XYZA"
_FACTORY_STEPS = 250
_MOST_REPORTED = 2_147_483.0  # thousandths in 32 bits
_MOST_COUNT = 1e6  # units or degrees; its 32-bit floats still tell 0.06 apart there
_MOST_STEPS = 1e9  # half of what it can count
_LOCKED = "is locked by an alarm"
_HOMING_OFF = "home = true, but the controller has homing off; set $22=1, or home = false"


@attrs.frozen
class GrblSettings(ControllerSettings):
    axis: Literal["X", "Y", "Z", "A"] = setting("X", doc="The table's axis. Only grblHAL has A.")
    home: bool = setting(False, doc="Find the homing switch before the first move, and take that as zero.")


class Grbl(Controller):
    """Zero is where homing ends. Without a switch, it is where the table first stood, or was last unlocked."""

    BANNER = "Grbl"

    def __init__(self, settings: GrblSettings, context: DriverContext) -> None:
        super().__init__(settings, context)
        self._settings, self._axis = settings, _AXES.index(settings.axis)
        self.homes = settings.home
        self._stored: dict[int, float] = {}
        self._report: dict[str, str] = {}  # the last status report's fields
        self._state, self._asked_s = "", 0.0
        self._offset: float | None = None  # the work offset, which only some reports carry
        self._homing = False
        self._strays: list[tuple[float, float]] = []  # each report's time in a sweep, and its degrees from the leg

    @property
    def patience_s(self) -> float:
        return super().patience_s + _HOME_S * self.homes

    async def answers(self) -> bool:
        self._state = ""
        self.write(b"?")
        return await self.within(RETRY_S, lambda: self._state)

    async def prepare(self) -> float:
        self._offset, self._homing = None, False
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
        count = round(self._position(), 2)  # WPos and WCO are rounded apart
        if abs(count) >= _MOST_REPORTED:
            raise DeviceError("the controller has counted further than it can report; switch it off and on")
        # With $22=1 it starts locked, at a count of 0, and homing is the way out. Any other lock is an alarm.
        if self._state.startswith("Alarm") and (count or not self.homes):
            self.lose(self.lost or _LOCKED)
        return count

    def hear(self, line: str) -> None:
        if stored := re.fullmatch(r"\$(\d+)=(-?\d+\.?\d*)( .*)?", line):
            self._stored[int(stored[1])] = float(stored[2])
        elif line.startswith("<") and line.endswith(">"):
            self._state, *fields = line[1:-1].split("|")
            self._report = {name: value for name, _, value in (field.partition(":") for field in fields)}

    async def check(self) -> None:
        await self.at_rest()
        self.write(b"")  # raises if it was unplugged
        if self.lost and (self.needs_zero or self.lost != WAS_RESET):
            raise self.alarm()  # without asking: after a hard limit, Grbl is silent until it is reset
        if self.lost or not self._state or time.monotonic() > self._asked_s + _POLL_S:
            await self._status()
        locked = self._state.startswith("Alarm")
        if locked and self.zero is not None:
            self.lose(self.lost if self.lost and self.lost != WAS_RESET else _LOCKED)
        elif self.lost == WAS_RESET and not self.needs_zero:
            self.found(0.0)
        if self.lost:
            raise self.alarm()
        if not (locked or self._state.startswith("Idle")):
            raise DeviceError(f"the controller is in the state {self._state}, not Idle; check its hold and door inputs")
        self._locate()

    def readings(self) -> dict[str, object]:
        numbers = (1, 20, 22, 100 + self._axis, 110 + self._axis, 120 + self._axis)
        return super().readings() | {f"${n}": f"{self._stored[n]:g}" for n in numbers if n in self._stored}

    def diagnose(self) -> Iterator[Diagnosis]:
        stored, settings, steps = self._stored, self._settings, f"${100 + self._axis}"
        if stored.get(100 + self._axis) == _FACTORY_STEPS and settings.gear_ratio == 1 and self.scale == 1:
            yield Diagnosis(
                f"{steps} is the factory's {_FACTORY_STEPS}, so a move of 20 degrees would turn a direct drive by 562; "
                f"set it to the steps for one degree of the table, as {steps}=8.889 for 200 steps at 1/16",
                fault=True,
            )
        if self.homes and stored.get(22) == 0:
            yield Diagnosis(_HOMING_OFF, fault=True)
        elif self.zero is None and not self.lost:
            yield Diagnosis(
                "the table homes before its first move; try that now with --unlock. A stock Grbl homes Z first, and "
                f"must be rebuilt with only {settings.axis} in HOMING_CYCLE_0"
            )
        if stored.get(22) and not self.homes:
            yield Diagnosis("with $22=1, every start of the controller locks it; set $22=0, or home = true")
        if stored.get(20):
            yield Diagnosis("soft limits raise an alarm in the middle of a turn; set $20=0, and use limits_deg")
        if self.speed_deg_s < settings.speed_deg_s:
            needed = settings.speed_deg_s * abs(self.units_per_deg) * 60
            yield Diagnosis(f"the speed is capped; for speed_deg_s, set ${110 + self._axis}={needed:.0f}")
        if (braking_s := self.speed_deg_s / self.acceleration_deg_s2) > _SLOW_BRAKING_S:
            yield Diagnosis(f"a stop from full speed takes {braking_s:.1f} s; raise ${120 + self._axis}")
        if stored.get(1, 255) != 255 and self.needs_zero:
            yield Diagnosis("the motor is released after each move, so the table can be pushed unseen; set $1=255")

    async def before_move(self) -> None:
        if self.zero is None:
            await self._home()

    def route(self, from_deg: float, angle_deg: float) -> float | None:
        """Once the count is large, it goes the long way round, since only a restart could set the count back."""
        goal_deg = super().route(from_deg, angle_deg)
        if goal_deg is None or self.table.limits_deg or abs(goal_deg - from_deg) < _OFF_GOAL_DEG / 2:
            return goal_deg
        start, end = ((self.zero or 0.0) + each * self.units_per_deg for each in (from_deg, goal_deg))
        too_far = abs(end) > max(self._most_count, abs(start))
        return goal_deg - math.copysign(360, goal_deg - from_deg) if too_far else goal_deg

    @property
    def _most_count(self) -> float:
        steps = self._stored.get(100 + self._axis) or 1
        return min(_MOST_COUNT * min(1, abs(self.units_per_deg)), _MOST_STEPS / steps)

    @property
    def motion(self) -> Motion | None:
        """None once the count is large, since only moves know to go the long way round."""
        count = (self.zero or 0.0) + self.at_deg * self.units_per_deg
        return self.sweeping(_POLL_S / 2) if abs(count) < 0.99 * self._most_count else None

    async def sweep(self, goal_deg: float, speed_deg_s: float) -> None:
        """As a jog, which can be cancelled without a reset."""
        await self.get_ready()
        leg, self._strays, self.in_motion = self.setting_out(goal_deg, speed_deg_s), [], True
        await self.command(f"$J=G21 G91 {self._words(goal_deg, leg.speed_deg_s)}")
        self.leg = attrs.evolve(leg, start_s=time.monotonic())

    async def angle_at(self, time_s: float) -> float:
        """By the clock, corrected by a report five times a second at most."""
        self.raise_if_lost()
        if (leg := self.leg) is None:
            return self.at_deg
        if time.monotonic() > self._asked_s + _POLL_S:
            await self._status()
            self.raise_if_lost()
            answered_s, at_deg = time.monotonic(), (self._position() - (self.zero or 0.0)) / self.units_per_deg
            self._refuse_stray(at_deg, leg.angle_at(self._asked_s), leg.angle_at(answered_s), leg.speed_deg_s)
            if self._state.startswith("Idle") and abs(at_deg - leg.to_deg) > _OFF_GOAL_DEG < abs(at_deg - leg.from_deg):
                raise DeviceError("the controller stopped in the middle of a turn; check its hold and door inputs")
            if answered_s < self._asked_s + _PROMPT_S:
                self._strays.append((self._asked_s, at_deg - leg.angle_at(self._asked_s)))
        return leg.angle_at(time_s) + float(np.interp(time_s, *np.transpose(self._strays)) if self._strays else 0)

    async def end_sweep(self) -> None:
        self.raise_if_lost()
        if leg := self.leg:
            rest_deg = leg.braked(time.monotonic()).to_deg
            await self.halt()
            self.raise_if_lost()
            self._refuse_stray(self.at_deg, rest_deg, rest_deg, leg.speed_deg_s)

    def _refuse_stray(self, at_deg: float, first_deg: float, last_deg: float, speed_deg_s: float) -> None:
        """Somebody who has stopped the table at the controller must not see it set out again."""
        low, high = sorted((first_deg, last_deg))
        if max(low - at_deg, at_deg - high) > _OFF_GOAL_DEG + _ASTRAY_S * speed_deg_s or not self._state.startswith(
            ("Jog", "Idle")
        ):
            raise DeviceError(
                f"the controller is in the state {self._state} at {at_deg:.0f} degrees, when it should be at "
                f"{first_deg:.0f}; check its hold and door inputs"
            )

    def _words(self, goal_deg: float, speed_deg_s: float) -> str:
        """Relative, so that no work offset matters; and from the measured position, so rounding does not add up."""
        distance, feed = (goal_deg - self.at_deg) * self.units_per_deg, speed_deg_s * abs(self.units_per_deg) * 60
        return f"{self._settings.axis}{distance:.4f} F{feed:.2f}"

    async def turn(self, goal_deg: float) -> None:
        if self.lost:
            raise self.alarm()
        self.in_motion = True
        await self.command(f"G21 G91 G1 {self._words(goal_deg, self.speed_deg_s)}")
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

    async def _cancel_jog(self, braking_s: float) -> bool:
        """Whether that has brought it to rest."""
        self.write(_JOG_CANCEL)
        deadline_s = time.monotonic() + 2 * braking_s + _BRAKING_S["Jog"]
        await asyncio.sleep(braking_s + _PROMPT_S)
        while not self.lost and time.monotonic() < deadline_s:
            await self._status()
            if not self._state.startswith("Jog"):
                return self._state.startswith("Idle")
            self.write(_JOG_CANCEL)
        return False

    async def brake(self) -> None:
        leg = self.leg
        if leg and await self._cancel_jog(abs(leg.speed_at(time.monotonic())) / leg.acceleration_deg_s2):
            self._locate()
            return
        self.write(HOLD)
        if self.lost and not self._homing:
            return
        held = False
        if not self._homing:  # which ignores a hold
            started_s = time.monotonic()
            await self._status()
            # A reset loses the position of a table that moves, but is the last way to stop one that will not brake.
            while time.monotonic() < started_s + _BRAKING_S.get(self._state, 0):
                self.write(HOLD)
                await self._status()
            held = self._state == "Hold:0"
        self._homing = False
        await self.reset()
        await self._status()
        if held and self._stored.get(22) and self._state.startswith("Alarm") and not self.lost:
            await self.command("$X")  # only our own reset has locked it, and the table was still
            await self._status()
        self._locate()

    async def unlock(self) -> None:
        await self.at_rest()
        if self.lost or self.homes:
            await self.reset()
            await (self._home() if self.homes else self._take_zero())

    async def _take_zero(self) -> None:
        await self.command("$X")
        await self._status()
        self.found(self._position())

    async def _home(self) -> None:
        self._homing = self.in_motion = True
        if (reply := await self.send("$H", _HOME_S)) != "ok":
            self._homing = self.in_motion = False
            await self.send("")
            raise DeviceError(_HOMING_OFF if reply == "error:5" else f"the controller answered '$H' with {reply}")
        self._homing, halts = False, self.halts
        await self._status()
        if self.halts != halts:
            raise DeviceError("the table was halted")
        self.in_motion = False
        self.found(self._position())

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
        if self.zero is None:
            return
        before_deg, self.at_deg = self.at_deg, (self._position() - self.zero) / self.units_per_deg
        if abs(self.at_deg - before_deg) > _OFF_GOAL_DEG:
            self.goal_deg = None
