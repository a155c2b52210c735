"""The Ciclop scanner's turntable, with the Horus firmware."""

import asyncio
import contextlib
import time

import attrs

from nextview import DeviceError, DriverContext
from nextview.rig import Alarm, Motion
from nextview_drivers.positioners.controller import HOLD, WAS_RESET, Controller, ControllerSettings

_ACCELERATION_DEG_S2 = 180.0  # the firmware's default
_BRAKING_MARGIN = 1.2
_DEAF_S = 0.1  # well over the 4 ms after a G1 in which it ignores a hold
_RESTART_S = 0.1  # for a reset, and the move that makes its position exact again
_MOST_DEG = 36_000  # it counts in 32-bit floats, which lose whole steps after some thousand turns


@attrs.frozen
class CiclopSettings(ControllerSettings):
    pass


class Ciclop(Controller):
    """Zero is where the table stands on connecting. The pose reported is the one that the controller acknowledged."""

    BANNER = "Horus"

    def __init__(self, settings: CiclopSettings, context: DriverContext) -> None:
        super().__init__(settings, context)
        self.acceleration_deg_s2 = _ACCELERATION_DEG_S2 / abs(self.units_per_deg)
        self._started_s = 0.0

    async def prepare(self) -> float:
        if not self.lost:
            with contextlib.suppress(Alarm):  # which `check` reports
                await self._count_from_here()
        return 0.0

    async def check(self) -> None:
        await self.at_rest()
        self.write(b"")  # raises if it was unplugged
        if self.lost == WAS_RESET and not self.needs_zero:
            await self._count_from_here()
            self.found(0.0)
        if self.lost:
            raise self.alarm()

    async def before_move(self) -> None:
        if abs(self.at_deg) > _MOST_DEG and not (self.needs_zero or self.adrift):
            await self.command("G50")
            self.at_deg, self.goal_deg = self.at_deg % 360, None
            self.zero = -self.at_deg * self.units_per_deg

    async def turn(self, goal_deg: float) -> None:
        if self.lost:
            raise self.alarm()
        line = self._line(goal_deg, self.speed_deg_s)
        self.in_motion, self._started_s = True, time.monotonic()
        await self.command(line, self.patience_for(goal_deg) + self.travel_s(180))  # a halt leaves `at_deg` behind
        self.in_motion, self.adrift, self.at_deg = False, False, goal_deg

    @property
    def motion(self) -> Motion:
        braking_s = self.speed_deg_s / self.acceleration_deg_s2
        return self.sweeping((_BRAKING_MARGIN - 1) * braking_s + 2 * _DEAF_S + _RESTART_S)

    async def sweep(self, goal_deg: float, speed_deg_s: float) -> None:
        await self.get_ready()
        if self.adrift:  # or each estimate of where it braked would add to the error of the last
            await self.turn(self.at_deg)
        self.leg = leg = self.setting_out(goal_deg, speed_deg_s)
        self.in_motion, self._started_s = True, leg.start_s
        self.replies.clear()
        self.write(self._line(goal_deg, leg.speed_deg_s).encode() + b"\n")

    async def angle_at(self, time_s: float) -> float:
        """By the clock, since it reports no position."""
        self.raise_if_lost()
        if self.leg is None:
            return self.at_deg
        if self.replies and (self.replies != ["ok"] or time.monotonic() < self.leg.end_s - _DEAF_S):
            raise DeviceError(f"the controller ended its sweep early, with {self.replies[0]}")
        return self.leg.angle_at(time_s)

    async def end_sweep(self) -> None:
        await self.angle_at(time.monotonic())
        await self.halt()

    def _line(self, goal_deg: float, speed_deg_s: float) -> str:
        """F is in degrees a second, and `ok` comes when the motion has ended."""
        goal = goal_deg * self.units_per_deg + (self.zero or 0.0)
        return f"G1 X{goal:.3f} F{speed_deg_s * abs(self.units_per_deg):.2f}"

    async def brake(self) -> None:
        self.adrift = True
        if self.leg:
            self.at_deg = self.leg.braked(time.monotonic()).to_deg
        self.write(HOLD)
        if not self.lost:
            await asyncio.sleep(_DEAF_S)
            self.write(HOLD)
            # It has no report of being still. It cannot take longer to brake than it has had to speed up.
            await asyncio.sleep(
                min(self.patience_s / 2, time.monotonic() - self._started_s) * _BRAKING_MARGIN + _DEAF_S
            )
            await self.reset()  # goals are absolute, so the next one is reached from wherever this left the table
            await self.command("M17")

    async def unlock(self) -> None:
        await self.at_rest()
        if self.lost:
            await self.reset()
            await self.send("$X")
            await self._count_from_here()
            self.found(0.0)

    async def close(self) -> None:
        try:
            with contextlib.suppress(DeviceError):
                await self.halt()
                await self.send("M18", 0.5)  # or the motor stays powered, and gets hot
        finally:
            await super().close()

    async def _count_from_here(self) -> None:
        await self.command("M17")
        await self.command("G50")
