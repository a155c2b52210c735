"""A whole real rig but for its metal: the `usb` and `grbl` drivers, on stand-ins that share one scene."""

import asyncio
import contextlib
import threading
import time

import cv2
import numpy as np

from nextview import geometry
from nextview.calibrating.board import SQUARE_MM, Board
from nextview.config import RigFile
from nextview.daemon.station import Station
from support.brokers import PATIENCE_S
from support.cans import photo, write_config

INTRINSICS = np.array([[700.0, 0, 319.5], [0, 700, 239.5], [0, 0, 1]])
_BOARD = Board().image()


def board_photo(world_from_camera, world_from_board):
    """The printed board, with its centre at its frame's origin and z up, on a grey table."""
    height, width = _BOARD.shape
    small = cv2.resize(_BOARD, None, fx=0.2, fy=0.2, interpolation=cv2.INTER_AREA)
    metres = SQUARE_MM / 1000 * 7.5 / width * 5
    plane = np.array([[metres, 0, -metres * width / 10], [0, -metres, metres * height / 10], [0, 0, 0], [0, 0, 1]])
    homography = INTRINSICS @ (np.linalg.inv(world_from_camera) @ world_from_board @ plane)[:3]
    return np.dstack([cv2.warpPerspective(small, homography, (640, 480), borderValue=70)] * 3)


class Webcam:
    """Stands in for `cv2.VideoCapture` on V4L2: 100 frames a second, of which 4 wait in a queue, stale."""

    PERIOD_S = 0.01

    def __init__(self, look):
        self.look = look  # gives the scene as RGB
        self.fault = None  # "absent", "blocked", "frozen", "black", "partial" or "stale"
        self.timed = True
        self.values = {cv2.CAP_PROP_FPS: 100, cv2.CAP_PROP_EXPOSURE: 150, cv2.CAP_PROP_AUTO_EXPOSURE: 3}
        self._rng, self._queue, self._frame = np.random.default_rng(0), [], None

    def __call__(self, *_):
        return self

    def isOpened(self):
        return self.fault != "absent"

    def set(self, key, value):
        if key != cv2.CAP_PROP_EXPOSURE or self.values[cv2.CAP_PROP_AUTO_EXPOSURE] == 1:
            self.values[key] = value
        return True

    def get(self, key):
        return 1000 * self._time_s * self.timed if key == cv2.CAP_PROP_POS_MSEC else self.values.get(key, 0)

    def grab(self):
        while self.fault == "blocked":
            time.sleep(0.01)
        time.sleep(self.PERIOD_S / 4)
        if self.fault == "absent":
            return False
        while len(self._queue) <= 4:
            self._queue.append((time.monotonic(), self.look()))
        time_s, self._scene = self._queue.pop(0)
        self._time_s = self._time_s if self.fault == "stale" else time_s
        return True

    def retrieve(self):
        if self.fault != "frozen":
            scene = self._scene * (self.fault != "black")
            self._frame = cv2.add(scene[..., ::-1], self._rng.integers(0, 4, scene.shape, np.uint8))
        if self.fault == "partial":
            self._frame[len(self._frame) // 2 :] = 128
        return True, self._frame.copy()

    def release(self):
        self._queue.clear()


class Bench:
    """`on_table` is a can's name, "board" or None. `true_deg` turns the shaft's position into the table's angle."""

    WORLD_FROM_CAMERA = geometry.look_at((0.02, -0.3, 0.3), (0.02, 0.01, 0))

    def __init__(self, folder, controller):
        self.folder, self.controller = folder, controller
        self.on_table, self.yaw_deg, self.large = "peas", 40, False
        self.true_deg = lambda shaft: shaft
        self.webcam = Webcam(self._look)
        self._drawn = None, None

    @property
    def shows_deg(self):
        return (self.yaw_deg + self.true_deg(self.controller.shaft)) % 360

    def _look(self):
        if (scene := (self.on_table, self.shows_deg)) != self._drawn[0]:
            if scene[0] == "board":
                lying = geometry.turn_z(scene[1]) @ geometry.rigid(None, (0.015, -0.01, 0))
                image = board_photo(self.WORLD_FROM_CAMERA, lying)
            else:
                image = cv2.resize(photo(*scene), (640, 480)) if self.large else photo(*scene)
            self._drawn = scene, image
        return self._drawn[1]

    def config(self, positioner=None, **keys):
        table = {"driver": "grbl", "port": self.controller.port, "speed_deg_s": 3000, "settle_s": 0}
        usual = {"library": "library", "camera": {"driver": "usb", "device": str(self.folder / "video")}}
        return write_config(self.folder / "rig.toml", **usual | keys, positioner=table | (positioner or {}))


@contextlib.contextmanager
def serving(config):
    """The daemon in a thread of this process, where the stand-in camera is."""
    ending = threading.Event()

    async def serve():
        async with Station(RigFile.load(config)).serving():
            await asyncio.to_thread(ending.wait)

    thread = threading.Thread(target=asyncio.run, args=(serve(),))
    thread.start()
    try:
        yield
    finally:
        ending.set()
        thread.join(PATIENCE_S)
        assert not thread.is_alive(), "the daemon did not end"
