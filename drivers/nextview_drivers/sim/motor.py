"""The simulator's time, and the motor of its turntable."""

import asyncio
import contextlib
import time

import attrs

from nextview import DeviceError, wrap_deg
from nextview.rig import Leg, Motion


@attrs.define
class Clock:
    """`time.monotonic()`; or, unless `real`, a time that passes only by being waited for."""

    real: bool
    _now_s: float = 0.0

    def now_s(self) -> float:
        return time.monotonic() if self.real else self._now_s

    def spend(self, seconds: float) -> None:
        """Count time that has really passed."""
        self._now_s += seconds

    async def until(self, time_s: float, cut: asyncio.Event | None = None) -> None:
        self._now_s = max(self._now_s, time_s)
        if self.real and time_s > self.now_s():
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for((cut or asyncio.Event()).wait(), time_s - self.now_s())


class Motor:
    def __init__(self, motion: Motion, clock: Clock) -> None:
        self._motion, self._clock = motion, clock
        self._halted = asyncio.Event()
        self.leg = Leg(0.0, 0.0, 0.0, motion.speed_deg_s, motion.acceleration_deg_s2)  # the latest

    def set_out(self, goal_deg: float, speed_deg_s: float) -> None:
        if self._clock.now_s() < self.leg.end_s - 1e-3:
            raise DeviceError("the simulated table was given a goal while it was turning")
        self.leg = Leg(self._clock.now_s(), self.leg.to_deg, goal_deg, speed_deg_s, self._motion.acceleration_deg_s2)

    async def turn(self, angle_deg: float) -> None:
        """The short way round, and settle."""
        await self.wait(self.leg.end_s)
        turn_deg, shaking = float(wrap_deg(angle_deg - self.leg.to_deg)), self.leg.to_deg != self.leg.from_deg
        settled_s = self.leg.end_s + self._motion.settle_s * shaking
        if abs(turn_deg) > 1e-6:
            self.set_out(self.leg.to_deg + turn_deg, self._motion.speed_deg_s)
            settled_s = self.leg.end_s + self._motion.settle_s
        await self.wait(settled_s)

    async def wait(self, until_s: float) -> None:
        """Raises if it is halted meanwhile."""
        halted = self._halted = asyncio.Event()
        await self._clock.until(until_s, halted)
        if halted.is_set():
            raise DeviceError("the simulated positioner was halted")

    async def brake(self) -> None:
        if self._clock.now_s() < self.leg.end_s:
            self.leg = self.leg.braked(self._clock.now_s())
        await self._clock.until(self.leg.end_s)

    async def halt(self) -> None:
        self._halted.set()
        await self.brake()
