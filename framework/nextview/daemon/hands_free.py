"""Tells when a new object has been put on the table, and the hand has gone."""

import attrs

from nextview.base.arrays import Floats32, Image
from nextview.base.errors import NextviewError
from nextview.config import Config, HandsFreeSettings
from nextview.rig import Calibration
from nextview.vision.frames import changed_share, sketch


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


def hands_free_for(config: Config, calibration: Calibration) -> HandsFree | None:
    """None unless the config asks for hands-free runs."""
    if not config.hands_free.enabled:
        return None
    if calibration.empty_table is None:
        raise NextviewError("hands_free needs a real camera's photo of the empty table; run nextview calibrate")
    return HandsFree(config.hands_free, calibration.empty_table)
