"""The serial and manual turntables."""

import asyncio
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextview import DeviceError, DriverContext, NextviewError, Refused, wrap_deg
from nextview.rig import Alarm, Calibration
from nextview.testing.devices import PositionerSuite
from support.turntables import BOARDS, build, connect, go, moving

serialx = pytest.importorskip("serialx")
__all__ = ["connect"]


class TestSerialConformance(PositionerSuite):
    @pytest.fixture(params=BOARDS)
    def positioner(self, request, tmp_path):
        with BOARDS[request.param](tmp_path) as board:
            yield build(request.param, port=str(board.port), speed_deg_s=900, settle_s=0)


class TestManualConformance(PositionerSuite):
    @pytest.fixture
    def positioner(self):
        return build("manual", DriverContext("bench", lambda _: asyncio.sleep(0.1)), settle_s=0)


@pytest.mark.parametrize(
    ("driver", "board"), [("grbl", {}), ("grbl", {"hal": True, "work_offset": 55.0}), ("ciclop", {})]
)
async def test_it_takes_the_short_way_and_writes_no_setting(connect, driver, board):
    controller, table = await connect(driver, board, gear_ratio=2.0, reverse=True)
    for angle_deg, shaft in ((340, 40), (200, 320), (40, 640), (60, 600)):
        assert await go(table, angle_deg) == pytest.approx(angle_deg, abs=0.06)
        assert not controller.moving
        assert controller.shaft == pytest.approx(shaft, abs=0.12)
    assert not [line for line in controller.lines if re.match(r"\$\w+=|G10|G92|G28\.1", line)]


async def test_grbl_reports_the_step_that_it_stopped_on_and_its_own_top_speed(connect):
    controller, table = await connect(board={"top_speed": 200}, settle_s=0.05)
    assert await go(table, 20) == pytest.approx(controller.shaft, abs=0.001) != 20
    assert table.layout().cost_s[0, 9] == pytest.approx(180 / 200 + 0.05, abs=0.01)
    assert table.layout().start == 1


async def test_limits_send_it_the_long_way_or_refuse(connect):
    controller, table = await connect(limits_deg=[-170, 170], backlash_deg=15)
    await go(table, 160)
    await go(table, 200)
    assert controller.goals == pytest.approx([160, -170, -160], abs=0.2)
    with pytest.raises(Refused):
        await go(table, 180)
    angles = table.layout().angles_deg.tolist()
    assert 180 not in angles
    assert table.layout().cost_s[angles.index(160), angles.index(200)] > 320 / 3000


async def test_the_calibrated_scale_and_direction_are_applied(connect):
    controller, table = await connect(context=DriverContext("bench", calibration=Calibration(scale=-0.5)))
    assert await go(table, 40) == pytest.approx(40, abs=0.1)
    assert controller.shaft == pytest.approx(-80, abs=0.1)


async def test_homing_defines_zero(connect):
    controller, table = await connect(board={"homing": True}, home=True)
    await table.check()
    await go(table, 40)
    assert controller.shaft == pytest.approx(40, abs=0.2)


@pytest.mark.parametrize("driver", BOARDS)
async def test_a_halt_stops_a_move_and_keeps_the_position(connect, driver):
    controller, table = await connect(driver, speed_deg_s=20)
    move = await moving(controller, table)
    await table.halt()
    with pytest.raises(DeviceError, match="halted"):
        await move
    assert 0 < controller.shaft < 169 and not controller.moving and not controller.alarmed
    near_deg = round(controller.shaft) + 1
    await go(table, near_deg)
    assert controller.shaft == pytest.approx(near_deg, abs=0.2)


@pytest.mark.parametrize("driver", BOARDS)
async def test_an_alarm_ends_the_move_and_stays_until_it_is_unlocked(connect, driver):
    controller, table = await connect(driver, speed_deg_s=20)
    move = await moving(controller, table)
    controller.alarm()
    with pytest.raises(Alarm, match="position is lost"):
        await move
    await table.halt()
    with pytest.raises(Alarm):
        await table.check()
    with pytest.raises(Alarm):
        await go(table, 20)
    assert "$X" not in controller.lines
    await table.unlock()
    await table.check()
    zero = controller.shaft
    await go(table, 4)
    assert controller.shaft == pytest.approx(zero + 4, abs=0.2)


@pytest.mark.parametrize("driver", BOARDS)
async def test_after_a_reset_a_table_with_cables_waits_for_a_person(connect, driver):
    controller, table = await connect(driver, speed_deg_s=20, limits_deg=[-180, 180])
    move = await moving(controller, table)
    controller.reboot()
    with pytest.raises(Alarm, match="was reset"):
        await move
    for _ in range(2):
        with pytest.raises(Alarm):
            await table.check()


async def test_so_does_one_that_was_unplugged_away_from_zero(connect):
    controller, table = await connect(limits_deg=[-180, 180])
    await go(table, 100)
    await table.close()
    controller.unplug()
    controller.plug()
    await table.open()
    with pytest.raises(Alarm, match="reconnected"):
        await table.check()


