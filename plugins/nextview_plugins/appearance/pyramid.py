"""An image at several sizes, with colour and edge features that change little with the light.

Places are given as (u, v): from the image's centre, in units of its long side. So resolution does not matter.
"""

import math
from functools import cached_property

import cv2
import numpy as np

from nextview import Floats32, Image, jit

FINEST, COARSEST = 1024, 32  # long sides, in pixels; the levels between are an octave apart
DARK = 12.0  # added to brightness before logs and ratios, so that noise in the dark is no feature
CHROMA_GAIN = 2.0  # makes a change of hue count about as much as a change of log brightness
FAINT = 0.035  # a gradient of this size, for each pixel, is half an edge
COLOUR_SD = np.array([0.42, 0.13, 0.13], np.float32)  # how far other light moves a colour

# A pixel's features: the brightness gradient; the edge's direction as a doubled angle, which has no sign and so
# also fits an outline against any backdrop; log brightness; and two of chroma.
GRADIENT, DIRECTION, COLOUR = slice(0, 2), slice(2, 4), slice(4, 7)


def as_rgb(image: Image) -> Image:
    return np.asarray(cv2.cvtColor(image, cv2.COLOR_GRAY2RGB) if image.ndim == 2 else image[..., :3])


def is_mono(rgb: Image) -> bool:
    return int(np.ptp(rgb[::7, ::7], axis=2).max()) <= 2


def resized(image: Image, long_side: int) -> Image:
    """Halves while it can, which is many times quicker than averaging areas at an uneven ratio."""
    scale = long_side / max(image.shape[:2])
    size = max(round(image.shape[1] * scale), 4), max(round(image.shape[0] * scale), 4)
    while image.shape[1] >= 2 * size[0] and image.shape[0] >= 2 * size[1]:
        image = np.asarray(
            cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2), interpolation=cv2.INTER_LINEAR)
        )
    return image if image.shape[1::-1] == size else np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_LINEAR))


def level_for(size: float, least_px: float) -> int:
    """The coarsest level at which something `size` across has at least `least_px` pixels."""
    return int(min(max(2 ** math.ceil(math.log2(least_px / size)), 2 * COARSEST), FINEST))


_LOG = np.log(np.arange(256, dtype=np.float32) + np.float32(DARK))


def colours(rgb: Image) -> Floats32:
    """(H, W, 3) log brightness and chroma, lightly smoothed."""
    planes = np.empty((*rgb.shape[:2], 3), np.float32)
    _colours(np.ascontiguousarray(rgb), np.asarray(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)), _LOG, planes)
    return np.asarray(cv2.GaussianBlur(planes, (3, 3), 0.6))


@jit
def _colours(rgb: Image, grey: Image, log: Floats32, out: Floats32) -> None:
    for y in range(rgb.shape[0]):
        for x in range(rgb.shape[1]):
            red, green, blue = np.float32(rgb[y, x, 0]), np.float32(rgb[y, x, 1]), np.float32(rgb[y, x, 2])
            scale = np.float32(CHROMA_GAIN) / (red + green + blue + np.float32(4 * DARK))
            out[y, x, 0] = log[grey[y, x]]
            out[y, x, 1] = (red - green) * scale * np.float32(0.87)
            out[y, x, 2] = (blue - np.float32(0.5) * (red + green)) * scale


def describe(rgb: Image) -> Floats32:
    """(H, W, 8) features; the last is the strength of the edge."""
    features = np.empty((*rgb.shape[:2], 8), np.float32)
    _describe(colours(rgb), features)
    return features


@jit
def _describe(colour: Floats32, out: Floats32) -> None:
    height, width = colour.shape[:2]
    faint = np.float32(4 * FAINT**2)
    for y in range(height):
        above, row, below = colour[max(y - 1, 0)], colour[y], colour[min(y + 1, height - 1)]
        for x in range(width):
            left, right = max(x - 1, 0), min(x + 1, width - 1)
            x0, x1, x2 = row[right, 0] - row[left, 0], row[right, 1] - row[left, 1], row[right, 2] - row[left, 2]
            y0, y1, y2 = below[x, 0] - above[x, 0], below[x, 1] - above[x, 1], below[x, 2] - above[x, 2]
            xx, yy, xy = x0 * x0 + x1 * x1 + x2 * x2, y0 * y0 + y1 * y1 + y2 * y2, x0 * y0 + x1 * y1 + x2 * y2
            inverse = np.float32(1) / (xx + yy + faint)
            root = np.sqrt(inverse)
            out[y, x, 0], out[y, x, 1] = x0 * root, y0 * root
            out[y, x, 2], out[y, x, 3] = (xx - yy) * inverse, (xy + xy) * inverse
            out[y, x, 4], out[y, x, 5], out[y, x, 6] = row[x, 0], row[x, 1], row[x, 2]
            out[y, x, 7] = np.sqrt(xx + yy) * np.float32(0.5)


class Pyramid:
    """Levels are made when first asked for."""

    def __init__(self, image: Image) -> None:
        self._rgb = as_rgb(image)
        self._images: dict[int, Image] = {}
        self._features: dict[int, Floats32] = {}
        self.extent = np.array(image.shape[1::-1]) / max(image.shape[:2])  # width and height, in units of u and v

    @cached_property
    def mono(self) -> bool:
        return is_mono(self.image(256))

    def image(self, level: int) -> Image:
        if level not in self._images:
            from_source = level >= 512 or 2 * level > max(self._rgb.shape[:2])
            self._images[level] = resized(self._rgb if from_source else self.image(2 * level), level)
        return self._images[level]

    def features(self, level: int) -> Floats32:
        if level not in self._features:
            self._features[level] = describe(self.image(level))
        return self._features[level]
