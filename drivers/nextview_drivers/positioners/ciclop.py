"""The Ciclop scanner's turntable, with the Horus firmware."""

import asyncio
import contextlib

import attrs

from nextview import DeviceError, DriverContext
from nextview_drivers.positioners.controller import HOLD, Controller, ControllerSettings

_ACCELERATION_DEG_S2 = 200.0  # the firmware's default


@attrs.frozen
class CiclopSettings(ControllerSettings):
    pass


class Ciclop(Controller):
    """Zero is where the table stands on connecting. The pose reported is the one that the controller acknowledged."""

    BANNER = "Horus"

    def __init__(self, settings: CiclopSettings, context: DriverContext) -> None:
        super().__init__(settings, context)
        self.acceleration_deg_s2 = _ACCELERATION_DEG_S2 / abs(self.units_per_deg)

    async def prepare(self, booted: bool) -> None:
        if not booted:
            await self.reset()
        await self._start_here()

    async def check(self) -> None:
        self.write(b"")  # raises if it was unplugged
        if self.lost == "was reset" and not self.table.limits_deg:
            await self._start_here()  # a table that can turn for ever may take its zero anywhere
        if self.lost:
            raise self.alarm()

    async def turn(self, goal_deg: float) -> None:
        if self.lost:
            raise self.alarm()
        # F is in degrees a second, and `ok` comes when the motion has ended.
        line = f"G1 X{goal_deg * self.units_per_deg:.3f} F{self.speed_deg_s * abs(self.units_per_deg):.2f}"
        self.in_motion = True
        await self.command(line, self.patience_for(goal_deg) + self.travel_s(180))  # a halt leaves `at_deg` behind
        self.in_motion, self.at_deg = False, goal_deg

    async def brake(self) -> None:
        self.write(HOLD)
        if not self.lost:
            await asyncio.sleep(min(self.speed_deg_s / self.acceleration_deg_s2, 1.0) + 0.1)
            await self.reset()  # goals are absolute, so the next one is reached from wherever this left the table
            await self.command("M17")

    async def unlock(self) -> None:
        await self.reset()
        await self.send("$X")
        await self._start_here()

    async def close(self) -> None:
        with contextlib.suppress(DeviceError):
            await self.halt()
            await self.send("M18", 0.5)  # or the motor stays powered, and gets hot
        await super().close()

    async def _start_here(self) -> None:
        await self.command("M17")
        await self.command("G50")
        self.lost, self.at_deg, self.goal_deg = None, 0.0, 0.0
