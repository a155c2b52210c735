"""Notices views that cannot belong to one still scene."""

import numpy as np

from nextview import DeviceError, SceneChanged, wrap_deg
from nextview_plugins.appearance import align
from nextview_plugins.appearance.candidates import Candidate, Candidates, Look
from nextview_plugins.appearance.likeness import MOST_NATS, Likeness
from nextview_plugins.appearance.templates import MARGIN

PLAIN, CLEAR = 9.0, 0.8  # the log ratio, and the visible share, of a look that leaves no doubt
MUCH = 3.0  # nats between a look that fits and one that does not
SLIP_DEG = 15.0


def check(run: Candidates, likeness: Likeness, may_restart: bool) -> None:
    """Raise if the last view plainly shows one thing where an earlier view plainly showed another."""
    last = len(run.views) - 1
    if (now := _plain(run, last)) is None:
        return
    for view in range(last):
        before = _plain(run, view)
        if before is None:
            continue
        then, look = before.looks[view], now.looks[last]
        explained = _explained(run, {view: then, last: look})
        if before.entry != now.entry:
            if may_restart and not explained and _same_spot(run, then, look):
                raise SceneChanged
            continue
        turned_deg = float(wrap_deg(run.views[last].angle_deg - run.views[view].angle_deg))
        slip_deg = abs(run.apart_deg(now.entry, look.shows_deg - turned_deg, then.shows_deg))
        # An object off the axis is seen askew, size can stand in for turn, and a near symmetry may mislead.
        askew_deg = float(np.abs(look.fit - then.fit)[[align.U, align.SCALE]] @ [60, 60])
        # A symmetric outline is alike a little to either side of its axis, so its yaw may be mirrored.
        lenient = slip_deg > 2 * SLIP_DEG or run.symmetry[now.entry] > 1
        if SLIP_DEG + askew_deg < slip_deg < 180 - 2 * SLIP_DEG and not (explained and lenient):
            expected = np.array([then.shows_deg + turned_deg, look.shows_deg - turned_deg])
            seen = np.array([look.shows_deg, then.shows_deg])
            if likeness.nats((now.entry, expected), (now.entry, seen)).min() > 0.98 * MOST_NATS:
                raise DeviceError(
                    f"the table was to turn by {turned_deg:.0f} degrees, but the object turned by "
                    f"{float(wrap_deg(look.shows_deg - then.shows_deg)):.0f}: the table stalls, slips or turns "
                    "the wrong way, or the object was moved"
                )


def _plain(run: Candidates, view: int) -> Candidate | None:
    best = max((each for each in run.all if view in each.looks), key=lambda each: each.looks[view].same, default=None)
    look = best and best.looks[view]
    return best if look and look.same > max(PLAIN, look.alike + 1.5) and look.visible > CLEAR else None


def _explained(run: Candidates, best: dict[int, Look]) -> bool:
    """Whether one candidate comes close to the best look in each of some views."""
    return any(
        all(view in each.looks and each.looks[view].same > look.same - MUCH for view, look in best.items())
        for each in run.all
    )


def _same_spot(run: Candidates, one: Look, other: Look) -> bool:
    """Two objects cannot both stand at the centre. Bystanders that pass in front are lower and larger."""
    width = run.catalogue.templates.box[[one.row, other.row], 2].min() / MARGIN
    near = np.abs([one.fit[:3], other.fit[:3]]) < [0.06 + 0.5 * width, 0.045, 0.09]
    return bool(near.all() and (np.abs(one.fit[:3] - other.fit[:3]) < [0.5 * width, 0.01 + 0.1 * width, 0.07]).all())
