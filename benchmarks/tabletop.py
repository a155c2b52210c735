"""`default` for depth: on real frames, against the Open3D peer, and on simulated scenes.

usage: python benchmarks/tabletop.py real DATA         (the folder that holds real-depth, ycb-frames and ycb-tables)
       python benchmarks/tabletop.py peer DATASET...   (data sets of meshes and BOP scenes)
       python benchmarks/tabletop.py tables MESHES [EPISODES]
       python benchmarks/tabletop.py parts [EPISODES]
       python benchmarks/tabletop.py scale [EPISODES]

Times are CPU times. A pose is wrong if its points are 2 cm or more on average from where they belong, up to symmetry.
"""

import asyncio
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import attrs
import numpy as np
import trimesh
from scipy.spatial import KDTree

import nextview
from nextview import geometry
from nextview.evaluation.episodes import Truth
from nextview.evaluation.scoring import score
from nextview_drivers.replay.depth import BopRecording
from nextview_drivers.sim import Sim, SimSettings
from nextview_drivers.sim.machined import machined
from nextview_drivers.sim.table import Table
from nextview_drivers.sim.table_settings import TableSettings

PEER_STEP = 15  # the peer answers every so many frames of a recording
REPEATS = 8  # of each recording in one command, whose start is then taken off
OWN_M = 0.009  # a pixel this near to a true object is its own
EXACT = {"arm_error_m": 0, "arm_error_deg": 0}
TABLES = {
    "upright, exact arm": TableSettings(lying="upright", **EXACT),
    "any resting pose": TableSettings(),
    "piled": TableSettings(lying="piled"),
    "upright, flawed camera": TableSettings(lying="upright", flaws=1),
    "piled, flawed camera": TableSettings(lying="piled", flaws=1),
    "shelf, flawed camera": TableSettings(support="shelf", flaws=1),
    "bin of 12, flawed camera": TableSettings(support="bin", objects=12, flaws=1),
}


class Tally:
    """How some answers came out, as `nextview evaluate` scores them."""

    def __init__(self, library):
        self._shapes = {entry.name: geometry.Shape.of(library, entry) for entry in library.entries}
        self._scores, self._outcomes, self.times_s, self.firsts_s, self.views = [], [], [], [], []

    def add(self, decisions, truth):
        truths = [
            Truth(each["object"] if each["object"] in self._shapes else None, pose=each["pose"]) for each in truth
        ]
        self._scores += score(truths, decisions, {}, self._shapes.get)
        self._outcomes += [each.outcome for each in decisions]

    def __str__(self):
        taught, results = (
            [each for each in self._scores if each.kind == "taught"],
            [each.result for each in self._scores],
        )
        errors = [
            (each.position_error_m * 1e3, each.rotation_error_deg)
            for each in taught
            if each.rotation_error_deg is not None
        ]
        return (
            f"named {sum(each.named for each in taught)} of {len(taught)}, "
            f"and guessed {sum(each.guessed and not each.named for each in taught)} more; "
            + ", ".join(f"{results.count(each)} {each}" for each in ("wrong name", "wrong pose", "no pose"))
            + "; "
            + ", ".join(f"{self._outcomes.count(each)} {each}" for each in ("unknown", "undecided", "empty"))
            + ("; median error {:.1f} mm and {:.1f} deg".format(*np.median(errors, 0)) if errors else "")
            + f"; {np.median(self.times_s):.2f} s a view"
            + (f", and {np.median(self.firsts_s):.2f} s for the first" if self.firsts_s else "")
            + (f"; views {np.mean(self.views):.1f}, at most {max(self.views)}" if self.views else "")
        )


def ours(library, episodes, alter=lambda frame, truth: frame):
    """`episodes` gives a recording or a rig, and a function for its truth."""
    recogniser, tally = nextview.Recogniser(library, has_depth=True), Tally(library)

    async def run(rig, truth):
        async with rig:
            search, spent_s = recogniser.search(await rig.begin(), nextview.Request()), 0.0
            step = search.begin()
            while step.move:
                reached = await rig.move(step.move)
                frame, started_s = alter(await rig.capture(reached), truth()), time.process_time()
                step = search.observe(frame, reached)
                spent_s += time.process_time() - started_s
                tally.firsts_s += [spent_s] * (len(search.state.visited) == 1)
            tally.add(step.decisions, truth())
            tally.views.append(len(search.state.visited))
            tally.times_s.append(spent_s / tally.views[-1])

    for source, truth in episodes:
        asyncio.run(run(source if isinstance(source, nextview.Rig) else nextview.Rig.replaying(source), truth))
    return tally


def recorded(root):
    return [
        (root / "recordings" / name, truth.copy)
        for name, truth in json.loads((root / "truth.json").read_text()).items()
    ]


