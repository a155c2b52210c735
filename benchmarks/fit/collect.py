"""Searches the worlds' episodes as a run would, and keeps the measures of each one's best candidates.

No fitted weight takes part: candidates are chosen by the matcher, by their promise and by the truth.
"""

import pickle

import cv2
import numpy as np
from worlds import cut_outs, kin, obstructed

from nextview import Cells, Context, Entry, Frame, Library, Photo, Sighting, Viewpoint, encode_image, wrap_deg
from nextview_plugins.likelihoods.appearance.close_ups import CloseUpCache
from nextview_plugins.likelihoods.appearance.comparison import Comparer, View, promise
from nextview_plugins.matchers.templates.frame_search import FrameSearch
from nextview_plugins.matchers.templates.template_cache import TemplateCache

CANDIDATES = 5  # for each episode
OWN = 2  # of those, at most so many of one entry
EXTRACTORS = "dinov2", "colour-edges"


def decoded(data):
    image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    return np.ascontiguousarray(image[..., ::-1]) if image.ndim == 3 else image


def stored(folder, spins, read):
    if not Library.open(folder, missing_ok=True).entries:
        with Library.changing(folder) as change:
            for name, spin in spins.items():
                files = {f"{angle}.png": encode_image(read(spin[angle])) for angle in sorted(spin)}
                change.add(Entry("0", name, photos=tuple(map(Photo, files, sorted(spin)))), files)
    return Library.open(folder)


def follow(comparer, views, truth):
    """An episode's best candidates, as (entry, yaw, comparisons by view)."""
    templates, found = comparer.cache.templates, []

    def near(entry, yaw, other):
        return templates.same_yaw(entry, yaw, other)

    def true(entry, yaw, _):
        return entry == truth[0] and near(entry, yaw, truth[1])

    proposed = [(k, each) for k, view in enumerate(views) for each in comparer.first(view, *view.search.propose())]
    for number, each in sorted(proposed, key=lambda pair: -merit(pair[1])):
        entry, yaw = each.entry, each.shows_deg - views[number].angle_deg
        if same := [other for other in found if other[0] == entry and near(entry, yaw, other[1])]:
            same[0][2].setdefault(number, each)
        else:
            found.append((entry, yaw, {number: each}))
    kept = []
    for each in sorted(found, key=lambda each: (true(*each), sum(map(merit, each[2].values()))))[::-1]:
        if len(kept) < CANDIDATES and sum(other[0] == each[0] for other in kept) < OWN:
            kept.append(each)
    own = [set(each[2]) for each in kept]
    for number, view in enumerate(views):
        if wanted := [each for each in kept if number not in each[2]]:
            sought = [(entry, yaw + view.angle_deg, next(iter(seen.values())).fit[:3]) for entry, yaw, seen in wanted]
            for (_, _, seen), each in zip(
                wanted, comparer.sought(view, *map(np.array, zip(*sought, strict=True))), strict=True
            ):
                if each:
                    seen[number] = each
    return [
        {
            "entry": entry,
            "true": true(entry, yaw, seen),
            "proposed": proposers,
            "symmetry": templates.symmetry[entry],
            "looks": {
                k: each.measures
                | {
                    "yaw error": wrap_deg(
                        each.shows_deg - views[k].angle_deg - truth[1], 360 / (templates.symmetry[entry] or 1)
                    ),
                    "maps": each.maps.astype(np.float16),
                }
                for k, each in seen.items()
            },
        }
        for (entry, yaw, seen), proposers in zip(kept, own, strict=True)
    ]


def merit(comparison):
    return (promise(comparison.laid) + 2 * (1 - comparison.measures["pair distance"])) ** 4


def collect(job):
    path, (painting, make, *arguments) = job
    if path.with_suffix(".measures").exists():
        return
    if not path.with_suffix(".world").exists():
        path.with_suffix(".world").write_bytes(pickle.dumps(make(*arguments)))
    world, rng = pickle.loads(path.with_suffix(".world").read_bytes()), np.random.default_rng(list(path.name.encode()))
    paint = painting and painting(rng)

    def read(data):
        image = decoded(data)
        return paint(image) if paint and image.ndim == 3 else image

    context = Context(stored(path, world.spins, read))
    cache, names, rows = TemplateCache.of(context), context.library.names, []
    features = [context.features(name, Cells) for name in EXTRACTORS]
    comparers = [Comparer(cache, CloseUpCache(context.library, cache, each), each) for each in features]
    for number, (name, yaw, frames) in enumerate(world.episodes):
        photos, entry = list(map(read, frames.values())), names.index(name) if name else None
        if rng.random() < world.obstructed:
            shown = cache.templates.nearest(
                entry if name else rng.integers(len(names)), yaw + np.array(list(frames), float)
            )
            obstacles = [cut_outs()[index] for index in rng.choice(len(cut_outs()), 4)]
            photos = [
                obstructed(*pair, obstacles, rng) for pair in zip(photos, cache.templates.box[shown[0]], strict=True)
            ]
        sightings = [Sighting(Frame(photo), Viewpoint(0, angle)) for angle, photo in zip(frames, photos, strict=True)]
        # Every third episode is measured with the built-in extractor too.
        for comparer in comparers[: 1 + (number % 3 == 0)]:
            views = [View(each.viewpoint.angle_deg, FrameSearch.of(cache, each), each) for each in sightings]
            candidates = follow(comparer, views, (entry, yaw))
            for each in candidates:
                each["right"], each["kin"] = each["entry"] == entry, kin(names[each["entry"]]) == kin(name or "")
            rows.append(
                {
                    "number": number,
                    "name": name,
                    "extractor": comparer.features.plugin.name,
                    "clutter": [view.clutter for view in views],
                    "candidates": candidates,
                }
            )
    path.with_suffix(".measures").write_bytes(pickle.dumps(rows))
