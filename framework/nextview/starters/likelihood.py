"""A likelihood lists what a track may be, and scores each view against that list. nextview applies Bayes' rule."""

import attrs
import cv2
import numpy as np

from nextview import UNKNOWN, Context, Floats, Hypotheses, Keypoints, Sighting, State, Track, setting, wrap_deg


@attrs.frozen
class Settings:
    extractor: str = setting("sift", doc="Any extractor that gives Keypoints.")
    nats_per_match: float = setting(0.5, doc="The evidence of one match.", low=0.01, high=10)
    chance_matches: float = setting(4.0, doc="How many matches the best wrong photo gets by chance.", low=0)
    max_nats: float = setting(6.0, doc="The most that one view can say; views share their mistakes.", low=0.1)


class KeypointCounts:
    """One hypothesis for each taught photo, that the view at table angle 0 shows it, and one for a stranger.

    A plain object has too few keypoints, and so comes out as unknown.
    """

    def __init__(self, settings: Settings, context: Context) -> None:
        self._settings, self._features = settings, context.features(settings.extractor, Keypoints)
        names, entries = context.library.names, [entry for entry in context.library.entries if entry.photos]
        self._angles_deg = [np.array([photo.angle_deg for photo in entry.photos]) for entry in entries]
        self._taught = [self._features.taught(entry) for entry in entries]
        objects = np.array([names.index(entry.name) for entry in entries for _ in entry.photos] + [UNKNOWN])
        log_prior = -np.log(np.bincount(objects - UNKNOWN)[objects - UNKNOWN])  # each answer is equally likely
        self._table = Hypotheses(names, objects, np.concatenate([*self._angles_deg, [np.nan]]), log_prior)

    def hypotheses(self, state: State) -> Hypotheses:
        return self._table

    def score(self, sighting: Sighting, track: Track, state: State) -> Floats:
        """(H,) log P(view | hypothesis) - log P(view | stranger)."""
        seen, settings, counts = self._features.of(sighting), self._settings, []
        if len(seen.xy) < 2:
            return np.zeros(len(self._table))  # a blank view is no evidence
        for angles_deg, photos in zip(self._angles_deg, self._taught, strict=True):
            # An object at yaw y shows its taught angle y + a when the table is at a.
            shows_deg = angles_deg + (sighting.viewpoint.angle_deg or 0)
            nearest = np.abs(wrap_deg(shows_deg[:, None] - angles_deg)).argmin(axis=1)
            counts += [_matches(photos[index], seen) for index in nearest]
        nats = settings.nats_per_match * (np.array(counts) - settings.chance_matches)
        return np.append(settings.max_nats * np.tanh(nats / settings.max_nats), 0.0)


def _matches(taught: Keypoints, seen: Keypoints) -> int:
    """The seen keypoints that pass Lowe's ratio test for some taught one."""
    pairs = cv2.BFMatcher().knnMatch(taught.descriptors, seen.descriptors, k=2) if len(taught.xy) else []
    return len({best.trainIdx for best, second in pairs if best.distance < 0.7 * second.distance})
