"""Finds, refines and judges the poses of a library's shapes."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from nextview import Bools, Context, Floats, Ints, Library, geometry, progress
from nextview_plugins.fitting import confidence, evidence, looks, pairs
from nextview_plugins.fitting.evidence import View

_VERSION = 4  # of what is cached
_GATES_M = np.array([0.015, 0.01, 0.008, 0.006, 0.006, 0.005])
_ALIGNED_POINTS = 350
_PARTNERS, _PROBES = 110, 56
_TWINS = 3  # the least that are refined
_SAME_POSE_M = 0.008


@attrs.frozen(eq=False)
class Fit:
    """One shape at one pose, judged against every view so far."""

    index: int  # of the shape
    shape: geometry.Shape
    pose: Floats  # (4, 4) world from object
    shifts: Floats  # (views, 3) where each view has it, from there
    sums: Floats  # the tallies of `evidence.compare`, over all views
    lies: list[NDArray[np.int8]]  # for each view, how its points lie to the shape
    seen: float  # the share of the surface that is confirmed
    table: Floats  # (4,)
    roughness: float  # of the views

    @cached_property
    def merit(self) -> float:
        return evidence.merit(self.sums)

    @cached_property
    def cues(self) -> Floats:
        return confidence.cues(self.sums, self.seen, self._stands)

    @cached_property
    def score(self) -> float:
        return confidence.score(self.cues, self.roughness)

    @cached_property
    def log_odds(self) -> float:
        return confidence.log_odds(self.score, self.seen)

    @cached_property
    def on(self) -> Bools:
        """Which points of all the views, end to end, it explains."""
        return np.asarray(np.concatenate(self.lies) == evidence.ON)

    @cached_property
    def centre(self) -> Floats:
        return geometry.apply(self.pose, self.shape.centre)

    @property
    def coloured(self) -> bool:
        return bool(self.sums[evidence.PAINTED] > 0)

    @property
    def _stands(self) -> bool:
        """Whether it rests on the table, with its middle over what touches."""
        table, points = self.table @ self.pose, self.shape.field.points[:400]
        heights = points @ table[:3] + table[3]
        if not (table.any() and -0.016 < heights.min() < 0.008):
            return False
        feet = points[heights < heights.min() + 0.008] - self.shape.centre
        middle = feet.sum(0) - feet.sum(0) @ table[:3] * table[:3]
        return bool((feet @ middle).min() <= 0.01 * np.sqrt(middle @ middle))

    def collides(self, other: "Fit") -> bool:
        """Whether a good part of its surface is well inside the other, by more than a camera's error."""
        if math.dist(self.centre, other.centre) > 0.35 * (self.shape.diameter_m + other.shape.diameter_m):
            return False
        other_from_own = np.linalg.inv(other.pose) @ self.pose
        return bool(
            np.mean(other.shape.depths_m(geometry.apply(other_from_own, self.shape.field.points[:200])) > 0.01) > 0.08
        )

    def matches(self, other: "Fit", within_m: float = _SAME_POSE_M, twins: Floats | None = None) -> bool:
        """Whether both put the same shape in the same place, or would after one of `twins`."""
        poses = other.pose if twins is None else other.pose @ twins
        return self.index == other.index and bool(self.shape.apart_m(poses, self.pose).min() < within_m)


