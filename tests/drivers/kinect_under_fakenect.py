"""Run by test_cameras.py, with fakenect preloaded."""

import time

import pytest

from nextview import DriverContext, Viewpoint
from nextview.testing.devices import CameraSuite
from nextview_drivers.cameras.kinect import Kinect, KinectSettings


class TestKinect(CameraSuite):
    @pytest.fixture
    def camera(self):
        return Kinect(KinectSettings(), DriverContext("bench"))

    async def test_depth_is_in_metres_in_the_colour_cameras_pixels(self, camera):
        await camera.open()
        frame = await camera.capture(Viewpoint(0), time.monotonic())
        await camera.close()
        assert frame.colour[0, 0, :2].tolist() == [200, 100]
        assert frame.depth_m[[240, 240, 60], [200, 285, 200]] == pytest.approx([1.0, 0.5, 0], abs=0.005)
