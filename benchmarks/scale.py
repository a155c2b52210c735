"""A library of a thousand objects against one of twenty: views, accuracy, and the daemon's start, memory and teaching.

usage: PYTHONPATH=tests python benchmarks/scale.py WORK [SEED]

The libraries are kept in WORK, since rendering and learning a thousand spins takes minutes.
"""

import functools
import json
import sys
import tempfile
import time
from pathlib import Path

import psutil

import nextview
from nextview_drivers.sim import SimSettings, Turntable
from support.brokers import Client, Command, Mosquitto
from support.cans import write_config

COUNTS, EPISODES = (20, 1000), 300


def photograph(seed, folder, index):
    spin = Turntable(SimSettings(seed=seed, count=COUNTS[-1])).teaching_spin(index)
    (own := folder / spin.placed[0].thing.name).mkdir()
    for angle in range(0, 360, 20):
        (own / f"{angle}.jpg").write_bytes(nextview.encode_image(spin.photo(angle), "jpeg"))
    return own


def timed(function, *arguments, **named):
    started = time.perf_counter()
    function(*arguments, **named)
    return round(time.perf_counter() - started, 2)


def teaching(library, count, seed, scratch):
    if library.exists():
        return {}
    spins = nextview.parallel_map(functools.partial(photograph, seed, scratch), range(count), "Rendering")
    return {"teach_all_s": timed(nextview.teach, library, *spins)}


def recognition(library, count, seed, scratch):
    report = nextview.evaluate(
        "sim:household", episodes=EPISODES, seed=seed, sim={"count": count}, library=library, out=scratch / "out"
    )
    measures = report["methods"]["default"]["measures"]
    keys = ("named", "wrong_name", "strangers_unknown", "views_taught", "compute_per_view_s")
    return {key: round(measures[key]["value"], 4) for key in keys}


def daemon(library, seed, scratch):
    """The rig replays an untaught object, so that a spin takes no time. Each answer follows a change at once."""
    spin = photograph(seed + 1, scratch, 0)

    def teach_from_the_shell():
        with Command(scratch, "teach", library, spin, "--name", "one more") as command:
            command.wait()

    with Mosquitto(scratch) as broker, Client(broker.port) as client:
        camera, mqtt = {"driver": "replay", "path": spin}, {"url": broker.url}
        config = write_config(scratch / "rig.toml", library=library, camera=camera, mqtt=mqtt)
        with Command(scratch, "run", config) as command:
            figures, parent = {"ready_s": timed(client.online)}, psutil.Process(command.process.pid)
            ways = {"mqtt": lambda: client.run("teach", name="one more"), "shell": teach_from_the_shell}
            for way, teach in ways.items():
                figures |= {f"teach_by_{way}_s": timed(teach), f"answer_after_{way}_s": timed(client.run)}
                assert client.all("decision")[-1]["object"] == "one more"
                client.run("forget", name="one more")
                client.run()
            memory = sum(each.memory_info().rss for each in (parent, *parent.children(recursive=True)))
    return figures | {"memory_mb": memory // 10**6}


if __name__ == "__main__":
    work, seed = Path(sys.argv[1]).resolve(), int(sys.argv[2]) if sys.argv[2:] else 3
    for count in COUNTS:
        library = work / f"library-{seed}-{count}"
        with tempfile.TemporaryDirectory() as folder:
            figures = teaching(library, count, seed, Path(folder)) | recognition(library, count, seed, Path(folder))
            print(json.dumps({"objects": count} | figures | daemon(library, seed, Path(folder))), flush=True)
