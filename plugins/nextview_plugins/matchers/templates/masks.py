"""Tells a taught object from its backdrop and the platter.

Scenery is what stays still through a spin; but a round, plain object stays still too. So a plain backdrop is known by
its smoothness, and a busy one by its lack of symmetry: a spinning object shows the same colours on both sides of the
axis. A photo of the empty table settles it without either.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import cv2
import numpy as np

from nextview import Bools, Image
from nextview_plugins.matchers.templates.morphology import (
    CROSS,
    central,
    closed,
    contrast,
    distance,
    filled,
    flooded,
    grown,
    largest,
    mirrored,
    opened,
    reached,
    rim,
)
from nextview_plugins.matchers.templates.pyramid import as_rgb, colours, resized
from nextview_plugins.matchers.templates.shadows import mirror_axis_px, without_shadows

MASK_PX = 320  # the long side at which masks are found
_DENOISING = (3, 3), 0.7  # a blur's kernel and sd
# A spin's `tolerance` is the difference in grey levels that its noise makes. These are its limits, and shares of it.
_TOLERANCES = 5, 24
_MOVING, _CALM, _RECURRING = 1.5, 0.8, 0.6
_SAME_RIG = 0.7  # the share of the rim that two photos of one rig have alike
_BUSY_RIM = 0.15  # the share of the rim that is not smooth, from which a backdrop is busy
_STEADY_EXPOSURE = 0.01
_FEW_PHOTOS = 8  # of fewer, none can be spared as an outlier
_RECURRING_PHOTOS = 18  # about as many as are compared in pairs
_RIM_SHARE, _ROW_SHARE = 0.02, 0.25  # that smooth scenery holds: of the rim; and, in a busy scene, of a row
_PLATTER_ASPECT, _PLATTER_OVERHANG = 1.3, 1.15  # a platter's width over its height, and over what moves on it
_PLATTER_MIDDLE = 0.2, 0.3, 0.4, 0.5  # shares of its height, from the top, where an object stands
_USUALLY = 0.3  # the share of a spin's masks that hold a pixel of the object's core
_STANDS_OUT = 0.8  # the quantile of its contrast that is taken for the object's
_SHADING, _SAME_CHROMA = 0.6, 0.09  # by which one paint differs in log brightness, and in chroma
_AXIS_FROM, _AXIS_TO, _NEAR_AXIS = 0.3, 0.7, 0.15  # shares of the frame's width
_NOWHERE = 2**14  # past any pixel
_ROI_SPARE = 0.03  # of the frame, round a region of interest, in case it is drawn tightly
_PLATTER_WIDTH = 0.4  # a smooth, still, flat patch that spans this much of the frame is the platter
_SLIGHT_SHARE = 0.2  # of the object's contrast with the backdrop; a smaller change of colour is the backdrop's own
_BEHIND_SHARE = 0.7  # of that, for a gap that does not connect to the rest of the backdrop
_LOPSIDED = 0.035  # of the frame's width, by which few photos and a hand's wobble can break that symmetry
_UPRIGHT = np.ones((5, 3), np.uint8)  # an opening with this takes out the level lines of walls and tables
_NOTHING = np.array([255, 0, 255], np.uint8)  # stands where a backdrop is not known


def masks_of(
    photos: Sequence[Image],
    drawn: Sequence[Image | None],
    roi: tuple[float, float, float, float] | None,
    empty_table: Image | None,
    others: Iterable[Image],
) -> Bools:
    """(T, H, W) for a spin's photos, of any size. A mask that the user has `drawn` holds, and so does transparency."""
    size = resized(photos[0], min(max(photos[0].shape[:2]), MASK_PX)).shape[1::-1]
    left, top, right, bottom = np.round(np.multiply(roi or (0, 0, 1, 1), [*size, *size])).astype(int)
    spare = round(_ROI_SPARE * max(size))
    rows = np.arange(size[1]).clip(top - spare, bottom + spare)[:, None]
    columns = np.arange(size[0]).clip(left - spare, right + spare)

    def small(image: Image) -> Any:
        return cv2.resize(resized(np.ascontiguousarray(image), max(size)), size)

    def within(photo: Image) -> Any:
        """The region's border is carried outwards, over whatever lies beyond it."""
        return small(as_rgb(photo))[rows, columns] if roi else small(as_rgb(photo))

    if all(photo.shape[2:] == (4,) for photo in photos):
        masks = np.array([small(photo[..., 3]) > 127 for photo in photos])
    else:
        empty_table = None if empty_table is None else within(empty_table)
        masks = np.array(find_masks(list(map(within, photos)), empty_table, map(within, others)))
    for mask, given in zip(masks, drawn, strict=True):
        if given is not None:
            mask[:] = small(as_rgb(given)[..., 0]) > 127
    masks[:, :top] = masks[:, bottom:] = masks[..., :left] = masks[..., right:] = False
    return masks


