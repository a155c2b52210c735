"""Lays the frame over aligned templates at a small size, and measures how colours and edges agree.

The measures say nothing of what the object is, only of how alike the two are, so they serve for any object.
"""

from typing import Any

import attrs
import cv2
import numpy as np

from nextview import Floats32, Image, Ints
from nextview_plugins.matchers.templates import align
from nextview_plugins.matchers.templates.flow import FLOW_SIDE
from nextview_plugins.matchers.templates.morphology import CROSS, INTERIOR, SQUARE, filled, softened
from nextview_plugins.matchers.templates.pyramid import COLOUR, DARK, FAINT, STRENGTH, Pyramid, feature_planes
from nextview_plugins.matchers.templates.template_set import TemplateSet
from nextview_plugins.matchers.templates.templates import SIDE

CELLS = FLOW_SIDE  # along each side of a crop

_MIDDLES = (np.arange(CELLS, dtype=np.float32) + 0.5) / CELLS - 0.5
GRID: Any = np.stack(np.meshgrid(_MIDDLES, _MIDDLES), -1)  # the cells' middles, in crops from the crop's middle
_LUMA = np.tile(np.array([0.299, 0.587, 0.114], np.float32), (3, 1))
_PALER = 0.75 * np.eye(3) + 0.25 * _LUMA  # a vivid colour has a channel near 0, whose log is mostly noise
UNSEEN_WEIGHT = 0.02  # of a hidden cell, so that a measure of nothing is that of the whole
TOUCHED = 0.05  # the share of a cell from which it holds some of the object
_WELL_ON, _LEAST_BODY = 0.2, 0.25  # shares from which a cell may vouch for its neighbours, and counts in full
_BROAD = 0.3  # the share of its neighbours that differ too, for a cell that an obstacle hides
_NEIGHBOURS = (3, 3), 0.7  # a blur's kernel and sd, in cells
_LEAST_WEIGHT = 0.01  # in a local mean, under which it fades to 0
_NO_EDGE = 0.02  # a squared slope; it keeps ratios of slopes steady where there are none
_BESIDE = 5, 5  # cells, over which the object's own colour is taken for the backdrop beside it
_SPILL_WEIGHTS = np.array([0.6, 1, 1], np.float32)  # shading makes log brightness count for less than chroma
_CHROMA_WEIGHT = 2.0  # against log brightness, in a difference of colour
_AGREES, _DIFFERS = 0.05, 0.25  # a cell's mean difference of colour: what light makes, and what another thing does
_SPILL_SD = 0.12  # a colour beside the object that is this near to the object's own continues it
_OUTWARDS = (5, 5), 1.2  # the blur that carries the object's colours past its outline
_MID_GREY, _GREY = 4.5, 0.05  # a usual log brightness, and the chroma that has no hue
_GAIN_STEPS = (0.4, 0.14), (0.25, 0.08), (0.15, 0.06)  # a mean shift's widths, in log brightness and in tint
_MOST_GAIN, _MOST_TINT = 0.8, 0.25  # logs; more is another paint, and not another light


@attrs.frozen(eq=False)
class Laid:
    """One template over the frame. Maps are (CELLS, CELLS)."""

    places: Floats32  # (CELLS, CELLS, 2) where each cell's middle lies in the frame
    inside: Floats32  # how much of each cell is the object
    agrees: Floats32  # from 0 where it is hidden or different, to 1
    seen: Floats32  # 1 where nothing can be hiding it, since an obstacle must reach in from outside
    maps: Floats32  # (CELLS, CELLS, 21) for the network
    gain: Floats32  # (3,) the log of the frame's light over the taught light
    mono: bool
    measures: dict[str, float]


def cell_places(templates: TemplateSet, rows: Ints, fits: Floats32) -> Floats32:
    turn, box = fits[:, align.TURN], templates.box[rows, None, None]
    moved = templates.flow[rows][np.arange(len(rows)), (turn > 0).astype(int)] * np.abs(turn)[:, None, None, None]
    scale = np.exp(fits[:, align.SCALE, None] + fits[:, align.STRETCH, None] * np.array([0, 1], np.float32))
    return np.asarray(box[..., :2] + fits[:, None, None, :2] + (GRID * box[..., 2:] + moved) * scale[:, None, None])


