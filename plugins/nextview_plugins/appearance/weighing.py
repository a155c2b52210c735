"""Weighs the looks of one candidate: how well they fit, and whether their places suit an object at the centre."""

import math
from collections.abc import Sequence

import attrs
import numpy as np

from nextview import Floats, wrap_deg
from nextview_plugins.appearance import align
from nextview_plugins.appearance.candidates import Candidate, Candidates, Look
from nextview_plugins.appearance.placement import BYSTANDER, Placement
from nextview_plugins.appearance.templates import MARGIN
from nextview_plugins.appearance.verifier import MISS, margin

YAWS = 18  # distinct candidates that each entry could give
USUAL = -math.log(YAWS * 20)  # one candidate's log prior among 20 objects, as in benchmarks/fit

# These were chosen on whole episodes; see docs/default-method.md.
_SHOWN = 1.5  # the log ratio from which a look's place means something
_CONTRARY = -2.5  # a look's own part of the margin, below which it speaks strongly for a look-alike
_CLOSE_DEG = 26.0  # views this near share most of their mistakes
_LEAST_DENSITY = -2.0  # log density below which a place is an accident, given the other views
# For each object at the centre: strangers that are a taught object in another size, and taught objects beside it.
_LOG_PRIORS = np.log([1, 0.1, 0.25])


@attrs.frozen(eq=False)
class Weighed:
    """A is the ratio that the candidate is there, against something unlike it."""

    candidate: Candidate
    shown: tuple[int, ...]  # the views that show it, plainest first
    weights: dict[int, float]  # of the views whose looks count
    same: float  # log A
    beside: float  # log of A times its share, for a bystander, which is not expected in every view
    passing: float  # the same, allowing that only its plainest looks are of a bystander and the rest of a look-alike
    shares: Floats  # (3,) logs; see `placement`

    def margin(self, lead: float) -> float:
        return _margin(self.candidate, self.weights, lead)


def novelty(angles_deg: Floats | float, earlier_deg: list[float]) -> Floats:
    """How much a view adds to earlier ones, from 0 to 1."""
    nearest = np.abs(wrap_deg(np.subtract.outer(angles_deg, earlier_deg))).min(-1, initial=180)
    return np.asarray(-np.expm1(-np.square(nearest / _CLOSE_DEG)))


class Scales:
    """Weighs one run's candidates."""

    def __init__(self, run: Candidates) -> None:
        self._run = run
        self._placements: dict[tuple[Look, ...], Placement] = {}
        self._novelty: list[list[float]] = []  # of each view, given each other

    def weigh(self) -> tuple[list[Weighed], float]:
        """Each candidate, and log A for one that no view shows."""
        angles_deg = [view.angle_deg for view in self._run.views]
        self._novelty = novelty(np.subtract.outer(angles_deg, angles_deg), [0.0]).tolist()
        return list(map(self._weigh, self._run.all)), MISS * sum(self._weights(range(len(angles_deg))).values())

    def _weights(self, views: Sequence[int]) -> dict[int, float]:
        """Each view counts by its novelty, given those listed before it."""
        novelty = self._novelty
        return {view: min((novelty[view][other] for other in views[:k]), default=1) for k, view in enumerate(views)}

    def _weigh(self, candidate: Candidate) -> Weighed:
        shown, counted, shares = self._placed(candidate)
        same = [candidate.looks[view].same if view in counted else MISS for view in range(len(self._run.views))]

        def total(views: list[int]) -> float:
            return sum(same[view] * weight for view, weight in self._weights(views).items())

        def alike(views: list[int]) -> float:
            return total(views) - _margin(candidate, self._weights(views), np.inf) + USUAL

        hidden = sorted(set(range(len(same))) - set(shown), key=lambda view: (same[view], view))
        beside = total(shown) + shares[-1][BYSTANDER]
        passing = [
            total(shown[:count]) + shares[count][BYSTANDER] + np.logaddexp(0, alike(shown[count:]))
            for count in range(1, min(len(shown), 4))
        ]
        weights, found = self._weights(counted), total(shown) + total(hidden)
        return Weighed(candidate, tuple(shown), weights, found, beside, max([beside, *passing]), shares[-1])

    def _placed(self, candidate: Candidate) -> tuple[list[int], list[int], list[Floats]]:
        """The views that show it, those whose looks count, and the log shares before and after each of the first.

        A look that says much, for or against, is of something else unless its place agrees with the plainer ones'.
        """
        width = round(float(self._run.catalogue.parts[candidate.entry].width.max()), 2)
        placements = [Placement.prior(max(width, 0.05), self._run.fixed_camera)]
        shown, counted = list[int](), list[int]()
        for view in candidate.plainest_first:
            look = candidate.looks[view]
            if look.same > _SHOWN or (shown and look.traits[0] < _CONTRARY):
                key = (*(candidate.looks[each] for each in shown), look)
                if key not in self._placements:
                    place = look.fit[:3].astype(np.float64)
                    self._placements[key] = placements[-1].seen(self._run.views[view].angle_deg, place, self._sd(look))
                if shown and _density(self._placements[key]) - _density(placements[-1]) < _LEAST_DENSITY:
                    continue
                if look.same > _SHOWN:
                    placements.append(self._placements[key])
                    shown.append(view)
            counted.append(view)
        return shown, counted, [each.log_densities + _LOG_PRIORS - _density(each) for each in placements]

    def _sd(self, look: Look) -> Floats:
        """Of a look's place: worse when little shows, and between taught views whose outlines differ."""
        size = float(np.sqrt(look.box[2] * look.box[3])) / MARGIN
        doubt = (0.6 + 0.5 / max(look.visible, 0.2)) * (1 + abs(look.fit[align.TURN]) / 20)
        return np.asarray(doubt * np.array([0.002 + 0.015 * size, 0.002 + 0.015 * size, 0.013]))


def _margin(candidate: Candidate, weights: dict[int, float], lead: float) -> float:
    return margin(np.array([candidate.looks[view].traits for view in weights]), np.array([*weights.values()]), lead)


def _density(placement: Placement) -> float:
    return float(np.logaddexp.reduce(placement.log_densities + _LOG_PRIORS))
