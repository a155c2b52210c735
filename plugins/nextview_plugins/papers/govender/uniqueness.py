"""The paper's planner, and the pose guess that it makes (section V-B)."""

import numpy as np

from nextview import Context, Estimate, Move, State, Track
from nextview_plugins.papers.govender.database import Database, DatabaseSettings
from nextview_plugins.planners.threshold import ThresholdPlanner


class Uniqueness(ThresholdPlanner):
    """delta = argmax over unvisited delta of the mean over objects o of W(o, theta_o + delta).

    W is a taught view's weighting, and theta_o is the object's pose with the most votes. The belief serves only to
    stop, so any likelihood will do.
    """

    def __init__(self, settings: DatabaseSettings, context: Context) -> None:
        self._database = Database.shared(settings, context)
        self._weightings = self._database.weightings()

    def choose(self, track: Track, state: State) -> Move:
        layout, poses = state.setup.layout, self._database.best_poses(track)
        weighting = self._weightings[self._database.shown(layout.angles_deg[:, None], poses)].mean(1)
        index = np.where(state.allowed, weighting, -np.inf).argmax()
        return Move(layout.viewpoints[index], "the unvisited view with the most unique features", track.id)


class MostVotes:
    """Gives algorithm A, whose belief has no pose, the yaw that the planner takes the object to have."""

    def __init__(self, settings: DatabaseSettings, context: Context) -> None:
        self._database = Database.shared(settings, context)

    def refine(self, track: Track, hypothesis: int, state: State) -> Estimate:
        poses, rows = self._database.poses, self._database.best_poses(track)
        own = rows[poses.objects[rows] == track.belief.hypotheses.objects[hypothesis]]
        return Estimate(float(poses.yaw_deg[own[0]]) if own.size else None)
