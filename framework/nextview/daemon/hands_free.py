"""Tells when a new object has been put on the table, and the hand has gone."""

import attrs
import numpy as np

from nextview.base.arrays import Floats32, Image
from nextview.base.errors import NextviewError
from nextview.config import Config, HandsFreeSettings
from nextview.rig import Calibration
from nextview.vision.frames import changed_share, sketch

_HAND_SHARE = 0.02  # of the margin: less than a wrist


@attrs.define
class HandsFree:
    _settings: HandsFreeSettings
    _empty: Floats32 = attrs.field(converter=sketch)
    _known: Floats32 | None = attrs.field(init=False)  # the scene that needs no run; None just after one
    _still: tuple[Floats32, float] | None = attrs.field(init=False, default=None)  # a scene, and since when

    def __attrs_post_init__(self) -> None:
        self._known = self._empty

    def after_run(self) -> None:
        """The next frame shows the object that has just been dealt with, however the table was left."""
        self._known = self._still = None

    def is_new(self, image: Image, now_s: float) -> bool:
        scene = sketch(image)
        if self._known is None or self._alike(self._empty, scene):
            self._known = scene
        if self._still is None or not self._alike(self._still[0], scene):
            self._still = scene, now_s
        return now_s - self._still[1] >= self._settings.still_s and not self._alike(self._known, scene)

    def _alike(self, before: Floats32, after: Floats32) -> bool:
        return changed_share(before, after) < self._settings.changed_share


@attrs.define
class HandsFreeWhileTurning(HandsFree):
    """On a table that may never stand still, an object is new if the bare table has been seen since the last run."""

    _clear_since_s: float | None = attrs.field(init=False, default=None)

    def is_new(self, image: Image, now_s: float) -> bool:
        scene = sketch(image)
        bare = self._alike(self._empty, scene)
        if bare:
            self._known = self._empty
        hand = changed_share(_margin(self._empty), _margin(scene)) > _HAND_SHARE
        if bare or hand or self._known is None:
            self._clear_since_s = None
            return False
        if self._clear_since_s is None:
            self._clear_since_s = now_s
        return now_s - self._clear_since_s >= self._settings.still_s


def _margin(scene: Floats32) -> Floats32:
    """The top and the upper sides, where an arm reaches in and no platter is."""
    upper = scene[: 2 * len(scene) // 3]
    return np.concatenate([scene[0], upper[:, 0], upper[:, -1]])[None]


def hands_free_for(config: Config, calibration: Calibration, turning: bool = False) -> HandsFree | None:
    """None unless the config asks for hands-free runs. A table that is not controlled may be `turning`."""
    if not config.hands_free.enabled:
        return None
    if calibration.empty_table is None:
        raise NextviewError("hands_free needs a real camera's photo of the empty table; run nextview calibrate")
    return (HandsFreeWhileTurning if turning else HandsFree)(config.hands_free, calibration.empty_table)
