"""The Kinect v1, through libfreenect."""

import contextlib
import os
from typing import Any

import attrs
import numpy as np

from nextview import DeviceError, DriverContext, Floats32, Frame, geometry, setting
from nextview_drivers.cameras.threaded import Grab, ThreadedCamera
from nextview_drivers.hardware import sdk

_QUEUED = 2  # the frame that is waiting, and the one that is being exposed

# Nominal figures for the model; only the `registered` mode has each unit's own.
_COLOUR = np.array([[525.0, 0, 319.5], [0, 525.0, 239.5], [0, 0, 1]])
_INFRARED = np.array([[580.0, 0, 319.5], [0, 580.0, 239.5], [0, 0, 1]])
_COLOUR_FROM_INFRARED_M = np.array([-0.025, 0, 0])
_PER_METRE = -0.0030711016, 3.3309495161  # 1/z against raw disparity, as Nicolas Burrus fitted it
_FURTHEST_M = 10.0


@attrs.frozen
class KinectSettings:
    index: int = setting(0, doc="Which Kinect.", low=0)
    registered: bool | None = setting(
        None,
        doc="Align depth by the factory calibration, not by nominal figures. Left out, true except under fakenect.",
    )


class Kinect(ThreadedCamera):
    has_depth = True

    def __init__(self, settings: KinectSettings, context: DriverContext) -> None:
        super().__init__()
        self._index, self._sdk = settings.index, sdk("freenect", "kinect", "libfreenect-dev")
        # fakenect aborts the process when it is asked for registered depth.
        self._registered = "FAKENECT_PATH" not in os.environ if settings.registered is None else settings.registered

    def connect(self, cleanup: contextlib.ExitStack) -> Grab:
        freenect = self._sdk
        cleanup.callback(freenect.sync_stop)
        mode = freenect.DEPTH_REGISTERED if self._registered else freenect.DEPTH_11BIT

        def take(get: Any, kind: int) -> Any:
            if (got := get(self._index, kind)) is None:
                raise DeviceError(
                    "no Kinect answers; check its 12 V supply and libfreenect's udev rules, and that it is not busy"
                )
            return got[0].copy()  # the library reuses its buffers

        def grab(after_s: float) -> Frame:
            for _ in range(_QUEUED + 1):
                depth, colour = take(freenect.sync_get_depth, mode), take(freenect.sync_get_video, freenect.VIDEO_RGB)
            return Frame(colour, depth * np.float32(0.001) if self._registered else _aligned_m(depth), _COLOUR)

        grab(0)
        # The Python binding has no call for libfreenect's exposure flags.
        self.read_back = {"registered": self._registered, "exposure_locked": False, "white_balance_locked": False}
        return grab


def _aligned_m(raw: Any) -> Floats32:
    """Raw disparity as metres in the colour camera's pixels. 2047, "no value", falls beyond the furthest."""
    per_metre = raw * _PER_METRE[0] + _PER_METRE[1]
    valid = per_metre > 1 / _FURTHEST_M
    points = geometry.back_project(1 / np.where(valid, per_metre, 1), _INFRARED)[valid] + _COLOUR_FROM_INFRARED_M
    columns, rows = geometry.project(points, _COLOUR).round().astype(int).T
    inside = (columns >= 0) & (columns < raw.shape[1])
    depth_m = np.full(raw.shape, np.inf, np.float32)
    np.minimum.at(depth_m, (rows[inside], columns[inside]), points[inside, 2].astype(np.float32))
    return np.where(np.isfinite(depth_m), depth_m, np.float32(0))
