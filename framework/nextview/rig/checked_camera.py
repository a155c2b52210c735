"""A camera whose frames can be trusted."""

import math
import time
from collections.abc import Callable

import attrs

from nextview.base.errors import DeviceError
from nextview.core.views import Frame, Viewpoint
from nextview.plugin import checks
from nextview.rig.calibration import Calibration
from nextview.rig.devices import Camera, Clocked, Mounted
from nextview.rig.guard import Guard, Timeouts
from nextview.vision.frames import FrameJudge, is_black

_TRIES = 4  # frames that may be bad in a row before the camera counts as faulty
_LEARNING = 0.5


class CheckedCamera:
    def __init__(
        self,
        camera: Camera,
        timeouts: Timeouts,
        calibration: Calibration,
        changed: Callable[[], None],
        label: str | None,
    ) -> None:
        self.guard = Guard("camera", camera, timeouts, changed, label)
        self.last: Frame | None = None  # good or bad
        self.late_s = 0.0  # by how much the middle of an exposure usually comes after the time that was asked for
        self._camera, self._limit_s, self._calibration = camera, timeouts.device_s, calibration
        self.now_s: Callable[[], float] = camera.now_s if isinstance(camera, Clocked) else time.monotonic
        empty = calibration.empty_table
        # A recording's frames are what they are: a dark or repeated one is for the likelihood to weigh.
        self._judge = None if isinstance(camera, Mounted) else FrameJudge(empty is not None and is_black(empty))

    async def capture(self, viewpoint: Viewpoint, after_s: float = -math.inf) -> Frame:
        """A frame exposed from now on, or later. From a live camera, never a black, partial or frozen one."""
        async with self.guard.using("give a frame", self._limit_s + max(after_s - self.now_s(), 0)):
            for _ in range(_TRIES):
                after_s = max(after_s, self.now_s())
                frame = self.last = checks.frame(self.guard.label, await self._camera.capture(viewpoint, after_s))
                if frame.time_s is not None:
                    self.late_s += _LEARNING * (frame.time_s - self._calibration.delay_s - after_s - self.late_s)
                if not (fault := self._judge and self._judge.fault(frame, viewpoint)):
                    break
            else:
                raise DeviceError(f"the camera's frames {fault}")
            empty = self._calibration.empty_table
            if self._judge and empty is not None and frame.colour is not None and empty.shape != frame.colour.shape:
                raise DeviceError("the camera's frames differ in size from the calibrated ones; calibrate again")
        self.guard.report(None)
        return frame if frame.intrinsics is not None else attrs.evolve(frame, intrinsics=self._calibration.intrinsics)
