"""A large library against a small one: time for a view, accuracy, and the daemon's start, memory and teaching.

usage: PYTHONPATH=tests python benchmarks/scale.py WORK [OBJECTS]

The libraries are kept in WORK, since rendering a thousand spins takes minutes.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import psutil

import nextview
from nextview_drivers.sim import SimSettings, Turntable
from support.brokers import Client, Command, Mosquitto
from support.cans import write_config, write_spin

SEED, EPISODES = 3, 100


def library_of(count, work):
    library = work / f"library-{count}"
    if not library.exists():
        shares = [slice(start, start + 20) for start in range(0, count, 20)]
        lessons = nextview.parallel_map(lambda s: Turntable(SimSettings(seed=SEED, count=count)).lessons(s), shares)
        nextview.teach(library, *(source for share in lessons for source in share))
    return library


def recognition(count, library, scratch):
    sim = {"count": count}
    report = nextview.evaluate(
        "sim:household", episodes=EPISODES, seed=SEED, sim=sim, library=library, out=scratch, jobs=1
    )
    measures = report["methods"]["default"]["measures"]
    keys = ("named", "wrong_name", "strangers_unknown", "views_taught", "compute_per_view_s")
    return {key: round(measures[key]["value"], 4) for key in keys}


def daemon(library, scratch):
    """Teaching includes the spin, which a recording gives in no time."""
    camera = {"driver": "replay", "path": write_spin(scratch / "spin", "soup")}
    with Mosquitto(scratch) as broker, Client(broker.port) as client:
        config = write_config(scratch / "rig.toml", library=library, camera=camera, mqtt={"url": broker.url})
        started = time.perf_counter()
        with Command(scratch, "run", config) as command:
            client.online()
            ready = time.perf_counter()
            client.run("teach", name="one more")
            taught = time.perf_counter()
            client.run()
            answered = time.perf_counter()
            parent = psutil.Process(command.process.pid)
            memory_mb = sum(each.memory_info().rss for each in (parent, *parent.children(recursive=True))) / 1e6
            client.run("forget", name="one more")
    times = {"ready_s": ready - started, "teach_s": taught - ready, "next_answer_s": answered - taught}
    return {key: round(value, 1) for key, value in (times | {"memory_mb": memory_mb}).items()}


if __name__ == "__main__":
    for count in (20, int(sys.argv[2]) if sys.argv[2:] else 1000):
        with tempfile.TemporaryDirectory() as folder:
            library = library_of(count, Path(sys.argv[1]).resolve())
            figures = recognition(count, library, Path(folder)) | daemon(library, Path(folder))
            print(json.dumps({"objects": count} | figures), flush=True)