class Fitter:
    """The shapes of one library."""

    def __init__(self, library: Library) -> None:
        self.entries = [index for index, entry in enumerate(library.entries) if entry.surface]
        self.shapes: list[geometry.Shape] = []
        self._tables, profiles = [], []
        for entry in progress([library.entries[index] for index in self.entries], "Reading surfaces"):
            shape = geometry.Shape.of(library, entry)
            key = ("pairs", _VERSION, len(shape.field.points))
            arrays: dict[str, Any] = dict(library.cached(entry, key, partial(_prepared, shape)))
            self.shapes.append(attrs.evolve(shape, field=shape.field._replace(colours=arrays.pop("looks"))))
            profiles.append(arrays.pop("profile"))
            self._tables.append(pairs.PairTable(step_m=float(arrays.pop("step_m")), **arrays))
        self._profiles = np.column_stack(profiles)
        self.largest_m = max(shape.diameter_m for shape in self.shapes)

    @classmethod
    def of(cls, context: Context) -> "Fitter":
        return context.shared("fitter", lambda: cls(context.library))

    def shortlist(self, scan: geometry.Scan, seed: Ints, rng: np.random.Generator) -> Ints:
        """The shapes, in order of how well they predict the pairs and colours of some points."""
        rows = rng.permutation(seed)[:60]
        points, normals = scan.points[rows], scan.normals[rows]
        keys = pairs.profile_keys(pairs.describe(points[:12], normals[:12], points, normals), scan.colours[rows])
        return np.argsort(-sum(self._profiles[each].sum(0) / max(len(each), 1) for each in keys), kind="stable")

    def search(
        self,
        view: View,
        seed: Ints,
        around: Ints,
        free: Bools,
        shapes: Iterable[int],
        references: int,
        rng: np.random.Generator,
    ) -> list[tuple[float, int, Floats]]:
        """Rough poses that pass through the points `seed`, and perhaps those `around` it: merit, shape and pose."""
        seed, around = rng.permutation(seed), rng.permutation(around)
        partners = np.concatenate([seed[: _PARTNERS * 2 // 3], around[: _PARTNERS // 3]])
        probes = np.concatenate([seed[-_PROBES:], around[: min(len(around) * _PROBES // len(seed), _PROBES // 2)]])
        points, normals = view.points[seed[-references:]], view.normals[seed[-references:]]
        described = pairs.describe(points, normals, view.points[partners], view.normals[partners])
        found = []
        for index in shapes:
            shape = self.shapes[index]
            poses = pairs.vote(self._tables[index], described, points, normals, 2)
            merits = evidence.screen(shape.field, poses, view, probes, free, max(len(seed) / _PROBES, 1.0))
            for _ in range(3):
                best = merits.argmax()
                if merits[best] <= 0:
                    break
                found.append((float(merits[best]), int(index), poses[best]))
                merits[shape.apart_m((poses[best] @ shape.twins[shape.symmetric])[:, None], poses).min(0) < 0.015] = 0
        return sorted(found, key=lambda each: -each[0])

    def judged(self, index: int, pose: Floats, shifts: Floats, views: Sequence[View], free: Sequence[Bools]) -> Fit:
        """A fit at just this pose. Only the `free` points of each view count."""
        shape, sums, lies = self.shapes[index], np.zeros(evidence.TALLIES), []
        seen = np.zeros(min(evidence.SAMPLES, len(shape.field.points)), bool)
        for view, shift, own in zip(views, shifts, free, strict=True):
            shifted = pose.copy()
            shifted[:3, 3] += shift
            tallies, lie = evidence.compare(shape.field, shifted, view, own, seen)
            sums += tallies
            lies.append(lie)
        table = views[0].table.copy()
        table[3] += table[:3] @ shifts[0]
        return Fit(
            index, shape, pose, shifts, sums, lies, float(seen.mean()), table, max(view.roughness for view in views)
        )

    def refined(
        self, index: int, poses: Iterable[Floats], shifts: Floats, views: Sequence[View], free: Sequence[Bools]
    ) -> list[Fit]:
        """Fits from aligning each pose with all the views."""
        shape, fits = self.shapes[index], []
        for pose in poses:
            pose, own_shifts = pose.copy(), np.vstack([shifts, np.zeros((len(views) - len(shifts), 3))])
            chosen = [
                evidence.within_reach(shape.field, pose, view.points, own, _ALIGNED_POINTS)
                for view, own in zip(views, free, strict=True)
            ]
            points = np.vstack([view.points[rows] for view, rows in zip(views, chosen, strict=True)])
            normals = np.vstack([view.normals[rows] for view, rows in zip(views, chosen, strict=True)])
            which = np.repeat(np.arange(len(views)), [len(rows) for rows in chosen])
            geometry.align(shape.field, pose, own_shifts, points, normals, which, _GATES_M)
            fits.append(self.judged(index, pose, own_shifts, views, free))
        return fits

    def twins(self, fit: Fit, views: Sequence[View], free: Sequence[Bools]) -> list[Fit]:
        """The best of the other poses that put much the same surface in the same place."""
        shape = fit.shape

        def best(poses: Floats, count: int) -> Floats:
            merits = np.zeros(len(poses))
            for view, shift, lie, own in zip(views, fit.shifts, fit.lies, free, strict=True):
                rows, shifted = np.flatnonzero(lie), geometry.rigid(None, shift) @ poses
                step = len(rows) // 200 + 1
                merits += evidence.merits(shape.field, shifted, view, rows[::step].copy(), own, float(step), 250)
            return poses[np.argsort(-merits)[:count]]

        # A nearly round shape, such as a mug, has many twins that differ little.
        poses = best(fit.pose @ shape.twins[1:], _TWINS + int(np.count_nonzero(~shape.symmetric)) // 5)
        # Only the print tells how a round shape is turned, and it may lie between two twins.
        for axis in shape.round_axes[: int(fit.coloured)]:
            turns = Rotation.from_rotvec(np.outer(np.arange(-8, 9, 2), axis), degrees=True).as_matrix()
            nudges = np.array([geometry.rigid(turn, shape.centre - turn @ shape.centre) for turn in turns])
            poses[:1] = best(np.concatenate([fit.pose @ nudges, poses[0] @ nudges]), 1)
        return self.refined(fit.index, poses, fit.shifts, views, free)


def _prepared(shape: geometry.Shape) -> dict[str, NDArray[Any]]:
    return {**pairs.tabulate(shape), "looks": looks.of_shape(shape.field)}
