"""Fits nextview_plugins/likelihoods/surface_fit/weights.json on simulated scenes, and shows how well it is calibrated.

usage: python benchmarks/fit/depth_confidence.py MESHES [SCENES]

Each scene is read with a library of its own, from one object to all, with or without colours. The search and the cues
use no weights, so nothing depends on an earlier fit. A fifth of the scenes are held out for the report.
"""

import functools
import json
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import attrs
import depth_scenes
import numpy as np
from scipy.optimize import minimize
from scipy.spatial import KDTree
from scipy.special import expit, logsumexp

import nextview
from nextview import YAW_TOLERANCE_DEG, Layout, Request, Setup, State, geometry
from nextview_plugins.likelihoods.surface_fit import confidence, cues
from nextview_plugins.likelihoods.surface_fit.likelihood import SurfaceFitSettings
from nextview_plugins.matchers.point_pairs.models import Model

DOUBTS, POSE_DOUBTS, MISS_DOUBTS = 6, 3, 4
MEMBERS = 5  # fits from other starts, which are averaged: each alone is out by about a nat here and there
DORMANT = -2.0  # a doubt is held near this for a usual example, so that it wakes only for unusual ones
HEAD_RIDGE = 0.1  # on the weights for names, poses and misses, which are few
CHOICE_RIDGE = 0.03
REPRINTS, BOTH_PRINTS = 0.15, 0.05  # the chances that a library has an object's reprint in its place, and beside it
REPRINT_COUNTS = 0.2  # so many teach the score what a wrong print is, but overstate how often one comes: 3% is likelier
OTHER_PRINT = 30  # grey levels by which a reprint must differ to count as one
RIDGE = 1.0  # on weights for standardised cues; real frames differ from these, so it is more than they alone would ask
LUCK, RIVAL = 0.1, 0.1  # see `fit_score`; and what a fit that does not lead its place counts for
DOUBLES = 0.002  # see `fit_score`
TWIN = 0.035  # of the diameter: a stranger whose surface is all this near to the mesh's is that object, without colour


class Example(NamedTuple):
    """One place."""

    cues: cues.Cues
    named: np.ndarray  # (F,) whether each fit has the right name
    posed: np.ndarray  # (2, F) and the right pose
    holds: bool  # whether a taught object is there that no fit has
    counts: float  # less than 1 where a scene repeats itself, since its errors then come together
    fair: bool  # false where a stranger cannot be told from a fit by anything that the frames hold
    reprint: bool = False  # whether its leading fit is of a reprint


@functools.cache
def whole(folder):
    library = nextview.Library.open(folder)
    return library, {
        entry.name: Model.of(library, at, geometry.Shape.of(library, entry)) for at, entry in enumerate(library.entries)
    }


def reading(meshes, folder, index, family, bodies):
    """One scene's library, the suffix of its true names, and whether its frames are read with their images."""
    rng, (library, models) = np.random.default_rng([depth_scenes.SEED, index, 1]), whole(folder)
    kin = [thing.name for thing in depth_scenes.family(meshes, family)]
    present, kept = sorted({name for name, *_ in bodies} & set(kin)), rng.choice([1, 1, 1, 0.7, 0.3])
    absent = rng.permutation([name for name in kin if name not in present])[: rng.choice([0, 0, 3, 8, 20])]
    names = [*(name for name in present if rng.random() < kept), *absent] or [str(rng.choice(kin))]
    sight = rng.choice(["colour", "plain mesh", "no image"], p=[0.55, 0.2, 0.25])
    suffix = depth_scenes.PLAIN * bool(sight == "plain mesh" and family != "machined")
    names = {name + suffix for name in names}
    for name in sorted(names & set(present)) if sight == "colour" and family != "machined" else ():
        other, chance = name + depth_scenes.REPRINTED, rng.random()
        colours = [
            geometry.Shape.of(library, library.entries[models[each].entry]).field.colours for each in (name, other)
        ]
        if chance < REPRINTS + BOTH_PRINTS and np.subtract(*colours).std() > OTHER_PRINT:
            names = (names - {name} if chance < REPRINTS else names) | {other}
    entries = tuple(each for each in library.entries if each.name in names)
    return attrs.evolve(library, entries=entries), suffix, sight != "no image"


