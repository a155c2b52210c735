"""Tells whether the object of the last `identify` is still the one on the table."""

import attrs

from nextview.base.arrays import Floats32
from nextview.core.views import Frame
from nextview.vision.frames import changed_share, picture, sketch


@attrs.define
class LastScene:
    _changed_share: float
    _run: str | None = None
    _sketch: Floats32 | None = None
    _changed: bool = False

    @property
    def run(self) -> str | None:
        """That run, unless the camera now sees something else."""
        return None if self._changed else self._run

    def remember(self, run: str | None, frame: Frame | None) -> None:
        self._run, self._sketch, self._changed = run, None if frame is None else sketch(picture(frame)), False

    def see(self, frame: Frame) -> None:
        if self._sketch is not None:
            self._changed = changed_share(self._sketch, sketch(picture(frame))) >= self._changed_share
