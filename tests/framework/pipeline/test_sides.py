"""The tour of an inspection."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from nextview import Entry, Layout, Part, Photo, Request, Setup, State
from nextview.pipeline import sides


def toured(step_deg, start, sides_deg):
    layout = Layout.ring(np.arange(0, 360, step_deg))
    state = State(Setup(layout), Request(), 0.01, None)
    stop = layout.viewpoints[start % len(layout.viewpoints)]
    while stop:
        assert state.allowed[stop.index]
        state.visited.append(stop)
        stop = sides.next_stop(sides_deg, [each.label for each in state.visited], state)
    return state.visited


@given(st.sampled_from([2, 5, 10, 15, 20, 30, 60]), st.integers(0, 180), st.floats(0, 360))
def test_a_whole_object_takes_six_views_and_less_than_a_turn(step_deg, start, yaw_deg):
    entry = Entry("0", "mug", photos=tuple(Photo("", angle) for angle in range(0, 360, 20)))
    sides_deg = sides.of(Part((entry,), yaw_deg))
    views = toured(step_deg, start, sides_deg)
    assert sides.share_seen(sides_deg, [each.label for each in views]) == 1
    assert len(views) == 6
    assert sum(map(type(views[0]).degrees_to, views, views[1:])) <= 300


def test_only_the_taught_sides_are_toured_and_the_short_way_round():
    entry = Entry("0", "mug", photos=(Photo("", 0), Photo("", 20), Photo("", 40)))
    views = [each.label for each in toured(10, 0, sides.of(Part((entry,), 90.0)))]
    assert views[0] == 0
    assert len(views) == 3
    assert min(views[1:]) >= 260


def test_sides_that_no_viewpoint_shows_stay_unseen():
    views = [each.label for each in toured(120, 0, sides.of(None))]
    assert (len(views), sides.share_seen(sides.of(None), views)) == (3, 0.583)
