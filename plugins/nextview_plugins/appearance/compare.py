"""Lays the frame over aligned templates, and measures cell by cell how they agree.

The measures say nothing of what the object is, only of how alike the two are, so they serve for any object.
"""

from typing import Any

import attrs
import cv2
import numpy as np

from nextview import Floats32, Image, Ints
from nextview_plugins.appearance import align
from nextview_plugins.appearance.catalogue import Catalogue
from nextview_plugins.appearance.flow import FLOW_SIDE
from nextview_plugins.appearance.pyramid import COLOUR, DARK, FAINT, Pyramid, feature_planes
from nextview_plugins.appearance.regions import SQUARE
from nextview_plugins.appearance.templates import SIDE

CELLS = FLOW_SIDE  # along each side of a crop
MASK, UNLIKE = 0, 1  # two of the maps

# The cells' middles, and one more all round, so that enlarging a grid of places is exact up to the crop's edge.
_MIDDLES = (np.arange(-1, CELLS + 1, dtype=np.float32) + 0.5) / CELLS - 0.5
_GRID = np.stack(np.meshgrid(_MIDDLES, _MIDDLES), -1)
_NEAREST = np.arange(-1, CELLS + 1).clip(0, CELLS - 1)
_LUMA = np.tile(np.array([0.299, 0.587, 0.114], np.float32), (3, 1))


@attrs.frozen(eq=False)
class Comparison:
    maps: Floats32  # (N, CELLS, CELLS, 20)
    facts: Floats32  # (N, 10) about each pair as a whole


def cell_places(catalogue: Catalogue, rows: Ints, fits: Floats32) -> Floats32:
    """(N, CELLS, CELLS, 2) where the middle of each cell of each template lies in the frame."""
    return _places(catalogue, rows, fits)[:, 1:-1, 1:-1]


def _places(catalogue: Catalogue, rows: Ints, fits: Floats32) -> Floats32:
    turn = fits[:, align.TURN]
    moved = catalogue.flow[rows][np.arange(len(rows)), (turn > 0).astype(int)] * np.abs(turn)[:, None, None, None]
    moved = moved[:, _NEAREST][:, :, _NEAREST]
    box = catalogue.box[rows, None, None]
    scale = np.exp(fits[:, align.SCALE, None] + fits[:, align.STRETCH, None] * np.array([0, 1], np.float32))
    return np.asarray(box[..., :2] + fits[:, None, None, :2] + (_GRID * box[..., 2:] + moved) * scale[:, None, None])


def _overlaid(catalogue: Catalogue, rows: Ints, fits: Floats32, pyramid: Pyramid) -> Image:
    """(N, SIDE, SIDE, 3) the frame, warped onto each template."""
    places = _places(catalogue, rows, fits)
    seen, step = np.empty((len(rows), SIDE, SIDE, 3), np.uint8), SIDE // CELLS
    for index, level in enumerate(catalogue.level[rows].tolist()):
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


def _unlike(ours: Floats32, theirs: Floats32) -> Floats32:
    """How far each pixel's colour is from the range of the other image's colours about that place."""
    light, first, second = (
        np.maximum(cv2.max(_beyond(one, other), _beyond(other, one)), 0)
        for one, other in zip(ours, theirs, strict=True)
    )
    return np.asarray(light + 1.5 * (first + second))


def _beyond(one: Floats32, other: Floats32) -> Any:
    return cv2.max(one - cv2.dilate(other, SQUARE), cv2.erode(other, SQUARE) - one)


