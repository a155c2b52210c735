"""What a turntable adds to a decision: where the part stands, and turning it to the yaw that was asked for."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Sequence

import attrs
import numpy as np

from nextview.base.arrays import Floats, Image, wrap_deg
from nextview.base.errors import DeviceError, NextviewError, Refused
from nextview.core.messages import Decision, Request
from nextview.core.views import Frame, Setup, Viewpoint
from nextview.rig.frames import changed_share, picture, sketch
from nextview.rig.rig import Rig

_VISIBLE_TURN_DEG = 30  # a part with a yaw to tell cannot turn this far and look just the same
_ASTRAY_DEG = 20
_LEAST_WITNESSES, _MOST_WITNESSES = 3, 6  # views
_SUSPECTS = "the table stalls, slips or turns the wrong way, or the part slid"
_ONE_LOOK = Request(
    max_error=0.1, yaw_tolerance_deg=_ASTRAY_DEG, max_views=1
)  # it can only veto, so it may be less sure
_OUTLINE_SIDE = 320
_FOREGROUND = 20  # grey levels from the empty table
_RANGE_WEIGHT = 0.05  # a silhouette gives the bearing of a part well, and its range only if its base is round

View = tuple[Viewpoint, Frame]
LookAgain = Callable[[Request, Viewpoint, Frame], Awaitable[Sequence[Decision]]]  # a new search, from one view


async def ended(
    rig: Rig, setup: Setup, request: Request, views: Sequence[View], decision: Decision, look_again: LookAgain
) -> Decision:
    """The decision for the one object on a turntable, completed."""
    at = views[-1][0]
    if at.angle_deg is None:
        return decision
    if rig.live and decision.outcome in ("unknown", "undecided") and len(views) >= _LEAST_WITNESSES:
        await _suspect_the_table(views[:_MOST_WITNESSES], look_again)
    if decision.outcome != "empty" and setup.world_from_camera is not None:
        decision = attrs.evolve(decision, offset_m=await asyncio.to_thread(offset_m, setup, views))
    if request.present_yaw_deg is not None and decision.yaw_deg is not None:
        goal_deg = (request.present_yaw_deg - decision.yaw_deg) % 360
        nearest = int(np.abs(wrap_deg(setup.layout.angles_deg - goal_deg)).argmin())
        with contextlib.suppress(Refused):  # beyond the table's travel; `presented_yaw_deg` stays null
            at = await rig.move(Viewpoint(nearest, goal_deg))
            if rig.live and decision.symmetry:
                await _confirm(decision, views[-1], (at, await rig.capture(at)), look_again)
            decision = attrs.evolve(decision, presented_yaw_deg=round((decision.yaw_deg + at.label) % 360, 2) % 360)
    return attrs.evolve(decision, table_deg=float(at.label))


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


def offset_m(setup: Setup, views: Sequence[View]) -> tuple[float, float] | None:
    """Where the middle of the part's outline is on the table, with the table at angle 0: least squares over views."""
    rows, sides = [], []
    for viewpoint, frame in views:
        if (found := _footprint(setup, frame)) is not None:
            centre, bearing = found
            turn = np.radians(viewpoint.label)
            world_from_table = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
            for direction in (np.array([-bearing[1], bearing[0]]), _RANGE_WEIGHT * bearing):
                rows.append(direction @ world_from_table)
                sides.append(direction @ centre)
    if not rows:
        return None
    x, y = np.linalg.lstsq(np.array(rows), np.array(sides))[0].round(4).tolist()
    return x, y


def _footprint(setup: Setup, frame: Frame) -> tuple[Floats, Floats] | None:
    """The centre of the circle on the table that would give this outline, and its bearing from below the camera."""
    world_from_camera, empty = setup.world_from_camera, setup.empty_table
    if world_from_camera is None or empty is None or frame.intrinsics is None or frame.colour is None:
        return None
    if empty.shape != frame.colour.shape or (pixels := _silhouette(frame.colour, empty)) is None:
        return None
    rays = np.c_[pixels, np.ones(len(pixels))] @ np.linalg.inv(frame.intrinsics).T @ world_from_camera[:3, :3].T
    eye, falling = world_from_camera[:3, 3], rays[:, 2] < -1e-3
    if not falling.any():
        return None
    # A vertical edge keeps its bearing all the way up, and the nearest point of the outline is on the table.
    bearings = np.arctan2(rays[:, 0], rays[:, 1])
    middle, half = (bearings.max() + bearings.min()) / 2, np.ptp(bearings) / 2
    nearest_m = (np.hypot(*rays[falling, :2].T) * eye[2] / -rays[falling, 2]).min()
    bearing = np.array([np.sin(middle), np.cos(middle)])
    return eye[:2] + bearing * nearest_m / (1 - np.sin(half)), bearing


def _silhouette(image: Image, empty: Image) -> Floats | None:
    """(N, 2) the pixels of the largest region that differs from the empty table, other than by being in shadow."""
    import cv2

    stride = max(1, max(image.shape[:2]) // _OUTLINE_SIDE)
    now, before = (
        np.atleast_3d(cv2.blur(each[::stride, ::stride].astype(np.float32), (3, 3))) for each in (image, empty)
    )
    before = before * np.median((now + 8) / (before + 8), axis=(0, 1))
    shade = np.clip(now.sum(axis=2, keepdims=True) / (before.sum(axis=2, keepdims=True) + 1), 0.6, 1)
    differs = (np.abs(now - shade * before).max(axis=2) > _FOREGROUND).astype(np.uint8)
    count, labels, stats, _ = cv2.connectedComponentsWithStats(cv2.erode(differs, np.ones((3, 3), np.uint8)))
    if count < 2:
        return None
    return np.argwhere(labels == 1 + stats[1:, cv2.CC_STAT_AREA].argmax())[:, ::-1].astype(np.float64) * stride
