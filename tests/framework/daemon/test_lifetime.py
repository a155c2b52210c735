"""Starting, losing the broker or the worker, and ending."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys

import psutil
import pytest

from nextview.mqtt.broker import free_port
from support.brokers import Client, Command, Mosquitto, eventually


def gone(processes):
    def alive(process):
        # A killed process shows as a zombie while its other threads are still ending, and its parent cannot tell yet.
        try:
            return process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
        except psutil.NoSuchProcess:
            return False

    return not any(process.is_running() and alive(process) for process in processes)


def children(command):
    return psutil.Process(command.process.pid).children(recursive=True)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_the_embedded_broker_serves_on_loopback_until_a_signal_ends_everything(daemon, number):
    port = free_port()
    running = daemon(mqtt={"embedded_port": port})
    with Client(port) as client:
        client.online()
        assert client.run()["decisions"][0]["object"] == "peas"
        client.send("request/identify", {}, retain=True)
        eventually(lambda: len(client.all("done")) == 2)
        client.ask("stop")
        assert len(client.all("response/identify")) == 2
        sockets = psutil.Process(running.process.pid).net_connections()
        assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}
        started = children(running)
        os.killpg(running.process.pid, number)  # as a terminal does
        assert running.wait() == 0
        client.until("status", lambda status: status == "offline")
    assert started and gone(started)
    assert [line.split()[3] for line in running.err.splitlines()] == ["online", "identify", "identify"]
    assert running.out == ""


def test_a_daemon_that_has_left_its_terminal_does_not_read_it():
    code = "from nextview.daemon.keyboard import Keyboard; print(Keyboard.attended())"
    with contextlib.ExitStack() as stack:
        _, terminal = (stack.enter_context(os.fdopen(end)) for end in os.openpty())
        printed = subprocess.check_output([sys.executable, "-c", code], stdin=terminal, start_new_session=True)
    assert printed == b"False\n"


def test_a_taken_port_is_one_line_that_says_what_to_do(daemon):
    with socket.create_server(("127.0.0.1", 0)) as other:
        running = daemon(mqtt={"embedded_port": other.getsockname()[1]})
        assert running.wait() == 1
    [line] = running.err.splitlines()
    assert "is taken" in line and "set url" in line


def test_a_killed_daemon_leaves_its_will_and_no_child(daemon, client):
    running = daemon()
    client.online()
    started = children(running)
    started[0].suspend()
    running.process.kill()
    client.until("status", lambda status: status == "offline")
    eventually(lambda: gone(started), "the worker to end")


def test_a_retained_request_and_its_deletion_are_ignored(daemon, client):
    client.send("request/identify", {"id": "old"}, retain=True)
    client.wait("request/identify")
    daemon()
    client.online()
    client.send("request/identify", b"", retain=True)
    client.run(id="new")
    assert [done["id"] for done in client.all("done")] == ["new"]

    # MQTT 3.1.1 does not mark one that is new, so that one acts, but neither its stored copy nor its deletion does.
    client.send("request/identify", {"id": "unmarked"}, retain=True)
    client.wait("done", id="unmarked")
    client.send("request/identify", b"", retain=True)
    client.run(id="last")
    assert [done["id"] for done in client.all("done")] == ["new", "unmarked", "last"]


def test_with_mqtt_5_a_retained_request_is_refused_unless_it_is_a_stop(daemon, client, mosquitto):
    client.send("request/identify", {"id": "old"}, retain=True)
    client.wait("request/identify")
    running = daemon(mqtt={"url": mosquitto.url, "version": "5"})
    client.online()
    for verb, payload in (("identify", {"id": "marked"}), ("identify", b""), ("stop", {"id": "halt"})):
        client.send(f"request/{verb}", payload, retain=True)
    client.run(id="new")
    assert [each.get("ok") for each in client.all("response/identify")] == [None, True]
    assert "must not be retained" in client.wait("response/identify", id="marked")["error"]
    assert client.wait("response/stop", id="halt")["ok"]
    assert [done["id"] for done in client.all("done")] == ["new"]
    mosquitto.stop()
    mosquitto.start()
    with Client(mosquitto.port) as late:
        late.online()
        assert late.run()["decisions"]
        running.process.kill()
        late.until("status", lambda status: status == "offline")


def test_a_worker_that_dies_or_hangs_costs_one_run_at_most(daemon, client):
    running = daemon(timeouts={"view_s": 8})
    client.online()
    [worker] = children(running)
    worker.kill()
    eventually(lambda: gone([worker]))
    assert client.run()["decisions"][0]["object"] == "peas"
    [worker] = children(running)
    worker.suspend()  # so that it dies after the daemon has found it alive, but before the first view
    assert client.ask("identify", id="begun")["ok"]
    worker.kill()
    assert client.wait("done", id="begun")["decisions"][0]["object"] == "peas"
    [worker] = children(running)
    worker.suspend()
    assert "gave no answer in 8 s" in client.run()["error"]
    assert client.all("device/perception", ok=False)
    assert client.run()["decisions"][0]["object"] == "peas"
    assert gone([worker])


def test_a_decision_made_while_the_broker_is_away_is_delivered_with_the_retained_state(daemon, tmp_path):
    lasting = f"allow_anonymous true\npersistence true\npersistence_location {tmp_path}/"
    with Mosquitto(tmp_path, lasting) as broker, Client(broker.port, lasting=True) as client:
        running = daemon(mqtt={"url": broker.url})
        client.online()
        [worker] = children(running)
        worker.suspend()
        assert client.ask("identify", id="meanwhile")["ok"]
        broker.stop()
        worker.resume()
        eventually(lambda: "meanwhile" in running.err, "the run to end without a broker")
        broker.start()
        assert client.wait("decision", id="meanwhile")["object"] == "peas"
        client.wait("done", id="meanwhile")
        broker.stop()
        (tmp_path / "mosquitto.db").unlink()
        broker.start()
        with Client(broker.port) as late:
            late.online()
            assert late.wait("state")["state"] == "idle"
            assert late.wait("info")["objects"]


def test_a_daemon_that_starts_before_its_broker_waits_for_it(daemon, mosquitto):
    mosquitto.stop()
    running = daemon()
    eventually(lambda: "cannot reach the broker" in running.err)
    mosquitto.start()
    with Client(mosquitto.port) as client:
        client.online()
        assert client.run()["decisions"]


def test_an_empty_library_is_refused_until_an_object_is_taught(daemon, client, tmp_path):
    (tmp_path / "new").mkdir()
    daemon(library="new")
    client.online()
    assert "library is empty" in client.ask("identify")["error"]
    assert "error" not in client.run("teach", name="first")
    [decision] = client.run()["decisions"]
    assert decision["object"] == "first"
    assert min(decision["yaw_deg"], 360 - decision["yaw_deg"]) < 10


def test_tls_and_a_password_from_the_environment_work_and_the_password_is_never_logged(daemon, tmp_path):
    key, certificate, passwords = tmp_path / "key.pem", tmp_path / "certificate.pem", tmp_path / "passwords"
    subject = ["-subj", "/CN=127.0.0.1", "-addext", "subjectAltName=IP:127.0.0.1"]
    make = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", certificate, *subject]
    subprocess.run(make, check=True, capture_output=True)
    subprocess.run(["mosquitto_passwd", "-c", "-b", passwords, "rig", "s3cret-word"], check=True)
    with Mosquitto(tmp_path, f"certfile {certificate}\nkeyfile {key}\npassword_file {passwords}") as broker:
        mqtt = {"url": f"mqtts://rig@127.0.0.1:{broker.port}", "ca_file": certificate}
        refused = daemon({"NEXTVIEW_MQTT_PASSWORD": "s3cret-wrong"}, mqtt=mqtt)
        assert refused.wait() == 1
        running = daemon({"NEXTVIEW_MQTT_PASSWORD": "s3cret-word"}, mqtt=mqtt)
        with Client(broker.port, login=("rig", "s3cret-word"), ca_file=certificate) as client:
            client.online()
            assert client.run()["decisions"]
    [line] = refused.err.splitlines()
    assert "refused the connection" in line
    assert "s3cret" not in refused.err + running.err + str(client.heard)


def test_monitor_without_a_broker_is_one_line(tmp_path):
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        monitor = Command(tmp_path, "monitor", f"mqtt://me:s3cret@127.0.0.1:{unlistening.getsockname()[1]}")
        assert monitor.wait() == 1
    [line] = monitor.err.splitlines()
    assert "cannot reach the broker" in line and "s3cret" not in line


def test_two_demos_at_once_each_show_their_episodes(tmp_path):
    web_port, mqtt_port = free_port(), free_port()
    with (
        Command(tmp_path, "demo", "--episodes", 2, "--web-port", web_port, "--mqtt-port", mqtt_port) as text,
        Command(tmp_path, "demo", "--episodes", 2, "--json") as lines,
    ):
        assert (text.wait(), lines.wait()) == (0, 0), text.err + lines.err
    assert text.out.count("view 1 at") == text.out.count("truth:") == 2
    assert [json.loads(line)["source"] for line in lines.out.splitlines()] == ["demo", "demo"]
    assert f":{web_port}/" in text.err and f":{mqtt_port}" in text.err
    assert len(json.loads(lines.out.splitlines()[0])["views"]) > 1, "the first object's telling side faces away"