def examples(meshes, folder, index, scene=None):
    """For each view of one scene, its places and the size of its library."""
    family, bodies, views = scene or depth_scenes.scene(meshes, index)
    (library, suffix, image), models = reading(meshes, folder, index, family, bodies), whole(folder)[1]
    tracker = nextview.Recogniser(library, "default", has_depth=True, ready=False).tracker
    layout = Layout.sphere(np.array([camera for _, camera in views]))
    state, found = State(Setup(layout, has_depth=True), Request(), 0.01, None), []
    truth = Truth(library, [(name + suffix, pose, points) for name, pose, points in bodies])
    own = [models[entry.name] for entry in library.entries]
    for (frame, _), viewpoint in zip(views, layout.viewpoints, strict=True):
        frame = frame if image else attrs.evolve(frame, colour=None)
        places = list(tracker.locate(frame, viewpoint, state)[0].partition.places.values())
        labels = truth.of(places, len(views))
        found.append(
            (
                [Example(cues.Cues.of(place, own), *each) for place, each in zip(places, labels, strict=True)],
                len(library.entries),
            )
        )
    return found


class Truth:
    def __init__(self, library, bodies):
        self._library, self._bodies = library, bodies
        self._tree = KDTree(np.vstack([points for *_, points in bodies]))
        self._taught = np.array([name in library.names for name, *_ in bodies] + [False])

    def of(self, places, views):
        """For each place, the fields of an `Example` after its cues."""
        labels = [self._of(place) for place in places]
        # What is left of an object that has its own track is not a miss.
        missed = self._taught.copy()
        missed[[shares.argmax() for named, _, shares, _ in labels if named.any()]] = False
        kinds = [
            (place.fits[0].entry if place.fits else at - len(places), named.any())
            for at, (place, (named, *_)) in enumerate(zip(places, labels, strict=True))
        ]
        return [
            (
                named,
                posed,
                shares[missed].sum() > 0.35,
                (views * kinds.count(kind)) ** -0.5,
                fair,
                kind[0] >= 0 and self._library.entries[kind[0]].name.endswith(depth_scenes.REPRINTED),
            )
            for (named, posed, shares, fair), kind in zip(labels, kinds, strict=True)
        ]

    def _of(self, place):
        # The arm's error moves all points, so they count as a body's from some way off.
        owners = self._tree.query(place.points[:: len(place.points) // 200 + 1], distance_upper_bound=0.012)[1] // 3000
        shares = np.bincount(owners, minlength=len(self._taught)) / len(owners)
        named, posed = np.zeros(len(place.fits), bool), np.zeros((2, len(place.fits)), bool)
        for row, fit in enumerate(place.fits):
            for (name, pose, _), share in zip(self._bodies, shares, strict=False):
                if name == self._library.entries[fit.entry].name and share > 0.25:
                    _, shift_m, turn_deg = fit.shape.error(fit.pose, pose)
                    named[row] |= shift_m < 0.01 + 0.2 * fit.shape.diameter_m
                    right = shift_m < 0.01 + 0.07 * fit.shape.diameter_m and turn_deg < YAW_TOLERANCE_DEG
                    there = np.array(pose)
                    there[:3, 3] += fit.centre - geometry.apply(there, fit.shape.centre)
                    posed[:, row] |= right, right and cues.turns_deg(fit, fit.entry, there)[1] < YAW_TOLERANCE_DEG
        body = self._bodies[shares[:-1].argmax()][2]
        fair = named.any() or not any(_same_surface(fit, body) for fit in place.fits if not fit.coloured)
        return named, posed, shares, fair


def _same_surface(fit, points):
    own = geometry.apply(fit.pose, fit.shape.field.points)
    own += points.mean(0) - own.mean(0)
    apart_m = np.concatenate([KDTree(a).query(b[:300])[0] for a, b in ((own, points), (points, own))])
    return np.percentile(apart_m, 95) < TWIN * fit.shape.diameter_m


def fit_score(inputs, right, signs, doubts, ridge, counts, luck=0.0, doubles=0.0):
    """The weights of `confidence.scores`, with each cue held to its sign.

    P(right) = luck + (1 - luck - doubles) expit(score). A few poor fits are right by luck, and a few perfect ones are
    of a taught object's double in a slightly other size, which is a stated limit. Both would flatten the slope.
    """
    mean, spread = inputs.mean(0), inputs.std(0) + 1e-6
    x, signs = np.column_stack([np.ones(len(inputs)), (inputs - mean) / spread]), np.array([0, *signs])
    signs = np.outer(signs, [1] + [-1] * doubts)
    ridge, usual = np.full(signs.shape, ridge), np.zeros(signs.shape)
    ridge[0, 0], usual[0, 1:] = 0, DORMANT

    def loss(flat):
        weights = flat.reshape(signs.shape)
        sums = x @ weights
        odds = sums[:, 0] - np.logaddexp(0, sums[:, 1:]).sum(1)
        unit = expit(odds)
        chance = (luck + (1 - luck - doubles) * unit).clip(1e-12, 1 - 1e-12)
        slope = counts * (1 - luck - doubles) * unit * (1 - unit) * np.where(right, -1 / chance, 1 / (1 - chance))
        slopes = slope[:, None] * np.column_stack([np.ones(len(x)), -expit(sums[:, 1:])])
        value = (counts * -np.log(np.where(right, chance, 1 - chance))).sum() + (ridge * (weights - usual) ** 2).sum()
        return value, (x.T @ slopes + 2 * ridge * (weights - usual)).ravel()

    rng, members = np.random.default_rng(0), []
    bounds = [(0 if sign > 0 else None, 0 if sign < 0 else None) for sign in signs.ravel()]
    for _ in range(MEMBERS if doubts else 1):
        start = rng.exponential(0.1, signs.shape) * signs + usual
        best = minimize(loss, start.ravel(), jac=True, bounds=bounds, options={"maxiter": 400}).x.reshape(signs.shape)
        members.append(np.vstack([best[0] - mean / spread @ best[1:], best[1:] / spread[:, None]]))
    return np.array(members)


def fit_head(rows, signs, doubts, doubles=0.0):
    inputs, right, counts = map(np.array, zip(*rows, strict=True))
    return fit_score(inputs, right, signs, doubts, HEAD_RIDGE, counts, doubles=doubles)


def fit_choice(groups):
    """A conditional logit: of each group's rows, those that are flagged should be preferred."""
    most = max(len(right) for _, right in groups)
    x, mask = np.zeros((len(groups), most, groups[0][0].shape[1])), np.zeros((2, len(groups), most), bool)
    for at, (inputs, right) in enumerate(groups):
        x[at, : len(right)], mask[0, at, : len(right)], mask[1, at, : len(right)] = inputs, True, right

    def loss(weights):
        odds = np.where(mask, x @ weights, -np.inf)
        totals = logsumexp(odds, 2, keepdims=True)
        chances = np.exp(odds - totals)
        slope = np.einsum("gf,gfd->d", chances[0] - chances[1], x)
        return (totals[0] - totals[1]).sum() + CHOICE_RIDGE * weights @ weights, slope + 2 * CHOICE_RIDGE * weights

    return minimize(loss, np.zeros(x.shape[2]), jac=True, method="L-BFGS-B").x


def fitted(views):
    places = [each for examples, _ in views for each in examples if each.fair]
    weights = [min(each.cues.objects, 1) for each in places]
    strangers = np.average([not (each.holds or each.named.any()) for each in places], weights=weights)
    # A fit with the right name at a wrong pose is neither for nor against.
    rows, columns = [each.posed[0] | ~each.named for each in places], []
    for each in places:
        counts = np.where(np.arange(len(each.named)), RIVAL, 1)
        columns.append((each.cues.fits, each.named, counts * each.counts))
    inputs, right, counts = (np.concatenate(column)[np.concatenate(rows)] for column in zip(*columns, strict=True))
    score = fit_score(inputs, right, cues.FIT.values(), DOUBTS, RIDGE, counts, LUCK, DOUBLES)
    groups = [
        (
            confidence.preference_inputs(each.cues, confidence.scores(score, each.cues.fits)),
            each.posed[int(each.posed[1].any())],
        )
        for each in places
        if each.posed.any()
    ]
    preference, names, poses, missed = fit_choice(groups), [], ([], []), []
    for examples, taught in (view for view in views if view[0]):
        scored = [confidence.scores(score, each.cues.fits) for each in examples]
        best = np.array([each.max(initial=-np.inf) for each in scored])
        for each, own, most, around in zip(
            examples,
            scored,
            best,
            confidence.neighbours([each.cues for each in examples], best, strangers),
            strict=True,
        ):
            if not each.named.any() and not confidence.searched_again(each.cues):
                missed.append((confidence.missed_inputs(each.cues, most, around, best.max()), each.holds, each.counts))
            if len(own) and each.fair:
                preferred = confidence.preference_inputs(each.cues, own) @ preference
                fit = preferred.argmax()
                names.append(
                    (
                        confidence.name_inputs(each.cues, fit, own[fit], around, taught),
                        each.named.any(),
                        each.counts * (REPRINT_COUNTS if each.reprint else 1),
                    )
                )
                printed = each.cues.fits[fit, list(cues.FIT).index("coloured")]
                for level in range(1 + int(printed)) if each.named[fit] and own[fit] > 0 else ():
                    inputs = confidence.pose_inputs(each.cues, fit, own[fit], preferred, level, YAW_TOLERANCE_DEG)
                    poses[level].append((inputs, each.posed[level, fit], each.counts))
    return confidence.Weights(
        score,
        preference,
        fit_head(names, confidence.NAME_SIGNS, 0, DOUBLES),
        np.array([fit_head(each, confidence.POSE_SIGNS, POSE_DOUBTS, DOUBLES) for each in poses]),
        fit_head(missed, confidence.MISSED_SIGNS, MISS_DOUBTS),
        np.array(strangers),
    )


def report(weights, views, strangers):
    print(f"Taking the share of strangers to be {strangers:.2f}")
    said = {"name": [], "pose": [], "unknown": []}
    for examples, taught in views:
        for each, odds in zip(
            examples,
            confidence.odds(weights, [each.cues for each in examples], taught, strangers, YAW_TOLERANCE_DEG),
            strict=True,
        ):
            total = logsumexp([0, odds.missed, *odds.names])
            said["unknown"].append((np.exp(-total), not (each.holds or each.named.any())))
            if len(odds.fits) and each.fair:
                chance = np.exp(odds.names[0] - total)
                said["name"].append((chance, each.named[odds.fits[0]]))
                said["pose"].append((chance * expit(odds.poses[0, 0]), each.posed[0, odds.fits[0]]))
    for answer, pairs in said.items():
        chances, right = map(np.array, zip(*pairs, strict=True))
        bands = [
            (low, (chances > low) & (chances <= high))
            for low, high in ((0, 0.1), (0.1, 0.5), (0.5, 0.9), (0.9, 0.99), (0.99, 1))
        ]
        print(f"{answer}:", "; ".join(f"over {low}, {right[band].sum()} right of {band.sum()}" for low, band in bands))


def finish(scenes):
    held = [view for scene in scenes[::5] for view in scene]
    trial = fitted([view for at, scene in enumerate(scenes) if at % 5 for view in scene])
    for strangers in (trial.strangers, SurfaceFitSettings().strangers):
        report(trial, held, strangers)
    weights = attrs.asdict(fitted([view for scene in scenes for view in scene]))
    lines = [f"{json.dumps(name)}: {json.dumps((value.round(3) + 0.0).tolist())}" for name, value in weights.items()]
    confidence.WEIGHTS_FILE.write_text("{\n" + ",\n".join(lines).replace("], [", "],\n [") + "\n}\n")


def main(meshes, scenes="1500"):
    with tempfile.TemporaryDirectory() as folder:
        nextview.teach(folder, *depth_scenes.lessons(Path(meshes)))
        finish(nextview.parallel_map(functools.partial(examples, Path(meshes), folder), range(int(scenes)), "Scenes"))


if __name__ == "__main__":
    main(*sys.argv[1:])
