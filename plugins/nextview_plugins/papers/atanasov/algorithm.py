"""Algorithm 1: takes the objects in turn, each by a policy on its own viewsphere."""

import functools
from collections.abc import Callable
from typing import Literal

import attrs
import numpy as np

from nextview import UNKNOWN, Context, Decide, Floats, Hypotheses, Move, State, Track, Viewpoint, geometry, setting
from nextview_plugins.papers.atanasov.likelihood import SAME_PLACE_M, Problem, aimed, eye
from nextview_plugins.papers.atanasov.observations import SPHERE, nearest_viewpoint
from nextview_plugins.planners.greedy import greedy
from nextview_plugins.planners.pomdp import Policy
from nextview_plugins.table_map import TableMap, world_from_table

_PATIENCE = 3  # views
_UNEXPLORED_M2 = 0.004  # less unseen table than this hides no object


@attrs.frozen
class AlgorithmSettings:
    policy: Literal["pomdp", "greedy", "static"] = setting(
        "pomdp", doc="Look ahead; take the most information for the cost; or answer from the first view's best match."
    )
    view_cost: float = setting(1.0, doc="c_0. A move adds its great-circle distance in metres.", low=0.001)
    false_positive_cost: float = setting(65.0, doc="Of taking something else for an object of interest.", low=0)
    miss_cost: float = setting(65.0, doc="Of taking an object of interest for anything else.", low=0)
    orientation_cost: float = setting(65.0, doc="Of the right object at a wrong yaw.", low=0)
    radii_m: tuple[float, ...] = setting(
        (1.0, 0.8, 0.6, 1.2), doc="The viewsphere's radius, then those to try where a viewpoint is out of reach."
    )


def decision_costs(table: Hypotheses, settings: AlgorithmSettings) -> Floats:
    """Lambda[i, j], for deciding on H_i when H_j is right. Yaws that an object's symmetry makes alike are one."""
    turns = np.nan_to_num((table.yaw_deg[:, None] - table.yaw_deg) * np.asarray(table.symmetry))
    wrong_class = np.where(table.objects == UNKNOWN, settings.false_positive_cost, settings.miss_cost)
    return np.where(
        table.objects[:, None] == table.objects, settings.orientation_cost * (turns % 360 != 0), wrong_class
    )


