import asyncio
import time
from pathlib import Path
from typing import Protocol

import attrs

from nextview import DriverContext, Frame, Layout, NextviewError, Setup, Viewpoint, setting
from nextview.rig import RUN_FILE, RecordedRun
from nextview_drivers.replay.depth import CAMERAS, CLOUDS, BopRecording, CloudRecording
from nextview_drivers.replay.plain_depth import plain_depth, refuse_a_mesh_among_pictures
from nextview_drivers.replay.realsense import RealSenseRecording, realsense_file
from nextview_drivers.replay.spin import SpinRecording


@attrs.frozen
class ReplaySettings:
    path: Path = setting(doc="The recording: photos, a video, depth frames, a RealSense file, or a PCD or PLY cloud.")
    speed_deg_s: float = setting(60.0, doc="The speed of the table that move costs assume.", low=0.01)
    settle_s: float = setting(0.3, doc="The settling time that move costs assume.", low=0)
    frame: int | None = setting(None, doc="Of a BOP scene, play only this frame, with its camera as the world.", low=0)


class Recording(Protocol):
    setup: Setup

    def frame(self, viewpoint: Viewpoint) -> Frame:
        """Read one view from disk."""


def _recording(settings: ReplaySettings) -> Recording:
    path = settings.path
    if (path / RUN_FILE).exists():
        return RecordedRun(path)
    if plain := plain_depth(path, settings.settle_s):
        return plain
    if recorded := realsense_file(path):
        return RealSenseRecording(recorded, settings.settle_s)
    if (path / CAMERAS).exists() or (path / "depth").is_dir():
        return BopRecording(path, settings.settle_s, settings.frame)
    clouds = [each for each in (path, *path.glob("[!.]*")) if each.suffix.lower() in CLOUDS and not each.is_dir()]
    if len(clouds) > 1:
        raise NextviewError(f"{path} holds {len(clouds)} clouds; name one of them")
    if clouds and path.is_dir():
        refuse_a_mesh_among_pictures(clouds[0])
    return CloudRecording(clouds[0]) if clouds else SpinRecording(path, settings.speed_deg_s, settings.settle_s)


class Replay:
    """A camera that is also its own positioner, and moves in no time."""

    def __init__(self, settings: ReplaySettings, context: DriverContext) -> None:
        self._recording = _recording(settings)
        self.has_depth = self._recording.setup.has_depth
        self.positioner = self
        self._run = self._recording if isinstance(self._recording, RecordedRun) else None
        self.request = self._run.request if self._run else None

    @property
    def resting_place(self) -> Viewpoint | None:
        return self._run.resting_place if self._run else None

    async def open(self) -> None:
        pass

    async def next_scene(self) -> Setup:
        if self._run:
            self._run.rewind()
        return self._recording.setup

    def layout(self) -> Layout:
        return self._recording.setup.layout

    async def move(self, viewpoint: Viewpoint) -> Viewpoint:
        return self._run.reach(viewpoint) if self._run else viewpoint

    async def capture(self, viewpoint: Viewpoint, after_s: float) -> Frame:
        await asyncio.sleep(after_s - time.monotonic())
        return await asyncio.to_thread(self._recording.frame, viewpoint)

    async def halt(self) -> None:
        pass

    async def close(self) -> None:
        pass
