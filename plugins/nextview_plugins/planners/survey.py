"""The default planner for depth: one view serves every track at once, and the unseen table too."""

import attrs
import numpy as np

from nextview import Context, Decide, Floats, Move, State, Track, setting, wrap_deg
from nextview_plugins.table_map import TableMap, unplaced

_POSE_DOUBT = 0.1  # the chance of another pose, given the object, that is worth a look
_POSE_VIEWS = 4  # a pose still in doubt after so many views is as good as symmetric
_WORTHWHILE = 0.25  # the least that a view must promise, where 1 is a whole new side of one doubtful track


@attrs.frozen
class SurveySettings:
    view_s: float = setting(4.0, doc="What a view costs besides the move, in seconds of moving.", low=0)
    views: int = setting(
        4, doc="Give up after this many views for each five tracks, unless the request has its own max_views.", low=1
    )
    hiding_place_m2: float = setting(
        0.004, doc="Look at unseen table if one view would show this much of it; 0 never does.", low=0
    )


class Survey:
    """Tracks are decided together at the end, since a later view may join, split or correct them."""

    def __init__(self, settings: SurveySettings, context: Context) -> None:
        self._settings = settings

    def plan(self, state: State) -> Move | Decide | None:
        if not state.undecided:
            return None
        most = state.request.max_views or round(self._settings.views * max(len(state.tracks) / 5, 1) - 0.4)
        if len(state.visited) < most and state.allowed.any() and (move := self._move(state)):
            return move
        track = state.undecided[0]
        sure = f"the chance of a wrong answer is under {state.max_error:g}"
        return Decide(track.id, sure if state.sure(track) else "no view that is left would settle it")

    def _move(self, state: State) -> Move | None:
        table, layout, doubtful = (
            TableMap.of(state),
            state.setup.layout,
            [track for track in state.undecided if _in_doubt(track, state)],
        )
        gains = [table.novelty(track, state) if table else _turned(state) for track in doubtful]
        gains.append(self._exploration(table, state))
        total = np.sum(gains, 0) * state.allowed
        if total.max() < _WORTHWHILE:
            return None
        index = int(np.argmax(total * (total >= _WORTHWHILE) / (state.cost_s + self._settings.view_s + 1e-9)))
        most = int(np.argmax([gain[index] for gain in gains]))
        if most == len(doubtful):
            return Move(layout.viewpoints[index], "to see the table behind the objects")
        track = doubtful[most]
        doubt = "how it is turned" if state.sure(track) else "what it is"
        return Move(layout.viewpoints[index], f"a new side of track {track.id}, to tell {doubt}", track.id)

    def _exploration(self, table: TableMap | None, state: State) -> Floats:
        least_m2 = self._settings.hiding_place_m2
        if table is None or not least_m2 or state.visited[-1].angle_deg is not None:
            return np.zeros(len(state.allowed))
        area_m2 = table.revealed_m2()
        return np.asarray((area_m2 >= least_m2) * (_WORTHWHILE + area_m2 / max(area_m2.max(), 0.03)))


def _in_doubt(track: Track, state: State) -> bool:
    verdict = track.belief.verdict()
    other_poses = 1 - track.belief.p[verdict.hypothesis] / verdict.confidence
    return not state.sure(track) or (other_poses > _POSE_DOUBT and len(state.visited) < _POSE_VIEWS)


def _turned(state: State) -> Floats:
    """Without a map: how far each viewpoint is from those visited, up to a quarter turn."""
    layout = state.setup.layout
    if unplaced(state.visited[-1]):  # frames that are far apart in a recording are likeliest to differ
        steps = np.abs(np.arange(len(layout.viewpoints))[:, None] - [each.index for each in state.visited]).min(1)
        return np.asarray(steps / max(steps.max(), 1))
    if state.visited[-1].angle_deg is None:
        apart = [[each.degrees_to(visited) for visited in state.visited] for each in layout.viewpoints]
        return np.asarray(np.minimum(np.min(apart, 1) / 90, 1))
    turns = wrap_deg(layout.angles_deg[:, None] - [visited.angle_deg for visited in state.visited])
    return np.asarray(np.minimum(np.abs(turns).min(1) / 90, 1))
