"""Devices that fail under a running daemon. None may give a wrong answer or a hang."""

import signal
import time

import pytest

from nextview.config import RigFile
from support.bench import serving
from support.brokers import eventually

# The table must turn in these runs, so they end by presenting the part.
TURNING = {"present_yaw_deg": 210}


@pytest.fixture
def start(bench, mosquitto, client):
    def start(positioner=None, **keys):
        return serving(bench.config(positioner, mqtt={"url": mosquitto.url}, **keys))

    return start


def answers_rightly(client, bench):
    [decision] = client.run(**TURNING)["decisions"]
    assert decision["object"] == bench.on_table
    assert bench.shows_deg == pytest.approx(210, abs=20)
    assert decision["presented_yaw_deg"] == pytest.approx(210, abs=0.2)
    assert (decision["yaw_deg"] + decision["table_deg"]) % 360 == pytest.approx(210, abs=0.2)


def test_devices_that_are_absent_at_start_are_reported_together_and_used_when_they_come(start, bench, client):
    bench.webcam.fault = "absent"
    bench.controller.unplug()
    with start():
        client.online()
        assert client.wait("state")["state"] == "fault"
        assert "cable" in client.wait("device/camera", ok=False)["error"]
        assert "ttyTABLE" in client.wait("device/positioner", ok=False)["error"]
        error = client.run()["error"]
        assert "video" in error and "ttyTABLE" in error
        bench.webcam.fault = None
        bench.controller.plug()
        client.until("state", lambda state: state["state"] == "idle")
        answers_rightly(client, bench)


def test_a_bad_camera_ends_the_run_with_the_cause_and_recovers(start, bench, client):
    causes = {"black": "black", "frozen": "frozen", "partial": "cut short", "absent": "camera", "blocked": "within 2 s"}
    with start(timeouts={"device_s": 2, "open_s": 2}):
        client.online()
        answers_rightly(client, bench)
        for fault, cause in causes.items():
            bench.webcam.fault, bench.on_table = fault, "soup"
            beliefs = len(client.all("belief"))
            done = client.run()
            assert cause in done["error"] and not done["decisions"]
            assert len(client.all("belief")) == beliefs
            assert not client.all("device/camera")[-1]["ok"]
            bench.webcam.fault = None
            client.until("device/camera", lambda health: health["ok"])
        answers_rightly(client, bench)


async def test_stale_frames_are_never_returned(bench):
    async with RigFile.load(bench.config()).rig() as rig:
        bench.webcam.fault = "stale"
        with pytest.raises(Exception, match="stale"):
            await rig.glance()


def in_a_move(client, bench, name):
    before = bench.controller.shaft
    assert client.ask("identify", id=name, present_yaw_deg=(bench.shows_deg + 170) % 360)["ok"]
    eventually(lambda: bench.controller.moving and bench.controller.shaft != before, "the table to turn")


def test_a_controller_that_fails_in_a_move_ends_the_run_and_recovers(start, bench, client):
    controller = bench.controller
    with start({"speed_deg_s": 120}):
        client.online()
        in_a_move(client, bench, "unplugged")
        controller.unplug()
        assert "unplugged" in client.wait("done", id="unplugged")["error"]
        controller.plug()
        client.until("state", lambda state: state["state"] == "idle")

        in_a_move(client, bench, "reset")
        controller.reboot()
        assert "was reset, so its position is lost" in client.wait("done", id="reset")["error"]
        client.until("state", lambda state: state["state"] == "idle")

        in_a_move(client, bench, "alarm")
        controller.alarm()
        assert "ALARM:1" in client.wait("done", id="alarm")["error"]
        assert client.all("device/positioner")[-1]["alarm"]
        assert "position is lost" in client.run()["error"]
        assert controller.alarmed and "$X" not in controller.lines
        assert "error" not in client.run("unlock")
        assert not client.all("decision")
        answers_rightly(client, bench)


def test_an_idle_daemon_does_not_home_after_a_replug(start, bench, client):
    bench.controller.homing = True
    with start({"home": True}):
        client.online()
        bench.controller.unplug()
        client.until("state", lambda state: state["state"] == "fault")
        bench.controller.plug()
        client.until("state", lambda state: state["state"] == "idle")
        assert "$H" not in bench.controller.lines
        answers_rightly(client, bench)
        assert "$H" in bench.controller.lines


def test_a_controller_that_falls_silent_times_out(start, bench, client):
    with start():
        client.online()
        bench.controller.silent = True
        assert "did not answer" in client.run(**TURNING)["error"]
        bench.controller.silent = False
        client.until("state", lambda state: state["state"] == "idle")
        answers_rightly(client, bench)


def test_stop_halts_the_table_and_a_second_request_never_moves_it(start, bench, client):
    with start({"speed_deg_s": 5}):
        client.online()
        in_a_move(client, bench, "first")
        moves = len(bench.controller.goals)
        assert "busy" in client.ask("identify")["error"]
        assert "busy" in client.ask("teach", name="other")["error"]
        assert client.all("state")[-1]["moving"]
        assert client.ask("stop", id="first")["ok"]
        assert client.wait("done", id="first")["error"] == "stopped by request"
        assert not bench.controller.moving and len(bench.controller.goals) == moves
        assert client.all("state")[-1] | {"state": "idle", "moving": False} == client.all("state")[-1]


def test_sigterm_halts_a_real_table_that_a_recording_drives(daemon, grbl, client):
    running = daemon(positioner={"driver": "grbl", "port": grbl.port, "speed_deg_s": 5})
    client.online()
    client.ask("identify", id="last", **TURNING)
    eventually(lambda: grbl.moving, "the table to turn")
    sent_s = time.monotonic()
    running.process.send_signal(signal.SIGTERM)
    assert running.wait() == 0
    assert any(byte == b"!" and time_s > sent_s for byte, time_s in grbl.signals)
    assert not grbl.alarmed and grbl.shaft < 160
    assert "shutting down" in client.wait("done", id="last")["error"]
    client.until("status", lambda status: status == "offline")


def test_a_table_that_does_not_turn_as_told_is_noticed_from_the_images(start, bench, client):
    with start():
        client.online()
        for share in (0, 0.5, -1):  # it stalls, slips, or turns the wrong way
            for terms in ({"max_error": 1e-6}, {"max_error": 0.1, "present_yaw_deg": 160}):
                at = bench.controller.shaft
                bench.true_deg = lambda shaft, at=at, share=share: share * (shaft - at)
                done = client.run(**terms)
                assert not done["decisions"] and "table" in done["error"], (share, terms)
                assert client.all("state")[-1]["state"] == "fault"
        bench.true_deg = lambda shaft: shaft
        answers_rightly(client, bench)
        assert client.all("state")[-1]["state"] == "idle"
        for bench.on_table in ("stranger", "another stranger", None):
            assert client.run(max_error=1e-4)["decisions"][0]["object"] is None


@pytest.mark.parametrize("edge", [135, 160])
def test_a_table_that_turns_the_wrong_way_is_noticed_though_the_part_is_partly_hidden(start, bench, client, edge):
    def behind_a_post(look=bench.webcam.look):
        image = look().copy()
        image[:, 85:edge] = 20, 90, 40
        return image

    bench.webcam.look, bench.true_deg = behind_a_post, lambda shaft: -shaft
    with start():
        client.online()
        done = client.run(max_error=1e-6)
        assert "turns the wrong way" in done.get("error", ""), done
