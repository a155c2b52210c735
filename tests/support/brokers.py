"""A real Mosquitto, a client that keeps what it hears, and the daemon as a child process. All on loopback."""

import contextlib
import getpass
import json
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
import uuid

import paho.mqtt.client as paho
import pytest

from nextview.mqtt.broker import free_port

PATIENCE_S = 90


def eventually(condition, what="the condition", timeout_s=PATIENCE_S):
    """Wait until `condition()` is true, and return it."""
    deadline_s = time.monotonic() + timeout_s
    while not (found := condition()):
        assert time.monotonic() < deadline_s, f"timed out waiting for {what}"
        time.sleep(0.01)
    return found


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Mosquitto:
    """Use it with `with`. `settings` is config text that follows the listener."""

    def __init__(self, folder, settings="allow_anonymous true"):
        self.program = shutil.which("mosquitto", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
        if not self.program:
            pytest.skip("mosquitto is not installed")
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.config = folder / f"mosquitto-{self.port}.conf"
        self.config.write_text(
            f"user {getpass.getuser()}\nset_tcp_nodelay true\nlistener {self.port} 127.0.0.1\n{settings}\n"
        )

    def start(self):
        self.process = subprocess.Popen([self.program, "-c", self.config], stderr=subprocess.DEVNULL)
        eventually(lambda: listening(self.port) or self.process.poll() is not None, "mosquitto")
        assert self.process.poll() is None, "mosquitto did not start"

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()


class Client:
    """Hears everything under one rig, and reconnects. `heard` holds (topic, payload, retained) in order."""

    def __init__(self, port, rig="bench", *, login=None, ca_file=None, lasting=False):
        self.prefix, self.heard = f"nextview/{rig}/", []
        self._subscribed = threading.Event()
        self.paho = paho.Client(paho.CallbackAPIVersion.VERSION2, uuid.uuid4().hex, clean_session=not lasting)
        self.paho.on_connect = self._on_connect
        self.paho.on_subscribe = lambda *_: self._subscribed.set()
        self.paho.on_message = self._on_message
        self.paho.reconnect_delay_set(0.05, 0.2)
        if login:
            self.paho.username_pw_set(*login)
        if ca_file:
            self.paho.tls_set(str(ca_file))
        self.paho.connect_async("127.0.0.1", port)

    def _on_connect(self, *_):
        self.paho.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.paho.subscribe(self.prefix + "#", 1)

    def _on_message(self, _, __, message):
        payload = message.payload
        with contextlib.suppress(ValueError, RecursionError):
            payload = payload.decode()
            payload = json.loads(payload)
        self.heard.append((message.topic.split("/", 2)[2], payload, bool(message.retain)))

    def __enter__(self):
        self.paho.loop_start()
        assert self._subscribed.wait(PATIENCE_S), "the test's client did not connect"
        return self

    def __exit__(self, *_):
        self.paho.disconnect()
        self.paho.loop_stop()

    def all(self, topic, **fields):
        """The payloads heard on a topic that have these fields."""
        payloads = [payload for name, payload, _ in list(self.heard) if name == topic]
        return [each for each in payloads if all(each.get(key) == value for key, value in fields.items())]

    def wait(self, topic, **fields):
        """The latest such payload, once there is one."""
        return eventually(lambda: self.all(topic, **fields), f"{topic} with {fields}")[-1]

    def until(self, topic, condition):
        """The topic's latest payload, once that meets the condition."""
        return eventually(lambda: [each for each in self.all(topic)[-1:] if condition(each)], f"a change in {topic}")[0]

    def online(self):
        self.until("status", lambda status: status == "online")

    def send(self, topic, payload, retain=False):
        text = payload if isinstance(payload, str | bytes) else json.dumps(payload)
        self.paho.publish(self.prefix + topic, text, 1, retain)

    def ask(self, verb, **terms):
        """Send a request, and return its response."""
        terms.setdefault("id", uuid.uuid4().hex)
        self.send(f"request/{verb}", terms)
        return self.wait(f"response/{verb}", id=terms["id"])

    def run(self, verb="identify", **terms):
        """Send a request that must be accepted, and return its `done`."""
        response = self.ask(verb, **terms)
        assert response.get("ok"), response
        return self.wait("done", id=response["id"])


class Command:
    """`nextview WORDS...` as a child process, with its output in files. Use it with `with`."""

    def __init__(self, folder, *words, env=None):
        name = uuid.uuid4().hex[:6]
        self._out, self._err = folder / f"{name}.out", folder / f"{name}.err"
        with self._out.open("w") as out, self._err.open("w") as err:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "nextview", *map(str, words)],
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                env={**os.environ, **(env or {})},
                start_new_session=True,
            )

    @property
    def out(self):
        return self._out.read_text()

    @property
    def err(self):
        return self._err.read_text()

    def wait(self):
        return self.process.wait(PATIENCE_S)

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        self.process.terminate()
        try:
            self.process.wait(30)
        finally:
            self.process.kill()
        if failure:
            print(self.err, file=sys.stderr)
