"""A turntable that is stepped in software. For a real one, send the motor its steps in `_step`."""

import asyncio

import attrs
import numpy as np

from nextview import DeviceError, DriverContext, Layout, Refused, Viewpoint, setting, wrap_deg

_TICK_S = 0.02  # between bursts of steps, and so the longest that a halt takes


@attrs.frozen
class Settings:
    views: int = setting(18, doc="How many viewpoints a turn has.", low=2, high=180)
    steps_per_turn: int = setting(3600, doc="The motor's steps for one turn of the table.", low=360)
    speed_deg_s: float = setting(120.0, doc="The table's speed.", low=1, high=3600)
    settle_s: float = setting(0.1, doc="The wait after a move, for the object to stop rocking.", low=0, high=60)


class SteppedTable:
    """Angles are anticlockwise from above. After a `DeviceError`, nextview closes it and opens it again."""

    def __init__(self, settings: Settings, context: DriverContext) -> None:
        self._settings, self._step_deg = settings, 360 / settings.steps_per_turn
        self._at_deg = 0.0
        self._enabled = self._moving = False

    async def open(self) -> None:
        self._enabled = True

    def layout(self) -> Layout:
        """Planners weigh these costs against what a view would tell."""
        settings = self._settings
        angles_deg = np.linspace(0, 360, settings.views, endpoint=False).tolist()
        return Layout.ring(angles_deg, settings.speed_deg_s, settings.settle_s, self._at_deg)

    async def move(self, viewpoint: Viewpoint) -> Viewpoint:
        """Return once the table is still, with the angle that it really reached."""
        if viewpoint.angle_deg is None:
            raise Refused("a turntable cannot reach a camera pose")
        burst, self._moving = max(round(self._settings.speed_deg_s * _TICK_S / self._step_deg), 1), True
        while steps := round(float(wrap_deg(viewpoint.angle_deg - self._at_deg)) / self._step_deg):
            if not (self._enabled and self._moving):
                raise DeviceError("the table was halted")
            await self._step(min(max(steps, -burst), burst))
        await asyncio.sleep(self._settings.settle_s)
        return attrs.evolve(viewpoint, angle_deg=round(self._at_deg, 3) % 360)

    async def halt(self) -> None:
        """May be called at any time, even when closed."""
        self._moving = False

    async def close(self) -> None:
        self._enabled = False

    async def _step(self, steps: int) -> None:
        self._at_deg += steps * self._step_deg
        await asyncio.sleep(abs(steps) * self._step_deg / self._settings.speed_deg_s)
