"""What the rest of a frame says: whether anything else is on the table, and whether the camera has moved."""

import enum
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from nextview import Floats32, Image
from nextview_plugins.likelihoods.appearance.overlay import CELLS, TOUCHED
from nextview_plugins.matchers.templates.morphology import SQUARE, central, contrast, flooded, opened, rim
from nextview_plugins.matchers.templates.pyramid import DARK, LOG_GREY, Pyramid
from nextview_plugins.matchers.templates.templates import TO_CROP, box_round, sample

LEVEL, FINE_LEVEL = 64, 128
NUDGED = 0.45  # the `likeness` from which a backdrop is the taught one, at most nudged
_EDGE, _FAINT_EDGE = 26, 12  # contrast, in `LOG_GREY`: of another thing, and of what may be one
_RELIT, _TINTED = 0.9, 0.2  # the most that other light changes a backdrop's log brightness, and its tint
_LANDMARK, _LEAST_LANDMARKS = 0.14, 40  # Sobel's gradient of log brightness, and the pixels that must have it
_KEPT, _MOSTLY = 0.6, 0.75  # a still camera keeps a landmark's gradient within this share, for this share of them
_SHADOWED, _OUTLINED = 1.4, 1.2  # of an object's box: with its shadow, and with its blurred outline
_SLOPE_SD_PX, _BLUR_PX = 1.5, 4  # a blur that lets a slightly scaled edge overlap itself, and how far that reaches
_REACH_PX = 12  # of a nudge, at FINE_LEVEL
_FLAT = 0.05  # the squared slopes that noise gives a blank backdrop
_LEAST_PX = 8
_OWN_EDGE_PX, _NEAR_PX = 3, 8  # from an object: where its own edge ends, and over which clutter fades by 1 / e
_NUDGE_PX = 2  # how far a taught edge may have shifted


class Camera(enum.Enum):
    """Where it is, against where it taught."""

    FIXED = enum.auto()  # the user says that it has not moved
    STILL = enum.auto()  # the backdrop lies as it did
    BLANK = enum.auto()  # the backdrop is as it was, but has nothing to tell a move by
    SHIFTED = enum.auto()  # the backdrop has the same colours, but does not lie as it did
    UNKNOWN = enum.auto()  # there is another backdrop


def thumbnail(pyramid: Pyramid, mask: Image, level: int = LEVEL) -> Image:
    """(H, W, 4) a taught photo, and where its object is not."""
    small = pyramid.image(level)
    covered = cv2.resize(mask, small.shape[1::-1], interpolation=cv2.INTER_AREA) > 0
    return np.dstack([small, 1 - cv2.dilate(covered.view(np.uint8), SQUARE)])


def clutter(taught: Image, pyramid: Pyramid, places: Floats32, inside: Floats32) -> float:
    """The share of the frame near the object, and clear of it, that has edges which the taught photo lacks."""
    frame = pyramid.image(LEVEL)
    taught, height, width = framed(taught, frame), *frame.shape[:2]
    known = cv2.dilate(
        (_contrast(taught[..., :3]) > _FAINT_EDGE).view(np.uint8) * taught[..., 3], SQUARE, iterations=_NUDGE_PX
    )
    corners = (places[inside > TOUCHED] * LEVEL + [width / 2, height / 2]).astype(np.int32)
    if not len(corners):
        return 0.0
    body = cv2.fillConvexPoly(np.zeros((height, width), np.uint8), cv2.convexHull(corners), (1,))
    away = cv2.distanceTransform(1 - body, cv2.DIST_L2, 3)
    weights = (away > _OWN_EDGE_PX) * np.exp(-away / _NEAR_PX)
    return float((weights * (_contrast(frame) > _EDGE) * (1 - known)).sum() / (weights.sum() + 1))


def camera(taught: Image, pyramid: Pyramid, box: Sequence[float] | None, least_step: float = 0.0) -> Camera:
    """From a thumbnail at FINE_LEVEL. The object's `box` is left out, and so are steps of fewer grey levels."""
    frame = pyramid.image(FINE_LEVEL)
    taught = framed(taught, frame)
    clear = _without(cv2.erode(np.ascontiguousarray(taught[..., 3]), SQUARE, iterations=2), box, _SHADOWED)
    change = relighting(taught, pyramid)
    if abs(change.mean()) > _RELIT or (change.std() > _TINTED and not pyramid.mono):
        return Camera.UNKNOWN
    greens = (np.log(each[..., 1] + np.float32(DARK)) for each in (taught, frame))
    then, now = (cv2.Sobel(each, -1, 1, 0) + 1j * cv2.Sobel(each, -1, 0, 1) for each in greens)
    edges = (np.abs(then) > np.maximum(_LANDMARK, 4 * least_step / (taught[..., 1] + DARK))) & (clear > 0)
    if edges.sum() < _LEAST_LANDMARKS:
        return Camera.BLANK
    kept = np.abs(now - then)[edges] < _KEPT * np.abs(then[edges])
    return Camera.STILL if kept.mean() > _MOSTLY else Camera.SHIFTED


