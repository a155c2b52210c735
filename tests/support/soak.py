"""Many runs on the defaults; runs while the broker, the devices and the daemon fail; and many rigs on one broker."""

import contextlib
import json
import subprocess
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path

import cv2
import numpy as np
import psutil

from nextview.cli import main
from nextview.mqtt.broker import free_port
from support.bench import Bench, Webcam
from support.brokers import Client, Command, Mosquitto, eventually
from support.cans import NAMES, photo, teach_cans, write_config
from support.controllers import Grbl

FAULTS = ("broker", "camera", "positioner", "worker")
SHAFT, CAN, YAW, UNPLUGGED = range(4)


def _scene(folder, mode):
    """Shared with the daemon's process, where the stand-in camera is."""
    return np.memmap(Path(folder) / "scene", np.float64, mode, shape=4)


def daemon_with_a_stand_in_camera(folder):
    scene = _scene(folder, "r")

    class Camera(Webcam):
        PERIOD_S = 0.001
        fault = property(lambda _: "absent" if scene[UNPLUGGED] else None, lambda *_: None)

    cv2.VideoCapture = Camera(lambda: photo(NAMES[int(scene[CAN])], scene[YAW] + scene[SHAFT]))
    main(["run", f"{folder}/rig.toml"])


def _usage(process):
    [worker] = process.children()
    return {
        "daemon_mb": round(process.memory_info().rss / 1e6, 1),
        "threads": process.num_threads(),
        "files": process.num_fds(),
        "worker_mb": round(worker.memory_info().rss / 1e6, 1),
    }


