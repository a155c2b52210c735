"""What is kept of each taught photo: a small crop, points to search with, and how both move as the object turns."""

import math
from collections.abc import Sequence
from typing import Any

import attrs
import cv2
import numpy as np

from nextview import Bools, Floats32, Image, Ints
from nextview_plugins.appearance.flow import FLOW_SIDE, PIXELS, WIDER, cut_out, spin_flows
from nextview_plugins.appearance.pyramid import (
    COLOUR,
    COLOUR_SD,
    DIRECTION,
    FAINT,
    GRADIENT,
    Pyramid,
    describe,
    level_for,
)

SIDE = 64  # of a crop, in pixels
MARGIN = 1.25  # a crop's size over its object's
LEAST_PX = 50  # an object is compared at the level where it is 50 to 100 pixels across
ROUGH_POINTS, FINE_POINTS, SPOTS = 64, 128, 32


@attrs.frozen(eq=False)
class Templates:
    """One row for each taught view. Lengths are in units of the photo's long side."""

    angle_deg: Floats32  # (T,)
    reach_deg: Floats32  # (T, 2) to the taught view before, and after
    level: Ints  # (T,)
    box: Floats32  # (T, 4) the crop's centre and size: u, v, width, height
    width: Floats32  # (T,) the object's
    mono: Bools  # (T,)
    crop: Image  # (T, SIDE, SIDE, 4) RGB and the mask
    flow: Floats32  # (T, 2, FLOW_SIDE, FLOW_SIDE, 2) motion for each degree turned back, and on
    # An edge point is: u and v from the box's centre, its two flows, weights for a pixel's four edge features,
    # and the step in pixels to a place beside the edge that is on the object, with the colour there.
    rough: Floats32  # (T, ROUGH_POINTS, 15) for half the level
    fine: Floats32  # (T, FINE_POINTS, 15)
    spots: Floats32  # (T, SPOTS, 5) u, v and colour

    def __len__(self) -> int:
        return len(self.angle_deg)


def sample(image: Any, box: Sequence[float], long_side: float, side: int = SIDE) -> Any:
    """A box of an image, as a square."""
    u, v, width, height = (float(each) * long_side for each in box)
    step_x, step_y = width / side, height / side
    left, top = u + (image.shape[1] - 1 - width + step_x) / 2, v + (image.shape[0] - 1 - height + step_y) / 2
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    matrix = np.array([[step_x, 0, left], [0, step_y, top]])
    return cv2.warpAffine(image, matrix, (side, side), flags=flags, borderMode=cv2.BORDER_REPLICATE)


