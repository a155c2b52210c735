"""Step 1 of fitting the verifier: search the worlds' episodes, and keep the comparisons.

usage: python benchmarks/fit/collect.py DATA WORK
"""

import collections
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
from nextview_plugins.appearance.verifier import verify

CANDIDATES = 6  # for each episode
OWN = 2  # of those, at most so many of one entry

Look = collections.namedtuple("Look", "view ratio yaw row fit maps facts")


def decoded(data):
    image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    return np.ascontiguousarray(image[..., ::-1]) if image.ndim == 3 else image


def follow(catalogue, scans, angles, symmetry, truth):
    """An episode's best candidates by the present verifier, each in every view, and which views proposed each."""
    looks = []
    for view, scan in enumerate(scans):
        rows, fits = scan.propose()
        comparison = compare(catalogue, rows, fits, scan.pyramid)
        ratios, yaws = verify(comparison)[0], catalogue.angle_deg[rows] + fits[:, align.TURN] - angles[view]
        looks += map(Look, [view] * len(rows), ratios, yaws, rows, fits, comparison.maps, comparison.facts)

    def near(entry, yaw, other):
        return not symmetry[entry] or abs(wrap_deg(yaw - other, 360 / symmetry[entry])) < 16

    found = []  # (entry, its best look, its looks by view)
    for look in sorted(looks, key=lambda look: -look.ratio):
        entry = catalogue.owner[look.row]
        if same := [each for each in found if each[0] == entry and near(entry, look.yaw, each[1].yaw)]:
            same[0][2].setdefault(look.view, look)
        else:
            found.append((entry, look, {look.view: look}))

    def true(entry, best, _):
        return entry == truth[0] and near(entry, best.yaw, truth[1])

    kept = []
    for each in sorted(found, key=lambda each: (true(*each), sum(look.ratio + 0.5 for look in each[2].values())))[::-1]:
        if len(kept) < CANDIDATES and sum(other[0] == each[0] for other in kept) < OWN:
            kept.append(each)
    proposed = np.zeros((CANDIDATES, VIEWS), bool)
    proposed[: len(kept)] = [[view in own for view in range(VIEWS)] for _, _, own in kept]
    kept += kept[-1:] * (CANDIDATES - len(kept))
    for view, scan in enumerate(scans):
        if wanted := [each for each in kept if view not in each[2]]:
            sought = [(entry, best.yaw, best.fit[:3]) for entry, best, _ in wanted]
            entries, yaws, hints = map(np.array, zip(*sought, strict=True))
            rows, fits = scan.seek(entries, yaws + angles[view], hints)
            comparison = compare(catalogue, rows, fits, scan.pyramid)
            for index, (_, _, own) in enumerate(wanted):
                own[view] = Look(view, 0, 0, rows[index], fits[index], comparison.maps[index], comparison.facts[index])

    def stacked(name):
        return np.array([[getattr(own[view], name) for view in range(VIEWS)] for _, _, own in kept])

    boxes = catalogue.box[stacked("row")]
    boxes[..., :2] += stacked("fit")[..., :2]
    return {
        "maps": stacked("maps").astype(np.float16),
        "facts": stacked("facts"),
        "boxes": boxes,
        "proposed": proposed,
        "entries": np.array([entry for entry, _, _ in kept]),
        "turned_right": np.array([true(*each) for each in kept]),
    }


def collect(job):
    path, (painting, make, *arguments) = job
    if not path.exists():
        path.write_bytes(pickle.dumps(make(*arguments)))
    world, rng = pickle.loads(path.read_bytes()), np.random.default_rng(int(path.stem))
    paint = painting and painting(rng)

    def read(data):
        image = decoded(data)
        return paint(image) if paint and image.ndim == 3 else image

    lessons = [learn(sorted(spin), [read(spin[angle]) for angle in sorted(spin)]) for spin in world.spins.values()]
    catalogue, symmetry = Catalogue.of([each.templates for each in lessons]), np.array([e.symmetry for e in lessons])
    shortlist, names, rows = Shortlist(catalogue), np.array(list(world.spins)), []
    for name, yaw, frames in world.episodes:
        photos, entry = list(map(read, frames.values())), list(world.spins).index(name) if name else None
        if rng.random() < world.obstructed:
            shown = catalogue.nearest(entry if name else rng.integers(len(names)), yaw + np.array(list(frames), float))
            obstacles = [cut_outs()[index] for index in rng.choice(len(cut_outs()), 4)]
            photos = [obstructed(*pair, obstacles, rng) for pair in zip(photos, catalogue.box[shown[0]], strict=True)]
        scans = [Scan(catalogue, shortlist, Pyramid(each)) for each in photos]
        row = follow(catalogue, scans, list(frames), symmetry, (entry, yaw))
        folds, right = symmetry[row["entries"]], row["entries"] == entry
        row["proposed"][~right & [kin(each) == kin(name or "") for each in names[row["entries"]]]] = False
        row |= {"right": right, "folds": np.where(folds, folds, 18), "taught": bool(name)}
        rows.append(row | {"count": world.stands_for or len(names), "thinned": bool(world.stands_for)})
    np.savez(path.with_suffix(".npz"), **{key: np.array([row[key] for row in rows]) for key in rows[0]})


if __name__ == "__main__":
    data, work = map(Path, sys.argv[1:])
    work.mkdir(exist_ok=True)
    parallel_map(collect, [(work / f"{index:02}.pickle", recipe) for index, recipe in enumerate(recipes(data))])
