"""What the rest of a frame says: how the light has changed, whether the camera has moved, and what else is there."""

from collections.abc import Sequence
from typing import Any

import attrs
import cv2
import numpy as np

from nextview import Bools, Floats, Image
from nextview_plugins.inspectors.golden_sample import light
from nextview_plugins.inspectors.golden_sample.canvas import Canvas, Placed
from nextview_plugins.likelihoods.appearance import backdrop
from nextview_plugins.matchers.templates.morphology import SQUARE, grown, mirrored, opened, reached
from nextview_plugins.matchers.templates.pyramid import Pyramid, colour_planes

_LEVEL = backdrop.FINE_LEVEL
_CLIPPED = 10, 248  # grey levels that tell nothing of the light
_LEAST_PX = 100  # of a backdrop that does
_OTHER_LIGHT, _OTHER_HUE = 0.25, 0.1  # a change of colour that is another thing
_FAINT_SHADOW, _SHADOW = 0.12, 0.6  # the least and the most by which a shadow lowers log brightness
_LEAST_THING = 0.02  # of the part's area
_NEAR_PX = 2
_BETTER = 0.7  # of the squared misfit, for a zoomed backdrop to be believed
_LEAST_STEP = 3.0  # grey levels; on a dark backdrop, fainter landmarks are compression's


@attrs.frozen(eq=False)
class Scene:
    frame: Image  # a small copy
    camera: backdrop.Camera
    light: Floats | None  # (3,) the log gain since teaching, if the backdrop tells it
    things: Bools  # (h, w) on the canvas: where something stands that is neither the part nor the backdrop
    bystander: bool  # whether one of those is plainly no piece of the part


def scenery(photos: Sequence[Image], masks: Bools) -> Image:
    """(H, W, 5) the first photo's `backdrop.thumbnail`, and where the object's shadow never falls either."""
    swept = np.asarray(masks.any(0) * 255, np.uint8)
    first = backdrop.thumbnail(Pyramid(photos[0]), swept, _LEVEL)
    logs = np.array([colour_planes(Pyramid(photo).image(_LEVEL))[0] for photo in photos])
    # A shadow moves with the object, or else falls to one side of it.
    beside = mirrored(logs.max(0), float(np.nonzero(first[..., 3] == 0)[1].mean()))
    darker = logs.min(0) < np.maximum(logs.max(0), beside) - _FAINT_SHADOW
    return np.dstack([first, ~grown(reached(darker, first[..., 3] == 0), _NEAR_PX)])


def read(taught: Image, pyramid: Pyramid, placed: Placed, mask: Image, canvas: Canvas) -> Scene:
    """`taught` is the `scenery`, and `mask` is where the part should be, on the canvas."""
    frame = pyramid.image(_LEVEL)
    extent = np.array(frame.shape[1::-1])
    small_from_canvas = placed.frame_from_canvas * extent[:, None] - np.eye(2, 3, 2)[[0, 0]] / 2
    part = np.asarray(cv2.warpAffine(mask, small_from_canvas, frame.shape[1::-1])) > 127
    left, top, width, height = cv2.boundingRect(part.view(np.uint8))
    box = np.array([*(np.array([left + width / 2, top + height / 2]) - extent / 2), width, height]) / _LEVEL
    camera = backdrop.camera(np.ascontiguousarray(taught[..., [0, 1, 2, 4]]), pyramid, box.tolist(), _LEAST_STEP)
    taught = backdrop.framed(np.ascontiguousarray(taught[..., :4]), frame)
    then, clear = np.ascontiguousarray(taught[..., :3]), (taught[..., 3] > 0) & ~grown(part, _NEAR_PX)
    gain = _light(frame, then, clear)
    brighter, first, second = colour_planes(frame) - colour_planes(then if gain is None else light.relit(then, gain))
    other = (brighter > _OTHER_LIGHT) | (brighter < -_SHADOW) | (np.hypot(first, second) > _OTHER_HUE)
    other = opened(other & clear)
    _, labels, stats, _ = cv2.connectedComponentsWithStats(other.view(np.uint8))
    other &= (stats[:, cv2.CC_STAT_AREA] > _LEAST_THING * part.sum())[labels]
    beyond = np.ones_like(other)  # the frame's rim, and the table in front of the part
    beyond[1 : min(top + height + 2 * _NEAR_PX, len(other) - 1), 1:-1] = False
    apart = other & ~reached(other, grown(part, 2 * _NEAR_PX))
    things = cv2.warpAffine(
        grown(other, 2 * _NEAR_PX).view(np.uint8), small_from_canvas, canvas.shape, flags=cv2.WARP_INVERSE_MAP
    )
    return Scene(frame, camera, gain, np.asarray(things).view(bool), bool(apart.any() or (other & beyond).any()))


def zoomed(taught: Image, frame: Image, log_size: float) -> bool:
    """Whether the backdrop in a `Scene.frame` has changed its size along with the part. `taught` is the `scenery`."""
    taught, size = backdrop.framed(np.ascontiguousarray(taught[..., [0, 1, 2, 4]]), frame), frame.shape[1::-1]
    zoom = cv2.getRotationMatrix2D(((size[0] - 1) / 2, (size[1] - 1) / 2), 0, float(np.exp(log_size)))
    now, then = (cv2.GaussianBlur(colour_planes(each[..., :3].copy())[0], (0, 0), 1) for each in (frame, taught))
    clear = np.pad(taught[1:-1, 1:-1, 3], 1)
    clear = cv2.erode(np.minimum(clear, cv2.warpAffine(clear, zoom, size)), SQUARE, iterations=2 * _NEAR_PX)
    changes = (now - each for each in (cv2.warpAffine(then, zoom, size, borderMode=cv2.BORDER_REPLICATE), then))
    after, before = (cv2.norm(each - cv2.blur(each, (7, 7)), cv2.NORM_L2SQR, clear) for each in changes)
    return bool(after < _BETTER * before)


def _light(frame: Image, taught: Image, clear: Bools) -> Floats | None:
    """From where the backdrop has changed as most of it has, which leaves out shadows and other things."""
    for each in (frame, taught):
        clear = clear & (cv2.inRange(each, (_CLIPPED[0],) * 3, (_CLIPPED[1],) * 3) > 0)
    if clear.sum() < _LEAST_PX:
        return None
    change: Any = np.log(frame[..., 1] / taught[..., 1].clip(min=1), where=clear, out=np.zeros(clear.shape))
    usual = clear & (np.abs(change - np.median(change[clear])) < 0.1)
    return light.gain(frame, taught, usual.view(np.uint8))
