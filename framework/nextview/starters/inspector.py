"""An inspector compares a run's views with an object's good samples. nextview plans the views and gives the verdict."""

import functools
from collections.abc import Iterator, Sequence

import attrs
import cv2
import numpy as np

from nextview import Context, Entry, Examination, Finding, Floats32, Image, Part, Sighting, State, setting

_WIDTH = 160  # pixels, at which pictures are compared
_DARK = 12  # added before logs, so that noise in the dark is no difference


@attrs.frozen
class Settings:
    reach: float = setting(0.05, doc="How far a colour may have moved, as a share of the width.", low=0.01, high=0.5)
    limit: float = setting(0.25, doc="The difference in log colour that is a fault.", low=0.01)


class StrayColours:
    """A fault is a colour that no taught photo of that side has anywhere near that place."""

    def __init__(self, settings: Settings, context: Context) -> None:
        self._settings, self._library = settings, context.library

    def examine(self, sightings: Sequence[Sighting], part: Part, state: State) -> Examination:
        findings: list[Finding] = []
        for each in sightings:  # every view is given again after the next, so `once` keeps its result
            findings += each.once((self, part.samples[0].id), functools.partial(self._findings, each, part))
        return Examination(clear=(True,) * len(sightings), findings=tuple(findings))

    def _findings(self, sighting: Sighting, part: Part) -> list[Finding]:
        view, shown = sighting.viewpoint.label, _logs(np.asarray(sighting.frame.colour))
        shows_deg, (height, width) = (part.yaw_deg + view) % 360, shown.shape[:2]
        taught = np.array([cv2.resize(each, (width, height)) for each in self._taught(part.samples, shows_deg)])
        shown = shown - np.median(shown - taught[0], (0, 1))  # a change of light
        near = np.ones((2 * round(self._settings.reach * width) + 1,) * 2, np.uint8)
        beyond = np.maximum(shown - cv2.dilate(taught.max(0), near), cv2.erode(taught.min(0), near) - shown).max(2)
        if (strength := float(beyond.max()) / self._settings.limit) <= 1:
            return []
        x, y, across, down = cv2.boundingRect((beyond > self._settings.limit).view(np.uint8))
        box = x / width, y / height, (x + across) / width, (y + down) / height
        return [Finding(view, box, "mark", strength, part.samples[0].id, shows_deg, box)]

    def _taught(self, samples: Sequence[Entry], shows_deg: float) -> Iterator[Floats32]:
        for entry in samples:
            for turn_deg in (0, -20, 20):
                yield _logs(self._library.photo(entry, shows_deg + turn_deg))


def _logs(image: Image) -> Floats32:
    rgb = np.atleast_3d(image) * np.ones(3, np.float32)  # a mono frame has one channel
    small = cv2.resize(rgb, (_WIDTH, max(_WIDTH * rgb.shape[0] // rgb.shape[1], 1)), interpolation=cv2.INTER_AREA)
    return np.asarray(np.log(cv2.blur(small, (3, 3)) + _DARK), np.float32)
