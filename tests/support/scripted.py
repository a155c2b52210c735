"""A method whose evidence is written in the test, for tests of the search itself."""

import numpy as np

from nextview import (
    UNKNOWN,
    Decide,
    Frame,
    Hypotheses,
    Layout,
    Method,
    Move,
    Plugin,
    Registry,
    Request,
    Setup,
)

RING = Setup(Layout.ring(range(0, 360, 30)))
FRAME = Frame(np.zeros((8, 8, 3), np.uint8))


class Onward:
    """Takes the next viewpoint until the answer is sure."""

    def __init__(self, settings, context):
        pass

    def plan(self, state):
        for track in state.undecided:
            if state.sure(track) or not state.allowed.any():
                return Decide(track.id, "sure, or out of views")
            return Move(state.setup.layout.viewpoints[state.allowed.argmax()], "onward")
        return None


class Scripted:
    """Each object at the yaws 0 and 180, and last a stranger. Every view gets the log-likelihoods in `scores`."""

    scores = 0.0

    def __init__(self, settings, context):
        self.context, grid = context, Hypotheses.grid(context.library.names, (0, 180))
        self.table = Hypotheses(
            grid.names, np.append(grid.objects, UNKNOWN), np.append(grid.yaw_deg, np.nan), np.zeros(len(grid) + 1)
        )

    def hypotheses(self, state):
        return self.table

    def score(self, sighting, track, state):
        return np.zeros(len(self.table)) + self.scores


def scripted(*scores, **members):
    return type("Scripted", (Scripted,), {"scores": np.array(scores or 0.0), **members})


def registry(likelihood, *more, planner=Onward, matcher=None, **method):
    """With the method "scripted"."""
    return Registry.installed(
        Plugin("likelihood", "scripted", likelihood, matcher=matcher),
        Plugin("planner", "onward", planner),
        Method("scripted", "whole-frame", "scripted", "onward", **method),
        *more,
    )


def steps(recogniser, setup=RING, frame=FRAME, **terms):
    """The step after each view of one run."""
    search, taken = recogniser.search(setup, Request(**terms)), []
    step = search.begin()
    while step.move:
        taken.append(step := search.observe(frame, step.move, len(taken) + 1 == terms.get("max_views")))
    return taken
