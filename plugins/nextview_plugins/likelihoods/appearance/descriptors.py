"""Compares crops through the chosen extractor: each cell against the nearest descriptor about its place."""

import math
from typing import Any

import attrs
import cv2
import numpy as np

from nextview import Cells, Features, Floats32, Frame, Image, Sighting, Viewpoint
from nextview_plugins.likelihoods.appearance.overlay import CELLS, GRID, UNSEEN_WEIGHT, local_mean
from nextview_plugins.matchers.templates.points import GOLDEN
from nextview_plugins.matchers.templates.pyramid import FINEST, Pyramid

KEPT_CELLS = 96  # of a template's, those most on the object
CELL, OFFSET, WEIGHT = slice(0, 2), slice(2, 4), 4  # see `on_the_object`
_MOSTLY = 0.6  # a weight from which all cells are equally worth keeping
_TIE_BREAK = 0.01  # of a weight
_MOST_ENLARGED = 0.8  # a level may have this share of the crop's resolution
_CROP_PX = 196  # the root of a crop's area, as the extractor gets it
_CROP_MARGIN = 1.15  # a crop's size over its object's
_MOST_CELLS = 300  # a finer grid is averaged down
_SEARCH = 0.24  # of a crop's size: how far from its expected place a cell may be found
_SAME_SCALE, _COVERED = 0.26, 0.88  # a crop serves an object within this log size, if it holds this much of its box


@attrs.frozen(eq=False)
class Described:
    """A crop of a frame, in cells."""

    box: Floats32  # (4,) u, v, width and height
    places: Floats32  # (M, 2)
    descriptors: Floats32  # (M, D)

    def serves(self, box: Floats32) -> bool:
        """For an object in this box."""
        overlap = np.minimum((self.box[2:] + box[2:]) / 2 - np.abs(self.box[:2] - box[:2]), box[2:]).clip(0)
        scale = math.log(self.box[2:].prod() / box[2:].prod()) / 2 - math.log(_CROP_MARGIN)
        return bool(abs(scale) < _SAME_SCALE and overlap.prod() > _COVERED * box[2:].prod())


def describe(features: Features[Cells], pyramid: Pyramid, box: Floats32, scrambled: bool = False) -> Described:
    """The crop round an object's box. A `scrambled` one shows something else altogether."""
    box = box * np.array([1, 1, _CROP_MARGIN, _CROP_MARGIN], np.float32)
    per_unit = _CROP_PX / math.sqrt(box[2] * box[3])
    level = min(2 ** math.ceil(math.log2(_MOST_ENLARGED * per_unit)), pyramid.native, FINEST)
    image, size, step = pyramid.image(level), np.ceil(box[2:] * per_unit).astype(int), level / per_unit
    first = box[:2] * level + (np.array(image.shape[1::-1]) - 1 - (size - 1) * step) / 2
    matrix, flags = np.column_stack([step * np.eye(2), first]), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    crop: Image = np.asarray(cv2.warpAffine(image, matrix, size.tolist(), None, flags, cv2.BORDER_REPLICATE))
    if scrambled:
        crop = 255 - np.roll(crop[::-1], (size[1] // 2, size[0] // 2, 1), (0, 1, 2))
    grid: Any = features.of(Sighting(Frame(crop), Viewpoint(0))).descriptors.astype(np.float32, copy=False)
    if (fold := round(math.sqrt(grid[..., 0].size / _MOST_CELLS) + 0.5)) > 1:
        rows, columns = (np.arange(0, count, fold) for count in grid.shape[:2])
        sums = np.add.reduceat(np.add.reduceat(np.dstack([grid, np.ones_like(grid[..., :1])]), rows), columns, 1)
        grid = sums[..., :-1] / sums[..., -1:]
    middles = np.meshgrid(*((np.arange(count, dtype=np.float32) + 0.5) / count - 0.5 for count in grid.shape[1::-1]))
    return Described(box, box[:2] + np.dstack(middles).reshape(-1, 2) * box[2:], grid.reshape(-1, grid.shape[2]))


def on_the_object(described: Described, box: Floats32, inside: Floats32) -> tuple[Floats32, Floats32]:
    """The KEPT_CELLS most on the object in a template's box.

    Their descriptors; and rows of their column and row in the template, their (u, v) from the object's centroid, and
    their weight.
    """
    cells: Any = ((described.places - box[:2]) / box[2:] + 0.5) * CELLS - 0.5
    weights = _at(inside, cells) ** 2
    spread = np.arange(len(weights)) * GOLDEN % 1  # so that a full crop is thinned evenly
    order = np.resize(np.argsort(-np.minimum(weights, _MOSTLY) - _TIE_BREAK * spread), KEPT_CELLS)
    offsets: Any = described.places[order] - box[:2] - centroid(GRID, inside) * box[2:]
    return described.descriptors[order], np.column_stack([cells[order], offsets, weights[order] + 1e-4])


def centroid(places: Floats32, inside: Floats32) -> Floats32:
    return np.asarray(np.tensordot(inside, places) / (inside.sum() + 1e-6))


def distances(taught: Floats32, expected: Floats32, shown: Described) -> Floats32:
    """(N,) squared, from each taught descriptor to the nearest about its `expected` place."""
    away = np.square(expected[:, :1] - shown.places[:, 0]) + np.square(expected[:, 1:] - shown.places[:, 1])
    near = away <= np.maximum(away.min(1, keepdims=True), _SEARCH**2 * shown.box[2] * shown.box[3])
    squares = np.square(shown.descriptors).sum(1) - 2 * taught @ shown.descriptors.T
    return np.asarray((np.where(near, squares, np.inf).min(1) + np.square(taught).sum(1)).clip(0))


def in_sight(cells: Floats32, seen: Floats32) -> Floats32:
    """The weights of a template's cells, less where they are hidden."""
    return np.asarray(cells[:, WEIGHT] * (_at(seen, cells[:, CELL]) + UNSEEN_WEIGHT))


def as_map(values: Floats32, cells: Floats32) -> Floats32:
    """(CELLS, CELLS) from a value for each of a template's cells; 0 far from any."""
    columns, rows = cells[:, CELL].round().clip(0, CELLS - 1).astype(int).T
    sums = [
        np.bincount(rows * CELLS + columns, each, CELLS**2) for each in (values * cells[:, WEIGHT], cells[:, WEIGHT])
    ]
    return local_mean(np.dstack(sums).reshape(CELLS, CELLS, 2).astype(np.float32))[..., 0]


def pooled(descriptors: Floats32, cells: Floats32) -> Floats32:
    """(2 D,) the mean of the left half and of the right, by which a whole library can be ranked at once."""
    halves = cells[:, WEIGHT] * (np.sign(cells[:, OFFSET][:, 0]) == [[-1], [1]])
    return np.asarray(halves @ descriptors / (halves.sum(1, keepdims=True) + 1e-6), np.float32).ravel()


def _at(grid: Floats32, cells: Floats32) -> Floats32:
    where = np.ascontiguousarray(cells[None], np.float32)
    return np.asarray(cv2.remap(grid, where, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)[0])