def find_masks(photos: Sequence[Image], empty_table: Image | None = None, others: Iterable[Image] = ()) -> list[Bools]:
    """The object's pixels in each RGB photo of a spin. `others` show other objects, perhaps on the same rig."""
    every = [*photos, *([] if empty_table is None else [empty_table])]
    frames = _levelled([cv2.GaussianBlur(photo, *_DENOISING) for photo in every])
    stack, known = np.stack(frames[: len(photos)]), frames[len(photos) :]
    # Each pixel's second brightest and second darkest, so that one spoilt photo does not make everything move.
    ordered = _extremes(stack)
    spread = largest(ordered[1] - ordered[0])
    tolerance = float(np.clip(2 * np.median(rim(spread)) + 2, *_TOLERANCES))
    moved = opened(spread > _MOVING * tolerance)
    typical = np.asarray(cv2.convertScaleAbs(stack.sum(0, np.int32), alpha=1 / len(stack)), np.uint8)
    known = [each for each in known if _same_rig(each, typical, tolerance)]

    smooth = _smooth_scenery(typical, moved, tolerance)
    swept = central(filled(opened(~smooth, 2)))
    # No object reaches the frame's rim away from the axis, so a backdrop that seems to is not plain.
    third = swept.shape[1] // 3
    spills = not known and rim(np.delete(grown(swept, 3), np.s_[third:-third], 1)).any()
    busy_axis_px, shared = None, []
    if known:
        swept = central(filled(closed(opened(distance(known[0], typical) > tolerance) | moved, 2)))
    elif rim(swept).mean() > _BUSY_RIM:
        busy_axis_px, symmetric = _symmetric(typical, moved, smooth)
        shared = list(_shared(stack, opened(symmetric & ~smooth, 3), others, tolerance))
        symmetric &= np.all([distance(each, typical) > tolerance for each in shared], 0)
        swept = central(filled(closed(opened(symmetric & ~smooth, 2 if shared else 3) | moved, 2)))
    masks = np.zeros(stack.shape[:3], bool)
    if not swept.any():
        return list(masks)
    x, y, width, height = cv2.boundingRect(swept.view(np.uint8))
    box = np.s_[max(y - 4, 0) : y + height + 4, max(x - 4, 0) : x + width + 4]
    backdrops = [each[box] for each in known]
    if not known:
        scenery = (smooth if busy_axis_px is None else _wide(smooth)) & ~grown(moved)
        backdrops = _continued(typical, scenery, box, (0, 1) if busy_axis_px is None else (1,))
    if busy_axis_px is not None:
        backdrops += [_recurring(stack, busy_axis_px, tolerance, box), *(each[box] for each in shared)]
    crops, swept = [np.ascontiguousarray(frame[box]) for frame in stack], grown(swept[box], 2)
    found = [_foreground(crop, backdrops, swept, tolerance) for crop in crops]
    if busy_axis_px is not None:
        found = [opened(filled(each), 2) for each in found]
    if spills:
        found = _without_scenery(stack, found, box, tolerance)
    for mask, each in zip(masks, without_shadows(crops, found, np.median(typical[box][-1], 0), tolerance), strict=True):
        # Blur widens an object by about a pixel; take that back.
        thinner = cv2.erode(each.view(np.uint8), CROSS)
        mask[box] = thinner if thinner.sum() > 0.5 * each.sum() else each
    return list(masks)


