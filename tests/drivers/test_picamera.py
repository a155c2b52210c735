"""The Pi's camera, against a stand-in for Picamera2, which loads only beside the Pi's libcamera."""

import sys
import time
from types import SimpleNamespace

import numpy as np
import pytest

from nextview import DeviceError, DriverContext, Registry, Viewpoint
from nextview.testing.devices import CameraSuite
from support.streams import COLOUR, made_s, stamped

AUTOMATIC = {"ExposureTime": 20_000, "AnalogueGain": 8.0, "DigitalGain": 1.5, "ColourGains": (1.9, 1.6)}


class StandIn:
    """As Picamera2 0.3.38 behaves: a frame from the past waits in its queue, and controls take frames to show."""

    sensor_resolution = 4608, 2592

    def __init__(self, controls=("ColourGains", "AfMode", "LensPosition")):
        self.camera_properties = {"Model": "imx708"}
        self.camera_controls = dict.fromkeys(("ExposureTime", "AnalogueGain", *controls))
        self.told = {name: value for name, value in AUTOMATIC.items() if controls or name != "ColourGains"}
        self.fixed, self.coming, self.held, self.unplugged, self.jobs = {}, [], 0, False, 0

    def __call__(self, number):
        if number:
            raise RuntimeError(f"No camera number {number} found")
        return self

    def create_still_configuration(self, main, raw, buffer_count, controls):
        return {"main": main, "controls": controls}

    def configure(self, config):
        self.main = config["main"]
        self.set_controls(config["controls"])

    def start(self):
        self.queued_s = time.monotonic()

    def set_controls(self, controls):
        assert controls.keys() <= self.camera_controls.keys(), "not advertised by libcamera"
        self.coming = [{}, {}, {}, {}, controls]

    def autofocus_cycle(self, wait):
        self.told["LensPosition"] = 3.5
        return self._job(True)

    def capture_metadata(self, wait):
        self.fixed |= self.coming.pop(0) if self.coming else {}
        return self._job(self.told | self.fixed | ({"DigitalGain": 1} if "AnalogueGain" in self.fixed else {}))

    def capture_request(self, wait, flush=None):
        exposed_s = max(self.queued_s, (flush or 0) / 1e9 + 0.002)
        pixels = stamped(exposed_s)[..., :: 1 if self.main["format"] == "BGR888" else -1]
        told, self.held = self.capture_metadata(False).result, self.held + 1
        told = told | {"SensorTimestamp": round(1e9 * exposed_s + 1000 * told["ExposureTime"])}
        release = lambda: setattr(self, "held", self.held - 1)  # noqa: E731
        return self._job(SimpleNamespace(make_array=lambda _: pixels, get_metadata=lambda: told, release=release))

    def cancel_all_and_flush(self):
        self.jobs = 0

    def close(self):
        assert not self.jobs, "closing would wait for ever"

    def _job(self, result):
        def get_result(timeout):
            self.jobs += self.unplugged
            if self.unplugged:
                raise TimeoutError
            return result

        return SimpleNamespace(get_result=get_result, result=result)


def build(monkeypatch, device, **settings):
    monkeypatch.setitem(sys.modules, "picamera2", device and SimpleNamespace(Picamera2=device))
    plugin = Registry.installed().plugin("camera", "picamera")
    return plugin.build(plugin.configure(settings), DriverContext("bench"))


class TestPicamera(CameraSuite):
    @pytest.fixture(params=["colour", "grey with a fixed lens"])
    def camera(self, request, monkeypatch):
        return build(monkeypatch, StandIn() if request.param == "colour" else StandIn(()))


@pytest.mark.parametrize(("given", "exposure_us", "lens"), [({}, 20_000, 3.5), ({"exposure_us": 900}, 900, 3.5)])
async def test_everything_is_locked_and_frames_are_fresh(monkeypatch, given, exposure_us, lens):
    camera = build(monkeypatch, device := StandIn(), **given)
    await camera.open()
    frame = await camera.capture(Viewpoint(0, 0.0), after_s := time.monotonic())
    await camera.close()
    assert made_s(frame.colour) > after_s and np.array_equal(frame.colour[-1, 0], COLOUR) and not device.held
    assert device.main["size"] == (1280, 720)
    locks = {"AnalogueGain": 12.0, "ColourGains": (1.9, 1.6), "AfMode": 0, "LensPosition": lens}
    assert device.fixed == {"ExposureTime": exposure_us, **locks}
    assert camera.readings().items() >= {"exposure_us": exposure_us, "gain": 12.0, "lens_position": lens}.items()


async def test_a_missing_sdk_or_camera_and_a_loose_cable_say_what_to_do(monkeypatch):
    with pytest.raises(DeviceError, match="apt install python3-picamera2"):
        build(monkeypatch, None)
    with pytest.raises(DeviceError, match="--list-cameras"):
        await (camera := build(monkeypatch, StandIn(), number=1)).open()
    await camera.close()
    await (camera := build(monkeypatch, device := StandIn())).open()
    device.unplugged = True
    with pytest.raises(DeviceError, match="gives no frames"):
        await camera.capture(Viewpoint(0, 0.0), time.monotonic())
    await camera.close()
