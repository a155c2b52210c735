"""Lays the frame over aligned templates, and measures cell by cell how they agree.

The measures say nothing of what the object is, only of how alike the two are, so they serve for any object.
"""

from typing import Any

import attrs
import cv2
import numpy as np

from nextview import Floats32, Image, Ints
from nextview_plugins.appearance import align
from nextview_plugins.appearance.flow import FLOW_SIDE
from nextview_plugins.appearance.pyramid import COLOUR, DARK, FAINT, Pyramid, describe
from nextview_plugins.appearance.templates import SIDE, Templates

CELLS = FLOW_SIDE  # along each side of a crop
MASK, UNLIKE = 0, 9  # two of the maps

_SQUARE = np.ones((3, 3), np.uint8)
_MIDDLES = (np.arange(CELLS, dtype=np.float32) + 0.5) / CELLS - 0.5
_GRID = np.stack(np.meshgrid(_MIDDLES, _MIDDLES), -1).astype(np.float32)
_LUMA = np.tile(np.array([0.299, 0.587, 0.114], np.float32), (3, 1))


@attrs.frozen(eq=False)
class Comparison:
    maps: Floats32  # (N, CELLS, CELLS, 16)
    facts: Floats32  # (N, 9) about each pair as a whole


def cell_places(templates: Templates, rows: Ints, fits: Floats32) -> Floats32:
    """(N, CELLS, CELLS, 2) where the middle of each cell of each template lies in the frame."""
    return _placed(templates, rows, fits, _GRID, _turned(templates, rows, fits))


def _turned(templates: Templates, rows: Ints, fits: Floats32) -> Floats32:
    turn = fits[:, align.TURN]
    return np.asarray(templates.flow[rows, (turn > 0).astype(int)] * np.abs(turn)[:, None, None, None])


def _placed(templates: Templates, rows: Ints, fits: Floats32, grid: Floats32, moved: Floats32) -> Floats32:
    box = templates.box[rows, None, None]
    scale = np.exp(fits[:, align.SCALE, None] + fits[:, align.STRETCH, None] * np.array([0, 1], np.float32))
    return np.asarray(box[..., :2] + fits[:, None, None, :2] + (grid * box[..., 2:] + moved) * scale[:, None, None])


