import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextview import EMPTY, UNKNOWN, Belief, Hypotheses, wrap_deg

GRID = Hypotheses.grid(["a", "b", "c"], [0, 90, 180, 270])
scores = st.lists(st.floats(-2000, 2000), min_size=12, max_size=12).map(np.array)


@given(scores, scores, st.floats(-1e4, 1e4))
def test_bayes_rule_normalises_and_ignores_order_and_constants(first, second, constant):
    start = Belief.start(GRID)
    one, other = start.updated(first).updated(second), start.updated(second + constant).updated(first)
    assert one.p.sum() == pytest.approx(1)
    assert one.p == pytest.approx(other.p, abs=1e-8)


def test_the_verdict_sums_an_objects_poses():
    belief = Belief.start(GRID).updated(np.log([0.3, 1e-9, 1e-9, 1e-9, 0.2, 0.25, 0.15, 0.1, *[1e-9] * 4]))
    verdict = belief.verdict()
    assert (verdict.object, GRID.yaw_deg[verdict.hypothesis]) == ("b", 90)
    assert verdict.confidence == pytest.approx(0.7)


@pytest.mark.parametrize(("row", "outcome"), [(0, "identified"), (1, "unknown"), (2, "empty")])
def test_unknown_and_empty_are_answers(row, outcome):
    table = Hypotheses(("a",), np.array([0, UNKNOWN, EMPTY]), np.full(3, np.nan), np.zeros(3))
    assert Belief.start(table).updated(9.0 * np.eye(3)[row]).verdict().outcome == outcome


@given(st.floats(0.001, 1), st.floats(1e-4, 0.3))
def test_no_prior_decides_between_two_objects_that_look_the_same(expected, max_error):
    belief = Belief.start(GRID, {"a": expected}, max_error).updated(np.repeat([0.0, 0.0, -50.0], 4))
    assert belief.error() > max_error


def test_a_prior_favours_the_expected_object_and_leaves_the_rest_possible():
    answers = Belief.start(GRID, {"a": 1.0}).answers
    assert answers[0] > 0.8
    assert answers[1] == answers[2] > 0.05


def test_a_yaw_tolerance_counts_a_half_turn_as_wrong_unless_the_object_is_symmetric():
    split = np.log([0.5, 1e-12, 0.5, *[1e-12] * 9])
    assert Belief.start(GRID).updated(split).error(10) == pytest.approx(0.5)
    symmetric = Hypotheses(GRID.names, GRID.objects, GRID.yaw_deg, GRID.log_prior, symmetry=np.full(12, 2))
    assert Belief.start(symmetric).updated(split).error(10) == pytest.approx(0, abs=1e-9)


@given(st.floats(-1e4, 1e4))
def test_a_wrapped_angle_points_the_same_way(angle):
    assert -180 <= wrap_deg(angle) <= 180
    assert np.exp(1j * np.radians(wrap_deg(angle))) == pytest.approx(np.exp(1j * np.radians(angle)))
