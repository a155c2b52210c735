"""The planner alone, on observation models made by hand."""

import numpy as np

from nextview import Belief, Decide, Hypotheses, Layout, ObservationModel, Request, Setup, State, Track
from nextview_plugins.planners.least_time import LeastTime, LeastTimeSettings

LAYOUT = Layout.ring(range(0, 360, 20))


def plan(accuracy, layout=LAYOUT, belief=(0.51, 0.49)):
    """`accuracy` maps a table angle to the chance that its view tells two objects apart."""
    right = np.array([accuracy.get(angle, 0.5) for angle in range(0, 360, 20)])
    model = ObservationModel(np.arange(2), np.array([[right, 1 - right], [1 - right, right]]).transpose(0, 2, 1))
    track = Track(0, Belief.start(Hypotheses.grid(["left", "right"])).updated(np.log(belief)))
    state = State(Setup(layout), Request(), 0.01, lambda _: model, {0: track}, [layout.viewpoints[0]])
    return LeastTime(LeastTimeSettings(), None).plan(state)


def test_it_goes_to_the_nearest_view_that_separates_and_says_why():
    move = plan({100: 0.999, 180: 0.999, 300: 0.999})
    assert (move.viewpoint.label, move.why) == (300, "to tell left from right")


def test_one_good_view_beats_several_poor_ones_nearby():
    assert plan({20: 0.6, 340: 0.6, 80: 0.999}).viewpoint.label == 80


def test_it_uses_the_positioners_own_costs():
    one_way = Layout(LAYOUT.viewpoints, (LAYOUT.angles_deg - LAYOUT.angles_deg[:, None]) % 360 / 60 + 0.3)
    assert plan({100: 0.999, 300: 0.999}, one_way).viewpoint.label == 100


def test_it_stops_when_sure_or_when_no_view_would_help():
    assert isinstance(plan({100: 0.999}, belief=(0.999, 0.001)), Decide)
    assert plan({}).why == "no view that is left tells left from right"