def _overlaid(templates: Templates, rows: Ints, fits: Floats32, pyramid: Pyramid) -> Image:
    """(N, SIDE, SIDE, 3) the frame, warped onto each template."""
    # One more cell all round, so that enlarging the grid is exact up to the crop's edge.
    middles = (np.arange(-1, CELLS + 1, dtype=np.float32) + 0.5) / CELLS - 0.5
    edge = np.arange(-1, CELLS + 1).clip(0, CELLS - 1)
    moved = _turned(templates, rows, fits)[:, edge][:, :, edge]
    places = _placed(templates, rows, fits, np.stack(np.meshgrid(middles, middles), -1), moved)
    seen, step = np.empty((len(rows), SIDE, SIDE, 3), np.uint8), SIDE // CELLS
    for index, level in enumerate(templates.level[rows].tolist()):
        image = pyramid.image(level)
        pixels = places[index] * np.float32(level) + (np.array(image.shape[1::-1], np.float32) - 1) / 2
        pixels = cv2.resize(pixels, None, fx=step, fy=step)[step:-step, step:-step]
        seen[index] = cv2.remap(image, pixels, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return seen


def _cells(planes: Any) -> Any:
    """The mean of each cell, for crops stacked one above another."""
    size = CELLS, len(planes) * CELLS // SIDE
    return cv2.resize(planes, size, interpolation=cv2.INTER_AREA)


def _relit(taught: Image, seen: Image, inside: Floats32) -> tuple[Image, Floats32]:
    """The templates under the frame's light, and the (N, 3) log gains: the commonest ratio that light could explain."""
    ratio = np.log((_cells(seen) + np.float32(DARK)) / (_cells(taught) + np.float32(DARK))).reshape(-1, CELLS**2, 3)
    weight, gain = inside.reshape(-1, CELLS**2) ** 4, np.zeros((len(ratio), 1, 3), np.float32)
    third = np.full(3, 1 / 3, np.float32)
    for light_sd, tint_sd in ((0.4, 0.14), (0.25, 0.08), (0.15, 0.06)):
        off = ratio - gain
        light = off @ third
        tint = np.square(off) @ third - np.square(light)
        near = (weight * np.exp(-0.5 * (np.square(light) / light_sd**2 + tint / tint_sd**2)))[:, None]
        gain += near @ off / (near.sum(2, keepdims=True) + 1)
    light = gain.mean(2, keepdims=True)
    gain = (light.clip(-0.8, 0.8) + (gain - light).clip(-0.25, 0.25))[:, 0]
    relit = [
        cv2.transform(crop, np.column_stack([np.diag(each), DARK * (each - 1)]))
        for crop, each in zip(taught.reshape(-1, SIDE, SIDE, 3), np.exp(gain), strict=True)
    ]
    return np.concatenate(relit), gain


def unlike(first: Floats32, second: Floats32) -> Floats32:
    """How far each pixel's colour is from the range of the other image's colours about that place."""
    beyond = [
        cv2.max(one - cv2.dilate(other, _SQUARE), cv2.erode(other, _SQUARE) - one)
        for one, other in ((first, second), (second, first))
    ]
    return np.asarray(cv2.transform(np.maximum(cv2.max(*beyond), 0), np.array([[1, 1.5, 1.5]], np.float32)))


def compare(templates: Templates, rows: Ints, fits: Floats32, pyramid: Pyramid) -> Comparison:
    count, crops = len(rows), templates.crop[rows]
    taught, seen = np.ascontiguousarray(crops[..., :3]), _overlaid(templates, rows, fits, pyramid)
    mono = templates.mono[rows] | pyramid.mono
    for index in np.flatnonzero(mono):
        taught[index], seen[index] = cv2.transform(taught[index], _LUMA), cv2.transform(seen[index], _LUMA)
    seen = seen.reshape(-1, SIDE, 3)
    mask = cv2.GaussianBlur(crops[..., 3].reshape(-1, SIDE) * np.float32(1 / 255), (5, 5), 0.9)
    inside, interior = _cells(mask), (mask > 0.93).astype(np.float32)
    relit, gain = _relit(taught.reshape(-1, SIDE, 3), seen, inside)
    ours, theirs = describe(relit), describe(seen)
    our, their = (np.ascontiguousarray(features.transpose(2, 0, 1)) for features in (ours, theirs))

    across, down = cv2.Sobel(mask, -1, 1, 0, ksize=1), cv2.Sobel(mask, -1, 0, 1, ksize=1)
    outline = across * across + down * down
    along = ((across * across - down * down) * their[2] + 2 * across * down * their[3]) / (outline + 0.02)
    our_colour, their_colour = cv2.merge(list(our[COLOUR])), cv2.merge(list(their[COLOUR]))
    far = unlike(our_colour, their_colour) * interior
    step = SIDE // CELLS
    worst = cv2.dilate(cv2.blur(far, (2, 2)), np.ones((step, step), np.uint8))[step // 2 :: step, step // 2 :: step]

    # Outside the object, the frame is compared with the object's nearest colours: does it end where it should?
    weighted = _cells(cv2.merge([*(our[COLOUR] * mask), mask]))
    weighted += 0.02 * cv2.GaussianBlur(weighted, (5, 5), 1.2)
    expected = weighted[..., :3] / (weighted[..., 3:] + 1e-6)
    near = (weighted[..., 3] > 1e-4).astype(np.float32)
    within = _cells(cv2.merge([*(their[COLOUR] * (mask + 0.02)), mask + np.float32(0.02)]))
    off = within[..., :3] / within[..., 3:] - expected
    maps = [
        inside,
        5 * _cells(outline),
        5 * _cells(outline * cv2.dilate(along, _SQUARE)),
        _cells(cv2.magnitude(our[2], our[3]) * interior),
        _cells(cv2.magnitude(their[2], their[3])),
        2 * _cells((our[0] * their[0] + our[1] * their[1]) * interior),
        2 * _cells((our[2] * their[2] + our[3] * their[3]) * interior),
        np.tanh(2 * off[..., 0]) * near,
        np.tanh(4 * np.hypot(off[..., 1], off[..., 2])) * near,
        np.tanh(4 * _cells(far)),
        np.tanh(2 * worst),
        np.hypot(expected[..., 1], expected[..., 2]) * near,
        (expected[..., 0] - 4.5) * near,
        np.log1p(_cells(our[7] * interior) / FAINT),
        np.log1p(_cells(their[7]) / FAINT),
        np.tile(_GRID[..., 1], (count, 1)),
    ]
    light = gain.mean(1)
    facts = [
        np.abs(light),
        4 * np.linalg.norm(gain - light[:, None], axis=1),
        mono,
        np.abs(fits[:, align.TURN]) / 10,
        10 * np.abs(fits[:, align.STRETCH]),
        2 * fits[:, align.SCORE],
        8 * np.hypot(fits[:, align.U], fits[:, align.V]),
        6 * np.abs(fits[:, align.SCALE]),
        inside.reshape(count, -1).mean(1) * 2,
    ]
    return Comparison(np.stack(maps, -1).reshape(count, CELLS, CELLS, -1), np.stack(facts, 1, dtype=np.float32))
