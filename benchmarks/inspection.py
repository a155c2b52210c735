"""Inspection on data sets, with its compute against a peer's; or the time of a good part on a simulated table.

    python benchmarks/inspection.py DATASET...     # each with objects/ or samples/, recordings/ and truth.json
    python benchmarks/inspection.py table [EPISODES]

The peer follows AnomalyDINO (Damm et al., 2024): nearest neighbours among 32 x 32 patches of DINOv2.
Only its time is taken here. Times are CPU seconds on one thread, so run it with OMP_NUM_THREADS=1.
"""

import asyncio
import collections
import json
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from moving import RIG, Charged

import nextview
from nextview import DriverContext, Frame, InspectionRequest, Recogniser, Rig, Sighting, Viewpoint
from nextview.evaluation.datasets import FAULTY_PARTS
from nextview.pipeline import loop
from nextview_drivers.sim import Sim, SimSettings
from nextview_plugins.extractors.dinov2 import Dinov2, Dinov2Settings

PEER_VIEWS = 3


def peer_s(library):
    """For one view, against the first object's photos."""
    extractor = Dinov2(Dinov2Settings(cells=32, layers=12), None)
    photos = sum(len(entry.photos) for entry in library.samples(library.names[0]))

    def patches():
        frame = Frame(library.photo(library.entries[0], 0))
        return extractor.extract(Sighting(frame, Viewpoint(0))).descriptors.reshape(-1, 384)

    bank, started_s = np.tile(patches(), (photos, 1)), time.process_time()
    for _ in range(PEER_VIEWS):
        (patches() @ bank.T).max(1)
    return (time.process_time() - started_s) / PEER_VIEWS


def ready(library):
    recogniser = Recogniser(library)
    for name in library.names:
        recogniser.smallest_fault_px(library.samples(name))
    return recogniser


def on_data(folder, library):
    if (folder / "objects").exists():
        nextview.teach(library, folder / "objects")
    for samples in folder.glob("samples/*"):
        nextview.teach(library, *sorted(samples.iterdir()), name=samples.name, add=True)
    recogniser, verdicts, views = ready(nextview.Library.open(library)), collections.Counter(), 0
    started_s = time.process_time()
    for case, (truth,) in json.loads((folder / "truth.json").read_text()).items():
        decision = nextview.inspect(recogniser, folder / "recordings" / case)
        verdicts[f"{'faulty' if truth['fault'] else 'good'} {decision.verdict}"] += 1
        views += len(decision.views)
    view_s, other_s = (time.process_time() - started_s) / views, peer_s(recogniser.library)
    times = {"view_ms": round(1000 * view_s), "peer_ms": round(1000 * other_s), "ratio": round(other_s / view_s, 1)}
    print(folder.name, json.dumps(dict(sorted(verdicts.items())) | times), flush=True)


async def on_the_table(episodes, library):
    """From the request until the decision, with perception's CPU time on the simulator's clock."""
    settings = SimSettings(**FAULTY_PARTS | RIG | {"seed": 11, "count": 10, "strangers": 0, "faulty": 0.4})
    recogniser = ready(nextview.teach(library, *Sim(settings, DriverContext("sim")).lessons()).library)
    sim, verdicts, good_s = Sim(settings, DriverContext("sim")), collections.Counter(), []
    async with Rig("sim", sim) as rig:
        for _ in range(episodes):
            asked_s, told_s = sim.now_s(), []
            [decision] = await loop.run(
                rig, Charged(recogniser, sim), InspectionRequest(), lambda _, told_s=told_s: told_s.append(sim.now_s())
            )
            fault = sim.truth()[0]["fault"]
            verdicts[f"{'faulty' if fault else 'good'} {decision.verdict}"] += 1
            good_s += [] if fault else [told_s[-1] - asked_s]
    times = dict(zip(("median_s", "p90_s", "most_s"), np.quantile(good_s, [0.5, 0.9, 1]).round(2), strict=True))
    print(json.dumps(dict(sorted(verdicts.items())) | times))


if __name__ == "__main__":
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as scratch:
        if sys.argv[1] == "table":
            asyncio.run(on_the_table(int(sys.argv[2]) if sys.argv[2:] else 60, scratch))
        else:
            for number, path in enumerate(sys.argv[1:]):
                on_data(Path(path), Path(scratch, str(number)))
