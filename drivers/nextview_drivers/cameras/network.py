"""IP cameras, an ESP32-CAM or a phone: RTSP, or MJPEG over HTTP."""

import contextlib
import os
import time
from typing import Protocol

import attrs

from nextview import DriverContext, Frame, Image, setting
from nextview_drivers.cameras.mjpeg import Mjpeg
from nextview_drivers.cameras.rtsp import Rtsp
from nextview_drivers.cameras.stream_address import StreamAddress
from nextview_drivers.cameras.threaded import FRESH_S, Grab, ThreadedCamera

_RETRY_S = 0.25


@attrs.frozen(repr=False)  # the URL may hold a password
class NetworkSettings:
    url: str = setting(doc="The stream: rtsp://USER@HOST/PATH, or http://HOST/PATH for MJPEG or snapshots.")
    password_env: str = setting("NEXTVIEW_CAMERA_PASSWORD", doc="The environment variable that holds the password.")
    latency_s: float = setting(
        1.0, doc="The most that a frame takes from its exposure to here. Each view waits this long.", low=0, high=4
    )


class Stream(Protocol):
    """Its errors are `ConnectionError`s where another try may succeed. None of them holds the password."""

    def sent_after(self, time_s: float, deadline_s: float) -> Image:
        """A frame that had not yet set out at `time_s`, on `time.monotonic()`."""

    def close(self) -> None: ...


class Network(ThreadedCamera):
    def __init__(self, settings: NetworkSettings, context: DriverContext) -> None:
        super().__init__()
        self._settings = settings

    def connect(self, cleanup: contextlib.ExitStack) -> Grab:
        settings = self._settings
        address = StreamAddress.of(settings.url, os.environ.get(settings.password_env), settings.password_env)
        stream: Stream = Rtsp(address) if address.scheme.startswith("rtsp") else Mjpeg(address)
        cleanup.callback(stream.close)

        def grab(after_s: float) -> Frame:
            due_s = after_s + settings.latency_s
            while True:
                try:
                    return Frame(stream.sent_after(due_s, due_s + FRESH_S))
                except ConnectionError as error:
                    if time.monotonic() + _RETRY_S > due_s + FRESH_S:
                        raise address.error(str(error)) from None
                    time.sleep(_RETRY_S)

        try:
            height, width = stream.sent_after(0, time.monotonic() + FRESH_S).shape[:2]
        except ConnectionError as error:
            raise address.error(str(error)) from None
        self.read_back = {"address": str(address), "size": [width, height], "latency_s": settings.latency_s}
        return grab
