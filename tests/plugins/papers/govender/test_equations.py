import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextview import Belief, Hypotheses
from nextview_plugins.papers.govender import equations


@pytest.mark.parametrize(
    ("winners", "expected"),
    [
        ((0, 0), [0.9800] + [0.0022] * 9),
        ((0, 1, 0), [0.9383, 0.0447] + [0.0021] * 8),
        ((0, 1, 2, 0), [0.9000, 0.0429, 0.0429] + [0.0020] * 7),
        ((0, 1, 2, 3, 0), [0.8647, 0.0412, 0.0412, 0.0412] + [0.0020] * 6),
    ],
)
def test_the_binary_model_gives_the_rows_of_table_one(winners, expected):
    belief = Belief.start(Hypotheses.grid(list("abcdefghij")))
    for winner in winners:
        assert belief.p.max() < 0.8, "the paper's run would have stopped here"
        belief = belief.updated(equations.binary(np.eye(10, dtype=int)[winner] * 5 + 1, p_c=0.7))
    assert belief.p.round(4).tolist() == expected


def test_equation_fourteen_has_the_known_value():
    score = equations.occlusion(np.array([2]), np.array([4]), seen=5, p_d=0.9, p_e=0.01)
    assert np.exp(score) == pytest.approx([8.11801e-9])


@given(st.integers(1, 4), st.integers(0, 3), st.integers(0, 3), st.floats(0.5, 0.99), st.floats(1e-6, 0.3))
def test_equation_fourteen_is_the_sum_over_occlusion_maps(matched, hidden, clutter, p_d, p_e):
    taught, seen, total = matched + hidden, matched + clutter, 0.0
    for visible in itertools.product((0, 1), repeat=taught):
        if not any(visible[matched:]):  # only a matched keypoint can be visible
            count = sum(visible)
            total += p_d**count * (1 - p_d) ** (taught - count) * p_e ** (seen - count)
    assert equations.occlusion(np.array([matched]), np.array([taught]), seen, p_d, p_e) == pytest.approx(
        [np.log(total)]
    )


@given(st.integers(0, 50), st.floats(0.1, 5), st.floats(0.1, 5))
def test_each_objects_word_probabilities_add_up_to_one(known, p_a, p_b):
    miss, hit = np.exp(equations.independent(np.array([0, 1]), 1, np.array(known), 50, p_a, p_b))
    assert known * hit + (50 - known) * miss == pytest.approx(1)
    assert hit / miss == pytest.approx(p_b / p_a)


def test_no_votes_are_no_evidence():
    none = np.zeros(3, int)
    assert not equations.binary(none, 0.7).any()
    assert not equations.occlusion(none, np.array([4, 40, 400]), 12, 0.9, 0.01).any()
