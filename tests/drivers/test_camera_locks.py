"""A locked camera must give the picture that automatic gave, though it does not say how it got that."""

import sys
import time
from types import SimpleNamespace as Fields
from unittest.mock import MagicMock

import cv2
import numpy as np
import pytest

from nextview import DeviceError, DriverContext, Registry, Viewpoint
from support.bench import Webcam
from support.cans import photo

SCENE = photo("peas")


def build(driver, **settings):
    plugin = Registry.installed().plugin("camera", driver)
    return plugin.build(plugin.configure(settings), DriverContext("bench"))


def taken(exposure_ratio, temperature_ratio):
    light = (SCENE / 255) ** 2.2 * exposure_ratio * [temperature_ratio, 1, temperature_ratio**-1.5]
    return np.uint8(255 * np.minimum(light, 1) ** (1 / 2.2))


class ColourSensor:
    """A RealSense's: it never reports what automatic chose, and returns to the stored values when that goes off."""

    def __init__(self, exposure, white_balance):
        self.right = {"exposure": exposure, "white_balance": white_balance}
        self.values = {"exposure": 156, "white_balance": 4600}
        self.supports, self.get_option = lambda _: True, self.values.get

    def get_option_range(self, key):
        return Fields(min=1, max=10_000, step=1) if key == "exposure" else Fields(min=2800, max=6500, step=10)

    def set_option(self, key, value):
        self.values[key] = value

    def picture(self):
        return taken(
            *(1 if self.values[f"enable_auto_{key}"] else self.values[key] / self.right[key] for key in self.right)
        )


def realsense(monkeypatch, sensor):
    sdk, names = MagicMock(), ("exposure", "white_balance", "enable_auto_exposure", "enable_auto_white_balance")
    sdk.option = Fields(**{name: name for name in names})
    sdk.context().query_devices.return_value = [sensor]
    sdk.pipeline().start().get_device().query_sensors.return_value = [sensor]
    sdk.pipeline().try_wait_for_frames.return_value = (
        True,
        Fields(get_color_frame=lambda: Fields(get_data=sensor.picture)),
    )
    monkeypatch.setitem(sys.modules, "pyrealsense2", sdk)
    return build("realsense")


@pytest.mark.parametrize(("exposure", "white_balance"), [(5, 6200), (156, 4600), (1400, 3000)])
async def test_a_realsense_does_not_fall_back_to_its_stored_values(monkeypatch, exposure, white_balance):
    camera = realsense(monkeypatch, sensor := ColourSensor(exposure, white_balance))
    await camera.open()
    await camera.close()
    assert not sensor.values["enable_auto_exposure"] and not sensor.values["enable_auto_white_balance"]
    assert sensor.picture().mean((0, 1)) == pytest.approx(SCENE.mean((0, 1)), rel=0.12)
    assert camera.readings()["white_balance_k"] == pytest.approx(white_balance, rel=0.05)


async def test_a_realsense_that_cannot_be_locked_says_so(monkeypatch):
    camera = realsense(monkeypatch, ColourSensor(200_000, 4600))
    with pytest.raises(DeviceError, match=r"camera\.exposure"):
        await camera.open()
    await camera.close()


@pytest.fixture
def webcam(monkeypatch):
    """Its lens is sharp at 35. An earlier program left autofocus off, and the lens at 0."""

    def look():
        if webcam.values[cv2.CAP_PROP_AUTOFOCUS] and webcam.reports_focus:
            webcam.values[cv2.CAP_PROP_FOCUS] = 35
        sharp = webcam.values[cv2.CAP_PROP_AUTOFOCUS] or webcam.values[cv2.CAP_PROP_FOCUS] == 35
        return SCENE if sharp else cv2.blur(SCENE, (7, 7))

    webcam = Webcam(look)
    webcam.values |= {cv2.CAP_PROP_AUTOFOCUS: 0, cv2.CAP_PROP_FOCUS: 0}
    monkeypatch.setattr(cv2, "VideoCapture", webcam)
    return webcam


@pytest.mark.parametrize(
    ("reports", "settings", "locked"), [(True, {}, True), (False, {}, False), (False, {"focus": 35}, True)]
)
async def test_a_usb_camera_is_in_focus_and_is_left_automatic(webcam, tmp_path, reports, settings, locked):
    webcam.reports_focus = reports
    camera = build("usb", device=str(tmp_path / "video"), **settings)
    await camera.open()
    frame = await camera.capture(Viewpoint(0), time.monotonic())
    await camera.close()
    assert np.abs(frame.colour.astype(int) - SCENE).max() < 5
    assert camera.readings()["focus_locked"] == locked
    assert webcam.values[cv2.CAP_PROP_AUTOFOCUS] == webcam.values[cv2.CAP_PROP_AUTO_WB] == 1
