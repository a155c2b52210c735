"""Weighs all of a run's looks into one likelihood for each candidate, and one for a stranger.

For a candidate c, with s_v and l_v the verifier's two log ratios in view v, and w_v a discount for close views:

    A = exp sum w_v s_v     the object is there          L = exp sum w_v l_v     a look-alike is there

    P(views | c)        = A central / D
    P(views | stranger) = 1 + sum over c of (L central + A resized) / (D candidates)
    D                   = 1 + sum over c' in the same place of A' bystander' / candidates

`central`, `resized` and `bystander` are the shares of each explanation of its places (see `placement`). A mistake that
repeats in every view raises L as fast as A, so it never makes the belief sure.
"""

from collections.abc import Sequence

import attrs
import numpy as np

from nextview import Floats, wrap_deg
from nextview_plugins.appearance import align
from nextview_plugins.appearance.candidates import Candidate, Candidates, Look
from nextview_plugins.appearance.likeness import MOST_NATS, Likeness
from nextview_plugins.appearance.placement import BYSTANDER, CENTRAL, RESIZED, Placement
from nextview_plugins.appearance.templates import MARGIN
from nextview_plugins.appearance.verifier import MISS

_SHOWN, _PLAIN = 1.5, 7.5  # the log ratios from which a look's place means something, and its identity
_KEPT_SHARE = 0.35  # of a look's margin, however cautious
_LUCK = 0.15  # nats in each view
_TWIN = 5.0  # nats in each view by which two templates of one shape may differ
_STRANGER_ODDS = np.log(4)  # `resized` counts against taught objects, and strangers are rarer than those
_SURELY_CENTRAL = -6.0  # the log share of the bystander's explanation
YAWS = 18  # distinct candidates that each entry could give, as in benchmarks/fit


@attrs.frozen
class Calibration:
    """Chosen on whole episodes of the objects that the verifier was fitted on; see docs/default-method.md."""

    close_deg: float = 26.0  # views this near share most of their mistakes
    boldness: float = 1.0  # taken from a look-alike's ratio in a good look; the fitted episodes are full of look-alikes
    caution: float = 0.5  # added to it instead, where another taught object fits the same view
    mono_caution: float = 2.0  # added in each look, and once more, without colour: far more things look alike then
    bystanders: float = 0.25  # taught objects beside the centre, for each one at it
    resized: float = 0.1  # strangers that are a taught object in another size, likewise
    least_density: float = -2.0  # log density below which a place is an accident, given the other views


CALIBRATION = Calibration()


@attrs.frozen(eq=False)
class Weighed:
    candidate: Candidate
    shown: tuple[int, ...]  # the views that show it, plainest first
    same: float  # log A
    alike: float  # log L
    beside: float  # log of A times its share, for a bystander, which is not expected in every view
    passing: float  # the same, allowing that only its plainest looks are of a bystander and the rest of a look-alike
    shares: Floats  # (3,) logs


@attrs.frozen(eq=False)
class Evidence:
    """Log-likelihoods of all the views so far."""

    weighed: list[Weighed]  # best first
    candidates: Floats  # (len(weighed),)
    stranger: float
    unseen: float  # a taught object at a yaw that no view has proposed


def novelty(angles_deg: Floats | float, earlier_deg: list[float]) -> Floats:
    """How much a view adds to earlier ones, from 0 to 1."""
    nearest = np.abs(wrap_deg(np.subtract.outer(angles_deg, earlier_deg))).min(-1, initial=180)
    return np.asarray(-np.expm1(-np.square(nearest / CALIBRATION.close_deg)))


def _ramp(value: float, low: float, high: float) -> float:
    return min(max((value - low) / (high - low), 0), 1)


