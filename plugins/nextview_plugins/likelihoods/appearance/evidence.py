"""Weighs a run's candidates against a stranger.

A candidate's looks give A and its `odds` (see `verifier.fused`). Its places give the shares of three explanations (see
`placement`): it stands at the centre, it is there in another size, or it stands beside the centre. Then

    fit      = A + log central
    log_odds = -log(1 / (lenience odds) + (resized + bystander) / central)

and `open_set.against_stranger` lets the candidates for one place compete; `moved_camera` adds its own odds,
and `siblings` limits those of a family. Between look-alikes, no view adds more to the difference in fit than their
taught views differ by, where they show.
"""

import attrs
import numpy as np

from nextview import Floats, wrap_deg
from nextview_plugins.likelihoods import open_set
from nextview_plugins.likelihoods.appearance import moved_camera, siblings, verifier
from nextview_plugins.likelihoods.appearance.backdrop import Camera
from nextview_plugins.likelihoods.appearance.candidates import Candidate, Candidates, Look
from nextview_plugins.likelihoods.appearance.own_scale import cluttered
from nextview_plugins.likelihoods.appearance.placement import Placement, place_sd
from nextview_plugins.matchers.templates import align
from nextview_plugins.matchers.templates.similarity import Similarity

# These were chosen on simulated episodes.
_SHOWN = 1.5  # the log ratio from which a look's place means something
_LEAST_DENSITY = -2.0  # log density below which a place is an accident, given the plainer views
_AKIN = 3.0  # the log ratio from which a rival's look may be a look-alike's
_SAME_SIZE = 0.06  # log scale
_LENIENCE = 1.8  # nats: the verifier is fitted among far more look-alikes than a station meets
_MOVED = -5.0  # log odds from which a moved camera is worth telling of
_LUCK = 0.15  # nats by which one view may favour one of two identical objects
_ALIGNMENT_LUCK = 2.0  # nats by which two alignments of one object differ, and that so count for nothing
_ACCIDENT = 10.0  # the `present` that clutter can lend to a wrong alignment, and that so gives no lead
_LOST_IN_GREY = 0.5  # of what a miss says in clutter: with no colour, a plain object is often not proposed at all
_SPOILT = -1.5  # the most that frames with a flaw say against a taught object, however many fail to show it
_SKETCH_SHARE = 0.5  # of a difference, that the small sketches of `Similarity` show


@attrs.frozen(eq=False)
class Weighed:
    candidate: Candidate
    shown: tuple[int, ...]  # the views that show it, plainest first
    present: Floats  # (V,) each view's log ratio
    fit: float
    log_odds: float

    def look(self, view: int) -> Look:
        return self.candidate.looks[view]


@attrs.frozen(eq=False)
class Evidence:
    """For all the views so far."""

    weighed: list[Weighed] = attrs.Factory(list)  # best first
    log_odds: Floats = attrs.Factory(lambda: np.zeros(0))  # of each, against a stranger
    unseen: float = 0.0  # the log ratio for a taught object that no view has proposed
    may_have_moved: bool = False  # whether a camera that has moved could explain the leader
    moved: bool = False  # whether that explains it best


def weigh(run: Candidates, camera: Camera, likeness: float, similarity: Similarity) -> Evidence:
    angles_deg = np.array([view.angle_deg for view in run.views])
    apart_deg, misses = np.abs(wrap_deg(angles_deg[:, None] - angles_deg)), run.misses
    unproposed = misses * (1 - _LOST_IN_GREY * run.mono * cluttered(run.clutter))
    unseen = float(open_set.view_weights(apart_deg, -unproposed) @ unproposed)
    unseen = max(unseen, _SPOILT) if run.flaw else unseen
    weighed = [_weighed(candidate, run, camera, apart_deg, misses) for candidate in run.all]
    if not weighed:
        return Evidence(unseen=unseen)
    same_place = np.array([[other is each or _in_place_of(each, other) for other in weighed] for each in weighed])
    fits, odds = np.array([(each.fit, each.log_odds) for each in weighed]).T
    # The place that matters is the likeliest answer's, though a bystander may fit better.
    family = [int(np.where(same_place[odds.argmax()], fits, -np.inf).argmax())]
    leader = weighed[family[0]]
    for index in np.flatnonzero(same_place[:, family[0]]):
        if index != family[0] and (lead := _lead(leader, weighed[index], run, similarity, apart_deg)) is not None:
            fits[index] = leader.fit - lead
            family.append(int(index))
    best = family[fits[family].argmax()]
    odds[best] = min(odds[best], _against_sibling(weighed[best], [weighed[each] for each in family], run, similarity))
    log_odds = open_set.against_stranger(fits, odds, same_place)
    moved = moved_camera.log_odds(run, camera, likeness)
    either = np.logaddexp(log_odds, moved)
    order = np.lexsort((-fits, -either))
    return Evidence(
        [weighed[index] for index in order],
        either[order],
        unseen,
        bool(moved.max() > _MOVED),
        bool(moved.max() > max(log_odds.max(), _MOVED)),
    )


