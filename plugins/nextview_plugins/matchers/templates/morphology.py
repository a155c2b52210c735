"""Small operations on masks and images."""

from typing import Any

import cv2
import numpy as np

from nextview import Bools

SQUARE = np.ones((3, 3), np.uint8)
CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
INTERIOR = 0.93  # of a `softened` mask, past which the backdrop no longer bleeds in
_SOFTENING = (5, 5), 0.9  # a kernel and its sd: about how far a mask's edge is in doubt
_SEEDS = 24  # down each side of a frame, for `flooded`
_INSET = 16  # a second column of seeds stands at this fraction of the width, past a vignette or a black bar
_ONE_IN_THE_MASK = 1 << 8  # what `cv2.floodFill` writes, as its flags take it
_ATTACHED, _FAIR_SHARE = 30, 0.03  # a piece belongs to a body within this fraction of the frame, from this share of it


def softened(mask: Any) -> Any:
    """From 0 to 1, for a mask from 0 to 255."""
    return cv2.GaussianBlur(mask * np.float32(1 / 255), *_SOFTENING)


def rim(image: Any) -> Any:
    return np.concatenate([image[1], image[-2], image[:, 1], image[:, -2]])


def largest(image: Any) -> Any:
    """Of the three channels."""
    first, second, third = cv2.split(image)
    return cv2.max(cv2.max(first, second), third)


def distance(first: Any, second: Any) -> Any:
    return largest(cv2.absdiff(first, second))


def contrast(image: Any, radius: int = 1) -> Any:
    """The range of colour about each pixel."""
    return largest(cv2.morphologyEx(image, cv2.MORPH_GRADIENT, SQUARE, iterations=radius))


def mirrored(image: Any, axis_px: float) -> Any:
    """About a column."""
    return image.take(np.round(2 * axis_px - np.arange(image.shape[1])).astype(int), 1, mode="clip")


def _morphed(mask: Bools, operation: int, radius: int) -> Bools:
    ones = np.ascontiguousarray(mask).view(np.uint8)
    return np.asarray(cv2.morphologyEx(ones, operation, SQUARE, iterations=radius)).view(bool)


def opened(mask: Bools, radius: int = 1) -> Bools:
    return _morphed(mask, cv2.MORPH_OPEN, radius)


def closed(mask: Bools, radius: int = 1) -> Bools:
    return _morphed(mask, cv2.MORPH_CLOSE, radius)


def grown(mask: Bools, radius: int = 1) -> Bools:
    return _morphed(mask, cv2.MORPH_DILATE, radius)


def shrunk(mask: Bools, radius: int = 1) -> Bools:
    return _morphed(mask, cv2.MORPH_ERODE, radius)


def filled(mask: Bools) -> Bools:
    outlines, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return np.asarray(cv2.drawContours(np.zeros(mask.shape, np.uint8), outlines, -1, (1,), cv2.FILLED)).view(bool)


def reached(passable: Bools, seeds: Bools) -> Bools:
    """The passable pixels that connect to a seed."""
    count, numbers = cv2.connectedComponents((passable | seeds).view(np.uint8), connectivity=4)
    labels = np.asarray(numbers, np.int32)
    return np.asarray((np.bincount(labels[seeds], minlength=count) > 0)[labels])


def flooded(frame: Any, slight: float) -> Bools:
    """What connects to a seed on the frame's sides, and is within `slight` of its colour."""
    height, width = frame.shape[:2]
    covered = np.zeros((height + 2, width + 2), np.uint8)
    columns = 1, width - 2, width // _INSET, width - width // _INSET
    seeds = [(x, y) for x in columns for y in range(1, height, height // _SEEDS + 1)]
    flags = 4 | cv2.FLOODFILL_MASK_ONLY | cv2.FLOODFILL_FIXED_RANGE | _ONE_IN_THE_MASK
    for x, y in seeds:
        if not covered[y + 1, x + 1]:
            own = np.zeros_like(covered)
            cv2.floodFill(frame, own, (x, y), 0, [slight] * 3, [slight] * 3, flags)
            covered |= own
    return covered[1:-1, 1:-1] > 0


def central(mask: Bools) -> Bools:
    """The large piece nearest the middle, with any fair-sized pieces close to it."""
    count, labels, stats, centres = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    if count <= 2:
        return mask
    areas = np.r_[0, stats[1:, cv2.CC_STAT_AREA]]
    main = np.argmax(areas * np.exp(-np.square(4 * (np.nan_to_num(centres[:, 0]) / mask.shape[1] - 0.5))))
    near = np.bincount(labels[grown(labels == main, max(mask.shape) // _ATTACHED + 1)], minlength=count) > 0
    return np.asarray((near & (areas > _FAIR_SHARE * areas[main]))[labels])
