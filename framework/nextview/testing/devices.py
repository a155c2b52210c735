"""What every camera and positioner must do. Subclass a suite under a name that starts with Test:

class TestMyCamera(CameraSuite):
    @pytest.fixture
    def camera(self):
        return MyCamera(MySettings(), DriverContext("test"))
"""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator
from typing import TypeVar

import numpy as np
import pytest

from nextview.base.errors import DeviceError, Refused
from nextview.core.views import Frame, Viewpoint
from nextview.rig import Camera, Clocked, Mounted, Positioner, Sweeping

_Device = TypeVar("_Device", Camera, Positioner)

_PATIENCE_S = 60
_NEAR_DEG = 2.0
_NEAR_M = 0.05


@contextlib.asynccontextmanager
async def _opened(device: _Device) -> AsyncIterator[None]:
    async with asyncio.timeout(_PATIENCE_S):
        try:
            await device.open()
            yield
        finally:
            await device.close()


async def _frame(camera: Camera, after_s: float) -> Frame:
    if not isinstance(camera, Mounted):
        return await camera.capture(Viewpoint(0, 0.0), after_s)
    layout = (await camera.next_scene()).layout
    return await camera.capture(await camera.positioner.move(layout.viewpoints[layout.start]), after_s)


class CameraSuite:
    """Needs a fixture `camera`, which is not yet open."""

    pytestmark = pytest.mark.asyncio

    async def test_a_frame_has_the_stated_types_and_units(self, camera: Camera) -> None:
        assert isinstance(camera, Camera), "it lacks a part of the Camera protocol"
        has_depth = camera.has_depth
        async with _opened(camera):
            frame = await _frame(camera, time.monotonic())
        assert has_depth == (frame.depth_m is not None), "has_depth must be right before the camera is opened"
        assert frame.colour is not None or has_depth, "the frame is empty"
        if frame.time_s is not None and not isinstance(camera, Clocked):
            assert abs(frame.time_s - time.monotonic()) < _PATIENCE_S, "time_s must be on time.monotonic()"
        if frame.colour is not None:
            assert frame.colour.dtype == np.uint8 and frame.colour.shape[2:] in ((), (3,)), "not 8-bit grey or RGB"
        if frame.depth_m is not None:
            assert frame.depth_m.dtype == np.float32 and frame.depth_m.ndim == 2, "depth must be (H, W) float32"
            assert np.isfinite(frame.depth_m).all() and frame.depth_m.min() >= 0, "no reading must be 0"
            assert np.median(frame.depth_m[frame.depth_m > 0]) < 50, "depth must be in metres"
            assert frame.colour is None or frame.colour.shape[:2] == frame.depth_m.shape, "depth must be aligned"
            assert frame.intrinsics is not None and frame.intrinsics.shape == (3, 3), "depth needs intrinsics"

    async def test_no_frame_comes_before_the_time_asked_for_and_the_loop_runs_meanwhile(self, camera: Camera) -> None:
        async with _opened(camera):
            after_s, turns = time.monotonic() + 0.3, 0
            capture = asyncio.create_task(_frame(camera, after_s))
            while not capture.done():
                await asyncio.sleep(0)
                turns += 1
            await capture
            assert time.monotonic() >= after_s - 0.01, "it returned a frame from before `after_s`"
            assert turns > 3, "capture blocks the event loop; use a DeviceThread"

    async def test_a_later_capture_leaves_an_earlier_frame_alone(self, camera: Camera) -> None:
        async with _opened(camera):
            first = await _frame(camera, time.monotonic())
            arrays = [each for each in (first.colour, first.depth_m) if each is not None]
            copies = [each.copy() for each in arrays]
            for _ in range(3):
                await _frame(camera, time.monotonic())
        assert all(map(np.array_equal, arrays, copies)), "the frame shares a buffer with the SDK; copy it"

    async def test_it_works_after_a_cancelled_capture_and_after_reopening(self, camera: Camera) -> None:
        await camera.close()
        for _ in range(2):
            async with _opened(camera):
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(_frame(camera, time.monotonic()), 0.001)
                assert isinstance(await _frame(camera, time.monotonic()), Frame)
        await camera.close()


