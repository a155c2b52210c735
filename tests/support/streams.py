"""Real streaming servers on loopback, whose frames show the time at which they were made."""

import contextlib
import os
import queue
import shutil
import socket
import struct
import subprocess
import threading
import time
from pathlib import Path

import numpy as np
import pytest

from nextview import encode_image
from nextview.mqtt.broker import free_port
from support.brokers import eventually

USER, PASSWORD = "admin", "s3cret/@#word"
COLOUR = 200, 100, 30
_BITS, _HEIGHT = 40, 64
_SYSTEM_PYTHON = "/usr/bin/python3"


def stamped(time_s):
    """Bars of a time in milliseconds, over a band of one colour."""
    picture = np.full((_HEIGHT, 8 * _BITS, 3), COLOUR, np.uint8)
    picture[: _HEIGHT // 2] = (255 * (int(time_s * 1000) >> np.arange(_BITS) & 1)).repeat(8)[:, None]
    return picture


def made_s(picture):
    return int(((picture[_HEIGHT // 4, 4::8, 1] > 127) << np.arange(_BITS)).sum()) / 1000


def _padded(jpeg):
    """With a comment, to a real frame's size. VLC reads by the block, and would hold back many small frames."""
    return jpeg[:2] + b"\xff\xfe" + struct.pack(">H", 40_002) + bytes(40_000) + jpeg[2:]


class Server:
    """GStreamer for `rtsp`, and VLC for `http`."""

    def __init__(self, scheme):
        self.scheme, self.port, self._process = scheme, free_port(), None
        self.url = f"{scheme}://{USER}@127.0.0.1:{self.port}/stream"
        self.held_until_s = 0.0  # until then frames pile up, and then they are all sent
        if scheme == "http" and not shutil.which("vlc"):
            pytest.skip("VLC is not installed")
        probe = [_SYSTEM_PYTHON, "-c", "import gi; gi.require_version('GstRtspServer', '1.0')"]
        if scheme == "rtsp" and (not Path(_SYSTEM_PYTHON).exists() or subprocess.run(probe, check=False).returncode):
            pytest.skip("GStreamer's RTSP server is not installed")

    def __enter__(self):
        options = {"stdin": subprocess.PIPE, "bufsize": 0}
        if self.scheme == "rtsp":
            script = Path(__file__).with_name("rtsp_server.py")
            words = [_SYSTEM_PYTHON, script, self.port, USER, PASSWORD, 8 * _BITS, _HEIGHT]
        else:
            access = f"http{{user={USER},pwd='{PASSWORD}'}}"
            words = ["vlc", "--intf=dummy", "--quiet", "--no-dbus", "--demux=mjpeg", "--mjpeg-fps=0"]
            words += ["--file-caching=0", "--sout-mux-caching=0", "--http-host=127.0.0.1", "fd://0"]
            words.append(f"--sout=#standard{{access={access},mux=mpjpeg,dst=127.0.0.1:{self.port}/stream}}")
            options |= (
                {"user": "nobody", "cwd": "/", "env": {"PATH": os.environ["PATH"]}} if os.geteuid() == 0 else {}
            )  # VLC does not run as root
        self._process = subprocess.Popen(list(map(str, words)), **options)
        self._feeder = threading.Thread(target=self._feed, args=(self._process,))
        self._feeder.start()
        try:
            eventually(self._listening, "the streaming server")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._feeder.join()
        self._process.communicate()

    def _listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def _feed(self, process):
        waiting = queue.SimpleQueue()
        with contextlib.suppress(BrokenPipeError):
            while process.poll() is None:
                time.sleep(0.04)
                waiting.put(time.monotonic())
                while time.monotonic() > self.held_until_s and not waiting.empty():
                    picture = stamped(time_s := waiting.get())
                    raw = struct.pack("d", time_s) + picture.tobytes()
                    process.stdin.write(raw if self.scheme == "rtsp" else _padded(encode_image(picture, "jpeg")))
