"""Takes views from a table that nextview does not control. Its angles come from the images."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING

import attrs
import numpy as np

from nextview.base.arrays import wrap_deg
from nextview.base.errors import NextviewError, Refused
from nextview.core.views import Frame, Layout, View, Viewpoint
from nextview.rig.devices import Uncontrolled
from nextview.vision.frames import picture
from nextview.vision.turning.angles import Unsure
from nextview.vision.turning.film import MIN_FRAMES, Film
from nextview.vision.turning.reel import Reel

if TYPE_CHECKING:
    from nextview.rig.rig import Rig

KEEP_TURNING = "Keep turning the table."

_NAME = "the film of the table"
_FRAME_S = 0.03  # between frames, at the least
_GROWTH = 1.15  # by which the film grows between two fits, so that all of them cost a few times the last
_PAUSE_S = 1.0  # after which a film that has stopped growing is fitted all the same
_MOST_TURNS = 4  # of `turn_s`, for a turn to close
_FILMED_DEG = 400.0  # about what it takes to close a turn
_APART_DEG = 35.0  # a view that nobody asked for is worth taking in this far from all others
_MOST_SD_DEG = 8.0  # of an angle that is used before the turn has closed


class Follower:
    """One run's film. Angle 0 is its first frame."""

    def __init__(self, rig: "Rig", table: Uncontrolled, layout: Layout) -> None:
        if rig.camera.has_depth:
            raise NextviewError("a free table needs a colour or mono camera; depth needs a table whose angle is known")
        self._rig, self._table, self._layout = rig, table, layout
        self._reel, self._grown = Reel(), asyncio.Event()
        self._filming: asyncio.Task[None] | None = None
        self._first: View | None = None
        self._film: Film | None = None
        self._fitted = 0  # how many changes that has seen
        self._trouble = "shows no turn; turn it, or if the object is plain and round, stick a mark on the platter"
        self._started_s = self._changed_s = 0.0
        self._closed = False
        self.provisional = False  # whether a view has been given whose angle no full turn has confirmed

    async def look(self, goal: Viewpoint) -> View:
        """The goal, if it has been filmed. Until it has, any other side that is new."""
        first = await self._started()
        if not self._rig.moves:
            return first
        while not (view := await asyncio.to_thread(self._filmed, goal)):
            if self._closed:
                raise Refused(f"no frame without a hand shows {goal.label} degrees")
            await self._fit_again()
        self.provisional |= not self._closed
        return view

    async def whole_turn(self, on_progress: Callable[[Frame, float], object] = lambda *_: None) -> Film:
        """Wait for it. Views are then given at their final angles."""
        (_, frame), share = await self._started(), 0.0
        while not self._closed:
            await self._fit_again(float(np.clip(1 / max(share, 1e-3), _GROWTH, 2)))
            turn = self._film and self._film.turn
            share = min(float(np.ptp(turn.angles_deg)) / _FILMED_DEG, 1) if turn else 0
            on_progress(self._rig.last_frame or frame, share)
        assert self._film
        self.provisional = False
        return self._film

    async def stop(self) -> None:
        self._rig.advise(None)
        if self._filming:
            self._filming.cancel()
            await asyncio.gather(self._filming, return_exceptions=True)

    async def _started(self) -> View:
        if self._first is None:
            frame = await self._rig.capture(Viewpoint(0))
            self._first = Viewpoint(0, 0.0), frame
            self._started_s = self._changed_s = self._rig.now_s()
            self._filming = asyncio.create_task(self._keep_filming(frame))
        return self._first

    async def _keep_filming(self, frame: Frame) -> None:
        try:
            while True:
                now_s, changes = self._rig.now_s(), self._reel.changes
                await asyncio.to_thread(self._reel.add, picture(frame), frame.time_s or now_s)
                if self._reel.changes > changes:
                    self._changed_s = now_s
                self._grown.set()
                frame = await self._rig.capture(Viewpoint(0), now_s + _FRAME_S)
        finally:
            self._grown.set()

    async def _fit_again(self, growth: float = _GROWTH) -> None:
        """Once the film has grown so much. Raises if the table is not turned, or its turn never closes."""
        assert self._filming
        self._rig.advise(KEEP_TURNING)
        turn_s = self._table.turn_s
        while True:
            if self._filming.done():
                self._filming.result()
            changes, now_s = self._reel.changes, self._rig.now_s()
            waited_s, still_s = now_s - self._started_s, now_s - self._changed_s
            if waited_s > _MOST_TURNS * turn_s:
                raise NextviewError(f"after {waited_s:.0f} s, {_NAME} {self._trouble}")
            if changes >= max(MIN_FRAMES, self._fitted + 1 if still_s > _PAUSE_S else growth * self._fitted):
                await self._fit(changes)
                break
            if self._film and self._film.turn is None and waited_s > turn_s:
                await self._fit(changes)
                self._closed |= bool(self._film and self._film.turn is None)  # only time tells that it has gone round
                break
            if still_s > turn_s:
                raise NextviewError(f"nothing has moved for {still_s:.0f} s, and {_NAME} {self._trouble}")
            self._grown.clear()
            await self._grown.wait()
        if self._closed:
            await self.stop()

    async def _fit(self, changes: int) -> None:
        self._fitted = changes
        try:
            self._film = await self._reel.film(_NAME)
        except Unsure as error:
            self._film, self._trouble = None, str(error)
            return
        if turn := self._film.turn:
            self._closed, self._trouble = not turn.unclosed, turn.unclosed or ""

    def _filmed(self, goal: Viewpoint) -> View | None:
        film, ring_deg = self._film, self._layout.angles_deg
        if film is None or not (self._closed or film.turn):
            return None
        taken = [at for _, at in self._rig.moves if at]
        offers = {
            int(np.abs(wrap_deg(ring_deg - angle_deg)).argmin()): (angle_deg, frame)
            for angle_deg, frame in film.chosen(360 // len(ring_deg)).items()
            if self._closed or film.sd_deg(frame) < _MOST_SD_DEG
        }
        fresh = {index: min(at.degrees_to(Viewpoint(0, offer[0])) for at in taken) for index, offer in offers.items()}
        index = goal.index
        if index not in offers:
            index = max(fresh, key=fresh.__getitem__, default=index)
            if self._closed or fresh.get(index, 0) < _APART_DEG or any(at.index == index for at in taken):
                return None
        angle_deg, number = offers[index]
        assert self._first
        frame = attrs.evolve(self._first[1], colour=film.image(number), time_s=None)
        return Viewpoint(index, angle_deg, sd_deg=round(film.sd_deg(number), 1)), frame
