"""What all turntables share: routes, travel limits, backlash, settling and costs."""

import abc
import asyncio
import math
import time

import attrs
import numpy as np

from nextview import DeviceError, DriverContext, Layout, NextviewError, Refused, Viewpoint, setting, wrap_deg
from nextview.rig import Leg, Motion, travel_s

_SETTLE_S = 0.3
_SAME_DEG = 1e-6


@attrs.frozen
class TableSettings:
    step_deg: float = setting(20.0, doc="The turn between viewpoints, and between taught photos.", low=2, high=90)
    speed_deg_s: float = setting(60.0, doc="The table's speed.", low=0.1, high=3600)
    settle_s: float | None = setting(
        None, doc=f"The wait after a move. Left out, what `calibrate` measured, or else {_SETTLE_S}.", low=0, high=60
    )
    backlash_deg: float = setting(
        0.0, doc="Clockwise moves overshoot by this and come back, so the slack is always on one side.", low=0, high=45
    )
    limits_deg: tuple[float, float] | None = setting(
        None, doc="The least and greatest angle, for a table with cables, such as [-180, 180]."
    )

    def __attrs_post_init__(self) -> None:
        if self.limits_deg and not self.limits_deg[0] <= 0 <= self.limits_deg[1]:
            raise NextviewError("limits_deg must rise and include 0, as [-180, 180] does")


class Turntable(abc.ABC):
    """Angles here are the table's true ones, anticlockwise from above, and not wrapped."""

    def __init__(self, table: TableSettings, context: DriverContext) -> None:
        self.table = table
        self.scale = context.calibration.scale  # true degrees for each commanded degree
        self.speed_deg_s, self.acceleration_deg_s2 = table.speed_deg_s, math.inf
        self.settle_s = next(s for s in (table.settle_s, context.calibration.settle_s, _SETTLE_S) if s is not None)
        self.at_deg = 0.0
        self.goal_deg: float | None = None  # of the last move, while the table is known to be still there

    @abc.abstractmethod
    async def turn(self, goal_deg: float) -> None:
        """Return when the motion ends, with `at_deg` set."""

    async def measure(self) -> None:  # noqa: B027 (most tables have nothing to ask)
        """Correct `at_deg` while the table settles."""

    def layout(self) -> Layout:
        count = round(360 / self.table.step_deg)
        routes = {angle: self.route(self.at_deg, angle) for angle in (np.arange(count) * 360 / count).tolist()}
        stops = {angle: route for angle, route in routes.items() if route is not None}
        ring = Layout.ring(list(stops), at_deg=self.at_deg)
        at = np.array(list(stops.values()))
        turns = at - at[:, None] if self.table.limits_deg else wrap_deg(at - at[:, None])
        each_s = np.vectorize(self.travel_s)
        slack = np.where(turns < 0, self.table.backlash_deg, 0)
        cost_s = each_s(np.abs(turns) + slack) + each_s(slack) + self.settle_s * (turns != 0)
        return attrs.evolve(ring, cost_s=cost_s)

    def travel_s(self, turn_deg: float) -> float:
        """The time for one motion: a trapezoid of speed, or a triangle where it is short."""
        return float(travel_s(turn_deg, self.speed_deg_s, self.acceleration_deg_s2))

    def sweeping(self, restart_s: float) -> Motion:
        """For a table that can say its angle as it turns. Clockwise, any slack would leave it behind its motor."""
        table = self.table
        steady = self.speed_deg_s, self.acceleration_deg_s2, self.settle_s
        return Motion(*steady, restart_s, table.limits_deg, clockwise=not table.backlash_deg)

    def setting_out(self, goal_deg: float, speed_deg_s: float) -> Leg:
        """A sweep from here and now, once it is seen to be allowed."""
        low, high = self.table.limits_deg or (-math.inf, math.inf)
        if not low <= goal_deg <= high:
            raise DeviceError(f"a sweep to {goal_deg:.0f} degrees would go beyond limits_deg")
        self.goal_deg = None
        return Leg(
            time.monotonic(), self.at_deg, goal_deg, min(speed_deg_s, self.speed_deg_s), self.acceleration_deg_s2
        )

    async def move(self, viewpoint: Viewpoint) -> Viewpoint:
        if viewpoint.angle_deg is None:
            raise NextviewError("a turntable cannot reach a camera pose; this scene needs an arm")
        goal_deg = self.route(self.at_deg, viewpoint.angle_deg)
        if goal_deg is None:
            raise Refused(f"{viewpoint.label} degrees is beyond limits_deg")
        if self.goal_deg is None or abs(goal_deg - self.goal_deg) > _SAME_DEG:
            self.goal_deg = None
            if self.table.backlash_deg and goal_deg < self.at_deg:
                least_deg = self.table.limits_deg[0] if self.table.limits_deg else -math.inf
                await self.turn(max(goal_deg - self.table.backlash_deg, least_deg))
            await self.turn(goal_deg)
            await asyncio.gather(self.measure(), asyncio.sleep(self.settle_s))
            self.goal_deg = goal_deg
        return attrs.evolve(viewpoint, angle_deg=round(self.at_deg, 3) % 360)

    def route(self, from_deg: float, angle_deg: float) -> float | None:
        """The nearest angle within the limits that faces the same way as `angle_deg`."""
        nearest = from_deg + float(wrap_deg(angle_deg - from_deg))
        low, high = self.table.limits_deg or (-math.inf, math.inf)
        allowed = [
            each for each in (nearest, nearest + 360, nearest - 360) if low - _SAME_DEG <= each <= high + _SAME_DEG
        ]
        return min(allowed, key=lambda each: abs(each - from_deg), default=None)
