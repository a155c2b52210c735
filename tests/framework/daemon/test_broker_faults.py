"""A broker that is killed, that refuses, or that another daemon reaches first."""

import json
import signal
from pathlib import Path

import psutil
import pytest

from support.brokers import Client, Command, Mosquitto, eventually
from support.cans import write_config


def lasting(folder):
    saved_at_once = "autosave_interval 1\nautosave_on_changes true"
    return Mosquitto(folder, f"allow_anonymous true\npersistence true\npersistence_location {folder}/\n{saved_at_once}")


def test_results_that_no_broker_took_are_delivered_unasked_after_a_kill(daemon, tmp_path):
    with lasting(tmp_path) as broker, Client(broker.port, lasting=True) as client:
        running = daemon(mqtt={"url": broker.url})
        client.online()
        client.run(id="delivered")
        [worker] = psutil.Process(running.process.pid).children()
        worker.suspend()
        assert client.ask("identify", id="meanwhile")["ok"]
        broker.stop()
        worker.resume()
        eventually(lambda: "meanwhile" in running.err, "the run to end without a broker")
        running.process.kill()
        broker.start()
        running = daemon(mqtt={"url": broker.url}, positioner={"driver": "manual"})
        assert client.wait("done", id="meanwhile")["decisions"] == [client.wait("decision", id="meanwhile")]
        assert client.wait("decision", id="meanwhile")["object"] == "peas"

        client.ask("identify", id="cut", present_yaw_deg=130)
        running.process.kill()
        daemon(mqtt={"url": broker.url})
        assert "killed" in client.wait("done", id="cut")["error"]
        assert len(client.all("done", id="delivered")) == 1


def test_a_rig_that_died_with_its_broker_is_never_shown_online(daemon, tmp_path):
    with lasting(tmp_path) as broker:
        running = daemon(mqtt={"url": broker.url})
        with Client(broker.port) as client:
            client.wait("heartbeat")
        broker.process.kill()
        running.process.kill()
        broker.stop()
        broker.start()
        with Client(broker.port) as late, Command(tmp_path, "monitor", broker.url, "--json") as monitor:
            late.online()  # what the broker has kept

            def statuses():
                lines = map(json.loads, monitor.out.rpartition("\n")[0].splitlines())
                return [line["payload"] for line in lines if line["topic"].endswith(("status", "heartbeat"))]

            assert eventually(statuses) == ["offline"]
            assert not late.all("heartbeat")
            daemon(mqtt={"url": broker.url})
            eventually(lambda: statuses() == ["offline", "online"])
            late.wait("heartbeat")


def test_a_daemon_that_returns_to_find_its_name_taken_exits(daemon, client, mosquitto, cans, library, tmp_path):
    first = daemon()
    client.online()
    first.process.send_signal(signal.SIGSTOP)  # to the broker, as good as a pulled cable
    try:
        keys = {"library": library, "camera": {"driver": "replay", "path": cans / "case"}, "web": {"enabled": False}}
        config = write_config(tmp_path / "spare.toml", state="spare", mqtt={"url": mosquitto.url}, **keys)
        with Command(tmp_path, "run", config) as second:
            eventually(lambda: "online" in second.err)
            first.process.send_signal(signal.SIGCONT)
            assert first.wait() == 1
            assert "the name 'bench' is in use" in first.err.splitlines()[-1] and "Traceback" not in first.err
            assert client.run()["decisions"] and client.all("status")[-1] == "online"
            assert "lost the broker" not in second.err
    finally:
        first.process.send_signal(signal.SIGCONT)


def test_a_second_daemon_that_starts_while_the_broker_is_away_gives_way_on_its_return(daemon, mosquitto):
    first = daemon()
    eventually(lambda: "online" in first.err)
    mosquitto.stop()
    second = daemon(state="elsewhere")
    eventually(lambda: "online" in second.err)
    mosquitto.start()
    assert second.wait() == 1 and "is in use" in second.err.splitlines()[-1]
    with Client(mosquitto.port) as client:
        client.online()
        assert client.run()["decisions"] and first.process.poll() is None


def test_a_rig_that_may_not_hear_requests_never_says_online(daemon, tmp_path):
    (tmp_path / "acl").write_text("topic write nextview/#\ntopic read nextview/+/status\n")
    with Mosquitto(tmp_path, f"allow_anonymous true\nacl_file {tmp_path}/acl") as broker, Client(broker.port) as client:
        running = daemon(mqtt={"url": broker.url})
        assert running.wait() == 1
    [line] = running.err.splitlines()
    assert "does not pass on nextview/bench/request/ping" in line
    assert not client.all("status")


def test_a_rig_that_comes_back_deaf_stays_offline_until_it_may_hear_again(daemon, tmp_path):
    (acl := tmp_path / "acl").write_text("topic readwrite nextview/#\n")
    with Mosquitto(tmp_path, f"allow_anonymous true\nacl_file {acl}") as broker:
        running = daemon(mqtt={"url": broker.url})
        eventually(lambda: "online" in running.err)
        broker.stop()
        acl.write_text("topic write nextview/#\ntopic read nextview/+/status\n")
        broker.start()
        with Client(broker.port) as client:
            eventually(lambda: "does not pass on" in running.err)
            assert not client.all("status")
            acl.write_text("topic readwrite nextview/#\n")
            broker.process.send_signal(signal.SIGHUP)
            client.online()
            assert client.run()["decisions"]


@pytest.mark.parametrize("version", ["3.1.1", "5"])
def test_a_refused_subscription_is_one_line(daemon, tmp_path, version):
    plugin = next(Path("/usr/lib").glob("*/mosquitto_dynamic_security.so"), None) or pytest.skip("no dynamic security")
    rights = {"publishClientSend": True, "publishClientReceive": True, "subscribe": False}
    (tmp_path / "rights.json").write_text(json.dumps({"defaultACLAccess": rights}))
    settings = f"allow_anonymous true\nplugin {plugin}\nplugin_opt_config_file {tmp_path}/rights.json"
    with Mosquitto(tmp_path, settings) as broker, Command(tmp_path, "monitor", broker.url) as monitor:
        for command in (daemon(mqtt={"url": broker.url, "version": version}), monitor):
            assert command.wait() == 1
            [line] = command.err.splitlines()
            assert "refused the subscription to nextview/" in line
