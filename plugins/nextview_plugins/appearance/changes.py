"""Notices views that cannot belong to one still scene."""

import numpy as np

from nextview import DeviceError, SceneChanged, wrap_deg
from nextview_plugins.appearance.candidates import Candidate, Candidates, Look
from nextview_plugins.appearance.likeness import MOST_NATS, Likeness
from nextview_plugins.appearance.templates import MARGIN

PLAIN, CLEAR = 5.0, 0.75  # the log ratio, and the visible share, of a look that leaves no doubt
SLIP_DEG = 25.0


def check(run: Candidates, likeness: Likeness) -> None:
    """Raise if the last view plainly shows one thing where an earlier view plainly showed another."""
    last = len(run.views) - 1
    if (now := _plain(run, last)) is None:
        return
    for view in range(last):
        before = _plain(run, view)
        if before is None or not _exclusive(before, view, now, last):
            continue
        then, look = before.looks[view], now.looks[last]
        turned_deg = float(wrap_deg(run.views[last].angle_deg - run.views[view].angle_deg))
        if before.entry != now.entry:
            if _same_spot(run, then, look):
                raise SceneChanged
        elif abs(run.apart_deg(now.entry, look.shows_deg - turned_deg, then.shows_deg)) > SLIP_DEG:
            expected, seen = (
                np.array([then.shows_deg + turned_deg, look.shows_deg - turned_deg]),
                np.array([look.shows_deg, then.shows_deg]),
            )
            if likeness.nats((now.entry, expected), (now.entry, seen)).min() > 0.95 * MOST_NATS:
                raise DeviceError(
                    f"the table was to turn by {turned_deg:.0f} degrees, but the object turned by "
                    f"{float(wrap_deg(look.shows_deg - then.shows_deg)):.0f}: the table stalls, slips or turns "
                    "the wrong way, or the object was moved"
                )


def _plain(run: Candidates, view: int) -> Candidate | None:
    """What a view plainly shows, unless a candidate that explains every view shows there about as well."""
    seen = [each for each in run.all if view in each.looks and each.looks[view].same > PLAIN]
    if any(len(each.looks) == len(run.views) and min(look.same for look in each.looks.values()) > 0 for each in seen):
        return None
    best = max(seen, key=lambda each: each.looks[view].same, default=None)
    return best if best and best.looks[view].visible > CLEAR else None


def _exclusive(one: Candidate, view: int, other: Candidate, other_view: int) -> bool:
    crossed = one.looks.get(other_view), other.looks.get(view)
    return all(look is not None and look.same < 0 for look in crossed)


def _same_spot(run: Candidates, one: Look, other: Look) -> bool:
    """Two objects cannot stand in one spot, whereas a bystander that passes in front is lower and larger."""
    width = run.catalogue.templates.box[[one.row, other.row], 2].min() / MARGIN
    return bool((np.abs(one.fit[:3] - other.fit[:3]) < [0.5 * width, 0.01 + 0.1 * width, 0.07]).all())
