"""UVC cameras, through OpenCV."""

import contextlib
import os
import sys
import time
from pathlib import Path

import attrs
import cv2
import numpy as np

from nextview import DeviceError, DriverContext, Frame, Image, setting
from nextview_drivers.cameras.threaded import FRESH_S, Grab, ThreadedCamera

_V4L2 = sys.platform == "linux"
_MANUAL, _AUTO = (1, 3) if _V4L2 else (0, 1)
_QUEUED = 5  # frames that may predate a request, where they carry no time
_ADAPT_FRAMES = 20  # for the automatic exposure and white balance to find their values
_SIZE = 1280, 720


@attrs.frozen
class UsbSettings:
    device: int | str = setting(0, doc="The camera's number, or a path such as /dev/v4l/by-id/....")
    size: tuple[int, int] | None = setting(None, doc="Width and height. Left out, the nearest to 1280 by 720.")
    format: str = setting("MJPG", doc="The four-letter pixel format. YUYV is sharper, and slower.")
    exposure: float | None = setting(None, doc="In the camera's units. Left out, locked where automatic puts it.")
    white_balance_k: float | None = setting(None, doc="The colour temperature. Left out, locked likewise.", low=1000)


class Usb(ThreadedCamera):
    def __init__(self, settings: UsbSettings, context: DriverContext) -> None:
        super().__init__()
        self._settings = settings
        device = settings.device
        self._name = f"/dev/video{device}" if _V4L2 and isinstance(device, int) else str(device)

    def connect(self, cleanup: contextlib.ExitStack) -> Grab:
        settings = self._settings
        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)  # it warns at length of what is raised below
        video = cv2.VideoCapture(settings.device, cv2.CAP_V4L2 if _V4L2 else cv2.CAP_ANY)
        cleanup.callback(video.release)
        if not video.isOpened():
            raise DeviceError(f"cannot open the camera {self._name}; {self._remedy()}")
        video.set(cv2.CAP_PROP_FOURCC, int.from_bytes(settings.format.encode().ljust(4)[:4], "little"))
        video.set(cv2.CAP_PROP_FRAME_WIDTH, (settings.size or _SIZE)[0])
        video.set(cv2.CAP_PROP_FRAME_HEIGHT, (settings.size or _SIZE)[1])
        self._lock(video)
        height, width = self._after(video, _QUEUED).shape[:2]
        if settings.size not in (None, (width, height)):  # `set` succeeds, whatever the camera chose
            raise DeviceError(f"the camera {self._name} gives {width} by {height}; set camera.size to a size it has")
        self.read_back = {
            "size": [width, height],
            "fps": video.get(cv2.CAP_PROP_FPS),
            "exposure": video.get(cv2.CAP_PROP_EXPOSURE),
            "exposure_locked": video.get(cv2.CAP_PROP_AUTO_EXPOSURE) == _MANUAL,
            "white_balance_k": video.get(cv2.CAP_PROP_WB_TEMPERATURE),
            "white_balance_locked": video.get(cv2.CAP_PROP_AUTO_WB) == 0,
        }
        frame_s = 1 / max(video.get(cv2.CAP_PROP_FPS), 5)
        timed = _V4L2 and abs(video.get(cv2.CAP_PROP_POS_MSEC) / 1000 - time.monotonic()) < FRESH_S

        def grab(after_s: float) -> Frame:
            self._skip(video, 1 if timed else _QUEUED)
            deadline_s = time.monotonic() + FRESH_S
            # A frame's time may be that of the end of its exposure, which lasts at most one frame.
            while timed and video.get(cv2.CAP_PROP_POS_MSEC) / 1000 < after_s + frame_s:
                if time.monotonic() > deadline_s:
                    raise DeviceError(f"the camera {self._name} gives only stale frames; reconnect it")
                self._skip(video, 1)
            return Frame(self._after(video, 0 if timed else 1))

        return grab

    def _lock(self, video: cv2.VideoCapture) -> None:
        settings = self._settings
        video.set(cv2.CAP_PROP_AUTO_EXPOSURE, _AUTO)
        video.set(cv2.CAP_PROP_AUTO_WB, 1)
        adapting = settings.exposure is None or settings.white_balance_k is None
        level = self._after(video, _ADAPT_FRAMES if adapting else 1).mean()
        exposure = video.get(cv2.CAP_PROP_EXPOSURE) if settings.exposure is None else settings.exposure
        video.set(cv2.CAP_PROP_AUTO_EXPOSURE, _MANUAL)  # first, or the exposure is refused
        video.set(cv2.CAP_PROP_EXPOSURE, exposure)
        video.set(cv2.CAP_PROP_AUTO_WB, 0)
        video.set(cv2.CAP_PROP_AUTOFOCUS, 0)
        if settings.white_balance_k:
            video.set(cv2.CAP_PROP_WB_TEMPERATURE, settings.white_balance_k)
        # Many cameras do not report the exposure that automatic chose, so it is found again from the brightness.
        for _ in range(4 if _V4L2 and settings.exposure is None and exposure > 0 else 0):
            ratio = (level + 1) / (self._after(video, _QUEUED).mean() + 1)
            if abs(ratio - 1) < 0.1:
                break
            exposure = max(1, round(exposure * ratio**1.5))
            video.set(cv2.CAP_PROP_EXPOSURE, exposure)

    def _skip(self, video: cv2.VideoCapture, count: int) -> None:
        if not all(video.grab() for _ in range(count)):
            raise DeviceError(f"the camera {self._name} gives no frames; {self._remedy()}")

    def _after(self, video: cv2.VideoCapture, count: int) -> Image:
        """Take `count` more frames, and decode the last."""
        self._skip(video, count)
        for _ in range(_QUEUED):
            decoded, image = video.retrieve()
            if decoded:
                return np.asarray(image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_BGR2RGB), np.uint8)
            self._skip(video, 1)
        raise DeviceError(f"the frames of the camera {self._name} cannot be decoded; try another camera.format")

    def _remedy(self) -> str:
        if _V4L2 and not Path(self._name).exists():
            return "it is not there: check the cable, and camera.device"
        if _V4L2 and not os.access(self._name, os.R_OK | os.W_OK):
            return "join the group that owns it, as with: sudo usermod -aG video $USER; then log in again"
        return "it may be busy: close any other program that uses it"