def soak(folder, runs, samples=10, **scene):
    """One daemon and one worker throughout, with the default method, broker and dashboard, on the simulated rig.

    Every run has a new scene, and is asked for by `mosquitto_pub`, on a new connection. After each share of the runs,
    it yields the outcomes so far and what the processes use.
    """
    port, camera = free_port(), {"driver": "sim", "real_time": False, **scene}
    config = write_config(folder / "rig.toml", library="library", camera=camera, mqtt={"embedded_port": port})
    main(["teach", str(folder / "library"), "--rig", str(config)])
    with Command(folder, "run", config) as daemon, Client(port) as client:
        client.online()
        process, outcomes = psutil.Process(daemon.process.pid), Counter()
        [worker] = process.children()
        ask = ["mosquitto_pub", "-h", "127.0.0.1", "-p", str(port), "-t", f"{client.prefix}request/identify", "-m"]
        for number in range(1, runs + 1):
            subprocess.run([*ask, json.dumps({"id": number})], check=True)
            done = client.wait("done", id=number)
            outcomes.update([decision["outcome"] for decision in done["decisions"]] or ["error"])
            client.heard.clear()
            if number % (runs // samples) == 0:
                assert worker.is_running(), "a new worker would hide the old one's growth"
                cpu_s = round(sum(sum(each.cpu_times()[:2]) for each in (process, worker)))
                yield {"runs": number, **_usage(process), "cpu_s": cpu_s, **outcomes}


def faults(folder, runs, fault_every, seed=0):
    """Returns the counts, and the daemon's use of memory, threads and files after each fifth of the runs.

    The daemon itself is killed only after those, since a new one would hide what faults leave behind.
    """
    rng, scene = np.random.default_rng(seed), _scene(folder, "w+")

    class Table(Grbl):
        def _go(self, *goal):
            super()._go(*goal)
            scene[SHAFT] = self._to

        def _stop(self):
            super()._stop()
            scene[SHAFT] = self._to

    teach_cans(folder / "library")
    lasting = f"allow_anonymous true\npersistence true\npersistence_location {folder}/"
    with contextlib.ExitStack() as stack:
        broker, table = stack.enter_context(Mosquitto(folder, lasting)), stack.enter_context(Table(folder))
        client = stack.enter_context(Client(broker.port, lasting=True))
        Bench(folder, table).config(mqtt={"url": broker.url}, web={"enabled": False})
        launch = f"import sys; sys.path.insert(0, {str(Path(__file__).parents[1])!r}); import support.soak as soak"
        command = [sys.executable, "-c", f"{launch}; soak.daemon_with_a_stand_in_camera({str(folder)!r})"]
        log, daemons = stack.enter_context((folder / "log").open("w")), []

        def start():
            daemons.append(stack.enter_context(subprocess.Popen(command, stderr=log)))
            stack.callback(daemons[-1].terminate)
            client.heard.append(("status", "starting", False))
            client.online()

        start()
        numbers = range(runs + runs // fault_every // len(FAULTS))
        counts, usage, ends = Counter(), [], defaultdict(list)

        def fail(fault):
            if fault == "broker":
                broker.stop()
                return broker.start
            if fault == "camera":
                scene[UNPLUGGED] = 1
                return lambda: scene.put(UNPLUGGED, 0)
            if fault == "positioner":
                table.unplug()
                return table.plug
            if fault == "daemon":
                daemons[-1].kill()
                return start
            for worker in psutil.Process(daemons[-1].pid).children():
                worker.kill()
            return lambda: None

        def collect():
            while client.heard:
                topic, payload, _ = client.heard.pop(0)
                if topic == "done":
                    ends[payload["id"]].append(payload)

        for number in numbers:
            scene[CAN], scene[YAW] = rng.integers(len(NAMES)), rng.uniform(0, 360)
            fault = FAULTS[number // fault_every % len(FAULTS)] if number % fault_every == fault_every // 2 else None
            fault = fault if number < runs else "daemon"
            while True:  # as a careful client does: the same id again, until it is answered
                client.send("request/identify", {"id": number})
                deadline_s = time.monotonic() + 1
                eventually(lambda n=number, d=deadline_s: client.all("response/identify", id=n) or time.monotonic() > d)
                if responses := client.all("response/identify", id=number):
                    break
            assert responses[0].get("ok"), responses
            if fault:
                time.sleep(rng.uniform(0, 0.03))
                mend = fail(fault)
                time.sleep(rng.uniform(0.05, 0.3))
                mend()
                counts[f"{fault} faults"] += 1
            done = client.wait("done", id=number)
            answers = {decision["object"] or decision["outcome"] for decision in done["decisions"]}
            right = answers == {NAMES[int(scene[CAN])]}
            counts[
                "errors"
                if "error" in done
                else "right"
                if right
                else "undecided"
                if "undecided" in answers
                else "wrong"
            ] += 1
            collect()
            if number < runs and (number + 1) % (runs // 5) == 0:
                client.run()  # so that a fault just before is not counted as a saving
                usage.append(_usage(psutil.Process(daemons[-1].pid)))
        daemons[-1].terminate()
        counts["exit status"] = daemons[-1].wait(60)
        collect()
    counts["requests with one done"] = sum(len({json.dumps(each) for each in ends[n]}) == 1 for n in numbers)
    counts["redeliveries"] = sum(len(ends[number]) - 1 for number in numbers)
    return counts, usage


def crowd(folder, rigs, rounds):
    """Simulated rigs on one broker and one library. Returns the decisions that one monitor printed, and the memory."""

    def config(name, **camera):
        camera = {"driver": "sim", "count": 4, "speed_deg_s": 3000, "settle_s": 0, **camera}
        tables = {"camera": camera, "mqtt": {"url": broker.url}, "web": {"enabled": False}, "timeouts": {"view_s": 600}}
        return write_config(folder / f"{name}.toml", rig=name, library="library", **tables)

    with Mosquitto(folder) as broker, contextlib.ExitStack() as stack:
        main(["teach", str(folder / "library"), "--rig", str(config("teacher"))])
        monitor = stack.enter_context(Command(folder, "monitor", broker.url, "--json"))
        names = [f"rig-{number}" for number in range(rigs)]
        daemons = [
            stack.enter_context(Command(folder, "run", config(name, first_episode=100 * number)))
            for number, name in enumerate(names)
        ]

        def printed(topic):
            lines = monitor.out.rpartition("\n")[0].splitlines()
            return [json.loads(line)["payload"] for line in lines if f'/{topic}", "payload"' in line]

        def count(topic, wanted):
            eventually(lambda: time.sleep(0.2) or len(printed(topic)) >= wanted, topic, timeout_s=60 + 30 * rigs)

        count("status", rigs)
        with Client(broker.port, "nobody") as client:
            for done in range(1, rounds + 1):
                for name in names:
                    client.paho.publish(f"nextview/{name}/request/identify", "{}", 1)
                count("done", done * rigs)
        processes = [psutil.Process(daemon.process.pid) for daemon in daemons]
        memory = sum(each.memory_full_info().pss for one in processes for each in (one, *one.children()))
        return printed("decision"), memory / 1e6
