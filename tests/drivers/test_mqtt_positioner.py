import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from nextview import DeviceError, DriverContext, Refused, Request, Rig, Viewpoint, geometry
from nextview.mqtt import BrokerSettings
from nextview.pipeline import loop
from nextview.rig import Calibration
from nextview.testing.devices import PositionerSuite
from nextview_drivers.positioners.mqtt import ArmSettings, Remote, RemoteSettings
from support.brokers import Client, Mosquitto
from support.moving import SHUTTER, Scripted, Stopwatch

EXAMPLE = Path(__file__).parents[2] / "examples" / "mqtt_device.py"


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    """With the example as the device of the rig "example"."""
    with (
        Mosquitto(tmp_path_factory.mktemp("broker")) as broker,
        Client(broker.port, "example") as client,
        subprocess.Popen([sys.executable, EXAMPLE, "example", "127.0.0.1", str(broker.port)]) as device,
    ):
        try:
            client.wait("positioner/status")
            yield broker
        finally:
            device.kill()


def remote(broker, rig, calibration=None, **settings):
    context = DriverContext(rig, broker=BrokerSettings(broker.url), calibration=calibration or Calibration())
    return Remote(RemoteSettings(**{"settle_s": 0.0} | settings), context)


class TestConformance(PositionerSuite):
    @pytest.fixture(params=[{}, {"reports_angle": True}, {"arm": ArmSettings()}], ids=["table", "reporting", "arm"])
    def positioner(self, request, broker):
        return remote(broker, "example", **request.param)


async def test_a_table_that_reports_its_angle_is_seen_in_passing(broker):
    table, script = remote(broker, "example", reports_angle=True, speed_deg_s=180, settle_s=0.2), Scripted(80, 180)
    with Client(broker.port, "example") as client:
        async with Rig("example", Stopwatch(), table, calibration=SHUTTER) as rig:
            [decision] = await loop.run(rig, script, Request())
        assert [view.speed_deg_s for view in script.views] == [0, 180, 180]
        assert decision.views == pytest.approx([0, 95, 195], abs=25)
        client.until("positioner/move", lambda goal: goal["angle_deg"] == decision.table_deg)
        assert [goal["speed_deg_s"] for goal in client.all("positioner/move")].count(180) == 1


async def test_a_table_that_stops_reporting_is_halted(broker):
    def reply(_, __, message):
        if not (goal := json.loads(message.payload))["speed_deg_s"]:
            client.send("positioner/reply", {"id": goal["id"], "result": "reached"})

    table = remote(broker, "mute", reports_angle=True, speed_deg_s=180, settle_s=0.2)
    with Client(broker.port, "mute") as client:
        client.paho.message_callback_add("nextview/mute/positioner/move", reply)
        async with Rig("mute", Stopwatch(), table, calibration=SHUTTER) as rig:
            with pytest.raises(DeviceError, match="nothing came on nextview/mute/positioner/angle"):
                await loop.run(rig, Scripted(40), Request())
        assert client.wait("positioner/halt") == {}


async def test_an_arm_is_sent_its_flanges_goal_and_may_refuse(broker):
    mount = geometry.turn_z(90) @ geometry.rigid(None, (0, 0.05, 0.1))
    arm = remote(broker, "example", Calibration(flange_from_camera=mount), arm=ArmSettings())
    with Client(broker.port, "example") as client:
        await arm.open()
        goal = geometry.look_at((0.3, 0.2, 0.5), (0, 0, 0))
        assert arm.layout().free
        assert (await arm.move(Viewpoint(3, None, goal))).world_from_camera == pytest.approx(goal)
        assert np.array(client.wait("positioner/move")["world_from_flange"]) @ mount == pytest.approx(goal)
        for eye, why in (((3, 0, 1), "out of reach"), ((0.5, 0, 0.01), "min_height_m")):
            with pytest.raises(Refused, match=why):
                await arm.move(Viewpoint(3, None, geometry.look_at(eye, (0, 0, 0))))
        await arm.close()


@pytest.mark.parametrize(
    ("topic", "answer", "cause"),
    [
        ("reply", {"result": "fault", "reason": "door open"}, "door open"),
        ("reply", {"result": "arrived"}, "is not a Reply"),
        ("reply", {"result": "reached", "angle_deg": float("nan")}, "reached the angle nan"),
        ("reply", {"result": "reached", "id": "an earlier move"}, "nothing answered"),
        ("status", "offline", "went offline"),
    ],
)
async def test_a_device_that_fails_ends_the_move_and_gets_a_halt(broker, topic, answer, cause):
    def reply(_, __, message):
        goal = {"id": message.payload.decode().split('"')[3]}
        client.send(f"positioner/{topic}", answer if topic == "status" else goal | answer)

    class NoCamera:
        has_depth = False

        async def open(self):
            pass

        close = open

    table = remote(broker, "bench", timeout_s=0.5 if "nothing" in cause else 30, speed_deg_s=3000)
    with Client(broker.port) as client:
        client.paho.message_callback_add("nextview/bench/positioner/move", reply)
        async with Rig("bench", NoCamera(), table) as rig:
            with pytest.raises(DeviceError, match=cause):
                await rig.move(Viewpoint(1, 20.0))
        assert client.wait("positioner/halt") == {}
