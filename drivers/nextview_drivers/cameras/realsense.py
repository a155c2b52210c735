"""RealSense cameras and their recordings, through pyrealsense2."""

import contextlib
import time
from functools import partial
from pathlib import Path
from typing import Any

import attrs
import cv2
import numpy as np

from nextview import DeviceError, DriverContext, Frame, Image, setting
from nextview_drivers.cameras.locking import EXPOSURE, WHITE_BALANCE
from nextview_drivers.cameras.threaded import FRESH_S, Grab, ThreadedCamera
from nextview_drivers.hardware import sdk

_ADAPT_FRAMES = 30  # for the automatic exposure and white balance to find their values
_APPLY_FRAMES = 5  # for a new setting to show
_QUEUED = 3  # frames that may predate a request, where their times are not on the host's clock
_WAIT_MS = 3000
_REPLAYS = 3  # on a busy machine, the pipeline can miss the whole of a short recording


@attrs.frozen
class RealSenseSettings:
    serial: str | None = setting(None, doc="The camera's serial number. Left out, the first camera.")
    path: Path | None = setting(None, doc="A recording to play in its place: one frame for each capture, in a loop.")
    size: tuple[int, int] = setting((640, 480), doc="Width and height, of both colour and depth.")
    fps: int = setting(30, doc="The frame rate.", low=1)
    exposure: float | None = setting(
        None, doc="In the colour sensor's units. Left out, locked where automatic puts it."
    )
    white_balance_k: float | None = setting(None, doc="The colour temperature. Left out, locked likewise.", low=1000)


def realsense_sdk() -> Any:
    return sdk("pyrealsense2", "realsense", "libusb-1.0-0 and libudev1")


def frame_of(rs: Any, aligned: Any, metres: float) -> Frame:
    """From frames whose depth is aligned to their colour, if they have any."""
    colour, depth, image = aligned.get_color_frame(), aligned.get_depth_frame(), None
    lens = (colour or depth).profile.as_video_stream_profile().get_intrinsics()
    if colour:
        pixels = np.frombuffer(colour.get_data(), np.uint8).reshape(lens.height, lens.width, -1)
        if colour.profile.format() == rs.format.yuyv:
            pixels = np.asarray(cv2.cvtColor(pixels, cv2.COLOR_YUV2RGB_YUYV))
        blue_first = colour.profile.format() in (rs.format.bgr8, rs.format.bgra8)
        image = (pixels[..., 2::-1] if blue_first else pixels[..., :3]).copy()  # the SDK reuses its buffers
    intrinsics = np.array([[lens.fx, 0, lens.ppx], [0, lens.fy, lens.ppy], [0, 0, 1]])
    return Frame(image, np.asarray(depth.get_data()) * np.float32(metres), intrinsics)


class RealSense(ThreadedCamera):
    has_depth = True

    def __init__(self, settings: RealSenseSettings, context: DriverContext) -> None:
        super().__init__()
        self._settings, self._rs = settings, realsense_sdk()

    def connect(self, cleanup: contextlib.ExitStack) -> Grab:
        rs, settings = self._rs, self._settings
        pipeline, align = rs.pipeline(), rs.align(rs.stream.color)
        device = self._start(pipeline)
        cleanup.callback(pipeline.stop)
        metres = device.first_depth_sensor().get_depth_scale()  # differs between models
        self.read_back = {"depth_scale_m": metres, **({} if settings.path else self._lock(pipeline, device))}

        def played(after_s: float) -> Any:
            for _ in range(_REPLAYS):
                got, frames = pipeline.try_wait_for_frames(_WAIT_MS // 3)
                if got:
                    return frames
                pipeline.stop()
                self._start(pipeline)
            return self._next(pipeline)

        def fresh(after_s: float) -> Any:
            after_ms = 1000 * (after_s - time.monotonic() + time.time() + 1 / settings.fps)
            deadline_s, taken = time.monotonic() + FRESH_S, 0
            while time.monotonic() < deadline_s:
                frames, taken = self._next(pipeline), taken + 1
                if frames.get_frame_timestamp_domain() == rs.timestamp_domain.global_time:
                    if min(frame.get_timestamp() for frame in frames) > after_ms:
                        return frames
                elif taken > _QUEUED:
                    return frames
            raise DeviceError("the RealSense gives only stale frames; reconnect it")

        def grab(after_s: float) -> Frame:
            return frame_of(rs, align.process((played if settings.path else fresh)(after_s)), metres)

        return grab

    def _start(self, pipeline: Any) -> Any:
        rs, settings, config = self._rs, self._settings, self._rs.config()
        if settings.path:
            config.enable_device_from_file(str(settings.path), repeat_playback=False)
            config.enable_stream(rs.stream.color)
            config.enable_stream(rs.stream.depth)
        else:
            if not len(rs.context().query_devices()):  # or `start` waits 15 s for one
                raise DeviceError("no RealSense is connected; check its USB 3 cable, and librealsense's udev rules")
            if settings.serial:
                config.enable_device(settings.serial)
            config.enable_stream(rs.stream.color, *settings.size, rs.format.rgb8, settings.fps)
            config.enable_stream(rs.stream.depth, *settings.size, rs.format.z16, settings.fps)
        try:
            if settings.path:  # before the start, or a busy machine can miss the whole of a short recording
                config.resolve(rs.pipeline_wrapper(pipeline)).get_device().as_playback().set_real_time(False)
            return pipeline.start(config).get_device()
        except RuntimeError as error:
            remedy = "it must hold colour and depth" if settings.path else "check size and fps, and that it is not busy"
            raise DeviceError(f"cannot start {settings.path or 'the RealSense'}: {error}; {remedy}") from None

    def _lock(self, pipeline: Any, device: Any) -> dict[str, object]:
        option, settings = self._rs.option, self._settings
        sensor = next(s for s in device.query_sensors() if s.supports(option.enable_auto_white_balance))
        controls = {
            "white_balance_k": (option.enable_auto_white_balance, option.white_balance, WHITE_BALANCE),
            "exposure": (option.enable_auto_exposure, option.exposure, EXPOSURE),
        }

        def after(count: int) -> Image:
            for _ in range(count - 1):
                self._next(pipeline)
            return np.array(self._next(pipeline).get_color_frame().get_data())

        def look(key: Any, value: float) -> Image:
            steps = sensor.get_option_range(key)
            sensor.set_option(key, steps.min + round((value - steps.min) / steps.step) * steps.step)
            return after(_APPLY_FRAMES)

        for switch, _, _ in controls.values():
            sensor.set_option(switch, 1)
        automatic = after(_ADAPT_FRAMES)
        for name, (switch, key, control) in controls.items():
            sensor.set_option(switch, 0)  # the sensor returns to its stored manual value, whatever automatic chose
            limits = sensor.get_option_range(key)
            if (given := getattr(settings, name)) is not None:
                sensor.set_option(key, given)
                continue
            matched = control.match(automatic, sensor.get_option(key), partial(look, key), limits.min, limits.max)
            if control is EXPOSURE and not matched:  # for a lamp beyond the range of temperatures, its end will do
                raise DeviceError(
                    "no fixed exposure gives the RealSense's automatic picture; "
                    "keep the scene still and well lit, or set camera.exposure"
                )
        return {name: sensor.get_option(key) for name, (_, key, _) in controls.items()}

    def _next(self, pipeline: Any) -> Any:
        got, frames = pipeline.try_wait_for_frames(_WAIT_MS)
        if not got:
            raise DeviceError("the RealSense's frames have stopped; reconnect it")
        return frames
