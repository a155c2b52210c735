"""What is kept of each taught photo: a small crop, points to search with, and how both move as the object turns."""

import math
from collections.abc import Sequence
from typing import Any

import attrs
import cv2
import numpy as np

from nextview import Bools, Floats32, Image, Ints
from nextview_plugins.matchers.templates.flow import PIXELS, WIDER, cut_out, spin_flows
from nextview_plugins.matchers.templates.points import Patch
from nextview_plugins.matchers.templates.pyramid import Pyramid, level_for

SIDE = 64  # of a crop, in pixels
MARGIN = 1.25  # a crop's size over its object's
TO_CROP = np.array([1, 1, MARGIN, MARGIN], np.float32)  # from an object's box
LEAST_PX = 50  # an object is compared at the level where it is 50 to 100 pixels across
_FEWEST_PX = 0.6 * LEAST_PX  # or at least this many, where more would mean enlarging the photo
_LEAST_BOX_PX = 6
ROUGH_POINTS, FINE_POINTS, SPOTS = 64, 128, 32


@attrs.frozen(eq=False)
class Sparse:
    """What the first search needs, in one row for each taught view. Lengths are in units of the photo's long side."""

    angle_deg: Floats32  # (T,)
    reach_deg: Floats32  # (T, 2) to the taught view before, and after
    level: Ints  # (T,)
    box: Floats32  # (T, 4) the crop's centre and size: u, v, width, height
    width: Floats32  # (T,) the object's
    mono: Bools  # (T,)
    photo_px: Ints  # (T, 2) width and height
    symmetry: Ints  # (T,) the entry's: how many times a turn it looks the same; 0 if it is round
    rough: Floats32  # (T, ROUGH_POINTS, 15) edge points, for half the level; see `points`
    spots: Floats32  # (T, SPOTS, 5) u, v and colour

    def __len__(self) -> int:
        return len(self.angle_deg)


@attrs.frozen(eq=False)
class Templates(Sparse):
    """With what only a likely match needs, which is six times as large."""

    fine: Floats32  # (T, FINE_POINTS, 15)
    crop: Image  # (T, SIDE, SIDE, 4) RGB and the mask
    flow: Floats32  # (T, 2, FLOW_SIDE, FLOW_SIDE, 2) motion for each degree turned back, and on


def sample(image: Any, box: Floats32, long_side: float, side: int = SIDE) -> Any:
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
    boxes, widths = zip(*map(box_round, soft), strict=True)
    levels = [_level(box, max(photo.shape[:2])) for box, photo in zip(boxes, photos, strict=True)]

    def part(index: int, box: Any, level: int, side: int) -> tuple[Image, Image]:
        image, mask = pyramids[index % len(photos)].image(level), soft[index % len(photos)]
        return sample(image, box, level, side), sample(mask, box, max(mask.shape), side)

    greys = [
        [cut_out(*part(index + turn, box * [1, 1, WIDER, WIDER], level, PIXELS)) for turn in (0, -1, 1)]
        for index, (box, level) in enumerate(zip(boxes, levels, strict=True))
    ]
    sizes = np.array(boxes)[:, 2:]
    flows = spin_flows(greys, reach_deg, sizes[:, 0] / sizes[:, 1]) * sizes[:, None, None, None]
    rows = []
    for index, (pyramid, mask, box, level, flow) in enumerate(zip(pyramids, soft, boxes, levels, flows, strict=True)):
        crop = np.dstack(part(index, box, level, SIDE))
        small, large = (Patch(pyramid.image(each), mask, box) for each in (level // 2, level))
        points = small.edges(flow, ROUGH_POINTS), small.spots(SPOTS), large.edges(flow, FINE_POINTS)
        rows.append(
            (level, box, np.float32(widths[index]), pyramid.mono, photos[index].shape[1::-1], 1, *points, crop, flow)
        )
    return Templates(angles, reach_deg, *map(np.array, zip(*rows, strict=True)))


def _level(box: Floats32, photo_px: int) -> int:
    size = math.sqrt(box[2] * box[3]) / MARGIN
    level = level_for(size, LEAST_PX)
    return level if level <= photo_px else level_for(size, _FEWEST_PX)


def box_round(mask: Image) -> tuple[Floats32, float]:
    """The crop's box, and the object's width."""
    x, y, width, height = cv2.boundingRect(mask)
    centre = x + (width - mask.shape[1]) / 2, y + (height - mask.shape[0]) / 2
    size = max(width, height / 2, _LEAST_BOX_PX) * MARGIN, max(height, width / 2, _LEAST_BOX_PX) * MARGIN
    return np.array([*centre, *size], np.float32) / max(mask.shape), width / max(mask.shape)