def _without_scenery(stack: Image, masks: list[Bools], box: Any, tolerance: float) -> list[Bools]:
    """Takes out of each mask what reaches the frame's sides with little change of colour.

    A real backdrop flickers, and has bands and soft shadows. "Little" is set by how far the object stands out.
    """
    near = cv2.distanceTransform(np.pad(np.mean(masks, 0) > _USUALLY, 1).view(np.uint8), cv2.DIST_L1, 3)[1:-1, 1:-1]
    sides = stack[0][box[0], 1], stack[0][box[0], -2]
    contrasts = np.minimum(*(distance(stack[0][box], np.repeat(side[:, None], near.shape[1], 1)) for side in sides))
    if not (masks[0] & (near > 0)).any():
        return masks
    slight = max(_SLIGHT_SHARE * float(np.quantile(contrasts[masks[0] & (near > 0)], _STANDS_OUT)), 0.5 * tolerance)
    trimmed = []
    for frame, mask in zip(stack, masks, strict=True):
        scenery = flooded(frame, slight)
        behind = np.minimum.reduce([distance(frame[box], each) for each in _continued(frame, scenery, box, (1,))])
        backdrop = opened(scenery[box] | (behind < _BEHIND_SHARE * slight))
        kept = cv2.morphologyEx((mask & ~backdrop).view(np.uint8), cv2.MORPH_OPEN, _UPRIGHT).view(bool)
        kept = mask & filled(kept) & ~reached(backdrop, opened(backdrop, 3) | ~filled(kept))
        trimmed.append(kept if kept.any() else mask)
    # What a spin sweeps is symmetric about its axis.
    swept = np.sum(trimmed, 0)
    symmetric = grown(mirrored(swept > 0, mirror_axis_px(swept)), round(_LOPSIDED * stack.shape[2]))
    return [mask & symmetric for mask in trimmed]


def _levelled(frames: list[Any]) -> list[Any]:
    """Undo a camera's changes of exposure, judged by the frame's rim."""
    levels = np.array([rim(frame).mean() + 1 for frame in frames])
    gains = np.median(levels) / levels
    return [
        cv2.convertScaleAbs(f, alpha=gain) if abs(gain - 1) > _STEADY_EXPOSURE else f
        for f, gain in zip(frames, gains, strict=True)
    ]


def _extremes(stack: Image) -> tuple[Image, Image]:
    if len(stack) < _FEW_PHOTOS:
        return stack.min(0), stack.max(0)
    lowest, low, high, highest = (np.full_like(stack[0], start) for start in (255, 255, 0, 0))
    for frame in stack:
        low, lowest = np.minimum(low, np.maximum(lowest, frame)), np.minimum(lowest, frame)
        high, highest = np.maximum(high, np.minimum(highest, frame)), np.maximum(highest, frame)
    return low, high


