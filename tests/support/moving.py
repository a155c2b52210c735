"""Stand-ins for runs on the move."""

import asyncio
import time

import attrs
import numpy as np

from nextview import Frame, wrap_deg
from nextview.core.messages import Decision
from nextview.pipeline.search import Step
from nextview.rig import Calibration, Shutter

SHUTTER = Calibration(shutter=Shutter(0, 0.002, 0, 0))


class Scripted:
    """Perception that asks for some angles in turn. `meanwhile` runs while each view is taken in.

    For a negative angle, it asks the table to stop at the positive one.
    """

    def __init__(self, *angles_deg, meanwhile=None):
        self._angles, self._meanwhile, self.views = list(angles_deg), meanwhile, []

    async def begin(self, setup, request):
        self._layout = setup.layout
        return Step(setup.layout.viewpoints[setup.layout.start])

    async def observe(self, frame, viewpoint, last):
        self.views.append(viewpoint)
        if self._meanwhile:
            await self._meanwhile(viewpoint)
        if not self._angles:
            return Step(None, (), (Decision("", 0, "identified", "thing", 1.0),))
        angle = self._angles.pop(0)
        goal = self._layout.viewpoints[int(np.abs(wrap_deg(self._layout.angles_deg - abs(angle))).argmin())]
        return Step(attrs.evolve(goal, still=angle < 0))


class Stopwatch:
    """A camera whose frames are noise, with their time. `seen` has what `look` gave at each."""

    has_depth = False

    def __init__(self, look=lambda: None):
        self._look, self._rng, self.seen = look, np.random.default_rng(0), {}

    async def open(self):
        pass

    close = open

    async def capture(self, viewpoint, after_s):
        await asyncio.sleep(after_s - time.monotonic())
        self.seen[time_s := time.monotonic()] = self._look()
        return Frame(self._rng.integers(0, 255, (24, 32, 3), np.uint8), time_s=time_s)
