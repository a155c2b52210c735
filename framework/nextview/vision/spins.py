"""Judges the pictures of a teaching spin."""

import itertools
from collections.abc import Iterable

import numpy as np

from nextview.base.arrays import Image
from nextview.base.errors import DeviceError, NextviewError
from nextview.core.views import Frame
from nextview.vision.frames import changed_share, picture, sketch

_CLEAR_CHANGE = 0.01  # of the frame: a step that changes this much shows that the table turned


def check_spin(frames: Iterable[Frame], again: Frame, empty: Image | None) -> tuple[str, ...]:
    """Notes for the user; an error if the table is bare, or stalled or slipped. `again` is from the first angle."""
    sketches = [sketch(picture(frame)) for frame in frames]
    if empty is not None and max(changed_share(sketch(empty), each) for each in sketches) < _CLEAR_CHANGE / 5:
        raise NextviewError("the table looks empty; put the object on it, in view of the camera")
    closure = changed_share(sketches[0], sketch(picture(again)))
    steps = np.array([changed_share(*pair) for pair in itertools.pairwise(sketches)])
    if steps.max() < _CLEAR_CHANGE / 5:
        return ("it looked the same from every side: either it is round and plain, or the table did not turn",)
    if closure > max(_CLEAR_CHANGE / 2, 0.6 * steps[0]):
        raise DeviceError(
            "after a full turn the object does not look as it did at first, so the table stalled or slipped, "
            "or the object slid; check the belt and the speed, and run nextview calibrate"
        )
    return ()