async def test_slow_braking_keeps_the_position_though_the_caller_stops_waiting(connect):
    controller, table = await connect(board={"acceleration": 10}, speed_deg_s=20)
    move = await moving(controller, table, past=41)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(table.halt(), 0.3)
    assert controller.moving and table.patience_s >= 2
    with pytest.raises(DeviceError, match="halted"):
        await move
    await table.check()
    assert controller.shaft > 60 and not controller.alarmed
    assert await go(table, 70) == pytest.approx(controller.shaft, abs=0.1)


async def test_horus_is_halted_just_after_a_move_starts(connect):
    controller, table = await connect("ciclop", speed_deg_s=60)
    move = asyncio.create_task(go(table, 170))
    await asyncio.sleep(0)
    await table.halt()
    with pytest.raises(DeviceError, match="halted"):
        await move
    assert controller.goals == [170] and controller.shaft < 90 and not controller.alarmed


async def test_a_board_that_locks_at_each_reset_is_not_left_locked_by_a_halt(connect):
    controller, table = await connect(board={"homing": True, "relocks": True}, home=True, speed_deg_s=60)
    move = await moving(controller, table)
    await table.halt()
    await asyncio.gather(move, return_exceptions=True)
    await go(table, 30)
    assert controller.shaft == pytest.approx(30, abs=0.2) and controller.lines.count("$H") == 1


@pytest.mark.parametrize("driver", BOARDS)
async def test_a_board_that_boots_slowly_connects(connect, driver):
    _, table = await connect(driver, {"boot_s": 3.8}, limits_deg=[-180, 180])
    await table.check()
    assert await go(table, 40) == pytest.approx(40, abs=0.1)


@pytest.mark.parametrize("sign", [1, -1])
async def test_grbl_turns_one_way_for_ever(connect, sign):
    controller, table = await connect()
    controller.wind_to(sign * 5965 * 360)
    await asyncio.sleep(0.25)  # a newer report is not asked for
    await table.check()
    for angle_deg in (120, 240, 0, 120):
        await go(table, sign * angle_deg % 360)
        assert wrap_deg(controller.shaft - sign * angle_deg) == pytest.approx(0, abs=0.2)


async def test_horus_counts_afresh_before_its_numbers_grow_too_large(connect):
    controller, table = await connect("ciclop", {"top_speed": 1e7}, gear_ratio=100, speed_deg_s=3600)
    controller._go = lambda target, _, go=controller._go: go(target, 1e7)
    for move in range(1, 330):
        await go(table, 120 * move % 360)
    assert controller.shaft / 100 == pytest.approx(329 * 120, abs=0.1)
    assert max(controller.goals) / 100 < 37_000


async def test_a_port_that_is_in_use_says_so(connect):
    controller, _ = await connect()
    with pytest.raises(DeviceError, match="another program"):
        await build("grbl", port=str(controller.port)).open()


async def test_a_person_is_asked_only_when_the_table_must_turn():
    asked = []

    async def ask(text):
        asked.append(text)

    table = build("manual", DriverContext("bench", ask), settle_s=0)
    assert [await go(table, angle) for angle in (0, 90, 90, 330)] == [0, 90, 90, 330]
    assert asked == ["Turn the table to 90: 90 degrees anticlockwise.", "Turn the table to 330: 120 degrees clockwise."]


async def test_an_unanswered_prompt_is_said_to_be_one():
    table = build("manual", DriverContext("bench", lambda _: asyncio.Event().wait()), settle_s=0, patience_s=1)
    with pytest.raises(NextviewError, match="nobody answered the prompt") as raised:
        await go(table, 90)
    assert not isinstance(raised.value, DeviceError)


async def test_the_port_is_opened_on_the_systems_default_kind_of_loop_as_windows_demands(connect, monkeypatch):
    class Proactor(asyncio.SelectorEventLoop):
        pass

    async def windows_open(port):
        if not isinstance(asyncio.get_running_loop(), Proactor):
            raise RuntimeError("Win32SerialTransport requires ProactorEventLoop")
        await usual_open(port)

    usual_open = serialx.AsyncSerial.open
    monkeypatch.setattr(asyncio, "new_event_loop", Proactor)
    monkeypatch.setattr(serialx.AsyncSerial, "open", windows_open)
    _, table = await connect()
    assert await go(table, 20) == pytest.approx(20, abs=0.1)


@given(st.floats(-400, 0), st.floats(0, 400), st.floats(0, 10), st.sampled_from([10, 20, 45]))
def test_costs_are_those_of_routes_within_the_limits(low, high, backlash, step):
    layout = build("grbl", limits_deg=[low, high], backlash_deg=backlash, step_deg=step, settle_s=0.0).layout()
    angles = layout.angles_deg
    assert all(low - 1e-5 <= angle - 360 or angle <= high + 1e-5 for angle in angles)
    short_way_s = np.abs((angles - angles[:, None] + 180) % 360 - 180) / 60
    assert (layout.cost_s >= short_way_s - 1e-9).all()
    assert layout.cost_s.max() <= (high - low + 2 * backlash) / 60 + 1e-6
