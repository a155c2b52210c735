"""Measures a turntable: the empty table, the settling time, its direction and scale, the shutter and its axis."""

import asyncio
import itertools
import time

import attrs
import cv2
import numpy as np

from nextview.base.arrays import Floats, Floats32, Image
from nextview.base.errors import DeviceError, NextviewError, Refused
from nextview.calibrating import shutter
from nextview.calibrating.board import Board, Sight, lens
from nextview.core.views import Frame, Viewpoint
from nextview.geometry import rigid, unit
from nextview.rig import Calibration, Rig
from nextview.rig.devices import Ask
from nextview.vision.frames import changed_share, grey, picture, sketch

_QUIET_S = 0.7  # a table that has not moved for this long has settled
_LONGEST_SETTLE_S = 8.0
_SETTLE_MARGIN = 1.25
_LEAST_SIGHTS = 5
_MOST_WOBBLE_DEG = 2.0  # rms, about a steady turn
_NUDGE_DEG = 6.0  # a turn small enough for optical flow
_CLOSURE_DEG = range(280, 441, 8)  # where a full turn is looked for
_SIDE = 320


class _Table:
    """The rig, as a table that is commanded in unwrapped degrees."""

    def __init__(self, rig: Rig, start_deg: float) -> None:
        self.rig, self.start_deg, self.settle_s = rig, start_deg, 0.0

    async def frame_at(self, turn_deg: float) -> Frame:
        reached = await self.rig.move(Viewpoint(0, (self.start_deg + turn_deg) % 360))
        await asyncio.sleep(self.settle_s)
        return await self.rig.capture(reached)


async def measure(rig: Rig, ask: Ask, board: Board) -> tuple[Calibration, list[str]]:
    """The calibration, and notes on what could not be measured. The rig must be uncalibrated, and wait for nothing."""
    layout = (await rig.begin()).layout
    step_deg = float(np.diff(np.sort(layout.angles_deg)).min(initial=90))
    await ask("Take everything off the table.")
    empty = await rig.glance()
    if rig.follower:
        return Calibration(empty_table=empty.colour), ["a free table's angles come from the images, so that is all"]
    await ask("Lay the printed board flat on the table. Without one, stand a box there that differs on every side.")
    table = _Table(rig, layout.viewpoints[layout.start].label)
    first = await table.frame_at(0)
    if changed_share(sketch(picture(empty)), sketch(picture(first))) < 0.005:
        raise NextviewError("the camera sees nothing new on the table; check that it is aimed at the table")
    try:
        table.settle_s = await _settling_s(table, step_deg)
    except Refused:
        raise NextviewError(f"the table must be free to turn {step_deg:g} degrees on; widen limits_deg") from None
    found = Calibration(settle_s=table.settle_s, intrinsics=first.intrinsics, empty_table=empty.colour)
    if board.find(first):
        found, notes = await _with_board(table, board, step_deg, found), list[str]()
    else:
        scale, notes = await _without_board(table, first)
        found, notes = attrs.evolve(found, scale=scale), ["no board was seen, so the axis is not measured", *notes]
    in_passing, more = await shutter.measure(rig, table.frame_at, table.start_deg, table.settle_s)
    return attrs.evolve(found, shutter=in_passing), [*notes, *more]


def _grey(frame: Frame) -> Image:
    return grey(frame, _SIDE)


def _moved(before: Image, after: Image) -> bool:
    return changed_share(np.atleast_3d(before).astype(np.float32), np.atleast_3d(after).astype(np.float32)) > 5e-4


async def _settling_s(table: _Table, step_deg: float) -> float:
    still = _grey(await table.frame_at(step_deg))
    stopped_s = changed_s = time.monotonic()
    while time.monotonic() < changed_s + _QUIET_S:
        asked_s, now = time.monotonic(), _grey(await table.rig.glance())
        if _moved(still, now):
            still, changed_s = now, asked_s
        if changed_s > stopped_s + _LONGEST_SETTLE_S:
            raise NextviewError("the picture never comes to rest; keep people and flickering light out of the frame")
    return round(_SETTLE_MARGIN * (changed_s - stopped_s) + 0.05, 2)


