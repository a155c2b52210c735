"""The one loop, for live rigs, recordings and the simulator alike."""

import asyncio
import itertools
import math
import time
from collections.abc import Awaitable, Callable
from typing import Protocol

import attrs

from nextview.base.arrays import Image
from nextview.base.errors import DeviceError, Refused
from nextview.core.messages import BeliefReport, Decision, InspectionRequest, Request
from nextview.core.views import Frame, Setup, View, Viewpoint
from nextview.pipeline.presentation import ended
from nextview.pipeline.recogniser import AnySearch, Recogniser
from nextview.pipeline.search import Step
from nextview.rig import Recorded, Rig

_Found = tuple[list[View], list[Decision]]


class Perception(Protocol):
    """A `Search`, kept off the event loop."""

    async def begin(self, setup: Setup, request: Request) -> Step: ...

    async def observe(self, frame: Frame, viewpoint: Viewpoint, last: bool) -> Step: ...

    async def refuse(self, viewpoint: Viewpoint, last: bool) -> Step: ...


@attrs.define
class InThread:
    """Perception in a thread of this process."""

    recogniser: Recogniser
    _search: AnySearch = attrs.field(init=False)

    async def begin(self, setup: Setup, request: Request) -> Step:
        self._search = self.recogniser.search(setup, request)
        return self._search.begin()

    async def observe(self, frame: Frame, viewpoint: Viewpoint, last: bool) -> Step:
        return await asyncio.to_thread(self._search.observe, frame, viewpoint, last)

    async def refuse(self, viewpoint: Viewpoint, last: bool) -> Step:
        return await asyncio.to_thread(self._search.refuse, viewpoint, last)

    async def draw(self) -> list[Image]:
        """The method's pictures of the latest run."""
        return await asyncio.to_thread(self._search.draw)


@attrs.frozen
class Viewed:
    """The event after each view."""

    frame: Frame
    viewpoint: Viewpoint
    beliefs: tuple[BeliefReport, ...]


async def run(
    rig: Rig,
    perception: Perception,
    request: Request,
    on_view: Callable[[Viewed], object] = lambda _: None,
    on_decided: Callable[[list[Decision]], object] = lambda _: None,
) -> list[Decision]:
    """Move, capture and perceive until every track is decided. `on_decided` does not wait for the table to stop."""
    setup = await rig.begin()
    if isinstance(rig.camera, Recorded) and rig.camera.request:
        request = request.over(rig.camera.request)

    async def look_again(terms: Request, viewpoint: Viewpoint, frame: Frame) -> tuple[Decision, ...]:
        await perception.begin(setup, terms)
        return (await perception.observe(frame, viewpoint, True)).decisions

    async with rig.turning():
        views, decisions = await _confirmed(rig, request, lambda: _search(rig, perception, setup, request, on_view))
        if len(decisions) > 1:
            on_decided(decisions)
            return decisions
        return [await ended(rig, setup, request, views, decisions[0], look_again, lambda each: on_decided([each]))]


async def _confirmed(rig: Rig, request: Request, search: Callable[[], Awaitable[_Found]]) -> _Found:
    """Before a free table's turn has closed, its angles may be wrong. That hardly makes a name, but can spoil one.

    So any other ending is tried again, on the closed turn.
    """
    follower = rig.follower
    if follower and isinstance(request, InspectionRequest):  # which needs every side anyway
        await follower.whole_turn()
    try:
        views, decisions = found = await search()
        cut_short = request.timeout_s is not None or len(views) == request.max_views
        stands = ("identified", "empty", "undecided") if cut_short else ("identified", "empty")
        if not (follower and follower.provisional) or all(each.outcome in stands for each in decisions):
            return found
    except DeviceError:
        if not (follower and follower.provisional):
            raise
    await follower.whole_turn()
    rig.moves = []
    return await search()


async def _search(
    rig: Rig, perception: Perception, setup: Setup, request: Request, on_view: Callable[[Viewed], object]
) -> _Found:
    views, device_s = list[View](), 0.0
    started_s = time.monotonic()
    deadline_s = started_s + (math.inf if request.timeout_s is None else request.timeout_s)
    step = await perception.begin(setup, request)
    while step.move is not None:
        moving_s = time.monotonic()
        try:
            reached, frame = await rig.look(step.move)
        except Refused:
            device_s += time.monotonic() - moving_s
            step = await perception.refuse(step.move, time.monotonic() > deadline_s)
            continue
        device_s += time.monotonic() - moving_s
        views.append((reached, frame))
        step = await perception.observe(
            frame, reached, len(views) == request.max_views or time.monotonic() > deadline_s
        )
        on_view(Viewed(frame, reached, step.beliefs))
    moves = list(itertools.pairwise(viewpoint for viewpoint, _ in views))
    return views, [
        attrs.evolve(
            decision,
            source=rig.name,
            views=tuple(viewpoint.label for viewpoint, _ in views),
            travel_deg=round(sum(a.degrees_to(b) for a, b in moves), 2) + 0.0,
            move_s=round(sum(float(setup.layout.cost_from(a)[b.index]) for a, b in moves), 3) + 0.0,
            compute_s=round(time.monotonic() - started_s - device_s, 4),
        )
        for decision in step.decisions
    ]
