import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from nextview import Keypoints
from nextview_plugins.papers.govender import hough


def keypoints(places, size, angle_deg):
    return Keypoints(np.column_stack([places.real, places.imag]), size, angle_deg % 360, np.zeros((len(size), 0)))


@given(st.floats(0.1, 0.9), st.floats(0.1, 0.7), st.floats(0.4, 2.5), st.floats(0, 360))
def test_pairs_that_agree_on_any_similarity_outvote_pairs_that_do_not(x, y, scale, turn_deg):
    rng = np.random.default_rng(0)
    places, size, angle = (
        rng.uniform(-0.1, 0.1, (40, 2)) @ [1, 1j],
        rng.uniform(0.01, 0.05, 40),
        rng.uniform(0, 360, 40),
    )
    moved, turned = complex(x, y) + scale * np.exp(1j * np.radians(turn_deg)) * places, angle + turn_deg
    moved[12:], turned[12:] = rng.random((28, 2)) @ [1, 1j], rng.uniform(0, 360, 28)
    bins = hough.transformations(keypoints(moved, size * scale, turned), keypoints(places, size, angle))
    votes = hough.vote(bins, np.arange(40), np.repeat([2, 0], [12, 28]), views=3)
    assert votes.counts[2] == 12
    assert votes.counts[1] == 0 < votes.counts[0] < 4
    assert votes.survivors.tolist() == list(range(12))


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 11), st.floats(0, 1)), min_size=1, max_size=40))
def test_matches_are_one_to_one_within_each_view_and_keep_the_closest(pairs):
    seen, taught, distance = map(np.array, zip(*pairs, strict=True))
    view = taught // 4
    keep = hough.one_to_one(seen, taught, view, distance)
    assert len(set(taught[keep])) == len(set(zip(seen[keep], view[keep], strict=True))) == len(keep)
    assert distance.argmin() in keep