def _weighed(candidate: Candidate, run: Candidates, camera: Camera, apart_deg: Floats, misses: Floats) -> Weighed:
    """A look is of something else, and counts as a miss, unless its place agrees with the plainer ones'."""
    placement = Placement.prior(round(float(run.templates.parts[candidate.entry].width.max()), 2), camera)
    present, same, start, shown = misses.copy(), verifier.missed_same(run.clutter), np.zeros(len(misses)), list[int]()
    for view in candidate.plainest_first:
        look = candidate.looks[view]
        placed = placement.seen(run.views[view].angle_deg, look.fit[:3].astype(np.float64), place_sd(look))
        if shown and placed.log_density - placement.log_density < _LEAST_DENSITY:
            continue
        present[view], same[view], start[view] = look.present, look.same, look.start
        if look.present > _SHOWN:
            placement = placed
            shown.append(view)
    total, odds = verifier.fused(present, same, start, open_set.view_weights(apart_deg, np.abs(same) + present.clip(0)))
    central, *elsewhere = placement.log_shares
    log_odds = -np.logaddexp(-odds - _LENIENCE, np.logaddexp(*elsewhere) - central)
    return Weighed(candidate, tuple(shown), present, float(total + central), float(log_odds))


def _against_sibling(best: Weighed, family: list[Weighed], run: Candidates, similarity: Similarity) -> float:
    if best.log_odds <= siblings.EVEN or not best.shown:
        return np.inf
    looks, yaw_deg = list(map(best.look, best.shown)), run.yaw_deg(best.candidate)
    rivals = {each.candidate.entry: run.yaw_deg(each.candidate) - yaw_deg for each in reversed(family)}
    del rivals[best.candidate.entry]
    return min((siblings.log_odds(looks, *each, similarity, run.mono) for each in rivals.items()), default=np.inf)


def _in_place_of(each: Weighed, other: Weighed) -> bool:
    """Whether the other covers it in its plainest view, and in every view that shows both."""
    best = each.candidate.best
    views = {best, *each.shown} & set(other.shown)
    return best in views and all(other.look(view).overlaps(each.look(view)) for view in views)


def _lead(leader: Weighed, rival: Weighed, run: Candidates, similarity: Similarity, apart_deg: Floats) -> float | None:
    """The leader's lead in fit over a look-alike of the same size; None if the rival is no such thing."""
    ours, theirs = leader.look(best := rival.candidate.best), rival.look(best)
    if theirs.present < _AKIN or abs(theirs.fit[align.SCALE] - ours.fit[align.SCALE]) > _SAME_SIZE:
        return None
    views = list(leader.shown)
    shows_deg = np.array([leader.look(view).shows_deg for view in views])
    visible = np.array(
        [
            np.maximum(leader.look(view).laid.agrees, rival.candidate.looks.get(view, leader.look(view)).laid.agrees)
            for view in views
        ]
    )
    pair = (ours.entry, shows_deg), (theirs.entry, shows_deg + theirs.shows_deg - ours.shows_deg)
    most = _LUCK + similarity.nats(*pair, mono=run.mono, visible=visible) / _SKETCH_SHARE
    accident = _ACCIDENT * cluttered(run.clutter)
    leads = (np.maximum(leader.present, accident) - np.maximum(rival.present, accident))[views]
    leads = np.clip(leads - leads.clip(-_ALIGNMENT_LUCK, _ALIGNMENT_LUCK), -most, most)
    return float(leads @ open_set.view_weights(apart_deg[np.ix_(views, views)], np.abs(leads)))