async def _with_board(table: _Table, board: Board, step_deg: float, found: Calibration) -> Calibration:
    sights: dict[float, Sight] = {}
    for turn_deg in np.arange(step_deg, 360 + step_deg / 2, step_deg).tolist():
        try:
            frame = await table.frame_at(turn_deg)
        except Refused:
            break
        if sight := await asyncio.to_thread(board.find, frame):
            sights[turn_deg] = sight
    if len(sights) < _LEAST_SIGHTS:
        raise NextviewError(f"the board was seen from only {len(sights)} angles; centre it, and light it evenly")
    intrinsics = lens(frame, list(sights.values()))
    poses = np.array([sight.camera_from_board(intrinsics) for sight in sights.values()])
    scale, world_from_camera = fit_turn(np.array(list(sights)), poses)
    return attrs.evolve(found, scale=scale, intrinsics=intrinsics, world_from_camera=world_from_camera)


def fit_turn(commanded_deg: Floats, camera_from_board: Floats) -> tuple[float, Floats]:
    """The true degrees for each commanded one, and the world from the camera, from a board (N, 4, 4) on the table."""
    rotations, shifts = camera_from_board[:, :3, :3], camera_from_board[:, :3, 3]
    up = -unit(rotations[:, :, 2].mean(axis=0))
    right = unit([1, 0, 0] - up[0] * up)
    axes = np.column_stack([right, np.cross(up, right), up])
    along = rotations[:, :, 0] @ axes
    true_deg = np.degrees(np.unwrap(np.arctan2(along[:, 1], along[:, 0])))
    if np.ptp(true_deg) < 15:
        raise DeviceError(f"the table turned only {np.ptp(true_deg):.0f} degrees; check the motor, and gear_ratio")
    line = np.polyfit(commanded_deg, true_deg, 1)
    if (wobble_deg := np.std(true_deg - np.polyval(line, commanded_deg))) > _MOST_WOBBLE_DEG:
        raise DeviceError(f"the table turns unevenly, by {wobble_deg:.1f} degrees; tape the board, and check the belt")
    # One point p of the board stays at one point c of the camera's frame: R p + t = c.
    rows = np.concatenate([rotations[:, :, :2], np.broadcast_to(-np.eye(3), rotations.shape)], axis=2)
    centre = np.linalg.lstsq(rows.reshape(-1, 5), -shifts.ravel())[0][2:]
    return round(float(line[0]), 5), np.asarray(np.linalg.inv(rigid(axes, centre)), np.float64)


async def _without_board(table: _Table, first: Frame) -> tuple[float, list[str]]:
    """The direction from how the picture flows, and the scale from where the first picture comes round again."""
    await table.frame_at(0)
    nudged = [_grey(await table.frame_at(turn * _NUDGE_DEG)) for turn in range(1, 5)]
    senses = {_sense(*pair) for pair in itertools.pairwise(nudged)}
    if senses not in ({1}, {-1}):
        raise DeviceError(
            "cannot see which way the table turns; check that it does, and use the board or a printed box"
        )
    sign, start, misfit = senses.pop(), sketch(picture(first)), dict[float, float]()
    try:
        for turn_deg in (120, 240, *_CLOSURE_DEG):
            misfit[turn_deg] = _misfit(start, await table.frame_at(turn_deg))
        best_deg = min(misfit, key=misfit.__getitem__)
        for turn_deg in range(round(best_deg) - 6, round(best_deg) + 7):
            misfit[turn_deg] = _misfit(start, await table.frame_at(turn_deg))
    except Refused:
        return sign, ["the table cannot turn right round, so without the board its scale is not measured"]
    best_deg = min(misfit, key=misfit.__getitem__)
    if misfit[best_deg] > 0.35 * np.median(list(misfit.values())):
        raise DeviceError("360 commanded degrees are far from one turn; correct gear_ratio, or use the board")
    return round(sign * 360 / best_deg, 5), []


def _misfit(start: Floats32, frame: Frame) -> float:
    return float(np.square(sketch(picture(frame)) - start).mean())


def _sense(before: Image, after: Image) -> int:
    """1 for anticlockwise from above, where the near side moves right and the top turns left; 0 if nothing moved."""
    rows, columns = np.nonzero(cv2.absdiff(before, after) > 20)
    if len(rows) < 50:
        return 0
    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM).calc(before, after, None)  # type: ignore[call-overload]
    right, down = flow[rows, columns].T
    x, y = columns - columns.mean(), rows - rows.mean()
    return int(np.sign(right.mean() + (right * y - down * x).mean() / np.hypot(x, y).mean()))