class Scales:
    """Weighs one run's candidates."""

    def __init__(self, candidates: Candidates, likeness: Likeness) -> None:
        self._likeness = likeness
        self._run, self._catalogue = candidates, candidates.catalogue
        self._placements: dict[tuple[Look, ...], Placement] = {}
        self._novelty: list[list[float]] = []  # of each view, given each other
        self._each = -np.log(YAWS * len(candidates.symmetry))  # one candidate's log prior
        self._priors = np.zeros(3)
        self._priors[[RESIZED, BYSTANDER]] = np.log([CALIBRATION.resized, CALIBRATION.bystanders])

    def evidence(self) -> Evidence:
        angles_deg = [view.angle_deg for view in self._run.views]
        self._novelty = novelty(np.subtract.outer(angles_deg, angles_deg), [0.0]).tolist()
        weighed = [self._weigh(candidate) for candidate in self._run.all]
        unseen = self._sum(range(len(angles_deg)), [MISS] * len(angles_deg))
        if not weighed:
            return Evidence([], np.zeros(0), 0.0, unseen)
        leader = max(weighed, key=lambda each: each.same)
        weighed = [self._beside_leader(each, leader) for each in weighed]
        same, alike, beside, passing, shares = (
            np.array([getattr(each, name) for each in weighed])
            for name in ("same", "alike", "beside", "passing", "shares")
        )
        # What surely stands at the centre is in the place of every candidate for the centre.
        at_centre = np.logaddexp.reduce(beside[shares[:, BYSTANDER] < _SURELY_CENTRAL] + self._each, initial=0)
        crowd = np.maximum(self._crowd(weighed, passing + self._each), at_centre)
        entries = np.array([each.candidate.entry for each in weighed])
        crowd = np.where(entries[:, None] == entries, crowd, 0).max(1)  # an object stands in one place, at any yaw
        # One candidate stands for all the yaws that its symmetry makes equal.
        folds = np.log([self._run.symmetry[w.candidate.entry] or YAWS for w in weighed])
        scores = same + shares[:, CENTRAL] - crowd + folds
        # A candidate in another size is no stranger if that size was taught too: another then fits about as well.
        fitting = same[shares[:, CENTRAL] > -1].max(initial=-np.inf)
        taught = (shares[:, CENTRAL] < -1) & (same - fitting < _TWIN * np.array([len(w.shown) for w in weighed]))
        resized = np.where(taught, -np.inf, same + shares[:, RESIZED] + _STRANGER_ODDS)
        strangers = np.logaddexp(alike + shares[:, CENTRAL], resized)
        order = np.argsort(-scores, kind="stable")
        stranger = float(np.logaddexp.reduce(strangers - crowd + folds + self._each, initial=0))
        return Evidence([weighed[index] for index in order], scores[order], stranger, unseen)

    def _beside_leader(self, rival: Weighed, leader: Weighed) -> Weighed:
        """The luck of alignment must not separate two objects further than their taught views differ."""
        one, other = leader.candidate, rival.candidate
        look = other.looks.get(one.best)
        if one.entry == other.entry or look is None or look.same < _PLAIN or not look.overlaps(one.looks[one.best]):
            return rival
        shows_deg = np.array([one.looks[view].shows_deg for view in leader.shown])
        theirs_deg = shows_deg + look.shows_deg - one.looks[one.best].shows_deg
        nats = self._likeness.nats((one.entry, shows_deg), (other.entry, theirs_deg), mono=self._mono(one))
        if nats.max() > 0.5 * MOST_NATS:
            return rival
        lift = max(leader.same - rival.same - float((_LUCK + 2 * nats).sum()), 0)
        return attrs.evolve(rival, same=rival.same + lift, alike=rival.alike + lift)

    def _sum(self, views: Sequence[int], ratios: Sequence[float]) -> float:
        """Each view counts by its novelty, given those listed before it."""
        return sum(
            ratios[view] * min((self._novelty[view][other] for other in views[:order]), default=1)
            for order, view in enumerate(views)
        )

    def _weigh(self, candidate: Candidate) -> Weighed:
        views = self._run.views
        same, alike = [MISS] * len(views), [MISS] * len(views)
        width = round(float(self._catalogue.parts[candidate.entry].width.max()), 2)
        placement = Placement.prior(max(width, 0.05), self._run.fixed_camera)
        shown, shares = list[int](), [self._shares(placement)]
        for view, look in sorted(candidate.looks.items(), key=lambda item: -item[1].same):
            if look.same > _SHOWN:
                key = (*(candidate.looks[each] for each in shown), look)
                if key not in self._placements:
                    place = look.fit[:3].astype(np.float64)
                    self._placements[key] = placement.seen(views[view].angle_deg, place, self._sd(look))
                if shown and self._total(self._placements[key]) - self._total(placement) < CALIBRATION.least_density:
                    continue
                placement = self._placements[key]
                shown.append(view)
                shares.append(self._shares(placement))
            same[view] = look.same
            alike[view] = look.same - self._margin(candidate, view)
        hidden = sorted(set(range(len(views))) - set(shown), key=lambda view: (same[view], view))
        # Of two close views, the one that says more about a look-alike counts in full, be it for or against.
        telling = sorted(shown, key=lambda view: -abs(same[view] - alike[view]))
        found = self._sum(telling, same)
        # Slivers can keep matching a stranger, whereas a taught object shows plainly sooner or later.
        sliver = sum(same[view] - alike[view] for view in shown if same[view] < _PLAIN)
        doubt = max(sliver - 2.5, 0) + (0.7 * max(len(shown) - 2, 0) if max(same) < _PLAIN else 0)
        doubt += CALIBRATION.mono_caution * self._mono(candidate)
        beside = found + shares[-1][BYSTANDER]
        passing = [
            self._sum(shown[:count], same)
            + shares[count][BYSTANDER]
            + np.logaddexp(0, self._sum(shown[count:], alike) + self._each)
            for count in range(1, min(len(shown), 4))
        ]
        return Weighed(
            candidate,
            tuple(shown),
            found + self._sum(hidden, same),
            self._sum(telling, alike) + self._sum(hidden, alike) + doubt,
            beside,
            max([beside, *passing]),
            shares[-1],
        )

    def _mono(self, candidate: Candidate) -> bool:
        view = candidate.best
        return bool(self._catalogue.mono[candidate.looks[view].row] or self._run.views[view].scan.pyramid.mono)

    def _margin(self, candidate: Candidate, view: int) -> float:
        """How much more a look says for the object than for a look-alike."""
        look = candidate.looks[view]
        rivals = (each.looks[view] for each in self._run.all if each.entry != candidate.entry and view in each.looks)
        # Where another taught object also fits, things that look like this one are common, among strangers too.
        crowded = _ramp(max((each.same for each in rivals if each.same > 5 and each.overlaps(look)), default=0), 5, 8)
        # The object itself fits well wherever it can be seen.
        fitting = 2 * _ramp(look.same - 10 * look.visible, -3, 3) - 1
        shift = CALIBRATION.boldness * min(fitting, _ramp(look.same, 5, 10))
        shift = -CALIBRATION.mono_caution if self._mono(candidate) else shift - crowded * (shift + CALIBRATION.caution)
        margin = look.same - look.alike
        # Caution weakens what a look says, and never turns it against the object.
        return max(margin + shift, min(margin, _KEPT_SHARE * margin))

    def _shares(self, placement: Placement) -> Floats:
        return placement.log_densities + self._priors - self._total(placement)

    def _total(self, placement: Placement) -> float:
        return float(np.logaddexp.reduce(placement.log_densities + self._priors))

    def _sd(self, look: Look) -> Floats:
        """Of a look's place: worse when little shows, and between taught views whose outlines differ."""
        size = float(np.sqrt(self._catalogue.box[look.row, 2:].prod())) / MARGIN
        doubt = (0.6 + 0.5 / max(look.visible, 0.2)) * (1 + abs(look.fit[align.TURN]) / 20)
        return np.asarray(doubt * np.array([0.002 + 0.015 * size, 0.002 + 0.015 * size, 0.013]))

    def _crowd(self, weighed: list[Weighed], bystanders: Floats) -> Floats:
        """log D. A candidate is discounted only by what stands in its place in every view that shows it."""
        crowd = np.where([bool(each.shown) for each in weighed], np.inf, 0.0)
        for view in range(len(self._run.views)):
            here = [index for index, each in enumerate(weighed) if view in each.shown]
            if here:
                looks = [weighed[index].candidate.looks[view] for index in here]
                together = [[one.overlaps(other) for other in looks] for one in looks]
                rivals = np.logaddexp.reduce(np.where(together, bystanders[here], -np.inf), 1)
                crowd[here] = np.minimum(crowd[here], np.logaddexp(0, rivals))
        return crowd
