"""Long runs, many rigs, and the files in deploy/."""

import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from support.brokers import Client, Mosquitto
from support.soak import FAULTS, crowd, faults, soak

DEPLOY = Path(__file__).parents[3] / "deploy"


def test_every_accepted_request_ends_in_one_done_whatever_fails(tmp_path):
    pytest.importorskip("serialx")
    counts, usage = faults(tmp_path, runs=40, fault_every=5)
    assert all(counts[f"{fault} faults"] == 2 for fault in (*FAULTS, "daemon"))
    assert (counts["requests with one done"], counts["wrong"], counts["exit status"]) == (42, 0, 0)
    assert counts["right"] >= 25
    assert "failed to receive on socket" not in (tmp_path / "log").read_text(), "paho's own log has leaked"
    assert usage[-1]["files"] <= usage[1]["files"] + 2
    assert usage[-1]["threads"] <= usage[1]["threads"] + 3  # a pool may still be filling
    assert usage[-1]["daemon_mb"] <= usage[1]["daemon_mb"] + 20


def test_on_the_defaults_the_daemon_and_its_worker_do_not_grow(tmp_path):
    *_, warm, last = soak(tmp_path, runs=60, samples=2, count=3, strangers=0, occluders=0)
    assert last["identified"] >= 45 and "error" not in last
    assert last["daemon_mb"] + last["worker_mb"] <= warm["daemon_mb"] + warm["worker_mb"] + 30
    assert last["files"] <= warm["files"] + 2


def test_one_monitor_follows_rigs_that_share_a_broker_and_a_library(tmp_path):
    decisions, _ = crowd(tmp_path, rigs=2, rounds=2)
    assert Counter(decision["source"] for decision in decisions) == {"rig-0": 2, "rig-1": 2}


def test_the_shipped_broker_config_lets_each_user_do_only_its_part(daemon, tmp_path):
    shipped = (DEPLOY / "mosquitto.conf").read_text().replace("\nlistener 1883 127.0.0.1", "")
    broker = Mosquitto(tmp_path, shipped.replace("/etc/mosquitto", str(tmp_path)))
    shutil.copy(DEPLOY / "nextview.acl", tmp_path)
    (tmp_path / "nextview.passwords").touch()
    for user in ("bench", "other-rig", "operator", "viewer"):
        subprocess.run(["mosquitto_passwd", "-b", tmp_path / "nextview.passwords", user, f"{user} word"], check=True)

    def logged_in(user):
        return Client(broker.port, login=(user, f"{user} word"))

    with broker, logged_in("operator") as operator, logged_in("viewer") as viewer, logged_in("other-rig") as other:
        mqtt = {"url": broker.url, "version": "5"}  # as in configs/station.toml
        assert daemon(mqtt=mqtt).wait() == 1
        daemon({"NEXTVIEW_MQTT_PASSWORD": "bench word"}, mqtt={**mqtt, "username": "bench"})
        operator.online()
        for sender, topic in ((viewer, "request/identify"), (other, "request/identify"), (operator, "decision")):
            sender.paho.publish(sender.prefix + topic, '{"id": "forbidden"}', 1).wait_for_publish(60)
        assert operator.run(id="allowed")["decisions"][0]["object"] == "peas"
        viewer.wait("done", id="allowed")
    assert "forbidden" not in str(viewer.heard)
    assert not other.heard


def test_systemd_accepts_the_unit(tmp_path):
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd is not installed")
    unit = tmp_path / "nextview@bench.service"
    unit.write_text((DEPLOY / "nextview@.service").read_text().replace("/opt/nextview/bin/nextview", sys.executable))
    checked = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True, check=False)
    assert checked.returncode == 0 and unit.name not in checked.stderr, checked.stderr