class Algorithm1:
    def __init__(self, settings: AlgorithmSettings, context: Context) -> None:
        self._settings, self._library = settings, context.library
        self._policy = functools.lru_cache(4)(self._solved)

    def plan(self, state: State) -> Move | Decide | None:
        static = self._settings.policy == "static"
        if static and state.undecided:
            track = state.undecided[0]
            return Decide(track.id, "the tree's best match", Problem.of(track).static(track, state))
        if static:
            return None
        if move := self._turn(state):
            return move
        if not state.undecided:
            return self._explore(state)
        # The queue's priority is 1 - p_0. It is read afresh, since the other objects are updated in passing.
        current = [track for track in state.undecided if track.id == state.memory.get(self)]
        track = current[0] if current else min(state.undecided, key=lambda each: each.belief.answers[UNKNOWN])
        state.memory[self] = track.id
        return self._step(track, state)

    def _turn(self, state: State) -> Move | None:
        """Line 9: face each other undecided object that shows from here. A recording cannot turn, and need not."""
        here = state.visited[-1].world_from_camera
        if here is None or not state.setup.layout.free:
            return None
        for track in state.undecided:
            shown = [each for each in track.sightings if np.linalg.norm(eye(each) - here[:3, 3]) < SAME_PLACE_M]
            shown = [each for each in shown if each.region.points_m is not None]
            tried = track.memory.setdefault("turned at", [])
            if (
                shown
                and not any(map(aimed, shown))
                and all(np.linalg.norm(here[:3, 3] - each) >= SAME_PLACE_M for each in tried)
            ):
                tried.append(here[:3, 3])
                pose = geometry.look_at(here[:3, 3], np.asarray(shown[-1].region.points_m).mean(0))
                return Move(_free(pose, state), f"turning to face track {track.id}", state.memory.get(self))
        return None

    def _step(self, track: Track, state: State) -> Move | Decide:
        """Lines 25 to 28."""
        problem, centre, level = Problem.of(track), track.position_m, world_from_table(state)[:3, :3]
        here = state.visited[-1].world_from_camera
        lost = _lost(track, state)
        if lost and len(track.sightings) < _PATIENCE:
            return Decide(track.id, "it is not there when looked for", len(problem) - 1)
        options = {} if centre is None or here is None or lost else self._options(track, centre, level, state)
        at = 0 if centre is None or here is None else int(nearest_viewpoint((here[:3, 3] - centre) @ level))
        if options:
            action = self._policy(problem)(track.belief.p, at, np.isin(np.arange(len(SPHERE)), list(options)))
        else:
            action = len(SPHERE) + int((decision_costs(problem, self._settings) @ track.belief.p).argmin())
        if action >= len(SPHERE):
            return Decide(track.id, "deciding costs less than looking again", action - len(SPHERE))
        viewpoint = options[action]()
        track.memory.setdefault("asked", []).append((action, viewpoint))
        return Move(viewpoint, f"viewpoint {action} of the sphere round track {track.id}", track.id)

    def _options(self, track: Track, centre: Floats, level: Floats, state: State) -> dict[int, Callable[[], Viewpoint]]:
        """The viewpoints of the track's sphere that are new and may be in reach, each with the means to go there."""
        counted = Problem.of(track).counted(track.sightings, state)
        used = {int(nearest_viewpoint((eye(each) - centre) @ level)) for each in counted}
        layout = state.setup.layout
        if not layout.free:
            poses = {index: state.setup.camera_at(layout.viewpoints[index]) for index in np.flatnonzero(state.allowed)}
            directions = {
                index: geometry.unit(pose[:3, 3] - centre) @ level for index, pose in poses.items() if pose is not None
            }
            closest_last = sorted(directions, key=lambda index: (SPHERE[:, :3, 3] @ directions[index]).max())
            listed = {int(nearest_viewpoint(directions[index])): index for index in closest_last}
            return {
                view: functools.partial(layout.viewpoints.__getitem__, index)
                for view, index in listed.items()
                if view not in used
            }
        refusals = np.zeros(len(SPHERE), int)
        for view, viewpoint in track.memory.get("asked", ()):
            refusals[view] += 1 if viewpoint in state.refused else len(self._settings.radii_m)

        def at_next_radius(view: int) -> Viewpoint:
            return _free(
                geometry.look_at(centre + self._settings.radii_m[refusals[view]] * level @ SPHERE[view, :3, 3], centre),
                state,
            )

        views = set(np.flatnonzero(refusals < len(self._settings.radii_m)).tolist()) - used
        return {view: functools.partial(at_next_radius, view) for view in views}

    def _explore(self, state: State) -> Move | None:
        """Lines 21 to 24."""
        table, here = TableMap.of(state), state.visited[-1]
        if table is None or here.angle_deg is not None or here.world_from_camera is None:
            return None
        area_m2 = table.revealed_m2() * state.allowed
        best = state.setup.layout.viewpoints[area_m2.argmax()]
        return Move(best, "to unexplored table") if area_m2.max() >= _UNEXPLORED_M2 else None

    def _solved(self, problem: Problem) -> Callable[..., int]:
        eyes = SPHERE[:, :3, 3]
        moves = self._settings.view_cost + np.arccos(np.clip(eyes @ eyes.T, -1, 1))
        np.fill_diagonal(moves, np.inf)  # a second frame from the same place is no new evidence
        tables = problem.histograms, moves, decision_costs(problem, self._settings)
        if self._settings.policy == "greedy":
            return greedy(*tables)
        return Policy(*tables).cached(
            functools.partial(self._library.cached, None, ("plans", problem.key, self._settings))
        )


def _lost(track: Track, state: State) -> bool:
    """Whether the latest views were taken for a track, and none showed it. A piece that an occlusion once cut off
    another object is such a track, and the policy would look for it from every side."""
    looks = [viewpoint for _, viewpoint in track.memory.get("asked", ()) if viewpoint not in state.refused]
    return len(looks) >= _PATIENCE and track.sightings[-1].viewpoint not in state.visited[-_PATIENCE:]


def _free(pose: Floats, state: State) -> Viewpoint:
    """A pose of our own, under the index of the nearest listed one."""
    listed = np.array([np.asarray(each.world_from_camera)[:3, 3] for each in state.setup.layout.viewpoints])
    return Viewpoint(int(np.linalg.norm(listed - pose[:3, 3], axis=1).argmin()), None, pose)
