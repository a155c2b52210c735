"""Nothing moves unasked, and a position that is unknown stays so, from one program to the next."""

import asyncio
import shutil

import pytest

from nextview import DeviceError, DriverContext
from nextview.rig import Alarm
from support.turntables import BOARDS, connect, go, moving

__all__ = ["connect"]

CABLES = {"limits_deg": [-180, 180]}


async def replug(controller, table):
    await table.close()
    controller.unplug()
    controller.plug()
    await table.open()


async def test_homing_waits_for_a_move_after_each_connection(connect):
    controller, table = await connect(board={"homing": True}, home=True, **CABLES)
    for homings in range(2):
        await table.check()
        assert controller.lines.count("$H") == homings
        await go(table, 40)
        assert controller.lines.count("$H") == homings + 1 and controller.shaft == pytest.approx(40, abs=0.2)
        await replug(controller, table)
    assert table.layout().start == 2  # so a spin starts from the side that faces the camera now


@pytest.mark.parametrize(
    ("driver", "board", "settings"), [("grbl", {}, {}), ("grbl", {"homing": True}, {"home": True}), ("ciclop", {}, {})]
)
async def test_an_alarm_outlasts_a_replug_and_the_program(connect, driver, board, settings):
    controller, table = await connect(driver, board, speed_deg_s=60, **settings)
    move = await moving(controller, table)
    controller.alarm()
    await asyncio.gather(move, return_exceptions=True)
    await replug(controller, table)
    with pytest.raises(Alarm, match="ALARM:1"):
        await table.check()
    _, table = await connect(driver, **settings)
    with pytest.raises(Alarm, match="ALARM:1"):
        await go(table, 20)
    assert len(controller.goals) == 1
    await table.unlock()
    _, table = await connect(driver, **settings)
    await table.check()


async def test_a_new_connection_unlocks_after_a_hard_limit_and_the_next_keeps_that_zero(connect):
    controller, table = await connect(board={"restarts": False}, **CABLES)
    await go(table, 230)
    await table.close()
    controller.alarm()  # with no program to hear it
    _, table = await connect(**CABLES)
    with pytest.raises(Alarm):
        await table.check()
    await table.unlock()
    zero = controller.shaft
    await go(table, 100)
    _, table = await connect(**CABLES)
    await table.unlock()  # with no alarm, it must not shift the zero
    for angle_deg, turned in ((180, 180), (190, -170)):
        await go(table, angle_deg)
        assert controller.shaft - zero == pytest.approx(turned, abs=0.2)


@pytest.mark.parametrize("driver", BOARDS)
async def test_a_board_that_forgets_its_count_keeps_its_zero_only_if_it_stood_there(connect, driver):
    _, table = await connect(driver, **CABLES)
    for angle_deg in (100, 0):
        await go(table, angle_deg)
    _, table = await connect(driver, **CABLES)
    await go(table, 100)
    for _ in range(2):
        _, table = await connect(driver, **CABLES)
        with pytest.raises(Alarm, match="away from its zero"):
            await table.check()


@pytest.mark.parametrize("ending", ["a crash", "a damaged file"])
async def test_a_table_with_cables_may_be_anywhere_after(connect, tmp_path, ending):
    _, table = await connect(**CABLES)
    await go(table, 100)
    left = shutil.copy(tmp_path / "bench.position", tmp_path / "left")
    await go(table, 0)
    await table.close()
    (tmp_path / "bench.position").write_bytes(left.read_bytes() if ending == "a crash" else b"[1")
    _, table = await connect(**CABLES)
    with pytest.raises(Alarm):
        await table.check()


async def test_a_table_with_cables_is_not_used_where_its_position_cannot_be_kept(connect, tmp_path):
    (tmp_path / "file").touch()
    nowhere = DriverContext("bench", state=tmp_path / "file" / "state")
    with pytest.raises(DeviceError, match="set state"):
        await connect(context=nowhere, **CABLES)
    _, table = await connect(context=nowhere)
    assert await go(table, 40) == pytest.approx(40, abs=0.1)


@pytest.mark.parametrize(("board", "remedy"), [({"homing": True, "stock": True}, "HOMING_CYCLE_0"), ({}, r"\$22=1")])
async def test_homing_that_cannot_work_says_what_to_change(connect, board, remedy):
    controller, table = await connect(board=board, home=True)
    with pytest.raises(DeviceError, match=remedy):
        await go(table, 40)
    assert not controller.goals


async def test_a_halt_ends_the_homing_that_unlocks_an_alarm(connect):
    controller, table = await connect(board={"homing": True, "seeks_s": 60}, home=True)
    controller.alarm()
    await asyncio.sleep(0.1)
    unlocking = asyncio.create_task(table.unlock())
    while not controller.moving:  # noqa: ASYNC110
        await asyncio.sleep(0.01)
    await table.halt()
    assert not controller.moving
    with pytest.raises(DeviceError):
        await unlocking
    with pytest.raises(Alarm):
        await table.check()
