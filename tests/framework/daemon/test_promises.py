"""What a client may rely on, with Mosquitto and with the embedded broker: it halts, it answers, and for one rig."""

import contextlib
import csv
import io
import json
import re
import shutil
import urllib.request

import pytest

from nextview.mqtt.broker import free_port
from support.brokers import Client, Command, eventually
from support.cans import write_config

BY_HAND = {"positioner": {"driver": "manual", "settle_s": 0}}
TURN = {"max_views": 1, "max_error": 0.5, "present_yaw_deg": 130}  # by hand, it waits at a prompt


class Station:
    """A daemon that can be killed and started again, with a client that outlasts it."""

    def __init__(self, daemon, stack, port, mqtt):
        self._daemon, self._stack, self.port, self._mqtt, self.client = daemon, stack, port, mqtt, None

    def start(self, **keys):
        if self.client:
            self.client.heard.clear()
        self.running = self._daemon(mqtt=self._mqtt, **keys)
        self.client = self.client or self._stack.enter_context(Client(self.port))
        eventually(lambda: "online" in self.running.err)
        self.client.online()
        return self.client

    def kill(self):
        self.running.process.kill()
        self.running.wait()


@pytest.fixture(params=["mosquitto", "embedded"])
def station(request, daemon, mosquitto):
    port = free_port() if request.param == "embedded" else mosquitto.port
    with contextlib.ExitStack() as stack:
        yield Station(
            daemon, stack, port, {"url": mosquitto.url} if port == mosquitto.port else {"embedded_port": port}
        )


def wait_at_a_prompt(client, name):
    run = client.ask("identify", id=name, **TURN)["run"]
    return client.until("state", lambda state: state["prompt"] and state["run"] == run)


def test_stop_halts_whatever_its_payload_and_however_often_its_id_was_used(station):
    client = station.start(**BY_HAND)
    payloads = [{"id": "stop-1"}] * 2 + [
        "1",
        "STOP",
        "",
        b"\xff",
        {"id": "more", "now": True},
        {"id": {}},
        "x" * 70_000,
    ]
    for number, payload in enumerate(payloads):
        wait_at_a_prompt(client, number)
        client.send("request/stop", payload)
        assert client.wait("done", id=number)["error"] == "stopped by request"
    ids = ["stop-1", "stop-1", None, None, None, None, "more", None, None]
    assert client.all("response/stop") == [{"id": each, "ok": True, "run": None} for each in ids]


def test_an_empty_payload_starts_nothing_even_as_the_deletion_of_a_retained_request(station):
    client = station.start()
    client.send("request/identify", {"id": "retained"}, retain=True)
    client.wait("done", id="retained")
    for verb in ("identify", "unlock"):
        for payload, retain in ((b"", True), (b"", False), (b" \n", False)):
            client.send(f"request/{verb}", payload, retain)
    client.run(id="last")
    assert [done["id"] for done in client.all("done")] == ["retained", "last"]
    assert "empty payload" in client.wait("response/unlock")["error"]


def test_a_repeated_id_gets_its_done_again_and_is_refused_with_other_terms(station):
    client = station.start()
    done = client.run(id=7, max_views=6)
    client.send("request/identify", {"id": 7, "max_views": 1})
    client.send("request/identify", {"id": 7, "max_veiws": 6})
    client.send("request/identify", {"max_views": 6.0, "prior": None, "id": 7})
    assert client.run(id="7")["run"] != done["run"]
    first, other, misspelt, again = client.all("response/identify", id=7)
    assert first == again and "other terms" in other["error"] and "unknown key" in misspelt["error"]
    assert client.all("done", id=7) == [done] * 2
    assert len(client.all("decision", id=7)) == 1

    client.run("forget", id="gone", name="soup")
    client.heard.clear()
    assert "other terms" in client.ask("forget", id="gone", name="beans")["error"]
    assert client.run()["decisions"][0]["object"] == "peas"
    assert "error" not in client.run("forget", id="another", name="beans")


def test_ids_results_and_the_history_survive_a_kill_and_the_cut_run_never_moves_again(station):
    keys = {**BY_HAND, "web": {"port": 0}}
    client = station.start(**keys)
    ended = [client.run(id=number, max_views=1) for number in range(23)]
    cut = wait_at_a_prompt(client, "cut")["run"]
    station.kill()
    station.start(**keys)
    client.send("request/identify", {"id": "cut", **TURN})
    client.send("request/identify", {"id": 0, "max_views": 1})
    assert client.wait("done", id=0) == ended[0]
    done = client.wait("done", id="cut")
    assert (done["run"], done["decisions"]) == (cut, []) and "killed" in done["error"]
    assert client.wait("history")["runs"] == [{"error": None} | each for each in (*ended[-19:], done)]
    assert "other terms" in client.ask("identify", id=1)["error"]
    assert {state["run"] for state in client.all("state")} <= {None, cut}
    assert client.all("state")[-1]["state"] == "idle"

    address = eventually(lambda: re.search(r"Dashboard: (\S+)", station.running.err))[1]
    with urllib.request.urlopen(f"{address}decisions.csv") as page:
        rows = list(csv.DictReader(io.StringIO(page.read().decode("utf-8-sig"))))
    assert [row["run"] for row in rows] == [each["run"] for each in ended]


def test_a_second_daemon_under_a_name_in_use_exits_and_the_first_carries_on(station, cans, library, tmp_path):
    client = station.start(**BY_HAND)
    prompt = wait_at_a_prompt(client, "first")["prompt"]
    (tmp_path / "elsewhere").mkdir()
    keys = {"library": library, "camera": {"driver": "replay", "path": cans / "case"}}
    keys["mqtt"] = {"url": f"mqtt://127.0.0.1:{station.port}"}
    for config in (tmp_path / "rig.toml", write_config(tmp_path / "elsewhere" / "rig.toml", **keys)):
        with Command(tmp_path, "run", config) as second:
            assert second.wait() == 1
        [line] = second.err.splitlines()
        assert "the name 'bench' is in use" in line
    assert client.ask("confirm", prompt=prompt["id"])["ok"]
    assert "error" not in client.wait("done", id="first")
    assert client.all("status") == ["online"] and "lost the broker" not in station.running.err


def test_a_damaged_or_lost_library_is_a_fault_until_it_is_back(station, library, tmp_path):
    client, index = station.start(), library / "library.json"
    whole = index.read_bytes()

    def is_a_fault_until(mend):
        client.until("state", lambda state: state["state"] == "fault")
        assert str(library) in client.all("device/perception")[-1]["error"]
        assert str(library) in client.run()["error"]
        mend()
        client.until("state", lambda state: state["state"] == "idle")
        assert client.all("device/perception")[-1]["ok"]

    index.write_bytes(whole[:-20])
    is_a_fault_until(lambda: index.write_bytes(whole))
    index.rename(tmp_path / "aside.json")
    is_a_fault_until(lambda: (tmp_path / "aside.json").rename(index))
    library.rename(tmp_path / "unmounted")
    library.mkdir()
    is_a_fault_until(lambda: shutil.copytree(tmp_path / "unmounted", library, dirs_exist_ok=True))
    assert client.run()["decisions"][0]["object"] == "peas"


def test_a_damaged_journal_is_one_line_and_is_left_as_it_is(daemon, tmp_path):
    (tmp_path / "bench.journal").write_text(text := json.dumps(list(range(500))))
    running = daemon()
    assert running.wait() == 1
    [line] = running.err.splitlines()
    assert "bench.journal is damaged" in line and (tmp_path / "bench.journal").read_text() == text