async def _assert_reaches(positioner: Positioner, goal: Viewpoint) -> None:
    with contextlib.suppress(Refused):
        reached = await positioner.move(goal)
        assert reached.index == goal.index, "the viewpoint reached must keep the goal's index"
        assert (reached.angle_deg is None) == (goal.angle_deg is None)
        assert reached.degrees_to(goal) < _NEAR_DEG, f"it reached {reached.label}, not {goal.label}"
        if goal.world_from_camera is not None:
            assert reached.world_from_camera is not None, "it must report the pose that it reached"
            assert np.linalg.norm((reached.world_from_camera - goal.world_from_camera)[:3, 3]) < _NEAR_M


class PositionerSuite:
    """Needs a fixture `positioner`, which is not yet open. These tests move it."""

    pytestmark = pytest.mark.asyncio

    async def test_its_layout_is_sound(self, positioner: Positioner) -> None:
        assert isinstance(positioner, Positioner), "it lacks a part of the Positioner protocol"
        async with _opened(positioner):
            layout = positioner.layout()
        count = len(layout.viewpoints)
        assert [viewpoint.index for viewpoint in layout.viewpoints] == list(range(count))
        assert 0 <= layout.start < count
        assert layout.cost_s.shape == (count, count)
        assert np.isfinite(layout.cost_s).all() and layout.cost_s.min() >= 0, "costs are seconds"
        assert not layout.cost_s.diagonal().any(), "staying put costs nothing"

    async def test_it_reports_the_viewpoint_that_it_reached(self, positioner: Positioner) -> None:
        async with _opened(positioner):
            viewpoints = positioner.layout().viewpoints
            for index in (len(viewpoints) // 3, -1, -1, 0):
                await _assert_reaches(positioner, viewpoints[index])

    async def test_it_moves_on_after_a_halt_in_the_middle_of_a_move(self, positioner: Positioner) -> None:
        async with _opened(positioner):
            layout = positioner.layout()
            move = asyncio.create_task(positioner.move(layout.viewpoints[layout.cost_s[layout.start].argmax()]))
            await asyncio.sleep(0.05)
            move.cancel()
            with contextlib.suppress(asyncio.CancelledError, DeviceError, Refused):
                await move
            await positioner.halt()
            await _assert_reaches(positioner, layout.viewpoints[layout.start])

    async def test_a_sweep_passes_its_angles_in_order_and_can_be_ended_or_halted(self, positioner: Positioner) -> None:
        async with _opened(positioner):
            if not (isinstance(positioner, Sweeping) and (motion := positioner.motion)):
                return
            layout, now_s = positioner.layout(), positioner.now_s if isinstance(positioner, Clocked) else time.monotonic
            for stop in (positioner.end_sweep, positioner.halt):
                await _assert_reaches(positioner, layout.viewpoints[layout.start])
                angles_deg = [await positioner.angle_at(now_s())]
                goal_deg = min(angles_deg[0] + 360, motion.limits_deg[1] if motion.limits_deg else np.inf)
                await positioner.sweep(goal_deg, min(motion.speed_deg_s, 30))
                for _ in range(3):
                    await asyncio.sleep(0.05)
                    angles_deg.append(await positioner.angle_at(now_s()))
                await stop()
                assert (np.diff(angles_deg) > -_NEAR_DEG).all(), f"an anticlockwise sweep gave {angles_deg}"
                assert angles_deg[-1] < angles_deg[0] + 180, "sweep must return at once, and keep to its speed"
            await _assert_reaches(positioner, layout.viewpoints[layout.start])

    async def test_halt_and_close_are_safe_at_any_time_and_it_opens_again(self, positioner: Positioner) -> None:
        for _ in range(2):
            await positioner.halt()
            await positioner.close()
            async with _opened(positioner):
                await positioner.halt()
                await _assert_reaches(positioner, positioner.layout().viewpoints[-1])
