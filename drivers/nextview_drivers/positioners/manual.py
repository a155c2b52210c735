"""A person turns a lazy Susan when prompted."""

import asyncio
import math

import attrs

from nextview import DriverContext, NextviewError, setting
from nextview_drivers.positioners.turntable import TableSettings, Turntable

_SPEED_DEG_S = 45.0
_REACH_S = 2.0  # to read the prompt and answer it


@attrs.frozen
class ManualSettings:
    step_deg: float = setting(30.0, doc="The turn between the marks on the table's rim.", low=5, high=90)
    settle_s: float = setting(0.5, doc="The wait after each answer, for the hand to leave the frame.", low=0, high=60)
    patience_s: float = setting(300.0, doc="How long to wait for an answer.", low=1)


class Manual(Turntable):
    """Zero is the mark that faces the camera at the start. The pose reported is the one that was confirmed."""

    def __init__(self, settings: ManualSettings, context: DriverContext) -> None:
        super().__init__(TableSettings(settings.step_deg, _SPEED_DEG_S, settings.settle_s), context)
        self.patience_s, self._ask = settings.patience_s, context.ask
        self.goal_deg = 0.0

    def travel_s(self, turn_deg: float) -> float:
        return super().travel_s(turn_deg) + _REACH_S * bool(turn_deg)

    async def open(self) -> None:
        pass

    async def turn(self, goal_deg: float) -> None:
        sign = math.copysign(1, self.scale)  # -1 where `calibrate` found the marks to run the other way
        turn_deg = round(goal_deg - self.at_deg)
        way = f": {abs(turn_deg)} degrees {'anticlockwise' if turn_deg > 0 else 'clockwise'}" if turn_deg else ""
        try:
            async with asyncio.timeout(self.patience_s):
                await self._ask(f"Turn the table to {round(sign * goal_deg) % 360}{way}.")
        except TimeoutError:
            raise NextviewError(f"nobody answered the prompt to turn the table within {self.patience_s:g} s") from None
        self.at_deg = goal_deg

    async def halt(self) -> None:
        pass

    async def close(self) -> None:
        pass
