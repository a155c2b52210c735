"""Fits the weights in nextview_plugins/fitting/confidence.py, and shows how often the search misses.

usage: python benchmarks/fit/depth_confidence.py MESHES [SCENES]

Tables are simulated from a folder of meshes and from generated objects. Each is read with a third of the objects
left out of the library, so that strangers are as like the taught objects as those are like each other: many generated
ones differ only in their print. Without colour, some of those left out are replaced by a copy of another size.
"""

import functools
import sys
import tempfile
from pathlib import Path

import attrs
import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

import nextview
from nextview import geometry
from nextview_drivers.sim import SimSettings
from nextview_drivers.sim.table import Table
from nextview_drivers.sim.table_settings import TableSettings
from nextview_plugins.fitting import confidence
from nextview_plugins.fitting.fitter import Fitter
from nextview_plugins.fitting.scene import Effort, Scene

SEED = 100  # the benchmarks report on other seeds
RESIZED = " resized"
FOR = {"log area", "log seen", "curved", "stands", "hue pattern", "pattern", "detail"}  # these can only speak for a fit
FREE = {"bias", "coloured"}  # all the others can only speak against it
# A flat face fits any other exactly, and one brand's boxes share a print. So neither may make up for a shape of the
# wrong size. These are the mildest weights for that, set on boxes that differ in one side by 20 to 25 mm.
MILDEST = {"spill": (-45, -30), "denied": (-25, -25)}
RIDGE, TIE = 0.005, 0.02  # penalties on the weights, and on the gap between a cue's two; from cross-validation


def world(meshes, generated, **table):
    objects = {"count": 96} if generated else {"meshes": (meshes,)}
    return Table(SimSettings(seed=SEED, strangers=0.05, table=TableSettings(**table), **objects))


def table(meshes, index):
    """One table's truth, and its frames with their cameras."""
    rng = np.random.default_rng([SEED, index])
    lying, flaws = str(rng.choice(["any", "piled"])), float(rng.choice([0, 0, rng.random(), 1, 1]))
    objects, distance_m = int(rng.choice([1, 4, 5, 6, 6, 7])), rng.uniform(0.7, 1.05)
    laid = world(meshes, index % 4 == 3, objects=objects, lying=lying, flaws=flaws, distance_m=distance_m)
    episode = laid.episode(index)
    viewpoints = rng.choice(episode.setup.layout.viewpoints, rng.choice([1, 1, 1, 1, 2, 3]), replace=False)
    return episode.truth(), [(episode.capture(each), each.world_from_camera) for each in viewpoints]


def examples(meshes, libraries, index):
    """After each view of one table: (cues, roughness, right, resized) for each leading fit, and
    (area, views, roughness, missed) for each thing that nothing fits."""
    truth, views = table(meshes, index)
    generated = index % 4 == 3  # several of those differ only in their print, so they keep their colour
    rng, library = np.random.default_rng(index), libraries[generated]
    colour = rng.random() < 0.65 or generated
    names = {name for name in library.names if not name.endswith(RESIZED) and rng.random() < 0.67}
    names |= {
        name
        for name in library.names
        if name.removesuffix(RESIZED) not in names and name.endswith(RESIZED) and not colour and rng.random() < 0.6
    }
    library = attrs.evolve(library, entries=tuple(entry for entry in library.entries if entry.name in names))
    fitter = Fitter(library)
    scene, fits, unfitted = Scene(fitter, Effort()), [], []
    taught = [
        (library.names.index(each["object"]), np.array(each["pose"]))
        for each in truth
        if each["object"] in library.names
    ]
    for frame, camera in views:
        frame = frame if colour else attrs.evolve(frame, colour=None)
        scene.add(geometry.Scan.of(frame, camera, geometry.Bounds(largest_m=fitter.largest_m)))
        actual = [
            fitter.refined(shape, [pose], np.zeros((0, 3)), scene.views, scene.everything())[0]
            for shape, pose in taught
        ]
        for thing in scene.things.values():
            own = [fit for fit in actual if (fit.on & thing.members).sum() > 0.5 * thing.members.sum()]
            for fit in thing.fits[:1]:
                errors_m = [fit.shape.error(fit.pose, each.pose)[:2] for each in actual if each.index == fit.index]
                mean_m, apart_m = min(errors_m, default=(1, 1))
                if mean_m < 0.025 or apart_m > fit.shape.diameter_m / 2:  # the right name at a wrong pose is neither
                    fits.append((fit.cues, fit.roughness, mean_m < 0.025, library.names[fit.index].endswith(RESIZED)))
            if not thing.fits or thing.fits[0].log_odds < -4:
                areas = scene.areas_m2(thing)
                unfitted.append((areas.sum(), areas.sum() / areas.max(), scene.roughness, bool(own)))
    return fits, unfitted


