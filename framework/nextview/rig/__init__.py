"""Cameras, positioners, and the pair of them that a run drives."""

from nextview.errors import Alarm
from nextview.rig.calibration import Calibration
from nextview.rig.devices import (
    Camera,
    Checking,
    Describing,
    DriverContext,
    Mounted,
    Patient,
    Positioner,
    Recorded,
    Simulated,
    Unlocking,
)
from nextview.rig.guard import Timeouts
from nextview.rig.rig import Rig
from nextview.rig.threads import DeviceThread

__all__ = [
    "Alarm",
    "Calibration",
    "Camera",
    "Checking",
    "Describing",
    "DeviceThread",
    "DriverContext",
    "Mounted",
    "Patient",
    "Positioner",
    "Recorded",
    "Rig",
    "Simulated",
    "Timeouts",
    "Unlocking",
]
