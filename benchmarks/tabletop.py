"""`default` for depth: against the Open3D peer, on simulated tables, and with a library ten times the size.

usage: python benchmarks/tabletop.py peer DATASET...   (data sets of meshes and BOP scenes)
       python benchmarks/tabletop.py tables MESHES [EPISODES]
       python benchmarks/tabletop.py scale [EPISODES]

Found means the right name, with the points under 2 cm on average from where they belong, up to symmetry.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import attrs
import numpy as np

import nextview
from nextview import geometry
from nextview_drivers.replay.depth import BopRecording
from nextview_drivers.sim import Sim, SimSettings
from nextview_drivers.sim.table import Table
from nextview_drivers.sim.table_settings import TableSettings

PEER_STEP = 15  # the peer answers every so many frames of a recording
FOUND_M, SAME_PLACE_M = 0.02, 0.05
EXACT = {"arm_error_m": 0, "arm_error_deg": 0}
TABLES = {
    "upright, exact arm": TableSettings(lying="upright", **EXACT),
    "any resting pose": TableSettings(),
    "piled": TableSettings(lying="piled"),
    "upright, flawed camera": TableSettings(lying="upright", flaws=1),
    "piled, flawed camera": TableSettings(lying="piled", flaws=1),
}


class Tally:
    """How some answers came out."""

    def __init__(self, library):
        self._shapes = {entry.name: geometry.Shape.of(library, entry) for entry in library.entries}
        self._errors, self._taught, self._strangers, self._wrong_poses, self._wrong_names = [], 0, 0, 0, 0
        self.times_s, self.views = [], []

    def add(self, answers, truth):
        """`answers` are names with poses. Each true object is paired with the nearest answer of its name."""
        left = list(answers)
        taught = [(each["object"], np.array(each["pose"])) for each in truth if each["object"] in self._shapes]
        for name, true_pose in taught:
            errors = {
                at: self._shapes[name].error(pose, true_pose) for at, (said, pose) in enumerate(left) if said == name
            }
            nearest = min(errors, key=lambda at: errors[at][1], default=None)
            if nearest is not None and errors[nearest][1] < SAME_PLACE_M:
                self._errors += [errors[nearest]] * (errors[nearest][0] < FOUND_M)
                self._wrong_poses += errors[nearest][0] >= FOUND_M
                del left[nearest]
        self._taught += len(taught)
        self._strangers += len(truth) - len(taught)
        self._wrong_names += len(left)

    def __str__(self):
        _, shift_m, turn_deg = np.median(np.reshape(self._errors, (-1, 3)), 0)
        return (
            f"found {len(self._errors)} of {self._taught}, beside {self._strangers} strangers; "
            f"{self._wrong_names} wrong names, {self._wrong_poses} wrong poses; "
            f"median error {shift_m * 1e3:.1f} mm and {turn_deg:.1f} deg; {np.median(self.times_s):.3f} s a view"
            + (f"; views {np.mean(self.views):.1f}, at most {max(self.views)}" if self.views else "")
        )


def ours(library, episodes):
    """`episodes` gives a recording or a rig, and a function for its truth."""
    recogniser, tally = nextview.Recogniser(library, has_depth=True), Tally(library)
    for source, truth in episodes:
        decisions = nextview.identify(recogniser, source)
        tally.add([(each.object, np.array(each.pose)) for each in decisions if each.object], truth())
        tally.views.append(len(decisions[0].views))
        tally.times_s.append(decisions[0].compute_s / tally.views[-1])
    return tally


def simulated(settings, episodes):
    camera = Sim(attrs.evolve(settings, scene="table", real_time=False), nextview.DriverContext("sim"))
    return [(nextview.Rig("sim", camera), camera.truth)] * int(episodes)


def peer(*datasets):
    from open3d_peer import Peer

    for root in map(Path, datasets):
        truths = json.loads((root / "truth.json").read_text())
        with tempfile.TemporaryDirectory() as folder:
            library = nextview.teach(folder, root / "objects").library
            episodes = [(root / "recordings" / name, truth.copy) for name, truth in truths.items()]
            own, theirs, other = ours(library, episodes), Tally(library), Peer(library)
            print(f"{root.name}, default: {own}", flush=True)
            for name, truth in truths.items():
                recording = BopRecording(root / "recordings" / name, 0)
                for viewpoint in recording.setup.layout.viewpoints[::PEER_STEP]:
                    frame, started = recording.frame(viewpoint), time.perf_counter()
                    answers = list(other.identify(frame))
                    theirs.times_s.append(time.perf_counter() - started)
                    camera = np.eye(4) if viewpoint.world_from_camera is None else viewpoint.world_from_camera
                    theirs.add([(name, camera @ pose) for name, pose in answers], truth)
        print(f"{root.name}, peer: {theirs}")
        print(f"{np.median(theirs.times_s) / np.median(own.times_s):.0f} times faster than the peer")


def tables(meshes, episodes="20"):
    """Each kind of table leaves another fifth of the meshes out of the library, and those are its strangers."""
    settings = SimSettings(meshes=(Path(meshes),), strangers=0)
    with tempfile.TemporaryDirectory() as folder:
        whole = nextview.teach(folder, *Table(settings).lessons()).library
        for index, (label, table) in enumerate(TABLES.items()):
            library = attrs.evolve(
                whole, entries=tuple(each for at, each in enumerate(whole.entries) if at % 5 != index)
            )
            laid = simulated(attrs.evolve(settings, seed=20 + index, table=table), episodes)
            print(f"{label}: {ours(library, laid)}", flush=True)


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
    {"peer": peer, "tables": tables, "scale": scale}[sys.argv[1]](*sys.argv[2:])
