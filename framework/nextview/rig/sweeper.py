"""Takes views from a table as it turns."""

import math
from typing import TYPE_CHECKING

import attrs
import numpy as np

from nextview.base.arrays import wrap_deg
from nextview.base.errors import DeviceError, PluginError
from nextview.core.motion import STOP, WAYS, Leg, Motion
from nextview.core.views import Layout, View, Viewpoint
from nextview.rig.devices import Sweeping

if TYPE_CHECKING:
    from nextview.rig.rig import Rig

_RUN_ON_DEG = 400.0  # beyond its first view. A table that hears no more stops there by itself.
_MISSED_DEG = 45.0  # a view that is this late shows much the same side, and costs no turning back
_EARLY_DEG = 5.0  # a frame from further short of its goal is dropped for a later one
_STALL_S = 2.0  # by how much a table may be late, beyond twice its expected time


class Sweeper:
    """One run's views. The table turns on while a view is taken in, and only the frame that is wanted is fetched."""

    def __init__(self, rig: "Rig", table: Sweeping, layout: Layout, motion: Motion) -> None:
        self._rig, self._table, self._layout, self.motion = rig, table, layout, motion
        self._leg: Leg | None = None  # as it is expected to go
        self._last_deg = 0.0  # of the latest view, or where the leg began
        self._exposed_s: float | None = None  # of the latest view
        self._halted = False
        self.lags_s: list[float] = []

    @property
    def turning(self) -> bool:
        return self._leg is not None

    def halted(self) -> None:
        """Somebody has halted the table, so nothing more of this run may move it."""
        self._halted, self._leg = self._halted or self.turning, None

    async def look(self, goal: Viewpoint) -> View | None:
        """The view as the table passes the goal; None if it is better to stop there."""
        self._refuse_after_halt()
        if self._leg and self._exposed_s is not None:
            self.lags_s.append(self._rig.now_s() - self._exposed_s)
        if goal.still or goal.angle_deg is None or (goal_deg := await self._steer(goal.angle_deg)) is None:
            return None
        assert self._leg
        now_s = self._rig.now_s()
        deadline_s = now_s + 2 * max(self._leg.time_at(goal_deg) - now_s, 0) + _STALL_S
        while True:
            view = await self._film(goal, goal_deg)
            if self._leg.way * (goal_deg - self._last_deg) < _EARLY_DEG:
                return view
            if self._rig.now_s() > deadline_s:
                raise DeviceError("the table turns far more slowly than it should; check the motor, and speed_deg_s")

    def resting_place(self) -> Viewpoint | None:
        """The first whole degree at which a turning table can stop."""
        if self._leg is None:
            return None
        way, (low, high) = self._leg.way, self.motion.limits_deg or (-math.inf, math.inf)
        rest_deg = min(max(way * math.ceil(way * self._leg.braked(self._rig.now_s()).to_deg), low), high)
        return Viewpoint(int(np.abs(wrap_deg(self._layout.angles_deg - rest_deg)).argmin()), float(rest_deg % 360))

    async def brake(self) -> None:
        self._refuse_after_halt()
        if self._leg:
            async with self._rig.driving("come to rest"):
                await self._table.end_sweep()
                self._refuse_after_halt()
                self._leg = None

    async def _steer(self, angle_deg: float) -> float | None:
        """Have the table on its way past an angle, and give that unwrapped."""
        if leg := self._leg:
            now_s = self._rig.now_s()
            at_deg, speed_deg_s = leg.angle_at(now_s), leg.speed_at(now_s)
            ahead_deg = self._last_deg + leg.way * ((leg.way * (angle_deg - self._last_deg) + _EARLY_DEG) % 360)
            ahead_deg -= leg.way * _EARLY_DEG
            if speed_deg_s and 0 <= leg.way * (at_deg - ahead_deg) < _MISSED_DEG:
                return ahead_deg
            way, goal_deg = self._quickest(at_deg, speed_deg_s, angle_deg)
            if way == STOP:
                return None
            if way * speed_deg_s > 0 and way * (leg.to_deg - goal_deg) > 2 * _EARLY_DEG:
                return goal_deg
            await self.brake()
        at_deg = await self._angle_at(self._rig.now_s())
        way, goal_deg = self._quickest(at_deg, 0, angle_deg)
        if way == STOP:
            return None
        motion, (low, high) = self.motion, self.motion.limits_deg or (-math.inf, math.inf)
        end_deg = min(max(goal_deg + way * _RUN_ON_DEG, low), high)
        async with self._rig.driving("start to turn"):
            self._refuse_after_halt()
            self._leg = Leg(self._rig.now_s(), at_deg, end_deg, motion.sweep_deg_s, motion.acceleration_deg_s2)
            self._last_deg = at_deg
            await self._table.sweep(end_deg, motion.sweep_deg_s)
            self._refuse_after_halt()
            self._leg = attrs.evolve(self._leg, start_s=self._rig.now_s())
        return goal_deg

    def _quickest(self, at_deg: float, speed_deg_s: float, angle_deg: float) -> tuple[int, float]:
        times_s, goals_deg = self.motion.approaches(at_deg, speed_deg_s, np.array([angle_deg]))
        return WAYS[best := int(times_s.argmin())], float(goals_deg[best, 0])

    async def _film(self, goal: Viewpoint, goal_deg: float) -> View:
        assert self._leg
        leg, rig = self._leg, self._rig
        frame = await rig.capture(goal, leg.time_at(goal_deg) - rig.camera_late_s)
        if frame.time_s is None:
            raise DeviceError("the camera's frames no longer carry their time; run nextview calibrate again")
        self._exposed_s = exposed_s = frame.time_s - rig.calibration.delay_s
        self._last_deg = await self._angle_at(exposed_s)
        self._refuse_after_halt()
        # A table that is behind, or ahead, is expected to stay so.
        behind_s = leg.way * (leg.angle_at(exposed_s) - self._last_deg) / leg.speed_deg_s
        self._leg = leg = attrs.evolve(leg, start_s=leg.start_s + behind_s)
        angle_deg, speed_deg_s = round(self._last_deg, 2) % 360, round(leg.speed_at(exposed_s), 1)
        return Viewpoint(self._index(goal, angle_deg), angle_deg, speed_deg_s=speed_deg_s), frame

    def _index(self, goal: Viewpoint, angle_deg: float) -> int:
        """A late view uses up the viewpoint that it is nearest to, so that no side counts twice."""
        nearest = int(np.abs(wrap_deg(self._layout.angles_deg - angle_deg)).argmin())
        return goal.index if any(at and at.index == nearest for _, at in self._rig.moves) else nearest

    async def _angle_at(self, time_s: float) -> float:
        async with self._rig.driving("say its angle"):
            angle_deg = await self._table.angle_at(time_s)
            if not (isinstance(angle_deg, float | int) and math.isfinite(angle_deg)):
                raise PluginError(f"{self._rig.guards[1].label} gave {angle_deg!r:.40} as its angle")
        return angle_deg

    def _refuse_after_halt(self) -> None:
        if self._halted:
            raise DeviceError("the table was halted")
