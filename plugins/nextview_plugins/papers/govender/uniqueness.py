"""The paper's planner, and the pose guess that it makes (section V-B)."""

import numpy as np

from nextview import Context, Estimate, Ints, Move, State, Track
from nextview_plugins.papers.govender.matcher import Votes, counts_by_view
from nextview_plugins.papers.govender.settings import PaperSettings
from nextview_plugins.papers.govender.taught_views import TaughtViews, table_deg
from nextview_plugins.papers.govender.words import Words
from nextview_plugins.planners.threshold import ThresholdPlanner


class _ByVotes:
    """Beside a method whose matcher gives no votes, it has a Hough matcher of its own."""

    def __init__(self, settings: PaperSettings, context: Context) -> None:
        self._matches, self._views = settings.matches(context, Votes, "hough"), TaughtViews.shared(context)

    def _best_poses(self, track: Track, state: State) -> Ints:
        """For each object, the row of `poses` with the most votes in the track's views."""
        views, objects = self._views, self._views.poses.objects
        total = sum(
            counts_by_view(self._matches.of(each, state), views)[views.shown(table_deg(each))]
            for each in track.sightings
        )
        order = np.lexsort((np.negative(total), objects))
        return order[np.unique(objects[order], return_index=True)[1]]


class Uniqueness(_ByVotes, ThresholdPlanner):
    """delta = argmax over unvisited delta of the mean over objects o of W(o, theta_o + delta).

    W is a taught view's weighting, and theta_o is the object's pose with the most votes. The belief serves only to
    stop, so any likelihood will do.
    """

    def __init__(self, settings: PaperSettings, context: Context) -> None:
        super().__init__(settings, context)
        self._weightings = Words.shared(settings, self._matches, context).weightings()

    def choose(self, track: Track, state: State) -> Move:
        layout, poses = state.setup.layout, self._best_poses(track, state)
        weighting = self._weightings[self._views.shown(layout.angles_deg[:, None], poses)].mean(1)
        index = np.where(state.allowed, weighting, -np.inf).argmax()
        return Move(layout.viewpoints[index], "the unvisited view with the most unique features", track.id)


class MostVotes(_ByVotes):
    """Gives algorithm A, whose belief has no pose, the yaw that the planner takes the object to have."""

    def refine(self, track: Track, hypothesis: int, state: State) -> Estimate:
        poses, rows = self._views.poses, self._best_poses(track, state)
        own = rows[poses.objects[rows] == track.belief.hypotheses.objects[hypothesis]]
        return Estimate(float(poses.yaw_deg[own[0]]) if own.size else None)
