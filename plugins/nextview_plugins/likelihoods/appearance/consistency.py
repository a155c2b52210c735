"""Notices views that cannot belong to one still scene."""

import itertools

import numpy as np

from nextview import DeviceError, SceneChanged, wrap_deg
from nextview_plugins.likelihoods.appearance.candidates import Candidates, Look
from nextview_plugins.matchers.templates import align
from nextview_plugins.matchers.templates.similarity import MOST_NATS, Similarity

_PLAIN, _LIKELY = 8.0, 0.8  # `present` and `same`, for a look that may show a swap; starting again does no harm
_UNMISTAKEN = 1.8  # `same`, for one that may blame the table
_CLEAR = 0.8  # the share of each of two objects that must show, to tell a swap from one passing the other
_UNLIKE = 0.98  # of the most that taught views can differ; only such a side is surely not the expected one
_MUCH = 3.0  # nats between a look that fits and one that does not
_SLIP_DEG, _SLIP_SDS = 15.0, 5.0  # a slip is more than both
_ASKEW_DEG = 60.0  # for a unit of u or of log scale: an object off the axis is seen askew, and size can pass for turn
_HALF_TURN_DEG = 150.0  # from which a slip is more likely a nearly symmetric object
# How far from the taught place, and from each other, two objects in one spot may be: u, v and log scale, as a constant
# and for each unit of the narrower one's width. Bystanders that pass in front are lower and larger.
_CENTRE = np.array([[0.06, 0.045, 0.09], [0.5, 0, 0]])
_TOGETHER = np.array([[0, 0.01, 0.07], [0.5, 0.1, 0]])


def consistent(run: Candidates, similarity: Similarity, may_restart: bool) -> bool:
    """False while most pairs of views contradict the table's angles, which more views must confirm or clear.

    Raises if the object was swapped, or if more than one view must be wrong.
    """
    plain = {view: found for view in range(len(run.views)) if (found := _plain(run, view))}
    if len(plain) < 2:
        return True
    last, now = max(plain.items())
    for view, before in plain.items():
        swapped = before.entry != now.entry and not _explained(run, {view: before, last: now})
        if may_restart and swapped and _same_spot(before, now):
            raise SceneChanged
    own = {view: look for view, look in plain.items() if look.entry == now.entry and look.same > _UNMISTAKEN}
    pairs = list(itertools.combinations(own, 2))
    slipped = [(a, b) for a, b in pairs if _slipped(run, similarity, {a: own[a], b: own[b]})]
    if 2 * len(slipped) <= len(pairs):
        return True
    if not set(own).intersection(*slipped):
        first, second = slipped[0]
        raise DeviceError(
            f"the table was to turn by {wrap_deg(run.views[second].angle_deg - run.views[first].angle_deg):.0f} "
            f"degrees, but the object turned by {wrap_deg(own[second].shows_deg - own[first].shows_deg):.0f}: "
            "the table stalls, slips or turns the wrong way, or the object was moved"
        )
    return False


def _slipped(run: Candidates, similarity: Similarity, looks: dict[int, Look]) -> bool:
    (first, then), (second, now) = looks.items()
    entry, turned_deg = now.entry, run.views[second].angle_deg - run.views[first].angle_deg
    slip_deg = abs(run.templates.apart_deg(entry, now.shows_deg - turned_deg, then.shows_deg))
    askew_deg = _ASKEW_DEG * float(np.abs(now.fit - then.fit)[[align.U, align.SCALE]].sum())
    least_deg = max(_SLIP_DEG + askew_deg, _SLIP_SDS * float(np.hypot(then.sd_deg, now.sd_deg)))
    # A nearly symmetric object may fit best at a half turn, and a symmetric one at a mirrored yaw.
    excused = (slip_deg > 2 * _SLIP_DEG or run.templates.symmetry[entry] > 1) and _explained(run, looks)
    if excused or not (least_deg < slip_deg < _HALF_TURN_DEG and _together(then, now)):  # or it is a twin nearby
        return False
    expected = np.array([then.shows_deg + turned_deg, now.shows_deg - turned_deg])
    seen = np.array([now.shows_deg, then.shows_deg])
    return bool(similarity.nats((entry, expected), (entry, seen)).min() > _UNLIKE * MOST_NATS)


def _plain(run: Candidates, view: int) -> Look | None:
    look = run.best_look(view)
    return look if look and look.present > _PLAIN and look.same > _LIKELY else None


def _explained(run: Candidates, best: dict[int, Look]) -> bool:
    """Whether one candidate comes close to the best look in each of some views."""
    return any(
        all(view in each.looks and each.looks[view].present > look.present - _MUCH for view, look in best.items())
        for each in run.all
    )


def _same_spot(one: Look, other: Look) -> bool:
    """Two objects cannot both stand at the centre."""
    width = np.array([1, min(one.box[2], other.box[2])])
    near = np.abs([one.fit[:3], other.fit[:3]]) < width @ _CENTRE
    return bool(near.all() and _together(one, other) and min(one.visible, other.visible) > _CLEAR)


def _together(one: Look, other: Look) -> bool:
    width = np.array([1, min(one.box[2], other.box[2])])
    return bool((np.abs(one.fit[:3] - other.fit[:3]) < width @ _TOGETHER).all())
