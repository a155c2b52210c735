"""The experiment of Atanasov et al.: the tree's confusion matrix (Fig. 2), and static against active (Fig. 3).

usage: python benchmarks/second_paper.py [MESHES] [--object NAME] [--library FOLDER] [--scenes N] [--starts N]

MESHES is a folder such as the paper's own models. Left out, twelve objects are generated. Fourteen scenes of five
objects hold each hypothesis ten times, and every object is approached from 25 starts. As in the paper, segmentation
is taken to be right. Each episode runs in the ordinary loop.
"""

import argparse
import functools
import tempfile
from pathlib import Path

import attrs
import numpy as np

import nextview
from nextview import Frame, Layout, MethodChoice, Plugin, Recogniser, Region, Request, Rig, Setup, geometry
from nextview.render import Scene
from nextview_drivers.sim import SimSettings
from nextview_drivers.sim.table import Table
from nextview_plugins.extractors.fpfh import Fpfh, FpfhSettings
from nextview_plugins.papers.atanasov import sensor
from nextview_plugins.papers.atanasov.likelihood import TreeSettings
from nextview_plugins.papers.atanasov.matcher import TEMPLATES, Detector, DetectorSettings
from nextview_plugins.papers.atanasov.observations import SPHERE, YAWS_DEG

SCENES, OBJECTS = 14, 5
POLICIES = ("static", "greedy", "pomdp")


@attrs.frozen(eq=False)
class Segmented(Frame):
    region: Region | None = None


class Given:
    """A tracker that is handed the right segmentation."""

    def __init__(self, settings, context):
        pass

    def locate(self, frame, viewpoint, state):
        return [frame.region]


class Remembered(Fpfh):
    """Every start and policy meets the same clouds, so each is described once."""

    def __init__(self, settings, context):
        super().__init__(settings, context)
        self._known = {}

    def extract(self, sighting):
        key = hash(sighting.region.points_m.tobytes())
        if key not in self._known:
            self._known[key] = super().extract(sighting)
        return self._known[key]


@attrs.define
class Viewsphere:
    """A camera, and its positioner, on the sphere round one object."""

    sightings: list
    start: int
    has_depth = True

    async def open(self):
        pass

    close = halt = open

    @property
    def positioner(self):
        return self

    async def next_scene(self):
        return Setup(self.layout(), has_depth=True)

    def layout(self):
        return Layout.sphere(np.array([each.viewpoint.world_from_camera for each in self.sightings]), start=self.start)

    async def move(self, viewpoint):
        return viewpoint

    async def capture(self, viewpoint, after_s):
        return Segmented(np.zeros((1, 1), np.uint8), region=self.sightings[viewpoint.index].region)


def registry():
    remembered = Plugin("extractor", "remembered", Remembered, FpfhSettings)
    return nextview.Registry.installed(Plugin("tracker", "given", Given), remembered)


def run_scenes(library, tree, name, starts, scenes):
    """(policy, truth, decision, views, path) for every episode of some scenes. Hypothesis 0 is the null."""
    models = [sensor.standing(geometry.Surface.load(library.folder(each) / each.surface)) for each in library.entries]
    wanted, rows = library.names.index(name), []
    changes = {"tracker": {"name": "given"}, "likelihood": tree}
    recognisers = [
        Recogniser(library, MethodChoice("tree-pomdp", changes | {"planner": {"policy": each}}), registry=registry())
        for each in POLICIES
    ]
    for recogniser in recognisers:
        recogniser.likelihood, recogniser.refiner = recognisers[0].likelihood, None
    truths = np.random.default_rng(2).permutation(np.arange(SCENES * OBJECTS) % 7).reshape(SCENES, OBJECTS)
    for index in scenes:
        rng = np.random.default_rng([3, index])
        others = rng.choice(np.delete(np.arange(len(models)), wanted), OBJECTS)
        chosen = [models[wanted if truth else other] for truth, other in zip(truths[index], others, strict=True)]
        yaws_deg = [YAWS_DEG[truth - 1] if truth else rng.uniform(0, 360) for truth in truths[index]]
        scene = Scene(bodies := sensor.placed(chosen, yaws_deg, rng))
        for body, ((model, pose), truth) in enumerate(zip(bodies, truths[index], strict=True)):
            views = [sensor.sense(scene, body, model, each, rng) for each in sensor.cameras(model, SPHERE, pose[:3, 3])]
            # The search would never begin on an object that it cannot see.
            for start in rng.permutation([at for at, each in enumerate(views) if len(each.region.points_m)])[:starts]:
                for policy, recogniser in enumerate(recognisers):
                    camera = Viewsphere(views, start)
                    [decision] = nextview.identify(recogniser, Rig("", camera), request=Request(interest=(name,)))
                    said = 1 + round(decision.yaw_deg / 60) if decision.object else 0
                    rows.append((policy, truth, said, len(decision.views), np.radians(decision.travel_deg)))
    return rows


