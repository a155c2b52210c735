"""A Raspberry Pi's own cameras, through Picamera2."""

import contextlib
import importlib
import time
from typing import Any

import attrs

from nextview import DeviceError, DriverContext, Frame, setting
from nextview_drivers.cameras.threaded import FRESH_S, Grab, ThreadedCamera

_WIDTH = 1280
_ADAPT_FRAMES = 20  # for the automatic exposure and white balance to find their values
_APPLY_FRAMES = 8  # for a new setting to pass through the queued requests and the sensor
_MANUAL_FOCUS = 0  # libcamera's AfModeEnum.Manual


@attrs.frozen
class PicameraSettings:
    number: int = setting(0, doc="The camera's number, as `rpicam-hello --list-cameras` gives it.", low=0)
    size: tuple[int, int] | None = setting(None, doc="Width and height. Left out, the whole sensor at 1280 across.")
    exposure_us: int | None = setting(None, doc="The exposure time. Left out, locked where automatic puts it.", low=1)
    gain: float | None = setting(None, doc="The sensor's gain. Left out, locked likewise.", low=1)
    colour_gains: tuple[float, float] | None = setting(None, doc="Of red and blue. Left out, locked likewise.")
    lens_position: float | None = setting(
        None, doc="One over the distance in focus, in metres. Left out, locked where autofocus puts it.", low=0
    )


class Picamera(ThreadedCamera):
    def __init__(self, settings: PicameraSettings, context: DriverContext) -> None:
        super().__init__()
        self._settings = settings
        try:
            self._sdk = importlib.import_module("picamera2")
        except (ImportError, ValueError) as error:  # ValueError: the system's simplejpeg was built for NumPy 1
            raise DeviceError(
                f"cannot load picamera2 ({error}); run: sudo apt install python3-picamera2, make nextview's "
                "environment with --system-site-packages, and in it run: pip install --upgrade simplejpeg"
            ) from None

    def connect(self, cleanup: contextlib.ExitStack) -> Grab:
        settings = self._settings
        try:
            camera = self._sdk.Picamera2(settings.number)
        except (RuntimeError, IndexError):
            raise DeviceError(
                f"cannot open the Pi's camera {settings.number}; check its ribbon cable and rpicam-hello "
                "--list-cameras, and close any other program that uses it"
            ) from None
        cleanup.callback(camera.close)
        width, height = camera.sensor_resolution
        size = settings.size or (min(width, _WIDTH), height * min(width, _WIDTH) // width)
        given = {
            "ExposureTime": settings.exposure_us,
            "AnalogueGain": settings.gain,
            "ColourGains": settings.colour_gains,
        }
        given = {name: value for name, value in given.items() if value is not None}
        # libcamera's BGR888 has red first in memory. Smaller raw modes may crop the sensor.
        main, raw = {"size": size, "format": "BGR888"}, {"size": (width, height)}
        camera.configure(camera.create_still_configuration(main, raw=raw, buffer_count=2, controls=given))
        camera.start()
        self._lock(camera, given)
        image, told = _taken(camera, time.monotonic())
        self.read_back = {
            "model": camera.camera_properties.get("Model"),
            "size": [image.shape[1], image.shape[0]],
            "exposure_us": told["ExposureTime"],
            "gain": round(told["AnalogueGain"] * told.get("DigitalGain", 1), 2),
            "colour_gains": [round(gain, 3) for gain in told.get("ColourGains", ())],
            "lens_position": told.get("LensPosition"),
        }
        return lambda after_s: _frame(*_taken(camera, after_s))

    def _lock(self, camera: Any, given: dict[str, Any]) -> None:
        lens_position, focuses = self._settings.lens_position, "AfMode" in camera.camera_controls
        if lens_position is not None and not focuses:
            raise DeviceError("this camera's lens has no motor; leave out camera.lens_position")
        found = _after(camera, _ADAPT_FRAMES)
        if focuses and lens_position is None:
            _result(camera, camera.autofocus_cycle(wait=False))
            lens_position = _after(camera, 1)["LensPosition"]
        # A fixed gain is the whole gain: what the sensor cannot give is made up digitally.
        locks = {"ExposureTime": found["ExposureTime"], "AnalogueGain": found["AnalogueGain"]}
        locks["AnalogueGain"] *= found.get("DigitalGain", 1)
        if "ColourGains" in found and "ColourGains" in camera.camera_controls:  # a grey sensor has none
            locks["ColourGains"] = found["ColourGains"]
        if focuses:
            locks |= {"AfMode": _MANUAL_FOCUS, "LensPosition": lens_position}
        camera.set_controls(locks | given)
        _after(camera, _APPLY_FRAMES)


def _frame(image: Any, told: Any) -> Frame:
    """SensorTimestamp is when the first row was read out, at the end of its exposure."""
    exposure_s = told["ExposureTime"] / 1e6
    return Frame(image, time_s=told["SensorTimestamp"] / 1e9 - exposure_s / 2, exposure_s=exposure_s)


def _after(camera: Any, frames: int) -> Any:
    """The metadata of the last of some more frames."""
    return [_result(camera, camera.capture_metadata(wait=False)) for _ in range(frames)][-1]


def _taken(camera: Any, after_s: float) -> tuple[Any, Any]:
    """`flush` drops each frame whose SensorTimestamp, less its ExposureTime, is earlier on `time.monotonic_ns()`."""
    request = _result(camera, camera.capture_request(wait=False, flush=round(after_s * 1e9)))
    try:
        return request.make_array("main"), request.get_metadata()
    finally:
        request.release()


def _result(camera: Any, job: Any) -> Any:
    try:
        return job.get_result(timeout=FRESH_S)
    except TimeoutError:
        camera.cancel_all_and_flush()  # or closing would wait behind this job
        raise DeviceError("the Pi's camera gives no frames; check its ribbon cable") from None
