import numpy as np
import pytest
import trimesh

from nextview import Decision, Guess
from nextview.evaluation.episodes import Truth
from nextview.evaluation.scoring import score
from nextview.geometry import Shape, Surface, rigid, turn_z


def answer(name, track=0, **more):
    outcome = name if name in ("unknown", "empty", "undecided") else "identified"
    return Decision("case", track, outcome, name if outcome == "identified" else None, 0.99, **more)


def scored(truths, decisions, shape=None, tolerance_deg=None):
    return score(truths, decisions, {}, lambda _: shape, tolerance_deg)


@pytest.mark.parametrize(
    ("truths", "name", "result"),
    [
        ([Truth("mug")], "mug", "right"),
        ([Truth("mug")], "can", "wrong name"),
        ([Truth("mug")], "unknown", "missed"),
        ([Truth(None)], "unknown", "right"),
        ([Truth(None)], "undecided", "missed"),
        ([Truth(None)], "empty", "missed"),
        ([Truth(None)], "mug", "wrong name"),
        ([], "empty", "right"),
        ([], "mug", "wrong name"),
        ([Truth("unknown")], "unknown", "missed"),
    ],
)
def test_each_answer_is_right_wrong_or_missed(truths, name, result):
    assert [each.result for each in scored(truths, [answer(name)])] == [result]


@pytest.mark.parametrize(("symmetry", "error_deg"), [(None, 175), (1, 175), (2, 5), (4, 5), (0, None)])
def test_yaw_is_scored_up_to_the_true_symmetry_and_not_the_claimed_one(symmetry, error_deg):
    (each,) = scored([Truth("box", 350, symmetry=symmetry)], [answer("box", yaw_deg=175, symmetry=2)], None, 10)
    assert each.yaw_error_deg == error_deg
    assert each.result == ("wrong pose" if error_deg == 175 else "right")
    assert each.named


def test_the_wrong_resting_pose_is_a_wrong_pose():
    (each,) = scored([Truth("box", 0, resting_pose="flat")], [answer("box", yaw_deg=0, resting_pose="upright")])
    assert (each.result, each.yaw_error_deg) == ("wrong pose", None)


@pytest.fixture(scope="module")
def box():
    mesh = trimesh.creation.box((0.16, 0.06, 0.1))
    return Shape.from_surface(Surface(np.array(mesh.vertices), np.array(mesh.faces)))


def at(x, turn_deg=0):
    return tuple(map(tuple, rigid(None, (x, 0, 0)) @ turn_z(turn_deg)))


def test_on_a_table_each_decision_is_judged_against_the_object_where_it_is(box):
    truths = [Truth("a", pose=at(x)) for x in (0, 0.3, 0.6, 0.9)] + [
        Truth(None, pose=at(1.2)),
        Truth("b", pose=at(1.5)),
    ]
    decisions = [
        answer("unknown", position_m=(1.21, 0, 0.05)),
        answer("a", pose=at(0.3, 90)),
        answer("a", pose=at(0.005, 180)),  # the same shape, a half turn on
        answer("a", pose=at(0.03)),  # that object a second time
        answer("b", pose=at(0.6)),
        answer("a", pose=at(1.5)),
        answer("unknown", position_m=(3, 0, 0)),  # clutter that the truth does not list
    ]
    scores = scored(truths, decisions, box)
    assert [each.result for each in scores[:6]] == [
        "right",
        "wrong pose",
        "wrong name",
        "missed",
        "right",
        "wrong name",
    ]
    assert [(each.kind, each.decision) for each in scores[6:]] == [("nothing", decisions[3])]
    assert scores[0].position_error_m == pytest.approx(0.005, abs=0.002)


def test_objects_without_poses_are_scored_by_their_counts():
    truths, guessed = [Truth("cup")] * 3, answer("undecided", 2, guess=Guess("cup", 0.8))
    scores = scored(truths, [answer("unknown", 0), answer("cup", 1), guessed])
    assert [(each.result, each.guessed) for each in scores] == [("right", True), ("missed", True), ("missed", False)]
    too_many = scored(truths, [answer("cup", track) for track in range(4)] + [answer("tin", 4)])
    assert [each.result for each in too_many] == ["right"] * 3 + ["wrong name"] * 2


def test_a_pose_that_is_withheld_is_neither_found_nor_wrong():
    box = trimesh.creation.box((0.1, 0.05, 0.2))
    shape, truth = Shape.from_surface(Surface(box.vertices, box.faces)), Truth("box", pose=tuple(np.eye(4).tolist()))
    [result] = scored([truth], [answer("box", position_m=(0, 0, 0))], shape)
    assert (result.result, result.named) == ("no pose", True)
