"""Whether a frame shows a bare table, or nothing at all."""

import cv2
import numpy as np

from nextview import Floats32
from nextview_plugins.matchers.templates.pyramid import COLOUR, DIRECTION, STRENGTH, Pyramid
from nextview_plugins.matchers.templates.template_set import TemplateSet
from nextview_plugins.matchers.templates.templates import MARGIN

LEVEL = 128
_WHOLE = np.array([[-0.5, -0.5], [0.5, 0.5]])
_BLACK, _WHITE = 12, 250  # grey levels that hold no detail
# The zones that are watched: their half width, and how far each reaches above and below where objects stand.
_HALF_WIDTH = 0.2
_ALL, _FEET, _BODY = (0.25, 0.1), (0.08, 0.04), (0.2, -0.08)
_CHANGE, _CHANGED_SHARE = 0.07, 0.003  # of a colour, and of a zone, that noise does not reach
_LEAST_EDGE, _LEAST_FEET_PX = 0.025, 4
_NARROWEST_PX = 6  # between an object's two sides
_MIRRORED_ROWS = 0.35  # the share that an axis has beyond chance


def is_blank(pyramid: Pyramid) -> bool:
    """A covered lens, a light that is off or a glare: no evidence of anything."""
    image = pyramid.image(LEVEL)
    return int(image.max()) < _BLACK or int(image.min()) > _WHITE


class EmptyTable:
    """An object changes the picture as the table turns or, if it is round, still has upright sides."""

    def __init__(self, templates: TemplateSet) -> None:
        self._foot = float(np.median(templates.box[:, 1] + templates.box[:, 3] / MARGIN / 2))

    def shows(self, pyramid: Pyramid, earlier: Pyramid | None, empty_table: Pyramid | None) -> bool:
        zone = self._zone(pyramid, *_ALL)
        if earlier and _changed(zone, self._zone(earlier, *_ALL)):
            return False
        if empty_table and not _changed(zone, self._zone(empty_table, *_ALL)):
            return True
        # Low down there is only the platter. Higher up the backdrop may be busy, but only an object is symmetric.
        feet, body = _upright(self._zone(pyramid, *_FEET)), _upright(self._zone(pyramid, *_BODY))
        return int(np.count_nonzero(feet)) < _LEAST_FEET_PX and not _has_axis(body)

    def _zone(self, pyramid: Pyramid, above: float, below: float) -> Floats32:
        features, _ = pyramid.features(LEVEL, _WHOLE)
        top, bottom = (round((self._foot + v) * LEVEL + len(features) / 2) for v in (-above, below))
        left, right = (round(u * LEVEL + features.shape[1] / 2) for u in (-_HALF_WIDTH, _HALF_WIDTH))
        top = min(max(top, 0), len(features) - 3)
        return features[top : max(bottom, top + 3), max(left, 0) : right]


def _changed(zone: Floats32, other: Floats32) -> bool:
    if zone.shape != other.shape:
        return True
    change = zone[..., COLOUR] - other[..., COLOUR]
    change -= np.median(change[::2, ::2], (0, 1))  # the light may have changed
    return bool(np.mean(np.abs(change).max(2) > _CHANGE) > _CHANGED_SHARE)


def _upright(zone: Floats32) -> Floats32:
    """1 along edges that are steeper than the platter's."""
    steep = ((zone[..., DIRECTION.start] > 0) & (zone[..., STRENGTH] > _LEAST_EDGE)).astype(np.float32)
    return np.asarray(cv2.erode(steep, np.ones((3, 1), np.uint8)), np.float32)


def _has_axis(edges: Floats32) -> bool:
    """Whether far more rows have a pair of edges that mirror about one column than about the others."""
    width = edges.shape[1]
    if width < _NARROWEST_PX + 2:
        return False
    left, right = np.triu_indices(width, _NARROWEST_PX)
    pairs = np.zeros((len(edges), 2 * width), bool)
    row, pair = np.nonzero(edges[:, left] * edges[:, right])
    pairs[row, (left + right)[pair]] = True
    rows = pairs.mean(0)[width // 2 : -width // 2]
    return bool(rows.max() - 2 * np.median(rows) > _MIRRORED_ROWS)
