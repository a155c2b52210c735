"""The evidence, drawn: as an overlay for one track, and as a picture of a whole view."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from nextview import Image, Overlay, State, Track
from nextview_plugins.extractors.surface_points.extractor import SUPPORT
from nextview_plugins.matchers.point_pairs.depth_view import DepthView
from nextview_plugins.matchers.point_pairs.fits import Fit
from nextview_plugins.matchers.point_pairs.rendering import rendered
from nextview_plugins.trackers.fitted import Partition
from nextview_plugins.trackers.places import THINNING, Place

_DOTS = 60  # of each kind, in an overlay
_WIDTH = 960  # of a picture
_TINT = 0.35
_SUPPORT, _NAMED, _UNDECIDED, _UNKNOWN = (60, 110, 255), (0, 230, 90), (255, 190, 0), (255, 60, 200)


def leading_fit(track: Track, place: Place) -> Fit | None:
    leader, poses = track.belief.leader(), track.belief.hypotheses.poses
    if leader is None or poses is None:
        return None
    return next((fit for fit in place.fits if np.array_equal(fit.pose, poses[leader.hypothesis])), None)


def overlay(view: DepthView, place: Place, fit: Fit | None, entry: str | None) -> Overlay:
    """A fit's outline, with the place's points that lie on it and those that do not; or the place's outline."""
    shape, pixels = view.surface.depth_m.shape, view.pixels[place.members.get(view, np.zeros(0, int))]
    agreed = [each.pixels for each in fit.comparisons if each.view is view] if fit else []
    on = np.isin(pixels, agreed)

    def fractions(spots: NDArray[Any]) -> tuple[tuple[float, float], ...]:
        return tuple((x, y) for x, y in ((spots + 0.5) / shape[::-1]).round(4).tolist())

    dots, step = np.column_stack(np.divmod(pixels, shape[1])[::-1]), len(pixels) // _DOTS + 1
    outlines = _outlines(_silhouette(view, fit) if fit else _covered(view, place))
    polygons = tuple(fractions(cv2.approxPolyDP(each, 0.8, True)[:, 0]) for each in outlines if len(each) > 3)
    return Overlay(polygons, fractions(dots[on][::step]), fractions(dots[~on][::step]) if fit else (), entry)


def picture(view: DepthView, partition: Partition, state: State) -> Image:
    """Supports are blue and `unknown` is magenta. A fit is outlined in green if it is named, and in amber if it is a
    guess. What is not searched is dark."""
    surface, colour = view.surface, view.frame.colour
    height, width = surface.depth_m.shape
    zoom = _WIDTH / max(height, width)
    size = round(width * zoom), round(height * zoom)
    if colour is None:
        colour = np.where(
            surface.segments == SUPPORT, 120, 230 * np.abs(surface.normals @ (0.4, 0.6, 0.7)).clip(0.1, 1)
        ).astype(np.uint8)
    tint, labels = np.zeros((height, width, 3), np.uint8), []
    tint[surface.segments == SUPPORT] = _SUPPORT
    for number, place in partition.places.items():
        track = state.tracks[number]
        verdict, leader, sure = track.belief.verdict(), track.belief.leader(), state.answered(track)
        ink = _UNDECIDED if not sure else _NAMED if verdict.object else _UNKNOWN
        tint[_covered(view, place) > 0] = ink
        if leader and ink != _UNKNOWN and (fit := leading_fit(track, place)):
            labels.append((f"{number} {leader.object} {leader.confidence:.3f}", ink, _outlines(_silhouette(view, fit))))
    image = (
        np.atleast_3d(cv2.resize(colour, size))
        * np.where(cv2.resize(view.searched.view(np.uint8), size), 1, 0.4)[..., None]
    )
    tint = np.asarray(cv2.resize(tint, size, interpolation=cv2.INTER_NEAREST_EXACT), np.uint8)
    image = np.ascontiguousarray(image + _TINT * tint.any(2, keepdims=True) * (tint - image), np.uint8)
    for _, ink, outlines in labels:
        cv2.polylines(image, [((each + 0.5) * zoom).astype(np.int32) for each in outlines], True, ink, 2, cv2.LINE_AA)
    for text, ink, outlines in labels:
        for x, y in [(np.vstack(outlines).mean((0, 1)) * zoom).astype(int).tolist()] if outlines else []:
            (across, up), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.45, 1)
            cv2.rectangle(image, (x - across // 2, y - up), (x + across // 2, y + 3), (0, 0, 0), cv2.FILLED)
            cv2.putText(image, text, (x - across // 2, y), cv2.FONT_HERSHEY_SIMPLEX, 0.45, ink, 1, cv2.LINE_AA)
    return image


def _covered(view: DepthView, place: Place) -> NDArray[np.uint8]:
    mask = np.zeros(view.surface.depth_m.shape, np.uint8)
    mask.ravel()[view.pixels[place.members.get(view, np.zeros(0, int))]] = 1
    return np.asarray(cv2.dilate(mask, np.ones((THINNING, THINNING), np.uint8)), np.uint8)


def _silhouette(view: DepthView, fit: Fit) -> NDArray[np.uint8]:
    pose = view.camera_from_world @ fit.pose_in(view.viewpoint)
    return (rendered(fit.shape.field, pose, view.images.intrinsics, view.surface.depth_m.shape) > 0).view(np.uint8)


def _outlines(mask: NDArray[np.uint8]) -> list[NDArray[np.int32]]:
    closed = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    return [
        np.asarray(each, np.int32) for each in cv2.findContours(closed, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    ]
