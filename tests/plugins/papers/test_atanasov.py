import numpy as np
import pytest

import nextview
from nextview import MethodChoice, Request
from nextview_plugins.papers.atanasov.algorithm import AlgorithmSettings, decision_costs
from nextview_plugins.papers.atanasov.matcher import TEMPLATES, Retrieved
from nextview_plugins.papers.atanasov.observations import SPHERE, Observations
from support.tables import body, error_m, laid, lessons, record, rig_over

pytest.importorskip("open3d", reason="FPFH needs the depth extra")

TREE = {"scenes": 3, "clutter": ["ball"]}
STEP = Request(interest=("step",))
BODIES = body("step", -0.12, 0.05, 130), body("cone", 0.15, -0.05)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    with nextview.workers(jobs=1):
        library = nextview.teach(tmp_path_factory.mktemp("library"), *lessons("step", "cone", "ball")).library
        nextview.Recogniser(library, MethodChoice("tree-static", {"likelihood": TREE}))
    return library


@pytest.fixture(scope="module")
def matches(library):
    context = nextview.Recogniser(library, MethodChoice("tree-static", {"likelihood": TREE})).context
    return context.matches(Retrieved, clutter=TREE["clutter"])


@pytest.fixture(scope="module")
def observations(library, matches):
    return Observations(matches, matches.matcher.models, TREE["scenes"], library)


def search(library, source, method="tree-pomdp", events=None, **planner):
    choice = MethodChoice(method, {"likelihood": TREE, "planner": planner})
    return nextview.identify(library, source, choice, STEP, (lambda _: None) if events is None else events.append)


def test_every_template_retrieves_its_own_model(matches):
    found = [best for each in matches.matcher.documents for best in matches.matcher.retrieve(each)]
    assert [each.entry for each in found] == sorted([0, 1, 2] * 48)
    assert all(each.template // len(TEMPLATES) == each.entry for each in found)


def test_the_trees_settings_may_be_given_to_the_matcher_or_to_the_likelihood(library):
    choice = MethodChoice("tree-static", {"matcher": {"clutter": ["ball"]}, "likelihood": {"scenes": 3}})
    by_matcher = nextview.identify(library, rig_over(laid(*BODIES, start=24)), choice, STEP)
    by_likelihood = search(library, rig_over(laid(*BODIES, start=24)), "tree-static")
    assert [(each.object, each.confidence) for each in by_matcher] == [
        (each.object, each.confidence) for each in by_likelihood
    ]


def test_an_observation_keeps_the_view_only_for_an_object_of_interest(observations):
    outcomes = observations.outcomes([2])
    assert outcomes[96:144].tolist() == list(range(48))
    assert (set(outcomes[:48]), set(outcomes[48:96])) == ({48}, {49})


def test_histograms_are_smoothed_and_turn_with_the_object(observations):
    histograms = observations.histograms([2], smoothing=2)
    assert histograms.shape[:2] == (7, len(SPHERE))
    assert histograms.min() > 0
    assert np.allclose(histograms.sum(2), 1)
    assert np.allclose(histograms[1, 3], histograms[0, 0])  # three steps of the lowest ring are 60 degrees


def test_decision_costs_tell_misses_false_positives_and_yaws_apart():
    table = nextview.Hypotheses(
        ("a",), np.array([0, 0, 0, -1]), np.array([0, 60, 180, np.nan]), np.zeros(4), None, np.array([2, 2, 2, 1])
    )
    costs = decision_costs(table, AlgorithmSettings(false_positive_cost=7, miss_cost=5, orientation_cost=3))
    assert costs.tolist() == [[0, 3, 0, 7], [3, 0, 3, 7], [0, 3, 0, 7], [5, 5, 5, 0]]


def test_the_static_method_answers_from_one_view(library):
    decisions = search(library, rig_over(laid(*BODIES, start=24)), "tree-static")
    assert {each.object for each in decisions} == {"step", None}
    assert len(decisions[0].views) == 1


def test_the_active_method_turns_to_each_object_publishes_its_state_and_refines_the_pose(library):
    decisions = search(library, rig_over(laid(*BODIES, start=24)), events=(events := []))
    [step] = [each for each in decisions if each.object]
    assert len(decisions) == 2
    assert error_m(library, step, BODIES[0].pose) < 0.005
    assert np.allclose(*(each.viewpoint.world_from_camera[:3, 3] for each in events[:2]))
    assert {report.state for each in events for report in each.beliefs} >= {"seen", "of interest", "other"}


def test_a_viewpoint_out_of_reach_is_tried_at_another_radius(library):
    episode = laid(BODIES[0], reach_m=0.9)
    [step] = search(library, rig_over(episode), events=(events := []), view_cost=0.01, radii_m=[1.5, 0.65])
    assert step.object == "step"
    distances = [np.linalg.norm(each.viewpoint.world_from_camera[:3, 3] - step.position_m) for each in events]
    assert any(abs(each - 0.65) < 0.05 for each in distances)


def test_a_track_that_no_later_view_shows_is_soon_given_up(library, tmp_path):
    record(tmp_path, laid(body("tin")), (0,))
    [decision] = search(library, record(tmp_path, laid(), range(18, 34, 2)), policy="greedy")
    assert decision.outcome == "unknown"
    assert len(decision.views) <= 5


def test_it_runs_on_a_recording_whose_camera_cannot_turn(library, tmp_path):
    decisions = search(library, record(tmp_path, laid(*BODIES), range(18, 42, 3)), policy="greedy")
    [step] = [each for each in decisions if each.object]
    assert error_m(library, step, BODIES[0].pose) < 0.005
