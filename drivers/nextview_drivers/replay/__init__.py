"""A recording as a rig."""

from nextview_drivers.replay.camera import Replay, ReplaySettings

__all__ = ["Replay", "ReplaySettings"]