def warped(pyramid: Pyramid, level: int, places: Floats32, side: int) -> Image:
    """(side, side, 3) the frame, warped onto one template. `side` is a multiple of CELLS."""
    image, step = pyramid.image(level), side // CELLS
    pixels = np.empty((CELLS + 2, CELLS + 2, 2), np.float32)
    pixels[1:-1, 1:-1] = places * np.float32(level) + (np.array(image.shape[1::-1], np.float32) - 1) / 2
    for each in (pixels[1:-1].swapaxes(0, 1), pixels):  # one more all round, so that enlarging holds up to the edge
        each[0], each[-1] = 2 * each[1] - each[2], 2 * each[-2] - each[-3]
    enlarged = cv2.resize(pixels, None, fx=step, fy=step)[step:-step, step:-step]
    return np.asarray(cv2.remap(image, enlarged, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE))


def overlay(templates: TemplateSet, rows: Ints, fits: Floats32, pyramid: Pyramid) -> list[Laid]:
    count, crops, places = len(rows), templates.crop[rows].reshape(-1, SIDE, 4), cell_places(templates, rows, fits)
    taught = np.asarray(cv2.cvtColor(crops, cv2.COLOR_RGBA2RGB)).reshape(count, SIDE, SIDE, 3)
    shown = np.array(
        [warped(pyramid, *each, SIDE) for each in zip(templates.level[rows].tolist(), places, strict=True)]
    )
    mono = templates.mono[rows] | pyramid.mono
    for index, grey in enumerate(mono):
        taught[index], shown[index] = paler(taught[index], grey), paler(shown[index], grey)
    mask: Any = softened(crops[..., 3])
    inside, interior = _cells(mask), (mask > INTERIOR).astype(np.float32)
    relit, gain = _relit(taught.reshape(-1, SIDE, 3), shown.reshape(-1, SIDE, 3), inside)
    our, their = feature_planes(relit), feature_planes(shown.reshape(-1, SIDE, 3))

    light, first, second = map(_beyond, our[COLOUR], their[COLOUR])
    body = _cells(interior)
    lightness, hue = _cells(light * interior), _cells((first + second) * interior)
    differs = (lightness + _CHROMA_WEIGHT * hue) / np.maximum(body, _LEAST_BODY)
    agrees = ((_DIFFERS - differs) / (_DIFFERS - _AGREES)).clip(0, 1)
    seen = _seen(agrees, body)

    across, down = cv2.Sobel(mask, -1, 1, 0, ksize=1), cv2.Sobel(mask, -1, 0, 1, ksize=1)
    outline = across * across + down * down
    along = ((across * across - down * down) * their[2] + 2 * across * down * their[3]) / (outline + _NO_EDGE)
    outline, followed = _cells(outline), _cells(outline * cv2.dilate(along, SQUARE))
    ours, theirs = cv2.magnitude(our[2], our[3]), cv2.magnitude(their[2], their[3])
    new_edges = np.maximum(theirs - cv2.dilate(ours, SQUARE), 0)
    extra, lacking = _cells(new_edges * interior), _cells(np.maximum(ours - cv2.dilate(theirs, SQUARE), 0) * interior)
    slopes = [_cells((a[0] * b[0] + a[1] * b[1]) * interior) for a, b in ((our, their), (our, our), (their, their))]
    around = (cv2.dilate(mask, SQUARE, iterations=2) < 1 - INTERIOR).astype(np.float32)

    def total(values: Any) -> Any:
        return values.reshape(count, -1).sum(1)

    def mean(values: Any, weights: Any, within: Any = 1.0) -> Any:
        """`values` are already weighted."""
        return total(values * (within + UNSEEN_WEIGHT)) / (total(weights * (within + UNSEEN_WEIGHT)) + 1e-3)

    # Does the object end where it should? Beside it, the frame is compared with its own colour just inside.
    own = np.dstack([_cells(plane * interior) for plane in their[COLOUR]] + [body]) * seen[..., None]
    own = cv2.blur(own, _BESIDE)
    beside = np.dstack([_cells(plane * around) for plane in their[COLOUR]] + [_cells(around)])
    ring = beside[..., 3] * np.minimum(own[..., 3] / _WELL_ON, 1)
    apart = own[..., :3] / (own[..., 3:] + 1e-6) - beside[..., :3] / (beside[..., 3:] + 1e-6)
    spill = np.exp(-0.5 * np.square(apart * _SPILL_WEIGHTS).sum(2) / _SPILL_SD**2)
    shift = [
        mean(_cells((a - b) * interior), body, seen) for a, b in zip(their[COLOUR][1:], our[COLOUR][1:], strict=True)
    ]
    chroma = [mean(_cells(plane * interior), body, seen) for plane in our[COLOUR][1:]]
    shared, taught_slope, shown_slope = (mean(each, body, seen) for each in slopes)
    brightness = gain.mean(1)
    measures = {
        "unlike": 1 - mean(agrees * body, body),
        "hidden": 1 - mean(seen * inside, inside),
        "lightness": mean(lightness, body, seen),
        "hue": mean(hue, body, seen),
        "hue shift": np.hypot(*shift),
        "pattern": 1 - (2 * shared + _NO_EDGE) / (taught_slope + shown_slope + _NO_EDGE),
        "extra edges": mean(extra, body, seen),
        "lacking edges": mean(lacking, body, seen),
        "outline": 1 - mean(followed, outline),
        "seen outline": 1 - mean(followed, outline, seen),
        "spill": mean(spill * ring, ring),
        "gain": np.abs(brightness),
        "tint": np.linalg.norm(gain - brightness[:, None], axis=1),
        "green tint": np.abs(gain[:, 1] - brightness),  # lamps differ far less in green than from red to blue
        "stretch": np.abs(fits[:, align.STRETCH]),
        "misalignment": 1 - fits[:, align.SCORE].clip(max=1),
        "clutter": mean(_cells(new_edges * around), _cells(around)),
        "texture": taught_slope,
        "chroma": np.hypot(*chroma),
        "area": mean(body, np.ones_like(body)),
    }
    for_network = [  # the factors bring each to about 1
        inside,
        np.tanh(4 * lightness),
        np.tanh(8 * hue),
        np.tanh(2 * _worst((light + _CHROMA_WEIGHT * (first + second)) * interior)),
        *_colour_maps(our[COLOUR], their[COLOUR], mask),
        5 * outline,
        5 * followed,
        *slopes,
        _cells(theirs),
        2 * _cells((our[2] * their[2] + our[3] * their[3]) * interior),
        2 * _cells(new_edges),
        2 * lacking,
        np.log1p(_cells(their[STRENGTH]) / FAINT),
        np.tile(GRID[..., 1], (count, 1)),
    ]
    maps = [
        each.reshape(count, CELLS, CELLS, *each.shape[2:]) for each in (inside, agrees, seen, np.dstack(for_network))
    ]
    each_pair = [dict(zip(measures, row, strict=True)) for row in np.array([*measures.values()]).T.tolist()]
    return list(map(Laid, places, *maps, gain, mono.tolist(), each_pair))