def make_templates(angles_deg: Sequence[float], photos: Sequence[Image], masks: Sequence[Bools]) -> Templates:
    """From the photos of one spin, by rising angle. Each mask must hold something."""
    angles = np.asarray(angles_deg, np.float32)
    gaps = np.diff(angles, append=angles[0] + 360)
    reach_deg = np.stack([np.roll(gaps, 1), gaps], 1)
    pyramids, soft = [Pyramid(photo) for photo in photos], [mask.view(np.uint8) * np.uint8(255) for mask in masks]
    boxes, widths = zip(*map(_box, soft), strict=True)
    levels = [_level(box, max(photo.shape[:2])) for box, photo in zip(boxes, photos, strict=True)]

    def part(index: int, box: Any, level: int, side: int) -> tuple[Image, Image]:
        image, mask = pyramids[index % len(photos)].image(level), soft[index % len(photos)]
        return sample(image, box, level, side), sample(mask, box, max(mask.shape), side)

    greys = [
        [cut_out(*part(index + turn, box * [1, 1, WIDER, WIDER], level, PIXELS)) for turn in (0, -1, 1)]
        for index, (box, level) in enumerate(zip(boxes, levels, strict=True))
    ]
    flows = spin_flows(greys, reach_deg) * np.array(boxes)[:, None, None, None, 2:]
    rows = []
    for index, (pyramid, mask, box, level, flow) in enumerate(zip(pyramids, soft, boxes, levels, flows, strict=True)):
        crop = np.dstack(part(index, box, level, SIDE))
        rough, spots = _points(pyramid.image(level // 2), mask, box, flow, ROUGH_POINTS)
        fine, _ = _points(pyramid.image(level), mask, box, flow, FINE_POINTS)
        rows.append((level, box, np.float32(widths[index]), pyramid.mono, crop, flow, rough, fine, spots))
    return Templates(angles, reach_deg, *map(np.array, zip(*rows, strict=True)))


def _level(box: Floats32, photo_px: int) -> int:
    size = math.sqrt(box[2] * box[3]) / MARGIN
    level = level_for(size, LEAST_PX)
    return level if level <= photo_px else level_for(size, 0.6 * LEAST_PX)  # enlarging a photo adds only work


def _box(mask: Image) -> tuple[Floats32, float]:
    x, y, width, height = cv2.boundingRect(mask)
    centre = x + (width - mask.shape[1]) / 2, y + (height - mask.shape[0]) / 2
    size = max(width, height / 2, 6) * MARGIN, max(height, width / 2, 6) * MARGIN
    return np.array([*centre, *size], np.float32) / max(mask.shape), width / max(mask.shape)


def _points(rgb: Image, mask: Image, box: Floats32, flow: Floats32, count: int) -> tuple[Floats32, Floats32]:
    """Edge points and colour spots, spread over the object so that any part of it has its share."""
    long_side, middle = max(rgb.shape[:2]), (np.array(rgb.shape[1::-1]) - 1) / 2
    size = np.ceil(box[2:] * long_side).astype(int) + 2
    first = np.round(box[:2] * long_side + middle - (size - 1) / 2)
    features = describe(np.asarray(cv2.getRectSubPix(rgb, size.tolist(), (first + (size - 1) / 2).tolist())))
    ratio = max(mask.shape) / long_side
    shift = (first - middle) * ratio + (np.array(mask.shape[::-1]) - 1) / 2
    matrix = np.array([[ratio, 0, shift[0]], [0, ratio, shift[1]]])
    inside = cv2.warpAffine(mask, matrix, size.tolist(), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    inside = cv2.GaussianBlur(inside.astype(np.float32) / 255, (5, 5), 0.9)
    across, down = cv2.Sobel(inside, -1, 1, 0, ksize=1), cv2.Sobel(inside, -1, 0, 1, ksize=1)

    strength = features[..., 7] * (inside > 0.93)
    outline = np.hypot(across, down)
    bucket = max(round(math.sqrt(inside.sum() / count) * 0.9), 2)
    rows, columns = _peaks(np.where(outline > 0.55, 10 + outline, strength), bucket, 1.2 * FAINT)
    if not len(rows):
        rows, columns = np.unravel_index([outline.argmax()], outline.shape)
    rows, columns = _spread(rows, columns, count)
    angle = 2 * np.arctan2(down[rows, columns], across[rows, columns])
    on_outline = np.stack([0 * angle, 0 * angle, np.cos(angle), np.sin(angle)], 1)
    within = np.hstack([0.7 * features[rows, columns, GRADIENT], 0.5 * features[rows, columns, DIRECTION]])
    weights = np.where(outline[rows, columns, None] > 0.55, on_outline, within)

    def place(rows: Ints, columns: Ints) -> Any:
        return (np.stack([columns, rows], 1) + first - middle) / long_side - box[:2]

    at = place(rows, columns)
    cell = ((at / box[2:] + 0.5) * FLOW_SIDE).astype(int).clip(0, FLOW_SIDE - 1)
    normal = np.arctan2(weights[:, 3], weights[:, 2]) / 2
    steps = np.round(1.6 * np.stack([np.cos(normal), np.sin(normal)], 1) * [[[1]], [[-1]]]).astype(int)
    x, y = np.moveaxis((np.stack([columns, rows], 1) + steps).clip(0, size - 1), 2, 0)
    side = (4 * inside[y, x] - features[y, x, 7]).argmax(0), np.arange(count)
    beside = features[y[side], x[side], COLOUR] / COLOUR_SD
    edges = np.hstack([at, *flow[:, cell[:, 1], cell[:, 0]], weights, steps[side], beside], dtype=np.float32)

    bucket = max(round(math.sqrt(inside.sum() / SPOTS)), 1)
    calm = (inside >= min(0.9, inside.max())) / (1 + features[..., 7])
    rows, columns = _spread(*_peaks(calm, bucket, 0), SPOTS)
    colour = np.asarray(cv2.blur(features[..., COLOUR], (3, 3)))[rows, columns]
    return edges, np.hstack([place(rows, columns), colour], dtype=np.float32)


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
    order = np.resize(np.argsort(np.arange(len(rows)) * 0.6180339887 % 1), count)
    return rows[order], columns[order]
