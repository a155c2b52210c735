"""Cameras, positioners, and the pair of them that a run drives."""

from nextview.rig.devices import Camera, DriverContext, Mounted, Positioner, Simulated
from nextview.rig.rig import Rig

__all__ = ["Camera", "DriverContext", "Mounted", "Positioner", "Rig", "Simulated"]
