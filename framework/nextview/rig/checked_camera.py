"""A camera whose frames can be trusted."""

import time
from collections.abc import Callable

import attrs

from nextview.base.errors import DeviceError
from nextview.core.views import Frame, Viewpoint
from nextview.plugin import checks
from nextview.rig.calibration import Calibration
from nextview.rig.devices import Camera, Mounted
from nextview.rig.guard import Guard, Timeouts
from nextview.vision.frames import FrameJudge, is_black

_TRIES = 4  # frames that may be bad in a row before the camera counts as faulty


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
        self._camera, self._limit_s, self._calibration = camera, timeouts.device_s, calibration
        empty = calibration.empty_table
        # A recording's frames are what they are: a dark or repeated one is for the likelihood to weigh.
        self._judge = None if isinstance(camera, Mounted) else FrameJudge(empty is not None and is_black(empty))

    async def capture(self, viewpoint: Viewpoint) -> Frame:
        """A frame exposed from now on. From a live camera, never a black, partial or frozen one."""
        async with self.guard.using("give a frame", self._limit_s):
            for _ in range(_TRIES):
                frame = self.last = checks.frame(
                    self.guard.label, await self._camera.capture(viewpoint, time.monotonic())
                )
                if not (fault := self._judge and self._judge.fault(frame, viewpoint)):
                    break
            else:
                raise DeviceError(f"the camera's frames {fault}")
            empty = self._calibration.empty_table
            if self._judge and empty is not None and frame.colour is not None and empty.shape != frame.colour.shape:
                raise DeviceError("the camera's frames differ in size from the calibrated ones; calibrate again")
        self.guard.report(None)
        return frame if frame.intrinsics is not None else attrs.evolve(frame, intrinsics=self._calibration.intrinsics)
