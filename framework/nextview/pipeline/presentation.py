"""What a turntable adds to a decision: where the part stands, and turning it to the yaw that was asked for."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence

import attrs
import numpy as np

from nextview.base.arrays import wrap_deg
from nextview.base.errors import DeviceError, NextviewError, Refused
from nextview.core.messages import Decision, Request
from nextview.core.views import Frame, Setup, View, Viewpoint
from nextview.rig.rig import Rig
from nextview.vision.footprint import offset_m
from nextview.vision.frames import changed_share, picture, sketch

_VISIBLE_TURN_DEG = 30  # a part with a yaw to tell cannot turn this far and look just the same
_ASTRAY_DEG = 20
_LEAST_WITNESSES, _MOST_WITNESSES = 3, 6  # views
_SUSPECTS = "the table stalls, slips or turns the wrong way, or the part slid"
_ONE_LOOK = Request(
    max_error=0.1, yaw_tolerance_deg=_ASTRAY_DEG, max_views=1
)  # it can only veto, so it may be less sure

LookAgain = Callable[[Request, Viewpoint, Frame], Awaitable[Sequence[Decision]]]  # a new search, from one view


async def ended(
    rig: Rig,
    setup: Setup,
    request: Request,
    views: Sequence[View],
    decision: Decision,
    look_again: LookAgain,
    tell: Callable[[Decision], object],
) -> Decision:
    """The decision for the one object on a turntable, completed. It is told while the table may still be braking."""
    at = views[-1][0]
    if at.angle_deg is None:
        tell(decision)
        return decision
    place = rig.resting_place()
    async with _meanwhile(rig.move(place) if place else asyncio.sleep(0)) as resting:
        nameless = decision.outcome in ("unknown", "undecided") and not decision.findings  # a fault explains that
        if rig.live and nameless and len(views) >= _LEAST_WITNESSES:
            await _suspect_the_table(views[:_MOST_WITNESSES], look_again)
        if decision.outcome != "empty" and setup.world_from_camera is not None:
            decision = attrs.evolve(decision, offset_m=await asyncio.to_thread(offset_m, setup, views))
        decision = attrs.evolve(decision, table_deg=None if rig.follower else float((place or at).label))
        if request.present_yaw_deg is not None and decision.yaw_deg is not None:
            await resting
            goal_deg = (request.present_yaw_deg - decision.yaw_deg) % 360
            with contextlib.suppress(Refused):  # beyond the table's travel; `presented_yaw_deg` stays null
                decision = await _presented(rig, setup, goal_deg, views[-1], decision, look_again)
        tell(decision)
    return decision


@contextlib.asynccontextmanager
async def _meanwhile(work: Awaitable[object]) -> AsyncIterator[Awaitable[object]]:
    """The block ends when the work has, and a failure of the block cancels it."""
    task = asyncio.ensure_future(work)
    try:
        await asyncio.sleep(0)
        yield task
        await task
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)


async def _presented(
    rig: Rig, setup: Setup, goal_deg: float, last: View, decision: Decision, look_again: LookAgain
) -> Decision:
    assert decision.yaw_deg is not None
    at = await rig.move(Viewpoint(int(np.abs(wrap_deg(setup.layout.angles_deg - goal_deg)).argmin()), goal_deg))
    if rig.live and decision.symmetry:
        await _confirm(decision, last, (at, await rig.capture(at)), look_again)
    shown_deg = round((decision.yaw_deg + at.label) % 360, 2) % 360
    return attrs.evolve(decision, presented_yaw_deg=shown_deg, table_deg=float(at.label))


async def _suspect_the_table(views: Sequence[View], look_again: LookAgain) -> None:
    """Raise if most views, each taken alone, show one taught object, but at yaws that no true turn would give.

    A likelihood's own check needs two clear views, so it misses a part that is partly hidden.
    """
    alone = [each for view in views for each in await look_again(_ONE_LOOK, *view) if each.object and each.symmetry]
    if len(alone) >= max(_LEAST_WITNESSES, len(views) / 2) and len({(d.object, d.resting_pose) for d in alone}) == 1:
        yaws_deg = np.array([each.yaw_deg for each in alone], np.float64)
        apart_deg = np.abs(wrap_deg(yaws_deg[:, None] - yaws_deg, 360 / (alone[0].symmetry or 1)))
        if (apart_deg < _ASTRAY_DEG).mean(axis=1).max() <= 2 / 3:
            raise DeviceError(f"the views show the {alone[0].object}, but not turned as commanded: {_SUSPECTS}")


async def _confirm(decision: Decision, before: View, after: View, look_again: LookAgain) -> None:
    """Raise if the presented part is plainly not as the decision has it. A gripper is about to rely on that."""
    assert decision.object and decision.symmetry and decision.yaw_deg is not None
    period_deg = 360 / decision.symmetry
    unchanged = not changed_share(*(sketch(picture(frame)) for _, frame in (before, after)))
    if unchanged and abs(wrap_deg(after[0].label - before[0].label, period_deg)) >= _VISIBLE_TURN_DEG:
        raise DeviceError("the table stalled while it presented the part: the picture did not change")
    for again in await look_again(attrs.evolve(_ONE_LOOK, prior={decision.object: 1.0}), *after):
        if (again.outcome == "empty" or again.object not in (None, decision.object)) and again.confidence > 0.99:
            raise NextviewError(f"the {decision.object} was taken off the table before it was presented")
        if again.yaw_deg is not None and (again.object, again.resting_pose) == (decision.object, decision.resting_pose):
            astray_deg = abs(float(wrap_deg(again.yaw_deg - decision.yaw_deg, period_deg)))
            if astray_deg > max(_ASTRAY_DEG, 4 * (decision.yaw_sd_deg or 0)):
                raise DeviceError(f"the presented part stands {astray_deg:.0f} degrees astray: {_SUSPECTS}")
