"""Turns a run's weighed candidates into a likelihood ratio for each, against a stranger.

For a candidate c, with s_v the verifier's log ratio in view v, w_v a discount for close views, and m the verifier's
margin over all its looks:

    A = exp sum w_v s_v     the object is there          L = A / exp m     a look-alike is there

    ratio = (A central / D) / (1 + (L central / usual + A resized / candidates) / D)
    D     = 1 + sum over c' in the same place of A' bystander' / candidates

`central`, `resized` and `bystander` are the shares of each explanation of its places (see `placement`). L is that of
the best candidate in the place. A larger library does not make look-alikes rarer, so L is divided by the candidates of
a library of the `usual` size.
"""

import attrs
import numpy as np

from nextview import Floats, Ints
from nextview_plugins.appearance.candidates import Candidates
from nextview_plugins.appearance.likeness import Likeness
from nextview_plugins.appearance.placement import BYSTANDER, CENTRAL, RESIZED
from nextview_plugins.appearance.rivals import beside_leader
from nextview_plugins.appearance.weighing import USUAL, YAWS, Weighed

_OBSTACLE = 2.5  # nats in each of two views
_TWIN = 5.0  # nats in each view by which two templates of one shape may differ
_STRANGER_ODDS = np.log(4)  # `resized` counts against taught objects, and strangers are rarer than those
_SURELY_CENTRAL = -6.0  # the log share of the bystander's explanation
_MONO_CAUTION = 0.7  # nats taken from the margin without colour, where far more things look alike


@attrs.frozen(eq=False)
class Evidence:
    """Log-likelihood ratios of all the views so far, against a stranger."""

    weighed: list[Weighed] = attrs.Factory(list)  # best first
    candidates: Floats = attrs.Factory(lambda: np.zeros(0))  # (len(weighed),)
    unseen: float = 0.0  # a taught object at a yaw that no view has proposed


def evidence_of(weighed: list[Weighed], unseen: float, run: Candidates, likeness: Likeness) -> Evidence:
    if not weighed:
        return Evidence(unseen=unseen)
    same, beside, passing, shares = (
        np.array([getattr(each, name) for each in weighed]) for name in ("same", "beside", "passing", "shares")
    )
    prior = -np.log(YAWS * len(run.symmetry))  # of one candidate
    # What surely stands at the centre is in the place of every candidate for the centre.
    at_centre = np.logaddexp.reduce(beside[shares[:, BYSTANDER] < _SURELY_CENTRAL] + prior, initial=0)
    crowd = np.maximum(_crowd(weighed, passing + prior, len(run.views)), at_centre)
    scores = beside_leader(weighed, same + shares[:, CENTRAL] - crowd, run, likeness)
    # A candidate in another size is no stranger if that size was taught too: another then fits about as well.
    fitting = same[shares[:, CENTRAL] > -1].max(initial=-np.inf)
    taught = (shares[:, CENTRAL] < -1) & (same - fitting < _TWIN * np.array([len(w.shown) for w in weighed]))
    resized = np.where(taught, -np.inf, same + shares[:, RESIZED] - crowd + _STRANGER_ODDS + prior)
    # One candidate stands for all the yaws that its symmetry makes equal.
    folds = np.log([run.symmetry[each.candidate.entry] or YAWS for each in weighed])
    margins, speakers = _margins(weighed, scores + folds)
    strangers = np.logaddexp(scores - margins + USUAL + _MONO_CAUTION * run.mono, resized) + folds
    # A stranger that is known only by its likeness to one candidate may be an obstacle, so it says little elsewhere.
    most = np.minimum(_OBSTACLE * np.array([max(len(each.shown), 1) for each in weighed]), 2 * _OBSTACLE)
    anywhere = float(np.minimum(strangers, most).max())
    scores += folds - np.logaddexp(0, np.maximum(np.maximum(strangers[speakers], strangers), anywhere))
    order = np.argsort(-scores, kind="stable")
    return Evidence([weighed[index] for index in order], scores[order], unseen - float(np.logaddexp(0, anywhere)))


def _margins(weighed: list[Weighed], scores: Floats) -> tuple[Floats, Ints]:
    """Each candidate's m, and its speaker: the best in its place. Only a speaker's m is finite."""
    places = [[k for k, other in enumerate(weighed) if other is each or _in_place_of(each, other)] for each in weighed]
    margins, speakers = np.full(len(weighed), np.inf), np.array([place[scores[place].argmax()] for place in places])
    for index in np.unique(speakers):
        own = weighed[index]
        rivals = [k for k in places[index] if weighed[k].candidate.entry != own.candidate.entry]
        margins[index] = own.margin(scores[index] - scores[rivals].max(initial=-np.inf))
    return margins, speakers


def _in_place_of(each: Weighed, other: Weighed) -> bool:
    view = each.candidate.best
    return view in other.shown and other.candidate.looks[view].overlaps(each.candidate.looks[view])


def _crowd(weighed: list[Weighed], bystanders: Floats, views: int) -> Floats:
    """log D. A candidate is discounted only by what stands in its place in every view that shows it."""
    crowd = np.where([bool(each.shown) for each in weighed], np.inf, 0.0)
    akin = np.eye(len(weighed), dtype=bool)
    for view in range(views):
        here = [index for index, each in enumerate(weighed) if view in each.shown]
        if here:
            looks = [weighed[index].candidate.looks[view] for index in here]
            together = np.array([[one.overlaps(other) for other in looks] for one in looks])
            rivals = np.logaddexp.reduce(np.where(together, bystanders[here], -np.inf), 1)
            crowd[here] = np.minimum(crowd[here], np.logaddexp(0, rivals))
            akin[np.ix_(here, here)] |= together & [[weighed[index].shown[0] == view] for index in here]
    # The same entry at another yaw, in the same place, is the same thing.
    entries = np.array([each.candidate.entry for each in weighed])
    return np.asarray(np.where(akin & (entries[:, None] == entries), crowd, 0).max(1))
