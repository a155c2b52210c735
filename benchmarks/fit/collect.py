"""Step 1 of fitting the verifier: search the worlds' episodes, and keep the comparisons.

usage: python benchmarks/fit/collect.py DATA WORK
"""

import pickle
import sys
from pathlib import Path

import cv2
import numpy as np
from worlds import VIEWS, cut_outs, kin, obstructed, recipes

from nextview import parallel_map, wrap_deg
from nextview_plugins.appearance import align
from nextview_plugins.appearance.catalogue import Catalogue
from nextview_plugins.appearance.compare import compare
from nextview_plugins.appearance.lessons import learn
from nextview_plugins.appearance.pyramid import Pyramid
from nextview_plugins.appearance.scan import Scan
from nextview_plugins.appearance.shortlist import Shortlist

CANDIDATES = 8  # for each episode
OWN = 3  # of those, at most so many of one entry


def decoded(data):
    image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    return np.ascontiguousarray(image[..., ::-1]) if image.ndim == 3 else image


def follow(catalogue, scans, angles, symmetry):
    """The best candidates of an episode, each in every view, and which views proposed each."""
    found = []
    for view, scan in enumerate(scans):
        rows, fits = scan.propose()
        yaws = catalogue.templates.angle_deg[rows] + fits[:, align.TURN] - angles[view]
        found += zip(-fits[:, align.SCORE], [view] * len(rows), rows, yaws, fits, strict=True)
    candidates = []
    for _, view, row, yaw, fit in sorted(found, key=lambda each: each[0]):
        entry = catalogue.owner[row]
        own = [each for each in candidates if each[0] == entry]
        same = [e for e in own if not symmetry[entry] or abs(wrap_deg(e[1] - yaw, 360 / symmetry[entry])) < 14]
        if same:
            same[0][3].setdefault(view, (row, fit))
        elif len(own) < OWN and len(candidates) < CANDIDATES:
            candidates.append((entry, yaw, fit[:3], {view: (row, fit)}))
    candidates += candidates[-1:] * (CANDIDATES - len(candidates))
    entries, yaws, hints = (np.array([each[part] for each in candidates]) for part in range(3))
    comparisons = []
    for view, scan in enumerate(scans):
        rows, fits = scan.seek(entries, yaws + angles[view], hints)
        for index, (*_, proposed) in enumerate(candidates):
            rows[index], fits[index] = proposed.get(view, (rows[index], fits[index]))
        comparisons.append(compare(catalogue.templates, rows, fits, scan.pyramid))
    return {
        "maps": np.stack([each.maps for each in comparisons], 1).astype(np.float16),
        "facts": np.stack([each.facts for each in comparisons], 1),
        "proposed": np.array([[view in each[3] for view in range(VIEWS)] for each in candidates]),
        "entries": entries,
        "yaws": yaws,
    }


def collect(job):
    path, (make, *arguments) = job
    if not path.exists():
        path.write_bytes(pickle.dumps(make(*arguments)))
    world = pickle.loads(path.read_bytes())
    lessons = [learn(sorted(spin), [decoded(spin[angle]) for angle in sorted(spin)]) for spin in world.spins.values()]
    catalogue, symmetry = (
        Catalogue.of([each.templates for each in lessons]),
        np.array([each.symmetry for each in lessons]),
    )
    shortlist, names, rows = Shortlist(catalogue.templates), np.array(list(world.spins)), []
    rng = np.random.default_rng(int(path.stem))
    for name, yaw, frames in world.episodes:
        photos = [decoded(frame) for frame in frames.values()]
        if rng.random() < world.obstructed:
            entry = list(world.spins).index(name) if name else rng.integers(len(names))
            boxes = catalogue.templates.box[catalogue.nearest(entry, yaw + np.array(list(frames), float))[0]]
            obstacles = [cut_outs()[index] for index in rng.choice(len(cut_outs()), 4)]
            photos = [obstructed(photo, box, obstacles, rng) for photo, box in zip(photos, boxes, strict=True)]
        row = follow(catalogue, [Scan(catalogue, shortlist, Pyramid(each)) for each in photos], list(frames), symmetry)
        entries, yaws = row.pop("entries"), row.pop("yaws")
        folds, right = symmetry[entries], names[entries] == name
        row["proposed"][~right & [kin(each) == kin(name or "") for each in names[entries]]] = False
        turned_right = (folds == 0) | (np.abs(wrap_deg(yaws - yaw, 360 / np.maximum(folds, 1))) < 18)
        facts = {"right": right, "turned_right": right & turned_right, "folds": np.where(folds, folds, 18)}
        rows.append(row | facts | {"taught": bool(name), "count": len(names), "untaught": world.untaught})
    np.savez(path.with_suffix(".npz"), **{key: np.array([row[key] for row in rows]) for key in rows[0]})


if __name__ == "__main__":
    data, work = map(Path, sys.argv[1:])
    work.mkdir(exist_ok=True)
    parallel_map(collect, [(work / f"{index:02}.pickle", recipe) for index, recipe in enumerate(recipes(data))])
