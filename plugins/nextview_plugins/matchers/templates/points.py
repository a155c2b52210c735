"""The points that a template is searched with, spread over the object so that any part of it has its share."""

import math
from typing import Any

import cv2
import numpy as np

from nextview import Floats32, Image, Ints
from nextview_plugins.matchers.templates.flow import FLOW_SIDE
from nextview_plugins.matchers.templates.morphology import INTERIOR, softened
from nextview_plugins.matchers.templates.pyramid import (
    COLOUR,
    COLOUR_SD,
    DIRECTION,
    FAINT,
    GRADIENT,
    STRENGTH,
    describe,
)

# Where each part of an edge point starts: u and v from the box's centre; its flow for a degree back, and on; weights
# for a pixel's four edge features; the step in pixels to a place beside the edge, on the object; and the colour there.
PLACE, FLOW_BACK, FLOW_ON, WEIGHTS, STEP, BESIDE = 0, 2, 4, 6, 10, 12

_ON_OUTLINE = 0.55  # the least slope of the smoothed mask
_OUTLINE_FIRST = 10  # more than any edge's strength, so that the outline wins its bucket
_LEAST_EDGE = 1.2 * FAINT
GOLDEN = (5**0.5 - 1) / 2  # its multiples, less their whole parts, spread evenly however many are taken
_BUCKET_SHARE = 0.9  # buckets are a little smaller than an even share, since some have no edge
_GRADIENT_WEIGHT, _DIRECTION_WEIGHT = 0.7, 0.5  # so that a clear inner edge counts about as much as the outline
_BESIDE_PX = 1.6  # clear of an edge's blur
_WELL_INSIDE = 0.9  # of the smoothed mask, for a spot of colour


class Patch:
    """An object's box in one level of a photo."""

    def __init__(self, rgb: Image, mask: Image, box: Floats32) -> None:
        long_side, middle = max(rgb.shape[:2]), (np.array(rgb.shape[1::-1]) - 1) / 2
        size = np.ceil(box[2:] * long_side).astype(int) + 2
        first = np.round(box[:2] * long_side + middle - (size - 1) / 2)
        self._features = describe(np.asarray(cv2.getRectSubPix(rgb, size.tolist(), (first + (size - 1) / 2).tolist())))
        ratio = max(mask.shape) / long_side
        shift = (first - middle) * ratio + (np.array(mask.shape[::-1]) - 1) / 2
        matrix = np.array([[ratio, 0, shift[0]], [0, ratio, shift[1]]])
        inside = cv2.warpAffine(mask, matrix, size.tolist(), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
        self._inside: Any = softened(inside)
        self._box, self._size, self._long_side, self._first = box, size, long_side, first - middle

    def edges(self, flow: Floats32, count: int) -> Floats32:
        features, inside = self._features, self._inside
        across, down = cv2.Sobel(inside, -1, 1, 0, ksize=1), cv2.Sobel(inside, -1, 0, 1, ksize=1)
        outline, strength = cv2.magnitude(across, down), features[..., STRENGTH] * (inside > INTERIOR)
        bucket = max(round(math.sqrt(inside.sum() / count) * _BUCKET_SHARE), 2)
        rows, columns = _peaks(np.where(outline > _ON_OUTLINE, _OUTLINE_FIRST + outline, strength), bucket, _LEAST_EDGE)
        if not len(rows):
            rows, columns = np.unravel_index([outline.argmax()], outline.shape)
        rows, columns = _spread(rows, columns, count)
        angle, found = 2 * np.arctan2(down[rows, columns], across[rows, columns]), features[rows, columns]
        on_outline = np.array([0 * angle, 0 * angle, np.cos(angle), np.sin(angle)]).T
        within = np.hstack([_GRADIENT_WEIGHT * found[:, GRADIENT], _DIRECTION_WEIGHT * found[:, DIRECTION]])
        weights = np.where(outline[rows, columns, None] > _ON_OUTLINE, on_outline, within)

        at = self._place(rows, columns)
        cells = ((at / self._box[2:] + 0.5) * FLOW_SIDE - 0.5).clip(0, FLOW_SIDE - 1).astype(np.float32)[None]
        flows = [cv2.remap(each, cells, None, cv2.INTER_LINEAR)[0] for each in flow]
        normal = np.arctan2(weights[:, 3], weights[:, 2]) / 2
        steps = np.round(_BESIDE_PX * np.array([np.cos(normal), np.sin(normal)]).T * [[[1]], [[-1]]]).astype(int)
        x, y = (np.array([columns, rows]).T + steps).clip(0, self._size - 1).transpose(2, 0, 1)
        side = (4 * inside[y, x] - features[y, x, STRENGTH]).argmax(0), np.arange(count)
        beside = features[y[side], x[side], COLOUR] / COLOUR_SD
        return np.hstack([at, *flows, weights, steps[side], beside], dtype=np.float32)

    def spots(self, count: int) -> Floats32:
        bucket = max(round(math.sqrt(self._inside.sum() / count)), 1)
        calm = (self._inside >= min(_WELL_INSIDE, self._inside.max())) / (1 + self._features[..., STRENGTH])
        rows, columns = _spread(*_peaks(calm, bucket, 0), count)
        colour = np.asarray(cv2.blur(self._features, (3, 3)))[rows, columns, COLOUR]
        return np.hstack([self._place(rows, columns), colour], dtype=np.float32)

    def _place(self, rows: Ints, columns: Ints) -> Any:
        return (np.array([columns, rows]).T + self._first) / self._long_side - self._box[:2]


def _peaks(values: Any, bucket: int, least: float) -> tuple[Any, Any]:
    """The best pixel of each square bucket, if it is above `least`."""
    high, wide = values.shape[0] // bucket, values.shape[1] // bucket
    buckets = values[: high * bucket, : wide * bucket].reshape(high, bucket, wide, bucket).swapaxes(1, 2)
    buckets = buckets.reshape(high, wide, -1)
    y, x = np.nonzero(buckets.max(2) > least)
    best = buckets[y, x].argmax(1)
    return y * bucket + best // bucket, x * bucket + best % bucket


def _spread(rows: Any, columns: Any, count: int) -> tuple[Any, Any]:
    """Exactly `count` of them, in an order whose every beginning covers the object."""
    order = (np.arange(len(rows)) * GOLDEN % 1).argsort()[np.arange(count) % len(rows)]
    return rows[order], columns[order]
