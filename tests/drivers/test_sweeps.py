"""Serial tables on the move."""

import asyncio
import contextlib

import numpy as np
import pytest

from nextview import DeviceError, DriverContext, Request, Rig, wrap_deg
from nextview.pipeline import loop
from nextview.rig import Calibration
from support.moving import SHUTTER, Scripted, Stopwatch
from support.turntables import BOARDS, build

TRAITS = {"grbl": {"ramps": True, "acceleration": 900}, "ciclop": {"ramps": True}}
SPEEDS_DEG_S = {"grbl": 180, "ciclop": 90}


@pytest.fixture
def rig_on(tmp_path):
    pytest.importorskip("serialx")

    @contextlib.asynccontextmanager
    async def rig_on(driver, calibration=SHUTTER, **settings):
        with BOARDS[driver](tmp_path, **TRAITS[driver]) as board:
            usual = {"port": str(board.port), "speed_deg_s": SPEEDS_DEG_S[driver], "settle_s": 0.1}
            table = build(driver, DriverContext("bench", state=tmp_path), **usual | settings)
            async with Rig("bench", Stopwatch(lambda: board.shaft), table, calibration=calibration) as rig:
                yield board, rig

    return rig_on


@pytest.mark.parametrize("driver", BOARDS)
async def test_each_frame_has_the_shafts_angle_and_the_next_run_starts_where_it_rests(rig_on, driver):
    async with rig_on(driver) as (board, rig):
        views = []
        [decision] = await loop.run(rig, Scripted(60, 120, 340), Request(), views.append)
        assert all(view.viewpoint.speed_deg_s for view in views[1:])
        # A busy machine delays the stand-in's thread, as nothing delays a board.
        truth = np.array([rig.camera.seen[view.frame.time_s] for view in views])
        assert np.abs(wrap_deg(truth - decision.views)).max() < 12
        assert not board.moving and not board.alarmed
        assert wrap_deg(board.shaft - decision.table_deg) == pytest.approx(0, abs=0.2)
        moves = len(board.goals)
        [again] = await loop.run(rig, Scripted(), Request())
        assert len(board.goals) == moves and again.views == pytest.approx([decision.table_deg], abs=0.2)


async def test_a_rig_that_was_not_calibrated_for_it_stops_and_looks(rig_on):
    async with rig_on("grbl", Calibration()) as (board, rig):
        [decision] = await loop.run(rig, Scripted(40), Request())
        assert decision.views == pytest.approx([0, 40], abs=0.2) and not any("$J" in line for line in board.lines)


async def test_sweeps_keep_to_the_limits(rig_on):
    async with rig_on("grbl", limits_deg=(-80, 100)) as (board, rig):
        [decision] = await loop.run(rig, Scripted(80, 300, 280), Request())
        assert min(board.goals) > -80.2 and max(board.goals) == pytest.approx(100, abs=0.2)
        assert decision.views[-1] == pytest.approx(280, abs=2)


async def test_a_table_with_backlash_passes_views_only_anticlockwise(rig_on):
    script = Scripted(320, 40)
    async with rig_on("grbl", backlash_deg=2) as (_, rig):
        await loop.run(rig, script, Request())
    assert [np.sign(view.speed_deg_s) for view in script.views] == [0, 0, 1]


@pytest.mark.parametrize(
    ("driver", "cut"),
    [*((driver, cut) for driver in BOARDS for cut in ("cancel", "alarm")), ("grbl", "press_hold"), ("grbl", "unplug")],
)
async def test_a_cut_sweep_ends_the_run_and_nothing_moves_again(rig_on, driver, cut):
    async def meanwhile(view):
        if view.speed_deg_s and not sent:
            sent.append(len(board.goals))
            run.cancel() if cut == "cancel" else getattr(board, cut)()
            await asyncio.sleep(0.3)

    async with rig_on(driver) as (board, rig):
        sent, run = [], asyncio.create_task(loop.run(rig, Scripted(40, 160, meanwhile=meanwhile), Request()))
        with pytest.raises(asyncio.CancelledError if cut == "cancel" else DeviceError):
            await run
        assert not (rig.moving or board.moving) and [len(board.goals)] == sent and board.shaft < 250
        if cut == "cancel":
            [decision] = await loop.run(rig, Scripted(), Request())
            assert not board.alarmed and wrap_deg(board.shaft - decision.table_deg) == pytest.approx(0, abs=0.2)
