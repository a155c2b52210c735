"""Cameras, positioners, and the pair of them that a run drives."""

from nextview.base.errors import Alarm
from nextview.core.motion import Leg, Motion, travel_s
from nextview.rig.calibration import Calibration, Shutter
from nextview.rig.devices import (
    Camera,
    Checking,
    Clocked,
    Coasting,
    Describing,
    Diagnosing,
    Diagnosis,
    DriverContext,
    Mounted,
    Patient,
    Positioner,
    Recorded,
    Simulated,
    Sweeping,
    Uncontrolled,
    Unlocking,
)
from nextview.rig.guard import Timeouts
from nextview.rig.recording import RUN_FILE, RecordedRun
from nextview.rig.rig import Rig
from nextview.rig.threads import DeviceThread

__all__ = [
    "RUN_FILE",
    "Alarm",
    "Calibration",
    "Camera",
    "Checking",
    "Clocked",
    "Coasting",
    "Describing",
    "DeviceThread",
    "Diagnosing",
    "Diagnosis",
    "DriverContext",
    "Leg",
    "Motion",
    "Mounted",
    "Patient",
    "Positioner",
    "Recorded",
    "RecordedRun",
    "Rig",
    "Shutter",
    "Simulated",
    "Sweeping",
    "Timeouts",
    "Uncontrolled",
    "Unlocking",
    "travel_s",
]
