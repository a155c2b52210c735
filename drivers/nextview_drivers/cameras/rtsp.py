"""RTSP, through OpenCV's FFmpeg. A thread drains the stream, and the frames' own times show which were held up."""

import math
import os
import socket
import threading
import time

import cv2
import numpy as np

from nextview import Image
from nextview_drivers.cameras.stream_address import StreamAddress, unreachable

_OPEN_MS = 8000  # opening waits for a key frame
_READ_MS = 4000
_CATCH_UP_S = 0.5  # for the frames that piled up while it opened, which nothing yet shows to be old
_DRIFT = 1e-3  # how much slower the camera's clock may run than ours; quartz is ten times better


class Rtsp:
    def __init__(self, address: StreamAddress) -> None:
        self._address = address
        self._reader: _Reader | None = None

    def sent_after(self, time_s: float, deadline_s: float) -> Image:
        if self._reader is None or self._reader.ended:
            self._reader = _Reader(self._opened())
            time_s = max(time_s, time.monotonic() + _CATCH_UP_S)
            deadline_s = max(deadline_s, time_s + _READ_MS / 1000)
        if (image := self._reader.sent_after(time_s, deadline_s)) is None:
            self.close()
            raise ConnectionError("gives no fresh frames; check the network, or lower its resolution or frame rate")
        return image

    def close(self) -> None:
        reader, self._reader = self._reader, None
        if reader:
            reader.end()

    def _opened(self) -> cv2.VideoCapture:
        address = self._address
        try:  # OpenCV gives no cause
            socket.create_connection((address.host, address.port), _READ_MS / 1000).close()
        except OSError as error:
            raise unreachable(error) from None
        # Both would print the URL, with its password.
        os.environ["OPENCV_FFMPEG_LOGLEVEL"] = "-8"
        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
        limits = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, _OPEN_MS, cv2.CAP_PROP_READ_TIMEOUT_MSEC, _READ_MS]
        one_thread = [cv2.CAP_PROP_N_THREADS, 1]  # each further one holds back a frame
        video = cv2.VideoCapture(address.url(credentials=True), cv2.CAP_FFMPEG, limits + one_thread)
        if not video.isOpened():
            raise address.error(f"gives no stream; check the path and {address.login_hint}")
        return video


class _Reader:
    """Lives as long as one connection."""

    def __init__(self, video: cv2.VideoCapture) -> None:
        self.ended = False
        self._changed = threading.Condition()
        self._wanted_s = math.inf
        self._image: Image | None = None
        self._thread = threading.Thread(target=self._drain, args=(video,), name="rtsp", daemon=True)
        self._thread.start()

    def sent_after(self, time_s: float, deadline_s: float) -> Image | None:
        with self._changed:
            self._wanted_s, self._image = time_s, None
            self._changed.wait_for(lambda: self.ended or self._image is not None, deadline_s - time.monotonic())
            return self._image

    def end(self) -> None:
        self.ended = True
        self._thread.join()

    def _drain(self, video: cv2.VideoCapture) -> None:
        """A frame is due at its own time plus `offset_s`, which is the least delay that any has had."""
        offset_s, last_s = math.inf, time.monotonic()
        try:
            while not self.ended and video.grab():
                now_s, stamp_s = time.monotonic(), video.get(cv2.CAP_PROP_POS_MSEC) / 1000
                offset_s, last_s = min(offset_s + _DRIFT * (now_s - last_s), now_s - stamp_s), now_s
                with self._changed:
                    if stamp_s + offset_s > self._wanted_s and (decoded := video.retrieve())[0]:
                        self._wanted_s = math.inf
                        self._image = np.asarray(cv2.cvtColor(decoded[1], cv2.COLOR_BGR2RGB), np.uint8)
                        self._changed.notify()
        finally:
            video.release()
            with self._changed:
                self.ended = True
                self._changed.notify()
