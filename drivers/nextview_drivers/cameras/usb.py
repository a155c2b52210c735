"""UVC cameras, through OpenCV."""

import contextlib
import functools
import os
import sys
import time
from pathlib import Path

import attrs
import cv2
import numpy as np

from nextview import DeviceError, DriverContext, Frame, Image, setting
from nextview_drivers.cameras.locking import EXPOSURE, WHITE_BALANCE
from nextview_drivers.cameras.threaded import FRESH_S, Grab, ThreadedCamera

_V4L2 = sys.platform == "linux"
_MANUAL, _AUTO = (1, 3) if _V4L2 else (0, 1)
_QUEUED = 5  # frames that may predate a request, where they carry no time
_ADAPT_FRAMES = 20  # for the automatic exposure and white balance to find their values
_FOCUS_FRAMES = 60  # a lens hunts for up to 2 s
_BLURRED = 0.7  # of the sharpness that autofocus gave
_SIZE = 1280, 720


@attrs.frozen
class UsbSettings:
    device: int | str = setting(0, doc="The camera's number, or a path such as /dev/v4l/by-id/....")
    size: tuple[int, int] | None = setting(None, doc="Width and height. Left out, the nearest to 1280 by 720.")
    format: str = setting("MJPG", doc="The four-letter pixel format. YUYV is sharper, and slower.")
    exposure: float | None = setting(None, doc="In the camera's units. Left out, locked where automatic puts it.")
    white_balance_k: float | None = setting(None, doc="The colour temperature. Left out, locked likewise.", low=1000)
    focus: float | None = setting(None, doc="In the camera's units. Left out, locked where autofocus puts it.", low=0)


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
        cleanup.callback(_automatic, video)  # V4L2 would keep the locks for every later program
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
            "focus": video.get(cv2.CAP_PROP_FOCUS),
            "focus_locked": video.get(cv2.CAP_PROP_AUTOFOCUS) != 1,
        }
        frame_s = 1 / max(video.get(cv2.CAP_PROP_FPS), 5)
        timed = _V4L2 and abs(video.get(cv2.CAP_PROP_POS_MSEC) / 1000 - time.monotonic()) < FRESH_S
        # V4L2 counts in tenths of a millisecond. Some cameras do not, and no exposure outlasts its frame.
        exposure_s = min(video.get(cv2.CAP_PROP_EXPOSURE) / 1e4, frame_s) if _V4L2 else None

        def grab(after_s: float) -> Frame:
            self._skip(video, 1 if timed else _QUEUED)
            deadline_s = time.monotonic() + FRESH_S
            # A frame's time may be that of the end of its exposure, which lasts at most one frame.
            while timed and video.get(cv2.CAP_PROP_POS_MSEC) / 1000 < after_s + frame_s:
                if time.monotonic() > deadline_s:
                    raise DeviceError(f"the camera {self._name} gives only stale frames; reconnect it")
                self._skip(video, 1)
            image = self._after(video, 0 if timed else 1)
            time_s = video.get(cv2.CAP_PROP_POS_MSEC) / 1000 if timed else time.monotonic()
            return Frame(image, time_s=time_s, exposure_s=exposure_s)

        return grab

    def _lock(self, video: cv2.VideoCapture) -> None:
        settings = self._settings
        _automatic(video)
        adapting = settings.exposure is None or settings.white_balance_k is None
        focusing = settings.focus is None and video.get(cv2.CAP_PROP_AUTOFOCUS) == 1
        automatic = self._after(video, _FOCUS_FRAMES if focusing else _ADAPT_FRAMES if adapting else 1)
        controls = (
            (cv2.CAP_PROP_AUTO_WB, 0, cv2.CAP_PROP_WB_TEMPERATURE, settings.white_balance_k, WHITE_BALANCE),
            (cv2.CAP_PROP_AUTO_EXPOSURE, _MANUAL, cv2.CAP_PROP_EXPOSURE, settings.exposure, EXPOSURE),
        )
        for switch, off, key, given, control in controls:
            value = video.get(key) if given is None else given
            video.set(switch, off)  # first, or the value is refused
            video.set(key, value)
            if _V4L2 and given is None and value > 0:
                control.match(automatic, value, functools.partial(self._with, video, key))
        if focusing or settings.focus is not None:
            sharp = self._after(video, 1)
            focus = video.get(cv2.CAP_PROP_FOCUS) if settings.focus is None else settings.focus
            video.set(cv2.CAP_PROP_AUTOFOCUS, 0)
            locked = self._with(video, cv2.CAP_PROP_FOCUS, focus)
            if focusing and _sharpness(locked) < _BLURRED * _sharpness(sharp):  # it did not report where the lens was
                video.set(cv2.CAP_PROP_AUTOFOCUS, 1)
                self._skip(video, _FOCUS_FRAMES)

    def _with(self, video: cv2.VideoCapture, key: int, value: float) -> Image:
        video.set(key, value)
        return self._after(video, _QUEUED + 1)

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


def _automatic(video: cv2.VideoCapture) -> None:
    video.set(cv2.CAP_PROP_AUTO_EXPOSURE, _AUTO)
    video.set(cv2.CAP_PROP_AUTO_WB, 1)
    video.set(cv2.CAP_PROP_AUTOFOCUS, 1)


def _sharpness(image: Image) -> float:
    """Of the steepest edges, which noise hardly touches."""
    return float(np.percentile(np.abs(cv2.Laplacian(image, cv2.CV_32F)), 99.5))
