"""A rig that is only its topics, so that a test can put a display in any state."""

import functools
import threading

import attrs

import nextview
from nextview.core.messages import Overlay
from nextview.mqtt import topics
from nextview.mqtt.messages import (
    Done,
    Health,
    History,
    Info,
    Listed,
    Listing,
    Place,
    RigState,
    RunBelief,
    RunDecision,
)
from support.brokers import Client
from support.cans import NAMES, photo

OVERLAY = Overlay((((0.25, 0.2), (0.75, 0.2), (0.75, 0.8), (0.25, 0.8)),), ((0.4, 0.4),), ((0.6, 0.6),), "e1", 40.0)


@functools.cache
def jpeg(name, shows_deg=0.0):
    return nextview.encode_image(photo(name, shows_deg), "jpeg")


class Puppet(Client):
    """Hears requests as any `Client` does, and answers only those for thumbnails."""

    def __init__(self, port, rig="bench"):
        super().__init__(port, rig)
        self.rig, self.runs = rig, []
        self.beating, self._ended = False, threading.Event()

    def __enter__(self):
        threading.Thread(target=self._beat, daemon=True).start()
        return super().__enter__()

    def __exit__(self, *_):
        self._ended.set()
        super().__exit__()

    def _beat(self):
        while not self._ended.wait(0.1):
            if self.beating:
                self.paho.publish(topics.HEARTBEAT.path(self.rig), "1")

    def _on_connect(self, *_):
        self.beating = False  # until it has said `online` to this broker
        super()._on_connect()

    def _on_message(self, client, data, message):
        super()._on_message(client, data, message)
        if message.topic == topics.THUMBNAILS.path(self.rig):
            for entry in topics.THUMBNAILS.decode(message.payload).entries:
                client.publish(topics.THUMBNAIL.path(self.rig, entry), jpeg("soup"))

    @property
    def run_name(self):
        return f"run-{len(self.runs)}"

    def say(self, topic, value, key=""):
        if topic is topics.STATUS:
            self.beating = value == "online"
        self.paho.publish(topic.path(self.rig, key), topic.encode(value), 1, topic.retained).wait_for_publish()

    def appear(self, names=NAMES, advice=(), places=None):
        entries = tuple(Listed(f"e{index}", name, None, 18, False) for index, name in enumerate(names))
        places = places or tuple(map(Place, range(0, 360, 20)))
        self.say(topics.INFO, Info(tuple(names), "default", {"nextview": "1.0"}, places))
        self.say(topics.LIBRARY, Listing(entries, advice))
        for device, driver in (("camera", "usb"), ("positioner", "grbl")):
            self.say(topics.DEVICE, Health(True, driver), device)
        self.say(topics.STATE, RigState("idle"))
        self.say(topics.STATUS, "online")
        return self

    def work(self, job="identify", **fields):
        self.say(topics.STATE, RigState("busy", run=self.run_name, job=job, **fields))

    def belief(self, views, objects, **fields):
        rest = max(0.0, 1 - sum(objects.values()))
        yaws = (35.0, 40.0, 220.0), (0.2, 0.7, 0.1)
        usual = RunBelief(0, "current", views, objects, rest, 0.0, *yaws, 120.0, "to see the label", run=self.run_name)
        return attrs.evolve(usual, **fields)

    def view(self, *beliefs, frame=True):
        """What a rig says after a view, in the same order."""
        for belief in beliefs:
            self.say(topics.BELIEF, belief)
        self.work(tracks=beliefs)
        if frame:
            self.say(topics.FRAME, jpeg("peas", 40 + beliefs[0].views[-1]))
            self.say(topics.MATCH, jpeg("peas", 40))

    def decision(self, outcome="identified", name="peas", **fields):
        stamp = {"run": self.run_name, "id": None, "time": f"2020-01-01T10:00:{len(self.runs):02}.000Z"}
        name = name if outcome == "identified" else None
        return attrs.evolve(RunDecision(self.rig, 0, outcome, name, 0.997, views=(0.0, 120.0), **stamp), **fields)

    def finish(self, *decisions, job="identify", **fields):
        self.runs.append(Done(None, self.run_name, job, self.decision().time, decisions, **fields))
        self.say(topics.STATE, RigState("idle", showing=self.runs[-1].run))
        self.say(topics.DONE, self.runs[-1])
        self.say(topics.HISTORY, History(tuple(self.runs)))