def real(data):
    def blind(frame, truth):
        return attrs.evolve(frame, colour=None)

    def cut_out(frame, truth):
        own = [
            geometry.apply(
                np.array(each["pose"]),
                geometry.Shape.of(ycb, ycb.entries[ycb.names.index(each["object"])]).field.points,
            )
            for each in truth
        ]
        keep = (
            KDTree(np.vstack(own)).query(
                geometry.back_project(frame.depth_m, frame.intrinsics), distance_upper_bound=OWN_M
            )[0]
            < OWN_M
        )
        return attrs.evolve(frame, depth_m=frame.depth_m * keep, colour=frame.colour * keep[..., None])

    frames, sets = Path(data, "ycb-frames"), [Path(data, "ycb-tables"), *sorted(Path(data, "real-depth").glob("*/"))]
    with tempfile.TemporaryDirectory() as folder:
        ycb = nextview.teach(Path(folder, "ycb"), frames / "objects").library
        print(f"ycb-frames: {ours(ycb, recorded(frames))}")
        print(f"ycb-frames without colour: {ours(ycb, recorded(frames), blind)}")
        print(f"ycb-frames, only the objects' pixels: {ours(ycb, recorded(frames), cut_out)}")
        for root in sets:
            own = (root / "objects").is_dir()
            library = nextview.teach(Path(folder, root.name), root / "objects").library if own else ycb
            print(f"{root.name}: {ours(library, recorded(root))}", flush=True)


def simulated(settings, episodes):
    camera = Sim(attrs.evolve(settings, scene="table", real_time=False), nextview.DriverContext("sim"))
    return [(nextview.Rig("sim", camera), camera.truth)] * int(episodes)


def command_s(library, recordings):
    """The CPU time of one `nextview identify`, from outside, and how many views it took."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    words = [sys.executable, "-m", "nextview", "identify", library.path, *recordings, "--json"]
    decisions = map(json.loads, subprocess.run(words, check=True, capture_output=True).stdout.splitlines())
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    views = {each["source"]: len(each["views"]) for each in decisions}
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, sum(
        views[each.name] for each in recordings
    )


def peer(*datasets):
    from open3d_peer import Peer

    for root in map(Path, datasets):
        with tempfile.TemporaryDirectory() as folder:
            library, episodes = nextview.teach(folder, root / "objects").library, recorded(root)
            theirs, other, paths = Tally(library), Peer(library), [path for path, _ in episodes]
            print(f"{root.name}, default: {ours(library, episodes)}", flush=True)
            (once_s, views), (often_s, _) = command_s(library, paths), command_s(library, paths * REPEATS)
            for path, truth in episodes:
                recording = BopRecording(path, 0)
                for viewpoint in recording.setup.layout.viewpoints[::PEER_STEP]:
                    started_s = time.process_time()
                    answers = list(other.identify(recording.frame(viewpoint)))
                    theirs.times_s.append(time.process_time() - started_s)
                    camera = np.eye(4) if viewpoint.world_from_camera is None else viewpoint.world_from_camera
                    theirs.add(
                        [
                            nextview.Decision("", at, "identified", name, 1, pose=(camera @ pose).tolist())
                            for at, (name, pose) in enumerate(answers)
                        ],
                        truth(),
                    )
        view_s = (often_s - once_s) / (views * (REPEATS - 1))
        print(f"{root.name}, peer: {theirs}")
        print(f"the command: {once_s - views * view_s:.1f} s to start, then {view_s:.3f} s a view")
        print(f"{np.mean(theirs.times_s) / view_s:.0f} times faster than the peer")


def tables(meshes, episodes="20"):
    """Each kind of table leaves another fifth of the meshes out of the library, and those are its strangers."""
    settings = SimSettings(meshes=(Path(meshes),), strangers=0)
    with tempfile.TemporaryDirectory() as folder:
        whole = nextview.teach(folder, *Table(settings).lessons()).library
        for index, (label, table) in enumerate(TABLES.items()):
            library = attrs.evolve(
                whole, entries=tuple(each for at, each in enumerate(whole.entries) if at % 5 != index % 5)
            )
            laid = simulated(attrs.evolve(settings, seed=20 + index, table=table), episodes)
            print(f"{label}: {ours(library, laid)}", flush=True)


def parts(episodes="5"):
    """Colourless parts under a good camera; and the time for a full bin, against that for a table."""
    good = {"distance_m": 0.4, "noise_m": 0.0005, **EXACT}
    kinds = {
        "M10 bolts": (0, TableSettings(objects=4, **good)),
        "3 mm brackets": (1, TableSettings(objects=4, **good)),
        "a table of 5 flanges": (3, TableSettings(distance_m=0.7, noise_m=0.001, **EXACT)),
        "a bin of 16 flanges": (3, TableSettings(objects=16, support="bin", distance_m=0.7, noise_m=0.001, **EXACT)),
    }
    for label, (index, table) in kinds.items():
        with tempfile.TemporaryDirectory() as folder:
            surface, mesh = machined(1, index).model.surface, Path(folder, "part.ply")
            trimesh.Trimesh(surface.vertices, surface.faces).export(mesh)
            settings = SimSettings(meshes=(mesh,), strangers=0, seed=1, table=table)
            library = nextview.teach(Path(folder, "library"), *Table(settings).lessons()).library
            print(f"{label}: {ours(library, simulated(settings, episodes))}", flush=True)


def scale(episodes="20"):
    times_s = []
    for count in (10, 100):
        settings = SimSettings(count=count, seed=1)
        with tempfile.TemporaryDirectory() as folder:
            library = nextview.teach(folder, *Table(settings).lessons()).library
            tally = ours(library, simulated(settings, episodes))
        print(f"{count} meshes: {tally}", flush=True)
        times_s.append(np.median(tally.times_s))
    print(f"{times_s[1] / times_s[0]:.1f} times as long for a view")


if __name__ == "__main__":
    {"real": real, "peer": peer, "parts": parts, "tables": tables, "scale": scale}[sys.argv[1]](*sys.argv[2:])
