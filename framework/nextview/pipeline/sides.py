"""An object's sides: which were taught, which a run has seen, and the quickest way to see the rest."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from nextview.base.arrays import Bools, Floats, wrap_deg
from nextview.core.belief import Belief
from nextview.core.contracts import Part, State
from nextview.core.views import Viewpoint
from nextview.library.store import Library

REACH_DEG = 35.0  # a view shows the sides this near to it at four fifths of their width, or more
_PLANNED_DEG = 30.01  # of that; the rest is for a frame from a turning table, which may come early or late
_RING_DEG = np.arange(0.0, 360.0, 2.0)
_ANOTHER_DEG = 8.0  # a second look from nearer than this would repeat the first one's accidents
_AS_GOOD_DEG = 21.0  # a viewpoint this near to the best one will do


def part_of(belief: Belief, library: Library, name: str) -> Part | None:
    """An object in its likeliest resting pose and yaw. None if it has no photos."""
    table = belief.hypotheses
    entries = [entry for entry in library.entries if entry.name == name and entry.photos]
    rows = np.flatnonzero(table.objects == table.names.index(name)) if name in table.names else np.zeros(0, int)
    if not entries:
        return None
    entry, yaw_deg = entries[0], 0.0
    if len(rows):
        row = rows[belief.log_p[rows].argmax()]
        entry = entry if table.entries is None else library.entries[table.entries[row]]
        yaw_deg = float(np.nan_to_num(table.yaw_deg[row]))
    return Part(tuple(each for each in library.samples(name, entry.resting_pose) if each.photos), yaw_deg)


def of(part: Part | None) -> Floats | None:
    """The table angles at which its taught sides face the camera. None if it has one, which any view is taken for."""
    if part is None or not part.samples:
        return _RING_DEG
    taught_deg = [photo.angle_deg for photo in part.samples[0].photos]
    if len(taught_deg) == 1:
        return None
    return np.asarray((_RING_DEG[_near(_RING_DEG, taught_deg, _PLANNED_DEG).any(1)] - part.yaw_deg) % 360)


def share_seen(sides_deg: Floats | None, views_deg: Sequence[float]) -> float:
    if sides_deg is None:
        return float(bool(views_deg))
    return round(float(_near(sides_deg, views_deg, REACH_DEG).any(1).mean()), 3)


def next_stop(sides_deg: Floats | None, views_deg: Sequence[float], state: State) -> Viewpoint | None:
    """The first stop of the quicker of the two tours, one each way round, that see every side which can be seen."""
    if sides_deg is None:
        return None
    layout, allowed = state.setup.layout, np.flatnonzero(state.allowed)
    sides_deg = sides_deg[~_near(sides_deg, views_deg, REACH_DEG).any(1)]
    apart_deg = np.abs(wrap_deg(sides_deg[:, None] - layout.angles_deg[allowed]))
    if not (visible := (apart_deg <= REACH_DEG).any(1)).any():
        return None
    sides_deg, apart_deg = sides_deg[visible], apart_deg[visible]
    good = apart_deg <= np.maximum(apart_deg.min(1, keepdims=True), _PLANNED_DEG)

    def tour(way: int) -> tuple[float, int]:
        """Each stop sees the first side that is left, and as many as it can after that."""
        left, stops = np.argsort(way * (sides_deg - state.visited[-1].label) % 360), list[int]()
        cost_s, total_s = state.cost_s, 0.0
        while len(left):
            options = np.flatnonzero(good[left[0]])
            stop = options[np.lexsort((cost_s[allowed[options]], -good[np.ix_(left, options)].sum(0)))[0]]
            stops.append(int(allowed[stop]))
            left, total_s = left[apart_deg[left, stop] > REACH_DEG], total_s + cost_s[allowed[stop]]
            cost_s = layout.cost_s[allowed[stop]]
        return round(total_s, 6), stops[0]

    return layout.viewpoints[min(map(tour, (1, -1)), key=lambda each: each[0])[1]]


def second_look(best_deg: float, state: State) -> Viewpoint | None:
    """The quickest new viewpoint that is about at an angle, if there is one."""
    layout = state.setup.layout
    new = state.allowed & ~_near(layout.angles_deg, [each.label for each in state.visited], _ANOTHER_DEG).any(1)
    apart_deg = np.where(new, np.abs(wrap_deg(layout.angles_deg - best_deg)), np.inf)
    if apart_deg.min() > 1.5 * REACH_DEG:
        return None
    options = np.flatnonzero(apart_deg <= max(apart_deg.min(), _AS_GOOD_DEG))
    return layout.viewpoints[int(options[np.lexsort((apart_deg[options], state.cost_s[options].round(3)))[0]])]


def _near(these_deg: Floats, those_deg: ArrayLike, reach_deg: float) -> Bools:
    return np.asarray(np.abs(wrap_deg(these_deg[:, None] - np.asarray(those_deg, np.float64))) <= reach_deg)
