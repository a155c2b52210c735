"""The default planner for depth: one view serves every track at once, and the unseen table too."""

import attrs
import numpy as np

from nextview import UNKNOWN, Context, Decide, Floats, Move, State, geometry, setting, wrap_deg
from nextview_plugins.table_map import TableMap, unplaced
from nextview_plugins.trackers import free_space
from nextview_plugins.trackers.fitted import Partition, latest_partition

_FURNITURE_M = 0.5  # a longer leftover may be a shelf's roof, which hides nothing that is under it
_LEVEL = 0.9  # the z of the normal of a support whose x and y are the world's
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
        likely = sum(track.belief.answers[UNKNOWN] < 0.5 for track in state.tracks.values())
        most = state.request.max_views or round(self._settings.views * max(likely / 5, 1) - 0.4)
        if len(state.visited) < most and state.allowed.any() and (move := self._move(state)):
            return move
        track = state.undecided[0]
        sure = f"the chance of a wrong answer is under {state.max_error:g}"
        return Decide(track.id, sure if state.sure(track) else "no view that is left would settle it")

    def _move(self, state: State) -> Move | None:
        partition, layout = latest_partition(state), state.setup.layout
        table, doubtful = _table_map(partition, state), [track for track in state.undecided if not state.sure(track)]
        gains = [table.novelty(track, state) if table else _turned(state) for track in doubtful]
        gains.append(self._exploration(table, state))
        total = np.sum(gains, 0) * state.allowed * _showing_the_box(partition, state)
        if total.max() < _WORTHWHILE:
            return None
        index = int(np.argmax(total * (total >= _WORTHWHILE) / (state.cost_s + self._settings.view_s + 1e-9)))
        most = int(np.argmax([gain[index] for gain in gains]))
        if most == len(doubtful):
            return Move(layout.viewpoints[index], "to see the table behind the objects")
        track = doubtful[most]
        doubt = "how it is turned" if state.answered(track) else "what it is"
        return Move(layout.viewpoints[index], f"a new side of track {track.id}, to tell {doubt}", track.id)

    def _exploration(self, table: TableMap | None, state: State) -> Floats:
        least_m2 = self._settings.hiding_place_m2
        if table is None or not least_m2 or state.visited[-1].angle_deg is not None:
            return np.zeros(len(state.allowed))
        area_m2 = table.revealed_m2()
        return np.asarray((area_m2 >= least_m2) * (_WORTHWHILE + area_m2 / max(area_m2.max(), 0.03)))


def _table_map(partition: Partition | None, state: State) -> TableMap | None:
    """Of the main support in the newest view that has one, with all that was found on it."""
    if partition is None or state.visited[-1].world_from_camera is None:
        return None
    table, view, box = state.memory.get(Survey), partition.views[-1], partition.box
    if view.support is not None and view.viewpoint == state.visited[-1].index:
        places = [
            each for each in partition.places.values() if each.fits or np.ptp(each.points, axis=0).max() < _FURNITURE_M
        ]
        points = np.vstack([np.zeros((0, 3)), *(place.points for place in places)])
        scan = geometry.Scan(
            view.surface.depth_m,
            view.surface.intrinsics,
            1,
            view.world_from_camera,
            view.support,
            view.support_points,
            np.zeros((0, 2), int),
            points,
            points,
            points,
            np.zeros(0, int),
        )
        bounded = np.isfinite(box[:, :2]).all() and view.support[2] > _LEVEL
        bounds = geometry.Bounds(table_m=(box[0, 0], box[0, 1], box[1, 0], box[1, 1]) if bounded else None)
        table = state.memory[Survey] = table or TableMap(scan, state, bounds)
        table.add(scan)
    return table


def _showing_the_box(partition: Partition | None, state: State) -> Floats:
    """(V,) how much of the search box each viewpoint has in its frame, as a share of the most that any has."""
    cameras = [state.setup.camera_at(viewpoint) for viewpoint in state.setup.layout.viewpoints]
    if partition is None or not np.isfinite(partition.box).all() or any(each is None for each in cameras):
        return np.ones(len(cameras))
    surface, poses = partition.views[-1].surface, np.array(cameras)
    local = (free_space.probes(partition.box)[::37] - poses[:, None, :3, 3]) @ poses[:, :3, :3]
    pixels = geometry.project(local, surface.intrinsics)
    shares = ((pixels >= 0) & (pixels < surface.depth_m.shape[::-1])).all(-1).mean(1)
    return np.asarray(shares / max(shares.max(), 1e-9))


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