def regress(fits):
    cues, roughness, right, resized = map(np.array, zip(*fits, strict=True))
    # Where the views show nothing of the end that differs, no cue can tell a resized copy. That is a stated limit.
    told = cues[:, [list(confidence.WEIGHTS).index(name) for name in ("through", "leak")]].max(1) > 0.2
    cues, roughness, right = (each[~resized | told] for each in (cues, roughness, right))
    inputs = (cues[:, :, None] * np.array([confidence.blend(each) for each in roughness])[:, None]).reshape(
        len(cues), -1
    )

    def loss(weights):
        odds, pairs = inputs @ weights, weights.reshape(-1, 2)
        gap = pairs - pairs[:, ::-1]
        penalty = RIDGE * weights @ weights + TIE * np.square(gap).sum()
        slope = (expit(odds) - right) @ inputs + 2 * RIDGE * weights + 4 * TIE * gap.ravel()
        return np.logaddexp(0, np.where(right, -odds, odds)).sum() + penalty, slope

    signs = [(None, None) if name in FREE else (0, None) if name in FOR else (None, 0) for name in confidence.WEIGHTS]
    best = minimize(loss, np.zeros(inputs.shape[1]), jac=True, bounds=np.repeat(signs, 2, 0), options={"maxiter": 5000})
    weights = np.minimum(best.x.reshape(-1, 2), [MILDEST.get(name, (np.inf, np.inf)) for name in confidence.WEIGHTS])
    return weights, expit(inputs @ weights.ravel()), right


def report(results):
    weights, p, right = regress([each for fits, _ in results for each in fits])
    for name, pair in zip(confidence.WEIGHTS, weights, strict=True):
        print(f'    "{name}": ({pair[0]:.2f}, {pair[1]:.2f}),')
    for low, high in ((0, 0.1), (0.1, 0.5), (0.5, 0.9), (0.9, 0.99), (0.99, 1)):
        band = (p > low) & (p <= high)
        print(f"confidence {low} to {high}: {right[band].sum()} right of {band.sum()}")
    unfitted = np.array([each for _, things in results for each in things])
    said, missed = np.array([confidence.chance_of_a_miss(*each[:3]) for each in unfitted]), unfitted[:, 3]
    for low, high in ((0, 0.01), (0.01, 0.05), (0.05, 0.15), (0.15, 1)):
        band = (said > low) & (said <= high)
        print(f"chance of a miss {low} to {high}: {missed[band].sum():.0f} missed of {band.sum()}")


def lessons(meshes, generated):
    """Each object; and a copy of each mesh that differs along one axis by a fifth to a third, and by 15 mm or more."""
    rng = np.random.default_rng(SEED)
    for source in world(meshes, generated).lessons():
        yield source
        if generated:
            continue
        vertices, scale = source.surface.vertices, np.ones(3)
        axis = rng.choice(np.flatnonzero(np.ptp(vertices, axis=0) > 0.045))
        scale[axis] += rng.choice([-1, 1]) * max(rng.uniform(0.2, 0.33), 0.015 / np.ptp(vertices[:, axis]))
        yield nextview.Source(source.name + RESIZED, surface=attrs.evolve(source.surface, vertices=vertices * scale))


def main(meshes, scenes="480"):
    with tempfile.TemporaryDirectory() as folder:
        libraries = [
            nextview.teach(Path(folder, str(generated)), *lessons(Path(meshes), generated)).library
            for generated in (False, True)
        ]
        report(
            nextview.parallel_map(functools.partial(examples, Path(meshes), libraries), range(int(scenes)), "Tables")
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
