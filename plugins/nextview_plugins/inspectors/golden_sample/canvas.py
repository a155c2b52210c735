"""The part of the taught photos in which all comparing is done, and how a frame lies on it."""

import functools
from typing import Any

import attrs
import cv2
import numpy as np

from nextview import Bools, Floats, Floats32, Image
from nextview_plugins.matchers.templates.pyramid import as_rgb, resized

COARSE = 8  # canvas pixels across a cell of the smooth maps; a canvas is a whole number of those
_MARGIN = 0.14  # of the object's size, where an extra piece is looked for
_RIM_PX = 4  # of a photo, in which filters see its edge
_SAME_SCALE = 0.002

Box = tuple[float, float, float, float]


@attrs.frozen
class Canvas:
    """Lengths are in canvas pixels, which are the photos' own unless the object is too large for that."""

    left: int
    top: int
    width: int
    height: int
    photo_width: int
    photo_height: int
    size: int  # the side of a square that is as large as the object

    @classmethod
    def round(cls, masks: Bools, photo_px: tuple[int, int], most_px: int) -> "Canvas":
        """That holds the object in all of (T, H, W) masks, which may have fewer pixels than the photos."""
        size = np.sqrt(np.median(masks.sum((1, 2)))) / max(masks.shape[1:]) * max(photo_px)
        photo = np.round(np.multiply(photo_px, min(1, most_px / max(size, 1)))).astype(int)
        size, scale = max(min(size, most_px), COARSE), photo / masks.shape[:0:-1]
        corner, extent = np.array(cv2.boundingRect(np.asarray(masks.any(0), np.uint8))).reshape(2, 2) * scale
        first = np.maximum(corner - _MARGIN * size, 0).astype(int)
        cells = np.ceil((np.minimum(corner + extent + _MARGIN * size, photo) - first) / COARSE).clip(min=4).astype(int)
        return cls(*np.r_[first, cells * COARSE, photo, round(size)].tolist())

    @property
    def shape(self) -> tuple[int, int]:
        """As OpenCV takes it: the width first."""
        return self.width, self.height

    @property
    def bands(self) -> int:
        """How many there are, the coarsest with about 24 pixels across the object."""
        return int(np.clip(round(np.log2(self.size / 12)), 4, 6))

    @property
    def long_side(self) -> int:
        return max(self.photo_width, self.photo_height)

    @property
    def centre(self) -> Floats:
        """The photos' middle."""
        return np.array([(self.photo_width - 1) / 2 - self.left, (self.photo_height - 1) / 2 - self.top])

    def of_mask(self, mask: Bools) -> Image:
        whole: Any = cv2.resize(mask.view(np.uint8) * np.uint8(255), (self.photo_width, self.photo_height))
        return self.place(whole).picture[..., 0].copy()

    def place(self, image: Image, span: float = 1.0, moved: Floats | None = None) -> "Placed":
        """A frame or a photo, whose long side is `span` times the photos'.

        `moved` (2, 3) takes each place on the canvas to where the part has that place now.
        """
        long_side, rgb = self.long_side * span, np.ascontiguousarray(as_rgb(image))
        if abs(long_side / max(rgb.shape[:2]) - 1) > _SAME_SCALE:
            rgb = resized(rgb, round(long_side))
        extent = np.array(rgb.shape[1::-1])
        matrix = np.eye(2, 3) if moved is None else moved.copy()
        matrix[:, 2] += np.round((extent - 1) / 2 - self.centre)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        picture = cv2.warpAffine(rgb, matrix, self.shape, flags=flags, borderMode=cv2.BORDER_REPLICATE)
        whole = np.zeros(rgb.shape[:2], np.uint8)
        whole[_RIM_PX:-_RIM_PX, _RIM_PX:-_RIM_PX] = 1
        within = cv2.warpAffine(whole, matrix, self.shape, flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP)
        return Placed(np.asarray(picture), np.asarray(within), (matrix + np.eye(2, 3, 2)[[0, 0]] / 2) / extent[:, None])

    def in_photo(self, points: Any) -> Box:
        """The box round (N, 2) points, as fractions of a taught photo."""
        return _box((points + np.array([self.left + 0.5, self.top + 0.5])) / (self.photo_width, self.photo_height))

    def from_photo(self, fractions: Floats) -> Floats:
        return np.asarray(fractions * (self.photo_width, self.photo_height) - (self.left + 0.5, self.top + 0.5))


@attrs.frozen(eq=False)
class Placed:
    """A frame, on the canvas."""

    picture: Image  # (h, w, 3)
    within: Image  # (h, w) 1 where the frame reaches
    frame_from_canvas: Floats  # (2, 3), to fractions of the frame

    def in_frame(self, points: Any) -> Box:
        return _box(points @ self.frame_from_canvas[:, :2].T + self.frame_from_canvas[:, 2])


def _box(fractions: Floats) -> Box:
    left, top = fractions.min(0).clip(0, 0.998).tolist()
    right, bottom = fractions.max(0).clip((left + 0.002, top + 0.002), 1).tolist()
    return left, top, right, bottom


def corners(left: float, top: float, right: float, bottom: float) -> Floats:
    return np.array([(left, top), (right, top), (right, bottom), (left, bottom)], np.float64)


@functools.lru_cache(16)
def grid(width: int, height: int) -> Floats32:
    """(height, width, 2) each pixel's own x and y."""
    return np.dstack(np.meshgrid(np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32)))


def looked_up(image: Any, places: Any) -> Any:
    return cv2.remap(image, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def shrunk_to(image: Any, shape: Any) -> Any:
    """Halving is many times quicker than averaging areas at an uneven ratio."""
    while image.shape[1] >= 2 * shape[0] and image.shape[0] >= 2 * shape[1]:
        image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2))
    return cv2.resize(image, tuple(map(int, shape)))