def print_matrix(title, labels, counts):
    print(f"\n{title}\n{'':14}" + "".join(f"{label[:5]:>6}" for label in labels))
    for label, row in zip(labels, 100 * counts / np.maximum(counts.sum(0), 1), strict=True):
        print(f"{label[:14]:14}" + "".join(f"{share:6.0f}" for share in row))
    print(f"right: {100 * np.trace(counts) / counts.sum():.1f}%")


def tree_confusion(library, tree):
    """The paper's queries are the templates themselves. Each is also taken again, with new noise."""
    detector = Detector(
        DetectorSettings(tree["extractor"], clutter=tree["clutter"]), nextview.Context(library, registry())
    )
    labels = [*library.names, "heap", "group"][: len(detector.models)]
    own, fresh, rng = *np.zeros((2, len(labels), len(labels))), np.random.default_rng(4)
    for index, model in enumerate(detector.models.meshes()):
        scene = Scene([(model, np.eye(4))])
        for view, camera in enumerate(sensor.cameras(model, TEMPLATES)):
            [same] = detector.retrieve(detector.documents[index * len(TEMPLATES) + view])
            [again] = detector.match(sensor.sense(scene, 0, model, camera, rng), None)
            own[same.template // len(TEMPLATES), index] += 1
            fresh[again.template // len(TEMPLATES), index] += 1
    print_matrix("The tree, on its own templates (% of each column's true class)", labels, own)
    print_matrix("The tree, on the same views with new noise", labels, fresh)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("meshes", nargs="?", type=Path)
    parser.add_argument("--object", help="the object of interest; handlebottle, or else the least symmetric")
    parser.add_argument("--library", type=Path, help="keeps the tree and what was learnt, for the next run")
    parser.add_argument(
        "--scenes", type=int, default=TreeSettings().scenes, help="for each hypothesis; the paper has 50"
    )
    parser.add_argument("--starts", type=int, default=25)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, nextview.workers():
        library = nextview.Library.open(options.library or folder, missing_ok=True)
        if not library.entries:
            sources = [options.meshes] if options.meshes else Table(SimSettings()).lessons()
            library = nextview.teach(library.path, *sources).library
        twins = {entry.name: len(geometry.Shape.of(library, entry).twins) for entry in library.entries}
        name = options.object or ("handlebottle" if "handlebottle" in twins else min(twins, key=twins.get))
        clutter = tuple(each for each in ("apples", "vases") if each in twins)
        tree = {"extractor": "remembered", "clutter": clutter, "scenes": options.scenes}
        tree_confusion(library, tree)
        task = functools.partial(run_scenes, library, tree, name, options.starts)
        rows = task([0]) + [
            row for part in nextview.parallel_map(task, np.array_split(range(1, SCENES), 2)) for row in part
        ]
    for policy, title in enumerate(POLICIES):
        _, truth, said, views, path_m = np.array([row for row in rows if row[0] == policy]).T
        counts = np.histogram2d(said, truth, 7, [(0, 7)] * 2)[0]
        labels = ["other", *(f"{yaw:.0f}" for yaw in YAWS_DEG)]
        print_matrix(f"{title}: {name} and its yaw (% of each column's true hypothesis)", labels, counts)
        cost = np.mean(views - 1 + path_m + 65 * (said != truth))
        print(f"views: {views.mean():.2f}; cost: {cost:.1f}; episodes: {len(views)}")


if __name__ == "__main__":
    main()
