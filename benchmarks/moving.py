"""Runs and teaching on the move, against stopping for each view, on the same simulated episodes.

usage: python benchmarks/moving.py SET [EPISODES [SIM_SETTING=VALUE ...]]
       python benchmarks/moving.py dense [EPISODES]

The table and the camera run on the simulator's own clock. To that, each view adds the CPU time that perception really
took for it, while the table turns on. So neither rendering nor other programs count.
"""

import asyncio
import json
import sys
import tempfile
import time

import attrs
import numpy as np

import nextview
from nextview import DriverContext, Request, Rig
from nextview.core.motion import MOST_BLUR_DEG, MOST_SKEW_DEG
from nextview.pipeline import loop
from nextview.rig.spin import spin
from nextview_drivers.sim import Sim, SimSettings, Turntable

RIG = {"speed_deg_s": 180, "acceleration_deg_s2": 720, "settle_s": 0.3, "fps": 30, "real_time": False, "view_s": 0}
SETS = {
    "look-alikes": {"objects": "look-alikes", "strangers": 0},
    "strangers": {"strangers": 1},
    "relatives": {"objects": "look-alikes", "strangers": 1, "relatives": 1},
    "household": {"strangers": 0},
    "parts": {"objects": "parts"},
}


@attrs.define
class Charged(loop.InThread):
    sim: Sim

    async def observe(self, frame, viewpoint, last):
        started_s = time.process_time()
        step = self._search.observe(frame, viewpoint, last)
        self.sim.clock.spend(time.process_time() - started_s)
        return step


def judged(decision, truth):
    """`right`, `undecided`, `wrong name` or `missed`; and whether a yaw that it gives is over 15 degrees out."""
    if decision.outcome == "undecided":
        return "undecided", False
    if decision.object != truth["object"] or decision.outcome == "empty":
        return "wrong name" if decision.object else "missed", False
    period_deg = 360 / (truth["symmetry"] or 1)
    given = decision.yaw_deg is not None and truth["symmetry"]
    return "right", bool(given and abs(nextview.wrap_deg(decision.yaw_deg - truth["yaw_deg"], period_deg)) > 15)


async def runs(settings, recogniser, episodes, on_the_move, request=None):
    sim, rows, told_s = Sim(settings, DriverContext("sim")), [], []
    async with Rig("sim", sim, on_the_move=on_the_move) as rig:
        for _ in range(episodes):
            asked_s, sure_s = sim.now_s(), []
            [decision] = await loop.run(
                rig, Charged(recogniser, sim), request or Request(), lambda _, sure_s=sure_s: sure_s.append(sim.now_s())
            )
            rows.append((*judged(decision, sim.truth()[0]), len(decision.views), sim.now_s() - asked_s))
            told_s.append(sure_s[-1] - asked_s)
    results, astray, views, done_s = zip(*rows, strict=True)
    counts = {each: results.count(each) for each in ("right", "undecided", "missed", "wrong name")}
    means = {"views": views, "decision_s": told_s, "done_s": done_s}
    return counts | {"yaws_out": sum(astray)} | {name: round(float(np.mean(each)), 2) for name, each in means.items()}


async def lessons(settings, on_the_move):
    """Every object at the angles and the speeds of one teaching spin; and that spin's time."""
    sim, world = Sim(attrs.evolve(settings, occluders=0), DriverContext("sim")), Turntable(settings)
    async with Rig("sim", sim, on_the_move=on_the_move) as rig:
        angles_deg = (await spin(rig, "thing")).source.photos
    speeds = {at.label: at.speed_deg_s for _, at in rig.moves}
    stages = map(world.teaching_spin, range(settings.count))
    return sim.now_s(), [
        nextview.Source(
            stage.placed[0].thing.name, {at: nextview.encode_image(stage.photo(at, speeds[at])) for at in angles_deg}
        )
        for stage in stages
    ]


async def compare(settings, episodes, scratch):
    found = []
    for on_the_move in (False, True):
        spin_s, sources = await lessons(settings, on_the_move)
        recogniser = nextview.Recogniser(nextview.teach(f"{scratch}/{on_the_move}", *sources).library)
        await runs(attrs.evolve(settings, first_episode=10_000), recogniser, 2, True)  # loads and compiles
        found.append(await runs(settings, recogniser, episodes, on_the_move) | {"spin_s": round(spin_s, 2)})
        print("on the move" if on_the_move else "stopping   ", json.dumps(found[-1]), flush=True)
    print("ratios", {key: round(found[1][key] / found[0][key], 2) for key in ("decision_s", "done_s", "spin_s")})


async def dense(episodes, library):
    """Look-alikes, half of them never taught, at the limits of blur. A slow table offers a frame every 4 degrees,
    and a planner takes them all, up to thirty."""
    slow = {"speed_deg_s": 30, "step_deg": 4, "exposure_s": MOST_BLUR_DEG / 30, "readout_s": MOST_SKEW_DEG / 30}
    settings = SimSettings(**RIG | slow | {"objects": "look-alikes", "strangers": 0.5, "relatives": 1, "seed": 2})
    settings = attrs.evolve(settings, settle_s=3)  # so that stopping is never quicker
    taught = nextview.teach(library, *Sim(settings, DriverContext("sim")).lessons()).library
    recogniser = nextview.Recogniser(taught, nextview.MethodChoice("default", {"planner": {"name": "sweep"}}))
    print(json.dumps(await runs(settings, recogniser, episodes, True, Request(max_views=30))))


if __name__ == "__main__":
    name, episodes, *changes = sys.argv[1:] if len(sys.argv) > 2 else (sys.argv[1], "100")
    changed = {key: json.loads(value) for key, value in (change.split("=") for change in changes)}
    with tempfile.TemporaryDirectory() as scratch:
        if name == "dense":
            asyncio.run(dense(int(episodes), scratch))
        else:
            asyncio.run(compare(SimSettings(**{"seed": 2} | RIG | SETS[name] | changed), int(episodes), scratch))