def relighting(taught: Image, pyramid: Pyramid) -> Floats32:
    """(3,) the change in the log of the backdrop's colour, from a thumbnail at FINE_LEVEL."""
    frame = pyramid.image(FINE_LEVEL)
    then, now = (np.log(rim(each)[:, :3] + np.float32(DARK)) for each in (framed(taught, frame), frame))
    return np.asarray(np.median(now - then, 0))


def likeness(taught: Image, pyramid: Pyramid, box: Sequence[float] | None) -> float:
    """How well the backdrop's edges correlate with the taught ones, after the best nudge. 0 if it has none."""
    frame = pyramid.image(FINE_LEVEL)
    taught = framed(taught, frame)
    clear_then = cv2.erode(np.ascontiguousarray(taught[..., 3]), SQUARE, iterations=_BLUR_PX).astype(np.float32)
    clear_now = _without(clear_then.copy(), box, _OUTLINED)
    then, now = _slopes(taught) * clear_then[..., None], _slopes(frame) * clear_now[..., None]

    def overlap(moving: Any, still: Any) -> Any:
        padded = cv2.copyMakeBorder(moving, _REACH_PX, _REACH_PX, _REACH_PX, _REACH_PX, cv2.BORDER_CONSTANT)
        return cv2.matchTemplate(padded, still, cv2.TM_CCORR)

    energies = overlap(clear_now, np.square(then).sum(2)), overlap(np.square(now).sum(2), clear_then)
    return float((overlap(now, then) / np.sqrt((energies[0] + _FLAT) * (energies[1] + _FLAT))).max())


def lone_object(pyramid: Pyramid) -> tuple[Floats32, Floats32] | None:
    """The box of what stands out from a plain backdrop, wherever it is, and (CELLS, CELLS) how it fills its crop."""
    frame = cv2.LUT(pyramid.image(FINE_LEVEL), LOG_GREY)
    found = central(opened(~flooded(frame, _EDGE)))
    x, _, width, height = cv2.boundingRect(found.view(np.uint8))
    if min(width, height) < _LEAST_PX or x == 0 or x + width == frame.shape[1]:
        return None
    mask = found.view(np.uint8) * np.uint8(255)
    crop = box_round(mask)[0]
    inside = cv2.resize(sample(mask, crop, max(mask.shape)), (CELLS, CELLS), interpolation=cv2.INTER_AREA)
    return crop * np.float32(pyramid.span) / TO_CROP, inside * np.float32(1 / 255)


def _without(clear: Any, box: Sequence[float] | None, margin: float) -> Any:
    """Clears an object's box, enlarged, from a mask at FINE_LEVEL."""
    if box is not None:
        middle: Any = np.multiply(box[:2], FINE_LEVEL) + np.divide(clear.shape[::-1], 2)
        corners = cv2.boxPoints((middle, np.multiply(box[2:], margin * FINE_LEVEL).tolist(), 0))
        cv2.fillConvexPoly(clear, corners.astype(np.int32), (0,))
    return clear


def _slopes(rgb: Image) -> Any:
    light = cv2.GaussianBlur(np.log(rgb[..., :3].mean(2, np.float32) + DARK), (0, 0), _SLOPE_SD_PX)
    return np.dstack([cv2.Sobel(light, -1, 1, 0), cv2.Sobel(light, -1, 0, 1)])


def _contrast(rgb: Image) -> Any:
    return contrast(cv2.LUT(np.ascontiguousarray(rgb), LOG_GREY))


def framed(taught: Image, frame: Image) -> Any:
    """Cropped or padded about its middle, to the frame's shape."""
    shift = (np.array(frame.shape[1::-1]) - taught.shape[1::-1]) // 2
    return cv2.warpAffine(
        taught, np.column_stack([np.eye(2), shift]), frame.shape[1::-1], None, cv2.INTER_NEAREST, cv2.BORDER_REPLICATE
    )