def local_mean(weighted: Floats32) -> Floats32:
    """(CELLS, CELLS, C) about each cell, from weighted values and then their weight."""
    spread = cv2.GaussianBlur(weighted, *_NEIGHBOURS)
    return np.asarray(spread[..., :-1] / (spread[..., -1:] + _LEAST_WEIGHT))


def _cells(planes: Any) -> Any:
    """The mean of each cell, for crops stacked one above another."""
    return cv2.resize(planes, (CELLS, len(planes) * CELLS // SIDE), interpolation=cv2.INTER_AREA)


def _worst(plane: Floats32) -> Any:
    """The largest value in each cell, once single pixels are smoothed away."""
    step = SIDE // CELLS
    return cv2.dilate(cv2.blur(plane, (2, 2)), np.ones((step, step), np.uint8))[step // 2 :: step, step // 2 :: step]


def _colour_maps(our: Floats32, their: Floats32, mask: Floats32) -> list[Floats32]:
    """The frame against the object's nearest colours, outside it too. The factors bring each to about 1."""
    weighted = np.dstack([_cells(plane) for plane in (*(our * mask), mask)])
    weighted += UNSEEN_WEIGHT * cv2.GaussianBlur(weighted, *_OUTWARDS)
    light, first, second = expected = np.moveaxis(weighted[..., :3] / (weighted[..., 3:] + 1e-6), 2, 0)
    near, chroma = (weighted[..., 3] > 1e-4).astype(np.float32), np.hypot(first, second)
    off = (
        np.array([_cells(plane) for plane in their * (mask + UNSEEN_WEIGHT)]) / (_cells(mask) + UNSEEN_WEIGHT)
        - expected
    )
    return [
        np.tanh(2 * off[0]) * near,
        np.tanh(5 * np.hypot(off[1], off[2])) * near,
        chroma * near,
        (light - _MID_GREY) * near,
        np.tanh(8 * (off[1] * first + off[2] * second) / (chroma + _GREY)) * near,  # saturation
        np.tanh(10 * np.abs(off[1] * second - off[2] * first) / (chroma + _GREY)) * near,  # hue
    ]


def _relit(taught: Image, shown: Image, inside: Floats32) -> tuple[Image, Floats32]:
    """The templates under the frame's light, and the (N, 3) log gains: the commonest ratio that light could explain."""
    ratio = np.log((_cells(shown) + np.float32(DARK)) / (_cells(taught) + np.float32(DARK))).reshape(-1, CELLS**2, 3)
    weight, gain = inside.reshape(-1, CELLS**2) ** 4, np.zeros((len(ratio), 1, 3), np.float32)
    third = np.full(3, 1 / 3, np.float32)
    for light_sd, tint_sd in _GAIN_STEPS:
        off = ratio - gain
        light = off @ third
        tint = np.square(off) @ third - np.square(light)
        near = (weight * np.exp(-0.5 * (np.square(light) / light_sd**2 + tint / tint_sd**2)))[:, None]
        gain += near @ off / (near.sum(2, keepdims=True) + 1)
    light = gain.mean(2, keepdims=True)
    gain = (light.clip(-_MOST_GAIN, _MOST_GAIN) + (gain - light).clip(-_MOST_TINT, _MOST_TINT))[:, 0]
    return np.concatenate(list(map(lit, taught.reshape(-1, SIDE, SIDE, 3), gain))), gain


def paler(rgb: Image, mono: bool) -> Any:
    return cv2.transform(rgb, _LUMA if mono else _PALER)


def lit(rgb: Image, gain: Floats32) -> Any:
    return cv2.transform(rgb, np.column_stack([np.diag(np.exp(gain)), DARK * np.expm1(gain)]))


def _beyond(one: Floats32, other: Floats32) -> Any:
    """How far each pixel of either is from the range of the other's about that place."""
    high = cv2.max(one - cv2.dilate(other, SQUARE), other - cv2.dilate(one, SQUARE))
    return np.maximum(cv2.max(high, cv2.max(cv2.erode(other, SQUARE) - one, cv2.erode(one, SQUARE) - other)), 0)


def _seen(agrees: Floats32, body: Floats32) -> Floats32:
    """All but the broad patches that differ and are not enclosed by cells that agree, with a cell to spare."""
    good = (agrees > 0.5) & (body > _WELL_ON)
    differs = ((agrees <= 0.5) & (body > TOUCHED) & ~filled(good)).astype(np.float32)
    about = cv2.blur((body > TOUCHED).astype(np.float32), (3, 3))
    broad = (cv2.blur(differs, (3, 3)) > _BROAD * about + TOUCHED) * differs
    return np.asarray(1 - cv2.dilate(broad, CROSS), np.float32)
