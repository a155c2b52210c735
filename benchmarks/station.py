"""The daemon's overhead, its time to halt, its memory over many runs, runs with faults, and many rigs on one broker.

PYTHONPATH=tests python benchmarks/station.py overhead | halt | soak [RUNS] | faults [RUNS] | crowd [RIGS]

It uses the tests' Mosquitto and stand-in devices. For `overhead` this file is also a plugin package, whose camera,
positioner and likelihood take no time, so that all that is left is the daemon's.
"""

import json
import os
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import attrs
import cv2
import numpy as np
import psutil

import nextview
import support.soak
from nextview import Frame, Hypotheses, Layout, Method, Plugin, setting
from support.brokers import Client, Command, Mosquitto, eventually
from support.cans import photo, teach_cans, write_config, write_spin
from support.controllers import Grbl


@attrs.frozen
class InstantSettings:
    size: tuple[int, int] = setting((640, 480), doc="Width and height.")


class Instant:
    """A camera, a positioner and a likelihood."""

    has_depth = False

    def __init__(self, settings, context):
        self._size, self._count = settings.size, 0

    async def open(self):
        scene, rng = cv2.resize(photo("peas"), self._size), np.random.default_rng(0)
        self._frames = [Frame(cv2.add(scene, rng.integers(0, 4, scene.shape, np.uint8))) for _ in range(2)]

    async def capture(self, viewpoint, after_s):
        self._count += 1
        return self._frames[self._count % 2]

    def layout(self):
        return Layout.ring(range(0, 360, 20))

    async def move(self, viewpoint):
        return viewpoint

    async def halt(self):
        pass

    close = halt

    def hypotheses(self, state):
        return Hypotheses.grid(["beans", "peas", "soup"], range(0, 360, 20))

    def score(self, sighting, track, state):
        return np.zeros(len(track.belief.log_p))


@nextview.hookimpl
def nextview_plugins():
    yield from (Plugin(kind, "instant", Instant, InstantSettings) for kind in ("camera", "positioner", "likelihood"))
    yield Method("instant", "whole-frame", "instant", "sweep")


def serving(folder, broker, env=None, **keys):
    config = write_config(folder / "rig.toml", library="library", mqtt={"url": broker.url}, **keys)
    return Command(folder, "run", config, env=env)


def cpu_s(processes):
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def overhead(folder):
    """From sending a request to hearing its `done`, through Mosquitto, for each view."""
    teach_cans(folder / "library")
    package = folder / "instant-0.dist-info"
    package.mkdir()
    (package / "METADATA").write_text("Name: instant\nVersion: 0\n")
    (package / "entry_points.txt").write_text("[nextview]\ninstant = station\n")
    here = Path(__file__).resolve().parent
    env = {"PYTHONPATH": os.pathsep.join(map(str, (folder, here, here.parent / "tests")))}
    for size in ([640, 480], [1920, 1080]):
        keys = {"method": "instant", "camera": {"driver": "instant", "size": size}, "positioner": {"driver": "instant"}}
        with Mosquitto(folder) as broker, Client(broker.port) as client, serving(folder, broker, env, **keys) as daemon:
            client.online()
            processes = [psutil.Process(daemon.process.pid)]
            processes += processes[0].children()
            heard_s = []
            client.paho.message_callback_add("nextview/bench/done", lambda *_, s=heard_s: s.append(time.monotonic()))
            for views in (1, 3, 10):
                each_ms, before_s = [], cpu_s(processes)
                for _ in range(40):
                    heard_s.clear()
                    sent_s = time.monotonic()
                    client.send("request/identify", {"max_views": views})
                    while not heard_s:
                        time.sleep(0.1)
                    each_ms.append(1000 * (heard_s[0] - sent_s) / views)
                assert len(client.all("decision")[-1]["views"]) == views
                median, high = np.percentile(each_ms[1:], (50, 95))
                cpu_ms = 1000 * (cpu_s(processes) - before_s) / views / len(each_ms)
                print(f"{size}, {views} views: {median:.1f} ms a view, 95th percentile {high:.1f}, CPU {cpu_ms:.1f}")


def halt(folder):
    """From `stop` or SIGTERM to the controller's getting its feed hold."""
    teach_cans(folder / "library")
    camera = {"driver": "replay", "path": write_spin(folder / "case", "peas", 40)}
    with Mosquitto(folder) as broker, Client(broker.port) as client, Grbl(folder) as table:
        positioner = {"driver": "grbl", "port": table.port, "speed_deg_s": 2}
        with serving(folder, broker, camera=camera, positioner=positioner) as daemon:
            client.online()

            def halted_ms(name, interrupt):
                client.ask("identify", id=name, present_yaw_deg=210)
                eventually(lambda: table.moving)
                sent_s = time.monotonic()
                interrupt()
                client.wait("done", id=name)
                return 1000 * next(at_s - sent_s for byte, at_s in table.signals if byte == b"!" and at_s > sent_s)

            stops = [halted_ms(number, lambda: client.send("request/stop", {})) for number in range(20)]
            print(f"stop: median {np.median(stops):.1f} ms, worst of 20 {max(stops):.1f}")
            print(f"SIGTERM: {halted_ms('last', lambda: daemon.process.send_signal(signal.SIGTERM)):.1f} ms")


def soak(folder, runs=20_000):
    """Strangers are rarer than the simulator's default, as each costs many views; 20,000 runs still have about 400."""
    for sample in support.soak.soak(folder, runs, strangers=0.02, empty=0.02, occluders=1):
        print(json.dumps(sample), flush=True)


def faults(folder, runs=2000):
    counts, usage = support.soak.faults(folder, runs, fault_every=50)
    print(json.dumps(counts), *map(json.dumps, usage), sep="\n")


def crowd(folder, rigs=20):
    decisions, memory_mb = support.soak.crowd(folder, rigs, rounds=5)
    each = Counter(decision["source"] for decision in decisions)
    print(f"the monitor printed {len(decisions)} of {5 * rigs} decisions, from {len(each)} rigs")
    print(dict(Counter(decision["outcome"] for decision in decisions)), f"; {memory_mb / rigs:.0f} MB for each rig")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        jobs = {job.__name__: job for job in (overhead, halt, soak, faults, crowd)}
        jobs[sys.argv[1]](Path(scratch), *map(int, sys.argv[2:]))
