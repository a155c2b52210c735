"""Pictures that show what was taken for the object."""

import math
from collections.abc import Mapping

import cv2
import numpy as np

from nextview.base.arrays import Bools, Image

TILE_PX = 320
_COLUMNS = 6
_BACKDROP_SHARE = 0.35  # of its brightness
_OUTLINE = 255, 0, 255  # a colour that few objects have


def masked(photo: Image, mask: Bools, long_side: int) -> Image:
    """The photo in RGB at that size, with its backdrop dimmed and the object outlined."""
    size = [max(1, round(side * long_side / max(photo.shape[:2]))) for side in photo.shape[1::-1]]
    small = cv2.resize(photo if photo.ndim == 3 else np.dstack([photo] * 3), size, interpolation=cv2.INTER_AREA)
    inside = cv2.resize(mask.astype(np.float32), size) > 0.5
    picture = np.where(inside[..., None], small, small * _BACKDROP_SHARE).astype(np.uint8)
    outlines, _ = cv2.findContours(inside.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    cv2.drawContours(picture, outlines, -1, _OUTLINE)
    return picture


def mask_sheet(views: Mapping[float, tuple[Image, Bools]]) -> Image:
    """Each photo, `masked`, under its angle."""
    tiles = {angle: masked(photo, mask, TILE_PX) for angle, (photo, mask) in sorted(views.items())}
    height, width = np.max([tile.shape[:2] for tile in tiles.values()], axis=0)
    columns = min(_COLUMNS, len(tiles))
    sheet = np.zeros((math.ceil(len(tiles) / columns) * height, columns * width, 3), np.uint8)
    for index, (angle, tile) in enumerate(tiles.items()):
        cv2.putText(tile, f"{angle:g}", (6, 20), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (255, 255, 255), 1, cv2.LINE_AA)
        top, left = index // columns * height, index % columns * width
        sheet[top : top + tile.shape[0], left : left + tile.shape[1]] = tile
    return sheet
