"""Entry point: the drivers for real devices."""

import importlib
from collections.abc import Iterator
from typing import Any, Literal

from nextview import DeviceError, Plugin, Role, hookimpl

_DRIVERS: list[tuple[Literal["camera", "positioner"], str, str, str]] = [
    ("camera", "usb", "Usb", "A UVC camera, through OpenCV."),
    ("camera", "network", "Network", "An IP camera, an ESP32-CAM or a phone: RTSP, or MJPEG over HTTP."),
    ("camera", "picamera", "Picamera", "A Raspberry Pi's own camera, through Picamera2."),
    ("camera", "gige", "Gige", "A GigE Vision camera, by software trigger."),
    ("camera", "realsense", "RealSense", "A RealSense's colour and aligned depth, or a recording of them."),
    ("camera", "kinect", "Kinect", "A Kinect v1, through libfreenect."),
    ("positioner", "grbl", "Grbl", "A turntable on Grbl 1.1 or grblHAL."),
    ("positioner", "ciclop", "Ciclop", "The Ciclop scanner's turntable."),
    ("positioner", "mqtt", "Remote", "Any table or robot arm that answers over MQTT."),
    ("positioner", "manual", "Manual", "A person turns the table when prompted."),
    ("positioner", "free", "Free", "A display stand or a lazy Susan. Its angles come from the images."),
]
_ROLES: dict[str, tuple[Role, ...]] = {"usb": ("usual-camera",), "mqtt": ("needs-broker",), "manual": ("by-hand",)}


@hookimpl
def nextview_plugins() -> Iterator[Plugin]:
    for kind, name, factory, summary in _DRIVERS:
        target = f"nextview_drivers.{kind}s.{name}:{factory}"
        yield Plugin(kind, name, target, f"{target}Settings", summary, roles=_ROLES.get(name, ()))


def sdk(module: str, extra: str, system: str = "") -> Any:
    """Import a device's SDK, or say how to get it. `system` names the Debian packages that it needs."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        remedy = f"pip install 'nextview[{extra}]'" + (f", which needs {system}" if system else "")
        raise DeviceError(f"cannot load {module} ({error}); install it with {remedy}") from None
