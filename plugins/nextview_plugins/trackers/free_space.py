"""Where to search, and whether that space was seen to be free."""

from collections.abc import Sequence

import cv2
import numpy as np

from nextview import Bools, Floats, Frame, geometry
from nextview_plugins.extractors.surface_points.extractor import SUPPORT
from nextview_plugins.matchers.point_pairs.depth_view import DepthView

_STEPS = 16  # along each side of a box, at which its space is probed
_LEAST_SUPPORT = 0.2  # of a frame; less says too little about what the camera was meant to see
_HIDING = 0.3  # of the smallest object's side: a blind spot this large could be that object
_STANDS_OUT = 2.0  # tolerances of a support, by which an object must rise from it to be seen for certain


def inside(points: Floats, box: Floats) -> Bools:
    """`box` is (2, 3): the least corner and the greatest, which may be infinite."""
    return np.asarray(((points >= box[0]) & (points <= box[1])).all(-1))


def search_mask(frame: Frame, world_from_camera: Floats | None, range_m: tuple[float, float], box: Floats) -> Bools:
    depth, intrinsics = geometry.depth_of(frame)
    mask = (depth > range_m[0]) & (depth < range_m[1])
    if world_from_camera is not None and np.isfinite(box).any():
        mask &= inside(geometry.apply(world_from_camera, geometry.back_project(depth, intrinsics)), box)
    return mask


def probes(box: Floats) -> Floats:
    """(N, 3) a grid through a finite box."""
    return np.asarray(box[0] + (np.indices((_STEPS,) * 3).reshape(3, -1).T + 0.5) / _STEPS * (box[1] - box[0]))


def all_seen_free(box: Floats, views: Sequence[DepthView]) -> bool:
    return bool(np.any([_seen_free(probes(box), view) for view in views], 0).all())


def _seen_free(points: Floats, view: DepthView) -> Bools:
    """The points that a view sees past, or that are on the far side of a support."""
    surface, local = view.surface, geometry.apply(view.camera_from_world, points)
    pixels = geometry.project(local, surface.intrinsics).round().astype(int)[:, ::-1]
    framed = np.asarray(((pixels >= 0) & (pixels < surface.depth_m.shape)).all(1))
    at = tuple((pixels * framed[:, None]).T)
    # A missing pixel here and there hides nothing.
    bare = cv2.morphologyEx((surface.segments == SUPPORT).view(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    return np.asarray(framed & ((surface.depth_m[at] > local[:, 2]) | (bare[at] > 0)))


def is_free(views: Sequence[DepthView], box: Floats, smallest_m2: float, thinnest_m: float) -> bool:
    """Given that nothing was found, whether no taught object could be there all the same: behind something, where
    the camera has no reading, or flat within a support's noise."""
    surface = views[-1].surface
    bare = (surface.segments == SUPPORT) & views[-1].searched
    if bare.any():
        blur_m = surface.support_tolerances[surface.support_at[bare]] * np.square(surface.depth_m[bare])
        if _STANDS_OUT * np.median(blur_m) > thinnest_m:
            return False
    if np.isfinite(box).all():
        if not all_seen_free(box, views):
            return False
    elif np.mean(surface.segments == SUPPORT) < _LEAST_SUPPORT or not bare.any():
        return False
    return not bare.any() or _blind_m2(views[-1], bare) < _HIDING * smallest_m2


def _blind_m2(view: DepthView, bare: Bools) -> float:
    """The largest patch within the outline of the bare supports that does not show them."""
    hull = cv2.fillConvexPoly(np.zeros(bare.shape, np.uint8), cv2.convexHull(cv2.findNonZero(bare.view(np.uint8))), 1)
    hull = np.asarray(cv2.erode(hull, np.ones((5, 5), np.uint8)))  # its own edge is ragged
    blind = cv2.morphologyEx(hull & (view.surface.segments != SUPPORT), cv2.MORPH_OPEN, np.ones((2, 2), np.uint8))
    pixels = cv2.connectedComponentsWithStats(blind)[2][1:, cv2.CC_STAT_AREA].max(initial=0)
    return float(pixels * np.square(np.median(view.surface.depth_m[bare]) / view.surface.intrinsics[0, 0]))
