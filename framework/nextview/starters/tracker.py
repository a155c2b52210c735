"""A tracker says which parts of a frame may be objects, and gives each the same number in every view."""

import attrs
import cv2
import numpy as np

from nextview import Context, Frame, NextviewError, Region, State, Viewpoint, setting


@attrs.frozen
class Settings:
    contrast: float = setting(
        20.0, doc="The grey levels by which an object differs from the backdrop.", low=1, high=255
    )
    margin: int = setting(7, doc="The mask grows by this many pixels.", low=0, high=100)


class Foreground:
    """A turntable holds one object, which is track 0. A run in which no region is found ends as `empty`."""

    def __init__(self, settings: Settings, context: Context) -> None:
        self._settings = settings

    def locate(self, frame: Frame, viewpoint: Viewpoint, state: State) -> list[Region]:
        if frame.colour is None:
            raise NextviewError("this tracker needs colour or mono frames")
        image = np.atleast_3d(frame.colour).astype(np.float32)
        backdrop = np.median(np.hstack([image[:, :4], image[:, -4:]]), axis=1, keepdims=True)  # of each row
        differs = np.abs(image - backdrop).max(axis=2) > self._settings.contrast
        if not differs.any():
            return [Region(0)]  # the whole frame: a covered lens is not an empty table, so let the likelihood judge
        side = 2 * self._settings.margin + 1
        return [Region(0, cv2.dilate(differs.astype(np.uint8), np.ones((side, side), np.uint8)).astype(bool))]
