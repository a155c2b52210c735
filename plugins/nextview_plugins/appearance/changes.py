"""Notices views that cannot belong to one still scene."""

import itertools

import numpy as np

from nextview import DeviceError, SceneChanged, wrap_deg
from nextview_plugins.appearance import align
from nextview_plugins.appearance.candidates import Candidate, Candidates, Look
from nextview_plugins.appearance.likeness import MOST_NATS, Likeness
from nextview_plugins.appearance.templates import MARGIN
from nextview_plugins.appearance.verifier import margin

PLAIN, _UNMISTAKEN = 9.0, 4.0  # the log ratio and the margin of a look that leaves no doubt
CLEAR = 0.8  # the share of each of two objects that must show, to tell a swap from one passing the other
MUCH = 3.0  # nats between a look that fits and one that does not
SLIP_DEG = 15.0


def consistent(run: Candidates, likeness: Likeness, may_restart: bool) -> bool:
    """False while most pairs of views contradict the table's angles, which more views must confirm or clear.

    Raises if the object was swapped, or if more than one view must be wrong.
    """
    plain = {view: found for view in range(len(run.views)) if (found := _plain(run, view))}
    if len(plain) < 2:
        return True
    last, now = max(plain.items())
    for view, before in plain.items():
        both = {view: before.looks[view], last: now.looks[last]}
        if may_restart and before.entry != now.entry and not _explained(run, both) and _same_spot(run, *both.values()):
            raise SceneChanged
    own = {view: each.looks[view] for view, each in plain.items() if each.entry == now.entry}
    pairs = list(itertools.combinations(own, 2))
    slipped = [(a, b) for a, b in pairs if _slipped(run, likeness, now.entry, {a: own[a], b: own[b]})]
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


def _slipped(run: Candidates, likeness: Likeness, entry: int, looks: dict[int, Look]) -> bool:
    (first, then), (second, now) = looks.items()
    turned_deg = run.views[second].angle_deg - run.views[first].angle_deg
    slip_deg = abs(run.apart_deg(entry, now.shows_deg - turned_deg, then.shows_deg))
    # An object off the axis is seen askew, and size can stand in for turn.
    askew_deg = float(np.abs(now.fit - then.fit)[[align.U, align.SCALE]] @ [60, 60])
    # A nearly symmetric object may fit best at a half turn, and a symmetric one at a mirrored yaw.
    excused = (slip_deg > 2 * SLIP_DEG or run.symmetry[entry] > 1) and _explained(run, looks)
    if excused or not SLIP_DEG + askew_deg < slip_deg < 180 - 2 * SLIP_DEG:
        return False
    expected = np.array([then.shows_deg + turned_deg, now.shows_deg - turned_deg])
    seen = np.array([now.shows_deg, then.shows_deg])
    return bool(likeness.nats((entry, expected), (entry, seen)).min() > 0.98 * MOST_NATS)


def _plain(run: Candidates, view: int) -> Candidate | None:
    best = max((each for each in run.all if view in each.looks), key=lambda each: each.looks[view].same, default=None)
    look = best and best.looks[view]
    return best if look and look.same > PLAIN and margin(look.traits[None], np.ones(1)) > _UNMISTAKEN else None


def _explained(run: Candidates, best: dict[int, Look]) -> bool:
    """Whether one candidate comes close to the best look in each of some views."""
    return any(
        all(view in each.looks and each.looks[view].same > look.same - MUCH for view, look in best.items())
        for each in run.all
    )


def _same_spot(run: Candidates, one: Look, other: Look) -> bool:
    """Two objects cannot both stand at the centre. Bystanders that pass in front are lower and larger."""
    width = run.catalogue.box[[one.row, other.row], 2].min() / MARGIN
    near = np.abs([one.fit[:3], other.fit[:3]]) < [0.06 + 0.5 * width, 0.045, 0.09]
    together = np.abs(one.fit[:3] - other.fit[:3]) < [0.5 * width, 0.01 + 0.1 * width, 0.07]
    return bool(near.all() and together.all() and min(one.visible, other.visible) > CLEAR)
