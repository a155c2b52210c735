"""The reference pages agree with the code, and with what a rig really sends."""

import json
import os
import runpy
import shlex
import subprocess
from typing import Protocol, get_args

import attrs
import jsonschema
import pytest

import nextview
from nextview import rig
from nextview.config import RigFile
from nextview.core import contracts
from nextview.mqtt import TOPICS, Message, messages, topics
from nextview.plugin.registry import KINDS
from nextview.rig import devices
from support.brokers import Client, Command, Mosquitto, eventually
from support.cans import write_config
from support.pages import ROOT, blocks

GENERATOR = runpy.run_path(str(ROOT / "docs" / "generate.py"))


def validate(topic, payload):
    """Against the committed schema, which must also name every field that is there."""
    text = (ROOT / "docs" / GENERATOR["schema_file"](topic)).read_text()
    schema = json.loads(text.replace('"additionalProperties": true', '"additionalProperties": false'))
    jsonschema.validate(payload, schema)


def test_the_generated_docs_are_up_to_date():
    GENERATOR["main"](check=True)


def test_every_optional_protocol_and_role_is_public_and_in_the_docs():
    page, kinds = (ROOT / "docs" / "plugins.md").read_text("utf-8"), {kind.title() for kind in KINDS}
    for module, public in ((contracts, nextview), (devices, rig)):
        own = [each for each in vars(module).values() if isinstance(each, type) and each.__module__ == module.__name__]
        for protocol in (each for each in own if Protocol in each.__bases__ and each.__name__ not in kinds):
            assert getattr(public, protocol.__name__) is protocol
            assert f"| `{protocol.__name__}` |" in page
    assert not [role for role in get_args(nextview.Role) if f"`{role}`" not in page]


def test_the_config_example_loads(tmp_path):
    (tmp_path / "rig.toml").write_text((ROOT / "docs" / "config.md").read_text().split("```")[1].removeprefix("toml"))
    assert RigFile.load(tmp_path / "rig.toml").choice.changes["planner"] == {"name": "sweep", "step_deg": 60}


@pytest.mark.parametrize("request_", [{"max_error": 2}, {"max_veiws": 3}, {"interest": "mug"}, {"id": 1.5}])
def test_a_requests_schema_refuses_what_a_rig_refuses(request_):
    with pytest.raises(jsonschema.ValidationError):
        validate(topics.IDENTIFY, request_)


def test_a_positioners_messages_fit_their_schemas():
    pose = tuple(tuple(float(row == column) for column in range(4)) for row in range(4))
    for topic, value in ((topics.MOVE, messages.Goal("1", None, pose, pose)), (topics.HALT, messages.Halt())):
        validate(topic, json.loads(topic.encode(value)))
    validate(topics.REPLY, {"id": "1", "result": "reached"})


def test_the_shell_examples_work_and_every_message_fits_its_schema(tmp_path):
    [(_, examples)] = blocks("mqtt.md", "From a shell")
    ready, *commands = [words for line in examples.splitlines() if (words := shlex.split(line, comments=True))]
    (tmp_path / "library").mkdir()
    with Mosquitto(tmp_path) as broker, Client(broker.port) as client:
        for program in ("mosquitto_sub", "mosquitto_pub"):  # each reads its default options from such a file
            (tmp_path / program).write_text(f"-h 127.0.0.1\n-p {broker.port}\n")
        shell = {"env": {**os.environ, "XDG_CONFIG_HOME": str(tmp_path)}, "text": True}
        camera = {"driver": "sim", "real_time": False, "strangers": 0, "step_deg": 30}
        keys = {"library": "library", "camera": camera, "mqtt": {"url": broker.url}, "web": {"enabled": False}}
        with (
            Command(tmp_path, "run", write_config(tmp_path / "rig.toml", **keys)),
            (tmp_path / "seen").open("w") as seen,
        ):
            client.online()
            assert subprocess.check_output(ready, timeout=60, **shell).strip().isdigit()
            # Given `status` too, each shows that it has subscribed.
            watchers = [
                subprocess.Popen([*words, "-t", "nextview/bench/status"], stdout=seen, **shell)
                for words in commands
                if words[0] == "mosquitto_sub"
            ]
            try:
                eventually(lambda: (tmp_path / "seen").read_text().count("online") == len(watchers))
                assert "error" not in client.run("teach", name="first")
                for words in (words for words in commands if words[0] == "mosquitto_pub"):
                    subprocess.run(words, check=True, timeout=60, **shell)
                    verb, sent = words[words.index("-t") + 1].split("/")[-1], json.loads(words[-1])
                    assert client.wait(f"response/{verb}", id=sent["id"]).get("ok")
                    assert verb == "stop" or "error" not in client.wait("done", id=sent["id"])
                assert client.ask("forget", name="nothing")["error"]
                wanted = [f"nextview/bench/{name} {{" for name in ("decision", "belief", "done")]
                eventually(lambda: all(each in (tmp_path / "seen").read_text() for each in wanted))
            finally:
                for watcher in watchers:
                    watcher.terminate()
                    watcher.wait()
    heard = [(Message(client.prefix + name, b"").topic, payload) for name, payload, _ in client.heard]
    heard = [(topic, payload) for topic, payload in heard if attrs.has(topic.payload) and payload != ""]
    for topic, payload in {(topic.name, json.dumps(payload)): (topic, payload) for topic, payload in heard}.values():
        validate(topic, payload)
    from_rig = {t.name for t in TOPICS if t.sender == "rig" and attrs.has(t.payload) and "positioner" not in t.name}
    assert {topic.name for topic, _ in heard} >= from_rig
