"""Places a camera whose pose was not recorded, by the support and the objects that earlier views have fitted."""

import itertools
from collections.abc import Sequence

import cv2
import numpy as np

from nextview import Floats, Ints, geometry
from nextview_plugins.matchers.point_pairs.depth_view import DepthView
from nextview_plugins.matchers.point_pairs.fits import Fit

GOOD_FIT = 0.5  # the quality at which a fit is likelier right than wrong
_SAME_PLACE_M = 0.015
_LEAST_BASE_M = 0.07  # objects that are closer together than this tell the heading too poorly
_MOST_DENIED = 0.03  # of one view's points, that another may see through
_TRIED = 12  # places for the camera
_LEAST_MOVE_M = 0.1  # a frame from nearer than this to an earlier one is no new evidence


def place_camera(
    views: Sequence[DepthView], known: Sequence[Fit], new: DepthView, found: Sequence[Fit]
) -> Floats | None:
    """The world of some views and their fits, from the camera of a new view that was fitted alone.

    None unless two objects or more agree on just one place, which is new, and from which nothing has moved.
    """
    if views[0].support is None or new.support is None:
        return None
    (level, shapes, spots), (new_level, new_shapes, new_spots) = (
        _landmarks(views[0].support, known),
        _landmarks(new.support, found),
    )
    alike = (shapes[:, None] == new_shapes) & (np.abs(spots[:, None, 2] - new_spots[:, 2]) < _SAME_PLACE_M)
    rows, new_rows = np.nonzero(alike)
    # On the table, a spot is a complex number, and a motion is a product and a sum.
    targets, sources = spots[rows, :2] @ (1, 1j), new_spots[new_rows, :2] @ (1, 1j)
    cameras = {}
    for pair in map(list, itertools.combinations(range(len(rows)), 2)):
        base_m, new_base_m = abs(np.subtract(*targets[pair])), abs(np.subtract(*sources[pair]))
        if base_m < _LEAST_BASE_M or abs(base_m - new_base_m) > _SAME_PLACE_M:
            continue
        turn, shift = _motion(sources[pair], targets[pair])
        agree = np.abs(sources * turn + shift - targets) < _SAME_PLACE_M
        turn, shift = _motion(sources[agree], targets[agree])
        motion = geometry.rigid(None, (shift.real, shift.imag, 0)) @ geometry.turn_z(float(np.angle(turn, deg=True)))
        camera = level @ motion @ np.linalg.inv(new_level)
        cameras[agree.tobytes()] = int(agree.sum()), camera
    # A heap of one kind of object has many chance agreements, so those of the most objects go first.
    ranked = [camera for _, camera in sorted(cameras.values(), key=lambda each: -each[0])[:_TRIED]]
    ranked = [camera for camera in ranked if all(_consistent(view, new, camera) for view in views)]
    if not ranked or np.ptp(np.array(ranked)[:, :3, 3], axis=0).max() > _LEAST_MOVE_M:
        return None
    moved_m = min(np.linalg.norm((ranked[0] - view.world_from_camera)[:3, 3]) for view in views)
    return ranked[0] if moved_m >= _LEAST_MOVE_M else None


def _consistent(view: DepthView, new: DepthView, world_from_new: Floats) -> bool:
    return not (
        _denies(view, geometry.apply(view.camera_from_world @ world_from_new, new.points))
        or _denies(new, geometry.apply(np.linalg.inv(world_from_new), view.points))
    )


def _landmarks(support: Floats, fits: Sequence[Fit]) -> tuple[Floats, Ints, Floats]:
    """A frame on the support, and the entry and the centre in that frame of each good fit."""
    level, fits = (
        geometry.level_frame(support[:3], -support[3] * support[:3]),
        [fit for fit in fits if fit.quality > GOOD_FIT],
    )
    centres = np.reshape([fit.centre for fit in fits], (-1, 3))
    return level, np.array([fit.entry for fit in fits], int), geometry.apply(np.linalg.inv(level), centres)


def _motion(sources: np.ndarray, targets: np.ndarray) -> tuple[complex, complex]:
    """The turn and the shift that best take some spots to others."""
    turn = np.exp(1j * np.angle(np.vdot(sources - sources.mean(), targets - targets.mean())))
    return complex(turn), complex(targets.mean() - turn * sources.mean())


def _denies(view: DepthView, points: Floats) -> bool:
    """Whether a view sees well past too many of some points, which are in its camera's frame."""
    depth_m = view.surface.depth_m
    pixels = geometry.project(points, view.surface.intrinsics).round().astype(int)[:, ::-1]
    inside = ((pixels >= 0) & (pixels < depth_m.shape)).all(1)
    nearest_m = cv2.erode(depth_m, np.ones((5, 5), np.uint8))[*pixels[inside].T]
    return bool(np.count_nonzero(nearest_m > points[inside, 2] + _SAME_PLACE_M) > _MOST_DENIED * inside.sum())
