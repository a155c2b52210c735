"""GigE Vision cameras, through viva-genicam."""

import contextlib
import time
from typing import Any

import attrs
import numpy as np

from nextview import DeviceError, DriverContext, Frame, Image, setting
from nextview_drivers.cameras.threaded import FRESH_S, Grab, ThreadedCamera
from nextview_drivers.hardware import sdk

_TRANSFER_S = 1.0
_READ_BACK = ("DeviceModelName", "Width", "Height", "PixelFormat", "ExposureAuto", "BalanceWhiteAuto", "TriggerMode")


@attrs.frozen
class GigeSettings:
    address: str | None = setting(None, doc="The camera's IP address. Left out, the only camera that answers.")
    interface: str | None = setting(None, doc="The network interface to search, by name or address. Left out, all.")
    size: tuple[int, int] | None = setting(None, doc="Width and height. Left out, as the camera has them.")
    pixel_format: str | None = setting(None, doc="Such as Mono8, BayerRG8 or RGB8. Left out, as the camera has it.")
    exposure_us: float | None = setting(None, doc="Left out, locked at the camera's present value.", low=1, high=2e6)
    gain: float | None = setting(None, doc="In dB, or in an older camera's own units. Left out, locked likewise.")
    packet_size: int | None = setting(None, doc="In bytes. Raise it on a link with jumbo frames.", low=576, high=16000)


class Gige(ThreadedCamera):
    def __init__(self, settings: GigeSettings, context: DriverContext) -> None:
        super().__init__()
        self._settings, self._sdk = settings, sdk("viva_genicam", "gige")

    def connect(self, cleanup: contextlib.ExitStack) -> Grab:
        found = self._discover()
        try:
            camera = cleanup.enter_context(self._sdk.connect_gige(found, self._settings.interface))
        except self._sdk.GenicamError as error:
            raise DeviceError(
                f"cannot control the camera at {found.ip}: {error}; close any program that has it"
            ) from None
        try:
            self._configure(camera)
            cleanup.callback(camera.disable_trigger, "FrameStart")
            # Incomplete frames are asked for only so that the next trigger need not wait for a time-out.
            stream = camera.stream(self._settings.interface, self._settings.packet_size, deliver_incomplete=True)
            cleanup.enter_context(stream)
            exposure_s = camera.exposure_time() / 1e6
            limit_ms = round(1000 * (_TRANSFER_S + exposure_s))
        except self._sdk.GenicamError as error:
            raise DeviceError(f"the camera at {found.ip} refused its settings: {error}") from None

        def waiting(timeout_ms: int) -> Any:
            with contextlib.suppress(self._sdk.GenicamError, TimeoutError):
                return stream.next_frame(timeout_ms)

        def grab(after_s: float) -> Frame:
            deadline_s = time.monotonic() + FRESH_S
            while time.monotonic() < deadline_s:
                if waiting(1):  # left from an earlier trigger
                    continue
                middle_s = time.monotonic() + exposure_s / 2
                try:
                    camera.trigger_software()
                except self._sdk.GenicamError as error:
                    raise DeviceError(f"lost the camera at {found.ip}: {error}; check its cable and power") from None
                if (frame := waiting(limit_ms)) and frame.is_complete:
                    return Frame(decoded(frame), time_s=middle_s, exposure_s=exposure_s)
            raise DeviceError(
                f"no whole frame came from the camera at {found.ip}; check the firewall, or lower camera.packet_size"
            )

        return grab

    def _discover(self) -> Any:
        address = self._settings.address
        cameras = self._sdk.discover(iface=self._settings.interface, all=bool(address and address.startswith("127.")))
        wanted = {camera.ip: camera for camera in cameras if address in (None, camera.ip)}
        if len(wanted) == 1:
            return wanted.popitem()[1]
        if cameras:
            raise DeviceError(f"set camera.address to one of {', '.join(sorted({camera.ip for camera in cameras}))}")
        raise DeviceError("no GigE camera answers; check its power, the firewall, and that it is on this host's subnet")

    def _configure(self, camera: Any) -> None:
        settings, features = self._settings, set(camera.nodes())
        for automatic in features & {"ExposureAuto", "GainAuto", "BalanceWhiteAuto"}:
            if camera.feature_state(automatic).is_available:  # a mono format has no white balance
                camera.set_enum(automatic, "Off")
        if settings.pixel_format:
            camera.set_enum("PixelFormat", settings.pixel_format)
        if settings.size:
            camera.set_roi(self._sdk.Roi(0, 0, *settings.size))
        if settings.exposure_us:
            camera.set_exposure_time(settings.exposure_us)  # also under the older name, ExposureTimeAbs
        if settings.gain is not None:
            camera.set_gain(settings.gain)
        camera.set_acquisition_mode("Continuous")
        camera.enable_trigger("FrameStart", "Software")
        camera.invalidate_all()
        self.read_back = {"exposure_us": camera.exposure_time()}
        for name in _READ_BACK:
            with contextlib.suppress(self._sdk.GenicamError):
                self.read_back[name] = camera.get(name)


def decoded(frame: Any) -> Image:
    """8 bits a channel: grey from a mono format, and RGB from any other."""
    if frame.pixel_format == "Mono8":
        return np.asarray(frame.to_numpy())
    rgb = frame.to_rgb8()
    return np.ascontiguousarray(rgb[..., 0] if frame.pixel_format.startswith("Mono") else rgb)
