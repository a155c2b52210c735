"""`default` for depth against the Open3D peer, and against a library ten times the size.

usage: python benchmarks/tabletop.py peer DATASET...   (data sets of meshes and BOP scenes)
       python benchmarks/tabletop.py scale [EPISODES]

Found means the right name, with the points under 2 cm on average from where they belong, up to symmetry.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import nextview
from nextview import geometry
from nextview_drivers.replay.depth import BopRecording
from nextview_drivers.sim import Sim, SimSettings
from nextview_drivers.sim.table import Table

PEER_STEP = 15  # the peer answers every so many frames of a recording


def errors(library, answers, truth):
    """For each taught object that is there, the least error among the answers with its name."""
    shapes = {entry.name: geometry.Shape.of(library, entry) for entry in library.entries}
    return [
        min(
            [shapes[name].error(pose, np.array(each["pose"])) for name, pose in answers if name == each["object"]]
            or [(9, 9, 9)]
        )
        for each in truth
        if each["object"]
    ]


def summary(label, found, named, times_s, views=()):
    right = np.array([each for each in found if each[0] < 0.02]).reshape(-1, 3)
    _, shift_m, turn_deg = np.median(right, 0)
    print(
        f"{label}: found {len(right)} of {len(found)}; {named - len(right)} other names or poses; "
        f"median error {shift_m * 1e3:.1f} mm and {turn_deg:.1f} deg; {np.median(times_s):.3f} s a view"
        + (f"; views {np.mean(views):.1f}, at most {max(views)}" if views else ""),
        flush=True,
    )
    return np.median(times_s)


def ours(label, library, episodes):
    """`episodes` gives a recording or a rig, and a function for its truth."""
    recogniser, found, named, times_s, views = nextview.Recogniser(library, has_depth=True), [], 0, [], []
    for source, truth in episodes:
        decisions = nextview.identify(recogniser, source)
        answers = [(each.object, np.array(each.pose)) for each in decisions if each.object]
        found, named = found + errors(library, answers, truth()), named + len(answers)
        views.append(len(decisions[0].views))
        times_s.append(decisions[0].compute_s / views[-1])
    return summary(label, found, named, times_s, views)


def peer(*datasets):
    from open3d_peer import Peer

    for root in map(Path, datasets):
        truths = json.loads((root / "truth.json").read_text())
        with tempfile.TemporaryDirectory() as folder:
            library = nextview.teach(folder, root / "objects").library
            episodes = [(root / "recordings" / name, truth.copy) for name, truth in truths.items()]
            ours_s, other, found, named, times_s = (
                ours(f"{root.name}, default", library, episodes),
                Peer(library),
                [],
                0,
                [],
            )
            for name, truth in truths.items():
                recording = BopRecording(root / "recordings" / name, 0)
                for viewpoint in recording.setup.layout.viewpoints[::PEER_STEP]:
                    frame, started = recording.frame(viewpoint), time.perf_counter()
                    answers = list(other.identify(frame))
                    times_s.append(time.perf_counter() - started)
                    camera = np.eye(4) if viewpoint.world_from_camera is None else viewpoint.world_from_camera
                    found += errors(library, [(name, camera @ pose) for name, pose in answers], truth)
                    named += len(answers)
        print(f"{summary(f'{root.name}, peer', found, named, times_s) / ours_s:.0f} times faster than the peer")


def scale(episodes="20"):
    times_s = []
    for count in (10, 100):
        settings = SimSettings(scene="table", count=count, seed=1, real_time=False)
        camera = Sim(settings, nextview.DriverContext("sim"))
        with tempfile.TemporaryDirectory() as folder:
            library = nextview.teach(folder, *Table(settings).lessons()).library
            times_s.append(
                ours(f"{count} meshes", library, [(nextview.Rig("sim", camera), camera.truth)] * int(episodes))
            )
    print(f"{times_s[1] / times_s[0]:.1f} times as long for a view")


if __name__ == "__main__":
    {"peer": peer, "scale": scale}[sys.argv[1]](*sys.argv[2:])
