"""Where a part stands on a calibrated turntable, from its silhouettes."""

from collections.abc import Sequence

import numpy as np

from nextview.base.arrays import Floats, Image
from nextview.core.views import Frame, Setup, View

_OUTLINE_SIDE = 320
_FOREGROUND = 20  # grey levels from the empty table
_RANGE_WEIGHT = 0.05  # a silhouette gives the bearing of a part well, and its range only if its base is round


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