def _edge_maps(our: Floats32, their: Floats32, mask: Floats32, interior: Floats32) -> list[Floats32]:
    across, down = cv2.Sobel(mask, -1, 1, 0, ksize=1), cv2.Sobel(mask, -1, 0, 1, ksize=1)
    outline = across * across + down * down
    along = ((across * across - down * down) * their[2] + 2 * across * down * their[3]) / (outline + 0.02)
    ours, theirs = cv2.magnitude(our[2], our[3]), cv2.magnitude(their[2], their[3])
    return [
        5 * _cells(outline),
        5 * _cells(outline * cv2.dilate(along, SQUARE)),
        _cells(ours * interior),
        _cells(theirs),
        2 * _cells((our[0] * their[0] + our[1] * their[1]) * interior),
        2 * _cells((our[2] * their[2] + our[3] * their[3]) * interior),
        np.log1p(_cells(our[7] * interior) / FAINT),
        np.log1p(_cells(their[7]) / FAINT),
        2 * _cells(np.maximum(theirs - cv2.dilate(ours, SQUARE), 0) * interior),
        2 * _cells(np.maximum(ours - cv2.dilate(theirs, SQUARE), 0) * interior),
    ]


def _colour_maps(our: Floats32, their: Floats32, mask: Floats32, interior: Floats32) -> list[Floats32]:
    far, step = _unlike(our, their) * interior, SIDE // CELLS
    worst = cv2.dilate(cv2.blur(far, (2, 2)), np.ones((step, step), np.uint8))[step // 2 :: step, step // 2 :: step]
    # Outside the object, the frame is compared with the object's nearest colours: does it end where it should?
    weighted = np.dstack([_cells(plane) for plane in (*(our * mask), mask)])
    weighted += 0.02 * cv2.GaussianBlur(weighted, (5, 5), 1.2)
    light, first, second = expected = np.moveaxis(weighted[..., :3] / (weighted[..., 3:] + 1e-6), 2, 0)
    near, chroma = (weighted[..., 3] > 1e-4).astype(np.float32), np.hypot(first, second)
    off = np.array([_cells(plane) for plane in their * (mask + 0.02)]) / (_cells(mask) + 0.02) - expected
    return [
        np.tanh(4 * _cells(far)),
        np.tanh(2 * worst),
        np.tanh(2 * off[0]) * near,
        np.tanh(4 * np.hypot(off[1], off[2])) * near,
        chroma * near,
        (light - 4.5) * near,
        np.tanh(6 * (off[1] * first + off[2] * second) / (chroma + 0.05)) * near,  # saturation
        np.tanh(8 * np.abs(off[1] * second - off[2] * first) / (chroma + 0.05)) * near,  # hue
    ]


def compare(catalogue: Catalogue, rows: Ints, fits: Floats32, pyramid: Pyramid) -> Comparison:
    count, crops = len(rows), catalogue.crop[rows].reshape(-1, SIDE, 4)
    taught = np.asarray(cv2.cvtColor(crops, cv2.COLOR_RGBA2RGB)).reshape(count, SIDE, SIDE, 3)
    seen, mono = _overlaid(catalogue, rows, fits, pyramid), catalogue.mono[rows] | pyramid.mono
    for index in np.flatnonzero(mono):
        taught[index], seen[index] = cv2.transform(taught[index], _LUMA), cv2.transform(seen[index], _LUMA)
    seen = seen.reshape(-1, SIDE, 3)
    mask: Any = cv2.GaussianBlur(crops[..., 3] * np.float32(1 / 255), (5, 5), 0.9)
    inside, interior = _cells(mask), (mask > 0.93).astype(np.float32)
    relit, gain = _relit(taught.reshape(-1, SIDE, 3), seen, inside)
    our, their = feature_planes(relit), feature_planes(seen)
    maps = [
        inside,
        *_colour_maps(our[COLOUR], their[COLOUR], mask, interior),
        *_edge_maps(our, their, mask, interior),
        np.tile(_GRID[1:-1, 1:-1, 1], (count, 1)),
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
        8 * np.abs(gain[:, 1] - light),  # lamps differ far less in green than from red to blue
    ]
    return Comparison(np.stack(maps, -1).reshape(count, CELLS, CELLS, -1), np.stack(facts, 1, dtype=np.float32))
