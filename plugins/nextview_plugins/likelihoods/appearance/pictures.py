"""Shows a look: as an overlay for the dashboard, and as a picture."""

import cv2
import numpy as np

from nextview import Floats, Image, Overlay
from nextview_plugins.likelihoods.appearance.candidates import Look
from nextview_plugins.likelihoods.appearance.comparison import Comparer, View
from nextview_plugins.likelihoods.appearance.overlay import warped
from nextview_plugins.matchers.templates.pyramid import as_rgb
from nextview_plugins.matchers.templates.template_cache import TemplateCache

_HEIGHT_PX = 384
_ON_OBJECT = 0.7  # of a cell
_OUTLINE_PX = 0.7  # that a polygon may stray from the mask
_GREEN, _RED = (0, 220, 0), (255, 0, 0)


def overlay(look: Look, view: View, cache: TemplateCache) -> Overlay:
    places, laid = view.search.pyramid.in_frame(look.laid.places), look.laid
    mask = (cache.templates.crop[look.row][..., 3] > 127).view(np.uint8)
    pixels = cv2.resize(places, mask.shape)
    contours = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    outlines = [cv2.approxPolyDP(each, _OUTLINE_PX, True)[:, 0] for each in contours]

    def points(found: Floats) -> tuple[tuple[float, float], ...]:
        return tuple((x, y) for x, y in found.round(4).tolist())

    return Overlay(
        outline=tuple(points(pixels[each[:, 1], each[:, 0]]) for each in outlines if len(each) > 2),
        agrees=points(places[(laid.inside > _ON_OBJECT) & (laid.agrees >= 0.5)]),
        differs=points(places[(laid.inside > _ON_OBJECT) & (laid.agrees < 0.5)]),
        entry=cache.entries[look.entry].id,
        shows_deg=round(look.shows_deg % 360, 1),
    )


def side_by_side(look: Look | None, view: View, comparer: Comparer) -> Image:
    """The frame with the match's outline; the taught photo; and the frame aligned with it, red where they differ."""
    assert view.sighting.frame.colour is not None
    frame = as_rgb(view.sighting.frame.colour)
    frame = _fitted(frame, frame.shape[1] / frame.shape[0])
    if look is None:
        return frame
    size = np.array(frame.shape[1::-1])
    outlines = [(np.array(each) * size).astype(np.int32) for each in overlay(look, view, comparer.cache).outline]
    cv2.polylines(frame, outlines, True, _GREEN, 1, cv2.LINE_AA)
    entry, index = comparer.cache.templates.place_of(look.row)
    taught, pyramid, aspect = comparer.close_ups[entry].pictures[index], view.search.pyramid, look.box[2] / look.box[3]
    shown = _fitted(warped(pyramid, min(pyramid.native, 4 * _HEIGHT_PX), look.laid.places, _HEIGHT_PX), aspect)
    red = cv2.resize(look.differs[..., 0], shown.shape[1::-1])[..., None] ** 2
    return np.hstack([frame, _fitted(taught[..., :3], aspect), (shown + red * (_RED - shown)).astype(np.uint8)])


def _fitted(image: Image, aspect: float) -> Image:
    return np.asarray(cv2.resize(image, (max(round(aspect * _HEIGHT_PX), 1), _HEIGHT_PX), interpolation=cv2.INTER_AREA))
