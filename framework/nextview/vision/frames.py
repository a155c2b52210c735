"""Judges a live camera's frames, without knowing what they show."""

import attrs
import numpy as np

from nextview.base.arrays import Floats32, Image
from nextview.core.views import Frame, Viewpoint

_BLACK = 12  # the brightest grey level of a capped lens
_SAMPLED_ROW = 16  # whole rows are far quicker to read than a grid of pixels
_SKETCH_SIDE = 96
_CHANGED = 12  # grey levels, in a sketch, where sensor noise has averaged away to 1 or 2


def picture(frame: Frame) -> Image:
    """The frame's colour, or else its depth as grey, with the nearest brightest."""
    if frame.colour is not None:
        return frame.colour
    assert frame.depth_m is not None
    return np.where(frame.depth_m > 0, 255 / (1 + frame.depth_m), 0).astype(np.uint8)


def sketch(image: Image) -> Floats32:
    """A small (h, w, channels) copy, for telling whether a scene has changed."""
    import cv2

    stride = max(1, max(image.shape[:2]) // (4 * _SKETCH_SIDE))
    height, width = (max(1, round(side * _SKETCH_SIDE / max(image.shape[:2]))) for side in image.shape[:2])
    small = cv2.resize(image[::stride, ::stride].astype(np.float32), (width, height), interpolation=cv2.INTER_AREA)
    return np.asarray(np.atleast_3d(small), np.float32)


def grey(frame: Frame, long_side: int) -> Image:
    """The frame's picture in grey, and no larger than that."""
    import cv2

    image = picture(frame)
    image = image if image.ndim == 2 else np.asarray(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), np.uint8)
    shrink = min(1.0, long_side / max(image.shape))
    return np.asarray(cv2.resize(image, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA), np.uint8)


def changed_share(before: Floats32, after: Floats32) -> float:
    """The share of two sketches that differs by more than noise and a change of brightness."""
    if before.shape != after.shape:
        return 1.0
    gain = np.median((after + 8) / (before + 8), axis=(0, 1))
    return float((np.abs(after + 8 - gain * (before + 8)).max(axis=2) > _CHANGED).mean())


def is_black(image: Image) -> bool:
    rows = image[::_SAMPLED_ROW]
    return bool(np.count_nonzero(rows > _BLACK) < 1e-4 * rows.size)  # a few hot pixels are no picture


def _is_cut_short(image: Image) -> bool:
    """Decoders fill the missing end of a JPEG with flat grey, and of a YUV frame with flat green."""
    tail = np.atleast_3d(image[-max(1, len(image) // 32) :, ::32])
    return bool(100 < tail[0, 0].max() < 160 and (tail == tail[0, 0]).all() and np.ptp(image[0]) > 0)


@attrs.define
class FrameJudge:
    """Remembers a camera's last frame, to tell a live one from a frozen one."""

    dark_scene: bool = False  # the empty table is itself black
    _last: tuple[Image, Viewpoint] | None = None
    _noisy: bool = False  # two frames from one place have differed, as those of any real sensor do

    def fault(self, frame: Frame, viewpoint: Viewpoint) -> str | None:
        """Why the frame must not be used, if it must not."""
        if frame.colour is None and frame.depth_m is None:
            return "are empty"
        image = picture(frame)
        if is_black(image):
            return None if self.dark_scene else "are black; check the lens cap, the light and the exposure"
        if _is_cut_short(image):
            return "are cut short; check the cable, or lower the resolution"
        if frame.depth_m is not None and not frame.depth_m[::_SAMPLED_ROW].any():
            return "hold no depth; check that the scene is within the camera's range"
        sample = image[::_SAMPLED_ROW].copy()
        if self._last is not None:
            moved = viewpoint.degrees_to(self._last[1]) > 1
            if not np.array_equal(sample, self._last[0]):
                self._noisy |= not moved
            elif moved or self._noisy:
                return "are frozen: each is an exact copy of the last; reconnect the camera"
        self._last = sample, viewpoint
        return None
