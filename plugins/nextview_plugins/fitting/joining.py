"""Places a camera whose pose was not recorded, by the table and the objects that earlier views have named."""

import itertools

import cv2
import numpy as np

from nextview import Floats, Ints, geometry
from nextview_plugins.fitting.scene import Scene

_SAME_PLACE_M = 0.015
_LEAST_BASE_M = 0.07  # objects that are closer together than this tell the heading too poorly
_MOST_DENIED = 0.03  # of one view's points, that another may see through
_LEAST_MOVE_M = 0.1  # a frame from nearer than this to an earlier one is no new evidence


def place_camera(known: Scene, new: Scene) -> Floats | None:
    """The known scene's world from the camera of a scene with one view.

    None unless two objects or more agree on just one place, which is new, and from which nothing has moved.
    """
    if known.scans[0].table is None or new.scans[0].table is None:
        return None
    (level, shapes, spots), (new_level, new_shapes, new_spots) = _landmarks(known), _landmarks(new)
    alike = (shapes[:, None] == new_shapes) & (np.abs(spots[:, None, 2] - new_spots[:, 2]) < _SAME_PLACE_M)
    rows, new_rows = np.nonzero(alike)
    # On the table, a spot is a complex number, and a motion is a product and a sum.
    targets, sources = spots[rows, :2] @ (1, 1j), new_spots[new_rows, :2] @ (1, 1j)
    cameras = []
    for pair in map(list, itertools.combinations(range(len(rows)), 2)):
        base_m, new_base_m = abs(np.subtract(*targets[pair])), abs(np.subtract(*sources[pair]))
        if base_m < _LEAST_BASE_M or abs(base_m - new_base_m) > _SAME_PLACE_M:
            continue
        turn, shift = _motion(sources[pair], targets[pair])
        agree = np.abs(sources * turn + shift - targets) < _SAME_PLACE_M
        turn, shift = _motion(sources[agree], targets[agree])
        motion = geometry.rigid(None, (shift.real, shift.imag, 0)) @ geometry.turn_z(float(np.angle(turn, deg=True)))
        camera = level @ motion @ np.linalg.inv(new_level)
        if all(_consistent(scan, new.scans[0], camera) for scan in known.scans):
            cameras.append(camera)
    if not cameras or np.ptp(np.array(cameras)[:, :3, 3], axis=0).max() > _LEAST_MOVE_M:
        return None
    moved_m = min(np.linalg.norm((cameras[0] - scan.world_from_camera)[:3, 3]) for scan in known.scans)
    return cameras[0] if moved_m >= _LEAST_MOVE_M else None


def _landmarks(scene: Scene) -> tuple[Floats, Ints, Floats]:
    """A frame on the table, and the shape and the centre in that frame of each likely fit."""
    table = np.asarray(scene.scans[0].table)
    level = geometry.level_frame(table[:3], -table[3] * table[:3])
    fits = [fit for thing in scene.things.values() for fit in thing.fits[:1] if fit.log_odds > 0]
    centres = np.reshape([fit.centre for fit in fits], (-1, 3))
    return level, np.array([fit.index for fit in fits], int), geometry.apply(np.linalg.inv(level), centres)


def _motion(sources: np.ndarray, targets: np.ndarray) -> tuple[complex, complex]:
    """The turn and the shift that best take some spots to others."""
    turn = np.exp(1j * np.angle(np.vdot(sources - sources.mean(), targets - targets.mean())))
    return complex(turn), complex(targets.mean() - turn * sources.mean())


def _consistent(scan: geometry.Scan, new: geometry.Scan, world_from_new: Floats) -> bool:
    scan_from_world = np.linalg.inv(scan.world_from_camera)
    return not (
        _denies(scan, geometry.apply(scan_from_world @ world_from_new, new.points))
        or _denies(new, geometry.apply(np.linalg.inv(world_from_new), scan.points))
    )


def _denies(scan: geometry.Scan, points: Floats) -> bool:
    """Whether a view sees well past too many of some points, which are in its camera's frame."""
    pixels = geometry.project(points, scan.intrinsics).round().astype(int)[:, ::-1]
    inside = ((pixels >= 0) & (pixels < scan.depth_m.shape)).all(1)
    nearest_m = cv2.erode(scan.depth_m, np.ones((5, 5), np.uint8))[*pixels[inside].T]
    return bool(np.count_nonzero(nearest_m > points[inside, 2] + _SAME_PLACE_M) > _MOST_DENIED * len(points))
