"""Pictures that show what was taken for the object, and what was found on it."""

import contextlib
import math
from collections.abc import Iterable, Mapping, Sequence

import cv2
import numpy as np

from nextview.base.arrays import Bools, Image
from nextview.base.errors import NextviewError
from nextview.core.messages import Finding, Overlay
from nextview.library.store import Library

TILE_PX = 320
FAULT, IGNORED = (255, 40, 40), (0, 190, 255)
_GOOD = 0, 200, 90
_PICTURE_PX = 480, 960  # the least and most for the long side of a picture with boxes
_MOST_VIEWS = 4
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


def boxed(photo: Image, boxes: Iterable[tuple[Sequence[float], str]], colour: tuple[int, int, int]) -> Image:
    """In RGB and at a size fit to be looked at, with labelled boxes that are given as fractions."""
    scale = np.clip(max(photo.shape[:2]), *_PICTURE_PX) / max(photo.shape[:2])
    picture = _resized(photo, round(photo.shape[0] * scale))
    for box, label in boxes:
        # Just outside, so that the line hides nothing.
        left, top, right, bottom = (np.multiply(box, picture.shape[1::-1] * 2) + np.array([-4, -4, 4, 4])).astype(int)
        for ink, width in (((0, 0, 0), 4), (colour, 2)):
            cv2.rectangle(picture, (left, top), (right, bottom), ink, width)
        (width, height), _ = cv2.getTextSize(label, cv2.FONT_HERSHEY_SIMPLEX, 0.5, 1)
        x, y = int(np.clip(left, 0, max(picture.shape[1] - width - 6, 0))), max(top - height - 10, 0)
        cv2.rectangle(picture, (x, y), (x + width + 6, y + height + 7), colour, cv2.FILLED)
        cv2.putText(picture, label, (x + 3, y + height + 2), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (255,) * 3, 1, cv2.LINE_AA)
    return picture


def findings_picture(
    frame: Image, findings: Sequence[Finding], library: Library, match: Overlay | None = None
) -> Image:
    """A frame with its findings boxed, beside the taught photo that they name, or else that which it `match`es."""
    picture = boxed(frame, [(each.box, each.kind) for each in findings], FAULT)
    wanted = [(each.entry, each.taught_deg) for each in findings if each.entry]
    entry_id, angle_deg = wanted[0] if wanted else (match.entry, match.shows_deg) if match else (None, None)
    for entry in (entry for entry in library.entries if entry.id == entry_id and entry.photos):
        boxes = [(each.taught_box, "taught") for each in findings if each.taught_box and each.taught_deg == angle_deg]
        with contextlib.suppress(NextviewError):  # it has just been forgotten
            taught = boxed(library.photo(entry, angle_deg or 0.0, _PICTURE_PX[1]), boxes, _GOOD)
            return np.hstack([picture, _resized(taught, len(picture))])
    return picture


def findings_sheet(findings: Sequence[Finding], frames: Mapping[float, Image], library: Library) -> Image:
    """A `findings_picture` of each of the first few views that have any, one under the other."""
    views = list(dict.fromkeys(each.view for each in findings))[:_MOST_VIEWS]
    rows = [findings_picture(frames[view], [each for each in findings if each.view == view], library) for view in views]
    width = max(row.shape[1] for row in rows)
    return np.vstack([np.pad(row, ((0, 0), (0, width - row.shape[1]), (0, 0))) for row in rows])


def _resized(photo: Image, height: int) -> Image:
    rgb = photo if photo.ndim == 3 else np.dstack([photo] * 3)
    size = max(round(height * photo.shape[1] / photo.shape[0]), 1), max(height, 1)
    return np.asarray(cv2.resize(rgb, size, interpolation=cv2.INTER_AREA if height < len(rgb) else cv2.INTER_CUBIC))
