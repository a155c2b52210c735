"""One daemon on a recording, asked in every way. Each test leaves it idle, with its library as it was."""

import json
import shutil
import subprocess

import pytest

import nextview
from nextview.mqtt import TOPICS, topics
from support.brokers import Client, Command, Mosquitto, eventually
from support.cans import NAMES, write_config, write_spin


@pytest.fixture(scope="module")
def station(cans, tmp_path_factory):
    folder = tmp_path_factory.mktemp("station")
    shutil.copytree(cans / "library", folder / "library")
    with Mosquitto(folder) as broker:
        camera = {"driver": "replay", "path": cans / "case"}
        config = write_config(folder / "rig.toml", library="library", camera=camera, mqtt={"url": broker.url})
        with Command(folder, "run", config):
            yield broker, folder


@pytest.fixture
def client(station):
    with Client(station[0].port) as client:
        client.online()
        yield client


def test_a_request_gives_beliefs_a_decision_and_one_done(client):
    done = client.run(id="first")
    [decision] = client.all("decision")
    assert (decision["source"], decision["object"], decision["id"]) == ("bench", "peas", "first")
    assert decision["yaw_deg"] == pytest.approx(40, abs=10)
    assert done["decisions"] == [decision]
    assert "error" not in done
    assert client.all("belief", run=done["run"])[-1]["objects"]["peas"] > 0.9
    assert [state["state"] for state in client.all("state")][-2:] == ["busy", "idle"]
    assert client.wait("image/frame").startswith(b"\xff\xd8")


def test_mosquitto_pub_asks_and_monitor_shows_the_answer(station, tmp_path):
    broker, _ = station
    with Command(tmp_path, "monitor", broker.url) as text, Command(tmp_path, "monitor", broker.url, "--json") as lines:
        eventually(lambda: "online" in text.out and "online" in lines.out)
        address = ["-h", "127.0.0.1", "-p", str(broker.port)]
        ask = ["mosquitto_pub", *address, "-t", "nextview/bench/request/identify", "-m", '{"id": "twice"}']
        subprocess.run(ask, check=True)
        eventually(lambda: "bench: peas" in text.out and "bench/done" in lines.out)
        subprocess.run(ask, check=True)
        eventually(lambda: "bench: (from " in text.out)
    heard = {message["topic"]: message["payload"] for message in map(json.loads, lines.out.splitlines())}
    assert heard["nextview/bench/decision"]["object"] == "peas"
    assert "view 1 at 0" in text.out
    assert (text.process.returncode, lines.process.returncode) == (0, 0)


def test_a_late_joiner_gets_the_present_state_but_no_decision(station, client):
    done = client.run()
    client.until("history", lambda history: history["runs"][-1]["run"] == done["run"])
    with Client(station[0].port) as late:
        late.ask("stop")
        retained = {topic for topic, _, retained in late.heard if retained}
        assert retained >= {"status", "state", "info", "library", "history", "device/camera", "device/positioner"}
        assert not retained & {"decision", "done", "belief"}
        assert late.wait("info")["objects"] == list(NAMES)


def test_every_message_is_in_the_table_and_fits_its_type(station):
    with Client(station[0].port) as client:
        raw = []
        client.paho.message_callback_add("nextview/bench/belief", lambda *all: raw.append(all[2].payload))
        client.run()
    assert topics.BELIEF.decode(raw[0]).views == (0,)
    for name, payload, _ in client.heard:
        topic = topics.Message(f"nextview/bench/{name}", b"").topic
        assert topic in TOPICS
        if isinstance(payload, dict):
            assert isinstance(topic.decode(json.dumps(payload).encode()), topic.payload)


def test_a_prior_on_another_object_does_not_hide_this_one(client):
    [decision] = client.run(prior={"soup": 1.0})["decisions"]
    assert decision["object"] == "peas"


@pytest.mark.parametrize(
    ("verb", "payload", "cause"),
    [
        ("identify", "{nonsense", "not valid JSON"),
        ("identify", b"\xff\xfe\x00", "not valid JSON"),
        ("identify", "[" * 30000, "not valid JSON"),
        ("identify", "[1]", "JSON object"),
        ("identify", '{"id": {}}', "id must be"),
        ("identify", '{"max_veiws": 1}', "did you mean 'max_views'"),
        ("identify", '{"max_views": 0}', "at least 1"),
        ("identify", '{"max_views": -1' + "0" * 400 + "}", "too large"),
        ("identify", '{"max_error": NaN}', "must be a number"),
        ("identify", '{"prior": {"pees": 0.5}}', "did you mean 'peas'"),
        ("identify", '{"id": "' + "x" * 100_000 + '"}', "at most 65536 bytes"),
        ("teach", '{"name": "x", "path": "/etc"}', "unknown key 'path'"),
        ("teach", '{"name": "peas"}', "already in the library"),
        ("teach", '{"name": "a\\u0000b"}', "control codes"),
        ("teach", "{}", "name is missing"),
        ("forget", '{"name": "../library"}', "unknown object"),
        ("confirm", "{}", "not waiting"),
        ("identfy", "{}", "did you mean 'identify'"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_request_gets_an_error_and_starts_nothing(client, verb, payload, cause):
    client.send(f"request/{verb}", payload)
    response = client.wait(f"response/{verb}")
    assert cause in response["error"]
    assert "ok" not in response
    assert not client.all("done")
    assert not any(state["moving"] for state in client.all("state"))


def test_in_a_flood_each_accepted_request_ends_in_one_done(client):
    for number in range(400):
        client.send("request/identify", {"id": f"flood-{number}"})
    client.wait("response/identify", id="flood-399")
    accepted = [response["id"] for response in client.all("response/identify", ok=True)]
    client.wait("done", id=accepted[-1])
    assert [done["id"] for done in client.all("done")] == accepted
    assert any("busy" in response.get("error", "") for response in client.all("response/identify"))


def test_an_object_is_taught_and_forgotten_by_request_and_its_name_stays_text(station, client):
    name = "../#/+<b>é"
    assert "error" not in client.run("teach", name=name)
    assert name in client.all("info")[-1]["objects"]
    [entry] = [entry for entry in client.all("library")[-1]["entries"] if entry["name"] == name]
    assert client.ask("thumbnails", entries=[entry["id"], "../#"])["ok"]
    assert client.wait(f"image/entry/{entry['id']}").startswith(b"\xff\xd8")
    assert client.ask("forget", name=name)["ok"]
    assert nextview.Library.open(station[1] / "library").names == NAMES
    assert client.all("info")[-1]["objects"] == list(NAMES)


def test_changes_that_another_program_makes_to_the_library_apply_to_the_next_run(station, client, tmp_path):
    nextview.forget(station[1] / "library", "peas")
    assert client.run()["decisions"][0]["object"] != "peas"
    nextview.teach(station[1] / "library", write_spin(tmp_path / "peas", "peas"))
    assert client.run()["decisions"][0]["object"] == "peas"
