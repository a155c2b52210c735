"""An image at several sizes, with colour and edge features that change little with the light.

Places are given as (u, v): from the image's centre, in units of its long side. So resolution does not matter.
"""

import math
from functools import cached_property

import cv2
import numpy as np

from nextview import Floats, Floats32, Image, Ints

FINEST, COARSEST = 1024, 32  # long sides, in pixels; the levels between are an octave apart
DARK = 12.0  # added to brightness before logs and ratios, so that noise in the dark is no feature
PER_NAT = 80  # grey levels, in pictures of log brightness
LOG_GREY = (PER_NAT * np.log1p(np.arange(256) / DARK)).round().astype(np.uint8)  # the table that makes one
CHROMA_GAIN = 2.0  # makes a change of hue count about as much as a change of log brightness
FAINT = 0.035  # a gradient of this size, for each pixel, is half an edge
_RED_GREEN = 0.87  # sin 60 degrees, which makes the two axes of chroma equally long
_NOISE_SD_PX = 0.6  # a blur that takes out a sensor's noise and keeps a one-pixel line
_MONO_STRIDE, _MONO_LEVEL, _MONO_TINT = 7, 256, 2  # a sparse sample is grey if JPEG alone could have tinted it
_FROM_SOURCE = 512  # levels from this one up are resized from the image itself, which keeps them sharp
_SPARE_PX = np.array([[-8], [8]])
COLOUR_SD = np.array([0.42, 0.13, 0.13], np.float32)  # how far other light moves a colour

# A pixel's features: the brightness gradient; the edge's direction as a doubled angle, which has no sign and so
# also fits an outline against any backdrop; log brightness and two of chroma; and the edge's strength.
GRADIENT, DIRECTION, COLOUR, STRENGTH = slice(0, 2), slice(2, 4), slice(4, 7), 7
LIGHT, CHROMA_1, CHROMA_2 = range(COLOUR.start, COLOUR.stop)


def as_rgb(image: Image) -> Image:
    return np.asarray(cv2.cvtColor(image, cv2.COLOR_GRAY2RGB) if image.ndim == 2 else image[..., :3])


def is_mono(rgb: Image) -> bool:
    return int(np.ptp(rgb[::_MONO_STRIDE, ::_MONO_STRIDE], axis=2).max()) <= _MONO_TINT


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


def colour_planes(rgb: Image | Floats32) -> Floats32:
    """(3, H, W) log brightness and chroma, lightly smoothed."""
    red, green, blue = (channel.astype(np.float32) for channel in cv2.split(rgb))
    yellow = red + green
    scale = CHROMA_GAIN / (yellow + blue + 4 * DARK)
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    light = cv2.LUT(grey, _LOG) if grey.dtype == np.uint8 else np.log(grey + np.float32(DARK))
    planes = np.empty((3, *rgb.shape[:2]), np.float32)
    chroma = (red - green) * scale * _RED_GREEN, (blue - 0.5 * yellow) * scale
    for plane, sharp in zip(planes, (light, *chroma), strict=True):
        cv2.GaussianBlur(sharp, (3, 3), _NOISE_SD_PX, plane)
    return planes


def colours(rgb: Image | Floats32) -> Floats32:
    """The same as (H, W, 3)."""
    return np.asarray(cv2.merge(list(colour_planes(rgb))))


def feature_planes(rgb: Image) -> Floats32:
    """(8, H, W) features."""
    planes = np.empty((STRENGTH + 1, *rgb.shape[:2]), np.float32)
    planes[COLOUR] = colour_planes(rgb)
    across, down = (
        [cv2.Sobel(plane, -1, x, 1 - x, ksize=1, borderType=cv2.BORDER_REPLICATE) for plane in planes[COLOUR]]
        for x in (1, 0)
    )
    xx, yy, xy = (
        one[0] * other[0] + one[1] * other[1] + one[2] * other[2]
        for one, other in ((across, across), (down, down), (across, down))
    )
    energy = xx + yy
    inverse = 1 / (energy + 4 * FAINT**2)
    root = np.sqrt(inverse)
    np.multiply(across[0], root, planes[0])
    np.multiply(down[0], root, planes[1])
    np.multiply(xx - yy, inverse, planes[2])
    np.multiply(xy + xy, inverse, planes[3])
    np.multiply(np.sqrt(energy), 0.5, planes[STRENGTH])
    return planes


def describe(rgb: Image) -> Floats32:
    """The same as (H, W, 8)."""
    return np.asarray(cv2.merge(list(feature_planes(rgb))))


class Pyramid:
    """Levels are made when first asked for."""

    def __init__(self, image: Image, span: float = 1.0) -> None:
        """`span` is the image's long side in units of u and v: over 1 if it shows more than the taught photos did."""
        self._rgb, self.span = as_rgb(image), span
        self.native = round(max(image.shape[:2]) / span)  # the level at which it has its own pixels
        self._images: dict[int, Image] = {}
        self._features: dict[int, tuple[Floats32, Ints]] = {}  # and their two corners, in pixels
        self.extent = np.array(image.shape[1::-1]) / self.native  # width and height, in units of u and v

    def spanning(self, span: float) -> "Pyramid":
        return Pyramid(self._rgb, span)

    @cached_property
    def mono(self) -> bool:
        return is_mono(self.image(_MONO_LEVEL))

    def image(self, level: int) -> Image:
        if level not in self._images:
            from_source = level >= _FROM_SOURCE or 2 * level > self.native
            self._images[level] = resized(self._rgb if from_source else self.image(2 * level), round(level * self.span))
        return self._images[level]

    def in_frame(self, places: Floats32) -> Floats:
        """(..., 2) fractions of the frame's width and height, from (u, v)."""
        return np.asarray(places / self.extent + 0.5)

    def features(self, level: int, within: Floats) -> tuple[Floats32, Floats]:
        """(H, W, 8) for a part that holds two (u, v) corners, and the (x, y) of the image's centre in that part."""
        image = self.image(level)
        size = np.array(image.shape[1::-1])
        corners = (within * level + size / 2).clip(0, size).astype(int)
        features, had = self._features.get(level, (None, corners))
        if features is None or (corners[0] < had[0]).any() or (corners[1] > had[1]).any():
            had = np.sort([*had, *(corners + _SPARE_PX)], 0)[::3].clip(0, size)
            features = describe(image[had[0, 1] : had[1, 1], had[0, 0] : had[1, 0]])
            self._features[level] = features, had
        return features, (size - 1) / 2 - had[0]
