"""A simulated rig."""

from nextview_drivers.sim.camera import Sim
from nextview_drivers.sim.settings import SimSettings
from nextview_drivers.sim.table import Table
from nextview_drivers.sim.turntable import Turntable

__all__ = ["Sim", "SimSettings", "Table", "Turntable"]