def _smooth_scenery(typical: Image, moved: Bools, tolerance: float) -> Bools:
    """Still, smooth patches that reach the frame's rim, or that are shaped like a platter."""
    calm = (contrast(typical) <= _CALM * tolerance) & ~moved
    count, labels, stats, _ = cv2.connectedComponentsWithStats(calm.view(np.uint8), connectivity=4)
    x, y, width, height = stats[:, :4].T
    scenery = np.bincount(rim(labels), minlength=count) > _RIM_SHARE * len(rim(labels))
    # A platter has something else at its middle, and a wide object has not.
    x, y = x.clip(0, labels.shape[1] - 1), y.clip(0, labels.shape[0] - 1)
    column = [labels[y + (height * part).astype(int), x + width // 2] != np.arange(count) for part in _PLATTER_MIDDLE]
    least_px = max(_PLATTER_WIDTH * labels.shape[1], _PLATTER_OVERHANG * moved.sum(1).max())
    wide = width > np.maximum(least_px, _PLATTER_ASPECT * height)
    scenery |= wide & (np.sum(column, 0) >= 2)
    scenery[0] = False
    return np.asarray(scenery[labels])


def _wide(smooth: Bools) -> Bools:
    return np.asarray(smooth & (smooth.mean(1, keepdims=True) > _ROW_SHARE))


def _continued(typical: Image, known: Bools, box: Any, axes: tuple[int, ...]) -> list[Image]:
    """The smooth scenery, carried behind the object from both sides along each axis."""
    backdrops = []
    for axis in axes:
        strip = (slice(None), box[1]) if axis == 0 else (box[0], slice(None))
        within = (box[0], slice(None)) if axis == 0 else (slice(None), box[1])
        index = np.expand_dims(np.arange(known.shape[axis], dtype=np.int16), 1 - axis)
        before = np.maximum.accumulate(np.where(known[strip], index, np.int16(-1)), axis)
        after = np.minimum.accumulate(np.flip(np.where(known[strip], index, np.int16(_NOWHERE)), axis), axis)
        for nearest in (before[within], np.flip(after, axis)[within]):
            found = (nearest >= 0) & (nearest < _NOWHERE)
            colour = np.take_along_axis(typical[strip], np.where(found, nearest, 0)[..., None], axis)
            backdrops.append(np.where(found[..., None], colour, _NOTHING))
    return backdrops


def _shared(stack: Image, middle: Bools, others: Iterable[Image], tolerance: float) -> Iterator[Image]:
    """The photos with the same backdrop as this spin, and with an object that is not its look-alike."""
    for photo in others:
        other = np.asarray(cv2.GaussianBlur(photo, *_DENOISING), np.uint8)
        if _same_rig(other, stack[0], tolerance) and all(
            np.count_nonzero(distance(other, frame)[middle] <= tolerance) < 0.5 * middle.sum() for frame in stack
        ):
            yield other


def _same_rig(one: Image, other: Image, tolerance: float) -> bool:
    return bool(np.quantile(rim(distance(one, other)), _SAME_RIG) <= tolerance)


def _same_paint(one: Any, other: Any) -> Bools:
    """Whether two of `colours` differ by no more than shading."""
    light, first, second = cv2.split(cv2.absdiff(one, other))
    return np.asarray((light < _SHADING) & (cv2.magnitude(first, second) < _SAME_CHROMA))


def _symmetric(typical: Image, moved: Bools, smooth: Bools) -> tuple[float, Bools]:
    """The axis, and where the spin's mean photo mirrors about it."""
    paint, width = colours(typical), typical.shape[1]

    def about(axis_px: float) -> Bools:
        return _same_paint(paint, mirrored(paint, axis_px))

    def merit(axis_px: float) -> float:
        near = np.abs(np.arange(width) - axis_px) < _NEAR_AXIS * width
        return float(((about(axis_px) & ~smooth) * near).sum() + 0.5 * (moved & mirrored(moved, axis_px)).sum())

    rough = max(np.arange(_AXIS_FROM * width, _AXIS_TO * width, 3), key=merit)
    axis_px = float(max(np.arange(rough - 2, rough + 2, 0.5), key=merit))
    return axis_px, about(axis_px)


def _recurring(stack: Image, axis_px: float, tolerance: float, box: Any) -> Image:
    """Each pixel's colour where it recurs exactly, and is never seen across the axis."""
    stack = stack[:: max(len(stack) // _RECURRING_PHOTOS, 1)]
    own = [np.ascontiguousarray(frame[box]) for frame in stack]
    across = [colours(mirrored(frame, axis_px)[box]) for frame in stack]
    votes = np.zeros((len(own), *own[0].shape[:2]), np.int16)
    for first, frame in enumerate(own):
        for second in range(first + 1, len(own)):
            same = cv2.blur(distance(frame, own[second]), (3, 3)) < _RECURRING * tolerance
            votes[first] += same
            votes[second] += same
    for first, frame in enumerate(own):
        paint = colours(frame)
        # The object covers the two sides about equally often, and the backdrop differs on the two sides.
        votes[first] *= 2 * np.sum([_same_paint(paint, each) for each in across], 0) <= votes[first]
    colour = np.take_along_axis(np.stack(own), votes.argmax(0)[None, ..., None], 0)[0]
    return np.where((votes.max(0) >= 1)[..., None], colour, _NOTHING)


def _foreground(frame: Image, backdrops: list[Image], swept: Bools, tolerance: float) -> Bools:
    apart = np.minimum.reduce([distance(frame, backdrop) for backdrop in backdrops])
    solid = closed(opened((apart > tolerance) & swept))
    # A gap is a real hole only if the backdrop shows plainly through it.
    gaps = filled(solid) & ~solid
    return np.asarray(solid | (gaps & ~opened(gaps & (apart < 0.5 * tolerance))))
