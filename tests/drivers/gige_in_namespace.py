"""Run by test_cameras.py, in a network namespace: discovery broadcasts on every interface that it finds."""

import contextlib
import socket
import subprocess
import time

import numpy as np
import pytest
import viva_genicam

from nextview import DeviceError, DriverContext, Viewpoint
from nextview.testing.devices import CameraSuite
from nextview_drivers.cameras.gige import Gige, GigeSettings
from support.brokers import eventually

assert [name for _, name in socket.if_nameindex()] == ["lo"], "these tests need a network with only loopback"


@contextlib.contextmanager
def aravis(lost_in_1000=0):
    with subprocess.Popen(["arv-fake-gv-camera-0.8", "-i", "127.0.0.1", "-r", str(lost_in_1000)]) as fake:
        try:
            eventually(lambda: viva_genicam.discover(100, all=True), "the fake camera")
            yield fake
        finally:
            fake.kill()


def gige(**settings):
    return Gige(GigeSettings(address="127.0.0.1", **settings), DriverContext("bench"))


async def frames(camera, count):
    try:
        await camera.open()
        return [(await camera.capture(Viewpoint(0), time.monotonic())).colour for _ in range(count)]
    finally:
        await camera.close()


class TestGige(CameraSuite):
    @pytest.fixture(scope="class")
    def fake(self):
        with aravis():
            yield

    @pytest.fixture
    def camera(self, fake):
        return gige()

    @pytest.mark.parametrize(("name", "channels"), [("Mono8", ()), ("BayerRG8", (3,)), ("RGB8", (3,))])
    async def test_settings_are_applied_and_read_back(self, fake, name, channels):
        camera = gige(pixel_format=name, size=(320, 200), exposure_us=8000.0)
        [image] = await frames(camera, 1)
        assert image.shape == (200, 320, *channels)
        assert camera.readings().items() >= {"PixelFormat": name, "exposure_us": 8000, "TriggerMode": "On"}.items()


async def test_with_packet_loss_every_frame_is_whole():
    with aravis(lost_in_1000=5):  # of some 200 to a frame
        images = await frames(gige(), 10)
    # The fake draws a diagonal ramp, so each row is the one above it, shifted. A lost packet would leave zeros.
    assert all(np.array_equal(image[1:, :-1], image[:-1, 1:]) and image.any() for image in images)
    assert len({image.tobytes() for image in images}) == 10


async def test_a_camera_that_is_absent_or_goes_away_is_an_error():
    camera = gige()
    with pytest.raises(DeviceError, match="no GigE camera answers"):
        await frames(camera, 1)
    with aravis():
        await camera.open()
    with pytest.raises(DeviceError, match=r"lost the camera|no whole frame"):
        await camera.capture(Viewpoint(0), time.monotonic())
