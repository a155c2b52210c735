"""A matcher says which taught objects a sighting may show, from which side, and where. The likelihood judges them."""

from collections.abc import Iterator

import attrs
import cv2
import numpy as np

from nextview import Context, Entry, Floats, Ints, Keypoints, Library, Match, Sighting, State, read_image, setting

_SMALL = 160  # pixels on the long side of the photos in which an object's box is found
_CONTRAST = 25  # grey levels that noise and flicker do not reach
_SHADOW = 0.6  # the share of the light that a shadow leaves, at least
_MAX_SCALE = 3  # a fit that grows or shrinks the object more is chance
_TRIED = 2  # of an entry's photos, those with the most pairs are fitted


@attrs.frozen
class Settings:
    extractor: str = setting("sift", doc="Any extractor that gives Keypoints.")
    ratio: float = setting(0.85, doc="A pair's distance, at most, over that of the next nearest.", low=0.1, high=1)
    tolerance: float = setting(0.015, doc="How far a pair may miss the fit, in frame widths.", low=0.001, high=0.2)
    least_pairs: int = setting(4, doc="The fewest pairs that make a match.", low=2)


class Similarity:
    """Pairs keypoints with each taught photo's, and fits a shift, turn and scale. A plain object has too few."""

    gives = Match

    def __init__(self, settings: Settings, context: Context) -> None:
        self._settings, self._features = settings, context.features(settings.extractor, Keypoints)
        self._entries = context.library.entries
        self._taught = [self._features.taught(entry) for entry in self._entries]
        self._boxes = [_boxes(context.library, entry) if entry.photos else np.zeros((0, 4)) for entry in self._entries]

    def match(self, sighting: Sighting, state: State) -> Iterator[Match]:
        seen = self._features.of(sighting)
        if sighting.frame.colour is None or len(seen.xy) < 2:
            return
        height, width = sighting.frame.colour.shape[:2]
        for entry, photos in enumerate(self._taught):
            pairs = [self._pairs(taught, seen) for taught in photos]
            for photo in sorted(range(len(photos)), key=lambda photo: -len(pairs[photo]))[:_TRIED]:
                if len(pairs[photo]) < self._settings.least_pairs:
                    continue
                there, here = photos[photo].xy[pairs[photo][:, 0]], seen.xy[pairs[photo][:, 1]]
                fit, agree = cv2.estimateAffinePartial2D(there, here, ransacReprojThreshold=self._settings.tolerance)
                if fit is None or agree.sum() < self._settings.least_pairs:
                    continue
                if not 1 / _MAX_SCALE < np.hypot(*fit[0, :2]) < _MAX_SCALE:
                    continue
                corners = self._boxes[entry][photo][[[0, 1], [2, 1], [2, 3], [0, 3]]] @ fit[:, :2].T + fit[:, 2]
                corners *= 1, width / height  # keypoints are in widths both ways, and a box's y is in heights
                (left, top), (right, bottom) = corners.min(axis=0), corners.max(axis=0)
                shows_deg = self._entries[entry].photos[photo].angle_deg
                yield Match(entry, float(agree.sum()), shows_deg, (left, top, right, bottom))

    def _pairs(self, taught: Keypoints, seen: Keypoints) -> Ints:
        """(N, 2) a taught keypoint and a seen one, by Lowe's ratio test. Each seen one is used once."""
        nearest = cv2.BFMatcher().knnMatch(taught.descriptors, seen.descriptors, k=2) if len(taught.xy) else []
        clear = [best for best, second in nearest if best.distance < self._settings.ratio * second.distance]
        closest = {pair.trainIdx: pair.queryIdx for pair in sorted(clear, key=lambda pair: -pair.distance)}
        return np.array([list(closest.values()), list(closest)], np.int64).T


def _boxes(library: Library, entry: Entry) -> Floats:
    """(photos, 4) the object's left, top, right and bottom in each photo, in widths.

    The object is what changes as the table turns, and in one photo it differs from the ends of its rows, shadows aside.
    """
    photos = [read_image(library.folder(entry) / photo.file, long_side=_SMALL) for photo in entry.photos]
    size = _SMALL, round(_SMALL * photos[0].shape[0] / photos[0].shape[1])
    small = np.array([np.atleast_3d(cv2.resize(each, size, interpolation=cv2.INTER_AREA)) for each in photos], int)
    backdrop = np.median(small[:, :, [0, 1, -2, -1]], axis=2, keepdims=True)
    changes = np.ptp(small, axis=0).max(axis=2) > _CONTRAST
    swept = changes.any(axis=0) if changes.any() else np.ones(_SMALL, bool)  # the columns that it passes through
    boxes = []
    shade = np.clip(small.sum(axis=3, keepdims=True) / (backdrop.sum(axis=3, keepdims=True) + 1), _SHADOW, 1)
    for differs in np.abs(small - shade * backdrop).max(axis=3) > _CONTRAST:
        left, top, width, height = cv2.boundingRect((differs & swept).astype(np.uint8))
        boxes.append((left, top, left + width, top + height) if width else (0, 0, *size))
    return np.asarray(np.array(boxes) / _SMALL)
